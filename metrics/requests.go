package metrics

import (
	"context"
	"fmt"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/ext"
)

// Request is a stored request and what it counted as. It holds no secret.
type Request struct {
	AgentKey
	Time     time.Time `json:"time" ch:"time"`
	Identity uint64    `json:"-" ch:"identity"`

	RequestID  string  `json:"request_id" ch:"request_id"`
	TraceID    string  `json:"trace_id" ch:"trace_id"`
	Method     string  `json:"method" ch:"method"`
	Path       string  `json:"path" ch:"path"`
	Route      string  `json:"route" ch:"route"`
	Status     uint16  `json:"status" ch:"status"`
	DurationMS float64 `json:"duration_ms" ch:"duration_ms"`
	UserAgent  string  `json:"user_agent" ch:"user_agent"`
	Principal  string  `json:"principal" ch:"principal"`

	Replayed           bool    `json:"replayed" ch:"replayed"`
	RetryCount         uint32  `json:"retry_count" ch:"retry_count"`
	RetryAfter         float64 `json:"retry_after" ch:"retry_after"` // seconds
	ErrorCode          string  `json:"error_code" ch:"error_code"`
	ErrorCategory      string  `json:"error_category" ch:"error_category"`
	RateLimitRemaining string  `json:"ratelimit_remaining" ch:"ratelimit_remaining"`
	RateLimitReset     string  `json:"ratelimit_reset" ch:"ratelimit_reset"`

	// CountedAs names each count that the request is in.
	CountedAs []string `json:"counted_as" ch:"counted_as"`
}

// Cursor is a place in a list of requests. The zero value is its start.
type Cursor struct {
	Time     time.Time
	Identity uint64
}

// String returns the cursor in the form that ParseCursor reads.
func (c Cursor) String() string { return fmt.Sprintf("%d-%d", c.Time.UnixMicro(), c.Identity) }

// ParseCursor reads what String wrote. The empty text is the start.
func ParseCursor(text string) (c Cursor, err error) {
	if text == "" {
		return c, nil
	}
	var micros int64
	_, err = fmt.Sscanf(text, "%d-%d", &micros, &c.Identity)
	c.Time = time.UnixMicro(micros).UTC()
	return c, err
}

// RequestQuery asks for the requests behind a number.
type RequestQuery struct {
	Filter
	Range
	Only  Count
	After Cursor
	Limit int
}

// Requests returns a page of requests, newest first, and the cursor of the next page if there is one.
func (r *Reader) Requests(ctx context.Context, q RequestQuery) ([]Request, *Cursor, error) {
	if q.After.Time.IsZero() || q.After.Time.After(q.To) {
		q.After = Cursor{Time: q.To}
	}
	if end := Window(q.After.Time, 0).To; end.Before(q.To) {
		q.To = end
	}
	// Each minute found holds at least one request. The cursor's own minute comes
	// on top of the limit, since its requests may all be on earlier pages.
	minutes := `
		SELECT service, agent_id, start FROM matching WHERE start >= toStartOfMinute({before_time:DateTime64(6, 'UTC')})
		UNION ALL
		SELECT service, agent_id, start FROM matching WHERE start < toStartOfMinute({before_time:DateTime64(6, 'UTC')})
		ORDER BY start DESC LIMIT {limit:UInt32} WITH TIES`
	limit := q.Limit + 1
	requests, err := r.behind(ctx, q.Filter, q.Range, q.Only, q.After, limit, minutes, "LIMIT {limit:UInt32}")
	if err != nil || len(requests) < limit {
		return requests, nil, err
	}
	last := requests[q.Limit-1]
	return requests[:q.Limit], &Cursor{last.Time, last.Identity}, nil
}

// Evidence returns up to n of each agent's latest requests of one count, newest first.
func (r *Reader) Evidence(ctx context.Context, agents []AgentKey, over Range, only Count, n int) (map[AgentKey][]Request, error) {
	evidence := map[AgentKey][]Request{}
	if len(agents) == 0 {
		return evidence, nil
	}
	ctx, err := WithAgents(ctx, agents)
	if err != nil {
		return nil, err
	}
	const perAgent = "LIMIT {limit:UInt32} BY service, agent_id"
	requests, err := r.behind(ctx, Filter{}, over, only, Cursor{Time: over.To}, n,
		"SELECT * FROM matching WHERE (service, agent_id) GLOBAL IN marked ORDER BY start DESC "+perAgent, perAgent)
	for _, request := range requests {
		evidence[request.AgentKey] = append(evidence[request.AgentKey], request)
	}
	return evidence, err
}

// behind finds requests in two steps, so that it reads few of them: the counts
// say which minutes to look in, and minutesSQL chooses among those `matching`.
func (r *Reader) behind(ctx context.Context, f Filter, over Range, only Count, after Cursor, limit int, minutesSQL, limitSQL string) ([]Request, error) {
	args := f.Args(clickhouse.Named("only", only.String()), clickhouse.Named("limit", limit),
		clickhouse.Named("before_time", after.Time), clickhouse.Named("before_identity", after.Identity))
	var minutes []struct {
		AgentKey
		Start time.Time `ch:"start"`
	}
	if err := r.db.Select(ctx, &minutes, `
		WITH matching AS (
			SELECT service, agent_id, start FROM counts_1m FINAL
			WHERE start >= {from:DateTime('UTC')} AND start < {to:DateTime('UTC')} AND {only:Identifier} > 0 AND `+FilterSQL+`
		)`+minutesSQL, over.Args(args...)...); err != nil {
		return nil, fmt.Errorf("finding the minutes with %s: %w", only, err)
	}
	requests := []Request{}
	if len(minutes) == 0 {
		return requests, nil
	}

	wanted, err := ext.NewTable("wanted", ext.Column("service", "String"), ext.Column("agent_id", "String"), ext.Column("start", "DateTime('UTC')"))
	if err != nil {
		return nil, err
	}
	span := Window(minutes[0].Start, time.Minute)
	for _, m := range minutes {
		span = span.union(Window(m.Start, time.Minute))
		if err := wanted.Append(m.Service, m.AgentID, m.Start); err != nil {
			return nil, err
		}
	}
	ctx = clickhouse.Context(ctx, clickhouse.WithExternalTable(wanted))
	if err := r.db.Select(ctx, &requests, requestsSQL+limitSQL, span.Args(args...)...); err != nil {
		return nil, fmt.Errorf("reading the requests behind %s: %w", only, err)
	}
	return requests, nil
}
