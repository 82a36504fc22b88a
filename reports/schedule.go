package reports

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/agentvitals/agentvitals/internal/store"
	"github.com/agentvitals/agentvitals/metrics"
)

// catchUp is how long after a start the shippers get to deliver what they held back.
const catchUp = 10 * time.Minute

// The events of the schedule.
const enabled, disabled, announced, passed = "enabled", "disabled", "announced", "passed"

// A schedule is what those events add up to.
type schedule struct {
	// since is from when it has been enabled without a break, or zero. Downtime is no break.
	since time.Time
	done  map[string]bool // by the name of the week
}

// Produce stores and announces each report that has come due since the schedule was enabled,
// and has not been yet. It keeps no state but in the database, so it can be cut off anywhere.
// started is since when logs have been able to arrive. The configuration must be valid.
// announce must ignore a report that it has had before.
//
// Weeks that were due before are left alone, or a new service would seal its first backfill half done.
func (r Reporter) Produce(
	ctx context.Context, config Config, started, now time.Time, announce func(Stored) error,
) error {
	s, err := r.readSchedule(ctx)
	switch {
	case err != nil:
		return err
	case config.Scheduled && s.since.IsZero():
		return r.record(ctx, now, enabled, "")
	case !config.Scheduled && !s.since.IsZero():
		return r.record(ctx, now, disabled, "")
	case !config.Scheduled || now.Sub(started) < catchUp:
		return nil
	}
	zone, _ := ParseZone(config.TimeZone)
	for week := WeekOf(s.since, zone).Previous(); !now.Before(config.due(week)); week = week.Next() {
		if s.done[week.Name] || config.due(week).Before(s.since) {
			continue
		}
		if err := r.produce(ctx, week, now, announce); err != nil {
			return fmt.Errorf("%s: %w", week.Name, err)
		}
	}
	return nil
}

func (r Reporter) produce(ctx context.Context, week Period, now time.Time, announce func(Stored) error) error {
	stored, err := r.stored(ctx, week)
	if err == nil && stored == nil {
		if err = r.store(ctx, week, now); err == nil {
			stored, err = r.stored(ctx, week)
		}
	}
	if err != nil || stored == nil {
		return err
	}
	if err := announce(*stored); err != nil {
		return err
	}
	return r.record(ctx, now, announced, week.Name)
}

// stored returns the week's stored report, or nil.
func (r Reporter) stored(ctx context.Context, week Period) (*Stored, error) {
	all, err := Archive{r.DB}.List(ctx)
	if i := slices.IndexFunc(all, func(s Stored) bool { return s.Name == week.Name }); i >= 0 {
		return &all[i], nil
	}
	return nil, err
}

// store stores the week's report, unless its requests are still being counted, or no agent has ever called.
func (r Reporter) store(ctx context.Context, week Period, now time.Time) error {
	reader := metrics.NewReader(r.DB)
	backlog, err := reader.Backlog(ctx)
	if err != nil {
		return err
	}
	for _, since := range backlog.Since {
		if since.Before(week.To) {
			return nil
		}
	}
	lifetimes, err := reader.Lifetimes(ctx, metrics.Filter{})
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(lifetimes, func(life metrics.Lifetime) bool { return life.FirstRequest.Before(week.To) }) {
		return r.record(ctx, now, passed, week.Name)
	}
	report, err := r.Build(ctx, Query{Period: week, Now: now})
	if err != nil || report.Coverage.UncountedAgents > 0 {
		return err
	}
	return Archive{r.DB}.put(ctx, report)
}

func (r Reporter) readSchedule(ctx context.Context) (schedule, error) {
	type row struct {
		At     time.Time `ch:"at"`
		Event  string    `ch:"event"`
		Period string    `ch:"week"`
	}
	s := schedule{done: map[string]bool{}}
	if _, err := r.DB.Shards(ctx, "reports", "report_events"); err != nil {
		return s, err
	}
	if err := store.Each(ctx, r.DB, "SELECT at, event, week FROM report_events ORDER BY recorded_at",
		nil, func(e *row) error {
			switch e.Event {
			case enabled:
				s.since = e.At
			case disabled:
				s.since = time.Time{}
			default:
				s.done[e.Period] = true
			}
			return nil
		}); err != nil {
		return s, fmt.Errorf("reading the schedule: %w", err)
	}
	return s, nil
}

func (r Reporter) record(ctx context.Context, at time.Time, event, week string) error {
	return r.DB.Insert(ctx, "report_events (at, event, week)", func(batch store.Batch) error {
		return batch.Append(at, event, week)
	})
}
