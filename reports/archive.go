package reports

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/agentvitals/agentvitals/internal/store"
)

// Archive holds the reports that were produced on schedule. Nothing changes one, and only an erasure removes one.
type Archive struct{ DB *store.DB }

// Stored describes a stored report. Its times are in UTC.
type Stored struct {
	Period
	GeneratedAt time.Time    `json:"generated_at"`
	Summary     string       `json:"summary"`
	Files       []StoredFile `json:"files"`
}

// StoredFile is a stored report in one format.
type StoredFile struct {
	Format Format `json:"format"`
	Bytes  uint64 `json:"bytes"`
	SHA256 string `json:"sha256"`
	URL    string `json:"url"` // a path on the service
}

// ErrNotStored means that no report is stored for the week.
var ErrNotStored = errors.New("no report is stored for that week")

// put stores every format in one insert, so that a crash leaves all or none.
func (a Archive) put(ctx context.Context, r *Report) error {
	return a.DB.Insert(ctx, "reports (week, format, generated_at, time_zone, week_from, week_to, summary, sha256, "+
		"bytes, body)", func(batch store.Batch) error {
		for _, format := range Formats() {
			body, err := r.Render(format)
			if err != nil {
				return err
			}
			digest := sha256.Sum256(body)
			if err := batch.Append(r.Name, string(format), r.GeneratedAt, r.TimeZone, r.From, r.To, r.Summary.text(),
				hex.EncodeToString(digest[:]), uint64(len(body)), body); err != nil {
				return err
			}
		}
		return nil
	})
}

// List returns the stored reports, newest first.
func (a Archive) List(ctx context.Context) ([]Stored, error) {
	type row struct {
		Period      string    `ch:"week"`
		TimeZone    string    `ch:"time_zone"`
		From        time.Time `ch:"week_from"`
		To          time.Time `ch:"week_to"`
		GeneratedAt time.Time `ch:"generated_at"`
		Summary     string    `ch:"summary"`
		Format      string    `ch:"format"`
		Bytes       uint64    `ch:"bytes"`
		SHA256      string    `ch:"sha256"`
	}
	all := []Stored{}
	if err := store.Each(ctx, a.DB, `
		SELECT week, time_zone, week_from, week_to, generated_at, summary, format, bytes, sha256
		FROM reports ORDER BY week DESC, format, stored_at LIMIT 1 BY week, format`, nil, func(r *row) error {
		if len(all) == 0 || all[len(all)-1].Name != r.Period {
			all = append(all, Stored{
				Period: Period{r.Period, r.TimeZone, r.From, r.To}, GeneratedAt: r.GeneratedAt, Summary: r.Summary,
			})
		}
		s := &all[len(all)-1]
		s.Files = append(s.Files, StoredFile{
			Format(r.Format), r.Bytes, r.SHA256, "/v1/reports/stored/" + r.Period + "?format=" + r.Format,
		})
		return nil
	}); err != nil {
		return nil, fmt.Errorf("listing stored reports: %w", err)
	}
	return all, nil
}

// Read returns a stored report's bytes.
func (a Archive) Read(ctx context.Context, week string, format Format) ([]byte, error) {
	var body string
	err := a.DB.QueryRow(ctx,
		"SELECT body FROM reports WHERE week = {week:String} AND format = {format:String} ORDER BY stored_at LIMIT 1",
		clickhouse.Named("week", week), clickhouse.Named("format", string(format))).Scan(&body)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, ErrNotStored
	} else if err != nil {
		return nil, fmt.Errorf("reading a stored report: %w", err)
	}
	return []byte(body), nil
}

// File returns the report's file in a format.
func (s Stored) File(format Format) StoredFile {
	return s.Files[slices.IndexFunc(s.Files, func(f StoredFile) bool { return f.Format == format })]
}
