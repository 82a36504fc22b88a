package notify

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func noticeOf(agent, rule string, open bool) Notice {
	return Notice{Subject{Service: "api", AgentID: agent}, rule, agent + " on api: 12% were dry runs.", open}
}

func (s *service) digest(day int, notices ...Notice) {
	s.t.Helper()
	from, to := DefaultConfig().Digest.Latest(noon.AddDate(0, 0, day))
	if err := s.Digest(s.t.Context(), from, to, notices); err != nil {
		s.t.Fatal(err)
	}
	s.settle()
}

func (h *hook) summaries(t *testing.T) (summaries []string) {
	for _, c := range h.received() {
		annotations, labels := decode[webhookBody](t, c.body).CommonAnnotations, decode[webhookBody](t,
			c.body).CommonLabels
		summaries = append(summaries, labels["alertname"]+"/"+labels["severity"]+" "+annotations["summary"])
	}
	return summaries
}

func TestEachReceiverGetsOneDigestADayOfItsOwnNotices(t *testing.T) {
	t.Parallel()
	all, acme, others, pager := newHook(t), newHook(t), newHook(t), newPagerDuty(t)
	receivers := []Receiver{all.named("all"), acme.named("acme"), pager.receiver()}
	receivers[1].AgentID = "acme/*"
	for i, without := range []func(*Receiver){
		func(r *Receiver) { r.MinSeverity = notice },
		func(r *Receiver) { r.MinSeverity = critical },
		func(r *Receiver) { r.Digest = new(false) },
		func(r *Receiver) { r.Rules = []string{"token_*"} },
	} {
		receivers = append(receivers, others.named(fmt.Sprint("other-", i)))
		without(&receivers[len(receivers)-1])
	}
	s := start(t, receivers...)
	notices := []Notice{
		noticeOf("acme/sync", "dry_run_high", false), noticeOf("two\nlines", "dry_run_low", false),
		noticeOf("two\nlines", "dry_run_low", true),
	}

	s.digest(0, notices...)
	s.restart(receivers...)
	s.digest(0, notices...)
	s.digest(1)
	s.digest(2, notices[1])

	same(t, []string{`digest/info Daily digest, 2025-03-03: 2 notices
dry_run_low (open): two lines on api: 12% were dry runs.
dry_run_high (over): acme/sync on api: 12% were dry runs.`, `digest/info Daily digest, 2025-03-05: 1 notice
dry_run_low (over): two lines on api: 12% were dry runs.`}, all.summaries(t))
	same(t, []string{`digest/info Daily digest, 2025-03-03: 1 notice
dry_run_high (over): acme/sync on api: 12% were dry runs.`}, acme.summaries(t))
	same(t, 0, len(others.received())+len(pager.received()))
}

func TestADigestOfAnySizeIsOneMessageThatCountsWhatItLeavesOut(t *testing.T) {
	t.Parallel()
	h, chat := newHook(t), newSlack(t)
	s := start(t, h.named("ops"), chat.receiver())
	for day, name := range []string{"bot-", strings.Repeat(`<"&`, 80)} {
		var notices []Notice
		for i := range 5000 {
			notices = append(notices, noticeOf(fmt.Sprint(name, i), "dry_run_low", true))
		}
		s.digest(day, notices...)
		if size := len(h.received()[day].body); size > maxBodyBytes {
			t.Errorf("the webhook has %d bytes", size)
		}
	}
	shown := chat.shown()
	listed := strings.Count(shown[0], "dry_run_low (open)")
	if want := fmt.Sprintf("And 4,%d more: 4,%[1]d dry_run_low.", 1000-listed); !strings.Contains(shown[0], want) {
		t.Errorf("Slack lacks %q:\n%s", want, shown[0])
	}
	same(t, 2, len(shown))
}

func TestDigestsCoverEveryMomentOnceAcrossChangesOfTheClock(t *testing.T) {
	for _, schedule := range []DigestSchedule{{"02:30", "America/New_York"}, {"01:30", "America/New_York"},
		{"00:00", "Asia/Seoul"}} {
		_, last := schedule.Latest(noon)
		for now := noon; now.Before(noon.AddDate(1, 0, 0)); now = now.Add(5 * time.Hour) {
			from, to := schedule.Latest(now)
			follows := from.Equal(last) && to.Format(time.DateOnly) != last.Format(time.DateOnly)
			if to.After(now) || now.Sub(to) > 25*time.Hour || (!to.Equal(last) && !follows) {
				t.Fatalf("%v at %s: from %s to %s, after %s", schedule, now, from, to, last)
			}
			last = to
		}
	}
}
