package main

import (
	"iter"
	"net/http"
	"slices"
	"time"

	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/simulate"
)

// minutes yields the counts of each minute in which an agent made a request. They come from what the
// simulator knows that the agent did, not from ClickHouse, and hold only what the rules decide by.
func minutes(seed uint64, agent simulate.Agent, over metrics.Range) iter.Seq[*metrics.Sample] {
	return func(yield func(*metrics.Sample) bool) {
		s, told := metrics.Sample{AgentKey: keyOf(agent)}, newMemory()
		for r := range (simulate.Fleet{Seed: seed, Agents: []simulate.Agent{agent}}).Requests(over.From, over.To) {
			if start := r.Time.Truncate(time.Minute); !start.Equal(s.Start) {
				if s.Counts[metrics.Requests] > 0 && !yield(&s) {
					return
				}
				s.Start, s.Counts, s.Portions = start, metrics.Counts{}, s.Portions[:0]
			}
			count(&s, r)
			told.count(&s.Counts, r)
		}
		if s.Counts[metrics.Requests] > 0 {
			yield(&s)
		}
	}
}

func keyOf(agent simulate.Agent) metrics.AgentKey {
	return metrics.AgentKey{Service: agent.Service.Name, AgentID: agent.ID}
}

func count(s *metrics.Sample, r *simulate.Request) {
	add := func(count metrics.Count, applies bool) {
		if applies {
			s.Counts[count]++
		}
	}
	addByOperation := func(count metrics.Count, applies bool) {
		if add(count, applies); applies {
			s.Portions = append(s.Portions, metrics.Portion{Count: count, Name: r.Method + " " + r.Route, N: 1})
		}
	}
	confirms, succeeded, uncertain := r.ConfirmationToken != "", r.Status < 400, r.Status >= 500
	throttled, destructive := r.Status == http.StatusTooManyRequests, r.Destructive && !r.DryRun
	applied := destructive && (succeeded || uncertain) && r.TokenIssued == ""

	add(metrics.Requests, true)
	add(metrics.Writes, r.Write)
	add(metrics.DryRuns, r.DryRun)
	add(metrics.DestructiveWrites, destructive)
	add(metrics.DestructiveDryRuns, r.Destructive && r.DryRun)
	addByOperation(metrics.DestructiveApplied, applied)
	addByOperation(metrics.DestructiveRetries, applied && r.Follows >= 500)

	addByOperation(metrics.UnconfirmedWrites, applied && succeeded && !confirms)
	addByOperation(metrics.TokensIssued, r.TokenIssued != "")
	addByOperation(metrics.Confirmations, confirms)
	add(metrics.ConfirmationFailures, confirms && !succeeded)
	add(metrics.AgentFailures, confirms && r.Status == http.StatusGone)
	add(metrics.FailedExpired, confirms && r.Status == http.StatusGone)
	add(metrics.FailedInterrupted, confirms && (uncertain || throttled))
	add(metrics.TokensConsumed, confirms && succeeded && !r.Spent)
	add(metrics.TokensMisused, confirms && succeeded && r.Spent && !r.Retry)

	add(metrics.Retries, r.Retry)
	add(metrics.UnsafeRetries, r.Unsafe)
	add(metrics.WaitedRetries, r.Waited)
	add(metrics.PatientRetries, r.Waited || r.Follows >= 500)
	add(metrics.ServerErrors, uncertain)
	add(metrics.RateLimited, throttled)
}

// serviceMinutes adds up the minutes of a service's agents, as metrics.Reader.ServiceSamples does.
type serviceMinutes map[time.Time]*metrics.Sample

func (m serviceMinutes) add(agent *metrics.Sample) {
	s := m[agent.Start]
	if s == nil {
		s = &metrics.Sample{Start: agent.Start}
		m[agent.Start] = s
	}
	s.Counts.Add(&agent.Counts)
	s.Portions = append(s.Portions, agent.Portions...)
	s.Agents++
	errors := agent.Counts[metrics.ServerErrors] + agent.Counts[metrics.RateLimited]
	if metrics.FailingOneIn*errors >= agent.Counts[metrics.Requests] {
		s.Failing++
		s.Names = slices.Sorted(slices.Values(append(s.Names, agent.AgentID)))[:min(s.Failing, metrics.NamedFailures)]
	}
}
