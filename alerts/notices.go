package alerts

import (
	"strings"
	"time"

	"github.com/agentvitals/agentvitals/alerts/notify"
)

// A round is the part of an evaluation that changes alerts. It makes no query.
type round struct {
	ledger      *ledger
	silences    []Silence
	repeatEvery time.Duration
	evidence    map[evidenceQuery][]*entry // that this round's notices need
}

func newRound(l *ledger, silences []Silence, repeatEvery time.Duration, now time.Time) *round {
	r := &round{ledger: l, silences: silences, repeatEvery: repeatEvery, evidence: map[evidenceQuery][]*entry{}}
	// A repeat that is due takes along those that soon will be, so that they go as one message.
	for _, e := range l.open {
		if e.news(now, repeatEvery) == notify.Repeated {
			r.repeatEvery -= repeatEvery / 8
			break
		}
	}
	return r
}

// advance takes one rule's alert to its next state, and writes the notice that this calls for.
func (r *round) advance(rule *rule, o *observation) {
	var open *Alert
	e := r.ledger.open[alertKey{o.AgentKey, rule.name}]
	if e != nil {
		open = &e.Alert
	}
	next := rule.next(open, o)
	if next == nil {
		return
	}
	if e == nil {
		e = &entry{}
	}
	isSilenced := silenced(r.silences, next)
	changed := next != open || isSilenced != next.Silenced
	e.Alert = *next
	e.Silenced = isSilenced
	if kind := e.news(o.at, r.repeatEvery); kind != "" {
		if q := e.announce(kind, rule, o); q.only != "" {
			r.evidence[q] = append(r.evidence[q], e)
		}
		r.ledger.pending, changed = append(r.ledger.pending, e), true
	}
	if changed {
		r.ledger.changed(e)
	}
}

// news says what receivers must be told about an alert now, or "" for nothing.
func (e *entry) news(now time.Time, repeatEvery time.Duration) notify.Kind {
	told := e.notice.Sequence > 0
	switch {
	case e.State == Resolved && told:
		return notify.Resolved // even when silenced, or a pager would stay open for good
	case e.State == Resolved || e.Silenced:
		return ""
	case !told:
		return notify.Fired
	case e.LastSeverity.worseThan(Severity(e.notice.Severity)):
		return notify.Escalated
	case now.Sub(e.notice.At) >= repeatEvery:
		return notify.Repeated
	}
	return ""
}

// announce gives the entry its next notice, with the numbers of now if the flag
// holds. It returns where the evidence is, which is nowhere if the last still stands.
func (e *entry) announce(kind notify.Kind, r *rule, o *observation) (evidence evidenceQuery) {
	n := &e.notice
	if n.Sequence == 0 {
		*n = notify.Notification{
			AlertID: e.ID, Rule: string(e.Rule), FiredAt: e.FiredAt,
			Subject: notify.Subject{Service: e.Service, AgentID: e.AgentID},
		}
		describe(n, e.Flag)
		evidence = evidenceQuery{e.Only, o.policy.Windows.Long}
	}
	n.Sequence++
	n.Kind, n.At, n.Resolution = kind, o.at, string(e.Resolution)
	e.pending, e.NotifiedAt = true, new(o.at)
	if kind == notify.Resolved {
		return evidenceQuery{}
	}
	if e.LastSeverity.worseThan(Severity(n.Severity)) {
		n.Severity = string(e.LastSeverity)
		describe(n, e.Flag)
	}
	if f := r.judge(o); f.severity != "" {
		flag := r.flag(o, f)
		describe(n, flag)
		evidence = evidenceQuery{flag.Only, flag.Window}
	}
	if r.name == IngestSilent {
		e.setEvidence(notify.Evidence{LastSeen: o.service.lastRequest, RequestIDs: []string{}})
	}
	return evidence
}

func describe(n *notify.Notification, flag Flag) {
	n.Text, n.SuggestedFix = strings.TrimPrefix(flag.Summary, n.Name()+": "), flag.SuggestedFix
}

func (e *entry) setEvidence(evidence notify.Evidence) {
	e.Evidence, e.notice.Evidence = evidence, evidence
}
