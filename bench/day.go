package main

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/agentvitals/agentvitals/internal/store"
	"github.com/agentvitals/agentvitals/simulate"
)

// storeDay fills the database from the start of an hour to about now, and
// returns where it stopped. The first hour goes through the service. The others
// are copies of it with their own hashes, which takes minutes less.
func storeDay(ctx context.Context, r *rig, db *store.DB, fleet simulate.Fleet, start time.Time) (time.Time, error) {
	if err := storeFirstHour(ctx, r, db, fleet, start); err != nil {
		return start, err
	}
	until := start.Add(time.Hour)
	for hour := 1; time.Since(until) > time.Minute; hour++ {
		if until = until.Add(time.Hour); until.After(time.Now()) {
			until = time.Now().Truncate(time.Minute)
		}
		if err := copyHour(ctx, db, start, hour, until); err != nil {
			return start, err
		}
		if until.Minute() != 0 {
			break
		}
	}
	err := await(ctx, "the merges have settled", 5*time.Second, func() (bool, error) {
		var merges uint64
		err := db.QueryRow(ctx, "SELECT count() FROM system.merges").Scan(&merges)
		return merges == 0, err
	})
	return until, err
}

func storeFirstHour(ctx context.Context, r *rig, db *store.DB, fleet simulate.Fleet, start time.Time) error {
	s, err := r.serve(ctx)
	if err != nil {
		return err
	}
	defer s.stop()
	sent := 0
	for body := range fleet.Bodies(start, start.Add(time.Hour), 50_000) {
		if _, err := s.must(ctx, http.MethodPost, "/v1/requests", "", body); err != nil {
			return err
		}
		sent += strings.Count(string(body), "\n")
	}
	return awaitCounts(ctx, db, sent)
}

// copyHour copies the first hour's requests and counts some hours on, as far as until.
// The rows for a last, partial ten minutes and hour are put right by the first refresh of each agent.
func copyHour(ctx context.Context, db *store.DB, start time.Time, hours int, until time.Time) error {
	own := func(column string) string {
		return fmt.Sprintf("if(%s = 0, 0, bitXor(%[1]s, %d)) AS %[1]s", column, hours)
	}
	from := func(table, column, replacements string) string {
		return fmt.Sprintf(`INSERT INTO %[1]s SELECT * REPLACE (%[2]s + INTERVAL %[3]d HOUR AS %[2]s %[4]s)
			FROM (SELECT * FROM %[1]s FINAL WHERE %[2]s < toDateTime(%[5]d)) SETTINGS max_insert_threads = 1, min_insert_block_size_rows = 500000`,
			table, column, hours, replacements, min(start.Add(time.Hour).Unix(),
				until.Add(-time.Duration(hours)*time.Hour).Unix()))
	}
	for _, statement := range []string{
		from("requests", "time", ", "+strings.Join([]string{
			own("identity"), own("body_hash"), own("token_issued"), own("confirmation_token"), own("idempotency_key"),
		}, ", ")),
		from("counts_1m", "start", fmt.Sprintf(", arrayMap(ids -> arrayMap(id -> bitXor(id, %d), ids), "+
			"judged.identities) AS `judged.identities`", hours)),
		from("counts_10m", "start", ""),
		from("counts_1h", "start", ""),
		fmt.Sprintf("INSERT INTO lifetimes SELECT * REPLACE (toDateTime64(%d, 6, 'UTC') AS last_request, "+
			"toDateTime64(%[1]d, 6, 'UTC') AS last_heard) FROM lifetimes FINAL", until.Unix()-1),
	} {
		if err := db.Exec(ctx, statement); err != nil {
			return fmt.Errorf("copying hour %d: %w", hours, err)
		}
	}
	return nil
}
