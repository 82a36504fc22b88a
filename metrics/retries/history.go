package retries

import (
	"context"
	"fmt"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/ext"

	"github.com/agentvitals/agentvitals/internal/moment"
	"github.com/agentvitals/agentvitals/metrics"
)

// An event is a request as sql/terms.sql sees it.
type event struct {
	ref
	Call      uint64 `ch:"call"`
	Step      uint64 `ch:"step"`
	Resource  uint64 `ch:"resource"`
	Trace     uint64 `ch:"trace"`
	TraceStep uint64 `ch:"trace_step"`
	Key       uint64 `ch:"idempotency_key"`

	InDoubt    bool `ch:"in_doubt"`
	Stalls     bool `ch:"stalls"`
	Answers    bool `ch:"answers"`
	ReadsBack  bool `ch:"reads_back"`
	Applies    bool `ch:"applies"`
	FreshRetry bool `ch:"fresh_retry"`
}

// A doubt is an unresolved write, and what came before and after it.
type doubt struct {
	first, last ref
	uncertain   bool // or else it is an unfinished trace
	attempts    int
	shown       []ref
	key         uint64 // that every attempt carried, as far as is known

	follows   ref // the write before it in its trace
	lastSeen  ref // the last confirmed state of its target
	settledBy ref
	// settledByRead means that settledBy only read its target.
	settledByRead bool
}

// A history follows the doubts of one page through the requests around them, in order. It keeps nothing of
// any other failure. Hashes include the agent, so one history serves several.
type history struct {
	lookBack, window time.Duration
	doubts           map[ref]*doubt
	latest           ref

	confirmed map[uint64]ref   // by resource
	written   map[uint64]event // by trace

	// The doubts that a request would settle.
	byAnswer, bySuccess map[uint64][]*doubt // to or of a call
	byRead              map[uint64][]*doubt // of a resource
	byTrace             map[uint64][]*doubt // that goes on

	repeats map[uint64]*doubt   // by call if uncertain, or else by the step in its trace
	byStep  map[uint64][]*doubt // that a retry under a fresh key may repeat
}

// follow returns a doubt for each failure of a page, which is newest first.
func (r *Reader) follow(ctx context.Context, page []failure, now time.Time) ([]*doubt, error) {
	wanted, err := ext.NewTable("wanted", ext.Column("wanted_call", "UInt64"), ext.Column("wanted_step", "UInt64"),
		ext.Column("wanted_resource", "UInt64"), ext.Column("wanted_trace", "UInt64"),
		ext.Column("wanted_service", "String"), ext.Column("wanted_agent", "String"))
	if err != nil {
		return nil, err
	}
	reach := time.Duration(max(r.config.LookBack, r.config.UnresolvedAfter))
	h := &history{
		lookBack: reach, window: time.Duration(r.config.AttemptWindow), doubts: map[ref]*doubt{},
		confirmed: map[uint64]ref{}, written: map[uint64]event{}, repeats: map[uint64]*doubt{},
		byAnswer: map[uint64][]*doubt{}, bySuccess: map[uint64][]*doubt{}, byRead: map[uint64][]*doubt{},
		byTrace: map[uint64][]*doubt{}, byStep: map[uint64][]*doubt{},
	}
	doubts := make([]*doubt, len(page))
	for i, w := range page {
		doubts[i] = &doubt{first: w.ref}
		h.doubts[w.ref], h.confirmed[w.Resource], h.written[w.Trace] = doubts[i], ref{}, event{}
		if err := wanted.Append(w.Call, w.Step, w.Resource, w.Trace, w.Service, w.AgentID); err != nil {
			return nil, err
		}
	}
	around := metrics.Range{
		From: page[len(page)-1].time().Add(-reach),
		To:   moment.Earlier(now, page[0].time().Add(reach)).Add(time.Microsecond),
	}
	ctx = clickhouse.Context(ctx, clickhouse.WithExternalTable(wanted))
	if err := each(ctx, r, "history", nil, around.Args(), func(e *event) error {
		h.enter(e)
		return nil
	}); err != nil {
		return nil, fmt.Errorf("following unresolved writes: %w", err)
	}
	return doubts, nil
}

func (h *history) enter(e *event) {
	if e.ref == h.latest { // it is stored twice
		return
	}
	h.latest = e.ref
	// A retry under a fresh key does not tell what became of the write that it
	// repeats, but if it was applied, resending that one would apply it again.
	if e.FreshRetry {
		for _, d := range h.byStep[e.Step] {
			if e.since(d.last) <= h.window {
				d.key = 0
			}
		}
		delete(h.byStep, e.Step)
	}
	if e.Answers {
		h.settle(e, h.byAnswer, e.Call)
	}
	if e.ReadsBack {
		h.settle(e, h.byRead, e.Resource)
	}
	if e.ReadsBack || e.Applies {
		h.settle(e, h.bySuccess, e.Call)
		if _, wanted := h.confirmed[e.Resource]; wanted {
			h.confirmed[e.Resource] = e.ref
		}
	}
	if _, wanted := h.written[e.Trace]; wanted && e.Applies && e.Trace != 0 {
		h.settle(e, h.byTrace, e.Trace)
		h.written[e.Trace] = *e
	}
	if d := h.doubts[e.ref]; d != nil {
		h.open(d, e)
	}
	h.countRepeat(e)
}

func (h *history) settle(e *event, waiting map[uint64][]*doubt, key uint64) {
	for _, d := range waiting[key] {
		if d.settledBy == (ref{}) && e.since(d.last) <= h.lookBack {
			d.settledBy, d.settledByRead = e.ref, e.ReadsBack
		}
	}
	delete(waiting, key)
}

func (h *history) open(d *doubt, e *event) {
	d.uncertain, d.key, d.last = e.InDoubt, e.Key, e.ref
	// The same write sent again and refused, say with a 409, is not its own follow-up.
	if w := h.written[e.Trace]; e.since(w.ref) <= h.window && w.Call != e.Call {
		d.follows = w.ref
	}
	if seen := h.confirmed[e.Resource]; e.since(seen) <= h.lookBack {
		d.lastSeen = seen
	}
	wait := func(waiting map[uint64][]*doubt, key uint64) { waiting[key] = append(waiting[key], d) }
	if d.uncertain {
		h.repeats[e.Call] = d
		wait(h.byAnswer, e.Call)
		wait(h.byRead, e.Resource)
		wait(h.byStep, e.Step)
	} else {
		h.repeats[e.TraceStep] = d
		wait(h.bySuccess, e.Call)
		wait(h.byTrace, e.Trace)
	}
}

// countRepeat adds a failure to the doubt whose first attempt it is, or repeats.
func (h *history) countRepeat(e *event) {
	var d *doubt
	switch {
	case e.InDoubt:
		delete(h.repeats, e.TraceStep) // the step is now a doubt of the other kind
		d = h.repeats[e.Call]
	case e.Stalls:
		if d = h.repeats[e.TraceStep]; d != nil && e.since(d.follows) > h.window {
			return
		}
	}
	if d == nil || d.settledBy != (ref{}) || e.since(d.last) > h.window {
		return
	}
	if d.last = e.ref; e.Key != d.key {
		d.key = 0
	}
	if d.attempts++; d.attempts <= shownAttempts {
		d.shown = append(d.shown, e.ref)
	}
}
