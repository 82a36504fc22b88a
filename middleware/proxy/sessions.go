package proxy

import (
	"crypto/sha256"
	"net/http"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/hashicorp/golang-lru/v2/expirable"

	"github.com/agentvitals/agentvitals/middleware"
	"github.com/agentvitals/agentvitals/middleware/internal/mcpcall"
)

const (
	maxSessions = 50_000
	maxWaiting  = 10_000
	// resultWait is how long a call waits for a result that is to come on another stream.
	resultWait = 5 * time.Minute
)

// mcpState is what the proxy remembers between MCP requests.
type mcpState struct {
	observer *mcpcall.Observer
	sessions *lru.Cache[string, *session] // by a digest of the id, or of the URI that the server announced
	waiting  *expirable.LRU[*mcpCall, *session]
}

func newMCPState(observer *mcpcall.Observer) *mcpState {
	sessions, _ := lru.New[string, *session](maxSessions) // it fails only for a size below 1
	giveUp := func(call *mcpCall, s *session) {
		s.forget(call)
		call.EndUnread(middleware.Reply{Outcome: middleware.Uncertain})
	}
	return &mcpState{observer, sessions, expirable.NewLRU(maxWaiting, giveUp, resultWait)}
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return string(sum[:])
}

func keyOfSession(id string) string { return digest("id " + id) }
func keyOfURI(uri string) string    { return digest("uri " + uri) }

// isAnnounced reports whether r is a POST to where a stream of the old HTTP+SSE transport said to send messages.
func (m *mcpState) isAnnounced(r *http.Request) bool {
	return r.Method == http.MethodPost && m.sessions.Contains(keyOfURI(r.URL.RequestURI()))
}

// sessionOf returns a new session for a request that belongs to none that is known.
func (m *mcpState) sessionOf(r *http.Request) (s *session, announced bool) {
	if id := r.Header.Get("Mcp-Session-Id"); id != "" {
		s, _ = m.sessions.Get(keyOfSession(id))
	} else {
		s, announced = m.sessions.Get(keyOfURI(r.URL.RequestURI()))
	}
	if s == nil {
		s = &session{}
	}
	return s, announced
}

// A session joins what belongs together before 2026-07-28: a client's name, given once, and the
// results and answers that come by another HTTP request than what they answer.
type session struct {
	stream *sharedStream // with HTTP+SSE; set before the session is known to any other request

	mu        sync.Mutex
	client    string
	calls     map[idKey]*mcpCall
	questions map[idKey]*mcpCall // the elicitations that are open, by the server's ids
}

type mcpCall struct {
	*mcpcall.Exchange
	id               idKey
	method, endpoint string
}

// name returns the client's name, which stated replaces unless it is empty.
func (s *session) name(stated string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if stated != "" {
		s.client = stated
	}
	return s.client
}

func (s *session) add(call *mcpCall) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.calls == nil {
		s.calls, s.questions = map[idKey]*mcpCall{}, map[idKey]*mcpCall{}
	}
	s.calls[call.id] = call
}

func (s *session) find(id idKey) *mcpCall {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.calls[id]
}

func (s *session) forget(call *mcpCall) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.calls[call.id] == call {
		delete(s.calls, call.id)
	}
	for id, asker := range s.questions {
		if asker == call {
			delete(s.questions, id)
		}
	}
}

// elicit notes a question of the server's.
// On a stream that is no call's own, it can be placed only if one call is open.
func (s *session) elicit(id idKey, asker *mcpCall) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if asker == nil && len(s.calls) == 1 {
		for _, only := range s.calls {
			asker = only
		}
	}
	if asker != nil {
		s.questions[id] = asker
		asker.Elicit()
	}
}

func (s *session) answer(id idKey, answer mcpcall.Answer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if asker := s.questions[id]; asker != nil {
		delete(s.questions, id)
		asker.Answer(answer)
	}
}
