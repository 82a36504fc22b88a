package metrics

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/ext"
)

// Attempt is one request in short: what it asked, and how that ended.
type Attempt struct {
	Time      time.Time `json:"time" ch:"time"`
	RequestID string    `json:"request_id" ch:"request_id"`

	// Method, Path and Route may be empty if the log names the operation.
	Method    string `json:"method" ch:"method"`
	Path      string `json:"path" ch:"path"`
	Route     string `json:"route" ch:"route"`
	Operation string `json:"operation" ch:"operation"`
	Target    string `json:"target" ch:"target"`

	Outcome    string `json:"outcome" ch:"outcome"`
	Status     uint16 `json:"status" ch:"status"` // 0 for no response, or if the log gives only the outcome
	ErrorCode  string `json:"error_code" ch:"error_code"`
	RetryCount uint32 `json:"retry_count" ch:"retry_count"`
}

// String returns what was asked: "DELETE /projects/7" or, if the operation has a name, "deleteProject /projects/7".
func (a Attempt) String() string {
	verb := a.Operation
	if verb == a.Method+" "+a.Route {
		verb = a.Method
	}
	return strings.TrimSpace(verb + " " + a.Target)
}

// Succeeded reports whether that is the outcome.
func (a Attempt) Succeeded() bool { return a.Outcome == "succeeded" }

// Ending returns the status, or the outcome where there is none.
func (a Attempt) Ending() string {
	switch {
	case a.Status != 0:
		return strconv.Itoa(int(a.Status))
	case a.Outcome == "uncertain" && a.Method != "":
		return "no response"
	default:
		return a.Outcome
	}
}

// Request is a stored request and what it counted as. It holds no secret.
type Request struct {
	AgentKey
	Attempt
	Identity uint64 `json:"-" ch:"identity"`

	Effect     string  `json:"effect" ch:"effect"`
	BodyBytes  *uint64 `json:"body_bytes" ch:"body_bytes"` // nil if the log does not say
	TraceID    string  `json:"trace_id" ch:"trace_id"`
	DurationMS float64 `json:"duration_ms" ch:"duration_ms"`
	UserAgent  string  `json:"user_agent" ch:"user_agent"`
	Principal  string  `json:"principal" ch:"principal"`

	Replayed           bool    `json:"replayed" ch:"replayed"`
	RetryAfter         float64 `json:"retry_after" ch:"retry_after"` // seconds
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
	Match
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
	find := r.findByCounts
	if q.Match != (Match{}) {
		find = r.findByScan
	}
	requests, err := find(ctx, q, q.Limit+1)
	if err != nil || len(requests) <= q.Limit {
		return requests, nil, err
	}
	last := requests[q.Limit-1]
	return requests[:q.Limit], &Cursor{last.Time, last.Identity}, nil
}

func (r *Reader) findByCounts(ctx context.Context, q RequestQuery, limit int) ([]Request, error) {
	search := requestSearch{Filter: q.Filter, over: q.Range, Only: sqlCount{q.Only}, after: q.After, limit: limit}
	// A page of common requests is filled by the last few minutes.
	if recent := Window(q.To, 20*time.Minute); q.AgentID == "" && q.To.Sub(q.From) > 4*time.Hour {
		search.over.From = recent.From
		if requests, err := r.findIn(ctx, search); err != nil || len(requests) == limit {
			return requests, err
		}
		search.over = q.Range
	}
	return r.findIn(ctx, search)
}

func (r *Reader) findIn(ctx context.Context, search requestSearch) ([]Request, error) {
	minutes, err := r.minutesWith(ctx, search)
	if err != nil {
		return nil, err
	}
	// The counts say how few minutes fill the page. They promise too much where requests have been lost.
	enough := search.enough(minutes)
	requests, err := r.requestsIn(ctx, search, enough)
	if err == nil && len(requests) < search.limit && len(enough) < len(minutes) {
		return r.requestsIn(ctx, search, minutes)
	}
	return requests, err
}

// A requestSearch finds requests in steps, so that it reads few of them: the counts say which minutes to
// look in, those give the identities of the newest, and only these are read in full. Templates see it.
type requestSearch struct {
	Filter
	Only sqlCount
	// PerAgent applies the limit to each agent in `asked`, within its own range.
	PerAgent bool

	over  Range
	after Cursor
	limit int
}

func (s requestSearch) args(over Range) []any {
	return over.Args(s.Args(clickhouse.Named("limit", s.limit),
		clickhouse.Named("before_time", s.after.Time), clickhouse.Named("before_identity", s.after.Identity))...)
}

// A place is a minute of one agent, with how many of its requests match, or with the identity of one.
type place struct {
	AgentKey
	Start    time.Time `ch:"start"`
	Requests uint32    `ch:"matching"`
	Identity uint64    `ch:"identity"`
}

// minutesWith returns minutes that hold all the requests that are wanted, newest first.
func (r *Reader) minutesWith(ctx context.Context, s requestSearch) (minutes []place, err error) {
	if err := r.db.Select(ctx, &minutes, query("request_minutes", s), s.args(s.over)...); err != nil {
		return nil, fmt.Errorf("finding the minutes with %s: %w", s.Only, err)
	}
	return minutes, nil
}

// enough cuts minutes after the one that reaches the limit. The cursor's own minute
// does not count towards it, since its requests may all be on earlier pages.
func (s requestSearch) enough(minutes []place) []place {
	found := 0
	for i, m := range minutes {
		if found >= s.limit && m.Start.Before(minutes[i-1].Start) {
			return minutes[:i]
		}
		if !m.Start.Add(time.Minute).After(s.after.Time) {
			found += int(m.Requests)
		}
	}
	return minutes
}

func (r *Reader) requestsIn(ctx context.Context, s requestSearch, minutes []place) ([]Request, error) {
	requests := []Request{}
	if len(minutes) == 0 {
		return requests, nil
	}
	var page []place
	if err := r.selectAmong(ctx, &page, "request_page", s, minutes); err != nil || len(page) == 0 {
		return requests, err
	}
	err := r.selectAmong(ctx, &requests, "requests", s, page)
	return requests, err
}

// selectAmong runs a query with places as the table `wanted`.
func (r *Reader) selectAmong(ctx context.Context, into any, name string, s requestSearch, places []place) error {
	wanted, err := ext.NewTable("wanted", ext.Column("service", "String"), ext.Column("agent_id", "String"),
		ext.Column("start", "DateTime('UTC')"), ext.Column("identity", "UInt64"))
	if err != nil {
		return err
	}
	span := Window(places[0].Start, time.Minute)
	for _, p := range places {
		span = span.union(Window(p.Start, time.Minute))
		if err := wanted.Append(p.Service, p.AgentID, p.Start, p.Identity); err != nil {
			return err
		}
	}
	ctx = clickhouse.Context(ctx, clickhouse.WithExternalTable(wanted))
	if err := r.db.Select(ctx, into, query(name, s), s.args(span)...); err != nil {
		return fmt.Errorf("reading the requests behind %s: %w", s.Only, err)
	}
	return nil
}
