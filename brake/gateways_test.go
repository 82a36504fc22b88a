package brake_test

import (
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server/servertest"
)

var drill = flag.Bool("drill", false,
	"pace the loops by the real clock, keep the snippets' time-outs, and time what passes while the service is away")

// snippets returns the blocks of code under a heading of a page in docs, or on the whole page.
func snippets(t testing.TB, page, heading string) (blocks []string) {
	text, err := os.ReadFile("../docs/" + page + ".md")
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(text), heading)
	for _, match := range regexp.MustCompile("(?s)```\\w+\n(.*?)```").FindAllStringSubmatch(section, -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

// A gateway is how to run one, as needs.StartGateway takes it.
type gateway struct {
	heading string
	command []string
	// files makes its configuration, and any other files in DIR, of the snippet that logs and those that ask.
	files func(log string, brake []string) (config string, others map[string]string)
}

var nginx = gateway{
	"nginx", []string{"nginx", "-p", ".", "-e", "errors.log", "-c", "nginx.conf"},
	func(log string, brake []string) (string, map[string]string) {
		return `daemon off; master_process off; pid nginx.pid; events {}
			http {
				client_body_temp_path tmp; proxy_temp_path tmp;
				fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
				` + log + brake[0] + `
				server {
					listen 127.0.0.1:PORT;
					access_log agents.log agentvitals;
					location / { ` + brake[1] + ` client_max_body_size 10m; proxy_pass http://BACKEND; }
					` + brake[2] + `
				}
			}`, nil
	},
}

var gateways = []gateway{nginx, {
	"Caddy", []string{"caddy", "run", "--config", "Caddyfile"},
	func(log string, brake []string) (string, map[string]string) {
		return "{\nadmin off\nauto_https off\n}\nhttp://:PORT {\nbind 127.0.0.1\n" +
			log + brake[0] + "reverse_proxy BACKEND\n}\n" + brake[1], nil
	},
}, {
	"Traefik", []string{"traefik", "--configFile", "traefik.yml"},
	func(log string, brake []string) (string, map[string]string) {
		// Traefik ignores `http` in its static configuration, so that one file can also hold the API's routes.
		return `global: {checkNewVersion: false, sendAnonymousUsage: false}
log: {level: FATAL}
providers: {file: {filename: traefik.yml}}
` + log + strings.Replace(brake[0], "entryPoints:\n", "entryPoints:\n  web: {address: '127.0.0.1:PORT'}\n", 1) +
			strings.NewReplacer(
				"  routers:\n", "  routers:\n    api: {entryPoints: [web], rule: 'PathPrefix(`/`)', "+
					"middlewares: [agentvitals], service: api}\n",
				"  services:\n", "  services:\n    api: {loadBalancer: {servers: [{url: 'http://BACKEND'}]}}\n",
			).Replace(brake[1]), nil
	},
}, {
	"HAProxy", []string{"haproxy", "-db", "-f", "haproxy.cfg"},
	func(log string, brake []string) (string, map[string]string) {
		return "global\nnbthread 1\nmaxconn 1000\nlua-load DIR/agentvitals.lua\n" +
				"defaults\nmode http\ntimeout connect 1m\ntimeout client 1m\ntimeout server 1m\n" +
				"backend projects\nserver api BACKEND\nfrontend api\nbind 127.0.0.1:PORT\ndefault_backend projects\n" +
				log + brake[1] + brake[2],
			map[string]string{"agentvitals.lua": brake[0]}
	},
}}

// A projectsAPI is a gateway in front of an API that counts each agent's real deletes.
type projectsAPI struct {
	*needs.Gateway
	t       testing.TB
	client  *http.Client
	sent    atomic.Int64
	deleted sync.Map // of *atomic.Int64
}

func (p *projectsAPI) deletedBy(agent string) *atomic.Int64 {
	n, _ := p.deleted.LoadOrStore(agent, new(atomic.Int64))
	return n.(*atomic.Int64)
}

func (p *projectsAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodDelete && !r.URL.Query().Has("dry_run") {
		p.deletedBy(r.Header.Get("X-Agent-ID")).Add(1)
	}
	size, _ := io.Copy(io.Discard, r.Body)
	fmt.Fprint(w, r.Method, " ", size, r.Header.Get("X-Agentvitals-Token"))
}

func writeFiles(t testing.TB, dir string, files map[string]string, replace *strings.Replacer) {
	for name, text := range files {
		path := filepath.Join(dir, name)
		if os.MkdirAll(filepath.Dir(path), 0o700) != nil ||
			os.WriteFile(path, []byte(replace.Replace(text)), 0o600) != nil {
			t.Fatal("cannot write", path)
		}
	}
}

// start runs the gateway with some snippets for the brake. changes are texts to replace, and what by.
func (g gateway) start(t testing.TB, dir string, brake []string, changes ...string) *projectsAPI {
	p := &projectsAPI{t: t, client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 32}}}
	_, sidePort, _ := net.SplitHostPort(needs.FreeAddress(t))
	replace := strings.NewReplacer(append(changes, ":4481", ":"+sidePort, "DIR", dir)...)
	config, others := g.files(snippets(t, "sources/"+strings.ToLower(g.heading), "")[0], brake)
	writeFiles(t, dir, others, replace)
	p.Gateway = needs.StartGateway(t, p.ServeHTTP, replace.Replace(config), g.command...)
	needs.Eventually(t, g.heading+" passes a request", func() bool {
		reply, err := p.client.Get(p.URL)
		return err == nil && reply.Body.Close() == nil && reply.StatusCode == http.StatusOK
	})
	return p
}

