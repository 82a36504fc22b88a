package alerts

import (
	"context"
	"errors"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/alerts/notify"
	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/metrics"
)

const (
	loopFired = "fired critical runaway_loop bot"
	loopIdle  = "resolved critical runaway_loop bot idle"
)

// looping returns a site on which a loop paged at noon. Its flag goes at 13:00.
// Unless other traffic is given, the log never stops.
func looping(t *testing.T, more ...[]call) *site {
	t.Parallel()
	s := start(t, "")
	if len(more) == 0 {
		more = append(more, keepsLogging())
	}
	s.send(append(more, established("bot"), loop("bot", noon))...)
	s.evaluate(time.Second, loopFired)
	return s
}

// background is traffic every ten minutes, for the seven hours up to some time after noon.
func background(afterNoon time.Duration) []call {
	return calls("reader", "GET", 43, noon.Add(afterNoon-7*hour), 10*minute)
}

func TestTheLifeOfAnAlert(t *testing.T) {
	t.Parallel()
	s := start(t, "")
	s.send(established("bot"), writes("bot", 20, 3, noon), keepsLogging())
	fired := s.evaluate(time.Second, "fired notice dry_run_high bot")[0]
	equal(t, "the notification", fired, notify.Notification{
		AlertID: fired.AlertID, Sequence: 1, Kind: notify.Fired, At: noon.Add(time.Second),
		FiredAt: noon.Add(time.Second),
		Subject: notify.Subject{Service: "projects-api", AgentID: "bot"}, Rule: "dry_run_high", Severity: "notice",
		Text:       "15% of 20 writes in 24 h were dry runs; a steady agent stays at or under 10%.",
		Confidence: "Not sure: with this many requests, chance could explain it.", SuggestedFix: fired.SuggestedFix,
		Runbook: "/runbook#dry_run_high",
		Evidence: notify.Evidence{
			Operations: []notify.OperationCount{{Name: "POST /projects/{id}", Count: 3}}, Route: "POST /projects/{id}",
			LastSeen: noon.Add(2 * time.Millisecond), RequestIDs: []string{"req-4", "req-3", "req-2"},
		},
	})
	s.evaluate(minute)

	s.send(writes("bot", 180, 37, noon.Add(2*minute)))
	s.evaluate(2*minute + time.Second) // it may be in the middle of a job
	s.evaluate(8*minute, "escalated critical dry_run_high bot")
	s.restart()
	s.evaluate(9 * minute)
	equal(t, "open notifications after a restart", s.outbox.open, s.outbox.notifications[1:])
	s.evaluate(4*hour + 7*minute)
	s.evaluate(4*hour+8*minute, "repeated critical dry_run_high bot")

	s.send(writes("bot", 600, 0, noon.Add(5*hour)))
	s.evaluate(5*hour + time.Second)
	s.evaluate(5*hour + 15*minute)
	resolved := s.evaluate(5*hour+15*minute+time.Second, "resolved critical dry_run_high bot recovered")[0]
	equal(t, "its sequence", resolved.Sequence, 4)
	equal(t, "open notifications", len(s.outbox.open), 0)
	equal(t, "open alerts", len(s.alerts(AlertQuery{}, 6*hour)), 0)

	past := s.alerts(AlertQuery{Range: metrics.Window(noon.Add(hour), minute)}, 6*hour)[0]
	equal(t, "its times", []time.Time{past.FiredAt, *past.CriticalAt, *past.ResolvedAt},
		[]time.Time{fired.At, noon.Add(8 * minute), resolved.At})
	equal(t, "its summary", past.Summary[:46], "bot on projects-api: 20% of 200 writes in 24 h")
	equal(t, "alerts after it", len(s.alerts(AlertQuery{Range: metrics.Window(noon.Add(6*hour), minute)}, 6*hour)), 0)
}

func TestAPageEndsWhenItsFlagIsOnlyANotice(t *testing.T) {
	t.Parallel()
	s := start(t, "")
	s.send(established("bot"), writes("bot", 100, 40, noon.Add(-minute)), keepsLogging())
	s.evaluate(0, "fired critical dry_run_high bot")
	s.send(writes("bot", 280, 0, noon.Add(2*minute)))
	s.evaluate(2 * minute)
	s.evaluate(17*minute, "resolved critical dry_run_high bot eased")
	s.evaluate(18*minute, "fired notice dry_run_high bot")
}

