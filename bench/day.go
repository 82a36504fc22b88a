package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/agentvitals/agentvitals/internal/moment"
	"github.com/agentvitals/agentvitals/internal/store"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/simulate"
)

// storeDay fills the database from a day ago to about now, and returns the fleet and where it stopped. The first
// hour goes through the service. The others are copies of it with their own hashes, which takes minutes less.
func storeDay(ctx context.Context, r *rig, db *store.DB, agents int) (simulate.Fleet, time.Time, error) {
	var start, until time.Time
	err := db.QueryRow(ctx, "SELECT toStartOfHour(min(start)), max(start) + 60 FROM counts_1m").
		Scan(&start, &until)
	isNew := start.Unix() == 0
	if isNew {
		start = time.Now().Add(-24 * time.Hour).Truncate(time.Hour)
	}
	fleet := simulate.Load(1, agents, rate, start)
	if err == nil && isNew {
		until, err = start.Add(time.Hour), storeFirstHour(ctx, r, db, fleet, start)
	}
	for err == nil && time.Since(until) > time.Minute {
		next := metrics.Range{From: until, To: until.Truncate(time.Hour).Add(time.Hour)}
		next.To = moment.Earlier(next.To, time.Now().Truncate(time.Minute))
		until, err = next.To, copyFirstHour(ctx, db, start, next)
	}
	if err != nil {
		return fleet, until, err
	}
	return fleet, until, await(ctx, "the merges have settled", time.Second, func() (bool, error) {
		var merges uint64
		err := db.QueryRow(ctx, "SELECT count() FROM system.merges").Scan(&merges)
		return merges == 0, err
	})
}

func storeFirstHour(ctx context.Context, r *rig, db *store.DB, fleet simulate.Fleet, start time.Time) error {
	s, err := r.serve(ctx)
	if err != nil {
		return err
	}
	defer s.stop()
	sent := 0
	for body := range fleet.Bodies(start, start.Add(time.Hour), 50_000) {
		if err := s.post(ctx, body); err != nil {
			return err
		}
		sent += strings.Count(string(body), "\n")
	}
	return awaitCounts(ctx, db, sent)
}

// copyFirstHour fills a range within a later hour with the first one's requests and counts.
// The rows for a last, partial ten minutes and hour are put right by the first refresh of each agent.
func copyFirstHour(ctx context.Context, db *store.DB, start time.Time, into metrics.Range) error {
	hours := int64(into.From.Sub(start) / time.Hour)
	own := func(column string) string {
		return fmt.Sprintf("if(%s = 0, 0, bitXor(%[1]s, %d)) AS %[1]s", column, hours)
	}
	from := func(table, column, replacements string) string {
		return fmt.Sprintf(`INSERT INTO %[1]s SELECT * REPLACE (%[2]s + INTERVAL %[3]d HOUR AS %[2]s %[4]s)
			FROM (SELECT * FROM %[1]s WHERE %[2]s >= toDateTime64(%[5]d, 6) AND %[2]s < toDateTime64(%[6]d, 6))
			SETTINGS max_insert_threads = 1, min_insert_block_size_bytes = 150000000`,
			table, column, hours, replacements, into.From.Unix()-3600*hours, into.To.Unix()-3600*hours)
	}
	for _, statement := range []string{
		from("requests", "time", ", "+strings.Join([]string{
			own("identity"), own("body_hash"), own("token_issued"), own("confirmation_token"), own("idempotency_key"),
		}, ", ")),
		from("counts_10m", "start", ""),
		from("counts_1h", "start", ""),
		from("counts_1m", "start", fmt.Sprintf(", arrayMap(ids -> arrayMap(id -> bitXor(id, %d), ids), "+
			"judged.identities) AS `judged.identities`", hours)),
		fmt.Sprintf("INSERT INTO lifetimes SELECT * REPLACE (toDateTime64(%d, 6, 'UTC') AS last_request, "+
			"toDateTime64(%[1]d, 6, 'UTC') AS last_heard) FROM lifetimes FINAL", into.To.Unix()-1),
	} {
		if err := db.Exec(ctx, statement); err != nil {
			return fmt.Errorf("copying hour %d: %w", hours, err)
		}
	}
	return nil
}
