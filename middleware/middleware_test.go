package middleware

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/agentvitals/agentvitals/ingest/request"
)

func TestRecordsARequestAndNoUnrelatedHeader(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("DELETE /projects/{id}", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Confirmation-Token", "ct_1")
		w.Header().Set("X-Approval", "ap_1")
		w.Header().Set("X-Request-Id", "req_1")
		w.Header().Set("Set-Cookie", "session=secret")
		w.WriteHeader(http.StatusAccepted)
		w.Header().Set("X-Error-Code", "too_late_to_be_sent")
	})
	api := startAPI(t, Config{Service: "projects-api", Headers: []string{"X-Approval", "X-Preview"}}, mux.ServeHTTP)

	api.do(api.request("DELETE /projects/7?reason=old", nil, "User-Agent", "sdk/1", "Idempotency-Key", "k1",
		"X-Preview", "true", "Authorization", "Bearer secret", "Cookie", "session=secret", "X-Api-Key", "secret",
		"Traceparent", "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"))

	got := api.onlyRecord()
	want := record{
		Service: "projects-api", AgentID: "bot", Method: "DELETE", Path: "/projects/7?reason=old",
		Route: "/projects/{id}", Status: 202, RequestID: "req_1", TraceID: "4bf92f3577b34da6a3ce929d0e0e4736",
		RequestHeaders:  map[string]string{"User-Agent": "sdk/1", "Idempotency-Key": "k1", "X-Preview": "true"},
		ResponseHeaders: map[string]string{"X-Confirmation-Token": "ct_1", "X-Approval": "ap_1"},
	}
	if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(record{}, "Time", "DurationMS")); diff != "" {
		t.Error(diff)
	}
	if !slices.Contains(api.absent, "X-Confirmation-Token") || !slices.Contains(api.absent, "Retry-After") {
		t.Errorf("the service is told only that %q would have been seen", api.absent)
	}
	if got.Time.IsZero() {
		t.Error("the record has no time, so a resend would count twice")
	}
}

func TestSendsEveryHeaderThatTheServiceReadsByDefault(t *testing.T) {
	conventions, err := request.NewConventions(nil)
	if err != nil {
		t.Fatal(err)
	}
	read := map[request.Direction][]string{}
	for _, header := range conventions.Headers("any") {
		inRecord := []request.Field{request.AgentID, request.BodyBytes, request.GRPCStatus}
		if !slices.Contains(inRecord, header.Field) {
			read[header.Direction] = append(read[header.Direction], http.CanonicalHeaderKey(header.Name))
		}
	}
	sent := map[request.Direction][]string{request.FromClient: requestHeaders, request.FromServer: responseHeaders}
	if diff := cmp.Diff(read, sent, cmpopts.SortSlices(strings.Compare)); diff != "" {
		t.Error(diff)
	}
}

func TestIdenticalRequestsGetDifferentIDs(t *testing.T) {
	api := startAPI(t, Config{}, http.NotFound)
	api.do(api.request("GET /", nil))
	api.do(api.request("GET /", nil))
	if got := api.records(); got[0].RequestID == "" || got[0].RequestID == got[1].RequestID {
		t.Errorf("request ids are %q and %q", got[0].RequestID, got[1].RequestID)
	}
}