func TestALoopIsAnnouncedAgainEachTimeItsDamageTriples(t *testing.T) {
	s := looping(t)
	more := func(at time.Duration, n int, want ...string) {
		s.send(calls("bot", "DELETE", n, noon.Add(at), time.Millisecond))
		s.evaluate(at+time.Second, want...)
	}
	more(minute, 239)
	more(2*minute, 1, "worsened critical runaway_loop bot")
	more(50*minute, 400)
	more(100*minute, 400, "worsened critical runaway_loop bot") // though no hour holds that many
}

func TestAnAcknowledgedAlertIsNotRepeatedUntilItGetsWorse(t *testing.T) {
	t.Parallel()
	s := start(t, "repeat_every: 10m")
	s.send(established("bot"), loop("bot", noon), keepsLogging())
	id := s.evaluate(time.Second, loopFired)[0].AlertID
	ana := Author{"ana", noon.Add(minute)}
	for range 2 {
		acknowledged, err := s.Acknowledge(t.Context(), ana, id, "on it")
		s.must(err)
		equal(t, "who has it", acknowledged.Acknowledged, &ana)
	}
	s.restart()
	s.evaluate(15 * minute)

	s.send(loop("bot", noon.Add(16*minute)), loop("bot", noon.Add(16*minute)))
	s.evaluate(17*minute, "worsened critical runaway_loop bot")
	equal(t, "who has it now", s.alerts(AlertQuery{ID: id}, 17*minute)[0].Acknowledged, nil)
	s.evaluate(27*minute, "repeated critical runaway_loop bot")

	changes, err := s.Changes(t.Context(), metrics.Window(noon.Add(hour), day))
	s.must(err)
	equal(t, "the change log", []any{len(changes), changes[0].Action, changes[0].AlertID},
		[]any{1, AlertAcknowledged, id})
	if _, err := s.Acknowledge(t.Context(), ana, "nonsense", ""); !errors.Is(err, ErrNoSuchAlert) {
		t.Errorf("acknowledging an unknown alert: %v", err)
	}
}

func TestNothingResolvesWhileTheLogIsDeadHoweverShortItsLife(t *testing.T) {
	s := looping(t, calls("reader", "GET", 3, noon.Add(-hour), 30*minute))
	s.evaluate(hour)
	s.evaluate(85 * minute)
	s.send(calls("reader", "GET", 1, noon.Add(86*minute), 0))
	s.evaluate(86*minute, loopIdle)
}

func TestARecordFromTheFutureIsNoSignOfLife(t *testing.T) {
	early := each(calls("reader", "GET", 1, noon.Add(80*minute), 0), func(_ int, c *call) { c.ahead = 55 * minute })
	s := looping(t, background(25*minute), early)
	s.evaluate(hour, "fired warning ingest_silent")
	s.evaluate(90 * minute)
}

func TestNothingResolvesWhileRequestsWaitInTheSpool(t *testing.T) {
	s := looping(t)
	s.evaluate(hour)
	s.send(established("other"), loop("other", noon.Add(75*minute)))
	s.must(s.evaluator.Evaluate(t.Context(), noon.Add(76*minute), Coverage{Incomplete: true}))
	s.evaluate(76*minute, "fired critical runaway_loop other")
	s.evaluate(77*minute, loopIdle)
}

func TestAnAlertThatWasAnnouncedBeforeASilenceIsAnnouncedAfterIt(t *testing.T) {
	s := looping(t)
	s.silence(minute, 10*minute, Silence{})
	s.evaluate(2 * minute)
	s.restart()
	s.evaluate(11*minute, "repeated critical runaway_loop bot")
	s.evaluate(12 * minute)
}

func TestOverridesThatClashForOneAgentStopNothing(t *testing.T) {
	t.Parallel()
	s := start(t, "overrides: [{service: projects-api, windows: {short: 6h}}, {agent_id: bot, windows: {long: 2h}}]")
	s.send(established("bot"), loop("bot", noon))
	s.evaluate(time.Second, loopFired)
	replayed, err := s.Backtest(t.Context(), BacktestQuery{Range: metrics.Window(noon, hour)})
	s.must(err)
	equal(t, "replayed alerts", len(replayed), 1)
}

