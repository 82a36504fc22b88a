package store

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
)

// IsAboutTheData reports whether ClickHouse refused a query for what it read or how much, so that a query
// over other rows may succeed. An error of the connection, the disk, the schema or the cluster is not.
func IsAboutTheData(err error) bool {
	aboutTheServer := []int32{
		60, 81, // no such table or database
		164, 497, 516, // not allowed
		202, 252, // too many queries, or parts
		209, 210, 279, // a shard is out of reach
		242, 243, // read-only, or full
		285, 286, 319, 999, // replication
		394, // cancelled
	}
	exception, ok := errors.AsType[*clickhouse.Exception](err)
	return ok && !slices.Contains(aboutTheServer, exception.Code)
}

// IsDenied reports whether the user lacks a grant.
func IsDenied(err error) bool {
	const accessDenied = 497
	exception, ok := errors.AsType[*clickhouse.Exception](err)
	return ok && exception.Code == accessDenied
}

// Days returns the days for which each of some tables has rows, in order.
func (db *DB) Days(ctx context.Context, tables ...string) (map[string][]time.Time, error) {
	type row struct {
		Table string    `ch:"table"`
		Day   time.Time `ch:"day"`
	}
	days := map[string][]time.Time{}
	for _, node := range db.answering(ctx) {
		if err := Each(ctx, node, `
			SELECT DISTINCT table, parseDateTimeOrZero(partition_id, '%Y%m%d', 'UTC') AS day FROM system.parts
			WHERE database = currentDatabase() AND table IN {tables:Array(String)} AND active`,
			[]any{clickhouse.Named("tables", tables)}, func(r *row) error {
				days[r.Table] = append(days[r.Table], r.Day)
				return nil
			}); err != nil {
			return nil, fmt.Errorf("listing the stored days: %w", err)
		}
	}
	for table, all := range days {
		slices.SortFunc(all, time.Time.Compare)
		days[table] = slices.CompactFunc(all, time.Time.Equal)
	}
	return days, nil
}

// DetachedPart is a part of a table that has been set aside. Its files are kept, and its rows are not read.
type DetachedPart struct {
	Table string `ch:"table"`
	Path  string `ch:"path"`
	// Day is nil if the table is not kept by the day.
	Day *time.Time `ch:"day"`
}

// DetachedParts returns the parts of tables that were found damaged, or were detached by hand.
// A replicated table has none, since it fetches such a part again from another replica.
func (db *DB) DetachedParts(ctx context.Context, tables ...string) (all []DetachedPart, err error) {
	if db.target.Replicated {
		return nil, nil
	}
	for _, node := range db.answering(ctx) {
		var parts []DetachedPart
		if err := node.Select(ctx, &parts, `
			SELECT table, path, parseDateTimeOrNull(ifNull(partition_id, ''), '%Y%m%d', 'UTC') AS day
			FROM system.detached_parts
			WHERE database = currentDatabase() AND table IN {tables:Array(String)}
			  AND (reason = '' OR startsWith(reason, 'broken'))
			ORDER BY path`, clickhouse.Named("tables", tables)); err != nil {
			return nil, fmt.Errorf("listing detached parts: %w", err)
		}
		all = append(all, parts...)
	}
	return all, nil
}

// partDirectory matches where an error says which part it was reading: a table's directory, and the part's in it.
var partDirectory = regexp.MustCompile(`/[^/\s]+/\w+_\d+_\d+_\d+/`)

// RecentPartErrors returns the last error of each kind that any query or merge met while reading a part.
func (db *DB) RecentPartErrors(ctx context.Context) (all []string, err error) {
	for _, node := range db.answering(ctx) {
		var messages []string
		if err := node.QueryRow(ctx, `
			SELECT groupArray(last_error_message) FROM system.errors
			WHERE name NOT IN ('MEMORY_LIMIT_EXCEEDED', 'TIMEOUT_EXCEEDED', 'QUERY_WAS_CANCELLED')`,
		).Scan(&messages); err != nil {
			return nil, fmt.Errorf("listing ClickHouse's errors: %w", err)
		}
		all = append(all, slices.DeleteFunc(messages, func(m string) bool { return !partDirectory.MatchString(m) })...)
	}
	return all, nil
}

// SetAsideDamage checks the part of tables that an error's message names, if any, and
// detaches it if its files do not match their checksums. It reports whether it did.
func (db *DB) SetAsideDamage(ctx context.Context, message string, tables ...string) (bool, error) {
	directory := partDirectory.FindString(message)
	if directory == "" {
		return false, nil
	}
	for _, node := range db.answering(ctx) {
		var parts []struct {
			Table string `ch:"table"`
			Name  string `ch:"name"`
		}
		if err := node.Select(ctx, &parts, `
			SELECT table, name FROM system.parts
			WHERE database = currentDatabase() AND table IN {tables:Array(String)} AND active
			  AND endsWith(path, {directory:String})`,
			clickhouse.Named("tables", tables), clickhouse.Named("directory", directory)); err != nil {
			return false, fmt.Errorf("looking for a damaged part: %w", err)
		}
		if len(parts) == 0 {
			continue
		}
		part := fmt.Sprintf("%s PART '%s'", parts[0].Table, parts[0].Name)
		var whole uint8
		if err := node.QueryRow(ctx, "CHECK TABLE "+part+" SETTINGS check_query_single_value_result = 1").
			Scan(&whole); err != nil {
			return false, fmt.Errorf("checking %s: %w", part, err)
		}
		// The check makes a replica mend itself, and detaching would take the part from the others too.
		if whole == 1 || db.target.Replicated {
			return false, nil
		}
		if err := node.Exec(ctx, fmt.Sprintf("ALTER TABLE %s DETACH PART '%s'", parts[0].Table,
			parts[0].Name)); err != nil {
			return false, fmt.Errorf("detaching %s: %w", part, err)
		}
		return true, nil
	}
	return false, nil
}
