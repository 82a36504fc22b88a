package ingest

import (
	"context"
	"sync/atomic"
	"time"
)

const (
	// bulkRows is how many rows are worth a write of their own, and part of a burst.
	bulkRows = 5_000
	// lull is longer than the gap between the writes of a burst.
	lull = 100 * time.Millisecond
)

// A burst is large writes in quick succession. Work that can wait yields to it: senders
// get their answers sooner, and one round over the whole burst costs less than several.
type burst struct {
	begun, ended atomic.Uint64
}

// during runs a write.
func (b *burst) during(isLarge bool, write func()) {
	if isLarge {
		b.begun.Add(1)
		defer b.ended.Add(1)
	}
	write()
}

// awaitLull returns once no large write has run for a moment, after patience, or once it has waited enough.
func (b *burst) awaitLull(ctx context.Context, patience time.Duration, enough func() bool) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for !enough() {
		ended := b.ended.Load()
		select {
		case <-time.After(lull):
		case <-ctx.Done():
			return
		}
		if b.begun.Load() == ended {
			return
		}
	}
}
