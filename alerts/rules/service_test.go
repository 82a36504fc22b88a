package rules

import (
	"fmt"
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/metrics"
)

var aRead = counts{metrics.Requests: 1}

func TestIngestSilent(t *testing.T) {
	until := func(step, last time.Duration) *scene { return service().every(step, last+7*hour, last-1, aRead) }
	officeDays := service()
	for ago := time.Duration(0); ago < 3*day; ago += day {
		officeDays.every(5*time.Minute, ago+12*hour, ago+3*hour, aRead)
	}
	wantFlags(t, "", scenes{
		"for 29 minutes":            until(time.Minute, 29*time.Minute),
		"after five busy hours":     service().every(time.Minute, 6*hour, hour, aRead),
		"an hourly poller":          until(hour, 2*hour),
		"as on every evening":       officeDays,
		"a log that ended days ago": until(time.Minute, 3*day),
		"while counts are behind":   until(time.Minute, hour).with(func(o *Observation) { o.Service.InDoubt = true }),
	})
	wantFlags(t, "warning ingest_silent", scenes{
		"for 30 minutes":             until(time.Minute, 30*time.Minute),
		"a poller that missed three": until(hour, 3*hour+10*time.Minute),
		"in the middle of an office day": service().every(5*time.Minute, day+8*hour, day-6*hour, aRead).
			every(5*time.Minute, 8*hour, hour, aRead),
	})
}

func TestServiceErrors(t *testing.T) {
	calm := func() *scene { return service().outage(5*hour, 0, 0) }
	wantFlags(t, "", scenes{
		"two agents":          calm().outage(9*time.Minute, 0, 2),
		"over for some time":  calm().outage(40*time.Minute, 20*time.Minute, 10),
		"it always throttles": service().outage(20*hour, 0, 3),
	})
	wantFlags(t, "warning service_errors", scenes{
		"three minutes in": calm().outage(2*time.Minute, 0, 10),
		"half of them":     calm().outage(9*time.Minute, 0, 5),
	})
}

func TestNoDryRuns(t *testing.T) {
	naming := func(agents ...string) *scene {
		return service().at(0, some(25, 0)).with(func(o *Observation) {
			o.Service.Flagged = func(Name) []string { return agents }
		})
	}
	young := func(o *Observation) { o.Service.FirstRequest = now.Add(-hour) }
	wantFlags(t, "", scenes{
		"nobody is flagged":              naming(),
		"one was seen last week":         naming("a").at(7*day, some(1, 1)),
		"one agent's first few sessions": naming("a").with(young),
	})
	wantFlags(t, "warning no_dry_runs", scenes{
		"two new agents":   naming("a", "b").with(young),
		"a hundred writes": naming("a").with(young).at(0, some(75, 0)),
	})
	wantText(t, naming("a", "b"), "it has never shown a dry run, so 2 exploring agents wrote without one: a and b",
		owner)
}

func TestUnattributedWrites(t *testing.T) {
	anonymous := func(s *scene, ago time.Duration, n uint64) *scene {
		sampleAt(s.own, ago).Unattributed = n
		return s.at(0, aRead)
	}
	usual := func() *scene { return anonymous(service(), 3*day, 30) }
	wantFlags(t, "", scenes{
		"three times the usual": anonymous(usual(), 0, 90), "49": anonymous(service().at(day, aRead), 0, 49),
	})
	wantFlags(t, "notice unattributed_writes", scenes{"in a new log": anonymous(service(), 0, 400)})
	wantFlags(t, "warning unattributed_writes", scenes{
		"more": anonymous(usual(), 0, 91), "the first": anonymous(service().at(day, aRead), 0, 50),
	})
}

func TestChangingIDs(t *testing.T) {
	ids := func(format string, n int, life time.Duration) *scene {
		var agents []metrics.Lifetime
		for i := range n {
			first := now.Add(-time.Duration(i)*time.Minute - life)
			agents = append(agents, metrics.Lifetime{
				AgentKey: metrics.AgentKey{Service: "api", AgentID: fmt.Sprintf(format, i)}, FirstRequest: first,
				LastRequest: first.Add(life),
			})
		}
		return service().at(0, aRead).with(func(o *Observation) { o.Service.Runs = GroupRuns(agents) })
	}
	wantFlags(t, "", scenes{
		"nine":             ids("bot-5f3a9c%02d", 9, 0),
		"numbered workers": ids("worker-%d", 50, 0),
		"long-lived pods":  ids("bot-5f3a9c%02d", 50, 2*hour),
	})
	wantText(t, ids("bot-5f3a9c%02d", 10, 0),
		"10 agent ids like bot-5f3a9c00 appeared in 24 h, each for under an hour; "+
			`if they are one agent, add aliases: [{agent_id: "bot-*", as: "bot"}] to the configuration`, owner)
}

func TestWhatAnIDsEndingSays(t *testing.T) {
	for id, want := range map[string]string{
		"acme/1.4": "acme", "acme@2": "acme", "acme-v2": "acme", "acme_1.4.0-rc1": "acme",
		"@acme/bot@1.2.3": "@acme/bot", "acme/v10": "acme",
		"worker-2": "worker-2", "tenant/123456": "tenant/123456", "v1.2": "v1.2", "/1.0": "/1.0", "gpt4": "gpt4",
	} {
		if got := WithoutVersion(id); got != want {
			t.Errorf("%s without its version is %s, want %s", id, got, want)
		}
	}
	for id, want := range map[string]string{
		"bot-00179648-b639-99c3-cc24-d0826e49326f": "bot-*", "ci/run-17": "ci/run-*", "sync_1767225600": "sync_*",
		"a*b:deadbeef01": `a\*b:*`,
		"worker-2":       "", "deploy-bot": "", "agent-00017": "",
	} {
		if got, ok := RunPattern(id); (ok && got != want) || ok != (want != "") {
			t.Errorf("%s has the pattern %s (%v), want %q", id, got, ok, want)
		}
	}
}