func TestAnAgentIsForgottenOnceNothingMoreCanHappenToIt(t *testing.T) {
	t.Parallel()
	s := start(t, "")
	s.send(calls("passer-by", "GET", 1, noon, 0), writes("writer", 1, 0, noon))
	for _, at := range []time.Duration{0, 15 * minute, hour, 6 * hour, day} {
		s.evaluate(at)
	}
	equal(t, "agents with a date", slices.Collect(maps.Keys(s.evaluator.agenda.agents)),
		[]metrics.AgentKey{{Service: "projects-api", AgentID: "writer"}})
	equal(t, "when its phase changes", s.evaluator.agenda.next, noon.Add(3*day))
}

func TestAFlagThatReturnsStartsTheWaitAgain(t *testing.T) {
	s := looping(t)
	s.evaluate(hour)
	s.send(loop("bot", noon.Add(70*minute)))
	s.evaluate(75 * minute)
	s.evaluate(130 * minute)
	s.evaluate(145*minute, loopIdle)
}

func TestNothingResolvesOnAFailedQuery(t *testing.T) {
	s := looping(t)
	s.evaluate(hour)
	broken, cancel := context.WithCancel(t.Context())
	cancel()
	if s.evaluator.Evaluate(broken, noon.Add(75*minute), Coverage{}) == nil {
		t.Fatal("an evaluation without a database succeeded")
	}
	equal(t, "failures", s.evaluator.Failures(), 1)
	equal(t, "the last evaluation", s.evaluator.Last().At, noon.Add(hour))
	equal(t, "notifications kept open", len(s.outbox.open), 1)
	s.evaluate(76 * minute)
	s.evaluate(91*minute, loopIdle)
}

func TestNothingResolvesOnCountsThatAreBehind(t *testing.T) {
	s := looping(t)
	s.evaluate(hour)
	s.store(loop("bot", noon.Add(65*minute)))
	s.evaluate(80 * minute)
	s.refresh()
	s.evaluate(81 * minute)
	equal(t, "clear since", s.alerts(AlertQuery{}, 81*minute)[0].ClearSince, nil)
}

func TestConstantIngestDoesNotBlockAResolution(t *testing.T) {
	s := looping(t)
	s.evaluate(hour)
	s.store(calls("bot", "GET", 1, noon.Add(75*minute), 0))
	s.evaluate(75*minute+time.Second, loopIdle)
}

func TestNothingResolvesFromTheFirstMinutesOfASilenceUntilAfterIt(t *testing.T) {
	s := looping(t, background(55*minute))
	s.evaluate(hour)
	s.evaluate(76 * minute) // due, but nothing has been heard since 12:55
	silent := s.evaluate(86*minute, "fired warning ingest_silent")[0]
	equal(t, "the summary", silent.Summary(),
		"projects-api: no agent's request has arrived for 30 min or more (the last was at 2026-03-10 12:55 UTC), so "+
			"its agents are not being watched.")
	s.evaluate(110 * minute)

	s.send(calls("reader", "GET", 16, noon.Add(3*hour), minute))
	s.evaluate(3 * hour)
	s.evaluate(3*hour + 14*minute)
	s.evaluate(3*hour+15*minute, loopIdle, "resolved warning ingest_silent recovered")
}

func TestTurningIngestSilentOffReleasesARetiredService(t *testing.T) {
	s := looping(t, background(0))
	s.evaluate(hour, "fired warning ingest_silent")
	s.Reconfigure(configured(t, "overrides: [{service: projects-api, rules: {ingest_silent: {enabled: false}}}]"))
	s.evaluate(61 * minute)
	s.evaluate(76*minute, loopIdle, "resolved warning ingest_silent rule_disabled")
}

func TestAServiceIsNotSilentWhileItsRequestsAreBeingCounted(t *testing.T) {
	t.Parallel()
	s := start(t, "")
	s.send(background(0))
	s.store(calls("reader", "GET", 1, noon.Add(minute), 0))
	s.evaluate(40 * minute)
	s.refresh()
	s.evaluate(41*minute, "fired warning ingest_silent")
}

func TestAnHourOfDowntimeIsNotAnHourWithoutTheFlag(t *testing.T) {
	s := looping(t)
	s.evaluate(hour)
	s.restart()
	s.evaluate(2 * hour)
	s.evaluate(2*hour + 14*minute)
	s.restart() // a short break does not start the wait again
	s.evaluate(2*hour+15*minute, loopIdle)
}

func TestShippersGetTimeToCatchUpAfterDowntime(t *testing.T) {
	t.Parallel()
	s := start(t, "")
	s.send(background(0))
	s.evaluate(0)
	s.restart()
	s.evaluate(hour)
	s.evaluate(hour+catchUp, "fired warning ingest_silent")
}

