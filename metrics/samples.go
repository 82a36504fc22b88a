package metrics

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/agentvitals/agentvitals/internal/store"
)

func (s Span) args(more ...any) []any {
	return append(more, clickhouse.Named("hours_from", s.HoursFrom), clickhouse.Named("minutes_from", s.MinutesFrom),
		clickhouse.Named("to", s.To.Add(time.Second-1).Truncate(time.Second))) // a DateTime has no fraction
}

// spanQuery is what the templates in sql/samples.sql take.
type spanQuery struct {
	Counts                 []Count
	Columns, Where, Packed string
}

const (
	ofMarkedAgents   = "requests > 0 AND (service, agent_id) GLOBAL IN marked"
	ofMarkedServices = "requests > 0 AND service GLOBAL IN (SELECT service FROM marked)"
)

// inDimension returns the query for those of the counts that are kept in a dimension.
func inDimension(d Dimension, counts []Count, where string) spanQuery {
	q := spanQuery{Where: where, Columns: d.String() + ".name AS names"}
	for _, c := range counts {
		if slices.Contains(d.Counts(), c) {
			q.Counts, q.Columns = append(q.Counts, c), q.Columns+fmt.Sprintf(", %s.%s AS each_%[2]s", d, c)
		}
	}
	return q
}

// A namedSample is a row of one operation, or of one agent of a principal.
type namedSample struct {
	Sample
	Name string `ch:"name"`
}

// A packedSample is one of what can be millions, so only
// the wanted counts travel, as a string of little-endian numbers.
type packedSample struct {
	namedSample
	Packed string `ch:"packed"`
}

func (s *packedSample) unpack(counts []Count) {
	var whole [4 * int(numCounts)]byte
	copy(whole[:], s.Packed)
	for i, c := range counts {
		s.Counts[c] = uint64(binary.LittleEndian.Uint32(whole[4*i:]))
	}
}

// split sets the sample's portions from some of its counts.
func (s *namedSample) split(counts ...Count) {
	s.Portions = s.Portions[:0]
	for _, c := range counts {
		if s.Counts[c] > 0 && s.Name != "" {
			s.Portions = append(s.Portions, Portion{c, s.Name, uint32(s.Counts[c])})
		}
	}
}

// AgentSamples streams some counts of some agents in time order, and then what each operation
// destroyed and confirmed, as samples that have only Portions. A sample is overwritten by the next.
func (r *Reader) AgentSamples(
	ctx context.Context, agents []AgentKey, span Span, counts []Count, visit func(*Sample),
) error {
	destroyed := false
	q := spanQuery{Counts: counts, Columns: strings.Join(Names(counts), ", "), Where: ofMarkedAgents}
	if err := eachMarked(ctx, r, agents, "agent_samples", q, span.args(), func(row *packedSample) {
		row.unpack(counts)
		destroyed = destroyed || row.Counts[DestructiveApplied] > 0
		visit(&row.Sample)
	}); err != nil || !destroyed {
		return err
	}
	split := append([]Count{DestructiveApplied, GuardedApplied, DestructiveRetries}, ofTokens...)
	q = inDimension(ByOperation, split, "destructive_applied + tokens_issued + confirmations > 0 AND "+ofMarkedAgents)
	return eachMarked(ctx, r, agents, "agent_portions", q, span.args(), func(row *packedSample) {
		row.unpack(q.Counts)
		row.split(split...)
		visit(&row.Sample)
	})
}

// PrincipalSamples streams some counts of some principals, which are given in place of
// agent ids, in time order. Only writes are kept by principal, so they stand for its requests.
func (r *Reader) PrincipalSamples(
	ctx context.Context, principals []AgentKey, span Span, counts []Count, visit func(*Sample),
) error {
	q := inDimension(ByPrincipal, counts, query("of_marked_principals", namesPerRow))
	return eachMarked(ctx, r, principals, "principal_samples", q, span.args(), func(s *packedSample) {
		s.unpack(q.Counts)
		s.Counts[Requests] = s.Counts[Writes]
		s.split(DestructiveApplied)
		visit(&s.Sample)
	})
}

// ServiceSamples streams some counts of some services in time order, and then their unattributed writes.
func (r *Reader) ServiceSamples(
	ctx context.Context, services []AgentKey, span Span, counts []Count, visit func(*Sample),
) error {
	columns := slices.Compact(slices.Sorted(
		slices.Values(append([]Count{Requests, ServerErrors, RateLimited}, counts...))))
	q := spanQuery{Columns: strings.Join(Names(columns), ", "), Where: ofMarkedServices, Packed: packedSums(counts...)}
	args := span.args(clickhouse.Named("one_in", FailingOneIn), clickhouse.Named("named", NamedFailures))
	if err := eachMarked(ctx, r, services, "service_samples", q, args, visit); err != nil {
		return err
	}
	return eachMarked(ctx, r, services, "unattributed_samples", nil, span.args(), visit)
}

