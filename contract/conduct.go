package contract

import (
	"context"
	"slices"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/agentvitals/agentvitals/internal/wording"
	"github.com/agentvitals/agentvitals/metrics"
)

// Conduct is what one agent ran into over a range, and whether it read the manual first.
type Conduct struct {
	metrics.AgentKey
	// Errors are the most frequent ways in which its requests failed.
	Errors []ErrorCount `json:"errors"`
	// Headroom is nil if no response said how much quota was left.
	Headroom     *Headroom    `json:"headroom"`
	Capabilities Capabilities `json:"capabilities"`
	// UnknownIDs is for the routes with most. Of several agents, only a few that seem to guess have it.
	UnknownIDs []Guesses `json:"unknown_ids"`
}

// ErrorCount is how many requests failed in one way.
type ErrorCount struct {
	Category string    `json:"category" ch:"error_category"`
	Code     string    `json:"code" ch:"error_code"`
	Status   uint16    `json:"status" ch:"status"`
	Requests uint64    `json:"requests" ch:"requests"`
	LastSeen time.Time `json:"last_seen" ch:"last_seen"`
}

// Headroom is the least quota that an agent had left, and where and when it last had so little.
type Headroom struct {
	Remaining uint32    `json:"remaining" ch:"remaining"`
	Time      time.Time `json:"time" ch:"seen"`
	Operation string    `json:"operation" ch:"seen_on"`
}

// Capabilities says whether an agent read the route on which the API describes itself.
type Capabilities struct {
	Route string `json:"route"`
	// FirstRead is of the requests that are still kept.
	FirstRead *time.Time `json:"first_read"`
	// BeforeWriting is nil if it has neither read it nor written, or if its first requests are no longer kept.
	BeforeWriting *bool `json:"before_writing"`
	// MayBeOlder means that it was first seen soon after its service, so the log may lack its first requests.
	MayBeOlder bool `json:"may_be_older"`
}

// String says BeforeWriting in words.
func (c Capabilities) String() string {
	text := "never read"
	switch {
	case c.BeforeWriting == nil && c.FirstRead == nil:
		return "no read seen; it has yet to write, or its first requests are no longer kept"
	case c.BeforeWriting == nil:
		return "read, but its first requests are no longer kept"
	case *c.BeforeWriting:
		return "read before its first write"
	case c.FirstRead != nil:
		text = "read only after its first write"
	}
	if c.MayBeOlder {
		text += " in this log, which it may be older than"
	}
	return text
}

// String is such as "422 name_taken (permanent): 12 requests".
func (e ErrorCount) String() string {
	text := metrics.Attempt{Status: e.Status, Outcome: "no status"}.Ending()
	if e.Code != "" {
		text += " " + e.Code
	}
	if e.Category != "" {
		text += " (" + e.Category + ")"
	}
	return text + ": " + wording.Plural(e.Requests, "request")
}

const (
	errorsShown = 10
	// guessersShown bounds the queries for shapes, which are a few for each agent.
	guessersShown = 5
	// An agent that is first seen this soon after its service may be older than the log.
	logWarmsUp = 24 * time.Hour
)

// Conduct returns that of each agent that made a request in the range, in order. It reads the requests
// themselves, so it knows nothing of those that are no longer kept.
func (r Reader) Conduct(ctx context.Context, f metrics.Filter, over metrics.Range) ([]Conduct, error) {
	reading, err := r.begin(over)
	if err != nil {
		return nil, err
	}
	totals, err := reading.counts.Totals(ctx, f, over)
	if err != nil {
		return nil, err
	}
	services, err := reading.counts.ServiceLifetimes(ctx, f.Service)
	if err != nil {
		return nil, err
	}
	all := []Conduct{}
	for _, service := range services {
		f.Service = service.Service
		lifetimes, err := reading.counts.Lifetimes(ctx, f)
		if err != nil {
			return nil, err
		}
		lifetimes = slices.DeleteFunc(lifetimes, func(life metrics.Lifetime) bool {
			return totals[life.AgentKey] == nil
		})
		conduct, err := reading.conduct(ctx, f, lifetimes, service.FirstRequest)
		if err != nil {
			return nil, err
		}
		all = append(all, conduct...)
	}
	slices.SortFunc(all, func(a, b Conduct) int { return a.Compare(b.AgentKey) })
	return all, reading.addGuesses(ctx, all, totals)
}

