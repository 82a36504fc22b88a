package notify

import (
	"net/http"
	"testing"
	"time"
)

func TestReceiversAreChosenByServiceAndAgent(t *testing.T) {
	t.Parallel()
	all, billing, acme := newHook(t), newHook(t), newHook(t)
	forBilling, forAcme := billing.named("billing"), acme.named("acme")
	forBilling.Service, forAcme.AgentID = "billing-*", "acme/*"
	s := start(t, all.named("all"), forBilling, forAcme)
	invoices, silent := firing("invoicer", warning), firing("", warning)
	invoices.Service, silent.Service, silent.Rule = "billing-api", "billing-api", "ingest_silent"

	s.deliver(firing("acme/sync", critical), invoices, silent)

	all.wantTaken(t, "acme/sync critical,  warning, invoicer warning")
	billing.wantTaken(t, " warning, invoicer warning")
	acme.wantTaken(t, "acme/sync critical")
}

func TestAReceiverOfCriticalAlertsHearsNothingOfWarnings(t *testing.T) {
	t.Parallel()
	h := newHook(t)
	pager := h.named("pager")
	pager.MinSeverity = critical
	s := start(t, pager)
	mild, worsening := firing("mild", warning), firing("worsening", warning)
	escalated := then(worsening, Escalated)

	s.deliver(mild, worsening)
	s.deliver(escalated)
	s.restart(pager)
	s.deliver(then(mild, Resolved), then(escalated, Resolved))

	h.wantTaken(t, "worsening critical", "worsening resolved")
	// not "Now critical"
	same(t, "Critical: retry_storm, worsening on projects-api", s.deliveries(DeliveryQuery{})[1].Title)
}

func TestAResolutionGoesToExactlyThoseWhoHeardTheFiring(t *testing.T) {
	t.Parallel()
	before, after := newHook(t), newHook(t)
	s := start(t, before.named("before"))
	s.deliver(firing("a", warning))

	narrowed := before.named("before")
	narrowed.Service = "another-api"
	s.Reconfigure(configWith(t, narrowed, after.named("after")))
	s.deliver(then(firing("a", warning), Resolved))

	before.wantTaken(t, "a warning", "a resolved")
	after.wantTaken(t)
}

func TestWhatWaitedGoesToAMendedURL(t *testing.T) {
	t.Parallel()
	wrong, right := newHook(t), newHook(t)
	wrong.always(http.StatusNotFound)
	s := start(t, wrong.named("ops"))
	s.enqueue(firing("a", critical))
	s.waitForAttempts(1)

	s.Reconfigure(configWith(t, right.named("ops")))
	s.settle()

	right.wantTaken(t, "a critical")
}

func TestARenamedReceiverKeepsItsBacklogAndItsAlerts(t *testing.T) {
	t.Parallel()
	h := newHook(t)
	entered, release := make(chan struct{}), make(chan struct{})
	h.answers(func(http.ResponseWriter, []byte) int {
		if len(h.calls) == 0 {
			close(entered)
			<-release
		}
		return http.StatusOK
	})
	s := start(t, h.named("old"))
	fired := firing("a", warning)
	s.enqueue(fired)
	s.enqueue(then(fired, Escalated))

	<-entered // the name changes while a request is in flight
	s.Reconfigure(configWith(t, h.named("new")))
	s.enqueue(then(then(fired, Escalated), Resolved))
	close(release)
	s.settle()

	h.wantTaken(t, "a warning", "a critical", "a resolved")
}

func TestARemovedReceiversBacklogWaitsForItsReturnAndGoesToNobodyElse(t *testing.T) {
	t.Parallel()
	h, other := newHook(t), newHook(t)
	s := start(t, h.named("ops"))
	s.stop()
	s.enqueue(firing("a", warning))
	s.elapsed.Store(int64(2 * time.Hour))
	s.enqueue(firing("b", warning))

	s.elapsed.Store(int64(73 * time.Hour))
	s.restart(other.named("other"))
	s.waitForStatus(Failed, 1)
	s.Reconfigure(configWith(t, other.named("other"), h.named("ops")))
	s.settle()

	same(t, "given up: its receiver is no longer configured", s.deliveries(DeliveryQuery{Status: Failed})[0].Error)
	h.wantTaken(t, "b warning")
	other.wantTaken(t)
}

