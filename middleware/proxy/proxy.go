// Package proxy is a reverse proxy that records what passes through it: each
// MCP request, each GraphQL root field, and any other HTTP request as it is.
// It is what `agentvitals proxy` runs.
package proxy

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/agentvitals/agentvitals/internal/pattern"
	"github.com/agentvitals/agentvitals/middleware"
	"github.com/agentvitals/agentvitals/middleware/internal/arguments"
	"github.com/agentvitals/agentvitals/middleware/internal/mcpcall"
)

// Config says what stands behind the proxy. A nil list stands for the usual names.
type Config struct {
	// Upstream is the server's scheme and host.
	Upstream string
	// MCPPaths and GraphQLPaths are patterns, in which * stands for any text. A body is read nowhere
	// else, or an agent could pass any request off as a harmless one by what it put in it.
	MCPPaths, GraphQLPaths []string
	// The arguments that mean something, as in mcpvitals.Options.
	DryRunArguments, TokenArguments, KeyArguments, TargetArguments []string
	// MaxBodyBytes is the most that is read of a request or of one message of a reply. Default: 4 MiB.
	MaxBodyBytes int
	// Logger hears of an upstream that fails. Default: slog.Default().
	Logger *slog.Logger
}

// A Proxy is an http.Handler.
type Proxy struct {
	config   Config
	names    arguments.Names
	recorder *middleware.Recorder
	upstream *httputil.ReverseProxy
	plain    http.Handler
	mcp      *mcpState
	graphQL  *persistedQueries

	failureLog, pathLog rate.Sometimes
}

// New returns a Proxy. It needs neither the upstream nor the service to be up.
func New(recorder *middleware.Recorder, config Config) (*Proxy, error) {
	target, err := url.Parse(config.Upstream)
	switch {
	case err != nil || target.Host == "" || (target.Scheme != "http" && target.Scheme != "https"):
		return nil, errors.New("the upstream is not an address such as http://127.0.0.1:3000")
	case strings.Trim(target.Path, "/") != "" || target.RawQuery != "" || target.User != nil:
		return nil, errors.New("the upstream has more than a scheme and a host; " +
			"leave the rest out, since each request's own path and credentials are passed on")
	}
	config.MaxBodyBytes, config.Logger = cmp.Or(config.MaxBodyBytes, 4<<20), cmp.Or(config.Logger, slog.Default())
	if config.MCPPaths == nil {
		config.MCPPaths = []string{"*/mcp", "*/sse", "/"}
	}
	if config.GraphQLPaths == nil {
		config.GraphQLPaths = []string{"*/graphql", "*/graphql.json"}
	}
	names := arguments.Names{
		DryRun: config.DryRunArguments, Token: config.TokenArguments,
		Key: config.KeyArguments, Target: config.TargetArguments,
	}.WithDefaults()
	p := &Proxy{
		config: config, names: names, recorder: recorder,
		mcp: newMCPState(mcpcall.NewObserver(recorder, names)), graphQL: newPersistedQueries(),
		failureLog: rate.Sometimes{Interval: time.Minute}, pathLog: rate.Sometimes{Interval: time.Hour},
	}
	p.upstream = &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { rewrite(r, target) },
		Transport: &http.Transport{
			DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
			TLSHandshakeTimeout: 10 * time.Second, ForceAttemptHTTP2: true, DisableCompression: true,
			MaxIdleConnsPerHost: 256,
			// Node.js and uvicorn close an idle connection after 5 s, and a POST that meets that is lost.
			IdleConnTimeout: 4 * time.Second,
		},
		ModifyResponse: watchReply, ErrorHandler: p.upstreamFailed, BufferPool: &buffers{},
		ErrorLog: slog.NewLogLogger(config.Logger.Handler(), slog.LevelDebug),
	}
	p.plain = recorder.Wrap(p.upstream)
	return p, nil
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case matches(p.config.GraphQLPaths, r.URL.Path):
		p.serveGraphQL(w, r)
	case matches(p.config.MCPPaths, r.URL.Path), p.mcp.isAnnounced(r):
		p.serveMCP(w, r)
	default:
		if r.Header.Get("Mcp-Protocol-Version") != "" && r.Method == http.MethodPost {
			p.pathLog.Do(func() {
				p.config.Logger.Warn("MCP requests come to a path that is not read as MCP; name it with --mcp",
					"path", arguments.Bounded(r.URL.Path))
			})
		}
		p.plain.ServeHTTP(w, r)
	}
}

// Close records as uncertain the calls that still wait for their results. Call
// it once the proxy has stopped serving, and before the Recorder's Shutdown.
func (p *Proxy) Close() { p.mcp.waiting.Purge() }

// matches disregards case and a last slash, as Express does.
func matches(patterns []string, path string) bool {
	path = normalPath(path)
	return slices.ContainsFunc(patterns, func(p string) bool { return p != "" && pattern.Match(normalPath(p), path) })
}

func normalPath(path string) string {
	return cmp.Or(strings.ToLower(strings.TrimSuffix(path, "/")), "/")
}

// rewrite leaves a request as the upstream would have got it without the proxy, but for one more address.
func rewrite(r *httputil.ProxyRequest, target *url.URL) {
	r.Out.URL.Scheme, r.Out.URL.Host, r.Out.URL.RawQuery = target.Scheme, target.Host, r.In.URL.RawQuery
	// An MCP server on loopback checks Host against DNS rebinding. One behind TLS is found by its own name.
	if target.Scheme == "https" {
		r.Out.Host = ""
	}
	r.Out.Header["X-Forwarded-For"] = r.In.Header["X-Forwarded-For"]
	r.SetXForwarded()
	for _, name := range []string{"Forwarded", "X-Forwarded-Host", "X-Forwarded-Proto"} {
		if values := r.In.Header[name]; values != nil {
			r.Out.Header[name] = values
		}
	}
	if t := tripOf(r.In.Context()); t != nil && t.acceptEncoding != "" {
		r.Out.Header.Set("Accept-Encoding", t.acceptEncoding)
	}
}

func (p *Proxy) upstreamFailed(w http.ResponseWriter, r *http.Request, err error) {
	reply := middleware.Reply{Status: http.StatusBadGateway}
	if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "dial" {
		reply.Outcome = middleware.Failed // nothing was sent, so nothing was applied
		middleware.From(r.Context()).SetOutcome(reply.Outcome)
	}
	if t := tripOf(r.Context()); t != nil {
		t.reply = reply
	}
	if !errors.Is(r.Context().Err(), context.Canceled) {
		p.failureLog.Do(func() { p.config.Logger.Warn("the upstream did not answer", "error", err) })
	}
	http.Error(w, "the server behind this proxy did not answer", http.StatusBadGateway)
}

// buffers spares each reply an allocation of 32 KiB.
type buffers struct{ pool sync.Pool }

type buffer [32 << 10]byte

func (b *buffers) Get() []byte {
	if reused, ok := b.pool.Get().(*buffer); ok {
		return reused[:]
	}
	return new(buffer)[:]
}

func (b *buffers) Put(used []byte) { b.pool.Put((*buffer)(used)) }