func TestAHalfCountedBackfillDoesNotPage(t *testing.T) {
	t.Parallel()
	s := start(t, "")
	s.send(established("nightly"), established("bot"), loop("nightly", noon), loop("bot", noon))
	s.store(loop("nightly", noon.Add(-day)))
	s.evaluate(time.Second, loopFired)
	s.refresh()
	s.evaluate(minute)
}

func TestAnAgentIsNotTakenForNewWhileItsPastIsBeingCounted(t *testing.T) {
	t.Parallel()
	s := start(t, "")
	s.send(established("other"), writes("old", 100, 1, noon), writes("new", 100, 1, noon))
	s.store(established("old"))
	s.evaluate(time.Second, "fired notice dry_run_low new")
	s.refresh()
	s.evaluate(minute, "escalated critical dry_run_low new")
}

func TestACrashAroundTheOutboxNeitherLosesNorDoublesANotification(t *testing.T) {
	for name, fail := range map[string]func(*fakeOutbox) *bool{
		"before it took the notification": func(f *fakeOutbox) *bool { return &f.failBefore },
		"after it took the notification":  func(f *fakeOutbox) *bool { return &f.failAfter },
	} {
		for _, crashes := range []bool{false, true} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				s := start(t, "")
				stumble := func(afterNoon time.Duration) {
					*fail(s.outbox) = true
					if s.evaluator.Evaluate(t.Context(), noon.Add(afterNoon), Coverage{}) == nil {
						t.Fatal("the failure was not reported")
					}
					if *fail(s.outbox) = false; crashes {
						s.restart()
					}
				}
				s.send(established("bot"), loop("bot", noon), keepsLogging())
				stumble(time.Second)
				s.evaluate(minute, loopFired)
				s.evaluate(hour)
				stumble(75 * minute)
				s.evaluate(76*minute, loopIdle)
				equal(t, "alerts", len(s.alerts(AlertQuery{Range: metrics.Window(noon, day)}, 2*hour)), 1)

				s.restart()
				s.outbox.failBefore = true // so that handing anything over again would fail
				s.evaluate(77 * minute)
			})
		}
	}
}

func TestASilenceCoversOneAgentUntilItEnds(t *testing.T) {
	t.Parallel()
	s := start(t, "")
	s.silence(0, 10*minute, Silence{Scope: Scope{AgentID: "bo*"}, Rule: "runaway_*"})
	s.silence(0, day, Silence{Rule: "dry_run_high"})
	s.send(established("bot"), established("other"), loop("bot", noon), loop("other", noon))
	s.evaluate(time.Second, "fired critical runaway_loop other")
	listed := s.alerts(AlertQuery{Filter: metrics.Filter{AgentID: "bot"}}, minute)[0]
	equal(t, "silenced", listed.Silenced, true)
	equal(t, "notified", listed.NotifiedAt, nil)
	equal(t, "notifications kept open", len(s.outbox.open), 1)

	late := s.evaluate(10*minute, loopFired)[0]
	equal(t, "when it fired", late.FiredAt, noon.Add(time.Second))
}

func TestASilencedAlertResolvesAloudOnlyIfItWasAnnounced(t *testing.T) {
	s := looping(t)
	s.silence(minute, day, Silence{})
	s.send(established("unheard"), loop("unheard", noon))
	s.evaluate(2 * minute)
	s.evaluate(5 * hour) // no repeat either
	s.evaluate(5*hour+15*minute, loopIdle)
	for _, a := range s.alerts(AlertQuery{Range: metrics.Window(noon.Add(hour), day)}, 2*day) {
		equal(t, a.AgentID+" was silenced and is over", a.Silenced && a.State == Resolved, true)
	}
}

func TestAnAlertThatCalmedDownInASilenceDoesNotPageAfterIt(t *testing.T) {
	t.Parallel()
	s := start(t, "")
	silence := s.silence(0, day, Silence{})
	s.send(established("bot"), calls("bot", "DELETE", 30, noon, 0), calls("bot", "DELETE", 30, noon.Add(10*minute), 0))
	s.evaluate(11 * minute)
	_, err := s.EndSilence(t.Context(), Author{"ops", noon.Add(hour)}, silence.ID, "")
	s.must(err)
	s.evaluate(61*minute, "fired warning runaway_loop bot")
}

