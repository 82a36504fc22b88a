package proxy

import (
	"bufio"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/agentvitals/agentvitals/middleware"
)

func TestARequestReachesTheUpstreamAsItWasSent(t *testing.T) {
	large := toolCall(1, "upload", `{"data":"`+strings.Repeat("x", 5000)+`"}`)
	for _, path := range []string{"/files/a%2Fb?x=1;y=%zz", "/mcp?a=b", "/graphql"} {
		for _, body := range []string{"\ufeff" + toolCall(1, "a", "{}"), large} {
			r := newRig(t, Config{MaxBodyBytes: 1000}, func(w http.ResponseWriter, r *http.Request) {
				got, _ := io.ReadAll(r.Body)
				fmt.Fprintln(w, r.Host, r.RequestURI, r.Header["Authorization"], r.Header["X-Forwarded-For"],
					r.Header["X-Forwarded-Proto"], string(got))
			})
			request := r.request("POST "+path, body, "Authorization", "Bearer secret", "X-Forwarded-For", "192.0.2.7",
				"X-Forwarded-Proto", "https")
			request.Host, request.ContentLength = "api.example", -1
			reply, err := r.front.Client().Do(request)
			if err != nil {
				t.Fatal(err)
			}
			got, _ := io.ReadAll(reply.Body)
			reply.Body.Close()
			if want := "api.example " + path + " [Bearer secret] [192.0.2.7, 127.0.0.1] [https] " + body +
				"\n"; string(got) != want {
				t.Errorf("the upstream got %.200q, want %.200q", got, want)
			}
			if records := r.records(); len(records) != 1 || strings.Contains(string(r.sent), "secret") ||
				strings.Contains(string(r.sent), "xxx") {
				t.Errorf("the service got %s", r.sent)
			}
		}
	}
}

func TestAnEventReachesTheClientWhileItsStreamIsOpen(t *testing.T) {
	seen := make(chan struct{})
	r := newRig(t, Config{}, func(w http.ResponseWriter, r *http.Request) {
		replies(200, asEvents, event(`{"jsonrpc":"2.0","method":"notifications/progress"}`))(w, r)
		w.(http.Flusher).Flush()
		<-seen
		_, _ = io.WriteString(w, event(result(1, `{"isError":true}`)))
	})
	reply, err := r.front.Client().Do(r.request("POST /mcp", toolCall(1, "build", "{}")))
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	stream := bufio.NewReader(reply.Body)
	if first, _ := stream.ReadString('}'); !strings.Contains(first, "progress") {
		t.Errorf("the stream began with %q", first)
	}
	close(seen)
	_, _ = io.Copy(io.Discard, stream)
	r.want("build 200 failed tool_error")
}

func TestAnUpgradedConnectionPassesBothWays(t *testing.T) {
	r := newRig(t, Config{}, func(w http.ResponseWriter, _ *http.Request) {
		conn, stream, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		_, _ = io.WriteString(conn,
			"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
		line, _ := stream.ReadString('\n')
		_, _ = io.WriteString(conn, "echo "+line)
	})
	reply, err := r.front.Client().Do(r.request("GET /graphql", "", "Connection", "Upgrade", "Upgrade", "websocket"))
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	_, _ = io.WriteString(reply.Body.(io.Writer), "hello\n")
	if got, _ := bufio.NewReader(reply.Body).ReadString('\n'); got != "echo hello\n" {
		t.Errorf("the client got %q", got)
	}
}

func TestABodyCannotDisguiseARequestToAnotherPath(t *testing.T) {
	r := newRig(t, Config{}, replies(200, asJSON, "{}"))
	r.do("POST /projects/7/purge", `{"jsonrpc":"2.0","method":"ping","query":"{ projects }"}`)
	r.do("POST /", `{"Action":"DeleteQueue"}`)
	r.want("200", "200")
}

func TestNothingIsAppliedByAnUpstreamThatIsDown(t *testing.T) {
	r := newRig(t, Config{}, nil)
	r.upstream.Close()
	r.do("DELETE /projects/7", "")
	r.do("POST /mcp", toolCall(1, "delete_project", "{}"))
	r.do("POST /graphql", query("mutation { deleteProject }", "null"))
	r.want("502 failed", "delete_project 502 failed", "deleteProject 502 failed")
}

func TestItServesWhileTheServiceIsAway(t *testing.T) {
	service, upstream := httptest.NewServer(nil), httptest.NewServer(replies(200, asJSON, result(1, "{}")))
	service.Close()
	defer upstream.Close()
	recorder, _ := middleware.New(middleware.Config{
		Server: service.URL, Brake: true, BufferBytes: 2000, Logger: slog.New(slog.DiscardHandler),
	})
	proxy, _ := New(recorder, Config{Upstream: upstream.URL})
	for range 10 {
		w := httptest.NewRecorder()
		proxy.ServeHTTP(w, httptest.NewRequest(http.MethodPost,
			"/mcp", strings.NewReader(toolCall(1, "delete_project", "{}"))))
		if w.Body.String() != result(1, "{}") {
			t.Fatalf("the client got %d %s", w.Code, w.Body)
		}
	}
	if stats := recorder.Stats(); stats.Queued == 0 || stats.Queued+stats.Dropped != 10 || stats.Dropped == 0 {
		t.Errorf("the stats are %+v", stats)
	}
}

func TestAnUpstreamIsASchemeAndAHost(t *testing.T) {
	for upstream, cause := range map[string]string{
		"localhost:3000": "not an address", "ftp://a": "not an address",
		"http://a/mcp": "leave the rest out", "http://ann:secret@a": "leave the rest out",
	} {
		if _, err := New(nil, Config{Upstream: upstream}); err == nil || !strings.Contains(err.Error(), cause) ||
			strings.Contains(err.Error(), "secret") {
			t.Errorf("%s gives %v", upstream, err)
		}
	}
}