func TestHandlerReportsWhatTravelsInBodiesAndPeopleAreSkipped(t *testing.T) {
	config := Config{AgentID: func(r *http.Request) string { return r.Header.Get("X-Client") }}
	api := startAPI(t, config, func(w http.ResponseWriter, r *http.Request) {
		call := From(r.Context())
		call.SetDryRun(false)
		call.SetConfirmationToken("old")
		call.SetTokenIssued("new")
		call.SetError("token_expired", "permanent")
		call.SetPrincipal("acct_1")
		call.SetRoute("/rpc/delete")
		call.SetOperation("archive")
		call.SetEffect(Destructive)
		call.SetOutcome(Failed)
		call.SetTarget("project 7")
		call.SetSafeToRepeat(true)
		_, _ = io.WriteString(w, "served")
	})

	if got := api.do(api.request("POST /rpc", nil)); got != "served" {
		t.Errorf("a person got %q", got)
	}
	api.do(api.request("POST /rpc", nil, "X-Client", "cleaner"))

	want := record{
		AgentID: "cleaner", Method: "POST", Path: "/rpc", Route: "/rpc/delete", Status: 200, DryRun: new(false),
		ConfirmationToken: "old", TokenIssued: "new", ErrorCode: "token_expired", ErrorCategory: "permanent",
		Principal: "acct_1",
		Operation: "archive", Effect: "destructive", Outcome: "failed", Target: "project 7", SafeToRepeat: new(true),
		BodyBytes: new(int64(0)),
	}
	varying := cmpopts.IgnoreFields(record{}, "Time", "DurationMS", "RequestID", "BodyHash", "RequestHeaders")
	if diff := cmp.Diff(want, api.onlyRecord(), varying); diff != "" {
		t.Error(diff)
	}
	if got := api.recorder.Stats(); got != (Stats{Sent: 1, Skipped: 1}) {
		t.Errorf("stats are %+v", got)
	}
}

func TestMuxRoute(t *testing.T) {
	for pattern, want := range map[string]string{
		"":                             "",
		"/":                            "",
		"GET /api/":                    "",
		"GET /{$}":                     "/",
		"POST api.example/things/{id}": "/things/{id}",
	} {
		if got := muxRoute(pattern); got != want {
			t.Errorf("muxRoute(%q) = %q, want %q", pattern, got, want)
		}
	}
}

func TestStatus(t *testing.T) {
	hijack := func(w http.ResponseWriter) {
		if conn, _, err := w.(http.Hijacker).Hijack(); err == nil {
			conn.Close()
		}
	}
	for _, tc := range []struct {
		name    string
		upgrade string
		handle  func(http.ResponseWriter)
		want    int
	}{
		{name: "nothing written", handle: func(http.ResponseWriter) {}, want: 200},
		{
			name: "early hints first", handle: func(w http.ResponseWriter) {
				w.WriteHeader(http.StatusEarlyHints)
				w.WriteHeader(http.StatusCreated)
			}, want: 201,
		},
		{name: "status after a write", handle: func(w http.ResponseWriter) {
			_, _ = io.WriteString(w, "ok")
			w.WriteHeader(http.StatusInternalServerError)
		}, want: 200},
		{
			name: "status after a flush", handle: func(w http.ResponseWriter) {
				w.(http.Flusher).Flush()
				w.WriteHeader(http.StatusInternalServerError)
			}, want: 200,
		},
		{name: "status after a copy", want: 200, handle: func(w http.ResponseWriter) {
			_, _ = w.(io.ReaderFrom).ReadFrom(strings.NewReader("ok"))
			w.WriteHeader(http.StatusInternalServerError)
		}},
		{name: "status after a copy that failed at once", want: 502, handle: func(w http.ResponseWriter) {
			_, _ = io.Copy(w, iotest.ErrReader(errors.New("broken")))
			w.WriteHeader(http.StatusBadGateway)
		}},
		{name: "deadline set", want: 204, handle: func(w http.ResponseWriter) {
			if http.NewResponseController(w).SetWriteDeadline(time.Time{}) == nil {
				w.WriteHeader(http.StatusNoContent)
			}
		}},
		{name: "upgraded", upgrade: "websocket", handle: hijack, want: 101},
		{name: "connection dropped", handle: hijack, want: 0},
	} {
		t.Run(tc.name, func(t *testing.T) {
			api := startAPI(t, Config{}, func(w http.ResponseWriter, _ *http.Request) { tc.handle(w) })
			api.do(api.request("POST /", nil, "Upgrade", tc.upgrade))
			if got := api.onlyRecord().Status; got != tc.want {
				t.Errorf("recorded status %d, want %d", got, tc.want)
			}
		})
	}
}

