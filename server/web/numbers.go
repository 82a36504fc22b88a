package web

import (
	"fmt"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/internal/wording"
	"github.com/agentvitals/agentvitals/metrics"
)

// numbers are some agents' counts over a range. Pages take every count from
// here, so that each has its link and none is a false zero.
type numbers struct {
	metrics.Numbers
	filter metrics.Filter
	over   metrics.Range
}

func numbersOf(a *alerts.Agent, over metrics.Range) numbers {
	return numbers{a.Numbers, metrics.Filter(a.AgentKey), over}
}

// A figure is one count.
type figure struct {
	Name, Title, Help string
	Count             uint64
	Link              string
	// ToLog is set if the count is not visible, and says what the log lacks.
	ToLog string
}

func (n numbers) figure(c metrics.Count) figure {
	f := figure{
		Name: c.String(), Title: c.Title(), Help: c.Help(),
		Count: n.Counts[c], Link: requestsLink(n.filter, c, n.over),
	}
	if !n.Visible(c) {
		f.ToLog, _ = (n.NotVisible & c.Needs()).Advice()
	}
	return f
}

// Of returns the figure of the count with a name.
func (n numbers) Of(name string) (figure, error) {
	c, err := metrics.ParseCount(name)
	return n.figure(c), err
}

// Each returns the figures of several counts.
func (n numbers) Each(names ...string) ([]figure, error) {
	figures := make([]figure, len(names))
	for i, name := range names {
		var err error
		if figures[i], err = n.Of(name); err != nil {
			return nil, err
		}
	}
	return figures, nil
}

// All returns the figure of every count.
func (n numbers) All() ([]figure, error) { return n.Each(metrics.Names(metrics.AllCounts())...) }

// A ratio is one figure as a share of another.
type ratio struct {
	Part, Whole figure
	limits      []float64 // that rounding must not cross
}

func (n numbers) ratio(r metrics.Ratio, limits ...float64) ratio {
	whole := n.figure(r.Whole[0])
	for _, c := range r.Whole[1:] { // a sum of counts has no link
		whole = figure{Title: whole.Title + " and " + c.Title(), Count: whole.Count + n.Counts[c]}
	}
	return ratio{n.figure(r.Part), whole, limits}
}

// Ratio returns one count as a share of another.
func (n numbers) Ratio(part, whole string) (ratio, error) {
	figures, err := n.Each(part, whole)
	if err != nil {
		return ratio{}, err
	}
	return ratio{Part: figures[0], Whole: figures[1]}, nil
}

// Value is nil if there is nothing to take a share of.
func (r ratio) Value() *float64 {
	return metrics.Fraction{Part: r.Part.Count, Whole: r.Whole.Count}.Ratio()
}

// Percent writes the value, which must exist.
func (r ratio) Percent() string { return wording.Percent(*r.Value(), r.limits...) }

// Width is the value as the length of a bar.
func (r ratio) Width() string {
	if r.Value() == nil {
		return "0"
	}
	return width(*r.Value())
}

func width(share float64) string { return fmt.Sprintf("%.1f%%", share*100) }
