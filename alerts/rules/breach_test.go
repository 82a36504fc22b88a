package rules

import (
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/metrics"
)

// withPast gives the agent a week of ordinary work that ended two days ago.
func (s *scene) withPast() *scene {
	return s.every(hour, 9*day, 2*day, counts{metrics.Requests: 30, metrics.Writes: 10})
}

func TestInventedIDs(t *testing.T) {
	misses := func(requests, unknown uint64, excuses ...metrics.Count) *scene {
		c := counts{metrics.Requests: requests, metrics.UnknownIDs: unknown}
		for _, excuse := range excuses {
			c[excuse] = unknown
		}
		return agent().at(0, c)
	}
	wantFlags(t, "", scenes{
		"19": misses(19, 19), "20%": misses(500, 100),
		"found": misses(200, 100, metrics.IDsFound), "created": misses(200, 100, metrics.Creations),
	})
	wantFlags(t, "notice invented_ids", scenes{
		"just over": misses(95, 20), "yet to create them": misses(300, 300).working(),
	})
	wantFlags(t, "warning invented_ids", scenes{
		"all":                  misses(20, 20),
		"for an hour, at work": agent().every(time.Minute, hour, 0, counts{metrics.UnknownIDs: 2}).working(),
		"many, with no past":   misses(5000, 5000),
	})
	wantFlags(t, "critical invented_ids", scenes{"many, and new": misses(5000, 5000).withPast()})
	wantText(t, agent().at(0, counts{metrics.Requests: 100, metrics.UnknownIDs: 90, metrics.Creations: 10}),
		"90 of 100 requests in 24 h each asked for a new id or operation that does not exist, "+
			"and 80 of them are not explained by what it then found, created or deleted", maker)
}

func TestFailingCallsYieldsToTheRuleThatExplainsIt(t *testing.T) {
	failing := func(c counts) *scene {
		c[metrics.Writes] = 90
		return agent().at(0, c)
	}
	wantFlags(t, "warning failing_calls", scenes{
		"refused":  failing(counts{metrics.Refusals: 90, metrics.Conflicts: 90}),
		"repeated": failing(counts{metrics.Refusals: 30, metrics.RepeatedRefusals: 29}),
	})
	wantFlags(t, "warning stale_writes", scenes{
		"": failing(counts{metrics.Refusals: 90, metrics.Conflicts: 90, metrics.StaleWrites: 60}),
	})
	wantFlags(t, "warning invented_ids", scenes{
		"": failing(counts{metrics.UnknownIDs: 45, metrics.RepeatedRefusals: 45}),
	})
}

func TestIgnoresRateLimit(t *testing.T) {
	limited := func(limits, again, heeded uint64) *scene {
		return agent().at(0, counts{
			metrics.Requests: 200, metrics.CallsWhileLimited: 190,
			metrics.RateLimited: limits, metrics.LimitedAgain: again, metrics.WaitsHeeded: heeded,
		})
	}
	wantFlags(t, "", scenes{"workers that wait": limited(100, 99, 100), "another route's limit": limited(5, 0, 5)})
	wantFlags(t, "notice ignores_rate_limit", scenes{"workers that may yet wait": agent().at(0, counts{
		metrics.RateLimited: 60, metrics.CallsWhileLimited: 59, metrics.LimitedAgain: 59,
	}).working()})
	wantFlags(t, "warning ignores_rate_limit", scenes{
		"refused": limited(191, 190, 0), "too many for workers": limited(191, 190, 0).working(),
		"served": limited(5, 0, 0),
	})
}

func TestDuplicateWrites(t *testing.T) {
	twice := func(writes, duplicates, creations uint64) *scene {
		return agent().at(0, counts{
			metrics.Writes: writes, metrics.DuplicateWrites: duplicates, metrics.DuplicateCreations: creations,
		})
	}
	wantFlags(t, "", scenes{"two": twice(4, 2, 2), "no digests": twice(75, 50, 50).hiding(metrics.FieldBodyHash)})
	wantFlags(t, "notice duplicate_writes", scenes{"heartbeats": twice(500, 499, 0), "few of many": twice(5000, 6, 6)})
	wantFlags(t, "warning duplicate_writes", scenes{"with no past": twice(75, 50, 50)})
	wantFlags(t, "critical duplicate_writes", scenes{"new": twice(75, 50, 50).withPast()})
}

func TestSkippedConfirmation(t *testing.T) {
	// deletes adds to the service, and if it is the agent's own to the agent as well.
	deletes := func(s *scene, own bool, ago time.Duration, operation string, issued, confirmed, skipped uint32) *scene {
		var c counts
		var portions []metrics.Portion
		for count, n := range map[metrics.Count]uint32{
			metrics.TokensIssued: issued, metrics.Confirmations: confirmed, metrics.UnconfirmedWrites: skipped,
		} {
			c[count], portions = uint64(n), append(portions, metrics.Portion{Count: count, Name: operation, N: n})
		}
		all := sampleAt(s.service, ago)
		all.Counts[metrics.Requests], all.Portions = 1, append(all.Portions, portions...)
		if !own {
			return s
		}
		c[metrics.TokensConsumed] = uint64(issued)
		return s.at(ago, c, portions...).with(func(o *Observation) { o.FirstApplied[operation] = now.Add(-30 * day) })
	}
	skipper := func(skipped uint32) *scene { return deletes(agent(), true, 0, projects, 0, 0, skipped) }
	wantFlags(t, "", scenes{
		"two":                       deletes(skipper(2), false, hour, projects, 50, 50, 0),
		"too few tokens to tell":    deletes(skipper(15), false, hour, projects, 9, 9, 0),
		"another operation asks":    deletes(skipper(15), false, hour, "DELETE /orgs/{id}", 50, 50, 0),
		"the API asks now and then": deletes(skipper(15), false, hour, projects, 50, 50, 5),
		"tokens are not logged": deletes(skipper(15), false, hour, projects, 50, 0, 0).
			hiding(metrics.FieldConfirmationToken),
	})
	wantFlags(t, "notice skipped_confirmation", scenes{
		"3 of 40, against 0 of 10": deletes(deletes(agent(), true, 0, projects, 37, 37, 3), false, hour, projects, 10,
			10, 0),
		"its tokens may be unlogged": deletes(deletes(agent(), true, 0, projects, 15, 0, 15), false, hour, projects, 50,
			50, 0),
	})
	wantFlags(t, "warning skipped_confirmation", scenes{
		"others are asked":            deletes(skipper(15), false, hour, projects, 25, 25, 0),
		"step 1 is another operation": deletes(skipper(15), false, hour, projects, 0, 25, 0),
	})
	wantFlags(t, "critical skipped_confirmation", scenes{
		"it used to confirm": deletes(skipper(15), true, 4*day, projects, 25, 25, 0),
	})
}
