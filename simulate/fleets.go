package simulate

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"
)

// Projects returns a service whose log shows everything.
func Projects() Service {
	return Service{
		Name: "projects-api", Collections: []string{"/v1/projects", "/v1/deployments", "/v1/environments"},
		Action: "activate", Refusal: "name_taken", Tokens: true, BodyHashes: true,
	}
}

func billing() Service {
	return Service{
		Name: "billing-api", Collections: []string{"/v2/invoices", "/v2/charges", "/v2/refunds"},
		Action: "finalize", Refusal: "currency_mismatch", Tokens: true, BodyHashes: true, Quotas: true,
	}
}

// support has neither tokens nor digests in its log, so some of its numbers are not visible.
func support() Service {
	return Service{
		Name: "support-api", Collections: []string{"/api/tickets", "/api/contacts"}, Action: "assign",
		Refusal: "missing_field",
	}
}

// DemoHistory is how long before its end the demo fleet starts.
const DemoHistory = 9 * Day

// Demo returns a small fleet on four services, with agents in every phase at `end`.
// Each rule about agents has an agent whose fault is active then, and goes on after it.
// Three more had a fault that is over.
func Demo(end time.Time) Fleet {
	end = end.UTC().Truncate(time.Minute)
	ago := func(d time.Duration) time.Time { return end.Add(-d) }
	agent := func(s Service, id, principal, userAgent string, age time.Duration, h Habits, faults ...Fault) Agent {
		return Agent{
			Service: s, ID: id, Principal: principal, UserAgent: userAgent, Since: ago(age), Habits: h, Faults: faults,
		}
	}
	const python, node, golang = "python-httpx/0.28.1", "node-fetch/3.3.2", "Go-http-client/2.0"

	deleter, nightly, keyed, twoStep := Careful(14), Careful(4), Careful(14), Careful(16)
	deleter.Deletes = 0.5
	nightly.Deletes, nightly.Jobs = 0, []Job{
		{Every: Day, After: 10 * time.Hour, Size: 90, Pace: 2 * time.Second, Previews: SampleFirst, Deletes: true},
	}
	keyed.Keys = 1
	voider := Careful(5)
	voider.Deletes = 0.5
	twoStep.TwoSteps, twoStep.Declares = 0.6, true
	givesUp := twoStep
	givesUp.Attempts, givesUp.ServerErrors, givesUp.Keys = 1, 0.01, 0.6
	busy := Careful(70)
	busy.Deletes, busy.ReadsPerWrite = 0, 1
	// Each service has an agent that polls, so that no log goes silent by chance. It also reads the manual.
	polling := func(h Habits) Habits {
		h.PollsEvery, h.ReadsManual = 10*time.Minute, true
		return h
	}

	return Fleet{Seed: 1, Agents: []Agent{
		agent(Projects(), "deploy-assistant", "acct_platform", golang, DemoHistory, polling(Careful(24))),
		agent(Projects(), "nightly-janitor", "acct_platform", python, DemoHistory, nightly),
		agent(Projects(), "release-notes-writer", "acct_docs", node, 5*Day, Careful(10)),
		agent(Projects(), "quillfeather/planner", "acct_quillfeather", python, 2*Day, Careful(20)),
		agent(Projects(), "status-page-sync", "acct_docs", golang, 8*Day, polling(Careful(0.3))),
		agent(billing(), "invoice-drafter", "acct_finance", python, DemoHistory, polling(twoStep)),
		agent(billing(), "dunning-assistant", "acct_finance", node, 6*Day, givesUp),
		agent(support(), "ticket-triage", "acct_helpdesk", python, DemoHistory, polling(keyed)),
		agent(support(), "faq-suggester", "acct_helpdesk", node, 30*time.Hour, keyed),
		agent(wiki(), "docs-editor (acct_docs)", "acct_docs", node, DemoHistory, polling(Careful(8))),
		agent(wiki(), "support-copilot", "acct_helpdesk", python, 7*Day, Careful(4)),

		agent(Projects(), "cleanup-bot", "acct_larkspur", python, DemoHistory, Careful(8),
			DeletesInALoop(4*time.Second).Starting(ago(27*time.Minute))),
		agent(Projects(), "migration-copilot", "acct_larkspur", node, DemoHistory, Careful(16),
			StuckPreviewing(0.55).Starting(ago(20*time.Hour))),
		agent(Projects(), "tinderbox/scaffolder", "acct_tinderbox", node, 40*time.Hour, Careful(22),
			SkipsPreviews(0.04).Starting(ago(40*time.Hour))),
		agent(Projects(), "preview-env-reaper", "acct_platform", golang, DemoHistory, deleter,
			ConfirmsLate(0.3).Starting(ago(30*time.Hour))),
		agent(Projects(), "cost-optimizer", "acct_finance", python, 6*Day, deleter,
			AbandonsTokens(0.92).Starting(ago(2*Day))),
		agent(billing(), "refund-agent", "acct_marlowe", python, DemoHistory, deleter,
			ReusesTokens(0.25).Starting(ago(14*time.Hour))),
		agent(billing(), "checkout-concierge", "acct_marlowe", node, 8*Day, Careful(16),
			RetriesBlindly(0.1).Starting(ago(18*time.Hour))),
		agent(billing(), "ledger-reconciler", "acct_finance", golang, 4*Day, busy,
			Hammers().Starting(ago(3*time.Hour))),
		agent(wiki(), "wiki-gardener", "acct_tinderbox", python, DemoHistory, Careful(5),
			DeletesInALoop(20*time.Second).Starting(ago(40*time.Minute))),
		agent(Projects(), "issue-linker", "acct_quillfeather", node, DemoHistory, Careful(6),
			InventsIDs(0.85).Starting(ago(26*time.Hour))),
		agent(Projects(), "oncall-summarizer", "acct_docs", python, 8*Day, Careful(4),
			InventsIDs(0.9).Starting(ago(30*time.Hour))),
		agent(Projects(), "config-syncer", "acct_platform", golang, 8*Day, Careful(7),
			Overwrites(0.4).Starting(ago(22*time.Hour))),
		agent(Projects(), "metrics-backfiller", "acct_tinderbox", python, 8*Day, Careful(6),
			IgnoresRetryAfter().Starting(ago(20*time.Hour))),
		agent(billing(), "payment-collector", "acct_marlowe", node, 8*Day, Careful(6),
			ResendsRefusals(0.15).Starting(ago(22*time.Hour))),
		agent(billing(), "order-assistant", "acct_quillfeather", python, 8*Day, Careful(6),
			CreatesTwice(0.25).Starting(ago(18*time.Hour))),
		agent(billing(), "invoice-voider", "acct_larkspur", golang, 8*Day, voider,
			SkipsConfirmation(0.8).Starting(ago(16*time.Hour))),

		agent(Projects(), "branch-pruner", "acct_tinderbox", golang, DemoHistory, Careful(6),
			DeletesInALoop(time.Second/3).Starting(ago(3*Day+5*time.Hour)).Lasting(2*time.Minute)),
		agent(billing(), "subscription-manager", "acct_quillfeather", python, DemoHistory, deleter,
			ConfirmsLate(0.4).Starting(ago(4*Day)).Lasting(12*time.Hour)),
		agent(support(), "crm-sync", "acct_larkspur", node, DemoHistory, keyed,
			Hammers().Starting(ago(2*Day+6*time.Hour)).Lasting(5*time.Hour)),
	}}
}

// Load returns that many established, healthy agents on one service, which start at `since` and
// together make about perSecond requests a second. The busiest 1% of them make about a tenth.
func Load(seed uint64, agents int, perSecond float64, since time.Time) Fleet {
	random := rand.New(rand.NewPCG(seed, 0))
	weights, total := make([]float64, agents), 0.0
	for i := range weights {
		weights[i] = math.Exp(random.NormFloat64())
		total += weights[i]
	}
	const retries = 1.01
	writesPerHour := perSecond * 3600 / (1 + Careful(0).ReadsPerWrite) / retries
	fleet := Fleet{Seed: seed, Agents: make([]Agent, agents)}
	for i, weight := range weights {
		habits := Careful(writesPerHour * weight / total)
		habits.Declares = i%2 == 0
		if i%10 == 0 {
			habits.TwoSteps = 0.5
		}
		fleet.Agents[i] = Agent{
			Service: Projects(), ID: fmt.Sprintf("agent-%05d", i), Since: since, Established: true, Habits: habits,
			UserAgent: fmt.Sprintf("python-httpx/0.%d.1", 24+i%5), Principal: fmt.Sprintf("acct_%04d", i/4),
		}
	}
	return fleet
}