func TestPanicIsRecordedAndPassedOn(t *testing.T) {
	api := startAPI(t, Config{}, func(w http.ResponseWriter, r *http.Request) {
		From(r.Context()).SetTokenIssued("ct_1")
		w.Header().Set("X-Confirmation-Token", "ct_1")
		w.WriteHeader(http.StatusAccepted)
		panic("bug")
	})
	if got := api.do(api.request("POST /", nil)); got != "no response" {
		t.Errorf("the client got %q, so the panic was swallowed", got)
	}
	if got := api.onlyRecord(); got.Status != 500 || got.TokenIssued != "" || got.ResponseHeaders != nil {
		t.Errorf("recorded %+v, want status 500 and no token", got)
	}
}

func TestClientHangsUp(t *testing.T) {
	for _, tc := range []struct {
		name          string
		streams, dies bool
		want          int
	}{
		{name: "before the answer", want: 499},
		{name: "before the answer of a reverse proxy", dies: true, want: 499},
		{name: "in a stream", streams: true, want: 200},
		{name: "in the stream of a reverse proxy", streams: true, dies: true, want: 200},
	} {
		t.Run(tc.name, func(t *testing.T) {
			ctx, hangUp := context.WithCancel(t.Context())
			api := startAPI(t, Config{}, func(w http.ResponseWriter, r *http.Request) {
				if tc.streams {
					w.(http.Flusher).Flush()
				}
				hangUp()
				<-r.Context().Done()
				if tc.dies {
					panic(http.ErrAbortHandler)
				}
				w.WriteHeader(http.StatusCreated)
			})
			api.do(api.request("POST /", nil).WithContext(ctx))
			if got := api.onlyRecord().Status; got != tc.want {
				t.Errorf("recorded status %d, want %d", got, tc.want)
			}
		})
	}
}

func TestBodyHash(t *testing.T) {
	const ( // from sha256sum
		ofObject = "44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a"
		ofEmpty  = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
	)
	readAll := func(r io.Reader) { _, _ = io.Copy(io.Discard, r) }
	for _, tc := range []struct {
		name   string
		method string
		body   io.Reader
		length int64
		read   func(io.Reader)
		want   string
	}{
		{"read to the end", "POST", strings.NewReader("{}"), 2, readAll, ofObject},
		{"chunked", "POST", strings.NewReader("{}"), -1, readAll, ofObject},
		{
			"decoded", "POST", strings.NewReader("{}"), 2, func(r io.Reader) {
				_ = json.NewDecoder(r).Decode(new(any))
			}, ofObject,
		},
		{"empty", "POST", http.NoBody, 0, func(io.Reader) {}, ofEmpty},
		{"none expected", "GET", http.NoBody, 0, readAll, ""},
		{
			"partly read", "POST", strings.NewReader("{} more"), 7, func(r io.Reader) {
				_, _ = io.CopyN(io.Discard, r, 2)
			}, "",
		},
		{
			"chunked and partly read", "POST", strings.NewReader("{} more"), -1, func(r io.Reader) {
				_, _ = io.CopyN(io.Discard, r, 2)
			}, "",
		},
		{
			"cut short", "POST", io.MultiReader(strings.NewReader("{}"), iotest.ErrReader(io.ErrUnexpectedEOF)),
			-1, readAll, "",
		},
		{"used up further out", "POST", strings.NewReader(""), 2, readAll, ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			api := startAPI(t, Config{}, func(_ http.ResponseWriter, r *http.Request) { tc.read(r.Body) })
			r := api.request(tc.method+" /", tc.body)
			r.ContentLength = tc.length
			api.Config.Handler.ServeHTTP(httptest.NewRecorder(), r)
			if got := api.onlyRecord().BodyHash; got != tc.want {
				t.Errorf("body_hash is %q, want %q", got, tc.want)
			}
		})
	}
}

func TestBodySizeIsMeasuredOrElseAsDeclared(t *testing.T) {
	for _, tc := range []struct {
		declared, read int64
		want           *int64
	}{{7, 7, new(int64(7))}, {7, 2, new(int64(7))}, {-1, 8, new(int64(7))}, {-1, 2, nil}} {
		api := startAPI(t, Config{}, func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.CopyN(io.Discard, r.Body, tc.read)
		})
		r := api.request("POST /", strings.NewReader("{} more"))
		r.ContentLength = tc.declared
		api.Config.Handler.ServeHTTP(httptest.NewRecorder(), r)
		if diff := cmp.Diff(tc.want, api.onlyRecord().BodyBytes); diff != "" {
			t.Errorf("%d declared and %d read: %s", tc.declared, tc.read, diff)
		}
	}
}

