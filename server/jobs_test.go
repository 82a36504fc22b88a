package server

import (
	"bytes"
	"context"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/agentvitals/agentvitals/internal/health"
)

func TestAJobThatPanicsIsTriedAgainAndIsAProblemWhileItKeepsOn(t *testing.T) {
	for _, interval := range []func() time.Duration{each(time.Hour), nil} {
		synctest.Test(t, func(t *testing.T) {
			var log bytes.Buffer
			s := &Server{pipeline: &pipeline{}, options: Options{Log: slog.New(slog.NewTextHandler(&log, nil))}}
			mended := time.Now().Add(150 * time.Second)
			go s.keep(t.Context(), job{doing: "testing", interval: interval,
				run: func(ctx context.Context) error {
					if time.Now().Before(mended) {
						panic("a bug")
					}
					if interval == nil {
						<-ctx.Done()
					}
					return nil
				}})

			for _, step := range []struct {
				after time.Duration
				want  int
			}{{time.Second / 2, 0}, {90 * time.Second, 1}, {3 * time.Minute, 0}} {
				time.Sleep(step.after)
				if got := s.health.Problems(); len(got) != step.want ||
					(step.want > 0 && got[0].Cause != health.JobFailing) {
					t.Errorf("at %s the problems are %+v", time.Now().Format(time.TimeOnly), got)
				}
			}
			synctest.Wait()
			if !strings.Contains(log.String(), "panic: a bug") || !strings.Contains(log.String(), "jobs_test.go") {
				t.Errorf("the log lacks the panic or its stack:\n%s", &log)
			}
		})
	}
}

func TestASpoolIsCriticalOnlyWhileItDoesNotShrink(t *testing.T) {
	var probe spoolProbe
	now := time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)
	for _, step := range []struct {
		size     int64
		severity string
		problems int
	}{{0, "", 0}, {10, "critical", 1}, {60, "critical", 2}, {55, "warning", 1}, {56, "warning", 1}, {57, "critical",
		2}, {0, "", 0}} {
		now = now.Add(6 * time.Second)
		if got := probe.problems(step.size, 100, now); health.Severity(got) != step.severity ||
			len(got) != step.problems {
			t.Errorf("at %d: %+v", step.size, got)
		}
	}
}
