package alerts

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/metrics"
)

// spanFor returns what a history must hold for some policies to judge the minutes of a range.
func spanFor(over metrics.Range, policies ...*rules.Policy) metrics.Span {
	var long, length time.Duration
	for _, p := range policies {
		long, length = max(long, time.Duration(p.Windows.Long)), max(length, p.HistoryLength())
	}
	return metrics.Span{
		HoursFrom: over.From.Add(-length).Truncate(time.Hour), MinutesFrom: over.From.Add(-long).Truncate(time.Hour),
		To: over.To,
	}
}

// fill adds a span to the histories of some subjects, which are of one kind.
func (m *Monitor) fill(ctx context.Context, histories map[rules.Subject]*rules.History, span metrics.Span) error {
	var keys []metrics.AgentKey
	var kind rules.Kind
	var full bool
	for subject, history := range histories {
		kind, full = subject.Kind(), history.Full()
		keys = append(keys, metrics.AgentKey{Service: subject.Service, AgentID: subject.AgentID + subject.Principal})
	}
	read := m.reader.AgentSamples
	switch kind {
	case 0:
		return nil
	case rules.AboutPrincipal:
		read = m.reader.PrincipalSamples
	case rules.AboutService:
		read = m.reader.ServiceSamples
	}
	add := func(s *metrics.Sample) {
		histories[rules.Subject{AgentKey: s.AgentKey, Principal: s.Principal}].Add(s)
	}
	if err := read(ctx, keys, span, rules.CountsRead(kind), add); err != nil || kind != rules.AboutService || !full {
		return err
	}
	return m.reader.ServicePortions(ctx, keys, span, add)
}

// readHistories returns the histories of some subjects, which are of one kind.
func (m *Monitor) readHistories(
	ctx context.Context, subjects []rules.Subject, span metrics.Span, full bool,
) (map[rules.Subject]*rules.History, error) {
	histories := map[rules.Subject]*rules.History{}
	if len(subjects) > 0 {
		blank := rules.NewHistory(rules.CountsRead(subjects[0].Kind()), full)
		for _, subject := range subjects {
			histories[subject] = blank.Blank()
		}
	}
	return histories, m.fill(ctx, histories, span)
}

const (
	// cachedSteps bounds a historyCache, at about 300 bytes a step.
	cachedSteps = 80_000
	// cacheLife keeps a history from growing without end.
	cacheLife = 6 * time.Hour
	// furthestAhead is beyond any request's time, so that a cached history holds all that has been counted.
	furthestAhead = 366 * 24 * time.Hour
)

// historyCache keeps the full histories that the evaluator needs again and again, and reads only what has changed.
// Only invalidate may be called concurrently.
type historyCache struct {
	monitor *Monitor
	most    int // steps

	mu      sync.Mutex
	entries map[rules.Subject]*cachedHistory
}

type cachedHistory struct {
	history        *rules.History
	span           metrics.Span
	readAt, usedAt time.Time
	staleFrom      time.Time // zero if nothing has changed
}

// invalidate notes that counts have changed.
func (c *historyCache) invalidate(changes []metrics.Change) {
	c.mu.Lock()
	defer c.mu.Unlock()
	byService := map[string]time.Time{}
	for _, change := range changes {
		byService[change.Service] = rules.Earliest(byService[change.Service], change.Since)
		if e := c.entries[rules.Subject{AgentKey: change.AgentKey}]; e != nil {
			e.staleFrom = rules.Earliest(e.staleFrom, change.Since)
		}
	}
	for subject, e := range c.entries {
		if subject.AgentID == "" {
			e.staleFrom = rules.Earliest(e.staleFrom, byService[subject.Service])
		}
	}
}

func (c *historyCache) holds(subject rules.Subject) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.entries[subject] != nil
}

// read returns full histories, which are good until the next call.
func (c *historyCache) read(
	ctx context.Context, subjects []rules.Subject, span metrics.Span, now time.Time,
) (map[rules.Subject]*rules.History, error) {
	if len(subjects) == 0 {
		return nil, nil
	}
	span.To = now.Add(furthestAhead)
	all, fresh, stale, from := c.sort(subjects, span, now)
	for _, history := range stale {
		history.Rewind(from)
	}
	err := c.monitor.fill(ctx, fresh, span)
	if err == nil {
		err = c.monitor.fill(ctx, stale, metrics.Span{HoursFrom: from, MinutesFrom: from, To: span.To})
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	steps := 0
	maps.DeleteFunc(c.entries, func(_ rules.Subject, e *cachedHistory) bool {
		return err != nil || now.Sub(e.usedAt) > time.Hour
	})
	for _, e := range c.entries {
		steps += e.history.Steps()
	}
	// What is there stays, since to take turns in a cache that is too small would help nobody.
	for subject := range fresh {
		if e := c.entries[subject]; e != nil && steps > c.most && subject.Kind() != rules.AboutService {
			steps -= e.history.Steps()
			delete(c.entries, subject)
		}
	}
	return all, err
}

// sort finds which histories must be read whole, and which from some hour on.
func (c *historyCache) sort(
	subjects []rules.Subject, span metrics.Span, now time.Time,
) (all, fresh, stale map[rules.Subject]*rules.History, from time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	all, fresh, stale = map[rules.Subject]*rules.History{}, map[rules.Subject]*rules.History{},
		map[rules.Subject]*rules.History{}
	blank := rules.NewHistory(rules.CountsRead(subjects[0].Kind()), true)
	for _, subject := range subjects {
		e := c.entries[subject]
		if e != nil && subject.Kind() == rules.AboutService { // lines with no agent id make no change known
			e.staleFrom = rules.Earliest(e.staleFrom, now.Add(-5*time.Minute))
		}
		switch {
		case e == nil || now.Sub(e.readAt) > cacheLife || e.span.MinutesFrom.After(span.MinutesFrom) ||
			e.span.HoursFrom.After(span.HoursFrom) || (!e.staleFrom.IsZero() && e.staleFrom.Before(span.MinutesFrom)):
			e = &cachedHistory{history: blank.Blank(), span: span, readAt: now}
			c.entries[subject], fresh[subject] = e, e.history
		case !e.staleFrom.IsZero():
			stale[subject], from = e.history, rules.Earliest(from, e.staleFrom.Truncate(time.Hour))
		}
		all[subject], e.staleFrom, e.usedAt = e.history, time.Time{}, now
	}
	return all, fresh, stale, from
}
