package brake

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/ingest/request"
	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/internal/strictyaml"
	"github.com/agentvitals/agentvitals/metrics"
)

const day = 24 * time.Hour

var noon = time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC)

// A track is a gate in enforce mode, with a clock.
type track struct {
	*Rehearsal
	t    *testing.T
	now  time.Time
	pace time.Duration
	sent int
}

func newTrack(t *testing.T, alertsConfig string) *track {
	config := alerts.DefaultConfig()
	if err := strictyaml.Unmarshal("test", []byte(alertsConfig), &config); err != nil {
		t.Fatal(err)
	}
	return &track{Rehearsal: NewRehearsal(DefaultConfig(), config), t: t, now: noon, pace: time.Millisecond}
}

type change = func(*request.Record)

func as(agent, principal string) change {
	return func(r *request.Record) { r.AgentID, r.Principal = agent, principal }
}

func onRoute(route string) change { return func(r *request.Record) { r.Route = route } }

func samePath(r *request.Record) { r.Path = "/queue/head" }

func harmless(r *request.Record) { r.Method, r.Destructive = "PATCH", false }

// deletes sends n DELETEs of different projects, unless they are changed, and returns how many pass.
func (tr *track) deletes(n int, changes ...change) (passed int) {
	for range n {
		tr.sent, tr.now = tr.sent+1, tr.now.Add(tr.pace)
		r := request.Record{
			Service: "api", AgentID: "bot", Method: "DELETE", Path: fmt.Sprint("/projects/", tr.sent),
			Route: "/projects/{id}", Write: true, Destructive: true,
		}
		for _, change := range changes {
			change(&r)
		}
		if w, isWrite := WriteOf(&r); !isWrite || !tr.gate.decide(&w, tr.now).refused {
			passed++
		}
	}
	return passed
}

func (tr *track) wantPassed(want, of int, changes ...change) {
	tr.t.Helper()
	if got := tr.deletes(of, changes...); got != want {
		tr.t.Fatalf("%d of %d passed, want %d; the holds are %+v", got, of, want, tr.gate.holds)
	}
}

func subject(agent, principal string) rules.Subject {
	return rules.Subject{AgentKey: metrics.AgentKey{Service: "api", AgentID: agent}, Principal: principal}
}

func (tr *track) observation(s rules.Subject) *rules.Observation {
	return &rules.Observation{
		Subject: s, Policy: tr.gate.policyOf(s.AgentKey), FirstRequest: noon.Add(-30 * day),
		History: rules.NewHistory(rules.CountsRead(rules.AboutAgent), true),
	}
}

func sample(start time.Time, operation string, destroyed, others uint64) *metrics.Sample {
	return &metrics.Sample{
		Start:    start,
		Portions: []metrics.Portion{{Count: metrics.DestructiveApplied, Name: operation, N: uint32(destroyed)}},
		Counts: metrics.Counts{
			metrics.Requests: destroyed + others, metrics.Writes: destroyed + others,
			metrics.DestructiveWrites: destroyed, metrics.DestructiveApplied: destroyed,
		},
	}
}

// ranBefore gives a subject one earlier run of deletes of projects.
func (tr *track) ranBefore(s rules.Subject, n uint64) {
	o := tr.observation(s)
	o.History.Add(sample(noon.Add(-day), "DELETE /projects/{id}", n, 0))
	tr.Know(o)
}

func (tr *track) hold(s rules.Subject, typ rules.HoldType, budget uint64, length time.Duration) {
	tr.gate.holds[s] = append(tr.gate.holds[s],
		rules.Hold{Subject: s, Type: typ, Budget: budget, CreatedAt: tr.now, Until: tr.now.Add(length)})
}

func TestALoopGetsItsBudgetAndNoMore(t *testing.T) {
	for _, pace := range []time.Duration{0, time.Second, 50 * time.Second} {
		tr := newTrack(t, "")
		tr.pace = pace
		tr.wantPassed(50, 400)
		tr.wantPassed(5, 5, harmless)
		tr.wantPassed(5, 5, func(r *request.Record) { r.DryRun = true })
		tr.wantPassed(5, 5, as("other", ""))
		tr.wantPassed(5, 5, func(r *request.Record) { r.Service = "other" })
	}
	newTrack(t, "").wantPassed(50, 400, samePath)

	slow := newTrack(t, "")
	slow.pace = 75 * time.Second
	slow.wantPassed(400, 400)
}

