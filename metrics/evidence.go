package metrics

import (
	"cmp"
	"context"
	"slices"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/ext"
)

// Inquiry asks for the requests of one count in a range: an agent's, a principal's or, with neither, a service's.
type Inquiry struct {
	AgentKey
	Principal string
	Only      Count
	Range
}

// Evidence returns up to n of the latest requests for each inquiry, newest first.
func (r *Reader) Evidence(ctx context.Context, inquiries []Inquiry, n int) ([][]Request, error) {
	// One search serves many agents, each with a range of its own, but each only once.
	type search struct {
		only  Count
		round int
	}
	type asker struct {
		AgentKey
		only Count
	}
	answers, searches, rounds := make([][]Request, len(inquiries)), map[search]map[AgentKey]int{}, map[asker]int{}
	for i, q := range inquiries {
		if q.AgentID == "" {
			var err error
			page := RequestQuery{Filter: Filter{Service: q.Service}, Range: q.Range, Only: q.Only, Limit: n}
			page.Principal = q.Principal
			if answers[i], _, err = r.Requests(ctx, page); err != nil {
				return nil, err
			}
			continue
		}
		s := search{q.Only, rounds[asker{q.AgentKey, q.Only}]}
		if rounds[asker{q.AgentKey, q.Only}]++; searches[s] == nil {
			searches[s] = map[AgentKey]int{}
		}
		searches[s][q.AgentKey] = i
	}
	for s, places := range searches {
		requests, err := r.latestOfEach(ctx, inquiries, places, s.only, n)
		if err != nil {
			return nil, err
		}
		for _, request := range requests {
			answers[places[request.AgentKey]] = append(answers[places[request.AgentKey]], request)
		}
	}
	return answers, nil
}

// latestOfEach answers the inquiries at some places.
func (r *Reader) latestOfEach(
	ctx context.Context, inquiries []Inquiry, places map[AgentKey]int, only Count, n int,
) ([]Request, error) {
	asked, err := ext.NewTable("asked", ext.Column("service", "String"), ext.Column("agent_id", "String"),
		ext.Column("since", "DateTime('UTC')"), ext.Column("until", "DateTime('UTC')"))
	if err != nil {
		return nil, err
	}
	var all Range
	for _, i := range places {
		q := inquiries[i]
		if err := asked.Append(q.Service, q.AgentID, q.From, q.To); err != nil {
			return nil, err
		}
		all = q.union(cmp.Or(all, q.Range))
	}
	search := requestSearch{over: all, Only: sqlCount{only}, after: Cursor{Time: all.To}, limit: n, PerAgent: true}
	minutes, err := r.minutesWith(clickhouse.Context(ctx, clickhouse.WithExternalTable(asked)), search)
	if err != nil {
		return nil, err
	}
	return r.requestsIn(ctx, search, minutes)
}

// Operations returns, for each inquiry about an agent, up to n operations that hold
// most of its count. It is empty for a count that is not kept by operation.
func (r *Reader) Operations(ctx context.Context, inquiries []Inquiry, n int) ([][]Portion, error) {
	groups := map[Inquiry]map[AgentKey][]int{}
	for i, q := range inquiries {
		if alike := (Inquiry{Only: q.Only, Range: q.Range}); q.AgentID != "" &&
			slices.Contains(ByOperation.Counts(), q.Only) {
			if groups[alike] == nil {
				groups[alike] = map[AgentKey][]int{}
			}
			groups[alike][q.AgentKey] = append(groups[alike][q.AgentKey], i)
		}
	}
	answers := make([][]Portion, len(inquiries))
	for alike, places := range groups {
		var agents []AgentKey
		for agent := range places {
			agents = append(agents, agent)
		}
		data := sqlDimension{Dimension: ByOperation, Counts: []sqlCount{{alike.Only}}}
		type row struct {
			AgentKey
			Name string `ch:"name"`
			N    uint64 `ch:"n"`
		}
		if err := eachMarked(ctx, r, agents, "operations_of", data, alike.Args(clickhouse.Named("limit", n)),
			func(r *row) {
				for _, i := range places[r.AgentKey] {
					answers[i] = append(answers[i], Portion{alike.Only, r.Name, uint32(r.N)})
				}
			}); err != nil {
			return nil, err
		}
	}
	return answers, nil
}
