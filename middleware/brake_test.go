package middleware

import (
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// verdicts stands in for the brake, and takes records as the service does.
type verdicts struct {
	service
	asked  atomic.Int64
	answer func(http.ResponseWriter, *http.Request)
}

func (v *verdicts) RoundTrip(r *http.Request) (*http.Response, error) {
	if !strings.HasPrefix(r.URL.Path, "/v1/verdict/") {
		return v.service.RoundTrip(r)
	}
	v.asked.Add(1)
	w := httptest.NewRecorder()
	if v.answer(w, r); r.Context().Err() != nil {
		return nil, r.Context().Err()
	}
	return w.Result(), nil
}

func holds(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("X-Error-Code", HeldCode)
	w.WriteHeader(http.StatusForbidden)
	_, _ = io.WriteString(w, `{"message":"you are held","suggested_fix":"stop"}`)
}

// braked returns a function that makes a request by "bot", and gives the reply's body.
func braked(t *testing.T, config Config, handler http.HandlerFunc) func(method, path string) string {
	recorder := newRecorder(t, config)
	t.Cleanup(func() { _ = recorder.Shutdown(t.Context()) })
	return func(method, path string) string {
		w, r := httptest.NewRecorder(), httptest.NewRequest(method, path, nil)
		r.Header.Set("X-Agent-ID", "bot")
		recorder.Wrap(handler).ServeHTTP(w, r)
		return w.Body.String()
	}
}

func served(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "served") }

func TestOnlyAWriteIsAskedAboutAndOnlyWhenTheBrakeIsOn(t *testing.T) {
	brake := &verdicts{answer: holds}
	on, off := braked(t, Config{Transport: brake, Brake: true}, served), braked(t, Config{Transport: brake}, served)
	if off(http.MethodDelete, "/a") != "served" || on(http.MethodGet, "/a") != "served" || brake.asked.Load() != 0 {
		t.Errorf("it asked %d times", brake.asked.Load())
	}
	for _, got := range []string{on(http.MethodDelete, "/a"), on(http.MethodGet, "/a?_method=DELETE")} {
		if !strings.Contains(got, `"error_code":"agent_held"`) || !strings.Contains(got, "you are held") {
			t.Errorf("a write got %q", got)
		}
	}
}

func TestAnythingButARefusalLetsARequestPass(t *testing.T) {
	for cause, answer := range map[string]func(http.ResponseWriter, *http.Request){
		"403 Forbidden": func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) },
		"404 Not Found": http.NotFound,
		"does not take the token": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("X-Agentvitals-Verdict", "unauthorized")
		},
	} {
		var log strings.Builder
		config := Config{
			Transport: &verdicts{answer: answer}, Brake: true, Logger: slog.New(slog.NewTextHandler(&log, nil)),
		}
		if got := braked(t, config, served)(http.MethodDelete, "/a"); got != "served" ||
			!strings.Contains(log.String(), cause) {
			t.Errorf("%s gives %q, and the log says %q", cause, got, &log)
		}
	}
}

func TestAFrozenServiceHoldsUpOneWriteASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		brake := &verdicts{answer: func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }}
		do, start := braked(t, Config{Transport: brake, Brake: true}, served), time.Now()
		for range 10 {
			if got := do(http.MethodDelete, "/a"); got != "served" || time.Since(start) != 200*time.Millisecond {
				t.Fatalf("got %q after %s", got, time.Since(start))
			}
		}
		brake.answer = holds
		time.Sleep(brakePause)
		if got := do(http.MethodDelete, "/a"); got == "served" {
			t.Error("the service is back, and is not asked")
		}
	})
}

func TestAHandlerCanAskOnceItHasReadTheBody(t *testing.T) {
	var asked record
	brake := &verdicts{answer: func(w http.ResponseWriter, r *http.Request) {
		_ = json.NewDecoder(r.Body).Decode(&asked)
		asked.Service = r.URL.EscapedPath() + " " + r.Header.Get("X-Agentvitals-Token")
		holds(w, r)
	}}
	got := braked(t, Config{Transport: brake, Service: "eu/api", Token: "t1"},
		func(w http.ResponseWriter, r *http.Request) {
			call := From(r.Context())
			call.SetOperation("deleteProject")
			call.SetPrincipal("acct_1")
			_ = call.AskBrake()
			_, _ = io.WriteString(w, call.AskBrake().Error())
		})(http.MethodPost, "/rpc")
	if got != "you are held; stop" || brake.asked.Load() != 1 ||
		asked.Operation != "deleteProject" || asked.Principal != "acct_1" ||
		asked.Service != "/v1/verdict/eu%2Fapi t1" {
		t.Errorf("got %q after asking %d times about %+v", got, brake.asked.Load(), asked)
	}
}
