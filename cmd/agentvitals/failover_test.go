package main

import (
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/internal/engine"
	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/internal/store/storetest"
)

var failovers = flag.Int("failovers", 0, "how often TestFailover kills or freezes the evaluator; each takes about 25 s")

func (s *process) evaluates() bool {
	_, page := s.call(http.MethodGet, "/metrics", "")
	return strings.Contains(page, "\nagentvitals_evaluating 1\n")
}

func TestFailover(t *testing.T) {
	if *failovers == 0 {
		t.Skip("this drill waits out real leases; run it with -failovers N")
	}
	l := newLedger()
	receiver := httptest.NewServer(l)
	defer receiver.Close()
	e := storetest.Engine(t, engine.Options{})
	config := writeLog(t, filepath.Join(t.TempDir(), "av.yml"),
		"alerts: {resolve_after: 0s}\nmonitor_degraded: {enabled: false}")
	var instances []*process
	for range 3 {
		instances = append(instances, serveOn(t, t.TempDir(), "--webhook", receiver.URL, "--config", config,
			"--clickhouse-url", fmt.Sprintf("clickhouse://%s:%s@%s", engine.User, e.Password(), e.Address())))
	}
	var done atomic.Bool
	var load sync.WaitGroup
	for i, s := range instances {
		load.Go(func() {
			for pace := time.Tick(500 * time.Millisecond); !done.Load() && t.Context().Err() == nil; <-pace {
				l.ship(s, fmt.Sprint("shipper-", i), linesInAPost, `"method":"GET","status":200`)
			}
		})
	}

	alerts, waits := map[string]string{}, []time.Duration{}
	fail := func(through *process, agent string) {
		l.ship(through, agent, 10, `"method":"DELETE","status":409,"confirmation_token":"made-up"`)
		alerts[agent] = "firing"
	}
	for round := range *failovers {
		var holder int
		needs.Eventually(t, "just one evaluates", func() bool {
			holder = slices.IndexFunc(instances, (*process).evaluates)
			return holder >= 0 && !slices.ContainsFunc(instances[holder+1:], (*process).evaluates)
		})
		victim, frozen := instances[holder], round%2 == 1
		fail(victim, fmt.Sprint("before-", round))
		// So the fault strikes anywhere between that post and the delivery of its alert.
		until := l.posts.Load() + int64(round*7%20)
		needs.Eventually(t, "more has been posted", func() bool { return l.posts.Load() >= until })
		if frozen {
			_ = victim.process.Process.Signal(syscall.SIGSTOP)
			defer victim.process.Process.Signal(syscall.SIGCONT) //nolint:errcheck // for a test that fails meanwhile
		} else {
			_ = victim.signal(syscall.SIGKILL)
		}
		struck := time.Now()
		fail(instances[(holder+1)%len(instances)], fmt.Sprint("after-", round))
		needs.Eventually(t, "alerts flow again", func() bool { return l.hasHeard(len(alerts)) })
		waits = append(waits, time.Since(struck).Round(100*time.Millisecond))
		if frozen {
			_ = victim.process.Process.Signal(syscall.SIGCONT)
		} else {
			victim.start()
		}
	}
	done.Store(true)
	load.Wait()
	l.settle(t, instances[0], alerts)
	t.Logf("alerts flowed again after at most %s: %v", slices.Max(waits), waits)
}
