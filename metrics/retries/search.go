package retries

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/agentvitals/agentvitals/internal/moment"
	"github.com/agentvitals/agentvitals/metrics"
)

const (
	// One search covers at most so long, and so many failures unless a minute has more.
	longestSearch = 24 * time.Hour
	largestSearch = 1_000_000
)

// A search is a run of time in which to look for unresolved writes. Whether a failure is one depends only on an
// attempt window before it and on the time allowed after it, so every search that holds the failure agrees on it.
type search struct {
	metrics.Filter
	over     metrics.Range
	failures uint64
	kinds    []UnresolvedKind // that its failures may be of
}

func (s search) args(more ...any) []any { return s.Args(s.over.Args(more...)...) }

// searches cuts the minutes that have failures into searches, newest first. The first has about firstSize failures,
// and each later one more. It leaves out the writes that their agents still have time to settle.
func (r *Reader) searches(
	ctx context.Context, f metrics.Filter, over metrics.Range, now time.Time, firstSize uint64,
) iter.Seq2[search, error] {
	over.To = moment.Earlier(over.To, now.Add(time.Microsecond-time.Duration(r.config.UnresolvedAfter)))
	return func(yield func(search, error) bool) {
		minutes, err := r.failingMinutes(ctx, f, over)
		if err != nil {
			yield(search{}, err)
			return
		}
		for size := firstSize; len(minutes) > 0; size = min(16*size, largestSearch) {
			s := search{Filter: f, over: metrics.Range{To: moment.Earlier(over.To, minutes[0].Start.Add(time.Minute))}}
			for s.take(minutes[0]); ; s.take(minutes[0]) {
				if minutes = minutes[1:]; len(minutes) == 0 || !s.hasRoomFor(minutes[0], size) {
					break
				}
			}
			if !yield(s, nil) {
				return
			}
		}
	}
}

// A failingMinute is how many failures that may be of each kind a minute has.
type failingMinute struct {
	Start   time.Time `ch:"start"`
	InDoubt uint64    `ch:"doubts"`
	Stalled uint64    `ch:"stalled"`
}

func (r *Reader) failingMinutes(ctx context.Context, f metrics.Filter, over metrics.Range) ([]failingMinute, error) {
	var minutes []failingMinute
	if err := each(ctx, r, "failing_minutes", nil, f.Args(over.Args()...), func(m *failingMinute) error {
		minutes = append(minutes, *m)
		return nil
	}); err != nil {
		return nil, fmt.Errorf("finding failed writes: %w", err)
	}
	slices.SortFunc(minutes, func(a, b failingMinute) int { return b.Start.Compare(a.Start) })
	return minutes, nil
}

func (s *search) hasRoomFor(m failingMinute, size uint64) bool {
	// Each shard reports a minute, and it must not be searched twice.
	return m.Start.Equal(s.over.From) ||
		(s.failures+m.InDoubt+m.Stalled <= size && s.over.To.Sub(m.Start) <= longestSearch)
}

func (s *search) take(m failingMinute) {
	s.over.From, s.failures = m.Start, s.failures+m.InDoubt+m.Stalled
	for kind, n := range map[UnresolvedKind]uint64{UncertainOutcome: m.InDoubt, UnfinishedTrace: m.Stalled} {
		if n > 0 && !slices.Contains(s.kinds, kind) {
			s.kinds = append(s.kinds, kind)
		}
	}
}

// A failure is the first attempt of an unresolved write.
type failure struct {
	ref
	metrics.AgentKey
	Call     uint64 `ch:"call"`
	Step     uint64 `ch:"step"`
	Resource uint64 `ch:"resource"`
	Trace    uint64 `ch:"trace"`
}

// newestFailures returns up to limit of those in a search that come after a cursor, newest first.
func (r *Reader) newestFailures(ctx context.Context, s search, after ref, limit int) (newest []failure, err error) {
	args := s.args(clickhouse.Named("limit", limit),
		clickhouse.Named("before_micros", after.Micros), clickhouse.Named("before_identity", after.Identity))
	for _, kind := range s.kinds {
		if err := each(ctx, r, "unresolved_page", kind, args, func(f *failure) error {
			newest = append(newest, *f)
			return nil
		}); err != nil {
			return nil, fmt.Errorf("finding unresolved writes: %w", err)
		}
	}
	slices.SortFunc(newest, func(a, b failure) int { return b.compare(a.ref) })
	return newest[:min(len(newest), limit)], nil
}
