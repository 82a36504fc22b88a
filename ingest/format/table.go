package format

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/csv"
	"slices"
	"strings"
)

// A table is a CSV export, as its heading describes it. A row holds a record in one
// cell, as a log viewer writes it, or has a column for each of the record's keys.
type table struct {
	columns []string
	record  int // the column that holds whole records, or -1
	stamp   int // the one that holds the viewer's own time, or -1

	row    bytes.Reader
	input  *bufio.Reader // of row
	reader *csv.Reader   // of input
}

func newTable(comma rune, input *bufio.Reader) *table {
	reader := csv.NewReader(input)
	reader.Comma, reader.LazyQuotes = comma, comma == '\t' // tab-separated cells seldom have quotes around them
	reader.FieldsPerRecord, reader.ReuseRecord = -1, true
	return &table{input: input, reader: reader}
}

// recordColumns are the envelopes' keys, and what Datadog and OpenTelemetry call the line.
var recordColumns = slices.Concat(envelopeKeys, []string{"content", "body", "_source.message"})

// tabular reads a line that is a heading or a row, and reports whether it was. A heading is no entry of the log.
func (s *stream) tabular(line []byte, w wrapping) bool {
	if names, ok := bytes.CutPrefix(line, []byte("#Fields:")); ok && bytes.Contains(names, []byte("cs-method")) {
		s.cloudFrontColumns, s.atHeading = string(names), w.depth == 0
		return true
	}
	if w.depth > 0 {
		return false
	}
	if t := s.heading(line); t != nil {
		s.table, s.atHeading = t, true
		return true
	}
	if s.table == nil {
		return false
	}
	cells := s.table.cells(line)
	if len(cells) != len(s.table.columns) {
		return false
	}
	s.row(cells, w)
	return true
}

func (s *stream) heading(line []byte) *table {
	if len(line) > 16<<10 || bytes.ContainsAny(line, ":{}[") {
		return nil
	}
	input := bufio.NewReader(nil)
	for _, comma := range ",;\t" {
		t := newTable(comma, input)
		t.columns = slices.Clone(t.cells(line))
		for i, name := range t.columns {
			t.columns[i] = strings.TrimSpace(name)
		}
		if slices.ContainsFunc(t.columns, func(name string) bool { return name != "" && isDigit(name[0]) }) {
			return nil
		}
		t.record, t.stamp = t.column(recordColumns), t.column(stampKeys)
		blank := make([]string, len(t.columns))
		if t.record >= 0 || s.collectRow(t, blank) != nil {
			return t
		}
		for i, name := range t.columns { // as a person would head them: "Agent ID"
			t.columns[i] = strings.ReplaceAll(strings.ToLower(name), " ", "_")
		}
		if s.collectRow(t, blank) != nil {
			return t
		}
	}
	return nil
}

// column returns the place of the first of the names that the table has, in any case, or -1.
func (t *table) column(names []string) int {
	for _, name := range names {
		if i := slices.IndexFunc(t.columns, func(own string) bool { return strings.EqualFold(own, name) }); i >= 0 {
			return i
		}
	}
	return -1
}

// cells returns nil for what is not one row. The slice lasts until the next call.
func (t *table) cells(row []byte) []string {
	t.row.Reset(row)
	t.input.Reset(&t.row)
	start := t.reader.InputOffset()
	cells, err := t.reader.Read()
	if err != nil || t.reader.InputOffset()-start != int64(len(row)) {
		return nil
	}
	return cells
}

func (s *stream) collectRow(t *table, cells []string) *layout {
	s.entry.reset(&s.levels[0].numbers)
	for i, name := range t.columns {
		s.entry.put(name, cells[i])
	}
	return s.recognise()
}

func (s *stream) row(cells []string, w wrapping) {
	t := s.table
	if !slices.ContainsFunc(cells, func(cell string) bool { return strings.TrimSpace(cell) != "" }) {
		return
	}
	if t.stamp >= 0 {
		w.stamp = cmp.Or(cells[t.stamp], w.stamp)
	}
	// Every format has quotes or tabs, so a cell without them is a message, and the other columns may say more.
	if t.record < 0 || !strings.ContainsAny(cells[t.record], "\"\t") {
		if l := s.collectRow(t, cells); l != nil {
			s.read(l, w)
			return
		}
	}
	switch {
	case t.record < 0 || strings.TrimSpace(cells[t.record]) == "":
		s.skip(w)
	case s.descend(&w):
		s.unwrapped([]byte(cells[t.record]), w)
	}
}

// maxRowLines bounds the search for the end of a row that was cut off.
const maxRowLines = 64

// wholeRow returns the row that starts here: the rest of the line, or more lines if a cell has line feeds in it.
func (f *framer) wholeRow() []byte {
	row := f.restOfLine()
	for lines, quotes := 1, bytes.Count(row, []byte(`"`)); quotes%2 == 1 && lines < maxRowLines; lines++ {
		before := len(row)
		if f.start+before == len(f.buffer) || before > MaxRecordBytes {
			break
		}
		row = f.throughLine(before+len("\n"), MaxRecordBytes)
		if quotes += bytes.Count(row[before:], []byte(`"`)); quotes%2 == 0 && f.table.cells(row) != nil {
			return row
		}
	}
	return f.restOfLine()
}
