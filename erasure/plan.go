package erasure

import (
	"context"
	"fmt"
	"time"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/alerts/rules"
)

// Plan is what an erasure would remove, and what would still name its subject.
type Plan struct {
	Subject
	Tables []TableRows `json:"tables"`
	Holds  int         `json:"holds"` // and budgets, that are in force

	// Reports are the weeks whose stored reports name the subject.
	Reports []string `json:"reports"`
	// Backups are the times of those that were taken since its first request.
	Backups []time.Time `json:"backups"`
	// Unsearched are the tables, columns and files that erasure cannot look into.
	Unsearched []string `json:"unsearched"`
}

// TableRows is how many rows of a table are the subject's.
type TableRows struct {
	Table string `json:"table"`
	Rows  uint64 `json:"rows"`
}

// Plan changes nothing.
func (e Eraser) Plan(ctx context.Context, s Subject, now time.Time) (Plan, error) {
	p := Plan{Subject: s, Tables: []TableRows{}, Backups: []time.Time{}, Unsearched: []string{}}
	tables, err := e.tables(ctx)
	if err != nil {
		return p, err
	}
	var names []string
	for _, t := range tables {
		names, p.Unsearched = append(names, t.Name), append(p.Unsearched, t.uncovered()...)
		rows, err := e.count(ctx, s, t)
		if err != nil {
			return p, err
		}
		if rows > 0 {
			p.Tables = append(p.Tables, TableRows{t.Name, rows})
		}
	}
	detached, err := e.DB.DetachedParts(ctx, names...)
	if err != nil {
		return p, err
	}
	for _, part := range detached {
		p.Unsearched = append(p.Unsearched, part.Path)
	}
	holds, err := e.holds(ctx, s, now)
	if err != nil {
		return p, err
	}
	if p.Holds = len(holds); len(p.Tables) > 0 {
		if p.Backups, err = e.backups(ctx, s); err != nil {
			return p, err
		}
	}
	p.Reports, err = e.reports(ctx, s)
	return p, err
}

func (e Eraser) count(ctx context.Context, s Subject, t table) (rows uint64, err error) {
	condition, from := t.rowsOf(s), t.Name
	if condition == "" {
		return 0, nil
	}
	if t.Merges {
		from += " FINAL"
	}
	if err := e.DB.QueryRow(ctx, "SELECT count() FROM "+from+" WHERE "+condition, s.args()...).Scan(&rows); err != nil {
		return 0, fmt.Errorf("searching %s: %w", t.Name, err)
	}
	return rows, nil
}

func (e Eraser) holds(ctx context.Context, s Subject, now time.Time) ([]rules.Hold, error) {
	log, err := e.Monitor.HoldLog(ctx)
	if err != nil {
		return nil, err
	}
	return log.Where(func(h *rules.Hold) bool {
		return s.Owns(h.Subject) && h.EndedAt == nil && now.Before(h.Until)
	}), nil
}

// backups lists all of them for a principal, whose first request may be past retention and is not kept.
func (e Eraser) backups(ctx context.Context, s Subject) (times []time.Time, err error) {
	condition := s.rowsIn([]string{"service", "agent_id"})
	if s.Principal != "" {
		condition += " AND false"
	}
	if err := e.DB.QueryRow(ctx, `
		SELECT arraySort(groupArray(at)) FROM changes
		WHERE action = '`+string(alerts.BackupTaken)+`'
		  AND at >= (SELECT min(first_request) FROM lifetimes WHERE `+condition+`)`,
		s.args()...).Scan(&times); err != nil {
		return nil, fmt.Errorf("listing the backups: %w", err)
	}
	return append([]time.Time{}, times...), nil
}

// namingReports selects weeks by their JSON, from which a report's other formats are written.
const namingReports = `
	SELECT DISTINCT week FROM reports WHERE format = 'json' AND match(body, unhex({mention_in_json:String}))`

func (e Eraser) reports(ctx context.Context, s Subject) (weeks []string, err error) {
	err = e.DB.QueryRow(ctx, "SELECT arraySort(groupArray(week)) FROM ("+namingReports+")", s.args()...).Scan(&weeks)
	if err != nil {
		return nil, fmt.Errorf("searching the stored reports: %w", err)
	}
	return append([]string{}, weeks...), nil
}
