package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/agentvitals/agentvitals/dashboards"
	"github.com/agentvitals/agentvitals/internal/engine"
	"github.com/agentvitals/agentvitals/internal/store"
	"github.com/agentvitals/agentvitals/metrics"
)

const (
	// database is the one that every contender writes to, in turn.
	database       = "bench"
	readerPassword = "only-for-the-benchmark"
)

// A rig is an engine with the default settings, which the bench can look into while contenders write to it.
type rig struct {
	*bench
	engine *engine.Engine
}

// withRig starts an engine for do. Its files are removed afterwards, unless keep names a directory for them.
func (b *bench) withRig(ctx context.Context, keep string, do func(*rig) error) (err error) {
	dir := keep
	if keep == "" {
		if dir, err = os.MkdirTemp(b.dir, "engine-"); err != nil {
			return err
		}
		defer os.RemoveAll(dir)
	}
	e, err := engine.Start(ctx, engine.Options{
		Dir: dir, Log: slog.Default(),
		Reader: &engine.Reader{Name: dashboards.User, Password: readerPassword, Grants: dashboards.Grants(database)},
	})
	if err != nil {
		return err
	}
	defer e.Stop()
	return do(&rig{b, e})
}

// withDatabase gives do a database with the product's schema.
func (r *rig) withDatabase(ctx context.Context, do func(*store.DB) error) error {
	db, err := store.Open(ctx, r.engine.Target(database))
	if err != nil {
		return err
	}
	defer db.Close()
	if err := db.Migrate(ctx, metrics.Views()...); err != nil {
		return err
	}
	return do(db)
}

// withScratchDatabase drops it afterwards.
func (r *rig) withScratchDatabase(ctx context.Context, do func(*store.DB) error) error {
	return r.withDatabase(ctx, func(db *store.DB) error {
		return errors.Join(do(db), db.Exec(ctx, "DROP DATABASE "+database+" SYNC"))
	})
}

// serve runs agentvitals on the rig's engine. Unless args say otherwise, it acknowledges as it does with its own.
func (r *rig) serve(ctx context.Context, args ...string) (*server, error) {
	url := fmt.Sprintf("clickhouse://%s:%s@%s/%s", engine.User, r.engine.Password(), r.engine.Address(), database)
	return r.start(ctx, productProgram, func(address, dir string) []string {
		return append([]string{
			"serve", "--listen", address, "--data-dir", dir, "--clickhouse-url", url, "--acknowledge", "spool",
		}, args...)
	})
}

// awaitCounts returns once all is stored and no mark is left, and checks the total that the counts then give.
func awaitCounts(ctx context.Context, db *store.DB, want int) error {
	if err := await(ctx, "every count is visible", 100*time.Millisecond, func() (bool, error) {
		var stored, pending uint64
		if err := db.QueryRow(ctx, "SELECT count() FROM requests").Scan(&stored); stored < uint64(want) {
			return false, err
		}
		err := db.QueryRow(ctx, "SELECT count() FROM (SELECT max(version) AS latest FROM marks GROUP BY id) WHERE "+
			"latest % 2 = 1").Scan(&pending)
		return pending == 0, err
	}); err != nil {
		return err
	}
	services, err := metrics.NewReader(db).
		ServiceTotals(ctx, "", metrics.Window(time.Now().Add(time.Hour), 72*time.Hour))
	counted := 0
	for _, counts := range services {
		counted += int(counts[metrics.Requests])
	}
	return errors.Join(err, isAll(counted, want, "counted"))
}

func isAll(got, want int, what string) error {
	if got != want {
		return fmt.Errorf("%d of %d are %s", got, want, what)
	}
	return nil
}
