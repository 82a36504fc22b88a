package alerts

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/google/uuid"

	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/internal/pattern"
	"github.com/agentvitals/agentvitals/metrics"
)

// Silence keeps alerts from being announced. They are still tracked and listed.
type Silence struct {
	ID string `json:"id"`
	Scope
	Rule    string    `json:"rule"` // a pattern, like those of the scope
	Until   time.Time `json:"until"`
	Comment string    `json:"comment"`

	CreatedBy string    `json:"created_by"`
	CreatedAt time.Time `json:"created_at"`
	// EndedAt is set if it was ended before Until.
	EndedAt *time.Time `json:"ended_at"`
}

// ErrNoSuchSilence means that no silence ever had the id.
var ErrNoSuchSilence = errors.New("no such silence")

// ActiveAt reports whether the silence is in force at t.
func (s *Silence) ActiveAt(t time.Time) bool {
	return !t.Before(s.CreatedAt) && t.Before(s.Until) && (s.EndedAt == nil || t.Before(*s.EndedAt))
}

// Covers reports whether the silence's patterns match an alert. A principal is matched as an agent id is.
func (s *Silence) Covers(subject rules.Subject, rule rules.Name) bool {
	caller := metrics.AgentKey{Service: subject.Service, AgentID: cmp.Or(subject.AgentID, subject.Principal)}
	return s.Matches(caller) && pattern.Match(s.Rule, string(rule))
}

func silenced(active []Silence, a *Alert) bool {
	return slices.ContainsFunc(active, func(s Silence) bool { return s.Covers(a.Subject, a.Rule) })
}

// CreateSilence starts a silence with the scope, rule, end and comment of s.
func (m *Monitor) CreateSilence(ctx context.Context, by Author, s Silence) (Silence, error) {
	s.ID, s.Until = uuid.NewString(), s.Until.UTC().Truncate(time.Microsecond)
	change, err := m.record(ctx, s.change(SilenceCreated, by, s.Comment), nil)
	s.CreatedBy, s.CreatedAt = change.By, change.At
	return s, err
}

// EndSilence ends a silence early. Ending one that is already over changes nothing.
func (m *Monitor) EndSilence(ctx context.Context, by Author, id, comment string) (Silence, error) {
	found, err := m.silences(ctx, "id = {id:String}", clickhouse.Named("id", id))
	if err != nil {
		return Silence{}, err
	}
	if len(found) == 0 {
		return Silence{}, ErrNoSuchSilence
	}
	s := found[0]
	if s.EndedAt != nil || !by.At.Before(s.Until) {
		return s, nil
	}
	change, err := m.record(ctx, s.change(SilenceEnded, by, comment), nil)
	s.EndedAt = &change.At
	return s, err
}

func (s *Silence) change(action Action, by Author, comment string) Change {
	return Change{
		Author: by, Action: action, Scope: s.Scope, Comment: comment, SilenceID: s.ID, Rule: s.Rule, Until: &s.Until,
	}
}

// Silences returns the silences that were in force at some time in a range, newest first.
func (m *Monitor) Silences(ctx context.Context, over metrics.Range) ([]Silence, error) {
	return m.silences(ctx, "created_at < {to:DateTime64(6, 'UTC')} AND ends_at > {from:DateTime64(6, 'UTC')}",
		over.Args()...)
}

// ActiveSilences returns the silences in force at now, newest first.
func (m *Monitor) ActiveSilences(ctx context.Context, now time.Time) ([]Silence, error) {
	silences, err := m.Silences(ctx, metrics.Window(now, time.Minute))
	return slices.DeleteFunc(silences, func(s Silence) bool { return !s.ActiveAt(now) }), err
}

func (m *Monitor) silences(ctx context.Context, where string, args ...any) ([]Silence, error) {
	return selectAll(ctx, m, "changes", func(s *Silence) []any {
		return []any{
			&s.ID, &s.Service, &s.AgentID, &s.Rule, &s.Until, &s.Comment, &s.CreatedBy, &s.CreatedAt, &s.EndedAt,
		}
	}, `SELECT id, service, agent_id, rule, until, comment, created_by, created_at, ended_at
		FROM silences WHERE `+where+" ORDER BY created_at DESC, id", args...)
}
