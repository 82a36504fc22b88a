package brake_test

import (
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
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

// A gateway is how to run one in front of BACKEND, on PORT, with its log in agents.log or on its standard output.
type gateway struct {
	heading, program string
	args             []string
	// files are made of the snippet that logs, and those that ask for verdicts.
	files func(log string, brake []string) map[string]string
}

var nginx = gateway{
	"nginx", "nginx", []string{"-p", ".", "-c", "nginx.conf", "-e", "errors.log"},
	func(log string, brake []string) map[string]string {
		return map[string]string{"nginx.conf": `daemon off; master_process off; pid nginx.pid; events {}
			http {
				client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
				` + log + brake[0] + `
				server {
					listen 127.0.0.1:PORT;
					access_log agents.log agentvitals;
					location / { ` + brake[1] + ` client_max_body_size 10m; proxy_pass http://BACKEND; }
					` + brake[2] + `
				}
			}`}
	},
}

var gateways = []gateway{
	nginx,
	{"Caddy", "caddy", []string{"run", "--config", "Caddyfile"}, func(log string, brake []string) map[string]string {
		return map[string]string{"Caddyfile": "{\nadmin off\nauto_https off\n}\nhttp://:PORT {\nbind 127.0.0.1\n" +
			log + brake[0] + "reverse_proxy BACKEND\n}\n" + brake[1]}
	}},
	{"Traefik", "traefik", []string{"--configFile", "traefik.yml"}, func(log string, brake []string) map[string]string {
		return map[string]string{
			"traefik.yml": "global: {checkNewVersion: false, sendAnonymousUsage: false}\nproviders: {file: {directory: routes}}\n" +
				log + strings.Replace(brake[0], "entryPoints:\n", "entryPoints:\n  web: {address: '127.0.0.1:PORT'}\n", 1),
			"routes/brake.yml": brake[1],
			"routes/api.yml": `http:
  routers: {api: {entryPoints: [web], rule: "PathPrefix(` + "`/`" + `)", middlewares: [agentvitals], service: api}}
  services: {api: {loadBalancer: {servers: [{url: "http://BACKEND"}]}}}`,
		}
	}},
	{"HAProxy", "haproxy", []string{"-f", "haproxy.cfg"}, func(log string, brake []string) map[string]string {
		return map[string]string{
			"agentvitals.lua": brake[0],
			// With more threads, it may drop a line that is logged to stdout at the same moment as another.
			"haproxy.cfg": "global\nnbthread 1\nmaxconn 1000\nlua-load agentvitals.lua\ndefaults\nmode http\ntimeout connect 1m\n" +
				"timeout client 1m\ntimeout server 1m\nfrontend api\nbind 127.0.0.1:PORT\n" + log + brake[1] +
				"default_backend projects\nbackend projects\nserver api BACKEND\n" + brake[2],
		}
	}},
}

// A projectsAPI is a gateway in front of an API that counts each agent's real deletes.
type projectsAPI struct {
	t        testing.TB
	url, dir string
	client   *http.Client
	sent     atomic.Int64
	deleted  sync.Map // of *atomic.Int64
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

// run starts a program in a directory, until the test ends. What it prints is shown if the test fails.
func run(t testing.TB, dir string, stdout io.Writer, program string, args ...string) {
	var complaints strings.Builder
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = dir, stdout, &complaints, time.Second
	cmd.Env = append(os.Environ(), "XDG_CONFIG_HOME="+dir, "XDG_DATA_HOME="+dir)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if _ = cmd.Wait(); t.Failed() {
			t.Logf("%s said:\n%.3000s", program, &complaints)
		}
	})
}

func writeFiles(t testing.TB, dir string, files map[string]string, replace *strings.Replacer) {
	for name, text := range files {
		path := filepath.Join(dir, name)
		if os.MkdirAll(filepath.Dir(path), 0o700) != nil || os.WriteFile(path, []byte(replace.Replace(text)), 0o600) != nil {
			t.Fatal("cannot write", path)
		}
	}
}

// start runs the gateway with some snippets for the brake. changes are texts to replace, and what by.
func (g gateway) start(t testing.TB, brake []string, changes ...string) *projectsAPI {
	program, name, address := needs.Program(t, g.program), strings.ToLower(g.heading), needs.FreeAddress(t)
	p := &projectsAPI{t: t, url: "http://" + address, dir: t.TempDir()}
	p.client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 32}, Timeout: time.Minute}
	backend := httptest.NewServer(p)
	t.Cleanup(backend.Close)
	_, port, _ := net.SplitHostPort(address)
	_, sidePort, _ := net.SplitHostPort(needs.FreeAddress(t))
	writeFiles(t, p.dir, g.files(snippets(t, "sources/"+name, "")[0], brake), strings.NewReplacer(append(changes,
		"PORT", port, "BACKEND", backend.Listener.Addr().String(), ":4481", ":"+sidePort, "/var/log/"+name, p.dir)...))
	log, err := os.OpenFile(filepath.Join(p.dir, "agents.log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	run(t, p.dir, log, program, g.args...)
	needs.Eventually(t, g.heading+" passes a request", func() bool {
		reply, err := p.client.Get(p.url)
		return err == nil && reply.Body.Close() == nil && reply.StatusCode == http.StatusOK
	})
	return p
}

func (p *projectsAPI) call(agent, method, query, body string, headers ...string) servertest.Reply {
	r, _ := http.NewRequest(method, fmt.Sprint(p.url, "/projects/", p.sent.Add(1), query), strings.NewReader(body))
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
			p := g.start(t, snippets(t, "brake", "### "+g.heading), changes...)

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
			wantRefusal(t, p.call(held, http.MethodDelete, "", "", "X-Forwarded-Method", "GET", "X-Forwarded-Uri", "/?dry_run=true",
				"X-Agentvitals-Token", "wrong", "Authorization", "Bearer its-own", "Origin", "https://app.example"))
			p.wantPassed(held, http.MethodGet, "", "")
			p.wantPassed(held, http.MethodDelete, "?dry_run=true", "")
			p.wantPassed(held, http.MethodPost, "", strings.Repeat("x", 2<<20))
			p.wantPassed("another", http.MethodDelete, "", "{}")

			var log []byte
			needs.Eventually(t, "every call is logged", func() bool {
				log, _ = os.ReadFile(filepath.Join(p.dir, "agents.log"))
				return strings.Count(string(log), "projects") >= int(p.sent.Load())
			})
			s.SetNow(time.Now())
			s.Post(string(log), "X-Service", "projects-api", "Authorization", "Bearer "+gatewayToken)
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
			p := g.start(t, snippets(t, "brake", "### "+g.heading), "127.0.0.1:4480", address)
			wantAllPass := func(while string) {
				var slowest time.Duration
				for range 3 {
					began := time.Now()
					p.wantPassed("bot", http.MethodDelete, "", "{}")
					slowest = max(slowest, time.Since(began))
				}
				if t.Logf("while the service is %s, the slowest takes %s", while, slowest); *drill && slowest > 250*time.Millisecond {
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