func TestAPinResolvesAnAlertAsAChangeOfPhase(t *testing.T) {
	t.Parallel()
	s := start(t, "")
	s.send(writes("bot", 100, 5, noon))
	s.evaluate(time.Second, "fired notice dry_run_low bot")
	s.evaluate(time.Second+shortestPause, "escalated warning dry_run_low bot")
	_, err := s.PinExisting(t.Context(), Author{"ops", noon}, Pin{Phase: rules.Steady}, "")
	s.must(err)
	s.evaluate(minute)
	s.evaluate(16*minute, "resolved warning dry_run_low bot phase_changed")
}

func TestOnlyChangesAreWritten(t *testing.T) {
	s := looping(t)
	revisions := func() (alerts, standings uint64) {
		s.must(s.db.QueryRow(t.Context(), "SELECT max(revision) FROM alerts").Scan(&alerts))
		s.must(s.db.QueryRow(t.Context(), "SELECT max(revision) FROM standings").Scan(&standings))
		return alerts, standings
	}
	alerts, standings := revisions()
	s.evaluate(minute)
	s.restart()
	s.evaluate(2 * minute)
	alertsNow, standingsNow := revisions()
	equal(t, "revisions", []uint64{alertsNow, standingsNow}, []uint64{alerts, standings})
}

func TestTheViewsShowWhatWasDecided(t *testing.T) {
	s := looping(t, writes("quiet", 1, 0, noon))
	s.silence(0, hour, Silence{Scope: Scope{AgentID: "bot"}, Comment: "planned"})
	s.evaluate(minute)
	rows := func(columns, view string) []string {
		texts, err := selectAll(t.Context(), s.Monitor, "alerts", func(text *string) []any { return []any{text} },
			"SELECT toString(tuple("+columns+")) FROM "+view)
		s.must(err)
		slices.Sort(texts)
		return texts
	}
	equal(t, "agent_states", rows("agent_id, phase, band_low, band_high, status, flag_rules, flag_severities, "+
		"length(not_visible)", "agent_states"),
		[]string{
			"('bot','steady',0,0.1,'critical',['runaway_loop'],['critical'],4)",
			"('quiet','exploration',0.3,0.6,'too_little_data',[],[],4)",
		})
	equal(t, "alert_history", rows("agent_id, rule, state, silenced, route, last_seen, length(request_ids)",
		"alert_history"),
		[]string{"('bot','runaway_loop','firing',true,'DELETE /projects/{id}','2026-03-10 12:00:00.119000',3)"})
	equal(t, "silences", rows("agent_id, ends_at, comment", "silences"), []string{
		"('bot','2026-03-10 13:00:00.000000','planned')",
	})
	equal(t, "change_log", rows("author, action", "change_log"), []string{"('ops','silence_created')"})
	equal(t, "last_evaluation", rows("at", "last_evaluation"), []string{"('2026-03-10 12:00:01.000000')"})
}

func TestRepeatsThatFallDueNearEachOtherGoTogether(t *testing.T) {
	t.Parallel()
	s := start(t, "")
	for i, agent := range []string{"a", "b", "c"} {
		at := time.Duration(i) * 20 * minute
		s.send(each(calls(agent, "POST", 3, noon.Add(at), 0), func(_ int, c *call) { c.token, c.status = 7, 403 }))
		s.evaluate(at, "fired critical confirmation_failures "+agent)
	}
	s.evaluate(4*hour, "repeated critical confirmation_failures a", "repeated critical confirmation_failures b")
	s.evaluate(4*hour+40*minute, "repeated critical confirmation_failures c")
}

func TestAWarningIsRepeatedDaily(t *testing.T) {
	t.Parallel()
	s := start(t, "")
	s.send(background(0))
	s.evaluate(31*minute, "fired warning ingest_silent")
	s.evaluate(day)
	s.evaluate(day+31*minute, "repeated warning ingest_silent")
}

func TestANotificationDoesNotWaitForEvidenceThatCannotBeRead(t *testing.T) {
	t.Parallel()
	s := start(t, "")
	s.send(established("bot"), loop("bot", noon))
	s.must(s.db.Exec(t.Context(), "DROP TABLE requests"))
	if s.evaluator.Evaluate(t.Context(), noon.Add(time.Second), Coverage{}) == nil {
		t.Error("the failure was not reported")
	}
	equal(t, "notifications", len(s.outbox.notifications), 1)
	s.evaluate(minute, loopFired)
}
