package ingest

import (
	"log/slog"
	"sync"
	"time"
)

// remarks repeats in the service's log what replies say about a sender's
// lines, since shippers throw replies away. Each is logged once an hour.
type remarks struct {
	log *slog.Logger

	mu     sync.Mutex
	hour   time.Time
	logged map[[2]string]bool
}

// remarksAnHour bounds the log however many ways there are to be wrong.
const remarksAnHour = 50

func (r *remarks) note(now time.Time, service string, result Result) {
	if len(result.Errors)+len(result.Warnings) == 0 {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if hour := now.Truncate(time.Hour); !hour.Equal(r.hour) {
		r.hour, r.logged = hour, map[[2]string]bool{}
	}
	isNew := func(topic string) bool {
		key := [2]string{service, topic}
		if r.logged[key] || len(r.logged) >= remarksAnHour {
			return false
		}
		r.logged[key] = true
		return true
	}
	for _, problem := range result.Errors {
		if isNew(problem.Field) {
			r.log.Warn("lines of a post were rejected", "service", service,
				"rejected", result.Rejected, "line", problem.Line, "cause", problem.Message)
		}
	}
	for _, warning := range result.Warnings {
		if isNew(warning) {
			r.log.Warn("a log could be better", "service", service, "advice", warning)
		}
	}
}
