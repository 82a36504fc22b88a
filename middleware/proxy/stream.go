package proxy

import (
	"bytes"
	"fmt"
	"net/http"
	"sync"
)

// A sharedStream is a client's stream of the HTTP+SSE transport, on which all its results come.
// The proxy can put an event of its own between two of the upstream's.
type sharedStream struct {
	http.ResponseWriter

	mu      sync.Mutex
	tail    []byte // the last few bytes that were written
	waiting []byte // for the upstream's event to end
	closed  bool
}

func (s *sharedStream) Write(piece []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	n, err := s.ResponseWriter.Write(piece)
	const kept = len("\n\r\n")
	s.tail = append(s.tail[max(0, len(s.tail)-kept):], piece[max(0, len(piece)-kept):]...)
	s.sendWaiting()
	return n, err
}

func (s *sharedStream) Flush() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed {
		s.flush()
	}
}

// Unwrap lets http.ResponseController reach the connection.
func (s *sharedStream) Unwrap() http.ResponseWriter { return s.ResponseWriter }

// send reports false if the stream has ended, or too much is waiting.
func (s *sharedStream) send(message []byte) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed || len(s.waiting) > 64<<10 {
		return false
	}
	s.waiting = fmt.Appendf(s.waiting, "event: message\ndata: %s\n\n", message)
	s.sendWaiting()
	return true
}

func (s *sharedStream) sendWaiting() {
	if s.waiting != nil && (bytes.HasSuffix(s.tail, []byte("\n\n")) || bytes.HasSuffix(s.tail, []byte("\n\r\n"))) {
		_, _ = s.ResponseWriter.Write(s.waiting) // if the client has gone, the upstream's next write finds out
		s.waiting = nil
		s.flush()
	}
}

func (s *sharedStream) flush() { _ = http.NewResponseController(s.ResponseWriter).Flush() }

// close must be called before the stream's handler returns.
func (s *sharedStream) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ResponseWriter, s.closed = nil, true // a session is remembered for longer than its connection
}
