package metrics

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/agentvitals/agentvitals/internal/health"
	"github.com/agentvitals/agentvitals/internal/store"
	"github.com/agentvitals/agentvitals/internal/wording"
)

// auditInterval is how often the losses on a damaged day are worked out again, in case its logs were sent again.
const auditInterval = 10 * time.Minute

// outdated is the work that no mark asks for: rows of an earlier edition, and the days of detached counts.
// It is found again at each start, so a kill loses none. It is no part of the Backlog, since it has been counted.
type outdated struct {
	todo work
	// listed says that the rows of earlier editions are in todo, as are the days of the parts in detached.
	listed   bool
	detached []store.DetachedPart
	audited  time.Time

	// partErrors are ClickHouse's errors about parts that have been followed up.
	partErrors []string
	errorsRead time.Time
}

// catchUp looks after what no mark asks for, for one turn. The caller holds r.background.
func (r *Refresher) catchUp(ctx context.Context, l lane) error {
	if err := r.followUpPartErrors(ctx); err != nil {
		return err
	}
	if err := r.withoutDamage(ctx, func() error { return r.findOutdated(ctx) }); err != nil {
		return err
	}
	if r.outdated.todo.empty() {
		return nil
	}
	p := r.newPass(l)
	p.todo, p.restating = r.outdated.todo, true
	if err := p.carryOut(ctx); err != nil {
		return err
	}
	r.outdated.todo = p.left
	return errors.Join(p.handOver(ctx, handover{}, p.failed), p.firstFailure)
}

// followUpPartErrors finds the damage that a reader or a merge has met, and counting has not.
func (r *Refresher) followUpPartErrors(ctx context.Context) error {
	if time.Since(r.outdated.errorsRead) < inspectionInterval {
		return nil
	}
	messages, err := r.db.RecentPartErrors(ctx)
	if err != nil && !store.IsDenied(err) {
		return err
	}
	for _, message := range messages {
		if slices.Contains(r.outdated.partErrors, message) {
			continue
		}
		if detached, err := r.db.SetAsideDamage(ctx, message, countingTables...); err != nil {
			return err
		} else if detached {
			r.storage.forget()
		}
	}
	r.outdated.partErrors, r.outdated.errorsRead = messages, time.Now()
	return nil
}

func (r *Refresher) findOutdated(ctx context.Context) error {
	stored, err := r.inventory(ctx)
	if err != nil {
		return err
	}
	o := &r.outdated
	add := func(s step, name string, days []time.Time) error {
		type row struct {
			AgentKey
			Day time.Time `ch:"day"`
		}
		args := stored.args(*r.config.Load(), namedDays("days", days))
		if err := store.Each(ctx, r.db, query(name, nil), args, func(row *row) error {
			o.todo[s].add(row.AgentKey, Range{row.Day, row.Day.AddDate(0, 0, 1)}, 0)
			return nil
		}); err != nil {
			return fmt.Errorf("finding what to count again: %w", err)
		}
		return nil
	}
	if !o.listed {
		if err := add(recount, "earlier_editions", stored.kept); err != nil {
			return err
		}
		o.listed = true
	}
	samePart := func(a, b store.DetachedPart) bool { return a.Path == b.Path }
	if slices.EqualFunc(o.detached, stored.detached, samePart) && time.Since(o.audited) < auditInterval {
		return nil
	}
	for _, part := range stored.detached {
		switch {
		case part.Table == "requests", slices.ContainsFunc(o.detached, func(p store.DetachedPart) bool {
			return samePart(p, part)
		}):
		case part.Day != nil:
			err = add(recount, "agents_on_days", []time.Time{*part.Day})
		default: // marks or lifetimes, which do not say what they were about
			err = add(takeIn, "agents_on_days", stored.kept)
		}
		if err != nil {
			return err
		}
	}
	if err := r.reportDamage(ctx, stored); err != nil {
		return err
	}
	o.detached, o.audited = stored.detached, time.Now()
	return nil
}

// reportDamage names each detached part and, from the counts that outlive them, whose requests were lost.
func (r *Refresher) reportDamage(ctx context.Context, stored *inventory) error {
	var problems []health.Problem
	for _, part := range stored.detached[:min(len(stored.detached), namedProblems)] {
		problems = append(problems, damageTo(part))
	}
	defer func() { r.board.Report("refresher: damage", problems...) }()
	days := stored.damagedDays()
	if len(days) == 0 {
		return nil
	}
	type loss struct {
		AgentKey
		First    time.Time `ch:"first"`
		Last     time.Time `ch:"last"`
		Requests int64     `ch:"lost"`
	}
	args := []any{namedDays("days", days), clickhouse.Named("limit", namedProblems)}
	if err := store.Each(ctx, r.db, query("losses", nil), args, func(l *loss) error {
		problems = append(problems, health.Problem{
			Cause: health.DataDamaged, Service: l.Service, AgentID: l.AgentID,
			Summary: fmt.Sprintf("%s on %s has lost %s %s. Their counts stand, but late records no longer add to them.",
				l.AgentID, l.Service, wording.Plural(l.Requests, "stored request"),
				Range{l.First, l.Last.Add(time.Hour)}.text()),
			SuggestedFix: "Send the logs of those hours again.",
		})
		return nil
	}); err != nil {
		return fmt.Errorf("finding whose requests were lost: %w", err)
	}
	return nil
}

func damageTo(part store.DetachedPart) health.Problem {
	what, effect, fix := "the table "+part.Table, "What it held is counted again from the requests that are kept.", ""
	if part.Day != nil {
		what += " for " + part.Day.Format(time.DateOnly)
	}
	if part.Table == "requests" {
		effect = "Its requests cannot be listed, and any that had yet to be counted are missing."
		fix = ", and send that day's logs again"
	}
	return health.Problem{
		Cause:        health.DataDamaged,
		Summary:      "A damaged part of " + what + " has been set aside. " + effect,
		SuggestedFix: "Check the disk" + fix + ". Then delete " + part.Path + " to end this.",
	}
}
