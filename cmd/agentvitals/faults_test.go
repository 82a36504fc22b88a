package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"path/filepath"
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

var faults = flag.Int("faults", 5, "how many faults TestFaults causes, in all")

// ledger is what senders were promised, and what the receiver was told.
type ledger struct {
	mu       sync.Mutex
	promised map[string]uint64 // acknowledged requests, by agent
	unsure   map[string]bool   // agents of a post that was not answered, and not sent again
	heard    map[string]string // each agent's last status
	posts    atomic.Int64
}

func newLedger() *ledger {
	return &ledger{promised: map[string]uint64{}, unsure: map[string]bool{}, heard: map[string]string{}}
}

func (l *ledger) hasHeard(alerts int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.heard) >= alerts
}

func (l *ledger) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	var message struct {
		Alerts []struct {
			Status string
			Labels map[string]string
		}
	}
	_ = json.NewDecoder(r.Body).Decode(&message) // the sender may be killed in mid-sentence
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, alert := range message.Alerts {
		if agent := alert.Labels["agent_id"]; l.heard[agent] != "resolved" {
			l.heard[agent] = alert.Status
		}
	}
}

const linesInAPost = 200

// send posts once and notes the outcome.
func (l *ledger) send(s *process, agent, body string, sendsAgain bool) bool {
	status, _ := s.call(http.MethodPost, "/v1/requests", body)
	l.mu.Lock()
	defer l.mu.Unlock()
	if status == http.StatusOK {
		l.promised[agent] += uint64(strings.Count(body, "\n"))
		l.posts.Add(1)
	} else if !sendsAgain {
		l.unsure[agent] = true
	}
	return status == http.StatusOK
}

// ship posts records that have an identity until they are acknowledged, as a good shipper does.
func (l *ledger) ship(s *process, agent string, lines int, fields string) {
	var body strings.Builder
	for range lines {
		fmt.Fprintf(&body, `{"time":%d,"request_id":"%x","agent_id":%q,"path":"/x",%s}`+"\n", time.Now().UnixMilli(),
			rand.Uint64(), agent, fields)
	}
	for pace := time.Tick(50 * time.Millisecond); !l.send(s, agent, body.String(), true) &&
		s.t.Context().Err() == nil; {
		<-pace
	}
}

// underFaults keeps a service under load while faults strike in turn, and then holds it to its promises.
func underFaults(t *testing.T, count int, args []string, causes ...func(*process)) {
	l := newLedger()
	receiver := httptest.NewServer(l)
	defer receiver.Close()
	// An alert resolves as soon as it can, so that a false resolution has every chance to show.
	config := writeLog(t, filepath.Join(t.TempDir(), "av.yml"), "alerts: {interval: 1s, resolve_after: 0s}")
	s := serveOn(t, t.TempDir(), append(args, "--webhook", receiver.URL, "--config", config)...)

	var done atomic.Bool
	var load sync.WaitGroup
	for sender := range 4 {
		load.Go(func() {
			for post, pace := 0, time.Tick(150*time.Millisecond); !done.Load() && t.Context().Err() == nil; post++ {
				if <-pace; sender > 0 {
					l.ship(s, fmt.Sprint("shipper-", sender), linesInAPost, `"method":"GET","status":200`)
					continue
				}
				// With no identity, only the service's own care keeps these from counting twice.
				agent := fmt.Sprint("anonymous-", post)
				l.send(s, agent, strings.Repeat(`{"agent_id":"`+agent+`","method":"GET","path":"/x","status":200}`+"\n",
					linesInAPost), false)
			}
		})
	}
	random, alerts := rand.New(rand.NewPCG(7, 7)), map[string]string{}
	for i := range count {
		agent := fmt.Sprint("failing-", i)
		l.ship(s, agent, 10, `"method":"DELETE","status":409,"confirmation_token":"made-up"`)
		alerts[agent] = "firing"
		// So the fault strikes anywhere between that post and the delivery of its alert.
		until := l.posts.Load() + random.Int64N(80)
		needs.Eventually(t, "more has been posted", func() bool { return l.posts.Load() >= until })
		causes[i%len(causes)](s)
		needs.Eventually(t, "the service is back", s.ready)
	}
	done.Store(true)
	load.Wait()
	l.settle(t, s, alerts)
}

// settle holds a service to its promises, once the load has stopped.
func (l *ledger) settle(t *testing.T, s *process, alerts map[string]string) {
	var counted map[string]uint64
	needs.Eventually(t, "everything acknowledged is counted, and every alert has arrived", func() bool {
		counted = s.requests()
		l.mu.Lock()
		defer l.mu.Unlock()
		for agent, promised := range l.promised {
			if counted[agent] < promised {
				return false
			}
		}
		return len(l.heard) >= len(alerts)
	})
	var total uint64
	for agent, requests := range counted {
		if total += requests; requests != l.promised[agent] && (!l.unsure[agent] || requests != linesInAPost) {
			t.Errorf("%s has %d requests, and %d were acknowledged", agent, requests, l.promised[agent])
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !maps.Equal(l.heard, alerts) {
		t.Errorf("the receiver heard %v", l.heard)
	}
	t.Logf("%d requests counted, %d alerts delivered", total, len(l.heard))
}

func killService(s *process) {
	_ = s.signal(syscall.SIGKILL)
	s.start()
}

func kill(t *testing.T, pid int) {
	if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	needs.Eventually(t, "the engine is dead", func() bool { return ended(pid) })
}

func TestFaults(t *testing.T) {
	needs.Long(t)
	embedded := *faults * 2 / 5
	t.Run("embedded", func(t *testing.T) {
		underFaults(t, embedded, nil, killService, func(s *process) { kill(t, s.enginePID()) })
	})
	t.Run("external", func(t *testing.T) {
		e := storetest.Engine(t, engine.Options{})
		line := storetest.NewProxy(t, e.Dial)
		url := fmt.Sprintf("clickhouse://%s:%s@%s", engine.User, e.Password(), line.Address)
		underFaults(t, *faults-embedded, []string{"--clickhouse-url", url}, killService,
			func(*process) { kill(t, e.PID()) },
			func(s *process) {
				spoolings := strings.Count(s.log(), "spooling to disk")
				line.Cut()
				needs.Eventually(t, "the service spools", func() bool {
					return strings.Count(s.log(), "spooling to disk") > spoolings || len(spooled(s)) > 0
				})
				line.Mend()
			})
	})
}

func spooled(s *process) []string {
	files, _ := filepath.Glob(filepath.Join(s.dataDir, "spool", "*.v2"))
	return files
}