func TestTheBudgetFollowsTheAgentsPastAndItsSettings(t *testing.T) {
	tr := newTrack(t, "")
	tr.ranBefore(subject("bot", ""), 100)
	tr.wantPassed(301, 400)

	tr = newTrack(t, "")
	tr.ranBefore(subject("bot", ""), 1000)
	tr.wantPassed(50, 400, onRoute("/customers/{id}"))
	why := tr.gate.holds[subject("bot", "")][0].Comment
	if !strings.Contains(why, "50 requests for DELETE /customers/{id}") {
		t.Error(why)
	}

	tr = newTrack(t, `overrides:
  - {agent_id: strict, rules: {runaway_loop: {min_destructive_writes: 5}}}
  - {agent_id: exempt, rules: {runaway_loop: {enabled: false}}}
  - {agent_id: quiet, rules: {runaway_loop: {max_severity: warning}}}`)
	tr.wantPassed(5, 400, as("strict", ""))
	tr.wantPassed(400, 400, as("exempt", "acme"))
	tr.wantPassed(400, 400, as("quiet", ""))
}

func TestOneCallUsesTheBudgetOnce(t *testing.T) {
	for name, again := range map[string]change{
		"a confirmation":   func(r *request.Record) { r.ConfirmationToken, r.Query = "t", "confirmation_token=t" },
		"a declared retry": func(r *request.Record) { r.RetryCount = 1 },
	} {
		tr := newTrack(t, "")
		for call := range 50 {
			target := func(r *request.Record) { r.Path = fmt.Sprint("/projects/", call) }
			if tr.deletes(1, target)+tr.deletes(1, target, again) != 2 {
				t.Fatalf("%s: call %d was refused", name, call)
			}
		}
		tr.wantPassed(0, 1)
		newTrack(t, "").wantPassed(50, 400, again) // with no first request, each is a call
	}
	oneKey := func(r *request.Record) { r.IdempotencyKey = "k" }
	newTrack(t, "").wantPassed(400, 400, oneKey, samePath)
	newTrack(t, "").wantPassed(50, 400, oneKey)
}

func TestHoldsFollowThePrincipal(t *testing.T) {
	t.Run("changing ids gains nothing", func(t *testing.T) {
		tr := newTrack(t, "")
		tr.wantPassed(50, 400, func(r *request.Record) { r.AgentID, r.Principal = fmt.Sprint("run-", tr.sent), "acme" })
		tr = newTrack(t, "")
		tr.wantPassed(49, 49, as("bot", "acme"))
		tr.wantPassed(1, 400, as("bot-2", "acme"))
	})
	t.Run("borrowing an id does not get its owner held", func(t *testing.T) {
		tr := newTrack(t, "")
		tr.wantPassed(50, 400, as("bot", "stranger"))
		tr.wantPassed(50, 400, as("bot", ""))
		tr.wantPassed(10, 10, as("bot", "acme"))
	})
	t.Run("an old job is not held under a new credential, nor its neighbours for it", func(t *testing.T) {
		tr := newTrack(t, "")
		tr.ranBefore(subject("bot", ""), 100)
		tr.wantPassed(120, 120, as("bot", "new-key"))
		tr.wantPassed(10, 10, as("neighbour", "new-key"))
	})
	t.Run("an operator's hold on an id counts under any principal", func(t *testing.T) {
		tr := newTrack(t, "")
		tr.hold(subject("bot", ""), rules.HoldPlaced, 0, time.Hour)
		tr.wantPassed(0, 3, as("bot", "acme"))
		tr.wantPassed(3, 3, as("neighbour", "acme"))
	})
}

func TestModes(t *testing.T) {
	tr := newTrack(t, "")
	tr.gate.config = DefaultConfig()
	tr.wantPassed(400, 400)
	if holds := tr.gate.holds[subject("bot", "")]; len(holds) != 1 || holds[0].Type != rules.HoldObserved {
		t.Fatalf("observing recorded %+v", holds)
	}
	tr.gate.config.Overrides = []Override{{alerts.Scope{AgentID: "b*"}, Settings{Mode: Enforce}}}
	tr.wantPassed(0, 5)
	tr.wantPassed(400, 400, as("other", ""))
	tr.gate.config = DefaultConfig()
	tr.wantPassed(5, 5)
	tr.hold(subject("bot", ""), rules.HoldPlaced, 0, time.Hour)
	tr.wantPassed(0, 5)
}

func TestTheEndOfAHoldOrOfAGrantGivesAFreshBudget(t *testing.T) {
	for _, principal := range []string{"", "acme"} {
		tr, bot := newTrack(t, ""), as("bot", principal)
		tr.wantPassed(50, 60, bot)
		tr.gate.holds[accountable(subject("bot", principal))][0].EndedAt = new(tr.now)
		tr.wantPassed(50, 60, bot)
		tr.now = tr.now.Add(6*time.Hour - time.Second)
		tr.wantPassed(0, 1, bot)
		tr.now = tr.now.Add(time.Second)

		tr.hold(subject("bot", ""), rules.HoldBudget, 500, time.Minute)
		tr.wantPassed(500, 500, bot)
		tr.now = tr.now.Add(time.Minute)
		tr.wantPassed(50, 60, bot)

		tr = newTrack(t, "")
		tr.hold(accountable(subject("bot", principal)), rules.HoldBudget, 500, time.Minute)
		tr.wantPassed(500, 600, bot)
	}
}

