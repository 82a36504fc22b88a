package reports

import "github.com/agentvitals/agentvitals/metrics"

// A measure is a number about an agent, and what a log must hold for it to be known.
type measure struct {
	name  string // in CSV and JSON
	title string
	needs metrics.Fields
	// It is either one of the counts, or read from the requests.
	count func(*metrics.Counts) uint64
	read  func(*Agent) *uint64
}

// of returns the agent's number, or nil if it is not known.
func (m *measure) of(a *Agent) *uint64 {
	if m.read != nil {
		return m.read(a)
	}
	return m.in(&a.Numbers)
}

func (m *measure) in(n *metrics.Numbers) *uint64 {
	if !m.visible(n.NotVisible) {
		return nil
	}
	return new(m.count(&n.Counts))
}

func (m *measure) visible(notVisible metrics.Fields) bool { return !notVisible.Has(m.needs) }

// sum adds up the agents' numbers, and says for how many of them it is known.
func (m *measure) sum(agents []Agent) (total uint64, known int) {
	for i := range agents {
		if n := m.of(&agents[i]); n != nil {
			total, known = total+*n, known+1
		}
	}
	return total, known
}

func counted(c metrics.Count) *measure {
	return &measure{
		name: c.String(), title: c.Title(), needs: c.Needs(), count: func(all *metrics.Counts) uint64 { return all[c] },
	}
}

// Nothing changes these.
var (
	requests          = counted(metrics.Requests)
	writes            = counted(metrics.Writes)
	dryRuns           = counted(metrics.DryRuns)
	destructiveWrites = counted(metrics.DestructiveWrites)
	issued            = counted(metrics.TokensIssued)
	consumed          = counted(metrics.TokensConsumed)
	confirmations     = counted(metrics.Confirmations)
	failures          = counted(metrics.ConfirmationFailures)
	misused           = counted(metrics.TokensMisused)
	unverified        = counted(metrics.TokensUnverified)
	retried           = counted(metrics.Retries)
	unsafeRetries     = counted(metrics.UnsafeRetries)
	futileRetries     = counted(metrics.FutileRetries)
	earlyRetries      = counted(metrics.EarlyRetries)
	duplicates        = counted(metrics.DuplicateWrites)
	withoutKey        = counted(metrics.WritesWithoutKey)

	notConsumed = &measure{
		name: "tokens_not_consumed", title: "Not consumed", needs: metrics.TokenConsumption.Needs(),
		count: tokensNotConsumed,
	}
	tokenlessWrites = &measure{
		name: "tokenless_destructive_writes", title: "Without a token",
		needs: metrics.TokensIssued.Needs() | metrics.Confirmations.Needs(),
		read:  func(a *Agent) *uint64 { return a.TokenlessWrites },
	}
	unresolved = &measure{
		name: "unresolved_writes", title: "Unresolved writes",
		read: func(a *Agent) *uint64 { return a.UnresolvedWrites },
	}
	conflictingKeys = &measure{
		name: "keys_with_different_bodies", title: "Keys with different bodies",
		needs: metrics.FieldIdempotencyKey | metrics.FieldBodyHash,
		read:  func(a *Agent) *uint64 { return a.ConflictingKeys },
	}
	principals = &measure{
		name: "principal_count", title: "Principals",
		read: func(a *Agent) *uint64 { return a.PrincipalCount },
	}
)

// tokensNotConsumed stops at zero, since a token issued late in one week can be consumed in the next.
func tokensNotConsumed(c *metrics.Counts) uint64 {
	return c[metrics.TokensIssued] - min(c[metrics.TokensIssued], c[metrics.TokensConsumed])
}
