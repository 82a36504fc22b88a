package middleware

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/agentvitals/agentvitals/internal/apierror"
)

// These tests run on synctest's clock, on which sleeping takes no time.

type reply = func(http.ResponseWriter) error

func unreachable(http.ResponseWriter) error { return errors.New("connection refused") }

func answer(status int, body string) reply {
	return func(w http.ResponseWriter) error {
		w.WriteHeader(status)
		_, err := io.WriteString(w, body)
		return err
	}
}

func serve(recorder *Recorder, requests int, path string) {
	handler := recorder.Wrap(http.NotFoundHandler())
	for range requests {
		r := httptest.NewRequest(http.MethodGet, path, nil)
		r.Header.Set("X-Agent-ID", "bot")
		handler.ServeHTTP(httptest.NewRecorder(), r)
	}
}

func shutDown(t *testing.T, recorder *Recorder) {
	if err := recorder.Shutdown(t.Context()); err != nil {
		t.Error(err)
	}
}

func wantStats(t *testing.T, recorder *Recorder, want Stats) {
	t.Helper()
	synctest.Wait()
	if got := recorder.Stats(); got != want {
		t.Errorf("stats are %+v, want %+v", got, want)
	}
}

func TestRecordsGatherForASecondOrUntilABatchIsFull(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		service := &service{}
		recorder := newRecorder(t, Config{Transport: service})
		defer shutDown(t, recorder)

		serve(recorder, 3, "/")
		wantStats(t, recorder, Stats{Queued: 3})
		time.Sleep(time.Second)
		wantStats(t, recorder, Stats{Sent: 3})
		serve(recorder, 8, "/"+strings.Repeat("x", batchBytes/8))
		wantStats(t, recorder, Stats{Sent: 11})
		if len(service.bodies) != 2 {
			t.Errorf("sent %d batches, want 2", len(service.bodies))
		}
	})
}

func TestBatchIsResentUnchangedAfterRetryAfter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		busy := func(w http.ResponseWriter) error { apierror.Unavailable().Write(w); return nil }
		service := &service{replies: []reply{busy, unreachable, answer(502, "<html>")}}
		recorder := newRecorder(t, Config{Transport: service})
		defer shutDown(t, recorder)

		serve(recorder, 2, "/")
		time.Sleep(time.Second + 1999*time.Millisecond)
		synctest.Wait()
		service.mu.Lock()
		if len(service.bodies) != 1 {
			t.Errorf("%d attempts within Retry-After, want 1", len(service.bodies))
		}
		service.mu.Unlock()
		time.Sleep(time.Minute)
		wantStats(t, recorder, Stats{Sent: 2})
		if len(slices.Compact(service.bodies)) != 1 || len(slices.Compact(service.keys)) != 1 {
			t.Error("the attempts differ, so the service could count them twice")
		}
	})
}

func TestOutageFillsTheBufferAndNeverHoldsUpTheAPI(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		recorder := newRecorder(t, Config{
			Server:      "http://user:hunter2@vitals.invalid",
			Transport:   &service{replies: slices.Repeat([]reply{unreachable}, 20)},
			BufferBytes: 35_000,
			Logger:      slog.New(slog.NewTextHandler(&log, nil)),
		})
		defer shutDown(t, recorder)

		start := time.Now()
		serve(recorder, 10, "/"+strings.Repeat("x", 10_000))
		if waited := time.Since(start); waited > 0 {
			t.Errorf("the API waited %v", waited)
		}
		wantStats(t, recorder, Stats{Queued: 3, Dropped: 7})
		time.Sleep(time.Hour)
		wantStats(t, recorder, Stats{Sent: 3, Dropped: 7})
		if got := log.String(); !strings.Contains(got, "connection refused") || !strings.Contains(got, "dropped=7") ||
			strings.Contains(got, "vitals.invalid") {
			t.Errorf("the log says:\n%s", got)
		}
	})
}

func TestRefusalsAreCountedAndNotRetried(t *testing.T) {
	for name, tc := range map[string]struct {
		reply reply
		want  Stats
	}{
		"wrong token":      {answer(401, `{"error_code":"unauthorized","category":"permanent"}`), Stats{Dropped: 2}},
		"another web site": {answer(200, `<html>`), Stats{Dropped: 2}},
		"one bad record":   {answer(200, `{"accepted":1,"rejected":1}`), Stats{Sent: 1, Rejected: 1}},
		"only bad records": {answer(400, `{"accepted":0,"rejected":2}`), Stats{Rejected: 2}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				recorder := newRecorder(t, Config{Transport: &service{replies: []reply{tc.reply}}})
				defer shutDown(t, recorder)
				serve(recorder, 2, "/")
				time.Sleep(time.Minute)
				wantStats(t, recorder, tc.want)
			})
		})
	}
}

func TestShutdownGivesUpWhenItsTimeEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		recorder := newRecorder(t, Config{Transport: &service{replies: slices.Repeat([]reply{unreachable}, 100)}})
		serve(recorder, 2, "/")
		serve(recorder, 1, "/"+strings.Repeat("x", maxRecordBytes))

		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		if err := recorder.Shutdown(ctx); !errors.Is(err, context.DeadlineExceeded) ||
			!strings.Contains(err.Error(), "2 records") {
			t.Errorf("Shutdown returned %v", err)
		}
		serve(recorder, 1, "/")
		wantStats(t, recorder, Stats{Dropped: 3, Rejected: 1})
	})
}