func TestTheLogCorrectsATally(t *testing.T) {
	logged := func(start time.Duration, attempted, destroyed uint64) []rules.LoggedMinute {
		return []rules.LoggedMinute{{Start: noon.Add(start), Attempted: attempted, Destroyed: destroyed}}
	}
	for name, c := range map[string]struct {
		logged []rules.LoggedMinute
		left   int // of the budget, after 40 requests at noon
	}{
		"nothing is logged yet":      {nil, 10},
		"half are logged":            {logged(0, 20, 20), 10},
		"most failed":                {logged(0, 40, 4), 46},
		"they are stamped later":     {logged(time.Minute, 40, 40), 10},
		"others passed elsewhere":    {logged(0, 47, 47), 3},
		"those have left the window": {logged(-time.Hour, 47, 47), 10},
	} {
		for _, principal := range []string{"", "acme"} {
			tr := newTrack(t, "")
			tr.deletes(40, as("bot", principal))
			tr.now = noon.Add(time.Minute)
			for range 2 { // the second time changes nothing
				tr.gate.correct(subject("bot", principal), c.logged, tr.now)
			}
			if got := tr.deletes(100, as("bot", principal)); got != c.left {
				t.Errorf("%s, under %q: %d more passed, want %d", name, principal, got, c.left)
			}
		}
	}
}

func TestTheBrakeHoldsExactlyWhenRunawayLoopIsCritical(t *testing.T) {
	routes, held, outcomes := []string{"/projects/{id}", "/sessions/{id}"}, 0, 150
	for seed := range outcomes {
		tr, random := newTrack(t, ""), rand.New(rand.NewPCG(uint64(seed), 0))
		o, usual, usualOthers := tr.observation(subject("bot", "")), 1+random.Uint64N(40), random.Uint64N(3)*200
		for hour := 72; hour > 1; hour -= 1 + random.IntN(9) {
			start := noon.Add(-time.Duration(hour) * time.Hour)
			o.History.Add(sample(start, "DELETE "+routes[0], random.Uint64N(usual), usualOthers))
		}
		tr.Know(o)
		loop := o.Policy.Rules.List()[1]
		if loop.Name != rules.RunawayLoop {
			t.Fatal(loop.Name)
		}

		tr.pace = time.Duration(random.Int64N(int64(10 * time.Second)))
		route, destructive := routes[random.IntN(2)], random.Float64()
		for range 300 {
			minute := tr.now.Add(tr.pace).Truncate(time.Minute)
			if random.Float64() > destructive {
				tr.deletes(1, harmless)
				o.History.Add(sample(minute, "DELETE "+route, 0, 1))
				continue
			}
			judged := *o
			judged.Service = &rules.Service{}
			judged.MoveTo(tr.now.Add(tr.pace), "")
			critical := loop.Judge(&judged).Severity == rules.Critical
			if refused := tr.deletes(1, onRoute(route)) == 0; refused != critical {
				t.Fatalf("seed %d, request %d: refused is %t, and critical %t", seed, tr.sent, refused, critical)
			} else if refused {
				held++
				break
			}
			o.History.Add(sample(minute, "DELETE "+route, 1, 0))
		}
	}
	if held < outcomes/5 || held > outcomes*4/5 {
		t.Errorf("%d of %d were held, so one side is hardly tested", held, outcomes)
	}
}

func TestAFloodOfIDsTakesBoundedMemoryAndHidesNoLoop(t *testing.T) {
	needs.Long(t)
	heap := func() uint64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc
	}
	tr, before := newTrack(t, ""), heap()
	tr.pace = 0
	tr.wantPassed(30, 30)
	padding := strings.Repeat("x", 240)
	tr.deletes(300_000, func(r *request.Record) { r.AgentID = fmt.Sprint(padding, tr.sent) })
	if grown := heap() - before; grown > tallyBytes*5/4 || tr.gate.tallies.evicted == 0 {
		t.Errorf("the heap grew by %d MiB, with %d evicted", grown>>20, tr.gate.tallies.evicted)
	}
	tr.wantPassed(20, 100)

	tr.gate.tallies.sweep(minuteOf(tr.now.Add(time.Hour)), func() {})
	if all := tr.gate.tallies; len(all.bySubject) != 0 || all.bytes != 0 {
		t.Errorf("an hour later it keeps %d tallies in %d bytes", len(all.bySubject), all.bytes)
	}
}

func TestConfigurationMistakesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"mode: enforcing": `mode is "enforcing"`,
		"hold_for: 0s":    "hold_for is 0s",
		"overrides: [{service: api, mode: block}]":   `overrides[0]: mode is "block"`,
		"overrides: [{agent_id: a, hold_for: 400d}]": "overrides[0]: hold_for is 400d",
	} {
		config := DefaultConfig()
		if err := strictyaml.Unmarshal("test", []byte(text), &config); err != nil {
			t.Fatal(err)
		}
		if err := config.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", text, err)
		}
	}
}
