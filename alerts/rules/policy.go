package rules

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/common/model"

	"github.com/agentvitals/agentvitals/internal/wording"
	"github.com/agentvitals/agentvitals/metrics"
)

const day = 24 * time.Hour

// Policy is all that a subject is judged by. docs/rules.md explains each key.
type Policy struct {
	SettlingAt model.Duration `yaml:"settling_at" json:"settling_at"`
	SteadyAt   model.Duration `yaml:"steady_at" json:"steady_at"`
	// NewServiceFor is how long after a service's first request a newly seen agent may well be an old one.
	NewServiceFor model.Duration `yaml:"new_service_for" json:"new_service_for"`

	Bands       Bands         `yaml:"bands" json:"bands"`
	DryRunBasis metrics.Basis `yaml:"dry_run_basis" json:"dry_run_basis"`
	// MinWrites is how many writes it takes to judge a dry-run share.
	MinWrites uint64 `yaml:"min_writes" json:"min_writes"`

	Windows Windows `yaml:"windows" json:"windows"`
	// ResolveAfter is how long a flag must be gone for its alert to resolve.
	ResolveAfter model.Duration `yaml:"resolve_after" json:"resolve_after"`
	Rules        Set            `yaml:"rules" json:"rules"`
}

// Windows are the two spans that the rules look at, and the score that makes a share critical in each.
type Windows struct {
	Long   model.Duration `yaml:"long" json:"long"`
	Short  model.Duration `yaml:"short" json:"short"`
	LongZ  float64        `yaml:"long_z" json:"long_z"`
	ShortZ float64        `yaml:"short_z" json:"short_z"`
	// WarningMargin is how much lower a score makes a warning.
	WarningMargin float64 `yaml:"warning_margin" json:"warning_margin"`
}

// Lengths returns the lengths of an observation's windows: Recent, Short, Medium and Long.
func (w *Windows) Lengths() [4]time.Duration {
	long := time.Duration(w.Long)
	short := min(time.Duration(w.Short), long) // two overrides may each have set one
	return [...]time.Duration{max(time.Minute, (short / 4).Truncate(time.Minute)), short, min(6*short, long), long}
}

// DefaultPolicy returns the thresholds that the documentation gives.
func DefaultPolicy() Policy {
	return Policy{
		SettlingAt: model.Duration(3 * day), SteadyAt: model.Duration(7 * day), NewServiceFor: model.Duration(day),
		Bands:       Bands{Exploration: Band{0.3, 0.6}, Settling: Band{0, 0.6}, Steady: Band{0, 0.1}},
		DryRunBasis: metrics.BasisWrites, MinWrites: 20,
		Windows: Windows{
			Long: model.Duration(day), Short: model.Duration(time.Hour), LongZ: 3.8, ShortZ: 4.5, WarningMargin: 0.7,
		},
		ResolveAfter: model.Duration(15 * time.Minute),
		Rules:        defaultSet(),
	}
}

func (p *Policy) short() string { return wording.Span(p.Windows.Lengths()[1]) }

func (p *Policy) long() string { return wording.Span(p.Windows.Long) }

// HistoryLength returns how far back the rules look.
func (p *Policy) HistoryLength() time.Duration {
	loop := &p.Rules.RunawayLoop
	return max(habitsLength, time.Duration(loop.Baseline+loop.BaselineGap), 7*time.Duration(p.Windows.Long))
}

// Validate names the first key whose value cannot work.
func (p *Policy) Validate() error {
	w := &p.Windows
	return cmp.Or(
		must(p.SettlingAt <= p.SteadyAt, "settling_at", p.SettlingAt, "no later than steady_at"),
		p.Bands.Exploration.validate("bands.exploration"),
		p.Bands.Settling.validate("bands.settling"),
		p.Bands.Steady.validate("bands.steady"),
		must(slices.Contains(metrics.Bases(), p.DryRunBasis), "dry_run_basis", p.DryRunBasis,
			"writes, destructive or all"),
		validCount("min_writes", p.MinWrites),
		validSpan("windows.long", w.Long, time.Minute),
		validSpan("windows.short", w.Short, time.Minute),
		must(w.Short <= w.Long, "windows.short", w.Short, "no longer than windows.long"),
		validRange("windows.long_z", w.LongZ, 10),
		validRange("windows.short_z", w.ShortZ, 10),
		validRange("windows.warning_margin", w.WarningMargin, 10),
		p.Rules.validate(),
	)
}

func validShare(key string, share float64) error {
	return must(share >= 0 && share <= 1, key, share, "from 0 to 1, such as 0.1 for 10%")
}

func validRange(key string, value float64, most int) error {
	return must(value >= 0 && value <= float64(most), key, value, fmt.Sprint("from 0 to ", most))
}

func validCount(key string, count uint64) error { return must(count > 0, key, count, "at least 1") }

func validSpan(key string, span model.Duration, unit time.Duration) error {
	length := time.Duration(span)
	return must(length > 0 && length%unit == 0 && length <= 90*day, key, span,
		fmt.Sprintf("a multiple of %s, above zero and at most 90d", model.Duration(unit)))
}

func must(ok bool, key string, value any, want string) error {
	if ok {
		return nil
	}
	return fmt.Errorf("%s is %v; it must be %s", key, value, want)
}
