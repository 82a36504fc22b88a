package ingest

import (
	"io"
	"net/http"
	"sync/atomic"

	"github.com/agentvitals/agentvitals/internal/apierror"
)

// decoderBytes is what a post's buffers take before it has read anything.
const decoderBytes = 192 << 10

// A claim is one post's share of the memory that all posts may hold. It grows
// with what has arrived, so a slow sender holds little, and it never waits: a
// post that finds no room is refused and frees its share for the others.
type claim struct {
	pool  *atomic.Int64
	limit int64

	read, rows int64
	held       int64
}

// holdRead counts bytes read, since some formats can only be decoded whole.
func (c *claim) holdRead(more int) error {
	c.read += int64(more)
	return c.hold(decoderBytes + c.read + c.rows)
}

func (c *claim) holdRows(size int64) error {
	c.rows = size
	return c.holdRead(0)
}

func (c *claim) doneReading() { _ = c.hold(c.rows) } // giving back cannot fail the post
func (c *claim) release()     { _ = c.hold(0) }

func (c *claim) hold(size int64) error {
	total := c.pool.Add(size - c.held)
	c.held = size
	switch {
	case size > c.limit:
		return apierror.New(http.StatusRequestEntityTooLarge, codeTooLarge,
			"the body has too many records to hold at once, so nothing was stored", "send smaller batches")
	case total > c.limit:
		return apierror.New(http.StatusTooManyRequests, codeOverloaded,
			"more is being posted than can be stored at once, so nothing of this body was",
			"send it again after Retry-After")
	}
	return nil
}

// meteredBody adds what is read to a claim.
type meteredBody struct {
	io.ReadCloser
	memory *claim
}

func (b *meteredBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if refused := b.memory.holdRead(n); refused != nil {
		return 0, refused
	}
	return n, err
}
