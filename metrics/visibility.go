package metrics

import (
	"context"
	"fmt"
	"time"

	"github.com/agentvitals/agentvitals/internal/store"
)

// Visibility holds, for each service, the first day on which its log could hold each field.
//
// It goes by the service, since one agent that sends no tokens is a finding, while a service that
// shows none has a gap in its log. It does not go by the range, or a quiet hour would look like such a gap.
type Visibility map[string]map[Fields]time.Time

// fieldsHeld is a row of sql/fields_held.sql.
type fieldsHeld struct {
	Service string               `ch:"service"`
	Held    map[string]time.Time `ch:"held"`
}

// Visibility returns what the log of each service has held.
func (r *Reader) Visibility(ctx context.Context) (Visibility, error) {
	v := Visibility{}
	if err := store.Each(ctx, r.db, query("fields_held", nil), nil, func(row *fieldsHeld) error {
		v[row.Service] = map[Fields]time.Time{}
		for _, field := range AllFields.Each() {
			if day, ok := row.Held[field.String()]; ok {
				v[row.Service][field] = day
			}
		}
		return nil
	}); err != nil {
		return nil, fmt.Errorf("reading which fields the logs hold: %w", err)
	}
	return v, nil
}

// Hidden returns the fields that a service's log could not hold on any day before to.
func (v Visibility) Hidden(service string, to time.Time) (hidden Fields) {
	for bit, d := range &fieldDeclarations {
		field := Fields(1) << bit
		if day, held := v[service][field]; d.hiddenBy == nil && (!held || !day.Before(to)) {
			hidden |= field
		}
	}
	return hidden
}

// Numbers returns counts of a range that ends at to, with all that is hidden: by the service's log, or
// by requests among those counted.
func (v Visibility) Numbers(service string, to time.Time, counts *Counts) Numbers {
	return Numbers{
		Counts: *counts, NotVisible: v.Hidden(service, to) | HiddenBy(func(c Count) uint64 { return counts[c] }),
	}
}

// HiddenBy returns the fields that some of an agent's own requests lack. It asks for CountsThatHide.
func HiddenBy(count func(Count) uint64) (hidden Fields) {
	for bit := range fieldDeclarations {
		if by := fieldDeclarations[bit].hiddenBy; by != nil && count(*by) > 0 {
			hidden |= 1 << bit
		}
	}
	return hidden
}

// CountsThatHide returns the counts of the requests that lack a field.
func CountsThatHide() (counts []Count) {
	for _, d := range &fieldDeclarations {
		if d.hiddenBy != nil {
			counts = append(counts, *d.hiddenBy)
		}
	}
	return counts
}