func TestAnAnnouncementGoesOnceToThoseWhoHearOfEverything(t *testing.T) {
	t.Parallel()
	everything, vendor, optedIn := newHook(t), newHook(t), newHook(t)
	chat, pager := newSlack(t), newPagerDuty(t)
	forVendor, forOptedIn := vendor.named("vendor"), optedIn.named("opted-in")
	forVendor.AgentID = "acme/*"
	forOptedIn.MinSeverity, forOptedIn.Reports = critical, new(true)
	receivers := []Receiver{everything.named("everything"), forVendor, forOptedIn, chat.receiver(), pager.receiver()}
	s := start(t, receivers...)

	for range 2 {
		weekly := Announcement{
			ID: "weekly/2025-W09", Title: "Week 9", Text: "<!here> needs attention.", Link: "/report?week=2025-W09",
		}
		if err := s.Announce(t.Context(), weekly); err != nil {
			t.Fatal(err)
		}
		s.settle()
		s.restart(receivers...)
	}

	everything.wantTaken(t, " info")
	optedIn.wantTaken(t, " info")
	vendor.wantTaken(t)
	same(t, 0, len(pager.received()))
	same(t, []string{
		"Week 9\n<!here> needs attention.\n<https://vitals.example/report?week=2025-W09|Open in agentvitals>",
	}, chat.shown())
}

func TestATestReachesEveryReceiverAndLeavesNoIncidentOpen(t *testing.T) {
	t.Parallel()
	scoped, broken, chat, pager := newHook(t), newHook(t), newSlack(t), newPagerDuty(t)
	broken.always(http.StatusForbidden)
	forScoped := scoped.named("scoped")
	forScoped.Service, forScoped.AgentID = "billing", "acme/*"
	s := start(t, forScoped, broken.named("broken"), chat.receiver(), pager.receiver())
	s.stop()

	same(t, []TestResult{
		{"scoped", "webhook", Delivered, 200, ""},
		{"broken", "webhook", Failed, 403, "it answered 403 Forbidden; check the receiver's credentials"},
		{"chat", "slack", Delivered, 200, ""},
		{"pager", "pagerduty", Delivered, 202, ""},
	}, s.Test(t.Context(), "", "ana"))

	same(t, "agentvitals: this is a test of the receiver scoped, asked for by ana.",
		decode[webhookBody](t, scoped.received()[0].body).CommonAnnotations["summary"])
	pager.want(t, 1, 0)
}

func TestReceiversAreChosenByRule(t *testing.T) {
	t.Parallel()
	h := newHook(t)
	security := h.named("security")
	security.Rules = []string{"token_*", "runaway_loop"}
	s := start(t, security)
	misuse := firing("thief", warning)
	misuse.Rule = "token_misuse"

	s.deliver(firing("retrier", critical), misuse, loopOf("ana"))

	h.wantTaken(t, " critical, thief warning")
}

func TestANoticeGoesAtOnceOnlyToThoseWhoAskAndFiresForTheRestAsAWarning(t *testing.T) {
	t.Parallel()
	usual, eager := newHook(t), newHook(t)
	forEager := eager.named("eager")
	forEager.MinSeverity = notice
	s := start(t, usual.named("usual"), forEager)
	passing, growing := firing("passing", notice), firing("growing", notice)
	grown := then(growing, Escalated)
	grown.Severity = warning

	s.deliver(passing, growing)
	s.deliver(grown)
	s.deliver(then(passing, Resolved), then(grown, Resolved))

	usual.wantTaken(t, "growing warning", "growing resolved")
	eager.wantTaken(t, "growing notice, passing notice", "growing warning", "growing resolved, passing resolved")
	for receiver, want := range map[string]string{"usual": "Warning", "eager": "Now warning"} {
		same(t, want+": retry_storm, growing on projects-api", s.deliveries(DeliveryQuery{Receiver: receiver})[1].Title)
	}
}