// ofTokens are the counts that show whether an operation asks for a token.
var ofTokens = []Count{TokensIssued, Confirmations, UnconfirmedWrites}

// TokenHistory is how far before a span's minutes ServicePortions begins.
const TokenHistory = 7 * 24 * time.Hour

// ServicePortions streams, in time order, how each operation of some services was confirmed.
func (r *Reader) ServicePortions(ctx context.Context, services []AgentKey, span Span, visit func(*Sample)) error {
	if from := span.MinutesFrom.Add(-TokenHistory); from.After(span.HoursFrom) {
		span.HoursFrom = from
	}
	q := inDimension(ByOperation, ofTokens,
		"tokens_issued + confirmations + unconfirmed_writes > 0 AND "+ofMarkedServices)
	q.Packed = packedSums(q.Counts...)
	args := span.args(clickhouse.Named("limit", namesPerRow))
	return eachMarked(ctx, r, services, "service_portions", q, args, func(s *namedSample) {
		s.split(ofTokens...)
		visit(&s.Sample)
	})
}

// Summaries streams all counts of some agents over windows that end with the minute of at, in time order. Each sample
// covers what a window adds to the next shorter one, and starts no later than the first request in that.
func (r *Reader) Summaries(
	ctx context.Context, agents []AgentKey, at time.Time, windows []time.Duration, visit func(*Sample),
) error {
	edges := []uint32{uint32(Window(at, 0).To.Unix())}
	for _, length := range windows {
		edges = append(edges, uint32(Window(at, length).From.Unix()))
	}
	edges = slices.Compact(slices.Sorted(slices.Values(edges)))

	// Each stretch between two edges is read from the coarsest rows that fit in it.
	starts := map[string][]uint32{}
	for i, start := 1, edges[0]; i < len(edges); i++ {
		for start < edges[i] {
			for _, t := range slices.Backward(tiers()) {
				if step := uint32(t.step.Seconds()); start%step == 0 && start+step <= edges[i] {
					starts[t.table], start = append(starts[t.table], start), start+step
					break
				}
			}
		}
	}
	args, tables := []any{clickhouse.Named("edges", edges)}, []string{}
	for _, t := range tiers() {
		if starts[t.table] != nil {
			args, tables = append(args, clickhouse.Named(t.table, starts[t.table])), append(tables, t.table)
		}
	}
	return eachMarked(ctx, r, agents, "summaries", tables, args, visit)
}

// Steps returns at most how many samples each of some agents has in a span.
func (r *Reader) Steps(ctx context.Context, agents []AgentKey, span Span) (map[AgentKey]int, error) {
	type row struct {
		AgentKey
		Steps uint64 `ch:"steps"`
	}
	steps := map[AgentKey]int{}
	return steps, eachMarked(ctx, r, agents, "steps", nil, span.args(), func(r *row) {
		steps[r.AgentKey] = int(r.Steps)
	})
}

// BusyPrincipals visits those under which several agents have together applied at least so many destructive writes.
func (r *Reader) BusyPrincipals(
	ctx context.Context, services []string, over Range, least uint64, visit func(service, principal string, n uint64),
) error {
	if len(services) == 0 {
		return nil
	}
	type row struct {
		Service string `ch:"service"`
		Name    string `ch:"name"`
		Applied uint64 `ch:"applied"`
	}
	args := over.Args(clickhouse.Named("services", services), clickhouse.Named("least", least))
	return each(ctx, r, "busy_principals", ByPrincipal.sql(), args, func(r *row) {
		visit(r.Service, r.Name, r.Applied)
	})
}

// ChangedSince returns the agents whose counts from some time on have been written since a time of the database's
// clock.
func (r *Reader) ChangedSince(ctx context.Context, version, from time.Time) (changes []Change, err error) {
	type row struct {
		AgentKey
		Since time.Time `ch:"since"`
	}
	args := []any{clickhouse.Named("version", version), clickhouse.Named("from", from.Truncate(time.Second))}
	err = each(ctx, r, "changed_since", nil, args, func(r *row) {
		changes = append(changes, Change{AgentKey: r.AgentKey, Since: r.Since})
	})
	return changes, err
}

// eachMarked is each with agents as the table `marked`. With none it reads nothing.
func eachMarked[Row any](
	ctx context.Context, r *Reader, agents []AgentKey, name string, data any, args []any, visit func(*Row),
) error {
	if len(agents) == 0 {
		return nil
	}
	ctx, err := WithAgents(ctx, agents)
	if err != nil {
		return err
	}
	return each(ctx, r, name, data, args, visit)
}

// each streams the rows of a query in sql/.
func each[Row any](ctx context.Context, r *Reader, name string, data any, args []any, visit func(*Row)) error {
	if err := store.Each(ctx, r.db, query(name, data), args, func(row *Row) error {
		visit(row)
		return nil
	}); err != nil {
		return fmt.Errorf("reading %s: %w", strings.ReplaceAll(name, "_", " "), err)
	}
	return nil
}
