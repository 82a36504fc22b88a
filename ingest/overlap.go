package ingest

import (
	"context"
	_ "embed"
	"fmt"
	"slices"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/ext"

	"github.com/agentvitals/agentvitals/internal/store"
)

// A line with no id is known by its place in its log, so a file that holds a piece of another would
// count that piece again. But two servers can also log equal lines in one second. What tells the two
// cases apart is the company that the lines keep: a piece of a log is equal throughout.

//go:embed sql/equal_lines.sql
var equalLinesSQL string

const (
	// convincingLines is how many different lines must agree before two files that begin alike,
	// and then differ, are taken for one log that was edited.
	convincingLines = 16
	// A piece may have one line in so many that was corrected since.
	linesPerCorrection = 50
)

type storedLine struct {
	Identity uint64 `ch:"identity"`
	Line     uint64 `ch:"line_hash"`
	Log      uint64 `ch:"log_hash"`
}

// adoptOverlap gives the rows that another log has already brought the identities under which they are stored.
func adoptOverlap(ctx context.Context, db *store.DB, b *batch) error {
	sent, err := ext.NewTable("sent", ext.Column("sent_line", "UInt64"))
	for i := 0; err == nil && i < len(b.Rows); i++ {
		if line := b.Rows[i].Line; line != 0 {
			err = sent.Append(line)
		}
	}
	if err != nil || sent.Block().Rows() == 0 {
		return err
	}
	var stored []storedLine
	ctx = clickhouse.Context(ctx, clickhouse.WithExternalTable(sent))
	if err := store.Each(ctx, db, equalLinesSQL, b.scope(), func(line *storedLine) error {
		stored = append(stored, *line)
		return nil
	}); err != nil {
		return fmt.Errorf("looking for an overlap with earlier logs: %w", err)
	}
	if len(stored) == 0 {
		return nil
	}
	if pairs := pairLines(b.Rows, stored); isOverlap(pairs) {
		for _, p := range pairs {
			if p.twin != nil {
				p.row.Identity, p.row.Log = p.twin.Identity, logHash(p.twin.Log)
			}
		}
	}
	return nil
}

// A pairing is a new row with no id, and the equal line of another log, if there is one left for it.
type pairing struct {
	row  *row
	twin *storedLine
}

func (p pairing) paired() bool { return p.twin != nil }

// pairLines keeps the order of the rows, and leaves out those that are stored as themselves.
func pairLines(rows []row, stored []storedLine) (pairs []pairing) {
	isStored, logs := map[uint64]bool{}, map[logHash]bool{}
	for i := range rows {
		isStored[rows[i].Identity], logs[rows[i].Log] = false, true
	}
	twins := map[uint64][]*storedLine{}
	for i, line := range stored {
		if _, own := isStored[line.Identity]; own {
			isStored[line.Identity] = true
		} else if !logs[logHash(line.Log)] {
			twins[line.Line] = append(twins[line.Line], &stored[i])
		}
	}
	for i := range rows {
		r := &rows[i]
		if r.Line == 0 || isStored[r.Identity] {
			continue
		}
		p := pairing{row: r}
		if left := twins[r.Line]; len(left) > 0 {
			p.twin, twins[r.Line] = left[0], left[1:]
		}
		pairs = append(pairs, p)
	}
	return pairs
}

// isOverlap reports whether the rows that have twins are a piece of another log, and not equal by chance.
func isOverlap(pairs []pairing) bool {
	first := slices.IndexFunc(pairs, pairing.paired)
	if first < 0 {
		return false
	}
	last := len(pairs) - 1
	for !pairs[last].paired() {
		last--
	}
	piece := pairs[first : last+1]
	different, gaps, beginAlike := map[uint64]bool{}, 0, false
	for _, p := range piece {
		switch {
		case p.paired() && p.row.Time%1e6 != 0: // too exact for chance
			return true
		case p.paired():
			different[p.row.Line] = true
			beginAlike = beginAlike || p.row.Log.beginsLike(logHash(p.twin.Log))
		case p.row.Time != piece[0].row.Time && p.row.Time != piece[len(piece)-1].row.Time: // a cut may split a second
			gaps++
		}
	}
	switch {
	case gaps > len(piece)/linesPerCorrection:
		return false
	case beginAlike:
		return len(different) >= convincingLines
	case len(different) == 1: // a little where two files meet, or two servers under one loop
		return (first == 0 || last == len(pairs)-1) && len(piece) < convincingLines
	}
	return true
}
