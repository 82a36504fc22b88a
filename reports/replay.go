package reports

import (
	"context"
	_ "embed" // for the query
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/internal/store"
	"github.com/agentvitals/agentvitals/metrics"
)

//go:embed sql/service_minutes.sql
var serviceMinutesSQL string

const (
	// replayBatch is how many agents are replayed together. Each holds a day of minutes in memory.
	replayBatch = 1000
	// replayChunk is how much time one query sorts.
	replayChunk = 12 * time.Hour
)

// A replay applies the rules to each minute of the week.
type replay struct {
	*draft
	// From hoursFrom, hours are read for the baseline of runaway_loop. From minutesFrom, minutes fill the windows.
	// The first minute judged is the last before the week, which tells what was already wrong when it began.
	hoursFrom, minutesFrom, judgeFrom time.Time

	agents  []metrics.AgentKey
	traffic []serviceMinute // in time order
}

// A serviceMinute is what the rules know of all of a service's agents together.
type serviceMinute struct {
	Service               string    `ch:"service"`
	Start                 time.Time `ch:"start"`
	Requests              uint64    `ch:"requests"`
	TokensIssued          uint64    `ch:"tokens_issued"`
	WithTokenIssued       uint64    `ch:"with_token_issued"`
	WithConfirmationToken uint64    `ch:"with_confirmation_token"`
	WithIdempotencyKey    uint64    `ch:"with_idempotency_key"`
}

func (m *serviceMinute) point() *metrics.Point {
	return &metrics.Point{AgentKey: metrics.AgentKey{Service: m.Service}, Start: m.Start, Counts: metrics.Counts{
		metrics.Requests: m.Requests, metrics.TokensIssued: m.TokensIssued, metrics.WithTokenIssued: m.WithTokenIssued,
		metrics.WithConfirmationToken: m.WithConfirmationToken, metrics.WithIdempotencyKey: m.WithIdempotencyKey,
	}}
}

func (d *draft) newReplay(ctx context.Context) (*replay, error) {
	r := &replay{draft: d, judgeFrom: d.over.From.Add(-time.Minute)}
	r.minutesFrom = r.judgeFrom.Add(-time.Duration(slices.Max(d.config.WindowLengths()))).Truncate(time.Hour)
	r.hoursFrom = r.minutesFrom
	for _, life := range d.lifetimes {
		if life.FirstRequest.Before(d.over.To) && !life.LastRequest.Before(r.minutesFrom) {
			loop := d.config.PolicyFor(life.AgentKey).Rules.RunawayLoop
			r.hoursFrom = earlier(r.hoursFrom, r.judgeFrom.Add(-time.Duration(loop.Baseline+loop.BaselineGap)).Truncate(time.Hour))
			r.agents = append(r.agents, life.AgentKey)
		}
	}
	// The week before tells of a service that had fallen silent by the start of this one.
	seen := metrics.Range{From: earlier(r.minutesFrom, d.Week.Previous().From.UTC()), To: d.over.To}
	if err := store.Each(ctx, d.DB, serviceMinutesSQL, seen.Args(d.Args()...), func(m *serviceMinute) error {
		r.traffic = append(r.traffic, *m)
		return nil
	}); err != nil {
		return nil, fmt.Errorf("reading the traffic of services: %w", err)
	}
	return r, nil
}

// run returns the alerts that were open in the week.
func (r *replay) run(ctx context.Context) ([]alerts.Alert, error) {
	var all []alerts.Alert
	for first := 0; first == 0 || first < len(r.agents); first += replayBatch {
		found, err := r.runBatch(ctx, r.agents[first:min(first+replayBatch, len(r.agents))])
		if err != nil {
			return nil, fmt.Errorf("replaying the week: %w", err)
		}
		// Each batch finds the alerts about whole services.
		all = append(all, keep(found, func(a alerts.Alert) bool { return a.AgentID != "" || (first == 0 && !r.report.forVendor()) })...)
	}
	return all, nil
}

func (r *replay) runBatch(ctx context.Context, agents []metrics.AgentKey) ([]alerts.Alert, error) {
	backtest, err := r.Monitor.NewBacktest(ctx, r.Service, r.judgeFrom)
	if err != nil {
		return nil, err
	}
	traffic := r.traffic
	addTraffic := func(upTo time.Time) error {
		for ; len(traffic) > 0 && !traffic[0].Start.After(upTo); traffic = traffic[1:] {
			if err := backtest.AddService(traffic[0].point()); err != nil {
				return err
			}
		}
		return nil
	}
	add := func(p *metrics.Point) error {
		if err := addTraffic(p.Start); err != nil {
			return err
		}
		return backtest.AddAgent(p)
	}
	if err := r.stream(ctx, "counts_1h", "destructive_writes", agents, metrics.Range{From: r.hoursFrom, To: r.minutesFrom}, add); err != nil {
		return nil, err
	}
	for from := r.minutesFrom; from.Before(r.over.To); from = from.Add(replayChunk) {
		if err := r.stream(ctx, "counts_1m", "requests", agents, metrics.Range{From: from, To: earlier(from.Add(replayChunk), r.over.To)}, add); err != nil {
			return nil, err
		}
	}
	if err := addTraffic(r.over.To); err != nil {
		return nil, err
	}
	return backtest.Finish(r.over.To.Add(-time.Minute)), nil
}

// stream visits, in time order, the agents' rows of a table in which one count is above zero.
//
// There are millions, and the driver's cost is by the column. So a row's counts
// travel as one string of little-endian numbers, without its trailing zero bytes.
func (r *replay) stream(ctx context.Context, table, count string, agents []metrics.AgentKey, over metrics.Range, visit func(*metrics.Point) error) error {
	if len(agents) == 0 {
		return nil
	}
	ctx, err := metrics.WithAgents(ctx, agents)
	if err != nil {
		return err
	}
	var point metrics.Point
	counts := alerts.JudgedCounts()
	rows, err := r.DB.Query(ctx, `
		SELECT service, agent_id, start, reinterpretAsString([`+strings.Join(metrics.Names(counts), ", ")+`])
		FROM `+table+` FINAL
		WHERE start >= {from:DateTime('UTC')} AND start < {to:DateTime('UTC')} AND (service, agent_id) GLOBAL IN marked AND `+count+` > 0
		ORDER BY start`, over.Args()...)
	if err != nil {
		return err
	}
	defer rows.Close()
	var packed string
	unpacked := make([]byte, 4*len(counts))
	for into := []any{&point.Service, &point.AgentID, &point.Start, &packed}; rows.Next(); {
		if err := rows.Scan(into...); err != nil {
			return err
		}
		clear(unpacked[copy(unpacked, packed):])
		for i, count := range counts {
			point.Counts[count] = uint64(binary.LittleEndian.Uint32(unpacked[4*i:]))
		}
		if err := visit(&point); err != nil {
			return err
		}
	}
	return rows.Err()
}