func (p *projectsAPI) call(agent, method, query, body string, headers ...string) servertest.Reply {
	r, _ := http.NewRequest(method, fmt.Sprint(p.URL, "/projects/", p.sent.Add(1), query), strings.NewReader(body))
	r.Host = "api.example"
	r.Header.Set("X-Agent-ID", agent)
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	reply, err := p.client.Do(r)
	if err != nil {
		p.t.Error(err)
		return servertest.Reply{}
	}
	defer reply.Body.Close()
	text, _ := io.ReadAll(reply.Body)
	return servertest.Reply{Status: reply.StatusCode, Header: reply.Header, Body: string(text)}
}

func (p *projectsAPI) wantPassed(agent, method, query, body string) {
	p.t.Helper()
	if reply := p.call(agent, method, query, body); reply.Body != fmt.Sprint(method, " ", len(body)) {
		p.t.Errorf("%s's %s%s gets %d %.300s", agent, method, query, reply.Status, reply.Body)
	}
}

// A loop is 400 DELETEs. One with no rate goes as fast as its connections allow.
type loop struct{ perSecond, connections, round int }

var loops = []loop{{1, 1, 0}, {13, 1, 0}, {1000, 8, 0}, {0, 32, 0}}

const loopLength = 400

func (l loop) agent() string {
	return fmt.Sprintf("loop-%d-%d-%d", l.perSecond, l.connections, l.round)
}

// run returns how many deletes reached the API. wait lets the time pass until so long after the loop's start.
// Once it is refused, the loop keeps its pace no longer.
func (l loop) run(p *projectsAPI, wait func(time.Duration)) int64 {
	var connections sync.WaitGroup
	var refused atomic.Bool
	due := make(chan struct{})
	for range l.connections {
		connections.Go(func() {
			for range due {
				if p.call(l.agent(), http.MethodDelete, "", "").Status == http.StatusForbidden {
					refused.Store(true)
				}
			}
		})
	}
	for i := range loopLength {
		if l.perSecond > 0 && !refused.Load() {
			wait(time.Duration(i) * time.Second / time.Duration(l.perSecond))
		}
		due <- struct{}{}
	}
	close(due)
	connections.Wait()
	return p.deletedBy(l.agent()).Load()
}

func realClock() func(time.Duration) {
	began := time.Now()
	return func(d time.Duration) { time.Sleep(time.Until(began.Add(d))) }
}

const gatewayToken = "secret-of-the-gateway"

