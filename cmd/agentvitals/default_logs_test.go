package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/agentvitals/agentvitals/ingest/format"
	"github.com/agentvitals/agentvitals/ingest/request"
	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/server/servertest"
)

// rawCall sends a request's bytes as they are, which net/http would escape.
func rawCall(t *testing.T, gateway *needs.Gateway, requestLine, userAgent string) {
	conn, err := net.Dial("tcp", strings.TrimPrefix(gateway.URL, "http://"))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: api\r\nUser-Agent: %s\r\nConnection: close\r\n\r\n", requestLine, userAgent)
	reply, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	reply.Body.Close()
}

// lastRequest is a format.Sink that keeps a path and a user agent.
type lastRequest struct{ path, userAgent string }

func (l *lastRequest) Accept(_ format.Position, r *request.Record) error {
	l.path, l.userAgent = strings.Clone(r.Path), strings.Clone(r.UserAgent)
	return nil
}
func (*lastRequest) Skip(format.Position, *request.Record)  {}
func (*lastRequest) Reject(format.Position, string, string) {}
func (*lastRequest) Warn(string)                            {}

func TestCheckFindsALoopInEachGatewaysDefaultLog(t *testing.T) {
	needs.Long(t)
	api := func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) }
	const (
		deletes    = 60
		oddPath    = `/projects/"정리"\x41`
		oddComment = " (\"정리\" \\x41\t\\)"
		apache     = `LogFormat "%h %l %u %t \"%r\" %>s %O \"%{Referer}i\" \"%{User-Agent}i\"" combined` +
			"\nCustomLog agents.log combined"
	)
	decoder, err := format.New(format.DefaultConfig())
	if err != nil {
		t.Fatal(err)
	}
	args := []string{"check", "--json"}
	for name, gateway := range map[string]*needs.Gateway{
		"nginx":   needs.Nginx(t, api, "access_log agents.log;", ""),
		"apache":  needs.Apache(t, api, apache),
		"haproxy": needs.HAProxy(t, api, "log stdout local0\noption httplog\noption accept-invalid-http-request"),
	} {
		want := lastRequest{oddPath, name + "-client/1.0" + oddComment}
		rawCall(t, gateway, "GET /projects", "Mozilla/5.0 (X11) Firefox/140.0")
		for i := range deletes {
			rawCall(t, gateway, fmt.Sprint("DELETE /projects/", i), want.userAgent)
		}
		gateway.Log("/projects", 1+deletes)
		rawCall(t, gateway, "GET "+oddPath, want.userAgent)
		log := gateway.Log("/projects", 2+deletes)
		args = append(args, writeLog(t, filepath.Join(t.TempDir(), name+".log"), log))

		if name == "haproxy" { // whose default has no User-Agent
			want.userAgent = ""
		}
		var got lastRequest
		if err := decoder.Decode(strings.NewReader(log), format.Defaults{FallBack: true}, &got); err != nil ||
			got != want {
			t.Errorf("%s: got %q, want %q (%v)", name, got, want, err)
		}
	}

	var stdout, stderr strings.Builder
	code := run(t.Context(), args, &console{nil, &stdout, &stderr, time.Now}) // the gateways have the real clock
	outcome{t, code, stdout.String(), stderr.String()}.want(1, "the log has no agent id", `"rejected": 0`)
	var verdict struct{ Agents []servertest.JudgedAgent }
	if err := json.Unmarshal([]byte(stdout.String()), &verdict); err != nil {
		t.Fatal(err)
	}
	looping := map[string]int{}
	for _, agent := range verdict.Agents {
		if slices.Contains(agent.Flags, servertest.Flag{Rule: "runaway_loop", Severity: "critical"}) {
			looping[agent.AgentID] = agent.Writes
		}
	}
	if diff := cmp.Diff(map[string]int{"nginx-client": deletes, "apache-client": deletes, "127.0.0.1": deletes},
		looping); diff != "" || len(verdict.Agents) != 3 {
		t.Errorf("%d agents\n%s", len(verdict.Agents), diff)
	}
}

func TestCheckTakesAnOpenAPIDocumentAndLooksAheadInAPipe(t *testing.T) {
	needs.Long(t)
	document := filepath.Join(t.TempDir(), "api.json")
	if err := os.WriteFile(document, []byte(`{"openapi":"3.1.0","paths":{"/projects/{name}/archive":`+
		`{"post":{"operationId":"archiveProject","x-agentvitals-effect":"destructive"}}}}`), 0o600); err != nil {
		t.Fatal(err)
	}
	var log strings.Builder
	for i := range 1200 { // more than is read to find that it has no agent id
		fmt.Fprintf(&log,
			`192.0.2.7 - - [02/Mar/2026:12:%02d:%02d +0000] "POST /projects/name-%x/archive HTTP/1.1" 200 0 "-" "tidy/1"`+"\n", i/60, i%60, i)
	}
	agentvitals(t, "check", "--identify-by", "name", "-").want(2, `"name" is not agent-id`)
	piped(t, log.String(), "check", "--openapi", document, "-").
		want(1, "1200 requests", "runaway_loop", "archiveProject", "tidy")
}
