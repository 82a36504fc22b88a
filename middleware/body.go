package middleware

import (
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"io"
	"net/http"
	"sync"
)

// hashedBody digests a request body as the handler reads it, and reads nothing itself.
type hashedBody struct {
	io.ReadCloser
	length   int64 // as declared; -1 if unknown
	expected bool  // the method takes a body, so an empty one is worth a digest too

	mu     sync.Mutex // a reverse proxy may still be reading when its handler returns
	digest hash.Hash
	read   int64
	ended  bool
}

func newHashedBody(r *http.Request) *hashedBody {
	return &hashedBody{
		ReadCloser: r.Body,
		length:     r.ContentLength,
		expected:   r.Method == http.MethodPost || r.Method == http.MethodPut || r.Method == http.MethodPatch,
		digest:     sha256.New(),
	}
}

func (b *hashedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.digest.Write(p[:n])
	b.read += int64(n)
	b.ended = b.ended || err == io.EOF
	return n, err
}

// measure returns no digest unless the whole body was read: two bodies can begin
// alike. The size is then the declared one, or nil if none was declared.
func (b *hashedBody) measure() (digest string, size *int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	// A JSON decoder stops at the last byte without asking for the end, and an
	// early end means that something further out took part of the body.
	whole := b.read == b.length || (b.ended && b.read > max(b.length, 0))
	switch {
	case !whole && b.length >= 0:
		return "", new(b.length)
	case !whole, b.read == 0 && !b.expected:
		return "", nil
	}
	return hex.EncodeToString(b.digest.Sum(nil)), new(b.read)
}
