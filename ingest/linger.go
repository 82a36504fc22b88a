package ingest

import (
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/agentvitals/agentvitals/ingest/request"
)

// An insert, and the counting that follows it, cost much the same for ten requests as for ten thousand. So a steady
// trickle of small posts lingers in the spool, which is as safe, and goes to ClickHouse together.
const (
	// promptInserts is how many posts in a row go straight to ClickHouse after a quiet spell.
	promptInserts = 10
	// With this many destructive or failed requests of one agent, nothing lingers any longer.
	pressingRequests = 10
)

// lingering decides which posts wait in the spool by choice, and for how long.
type lingering struct {
	most   time.Duration // zero if none may
	prompt *rate.Limiter

	mu      sync.Mutex
	dueAt   time.Time // zero while nothing lingers
	rows    int
	harmful map[[2]string]int // by service and agent id
}

func newLingering(most time.Duration) *lingering {
	return &lingering{
		most: most, prompt: rate.NewLimiter(rate.Every(2*most), promptInserts), harmful: map[[2]string]int{},
	}
}

// wants reports whether some rows should linger. They must if others do, or a token's use could overtake its issue.
func (l *lingering) wants(rows int, others bool, now time.Time) bool {
	return l.most > 0 && rows < worthAnInsert && (others || !l.prompt.AllowN(now, 1))
}

// note takes in batches that have just been put in the spool.
func (l *lingering) note(batches []*batch, now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.dueAt.IsZero() {
		l.dueAt = now.Add(l.most)
	}
	for _, b := range batches {
		if l.rows += len(b.Rows); l.rows >= 4*worthAnInsert {
			l.dueAt = now
		}
		for i := range b.Rows {
			if r := &b.Rows[i]; (r.Destructive && !r.DryRun) || r.Outcome != request.Succeeded {
				agent := [2]string{strings.Clone(b.text(i, textService)), strings.Clone(b.text(i, textAgentID))}
				if l.harmful[agent]++; l.harmful[agent] >= pressingRequests {
					l.dueAt = now
				}
			}
		}
	}
}

// end reports whether what lingers is due, and if so forgets it.
func (l *lingering) end(now time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.dueAt.IsZero() || now.Before(l.dueAt) {
		return false
	}
	l.dueAt, l.rows = time.Time{}, 0
	clear(l.harmful)
	return true
}
