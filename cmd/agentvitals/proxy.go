package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/agentvitals/agentvitals/ingest/request"
	"github.com/agentvitals/agentvitals/middleware"
	"github.com/agentvitals/agentvitals/middleware/proxy"
)

type proxyCommand struct {
	Upstream string `required:"" placeholder:"URL" help:"The API's scheme and host, such as http://127.0.0.1:3000."`
	Listen   string `default:"127.0.0.1:4490" env:"AGENTVITALS_PROXY_LISTEN" placeholder:"ADDRESS" help:"Where to listen (default: ${default})."`
	serverFlags
	Service string `default:"default" placeholder:"NAME" help:"The API's name."`
	Brake   bool   `help:"Ask the service before each write, and refuse those of an agent that is held."`

	MCP         []string `name:"mcp" placeholder:"PATH" group:"Reading" help:"Paths that speak MCP (default: */mcp, */sse and /)."`
	GraphQL     []string `name:"graphql" placeholder:"PATH" group:"Reading" help:"Paths that speak GraphQL (default: */graphql and */graphql.json)."`
	AgentHeader string   `default:"X-Agent-ID" placeholder:"NAME" group:"Reading" help:"The header that names the agent (default: ${default})."`
	Header      []string `placeholder:"NAME" group:"Reading" help:"More headers to record: those that the service's configuration names."`
	BodyLimit   uint16   `default:"4" placeholder:"MIB" group:"Reading" help:"The most that is read of a body or an event (default: ${default})."`

	DryRunArgument []string `placeholder:"NAME" group:"Arguments" help:"Asks for a preview (default: dry_run, dryRun, validate_only, validateOnly)."`
	TokenArgument  []string `placeholder:"NAME" group:"Arguments" help:"Holds a confirmation token (default: confirmation_token, confirm_token, and in camel case)."`
	KeyArgument    []string `placeholder:"NAME" group:"Arguments" help:"Holds an idempotency key (default: idempotency_key, idempotencyKey)."`
	TargetArgument []string `placeholder:"NAME" group:"Arguments" help:"Says what a call acts on. It is stored in clear (default: none)."`
}

func (*proxyCommand) Help() string {
	return `Passes every request on, and reports each MCP call, GraphQL root field and other request of an agent.
It keeps serving while the service is away.

Examples:

  agentvitals proxy --upstream http://127.0.0.1:3000 --service projects-mcp
  agentvitals proxy --upstream http://api:4000 --listen :8080 --graphql /api --target-argument id --brake`
}

// How long requests in progress, and then the last records, get after the signal to stop.
const proxyDrain, proxyFlush = 10 * time.Second, 10 * time.Second

func (cmd *proxyCommand) Run(ctx context.Context, c *console) error {
	log := c.log()
	recorder, err := cmd.recorder(log)
	if err != nil {
		return err
	}
	handler, err := proxy.New(recorder, proxy.Config{
		Upstream: cmd.Upstream, MCPPaths: cmd.MCP, GraphQLPaths: cmd.GraphQL, MaxBodyBytes: int(cmd.BodyLimit) << 20,
		DryRunArguments: cmd.DryRunArgument, TokenArguments: cmd.TokenArgument,
		KeyArguments: cmd.KeyArgument, TargetArguments: cmd.TargetArgument, Logger: log,
	})
	if err != nil {
		return fmt.Errorf("--upstream: %w", err)
	}
	listener, err := net.Listen("tcp", cmd.Listen)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	log.Info("the proxy is listening", "url", "http://"+listener.Addr().String(), "upstream", cmd.Upstream)
	err = serveAndDrain(ctx, listener, handler, log)
	handler.Close()

	flushing, cancel := context.WithTimeout(context.WithoutCancel(ctx), proxyFlush)
	defer cancel()
	if err := recorder.Shutdown(flushing); err != nil {
		log.Warn("the last requests went unrecorded", "error", err)
	}
	stats := recorder.Stats()
	log.Info("stopped", "sent", stats.Sent, "lost", stats.Dropped+stats.Rejected, "skipped", stats.Skipped)
	return err
}

func (cmd *proxyCommand) recorder(log *slog.Logger) (*middleware.Recorder, error) {
	if _, err := cmd.client(); err != nil {
		return nil, err
	}
	if err := request.CheckName(cmd.Service); err != nil {
		return nil, fmt.Errorf("--service %w", err)
	}
	if err := request.CheckSource(request.AgentID, cmd.AgentHeader); err != nil {
		return nil, fmt.Errorf("--agent-header: %w", err)
	}
	if cmd.BodyLimit == 0 {
		return nil, errors.New("--body-limit must be at least 1")
	}
	server := cmd.Server
	if !strings.Contains(server, "://") {
		server = "http://" + server
	}
	recorder, err := middleware.New(middleware.Config{
		Server: server, Token: strings.TrimSpace(cmd.Token), Service: cmd.Service, Headers: cmd.Header,
		AgentID: func(r *http.Request) string { return r.Header.Get(cmd.AgentHeader) },
		Brake:   cmd.Brake, Logger: log,
	})
	if err != nil { // the other causes were ruled out above
		return nil, errors.New("--header names a header that holds credentials, which is never recorded")
	}
	return recorder, nil
}

// serveAndDrain returns once ctx has ended and every request has been recorded. Streams never end by themselves,
// so what is still open after proxyDrain is cut off.
func serveAndDrain(ctx context.Context, listener net.Listener, handler http.Handler, log *slog.Logger) error {
	open, cutOff := context.WithCancel(context.WithoutCancel(ctx))
	var serving sync.RWMutex // each request holds it for reading
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			serving.RLock()
			defer serving.RUnlock()
			handler.ServeHTTP(w, r)
		}),
		BaseContext:       func(net.Listener) context.Context { return open },
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	var err error
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	draining, cancel := context.WithTimeout(open, proxyDrain)
	defer cancel()
	_ = server.Shutdown(draining) // its error is only that streams are still open
	cutOff()
	_ = server.Close()
	serving.Lock()
	defer serving.Unlock()
	return err
}
