package main

import (
	"iter"
	"net/http"
	"time"

	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/simulate"
)

// minutes yields the counts of each minute in which an agent made a request. They come from what the
// simulator knows that the agent did, not from ClickHouse, and hold only what the rules decide by.
func minutes(seed uint64, agent simulate.Agent, over metrics.Range) iter.Seq[*metrics.Point] {
	return func(yield func(*metrics.Point) bool) {
		p := metrics.Point{AgentKey: keyOf(agent)}
		for r := range (simulate.Fleet{Seed: seed, Agents: []simulate.Agent{agent}}).Requests(over.From, over.To) {
			if start := r.Time.Truncate(time.Minute); !start.Equal(p.Start) {
				if p.Counts[metrics.Requests] > 0 && !yield(&p) {
					return
				}
				p.Start, p.Counts = start, metrics.Counts{}
			}
			count(&p.Counts, r)
		}
		if p.Counts[metrics.Requests] > 0 {
			yield(&p)
		}
	}
}

func keyOf(agent simulate.Agent) metrics.AgentKey {
	return metrics.AgentKey{Service: agent.Service.Name, AgentID: agent.ID}
}

func count(c *metrics.Counts, r *simulate.Request) {
	add := func(count *uint64, applies bool) {
		if applies {
			*count++
		}
	}
	confirms, succeeded := r.ConfirmationToken != "", r.Status < 400
	c[metrics.Requests]++
	add(&c[metrics.Writes], r.Write)
	add(&c[metrics.DryRuns], r.DryRun)
	add(&c[metrics.DestructiveWrites], r.Destructive && !r.DryRun)
	add(&c[metrics.TokensIssued], r.TokenIssued != "")
	add(&c[metrics.Confirmations], confirms)
	add(&c[metrics.ConfirmationFailures], confirms && !succeeded)
	add(&c[metrics.AgentFailures], confirms && r.Status == http.StatusGone)
	add(&c[metrics.TokensConsumed], confirms && succeeded && !r.Spent)
	add(&c[metrics.TokensMisused], confirms && succeeded && r.Spent && !r.Retry)
	add(&c[metrics.Retries], r.Retry)
	add(&c[metrics.UnsafeRetries], r.Unsafe)
}
