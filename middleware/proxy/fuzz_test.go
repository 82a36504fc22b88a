package proxy

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/agentvitals/agentvitals/middleware"
)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// inMemory returns a function that passes one request and its reply through a proxy with no network,
// and returns what the upstream and the client got. It keeps no records.
func inMemory(
	t testing.TB,
) (pass func(path, body, contentType, reply string) (sent, got string), r *middleware.Recorder) {
	quiet := slog.New(slog.DiscardHandler)
	recorder, _ := middleware.New(middleware.Config{BufferBytes: 1, Logger: quiet})
	proxy, err := New(recorder, Config{
		Upstream: "http://upstream.invalid", TargetArguments: []string{"id"}, Logger: quiet,
	})
	if err != nil {
		t.Fatal(err)
	}
	return func(path, body, contentType, reply string) (sent, got string) {
		proxy.upstream.Transport = roundTripper(func(r *http.Request) (*http.Response, error) {
			if r.Body != nil {
				read, _ := io.ReadAll(r.Body)
				sent = string(read)
			}
			return &http.Response{
				Request: r, StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {contentType}},
				Body: io.NopCloser(strings.NewReader(reply)), ContentLength: int64(len(reply)),
			}, nil
		})
		w, request := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, path, strings.NewReader(body))
		request.Header.Set("X-Agent-ID", "bot")
		proxy.ServeHTTP(w, request)
		return sent, w.Body.String()
	}, recorder
}

// fuzzTrips checks that nothing in a body changes what passes, or makes a record that cannot be sent.
func fuzzTrips(f *testing.F, path string, wrap func(string) string, contentTypes ...string) {
	pass, recorder := inMemory(f)
	f.Fuzz(func(t *testing.T, body, reply string) {
		for _, body := range []string{body, wrap(body)} {
			for _, contentType := range contentTypes {
				if sent, got := pass(path, body, contentType, reply); sent != body || got != reply {
					t.Fatalf("the upstream got %q, and the client %q", sent, got)
				}
			}
		}
		if recorder.Stats().Rejected > 0 {
			t.Fatal("a record was rejected")
		}
	})
}

func FuzzMCP(f *testing.F) {
	f.Add(toolCall(1, "a", `{"input":{"dry_run":true,"id":[1]}}`),
		result(1, `{"resultType":"input_required","inputRequests":{"a":{"method":"elicitation/create"}}}`))
	f.Add("["+toolCall(1, "a", "{}")+`,{"jsonrpc":"2.0","id":2,"method":"tools/list"}]`,
		"["+result(2, `{"tools":[{"name":"a","inputSchema":{"properties":{"dry_run":{"default":{}}}}}]}`)+"]")
	f.Add(`{"confirm_token":7}`, event(`{"id":1,"method":"elicitation/create"}`)+"event: endpoint\ndata: ?s=1\n\n"+
		event(`{"error":{"code":-32603}}`))
	f.Add(`{"jsonrpc":"2.0","id":1,"result":{"action":"accept","content":{"confirm":[]}}}`, "")
	fuzzTrips(f, "/mcp", func(arguments string) string { return toolCall(1, "a", arguments) }, asJSON, asEvents)
}

func FuzzGraphQL(f *testing.F) {
	f.Add(
		`mutation M($a: In = {id: [1.5, "x", E]}) { b: drop(input: $a) @skip(if: $b) ...F } fragment F on M { ... { c(id: $v) } }`,
		`{"data":null,"errors":[{"path":["b",0]},{"path":["c"],"extensions":{"code":"NOT_FOUND"}}]}`)
	f.Add("["+query("{ a }", `"{}"`)+`,{"extensions":{"persistedQuery":{"sha256Hash":"a"}}}]`,
		`[{"data":{"a":{"userErrors":[1]}}}]`)
	fuzzTrips(f, "/graphql", func(document string) string {
		return query(document, `{"v":{"dryRun":1},"b":false}`)
	}, asJSON)
}

// FuzzEvents compares the reader, given pieces of any size, with a plain reading of the whole stream.
func FuzzEvents(f *testing.F) {
	f.Add("event: a\r\ndata: 1\r\ndata:2\r\n\r\n: comment\n\ndata\rdata:  3\r\rid: 4\ndata: cut", uint8(0))
	f.Add("data: "+strings.Repeat("x", 600)+"\r\n\n", uint8(200))
	lineBreak := regexp.MustCompile("\r\n|\r|\n")
	f.Fuzz(func(t *testing.T, stream string, size uint8) {
		var want, got, data []string
		name, lines := "", lineBreak.Split(stream, -1)
		for _, line := range lines[:len(lines)-1] {
			switch field, value, _ := strings.Cut(line, ":"); {
			case line == "":
				if joined := strings.Join(data, "\n"); joined != "" {
					want = append(want, name, joined)
				}
				name, data = "", nil
			case field == "event":
				name = strings.TrimPrefix(value, " ")
			case field == "data":
				data = append(data, strings.TrimPrefix(value, " "))
			}
		}
		reader := events{
			limit: len(stream), read: func(name string, data []byte) { got = append(got, name, string(data)) },
		}
		for piece := range slices.Chunk([]byte(stream), 1+2*int(size)) {
			reader.write(piece)
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
