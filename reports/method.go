package reports

import (
	"context"
	"reflect"
	"slices"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/internal/pattern"
	"github.com/agentvitals/agentvitals/metrics"
)

// Method is what the week was judged by, and what operators did. In a vendor's
// report it holds only its agents' thresholds, since patterns and comments may name others.
type Method struct {
	// Thresholds, Overrides and Pins are those in force when the report was generated.
	Thresholds []Thresholds      `json:"thresholds"`
	Numbers    metrics.Config    `json:"numbers"`
	Overrides  []alerts.Override `json:"overrides"`
	Pins       []Pin             `json:"pins"`

	// Silences were in force at some time in the week, and Changes were made in it.
	Silences []alerts.Silence `json:"silences"`
	Changes  []alerts.Change  `json:"changes"`
	// Unreproduced are the warnings and pages that fired in the week and are no finding, or a milder one:
	// late logs have corrected their counts since, or a threshold or a pin has changed.
	Unreproduced []alerts.Alert `json:"alerts_not_reproduced"`
}

// Thresholds is the policy for all agents, or in a vendor's report for some of its agents on Service.
type Thresholds struct {
	Service string `json:"service"`
	rules.Policy
}

// Pin is a pin in force. Those that one `phase --existing` set are one, with no patterns.
type Pin struct {
	alerts.PlacedPin
	ExistingAgents int `json:"existing_agents,omitempty"`
}

func (d *draft) readMethod(ctx context.Context) error {
	m := &d.report.Method
	*m = Method{
		Thresholds: []Thresholds{}, Numbers: d.Numbers, Overrides: []alerts.Override{}, Pins: []Pin{},
		Silences: []alerts.Silence{}, Changes: []alerts.Change{}, Unreproduced: []alerts.Alert{},
	}
	if d.report.forVendor() {
		for _, life := range d.lifetimes {
			own := Thresholds{life.Service, d.config.PolicyFor(life.AgentKey)}
			if !slices.ContainsFunc(m.Thresholds, func(other Thresholds) bool {
				return reflect.DeepEqual(own, other)
			}) {
				m.Thresholds = append(m.Thresholds, own)
			}
		}
		return nil
	}
	concerns := func(s alerts.Scope) bool { return d.Service == "" || pattern.Match(s.Service, d.Service) }
	m.Thresholds = append(m.Thresholds, Thresholds{Policy: d.config.Policy})
	m.Overrides = keep(d.config.Overrides, func(o alerts.Override) bool { return concerns(o.Scope) })

	silences, err := d.Monitor.Silences(ctx, d.over)
	if err != nil {
		return err
	}
	m.Silences = keep(silences, func(s alerts.Silence) bool { return concerns(s.Scope) })
	changes, err := d.Monitor.Changes(ctx, d.over)
	if err != nil {
		return err
	}
	m.Changes = keep(changes, func(c alerts.Change) bool { return concerns(c.Scope) })
	// A report is kept for good, so it must not bring an erased name back from the change log.
	erasures, err := d.Monitor.Erasures(ctx)
	if err != nil {
		return err
	}
	for i, s := range m.Silences {
		erasures.Redact(s.CreatedAt, &m.Silences[i].Scope, new(string))
	}
	for i, c := range m.Changes {
		erasures.Redact(c.At, &m.Changes[i].Scope, &m.Changes[i].Principal)
	}
	pins, err := d.Monitor.Pins(ctx)
	for _, pin := range keep(pins, func(p alerts.PlacedPin) bool { return concerns(p.Scope) }) {
		if pin.Author != nil {
			erasures.Redact(pin.At, &pin.Scope, new(string))
		}
		m.addPin(pin)
	}
	return err
}

// addPin takes pins oldest first, so that those of one change adjoin.
func (m *Method) addPin(pin alerts.PlacedPin) {
	switch n := len(m.Pins); {
	case pin.Source != alerts.FromExisting:
		m.Pins = append(m.Pins, Pin{PlacedPin: pin})
	case n > 0 && m.Pins[n-1].Author == pin.Author:
		m.Pins[n-1].ExistingAgents++
	default:
		pin.Scope = alerts.Scope{}
		m.Pins = append(m.Pins, Pin{pin, 1})
	}
}

// readUnreproduced makes sure that loosening a threshold on Sunday cannot take Monday's alert out of the report.
func (d *draft) readUnreproduced(ctx context.Context, replayed map[subject][]alerts.Alert) error {
	if d.report.forVendor() {
		return nil
	}
	live, err := d.Monitor.Alerts(ctx, alerts.AlertQuery{Filter: d.Filter, Range: d.over}, d.Now)
	d.report.Method.Unreproduced = keep(live, func(a alerts.Alert) bool {
		if a.FiredAt.Before(d.over.From) || rules.Describe(a.Rule).About == 0 { // no replay gives monitor_degraded
			return false
		}
		reached := rules.Notice
		if a.CriticalAt != nil && a.CriticalAt.Before(d.over.To) {
			reached = rules.Critical
		} else if a.WarningAt != nil && a.WarningAt.Before(d.over.To) {
			reached = rules.Warning
		}
		bearsOut := func(r alerts.Alert) bool { return r.Severity >= reached }
		return reached > rules.Notice && !slices.ContainsFunc(replayed[subject{a.Subject, a.Rule}], bearsOut)
	})
	return err
}
