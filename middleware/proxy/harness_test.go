package proxy

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/agentvitals/agentvitals/middleware"
)

// record is what the tests look at of a native record.
type record struct {
	AgentID           string `json:"agent_id"`
	Operation, Effect string
	Outcome, Target   string
	Status            int
	ErrorCode         string            `json:"error_code"`
	DryRun            bool              `json:"dry_run"`
	TokenIssued       string            `json:"token_issued"`
	ConfirmationToken string            `json:"confirmation_token"`
	BodyHash          string            `json:"body_hash"`
	RequestHeaders    map[string]string `json:"request_headers"`
}

func (r record) String() string {
	words := []string{r.Operation, r.Effect, fmt.Sprint(r.Status), r.Outcome, r.ErrorCode, r.Target}
	if r.DryRun {
		words = append(words, "dry-run")
	}
	if r.ConfirmationToken != "" {
		words = append(words, "confirms")
	}
	if r.TokenIssued != "" {
		words = append(words, "issues")
	}
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

// rig is a proxy between a real client and a real upstream. It stands in for the service itself.
type rig struct {
	t        testing.TB
	proxy    *Proxy
	front    *httptest.Server
	upstream *httptest.Server

	mu   sync.Mutex
	sent []byte
}

func newRig(t testing.TB, config Config, upstream http.HandlerFunc) *rig {
	r := &rig{t: t, upstream: httptest.NewServer(upstream)}
	t.Cleanup(r.upstream.Close)
	config.Upstream, config.Logger = r.upstream.URL, slog.New(slog.DiscardHandler)
	recorder, err := middleware.New(middleware.Config{Transport: r, Logger: config.Logger})
	if err == nil {
		r.proxy, err = New(recorder, config)
	}
	if err != nil {
		t.Fatal(err)
	}
	r.front = httptest.NewServer(r.proxy)
	t.Cleanup(r.stop)
	return r
}

func (r *rig) RoundTrip(post *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(post.Body)
	if _, benchmark := r.t.(*testing.B); !benchmark {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.sent = append(append(r.sent, body...), '\n')
	}
	receipt := fmt.Sprintf(`{"accepted":%d}`, bytes.Count(body, []byte("\n"))+1)
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(receipt))}, err
}

func (r *rig) stop() {
	r.front.Close()
	r.proxy.Close()
	if err := r.proxy.recorder.Shutdown(context.WithoutCancel(r.t.Context())); err != nil {
		r.t.Error(err)
	}
}

// request returns a request by "bot". Headers are given as name and value in turn.
func (r *rig) request(methodAndPath, body string, headers ...string) *http.Request {
	method, path, _ := strings.Cut(methodAndPath, " ")
	request, err := http.NewRequestWithContext(r.t.Context(), method, r.front.URL+path, strings.NewReader(body))
	if err != nil {
		r.t.Fatal(err)
	}
	request.Header.Set("X-Agent-ID", "bot")
	request.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	return request
}

// do returns as much of the reply's body as came.
func (r *rig) do(methodAndPath, body string, headers ...string) string {
	reply, err := r.front.Client().Do(r.request(methodAndPath, body, headers...))
	if err != nil {
		return "no response"
	}
	defer reply.Body.Close()
	text, _ := io.ReadAll(reply.Body)
	return string(text)
}

// records stops the proxy, and returns all that it recorded.
func (r *rig) records() (records []record) {
	r.stop()
	for line := range bytes.Lines(r.sent) {
		var got record
		if err := json.Unmarshal(line, &got); err != nil {
			r.t.Fatal(err)
		}
		records = append(records, got)
	}
	return records
}

func (r *rig) want(want ...string) {
	r.t.Helper()
	var got []string
	for _, record := range r.records() {
		got = append(got, record.String())
	}
	if diff := cmp.Diff(want, got); diff != "" {
		r.t.Errorf("the records (-want +got):\n%s", diff)
	}
}

const (
	asJSON   = "application/json"
	asEvents = "text/event-stream"
)

func replies(status int, contentType, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", contentType)
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// inTurn gives each request to the next handler.
func inTurn(handlers ...http.HandlerFunc) http.HandlerFunc {
	turns := make(chan http.HandlerFunc, len(handlers))
	for _, handler := range handlers {
		turns <- handler
	}
	return func(w http.ResponseWriter, r *http.Request) { (<-turns)(w, r) }
}

func toolCall(id any, tool, arguments string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%v,"method":"tools/call","params":{"name":%q,"arguments":%s}}`,
		id, tool, arguments)
}

func result(id any, result string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%v,"result":%s}`, id, result)
}

func event(data string) string { return "event: message\r\ndata: " + data + "\r\n\r\n" }

func query(document, variables string) string {
	quoted, _ := json.Marshal(document)
	return fmt.Sprintf(`{"query":%s,"variables":%s}`, quoted, variables)
}