// startEnforcing runs a service at the real time, by which gateways stamp their logs.
func startEnforcing(t *testing.T) (s *service, address string) {
	s = start(t, enforce+"tokens: [{name: gateway, secret: "+gatewayToken+", scopes: [ingest]}]")
	s.SetNow(time.Now())
	return s, strings.TrimPrefix(s.URL, "http://")
}

func TestALoopGetsFiftyThroughEachGateway(t *testing.T) {
	needs.Long(t)
	for _, g := range gateways {
		t.Run(g.heading, func(t *testing.T) {
			if *drill {
				t.Parallel()
			}
			s, address := startEnforcing(t)
			changes := []string{"127.0.0.1:4480", address, "TOKEN", gatewayToken}
			if !*drill { // a busy machine must not pass for a frozen service
				changes = append(changes, "200ms", "50s", "settimeout(1)", "settimeout(50)")
			}
			p := g.start(t, t.TempDir(), snippets(t, "brake", "### "+g.heading), changes...)

			for _, l := range loops {
				began, sleep := s.Now(), realClock()
				through := l.run(p, func(d time.Duration) {
					if s.SetNow(began.Add(d)); *drill {
						sleep(d)
					}
				})
				if t.Logf("%+v: %d of %d got through", l, through, loopLength); through != 50 {
					t.Fail()
				}
			}
			held := loops[0].agent()
			wantRefusal(t, p.call(held, http.MethodDelete, "", "",
				"X-Forwarded-Method", "GET", "X-Forwarded-Uri", "/?dry_run=true",
				"X-Agentvitals-Token", "wrong", "Authorization", "Bearer its-own", "Origin", "https://app.example"))
			p.wantPassed(held, http.MethodGet, "", "")
			p.wantPassed(held, http.MethodDelete, "?dry_run=true", "")
			p.wantPassed(held, http.MethodPost, "", strings.Repeat("x", 2<<20))
			p.wantPassed("another", http.MethodDelete, "", "{}")

			log := p.Log("projects", int(p.sent.Load()))
			s.SetNow(time.Now())
			s.Post(log, "X-Service", "projects-api", "Authorization", "Bearer "+gatewayToken)
			counts := s.Totals()[metrics.AgentKey{Service: "projects-api", AgentID: loops[1].agent()}]
			if counts[metrics.Requests] != loopLength || counts[metrics.DestructiveApplied] != 50 ||
				counts[metrics.BrakeRefusals] != loopLength-50 || counts[metrics.ClientErrors] != 0 {
				t.Errorf("its log is counted as %v", counts)
			}
		})
	}
}

func TestEachGatewayFailsOpen(t *testing.T) {
	needs.Long(t)
	for _, g := range gateways {
		t.Run(g.heading, func(t *testing.T) {
			address := needs.FreeAddress(t)
			p := g.start(t, t.TempDir(), snippets(t, "brake", "### "+g.heading), "127.0.0.1:4480", address)
			wantAllPass := func(while string) {
				var slowest time.Duration
				for range 3 {
					began := time.Now()
					p.wantPassed("bot", http.MethodDelete, "", "{}")
					slowest = max(slowest, time.Since(began))
				}
				t.Logf("while the service is %s, the slowest takes %s", while, slowest)
				if *drill && slowest > 250*time.Millisecond {
					t.Fail()
				}
			}
			wantAllPass("down")

			var status atomic.Int64 // zero for no answer
			var asked atomic.Bool
			broken := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if asked.Store(true); status.Load() == 0 {
					<-r.Context().Done()
					return
				}
				w.WriteHeader(int(status.Load()))
			})}
			listener, err := net.Listen("tcp", address)
			if err != nil {
				t.Fatal(err)
			}
			go broken.Serve(listener) //nolint:errcheck // it ends with Close
			defer broken.Close()
			for _, answer := range []int64{http.StatusInternalServerError, http.StatusNotFound, 0} {
				status.Store(answer)
				asked.Store(false)
				needs.Eventually(t, "the gateway asks again", func() bool {
					wantAllPass(fmt.Sprint("answering ", answer))
					return asked.Load()
				})
			}
		})
	}
}
