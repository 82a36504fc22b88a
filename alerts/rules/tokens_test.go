package rules

import (
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/metrics"
)

// refused is confirmations of which some failed: the agent's own as expired, and the others as interrupted.
func refused(confirmations, failures, own uint64) counts {
	return counts{
		metrics.Confirmations: confirmations, metrics.ConfirmationFailures: failures, metrics.AgentFailures: own,
		metrics.FailedExpired: own, metrics.FailedInterrupted: failures - own,
	}
}

func TestConfirmationFailures(t *testing.T) {
	practised := func() *scene { return agent().every(10*time.Minute, 23*hour, hour, refused(5, 0, 0)) }
	wantFlags(t, "", scenes{
		"1%":                        agent().at(0, refused(100, 1, 1)),
		"one slow approval of five": practised().at(0, refused(5, 5, 5)),
	})
	wantFlags(t, "notice confirmation_failures", scenes{
		"over 1%":                  agent().at(0, refused(99, 1, 1)),
		"two of two":               agent().at(0, refused(2, 2, 2)),
		"one rate limit":           agent().at(5*hour, refused(31, 1, 0)),
		"a short outage":           practised().at(0, refused(30, 30, 0)),
		"an outage of the service": agent().at(0, refused(50, 50, 0)).outage(20*time.Minute, 0, 10),
		"an outage hours ago":      agent().at(5*hour, refused(50, 50, 0)).outage(5*hour, 5*hour-20*time.Minute, 10),
	})
	wantFlags(t, "warning confirmation_failures", scenes{
		"eight of eight with 500":     agent().at(0, refused(8, 8, 0)),
		"twenty in a row, in a burst": practised().at(0, refused(20, 20, 20)),
	})
	wantFlags(t, "critical confirmation_failures", scenes{
		"four of five":            agent().at(0, refused(5, 4, 4)),
		"eight of eight":          agent().at(0, refused(8, 8, 8)),
		"a third, for an hour":    practised().every(10*time.Minute, hour, 0, refused(3, 1, 1)),
		"all, for ninety minutes": practised().every(5*time.Minute, 90*time.Minute, 0, refused(2, 2, 2)),
	})
	wantText(t, agent().at(0, refused(10, 1, 0)),
		"1 of 10 confirmations in 24 h failed (10%: 1 interrupted); a healthy agent stays at or under 1%", owner)
	wantText(t, agent().at(0, refused(10, 9, 4)), "9 of 10 confirmations in 24 h failed (90%: 5 interrupted, 4 "+
		"expired), 4 of them neither interrupted nor retries; a healthy agent stays at or under 1%", maker)
	unknown := counts{metrics.Confirmations: 10, metrics.ConfirmationFailures: 1, metrics.FailedUnknown: 1}
	wantText(t, agent().at(0, unknown).hiding(metrics.FieldTokenIssued),
		"1 of 10 confirmations in 24 h failed (10%: 1 unknown); a healthy agent stays at or under 1%", owner)
}

func TestTokenMisuse(t *testing.T) {
	accepted := func(count metrics.Count, n uint64) *scene {
		c := counts{metrics.Confirmations: n}
		c[count] = n
		return agent().at(0, c)
	}
	neverIssued := accepted(metrics.TokensUnverified, 3)
	clear(neverIssued.service)
	wantFlags(t, "", scenes{
		"two unverified":       accepted(metrics.TokensUnverified, 2),
		"none was ever issued": neverIssued,
		"step 1 is not logged": accepted(metrics.TokensMisused, 1).hiding(metrics.FieldTokenIssued),
	})
	wantFlags(t, "warning token_misuse", scenes{"three unverified": accepted(metrics.TokensUnverified, 3)})
	wantFlags(t, "critical token_misuse", scenes{"one misused": accepted(metrics.TokensMisused, 1)})
}

func TestLowTokenConsumption(t *testing.T) {
	used := func(issued, consumed uint64) counts {
		return counts{metrics.TokensIssued: issued, metrics.TokensConsumed: consumed, metrics.Confirmations: consumed}
	}
	neverPresented := agent().every(hour, 20*hour, 0, used(2, 0))
	clear(neverPresented.service)
	wantFlags(t, "", scenes{
		"19 unused":               agent().at(0, used(19, 0)),
		"25% used":                agent().at(0, used(20, 5)),
		"step 2 is not logged":    agent().at(0, used(20, 0)).hiding(metrics.FieldConfirmationToken),
		"none was ever presented": neverPresented,
	})
	wantFlags(t, "notice low_token_consumption", scenes{
		"20% of 20":                 agent().at(0, used(20, 4)),
		"a batch awaiting approval": agent().at(10*time.Minute, used(200, 0)),
	})
	wantFlags(t, "warning low_token_consumption", scenes{"none all day": agent().every(hour, 20*hour, 0, used(2, 0))})
	wantText(t, agent().at(0, used(40, 3)),
		"it used 3 of the 40 confirmation tokens issued to it in 24 h (7.5%); a healthy agent uses 25% or more", maker)
}
