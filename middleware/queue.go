package middleware

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	batchBytes     = 1 << 20
	maxRecordBytes = 256 << 10 // the service's limit
)

// queue holds encoded records until the service has taken them. Its one
// goroutine starts with the first record.
type queue struct {
	delivery *delivery
	limit    int
	interval time.Duration
	logger   *slog.Logger
	lossLog  rate.Sometimes

	start sync.Once
	wake  chan struct{} // a batch is full, or the queue has closed
	done  chan struct{}
	ctx   context.Context // ends when a shutdown runs out of time
	abort context.CancelFunc

	mu     sync.Mutex
	lines  [][]byte // a batch stays here until it is settled
	size   int
	closed bool
	stats  Stats
}

func newQueue(config Config, delivery *delivery) *queue {
	ctx, abort := context.WithCancel(context.Background())
	return &queue{
		delivery: delivery,
		limit:    config.BufferBytes,
		interval: config.FlushInterval,
		logger:   config.Logger,
		lossLog:  rate.Sometimes{Interval: time.Minute},
		wake:     make(chan struct{}, 1),
		done:     make(chan struct{}),
		ctx:      ctx,
		abort:    abort,
	}
}

// add runs on the API's goroutines, so it neither waits nor logs.
func (q *queue) add(r *record) {
	line, err := json.Marshal(r)
	q.start.Do(func() { go q.run() })

	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case err != nil || len(line) > maxRecordBytes:
		q.stats.Rejected++
	case q.closed || q.size+len(line) > q.limit:
		q.stats.Dropped++
	default:
		q.lines = append(q.lines, line)
		q.size += len(line)
		if q.size >= min(batchBytes, q.limit/2) {
			q.hurry()
		}
	}
}

func (q *queue) hurry() {
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

func (q *queue) run() {
	defer close(q.done)
	ticker := time.NewTicker(q.interval)
	defer ticker.Stop()
	var logged uint64
	for {
		select {
		case <-ticker.C:
		case <-q.wake:
		}
		q.mu.Lock()
		waiting, closed := len(q.lines), q.closed
		q.mu.Unlock()
		for waiting > 0 {
			waiting -= q.sendBatch()
		}
		if stats := q.snapshot(); stats.Dropped+stats.Rejected > logged {
			q.lossLog.Do(func() {
				q.logger.Warn("agentvitals: requests went unrecorded",
					"dropped", stats.Dropped, "rejected", stats.Rejected)
				logged = stats.Dropped + stats.Rejected
			})
		}
		if closed {
			return
		}
	}
}

// sendBatch settles the oldest records, and returns how many.
func (q *queue) sendBatch() int {
	q.mu.Lock()
	count, size := 0, 0
	for ; count < len(q.lines) && size < batchBytes; count++ {
		size += len(q.lines[count])
	}
	batch := q.lines[:count]
	q.mu.Unlock()

	stored, err := q.delivery.post(q.ctx, bytes.Join(batch, []byte("\n")))

	q.mu.Lock()
	defer q.mu.Unlock()
	if err != nil {
		q.stats.Dropped += uint64(count)
	} else {
		q.stats.Sent += uint64(min(stored, count))
		q.stats.Rejected += uint64(max(count-stored, 0))
	}
	clear(q.lines[:count])
	q.lines, q.size = q.lines[count:], q.size-size
	return count
}

func (q *queue) snapshot() Stats {
	q.mu.Lock()
	defer q.mu.Unlock()
	stats := q.stats
	stats.Queued = uint64(len(q.lines))
	return stats
}

func (q *queue) shutdown(ctx context.Context) error {
	q.mu.Lock()
	q.closed = true
	droppedBefore := q.stats.Dropped
	q.mu.Unlock()
	q.start.Do(func() { close(q.done) })
	q.hurry()

	defer context.AfterFunc(ctx, q.abort)()
	<-q.done
	dropped := q.snapshot().Dropped - droppedBefore
	switch {
	case dropped == 0:
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("agentvitals: %d records were not sent before the shutdown: %w", dropped, ctx.Err())
	default:
		return fmt.Errorf("agentvitals: %d records were dropped during the shutdown", dropped)
	}
}