// conduct reads all but the unknown ids, for some agents of one service whose log began at some time.
func (r *reading) conduct(
	ctx context.Context, f metrics.Filter, agents []metrics.Lifetime, began time.Time,
) ([]Conduct, error) {
	if len(agents) == 0 {
		return nil, nil
	}
	type agent struct {
		ID string `ch:"agent_id"`
	}
	errors, headroom := map[string][]ErrorCount{}, map[string]*Headroom{}
	if err := each(ctx, r, "errors", f.Args(clickhouse.Named("limit", errorsShown)), func(row *struct {
		agent
		ErrorCount
	}) {
		errors[row.ID] = append(errors[row.ID], row.ErrorCount)
	}); err != nil {
		return nil, err
	}
	if err := each(ctx, r, "headroom", f.Args(), func(row *struct {
		agent
		Headroom
	}) {
		headroom[row.ID] = new(row.Headroom)
	}); err != nil {
		return nil, err
	}
	all := make([]Conduct, len(agents))
	for i, life := range agents {
		all[i] = Conduct{
			AgentKey: life.AgentKey, Errors: append([]ErrorCount{}, errors[life.AgentID]...),
			Headroom: headroom[life.AgentID], UnknownIDs: []Guesses{},
		}
	}
	return all, r.addCapabilities(ctx, f, all, agents, began)
}

func (r *reading) addCapabilities(
	ctx context.Context, f metrics.Filter, all []Conduct, agents []metrics.Lifetime, began time.Time,
) error {
	type oldestRow struct {
		Time time.Time `ch:"oldest"`
	}
	type readRow struct {
		AgentID string    `ch:"agent_id"`
		Time    time.Time `ch:"first_read"`
	}
	var oldest time.Time
	if err := each(ctx, r, "oldest", nil, func(row *oldestRow) { oldest = row.Time }); err != nil {
		return err
	}
	route, reads := r.conventions.Capabilities(f.Service), map[string]*time.Time{}
	eldest := slices.MinFunc(agents, func(a, b metrics.Lifetime) int { return a.FirstRequest.Compare(b.FirstRequest) })
	args := f.Args(clickhouse.Named("route", route),
		clickhouse.Named("since", eldest.FirstRequest.Truncate(time.Second)))
	if err := each(ctx, r, "capabilities", args, func(row *readRow) {
		reads[row.AgentID] = new(row.Time)
	}); err != nil {
		return err
	}
	for i, life := range agents {
		c := Capabilities{Route: route, FirstRead: reads[life.AgentID]}
		c.MayBeOlder = life.FirstRequest.Sub(began) < logWarmsUp
		hasWritten := life.FirstWrite != nil && life.FirstWrite.Before(r.over.To)
		switch {
		case c.FirstRead != nil && (!hasWritten || !c.FirstRead.After(*life.FirstWrite)):
			c.BeforeWriting = new(true)
		case hasWritten && !life.FirstRequest.Before(oldest):
			c.BeforeWriting = new(false)
		}
		all[i].Capabilities = c
	}
	return nil
}

// addGuesses describes the unknown ids of a lone agent, or of those that have most without excuse.
func (r *reading) addGuesses(
	ctx context.Context, all []Conduct, totals map[metrics.AgentKey]*metrics.Counts,
) (err error) {
	const least = 10
	guessed := func(c *Conduct) metrics.Fraction { return metrics.GuessedShare.Of(totals[c.AgentKey]) }
	var guessers []*Conduct
	for i := range all {
		c := &all[i]
		share := guessed(c)
		isAlone := len(all) == 1 && totals[c.AgentKey][metrics.UnknownIDs] > 0
		if isAlone || (share.Part >= least && 20*share.Part >= share.Whole) {
			guessers = append(guessers, c)
		}
	}
	slices.SortStableFunc(guessers, func(a, b *Conduct) int { return int(guessed(b).Part) - int(guessed(a).Part) })
	for _, c := range guessers[:min(len(guessers), guessersShown)] {
		if c.UnknownIDs, err = r.guesses(ctx, c.Service, []string{c.AgentID}, ""); err != nil {
			return err
		}
	}
	return nil
}
