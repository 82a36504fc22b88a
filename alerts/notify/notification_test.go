package notify

import (
	"strings"
	"testing"
)

func TestANotificationStoredInTheFirstFormatLoads(t *testing.T) {
	want := firing("sync: bot", warning)
	want.SuggestedFix = "Wait."
	same(t, want, decode[Notification](t, []byte(`{"AlertID":"alert-of-sync: bot","Sequence":1,"Kind":"fired",
		"At":"2025-03-03T12:00:00Z","Service":"projects-api","AgentID":"sync: bot","Rule":"retry_storm",
		"Severity":"warning","FiredAt":"2025-03-03T12:00:00Z","Resolution":"","SuggestedFix":"Wait.",
		"Summary":"sync: bot on projects-api: `+want.Text+`",
		"Evidence":{"route":"POST /projects","error_code":"quota","last_seen":"2025-03-03T12:00:00Z",
		"request_ids":["r1","r2"]}}`)))
	same(t, loopOf("ana"), decode[Notification](t, []byte(encode(loopOf("ana")))))
}

func TestAFingerprintHoldsThePrincipalOnlyWhenThereIsOne(t *testing.T) {
	// Receivers hold open alerts under this fingerprint, so it can never change.
	v1 := labels{"alertname": "retry_storm", "service": "projects-api", "agent_id": "a"}.fingerprint()
	same(t, v1, fingerprint(firing("a", warning)))
	if fingerprint(loopOf("ana")) == fingerprint(loopOf("ben")) {
		t.Error("two principals have one fingerprint")
	}
}

func loopOf(principal string) Notification {
	n := firing("", critical)
	n.AlertID, n.Principal, n.Rule, n.Text = "loop-of-"+principal, principal, "runaway_loop", "1,203 deletions."
	n.Confidence, n.Runbook = "certain", "/runbook#runaway_loop"
	n.Evidence.Operations = []OperationCount{{"deleteProject", 1200}, {"deleteSession", 3}}
	return n
}

func TestEachReceiverIsToldThePrincipalTheOperationsAndTheRunbook(t *testing.T) {
	t.Parallel()
	h, chat, pager := newHook(t), newSlack(t), newPagerDuty(t)
	s := start(t, h.named("ops"), chat.receiver(), pager.receiver())
	const runbook = "https://vitals.example/runbook#runaway_loop"

	s.deliver(loopOf("ana"))
	s.deliver(then(loopOf("ana"), Worsened))

	alert := decode[webhookBody](t, h.received()[0].body).Alerts[0]
	same(t, labels{"alertname": "runaway_loop", "service": "projects-api", "principal": "ana", "severity": critical},
		alert.Labels)
	for name, want := range (labels{
		"summary": "principal ana on projects-api: 1,203 deletions.", "confidence": "certain",
		"runbook_url": runbook, "operations": "deleteProject (1,200) and deleteSession (3)",
	}) {
		same(t, want, alert.Annotations[name])
	}
	for _, want := range []string{
		"Getting worse, critical: runaway_loop, principal ana on projects-api", "<" + runbook + "|Runbook>",
		"Confidence: certain · Operations: deleteProject (1,200)",
	} {
		if shown := chat.shown()[1]; !strings.Contains(shown, want) {
			t.Errorf("Slack lacks %q:\n%s", want, shown)
		}
	}
	same(t, runbook, decode[pagerDutyEvent](t, pager.received()[0].body).Links[0].Href)
	pager.want(t, 1, 1)
}
