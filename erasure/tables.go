package erasure

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
)

// A table that has the columns service and agent_id is covered by having them. These are the others.
var unkeyed = []string{
	"changes",                    // is kept: it records the erasure
	"marks", "outbox", "reports", // each has a step of its own
	"unstored_lines",                                                            // by service
	"evaluations", "goose_db_version", "hash_key", "instances", "report_events", // name nobody
}

// principalsColumn breaks an agent's counts down by principal.
const principalsColumn = "principals.name"

// nameColumns are those that erasure knows to hold the names of agents and principals.
var nameColumns = []string{"agent_id", "sent_agent_id", "principal", principalsColumn}

type table struct {
	Name   string `ch:"name"`
	Merges bool   `ch:"merges"` // rows with one key are one row
	// Columns are those that store text.
	Columns []string `ch:"columns"`
}

// tables reads the schema. Requests come first, since all else is made from them, and
// lifetimes next, since an agent that has none is not judged on what is left of its counts.
func (e Eraser) tables(ctx context.Context) (all []table, err error) {
	shards, err := e.DB.Shards(ctx)
	if err == nil {
		err = shards[0].Select(ctx, &all, `
			SELECT t.name AS name, toBool(match(any(t.engine), 'Replacing|Aggregating')) AS merges,
			       groupArrayIf(c.name, c.type LIKE '%String%' AND c.default_kind != 'ALIAS') AS columns
			FROM system.tables AS t INNER JOIN system.columns AS c ON c.database = t.database AND c.table = t.name
			WHERE t.database = currentDatabase() AND c.database = currentDatabase() AND t.engine LIKE '%MergeTree'
			GROUP BY name ORDER BY name != 'requests', name != 'lifetimes', name`)
	}
	if err != nil {
		return nil, fmt.Errorf("listing the tables: %w", err)
	}
	return all, nil
}

// rowsOf returns the condition for the rows that are to go, or "".
func (t table) rowsOf(s Subject) string {
	if t.Name == "changes" {
		return ""
	}
	return s.rowsIn(t.Columns)
}

// uncovered returns the table, or those of its columns, that may hold names which erasure would not find.
func (t table) uncovered() (names []string) {
	if slices.Contains(unkeyed, t.Name) {
		return nil
	}
	if !slices.Contains(t.Columns, "service") || !slices.Contains(t.Columns, "agent_id") {
		return []string{t.Name}
	}
	aboutSomeone := regexp.MustCompile(`(?i)agent_?id|agents|principal`)
	for _, column := range t.Columns {
		if aboutSomeone.MatchString(column) && !slices.Contains(nameColumns, column) {
			names = append(names, t.Name+"."+column)
		}
	}
	return names
}

// patience takes the place of the driver's timeout, since a mutation rewrites every part that it touches.
const patience = 24 * time.Hour

// alter runs a mutation on each shard, and waits for it. Unlike DELETE FROM, it leaves no row on disk.
func (e Eraser) alter(ctx context.Context, s Subject, table, command string) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	ctx = clickhouse.Context(ctx, clickhouse.WithSettings(clickhouse.Settings{
		"mutations_sync": 2, "allow_nondeterministic_mutations": 1,
	}))
	var args []any
	if strings.Contains(command, ":String}") { // the driver refuses parameters that have no place
		args = s.args()
	}
	if err := e.DB.AlterEachShard(ctx, table, command, args...); err != nil {
		return fmt.Errorf("erasing from %s: %w", table, err)
	}
	return nil
}
