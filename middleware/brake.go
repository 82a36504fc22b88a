package middleware

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/agentvitals/agentvitals/internal/apierror"
)

// HeldCode is the error code of a request that the brake refused.
const HeldCode = "agent_held"

// brakePause is how long requests pass unasked once the service has not answered, so that few wait for it in vain.
const brakePause = time.Second

// A Refusal is the brake's answer to a destructive request of an agent that is held.
type Refusal struct{ failure apierror.Error }

// Error says, for the agent to read, what was held, why, and what to do.
func (r *Refusal) Error() string { return r.failure.Error() }

// ServeHTTP answers with 403 and a JSON body, or to a gRPC client with PERMISSION_DENIED.
func (r *Refusal) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	w.Header().Set("X-Error-Code", HeldCode)
	if kind := request.Header.Get("Content-Type"); strings.HasPrefix(kind, "application/grpc") {
		w.Header().Set("Content-Type", kind)
		w.Header().Set("Grpc-Status", "7")
		w.Header().Set("Grpc-Message", url.PathEscape(r.Error()))
		w.WriteHeader(http.StatusOK)
		return
	}
	r.failure.Write(w)
}

// Admit is [Call.AskBrake] if [Config.Brake] is set, and otherwise returns nil.
// It is for adapters, which call it before the handler.
func (c *Call) Admit() *Refusal {
	if c == nil || !c.recorder.brakes {
		return nil
	}
	return c.AskBrake()
}

// AskBrake returns nil if the request, as reported so far, may go on. So it does if the service
// gives no verdict in time. Otherwise the handler must apply nothing, and pass the refusal on.
// It asks once for each request.
func (c *Call) AskBrake() *Refusal {
	if c == nil {
		return nil
	}
	c.asking.Do(func() {
		c.mu.Lock()
		r := c.record
		c.mu.Unlock()
		if r.surelyReads() {
			return
		}
		if c.refusal = c.recorder.brake.ask(&r); c.refusal != nil {
			c.SetError(HeldCode, c.refusal.failure.Category)
			c.SetOutcome(Failed)
		}
	})
	return c.refusal
}

func (r *record) surelyReads() bool {
	if r.Effect != "" || r.Operation != "" {
		return r.Effect == Read
	}
	for name := range r.RequestHeaders {
		if strings.HasPrefix(name, "X-Http-Method") || name == "X-Method-Override" {
			return false
		}
	}
	reads := r.Method == http.MethodGet || r.Method == http.MethodHead || r.Method == http.MethodOptions
	return reads && !strings.Contains(r.Path, "_method=")
}

// brake asks the service for verdicts.
type brake struct {
	endpoint  string
	token     string
	timeout   time.Duration
	transport http.RoundTripper
	logger    *slog.Logger

	failedAt   atomic.Pointer[time.Time]
	failureLog rate.Sometimes
}

func newBrake(config Config, server *url.URL) *brake {
	transport := config.Transport
	if transport == nil {
		// The default one keeps two idle connections, and every concurrent write needs its own.
		transport = &http.Transport{
			Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: 256, IdleConnTimeout: 90 * time.Second,
		}
	}
	return &brake{
		endpoint: server.JoinPath("v1/verdict", url.PathEscape(cmp.Or(config.Service, "default"))).String(),
		token:    config.Token, timeout: config.BrakeTimeout, transport: transport, logger: config.Logger,
		failureLog: rate.Sometimes{Interval: time.Minute},
	}
}

func (b *brake) ask(r *record) *Refusal {
	if failed := b.failedAt.Load(); failed != nil && time.Since(*failed) < brakePause {
		return nil
	}
	refusal, err := b.verdict(r)
	if err != nil {
		b.failureLog.Do(func() { b.logger.Warn("agentvitals: writes pass without a verdict", "error", err) })
	}
	return refusal
}

func (b *brake) verdict(r *record) (*Refusal, error) {
	body, err := json.Marshal(r)
	if err != nil {
		return nil, err
	}
	// Not the request's context: a client that hangs up must not pass for a service that is away.
	ctx, cancel := context.WithTimeout(context.Background(), b.timeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, b.endpoint, bytes.NewReader(body))
	if err != nil {
		return nil, errors.Unwrap(err) // without the URL, which may hold a password
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("X-Agentvitals-Token", b.token)
	reply, err := b.transport.RoundTrip(req)
	if err != nil {
		b.failedAt.Store(new(time.Now()))
		return nil, err
	}
	defer reply.Body.Close()

	switch verdict := reply.Header.Get("X-Agentvitals-Verdict"); {
	case reply.StatusCode == http.StatusForbidden && reply.Header.Get("X-Error-Code") == HeldCode:
		// The defaults stand if the body is cut off.
		failure := apierror.New(http.StatusForbidden, HeldCode, "this agent is held", "stop, and tell your operator")
		_ = json.NewDecoder(io.LimitReader(reply.Body, 1<<20)).Decode(failure)
		return &Refusal{*failure}, nil
	case reply.StatusCode != http.StatusOK:
		return nil, fmt.Errorf("the server answered %s", reply.Status)
	case verdict == "unauthorized":
		return nil, errors.New("the service does not take the token; give one with the ingest scope")
	case verdict == "unreadable":
		return nil, errors.New("the service could not read a request")
	}
	return nil, nil
}
