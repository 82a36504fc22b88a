package alerts

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/metrics"
)

func TestThePhaseFollowsTheAgeOfTheFirstWrite(t *testing.T) {
	policy := rules.DefaultPolicy()
	equal(t, "with no write", policy.PhaseByAge(nil, noon), rules.Exploration)
	for age, want := range map[time.Duration]rules.Phase{
		-day: rules.Exploration, 3*day - 1: rules.Exploration, 3 * day: rules.Settling, 7*day - 1: rules.Settling,
		7 * day: rules.Steady,
	} {
		equal(t, fmt.Sprint("at ", age), policy.PhaseByAge(&noon, noon.Add(age)), want)
	}
}

func TestTheMoreDeliberatePinWins(t *testing.T) {
	t.Parallel()
	s := start(t, "pins: [{agent_id: configured, phase: settling}]")
	ops := Author{"ops", noon}
	pin := func(agent string, phase rules.Phase) uint32 {
		change, err := s.Pin(t.Context(), ops, Pin{Scope{AgentID: agent}, phase}, "")
		s.must(err)
		return change.Pins
	}
	pinExisting := func(phase rules.Phase) uint32 {
		change, err := s.PinExisting(t.Context(), ops, Pin{Phase: phase}, "")
		s.must(err)
		return change.Pins
	}
	phases := func() map[string]rules.Phase {
		pinned := map[string]rules.Phase{}
		for _, a := range s.agents(AgentQuery{}) {
			if a.Pinned {
				pinned[a.AgentID] = a.Phase
			}
		}
		return pinned
	}
	s.send(writes("configured", 1, 0, noon), writes("ci-1", 1, 0, noon), writes("ci-2", 1, 0, noon),
		writes("*", 1, 0, noon))
	s.store(writes("uncounted", 1, 0, noon))
	pin("ci-1", rules.Settling)
	pin("ci-*", rules.Steady)
	pin("ci-*", rules.Exploration)
	equal(t, "existing agents", pinExisting(rules.Steady), 5)
	s.send(writes("later", 1, 0, noon), writes("ci-3", 1, 0, noon))
	equal(t, "pins", phases(), map[string]rules.Phase{
		"configured": rules.Settling, "ci-1": rules.Settling, "ci-2": rules.Exploration, "ci-3": rules.Exploration,
		"*": rules.Steady, "uncounted": rules.Steady})

	equal(t, "pins removed by name", pin("uncounted", Auto), 1)
	equal(t, "pins removed by pattern", pin("ci-*", Auto), 4)
	equal(t, "pins", phases(), map[string]rules.Phase{"configured": rules.Settling, "*": rules.Steady})
	pin("later", rules.Steady)
	equal(t, "pins of existing agents removed", pinExisting(Auto), 2)
	equal(t, "pins", phases(), map[string]rules.Phase{"configured": rules.Settling, "later": rules.Steady})

	for _, a := range s.agents(AgentQuery{Phase: rules.Exploration}) {
		equal(t, "the forced phase of "+a.AgentID, a.Phase, rules.Exploration)
	}
}

func TestTheChangeLogSaysWhoWhenAndWhy(t *testing.T) {
	t.Parallel()
	s := start(t, "")
	silence := s.silence(0, hour, Silence{Scope: Scope{AgentID: `it's \ "odd"`}, Comment: "planned"})
	for range 2 {
		ended, err := s.EndSilence(t.Context(), Author{"oncall", noon.Add(minute)}, silence.ID, "done")
		s.must(err)
		silence.EndedAt = new(noon.Add(minute))
		equal(t, "the ended silence", ended, silence)
	}
	if _, err := s.EndSilence(t.Context(), Author{}, "nonsense", ""); !errors.Is(err, ErrNoSuchSilence) {
		t.Errorf("ending an unknown silence: %v", err)
	}

	changes, err := s.Changes(t.Context(), metrics.Window(noon.Add(hour), day))
	s.must(err)
	var lines []string
	for _, c := range changes {
		lines = append(lines, fmt.Sprint(c.At.Format("15:04 "), c.By, " ", c.Action, ": ", c.Comment))
	}
	equal(t, "the log", lines, []string{"12:01 oncall silence_ended: done", "12:00 ops silence_created: planned"})
	for at, want := range map[time.Duration]int{-time.Second: 0, 0: 1, minute: 0} {
		active, err := s.ActiveSilences(t.Context(), noon.Add(at))
		s.must(err)
		equal(t, fmt.Sprint("silences in force at ", at), len(active), want)
	}
}

func TestAPinChangesNoEarlierMinuteOfABacktest(t *testing.T) {
	t.Parallel()
	s := start(t, "")
	s.send(established("other"), spread("bot", 100, 5, noon), keepsLogging())
	_, err := s.PinExisting(t.Context(), Author{"ops", noon.Add(hour)}, Pin{Phase: rules.Steady}, "")
	s.must(err)
	replayed, err := s.Backtest(t.Context(), BacktestQuery{Range: metrics.Window(noon.Add(90*minute), day)})
	s.must(err)
	equal(t, "the alerts", tell(replayed), []string{"critical dry_run_low bot at -17h0m0s, phase_changed at 1h15m0s"})
}
