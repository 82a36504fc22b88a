package retries

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/agentvitals/agentvitals/metrics"
)

// UnresolvedWrite is a write that its agent left in doubt or half done. docs/retries.md defines it.
type UnresolvedWrite struct {
	metrics.AgentKey
	Kind    UnresolvedKind `json:"kind"`
	TraceID string         `json:"trace_id"`

	// LastConfirmed is the last write that succeeded in the trace or, failing that, the
	// last successful read or write of the target. It is nil if the look-back holds neither.
	LastConfirmed *metrics.Attempt `json:"last_confirmed"`
	// Failed is the first attempt at the step that failed.
	Failed metrics.Attempt `json:"failed"`
	// Attempts counts it and its failed repeats. RequestIDs names the first of them.
	Attempts   int      `json:"attempts"`
	RequestIDs []string `json:"request_ids"`
	// SettledBy is the request that settled it too late, if one came within the look-back.
	SettledBy *metrics.Attempt `json:"settled_by"`

	NextStep NextStep `json:"next_step"`
	// Advice is NextStep as a sentence.
	Advice string `json:"advice"`
}

// UnresolvedKind says what is unresolved about a write.
type UnresolvedKind string

const (
	// UncertainOutcome is a write that may or may not have been applied.
	UncertainOutcome UnresolvedKind = "uncertain_outcome"
	// UnfinishedTrace is a write that succeeded, whose follow-up in the same trace failed.
	UnfinishedTrace UnresolvedKind = "unfinished_trace"
)

// NextStep is what can be done about an unresolved write without applying anything twice.
type NextStep string

// The next steps.
const (
	ResendWithKey NextStep = "resend_with_same_key"
	ReadBack      NextStep = "read_back"
	Resume        NextStep = "resume"
	Nothing       NextStep = "none"
)

// UnresolvedQuery asks for the unresolved writes whose failed step lies in a range.
type UnresolvedQuery struct {
	metrics.Filter
	metrics.Range
	// Now leaves out the writes that their agents still have time to settle.
	Now   time.Time
	After metrics.Cursor
	Limit int
}

// Unresolved returns a page of unresolved writes, newest first, and the cursor of the next page if there is one.
func (r *Reader) Unresolved(ctx context.Context, q UnresolvedQuery) ([]UnresolvedWrite, *metrics.Cursor, error) {
	after := ref{Micros: q.To.UnixMicro()}
	if !q.After.Time.IsZero() && q.After.Time.Before(q.To) {
		after, q.To = ref{q.After.Time.UnixMicro(), q.After.Identity}, q.After.Time.Add(time.Microsecond)
	}
	var page []failure
	// A storm fills a page from its last minute, so the search starts small.
	for s, err := range r.searches(ctx, q.Filter, q.Range, q.Now, 20*uint64(q.Limit+100)) {
		if err != nil {
			return nil, nil, err
		}
		newest, err := r.newestFailures(ctx, s, after, q.Limit+1-len(page))
		if err != nil {
			return nil, nil, err
		}
		if page = append(page, newest...); len(page) > q.Limit {
			break
		}
	}
	var next *metrics.Cursor
	if len(page) > q.Limit {
		last := page[q.Limit-1]
		page, next = page[:q.Limit], &metrics.Cursor{Time: last.time(), Identity: last.Identity}
	}
	writes, err := r.describe(ctx, q, page)
	return writes, next, err
}

// UnresolvedCounts returns how many writes Unresolved lists for each agent that has any.
func (r *Reader) UnresolvedCounts(
	ctx context.Context, f metrics.Filter, over metrics.Range, now time.Time,
) (map[metrics.AgentKey]uint64, error) {
	type row struct {
		metrics.AgentKey
		Writes uint64 `ch:"writes"`
	}
	counts := map[metrics.AgentKey]uint64{}
	for s, err := range r.searches(ctx, f, over, now, largestSearch) {
		if err != nil {
			return nil, err
		}
		for _, kind := range s.kinds {
			if err := each(ctx, r, "unresolved_counts", kind, s.args(), func(row *row) error {
				counts[row.AgentKey] += row.Writes
				return nil
			}); err != nil {
				return nil, fmt.Errorf("counting unresolved writes: %w", err)
			}
		}
	}
	return counts, nil
}

// describe tells the story of each failure of a page.
func (r *Reader) describe(ctx context.Context, q UnresolvedQuery, page []failure) ([]UnresolvedWrite, error) {
	writes := []UnresolvedWrite{}
	if len(page) == 0 {
		return writes, nil
	}
	doubts, err := r.follow(ctx, page, q.Now)
	if err != nil {
		return nil, err
	}
	var refs []ref
	for _, d := range doubts {
		refs = append(append(refs, d.shown...), d.first, d.follows, d.lastSeen, d.settledBy)
	}
	requests, err := r.show(ctx, q.Filter, slices.DeleteFunc(refs, func(r ref) bool { return r == ref{} }))
	if err != nil {
		return nil, err
	}
	for _, d := range doubts {
		writes = append(writes, d.describe(requests))
	}
	return writes, nil
}

func (d *doubt) describe(requests map[uint64]shown) UnresolvedWrite {
	optional := func(r ref) *metrics.Attempt {
		if request, ok := requests[r.Identity]; ok {
			return &request.Attempt
		}
		return nil
	}
	first := requests[d.first.Identity]
	w := UnresolvedWrite{
		AgentKey: first.AgentKey, Kind: UnfinishedTrace, TraceID: first.TraceID,
		Failed: first.Attempt, Attempts: d.attempts, RequestIDs: []string{},
		LastConfirmed: optional(cmp.Or(d.follows, d.lastSeen)), SettledBy: optional(d.settledBy),
	}
	if d.uncertain {
		w.Kind = UncertainOutcome
	}
	for _, attempt := range d.shown {
		if id := requests[attempt.Identity].RequestID; id != "" {
			w.RequestIDs = append(w.RequestIDs, id)
		}
	}
	switch {
	// A late read may have been for another purpose, so it leaves the advice as it is.
	case w.SettledBy != nil && (!d.uncertain || !d.settledByRead):
		w.NextStep = Nothing
		w.Advice = fmt.Sprintf("Nothing is left to do: %s settled it after %s.",
			w.SettledBy, d.settledBy.since(d.first).Round(time.Second))
		return w
	case !d.uncertain:
		w.NextStep, w.Advice = Resume, fmt.Sprintf("Resume at %s.", w.Failed)
	case d.key != 0:
		w.NextStep = ResendWithKey
		w.Advice = fmt.Sprintf("Resend %s with the same idempotency key, while the API still remembers it.", w.Failed)
	default:
		w.NextStep = ReadBack
		w.Advice = fmt.Sprintf("Read the resource back first, and resend %s only if it was not applied.", w.Failed)
	}
	if follows := optional(d.follows); follows != nil {
		w.Advice += fmt.Sprintf(" Do not send %s again: it succeeded.", follows)
	}
	return w
}
