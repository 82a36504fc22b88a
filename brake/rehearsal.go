package brake

import (
	"context"
	_ "embed"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/internal/store"
	"github.com/agentvitals/agentvitals/metrics"
)

// Rehearsal finds what the brake would have held of past writes, had it enforced for every agent. It takes the log
// to have come in by the end of each minute, and nobody to have released a hold. It needs no database.
type Rehearsal struct {
	// Holds are in the order of their making.
	Holds []RehearsedHold

	gate      gate
	pasts     map[rules.Subject]*past
	first     budgets
	corrected map[rules.Subject]minute
	places    map[string]int // in Holds, by id
}

// RehearsedHold is a hold that would have been made.
type RehearsedHold struct {
	rules.Hold
	// Refused is how many requests it would have refused.
	Refused uint64 `json:"refused"`
}

type past struct {
	*rules.Observation
	budget *rules.Budget
	hour   time.Time // in which that was worked out
}

// NewRehearsal takes valid configurations.
func NewRehearsal(config Config, judgedBy alerts.Config) *Rehearsal {
	r := &Rehearsal{
		Holds: []RehearsedHold{}, gate: newGate(), pasts: map[rules.Subject]*past{},
		corrected: map[rules.Subject]minute{}, places: map[string]int{},
		first: budgets{known: map[rules.Subject]readBudget{}, first: map[*rules.Policy]*rules.Budget{}},
	}
	config.Overrides = append(slices.Clone(config.Overrides), Override{Settings: Settings{Mode: Enforce}})
	r.gate.config, r.gate.policyOf, r.gate.budgetOf = config, judgedBy.Policies(), r.budgetOf
	return r
}

// Know gives it the full history of an agent or a principal. Any other is taken to have no past.
func (r *Rehearsal) Know(o *rules.Observation) { r.pasts[o.Subject] = &past{Observation: o} }

func (r *Rehearsal) budgetOf(subject rules.Subject, now time.Time) *rules.Budget {
	p := r.pasts[subject]
	if p == nil {
		return r.first.of(subject, r.gate.policyOf)
	}
	if hour := now.Truncate(time.Hour); !hour.Equal(p.hour) {
		p.MoveTo(now, "")
		p.budget, p.hour = p.Budget(), hour
	}
	return p.budget
}

// Take decides on the next write, and reports whether it would have been refused. Writes must come in time order.
func (r *Rehearsal) Take(w *Write, at time.Time) bool {
	if w.Destructive {
		r.correct(w.caller(), at)
	}
	d := r.gate.decide(w, at)
	if d.tripped {
		r.places[d.hold.ID], r.Holds = len(r.Holds), append(r.Holds, RehearsedHold{Hold: *d.hold})
	}
	if d.refused {
		r.Holds[r.places[d.hold.ID]].Refused++
	}
	return d.refused
}

// correct gives a caller's tallies the minutes that are over, once a minute, if they near a budget.
func (r *Rehearsal) correct(caller rules.Subject, at time.Time) {
	p, t := r.pasts[accountable(caller)], r.gate.tallies.bySubject[accountable(caller)]
	if p == nil || t == nil || r.corrected[caller] == minuteOf(at) || t.destroyed() < p.Policy.LeastBudget()/nearing {
		return
	}
	r.corrected[owned(caller)] = minuteOf(at)
	over := metrics.Window(at.Add(-time.Minute), r.gate.window(caller))
	r.gate.correct(caller, p.History.Logged(over), at)
}

//go:embed sql/writes.sql
var writesSQL string

// Rehearse puts the stored requests of a range through a Rehearsal, under the monitor's configuration.
// It goes day by day, and reads only the agents and principals that destroyed much on that day.
func Rehearse(
	ctx context.Context, db *store.DB, monitor *alerts.Monitor, config Config, over metrics.Range,
) ([]RehearsedHold, error) {
	byDay := map[int64][]rules.Subject{}
	if err := metrics.NewReader(db).Destroyers(ctx, over, quietHour(monitor.Config()), func(d *metrics.Destroyer) {
		byDay[d.Day.Unix()] = append(byDay[d.Day.Unix()], rules.Subject{AgentKey: d.AgentKey, Principal: d.Principal})
	}); err != nil {
		return nil, err
	}
	r := NewRehearsal(config, monitor.Config())
	for _, start := range slices.Sorted(maps.Keys(byDay)) {
		day := metrics.Range{From: time.Unix(start, 0).UTC()}
		day.To = rules.Earliest(day.From.Add(24*time.Hour), over.To)
		clear(r.pasts)
		if err := monitor.Observe(ctx, byDay[start], day, r.Know); err != nil {
			return nil, err
		}
		if err := r.takeStored(ctx, db, byDay[start], day); err != nil {
			return nil, fmt.Errorf("reading the writes of %s: %w", day.From.Format(time.DateOnly), err)
		}
	}
	return r.Holds, nil
}

func (r *Rehearsal) takeStored(ctx context.Context, db *store.DB, subjects []rules.Subject, over metrics.Range) error {
	names := make([]metrics.AgentKey, len(subjects))
	for i, subject := range subjects {
		names[i] = metrics.AgentKey{Service: subject.Service, AgentID: subject.AgentID + subject.Principal}
	}
	ctx, err := metrics.WithAgents(ctx, names)
	if err != nil {
		return err
	}
	type row struct {
		Write
		Time time.Time `ch:"time"`
	}
	return store.Each(ctx, db, writesSQL, over.Args(), func(stored *row) error {
		r.Take(&stored.Write, stored.Time)
		return nil
	})
}
