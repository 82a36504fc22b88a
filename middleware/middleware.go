// Package middleware reports the requests that agents make to a Go API to an
// agentvitals service. Records are sent in the background from a bounded
// buffer, so the API never fails with the service. It waits for it only to ask
// the brake, if [Config.Brake] is set.
//
// Use [Recorder.Wrap] with net/http, package ginvitals with gin, and package
// mcpvitals with an MCP server.
package middleware

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/felixge/httpsnoop"
)

// A Recorder records requests and ships them. It is safe for concurrent use.
type Recorder struct {
	service         string
	agentID         func(*http.Request) string
	requestHeaders  []wantedHeader
	responseHeaders []wantedHeader
	brakes          bool

	queue    *queue
	brake    *brake
	excluded sync.Map // by path
	skipped  atomic.Uint64
}

// Stats says what became of the requests so far.
type Stats struct {
	Sent     uint64 // stored by the service
	Queued   uint64 // waiting, or on their way
	Dropped  uint64 // lost to a full buffer, a refused batch or a shutdown
	Rejected uint64 // unusable, as with an over-long agent id
	Skipped  uint64 // made by no agent
}

// New returns a Recorder. It does not need the service to be up.
func New(config Config) (*Recorder, error) {
	config = config.withDefaults()
	if err := config.validate(); err != nil {
		return nil, err
	}
	server, err := config.server()
	if err != nil {
		return nil, err
	}
	return &Recorder{
		service:         config.Service,
		agentID:         config.AgentID,
		requestHeaders:  config.wanted(requestHeaders),
		responseHeaders: config.wanted(responseHeaders),
		queue:           newQueue(config, newDelivery(config, server.JoinPath("v1/requests").String())),
		brakes:          config.Brake,
		brake:           newBrake(config, server),
	}, nil
}

// Wrap records the requests that next serves. Make it the outermost handler,
// so that it also sees those that are refused or time out.
func (rec *Recorder) Wrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		call, inner := rec.Begin(r)
		if call == nil {
			next.ServeHTTP(w, r)
			return
		}
		panicked := true // and not recovered, so the panic keeps its stack
		defer func() { call.End(inner, muxRoute(inner.Pattern), panicked) }()
		handler := next
		if refusal := call.Admit(); refusal != nil {
			handler = refusal
		}
		handler.ServeHTTP(httpsnoop.Wrap(w, responseHooks(call, w)), inner)
		call.Respond(http.StatusOK, w.Header())
		panicked = false
	})
}

// AgentID returns the agent that [Config.AgentID] finds behind a request, or "".
func (rec *Recorder) AgentID(r *http.Request) string { return strings.TrimSpace(rec.agentID(r)) }

// Exclude makes [Recorder.Wrap] pass on the requests for a path untouched,
// since their messages are recorded one by one.
func (rec *Recorder) Exclude(path string) { rec.excluded.Store(path, true) }

// Stats returns the counts so far.
func (rec *Recorder) Stats() Stats {
	stats := rec.queue.snapshot()
	stats.Skipped = rec.skipped.Load()
	return stats
}

// Shutdown sends the records that still wait. If ctx ends first, it drops them
// and says how many. Call it once the API has stopped serving.
func (rec *Recorder) Shutdown(ctx context.Context) error {
	return rec.queue.shutdown(ctx)
}

// responseHooks tell call of every way in which a response can begin.
func responseHooks(call *Call, w http.ResponseWriter) httpsnoop.Hooks {
	implicitOK := func() { call.Respond(http.StatusOK, w.Header()) }
	return httpsnoop.Hooks{
		WriteHeader: func(next httpsnoop.WriteHeaderFunc) httpsnoop.WriteHeaderFunc {
			return func(status int) { call.Respond(status, w.Header()); next(status) }
		},
		Write: func(next httpsnoop.WriteFunc) httpsnoop.WriteFunc {
			return func(p []byte) (int, error) { implicitOK(); return next(p) }
		},
		ReadFrom: func(next httpsnoop.ReadFromFunc) httpsnoop.ReadFromFunc {
			return func(src io.Reader) (int64, error) {
				hungUp := call.hungUp()
				n, err := next(src)
				if n > 0 { // net/http begins no response for a source that fails at once
					call.respond(http.StatusOK, w.Header(), hungUp)
				}
				return n, err
			}
		},
		Flush: func(next httpsnoop.FlushFunc) httpsnoop.FlushFunc {
			return func() { implicitOK(); next() }
		},
		Hijack: func(next httpsnoop.HijackFunc) httpsnoop.HijackFunc {
			return func() (net.Conn, *bufio.ReadWriter, error) {
				conn, buffer, err := next()
				if err == nil {
					call.Hijacked()
				}
				return conn, buffer, err
			}
		},
	}
}

// muxRoute returns the path of a ServeMux pattern. A pattern that matches a
// whole subtree is no route, so the service derives one from the path.
func muxRoute(pattern string) string {
	start := strings.IndexByte(pattern, '/')
	if start < 0 || strings.HasSuffix(pattern, "/") {
		return ""
	}
	return strings.TrimSuffix(pattern[start:], "{$}")
}