func TestAGRPCStatusIsReadFromTheTrailers(t *testing.T) {
	for _, trailer := range []string{"Grpc-Status", http.TrailerPrefix + "Grpc-Status"} {
		api := startAPI(t, Config{}, func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, "message")
			w.Header().Set(trailer, "14")
		})
		api.do(api.request("POST /pay.v1.Payments/Charge", nil))
		if got := api.onlyRecord().GRPCStatus; got != "14" {
			t.Errorf("%s gives %q", trailer, got)
		}
	}
}

func TestBodyThatTheHandlerIgnoresIsNotRead(t *testing.T) {
	api := startAPI(t, Config{}, http.NotFound)
	body := strings.NewReader("{}")
	api.Config.Handler.ServeHTTP(httptest.NewRecorder(), api.request("POST /", body))
	if got := api.onlyRecord().BodyHash; body.Len() != 2 || got != "" {
		t.Errorf("%d of 2 bytes are unread, and body_hash is %q", body.Len(), got)
	}
}

func TestOuterHandlersStillSeeThePatternAndTheUpload(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /files", func(_ http.ResponseWriter, r *http.Request) { _ = r.ParseMultipartForm(0) })
	api := startAPI(t, Config{}, mux.ServeHTTP)
	r := api.request("POST /files", strings.NewReader("--b--\r\n"), "Content-Type", "multipart/form-data; boundary=b")
	api.Config.Handler.ServeHTTP(httptest.NewRecorder(), r)
	api.onlyRecord()
	if r.Pattern != "POST /files" || r.MultipartForm == nil {
		t.Errorf("the pattern is %q and the form is %v", r.Pattern, r.MultipartForm)
	}
}

func TestBadConfig(t *testing.T) {
	for want, config := range map[string]Config{
		"Config.Server":      {Server: "vitals:4480"},
		"holds credentials":  {Headers: []string{"authorization"}},
		"cannot be negative": {FlushInterval: -1},
	} {
		if _, err := New(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestLinksNeitherClickHouseNorAnUnusedFramework(t *testing.T) {
	for pkg, unwanted := range map[string][]string{
		".":           {"clickhouse", "purego", "gin-gonic", "modelcontextprotocol", "gqlparser"},
		"./ginvitals": {"clickhouse", "purego", "modelcontextprotocol"},
		"./mcpvitals": {"clickhouse", "purego", "gin-gonic", "gqlparser"},
		"./proxy":     {"clickhouse", "modelcontextprotocol"},
	} {
		out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", pkg).Output()
		if err != nil || !strings.Contains(string(out), "net/http\n") {
			t.Fatalf("go list -deps %s: %v\n%s", pkg, err, out)
		}
		for _, name := range unwanted {
			if strings.Contains(strings.ToLower(string(out)), name) {
				t.Errorf("%s links %s", pkg, name)
			}
		}
	}
}

func BenchmarkWrap(b *testing.B) {
	recorder := newRecorder(b, Config{Transport: acceptAll{}})
	handler := recorder.Wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.WriteHeader(http.StatusCreated)
	}))
	r := httptest.NewRequest(http.MethodPost, "/projects?dry_run=true", nil)
	r.Header.Set("X-Agent-ID", "bot")
	body := strings.Repeat("x", 1024)
	r.ContentLength = int64(len(body))
	w := httptest.NewRecorder()
	b.ReportAllocs()
	for b.Loop() {
		r.Body = io.NopCloser(strings.NewReader(body))
		handler.ServeHTTP(w, r)
	}
	if err := recorder.Shutdown(b.Context()); err != nil {
		b.Fatal(err)
	}
}

type acceptAll struct{}

func (acceptAll) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(`{"accepted":1000000}`))}, nil
}
