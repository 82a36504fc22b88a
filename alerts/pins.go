package alerts

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/agentvitals/agentvitals/metrics"
)

// PlacedPin is a pin in force, and where it came from.
type PlacedPin struct {
	Pin
	Source PinSource `json:"source"`
	// Author and Comment are empty for a pin from the configuration.
	*Author
	Comment string `json:"comment"`
}

// PinSource is how a pin was set.
type PinSource string

// The sources of pins.
const (
	FromAPI           PinSource = "api"
	FromConfiguration PinSource = "configuration"
	FromExisting      PinSource = "existing" // one of the agents known when PinExisting was called
)

// Pin pins the agents in a scope, future ones included. With the phase Auto it
// removes the pins of that scope and of narrower ones, but for those in the configuration.
func (m *Monitor) Pin(ctx context.Context, by Author, pin Pin, comment string) (Change, error) {
	if pin.Phase == Auto {
		return m.unpin(ctx, Change{Author: by, Action: PhaseUnpinned, Scope: pin.Scope, Phase: Auto, Comment: comment})
	}
	return m.record(ctx, Change{
		Author: by, Action: PhasePinned, Scope: pin.Scope, Phase: pin.Phase, Comment: comment, Pins: 1,
	}, nil)
}

// PinExisting pins the agents in a scope that are known now, and no future ones.
// With the phase Auto it undoes that, and leaves other pins alone.
func (m *Monitor) PinExisting(ctx context.Context, by Author, pin Pin, comment string) (Change, error) {
	if pin.Phase == Auto {
		return m.unpin(ctx, Change{
			Author: by, Action: ExistingUnpinned, Scope: pin.Scope, Phase: Auto, Comment: comment,
		})
	}
	// An agent whose first requests are still being counted is known too.
	backlog, err := m.reader.Backlog(ctx)
	if err != nil {
		return Change{}, err
	}
	lifetimes, err := m.reader.Lifetimes(ctx, metrics.Filter{})
	if err != nil {
		return Change{}, err
	}
	agents := slices.Collect(maps.Keys(backlog.Since))
	for _, life := range lifetimes {
		agents = append(agents, life.AgentKey)
	}
	slices.SortFunc(agents, metrics.AgentKey.Compare)
	agents = slices.DeleteFunc(slices.Compact(agents), func(agent metrics.AgentKey) bool { return !pin.Matches(agent) })
	return m.record(ctx, Change{
		Author: by, Action: ExistingPinned, Scope: pin.Scope, Phase: pin.Phase, Comment: comment,
		Pins: uint32(len(agents)),
	}, agents)
}

// unpin records a change that removes pins, with how many it finds.
func (m *Monitor) unpin(ctx context.Context, change Change) (Change, error) {
	pins, err := m.placedPins(ctx)
	if err != nil {
		return Change{}, err
	}
	for _, placed := range pins {
		if change.removes(placed.Scope, placed.Source) {
			change.Pins++
		}
	}
	return m.record(ctx, change, nil)
}

func (c *Change) removes(pin Scope, source PinSource) bool {
	return c.covers(pin) && (c.Action == PhaseUnpinned || source == FromExisting)
}

// Pins returns the pins in force: those of the configuration, and then the others, oldest first.
func (m *Monitor) Pins(ctx context.Context) ([]PlacedPin, error) {
	pins := []PlacedPin{}
	for _, pin := range m.Config().Pins {
		pins = append(pins, PlacedPin{Pin: pin, Source: FromConfiguration})
	}
	placed, err := m.placedPins(ctx)
	return append(pins, placed...), err
}

// placedPins returns the pins that the change log leaves, oldest first.
func (m *Monitor) placedPins(ctx context.Context) ([]PlacedPin, error) {
	log, err := m.pinLog(ctx)
	if err != nil {
		return nil, err
	}
	return playBack(log.entries), nil
}

// A pinLog is the part of the change log that is about pins, oldest first.
type pinLog struct {
	entries []pinEntry
	// present holds the pins that all the entries leave.
	present *pinboard
}

type pinEntry struct {
	Change
	services, agentIDs []string // that it pins as existing
}

// pinLog reads the log again only if it has grown, since one entry can name a whole fleet.
func (m *Monitor) pinLog(ctx context.Context) (*pinLog, error) {
	const aboutPins = " FROM changes WHERE phase != ''"
	length, err := selectAll(ctx, m, "changes", func(n *uint64) []any { return []any{n} }, "SELECT count()"+aboutPins)
	if last := m.pins.Load(); err != nil || (last != nil && uint64(len(last.entries)) == length[0]) {
		return last, err
	}
	entries, err := selectAll(ctx, m, "changes", func(e *pinEntry) []any {
		return append(e.fields(), &e.services, &e.agentIDs)
	},
		"SELECT "+changeColumns+", existing_services, existing_agent_ids"+aboutPins+" ORDER BY recorded_at")
	if err != nil {
		return nil, err
	}
	log := &pinLog{entries, newPinboard(playBack(entries), time.Time{})}
	m.pins.Store(log)
	return log, nil
}

// timeline returns the pins of each time in a range or, given none, those of now for all time.
func (l *pinLog) timeline(config *Config, over metrics.Range) pinTimeline {
	timeline := pinTimeline{new(*l.present)}
	if first := slices.IndexFunc(l.entries, func(e pinEntry) bool { return e.At.After(over.From) }); first >= 0 &&
		!over.To.IsZero() {
		timeline[0] = newPinboard(playBack(l.entries[:first]), time.Time{})
		for i := first; i < len(l.entries) && l.entries[i].At.Before(over.To); i++ {
			timeline = append(timeline, newPinboard(playBack(l.entries[:i+1]), l.entries[i].At))
		}
	}
	for _, board := range timeline {
		board.configured = config.Pins
	}
	return timeline
}

// playBack returns the pins that some entries leave, oldest first.
func playBack(log []pinEntry) []PlacedPin {
	type slot struct {
		Scope
		source PinSource
	}
	latest := map[slot]int{} // the entry that set each
	for i, e := range log {
		switch e.Action {
		case PhasePinned:
			latest[slot{e.Scope, FromAPI}] = i
		case ExistingPinned:
			for j, agentID := range e.agentIDs {
				latest[slot{ExactScope(metrics.AgentKey{Service: e.services[j], AgentID: agentID}), FromExisting}] = i
			}
		case PhaseUnpinned, ExistingUnpinned:
			maps.DeleteFunc(latest, func(s slot, _ int) bool { return e.removes(s.Scope, s.source) })
		}
	}
	pins := make([]PlacedPin, 0, len(latest))
	for _, s := range slices.SortedFunc(maps.Keys(latest), func(a, b slot) int {
		return cmp.Or(latest[a]-latest[b], metrics.AgentKey(a.Scope).Compare(metrics.AgentKey(b.Scope)))
	}) {
		e := &log[latest[s]]
		pins = append(pins, PlacedPin{
			Pin: Pin{s.Scope, e.Phase}, Source: s.source, Author: &e.Author, Comment: e.Comment,
		})
	}
	return pins
}
