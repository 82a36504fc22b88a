package send

import (
	"context"
	"io"
	"time"
)

// A pipe reads an input that may stall for long. While it waits it calls tick
// every second, on the reader's goroutine, and it gives up when ctx ends.
type pipe struct {
	ctx    context.Context
	source io.Reader
	tick   func() error
	ticker *time.Ticker
	buffer []byte // not the caller's, since a read that is given up on still writes to it
	err    error
}

func newPipe(ctx context.Context, source io.Reader, tick func() error) *pipe {
	return &pipe{
		ctx: ctx, source: source, tick: tick, ticker: time.NewTicker(time.Second), buffer: make([]byte, readBytes),
	}
}

func (p *pipe) Read(into []byte) (int, error) {
	if p.err != nil {
		return 0, p.err
	}
	var (
		n   int
		err error
	)
	done := make(chan struct{})
	go func() {
		defer close(done)
		n, err = p.source.Read(p.buffer[:min(len(into), len(p.buffer))])
	}()
	for p.err == nil {
		select {
		case <-done:
			p.err = err
			return copy(into, p.buffer[:n]), err
		case <-p.ticker.C:
			p.err = p.tick()
		case <-p.ctx.Done():
			p.err = p.ctx.Err()
		}
	}
	return 0, p.err
}

func (p *pipe) close() { p.ticker.Stop() }
