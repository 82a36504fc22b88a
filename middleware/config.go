package middleware

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"time"
)

// Config says where records go and what they hold. Its zero value reports to
// a service on this machine.
type Config struct {
	// Server is the service's address. Default: http://127.0.0.1:4480.
	Server string
	// Token has the ingest scope, if the service asks for tokens.
	Token string
	// Service is this API's name. Default: "default".
	Service string

	// AgentID names the agent behind a request, or returns "" to leave the
	// request unrecorded. Default: the X-Agent-ID header.
	AgentID func(*http.Request) string
	// Headers are request and response headers to record beside the usual
	// ones: those that the service's configuration names for this API.
	Headers []string

	// Brake makes each write wait for the service's verdict, and refuses those of an agent that is held.
	Brake bool
	// BrakeTimeout is how long a write waits before it passes without a verdict. Default: 200 ms.
	BrakeTimeout time.Duration

	// BufferBytes bounds the records that wait to be sent. Default: 16 MiB.
	BufferBytes int
	// FlushInterval is how long records gather before they are sent. Default: 1 s.
	FlushInterval time.Duration
	// Transport carries records and verdicts. Default: http.DefaultTransport.
	Transport http.RoundTripper
	// Logger hears of lost records and failed deliveries. Default: slog.Default().
	Logger *slog.Logger
}

// The headers that the service reads unless it is configured otherwise. No
// other header leaves the process unless Config.Headers names it.
var (
	requestHeaders = []string{
		"User-Agent", "X-Dry-Run", "X-Confirmation-Token", "Idempotency-Key",
		"X-Stainless-Retry-Count", "Amz-Sdk-Request", "X-Goog-Api-Client", "Grpc-Previous-Rpc-Attempts",
		"X-Http-Method-Override", "X-Http-Method", "X-Method-Override",
		"Mcp-Session-Id", "Mcp-Method", "Mcp-Name", "Mcp-Param-Dry-Run",
	}
	responseHeaders = []string{
		"X-Confirmation-Token", "Idempotent-Replayed", "X-Error-Code", "X-Error-Category",
		"Retry-After", "Retry-After-Ms", "Ratelimit",
		"X-Ratelimit-Remaining", "X-Rate-Limit-Remaining", "Ratelimit-Remaining",
		"X-Ratelimit-Reset", "X-Rate-Limit-Reset", "Ratelimit-Reset",
	}
	// That one of these is absent says something about the agent or the API.
	tellingHeaders = []string{
		"X-Confirmation-Token", "Idempotency-Key", "Retry-After", "X-Ratelimit-Remaining",
		"X-Error-Code", "X-Error-Category",
	}
	credentialHeaders = []string{"Authorization", "Proxy-Authorization", "Cookie", "Set-Cookie"}
)

func (c Config) withDefaults() Config {
	c.Server = cmp.Or(c.Server, "http://127.0.0.1:4480")
	c.BufferBytes = cmp.Or(c.BufferBytes, 16<<20)
	c.FlushInterval = cmp.Or(c.FlushInterval, time.Second)
	c.BrakeTimeout = cmp.Or(c.BrakeTimeout, 200*time.Millisecond)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	if c.AgentID == nil {
		c.AgentID = func(r *http.Request) string { return r.Header.Get("X-Agent-Id") }
	}
	return c
}

// wanted returns the usual headers of one direction and the configured ones.
func (c Config) wanted(usual []string) (wanted []wantedHeader) {
	for _, name := range usual {
		wanted = append(wanted, wantedHeader{name, slices.Contains(tellingHeaders, name)})
	}
	for _, name := range c.Headers {
		wanted = append(wanted, wantedHeader{name, true})
	}
	return wanted
}

func (c Config) validate() error {
	if c.BufferBytes < 0 || c.FlushInterval < 0 || c.BrakeTimeout < 0 {
		return errors.New("agentvitals: Config.BufferBytes, FlushInterval and BrakeTimeout cannot be negative")
	}
	for _, name := range c.Headers {
		if slices.Contains(credentialHeaders, http.CanonicalHeaderKey(name)) {
			return fmt.Errorf("agentvitals: Config.Headers names %s, which holds credentials; "+
				"derive what you need from it in Config.AgentID or with Call.SetPrincipal", name)
		}
	}
	return nil
}

func (c Config) server() (*url.URL, error) {
	server, err := url.Parse(c.Server)
	if err != nil || server.Host == "" || (server.Scheme != "http" && server.Scheme != "https") {
		return nil, errors.New("agentvitals: Config.Server is not an address such as http://127.0.0.1:4480")
	}
	return server, nil
}
