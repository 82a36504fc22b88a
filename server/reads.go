package server

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/agentvitals/agentvitals/internal/apierror"
)

const (
	// queueTime is how long a read waits for its turn, and queueLength how many of one class may.
	queueTime   = 10 * time.Second
	queueLength = 64
	// replyTime is how long a reader gets to take a reply, during which it still holds its memory and its turn.
	replyTime = 30 * time.Second
)

// A readClass is the reads that take turns with each other, so that costly ones never hold up cheap ones.
type readClass struct {
	name           string
	deadline       time.Duration
	turns, waiting chan struct{}
}

func newReadClass(name string, atOnce int, deadline time.Duration) *readClass {
	return &readClass{name, deadline, make(chan struct{}, atOnce), make(chan struct{}, queueLength)}
}

// reads bounds how many reads run at once, and so their memory and their share of ClickHouse, and for how long.
type reads struct {
	lists, scans, reports, exports, changes *readClass
	refusals                                *prometheus.CounterVec
	afterRead                               func()

	mu sync.Mutex
	// answering ends when ClickHouse is found frozen, and with it every read.
	answering context.Context
	freeze    context.CancelCauseFunc
}

func newReads(afterRead func()) *reads {
	r := &reads{
		afterRead: afterRead,
		lists:     newReadClass("lists", 4, 15*time.Second),
		scans:     newReadClass("scans", 2, 30*time.Second),
		reports:   newReadClass("reports", 1, 2*time.Minute),
		exports:   newReadClass("exports", 2, time.Hour),
		changes:   newReadClass("changes", 4, 30*time.Second),
		refusals: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "agentvitals_reads_refused_total", Help: "Reads that got no turn, by class.",
		}, []string{"class"}),
	}
	for _, class := range []*readClass{r.lists, r.scans, r.reports, r.exports, r.changes} {
		r.refusals.WithLabelValues(class.name)
	}
	r.answering, r.freeze = context.WithCancelCause(context.Background())
	return r
}

// classOf takes any read that it does not know to be cheap for a scan.
func (r *reads) classOf(c *gin.Context) *readClass {
	if c.Request.Method != http.MethodGet {
		return r.changes
	}
	switch c.FullPath() {
	case "/v1/erasure", "/v1/reports/weekly", "/report":
		return r.reports
	case "/v1/requests/export":
		return r.exports
	case "/v1/alerts", "/v1/silences", "/v1/phases", "/v1/changes", "/v1/deliveries", "/v1/reports",
		"/reports", "/sign-in":
		return r.lists
	default:
		return r.scans
	}
}

// admit waits for a request's turn, and gives it its deadline. Call done once the reply is written.
func (r *reads) admit(c *gin.Context) (done func(), err error) {
	class, original := r.classOf(c), c.Request
	ctx, end, err := r.enter(original.Context(), class)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, class.deadline)
	c.Request, c.Writer = original.WithContext(ctx), &promptWriter{ResponseWriter: c.Writer}
	return func() {
		c.Request = original
		cancel()
		end()
		r.afterRead()
	}, nil
}

// enter waits for a turn. The context that it returns ends if ClickHouse freezes.
func (r *reads) enter(ctx context.Context, class *readClass) (_ context.Context, end func(), err error) {
	r.mu.Lock()
	answering := r.answering
	r.mu.Unlock()
	if answering.Err() != nil {
		return nil, nil, context.Cause(answering)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	detach := context.AfterFunc(answering, func() { cancel(context.Cause(answering)) })
	if err := class.await(ctx); err != nil {
		if errors.Is(err, errBusy) {
			r.refusals.WithLabelValues(class.name).Inc()
		}
		detach()
		cancel(nil)
		return nil, nil, err
	}
	return ctx, func() { detach(); cancel(nil); <-class.turns }, nil
}

var errBusy = apierror.New(http.StatusServiceUnavailable, "too_many_reads",
	"the service is busy with other reads", "try again shortly, and make fewer at once")

func (class *readClass) await(ctx context.Context) error {
	select {
	case class.waiting <- struct{}{}:
		defer func() { <-class.waiting }()
	default:
		return errBusy
	}
	select {
	case class.turns <- struct{}{}:
		return nil
	case <-time.After(queueTime):
		return errBusy
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// setFrozen ends the reads in progress and refuses new ones, for as long as ClickHouse does not answer.
func (r *reads) setFrozen(frozen bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if frozen {
		r.freeze(apierror.Unavailable())
	} else if r.answering.Err() != nil {
		r.answering, r.freeze = context.WithCancelCause(context.Background())
	}
}

// promptWriter cuts off a reader that does not take its reply.
type promptWriter struct {
	gin.ResponseWriter
	once sync.Once
}

func (w *promptWriter) Write(data []byte) (int, error) {
	w.once.Do(func() {
		_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(replyTime)) // net/http can
	})
	return w.ResponseWriter.Write(data)
}

// Flush gives the next part of a long reply its own time.
func (w *promptWriter) Flush() {
	w.ResponseWriter.Flush()
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Time{})
	w.once = sync.Once{}
}

// Unwrap is for http.ResponseController.
func (w *promptWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
