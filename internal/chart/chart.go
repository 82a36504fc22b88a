// Package chart draws time series as inline SVG, for the pages and the report.
//
// A chart is as wide as its container, and its text keeps its size at any
// width. It needs no script and no style sheet: its colours are attributes,
// which a sheet can override by class. The labels of the vertical axis stand
// outside its left edge, so leave 40 pixels there.
package chart

import (
	_ "embed" // for the template
	"fmt"
	"html/template"
	"math"
	"strconv"
	"strings"
)

// Step is one slot along the time axis.
type Step struct {
	Label string // stands under the axis, if set
	Tip   string // shows under the pointer
	Link  string // where a click leads, if set

	// For Share and Sparkline. A nil share leaves a gap.
	Share     *float64
	Low, High float64
	// Thin marks a share of too few requests to mean much. It is drawn hollow and off the line.
	Thin bool

	// For Bars, from the bottom up. The nth has the class "part" + n.
	Parts []uint64
}

// Share draws a share against its band, which may differ from step to step.
// A share outside the band gets a square in place of a dot.
func Share(title string, steps []Step) (template.HTML, error) {
	d := newDrawing(title, steps, 190, 10, 22)
	d.plotShares(steps)
	d.rule(func(value float64) string { return fmt.Sprintf("%.3g%%", value*100) })
	return d.render()
}

// Sparkline is Share at the height of a table row, with no axes.
func Sparkline(title string, steps []Step) (template.HTML, error) {
	d := newDrawing(title, steps, 40, 4, 4)
	d.plotShares(steps)
	return d.render()
}

// Bars draws counts, stacked.
func Bars(title string, steps []Step) (template.HTML, error) {
	d := newDrawing(title, steps, 150, 10, 22)
	var most uint64
	for _, step := range steps {
		var sum uint64
		for _, part := range step.Parts {
			sum += part
		}
		most = max(most, sum)
	}
	d.top = 2 * roundUp(math.Max(1, float64(most)/2))
	for i, step := range steps {
		var below float64
		for n, part := range step.Parts {
			if part > 0 {
				// One failure among thousands must still show.
				height := math.Max(1.5, d.y(0)-d.y(float64(part)))
				below += height
				d.Bars = append(d.Bars, box{
					d.x(float64(i) + 0.12), d.x(0.76), pixels(d.y(0) - below), pixels(height), n,
				})
			}
		}
	}
	d.rule(abbreviate)
	return d.render()
}

// roundUp returns the next of 1, 2, 3, 4, 5, 10, 15, 20 and so on. A value of 1 or more gives a whole number.
func roundUp(value float64) float64 {
	unit := math.Pow(10, math.Floor(math.Log10(value)))
	for _, factor := range []float64{1, 1.5, 2, 3, 4, 5} {
		if value <= factor*unit && (factor != 1.5 || unit != 1) {
			return factor * unit
		}
	}
	return 10 * unit
}

func abbreviate(count float64) string {
	switch {
	case count >= 1e6:
		return fmt.Sprintf("%gM", count/1e6)
	case count >= 1e3:
		return fmt.Sprintf("%gk", count/1e3)
	}
	return fmt.Sprint(count)
}

// A drawing holds horizontal positions as percentages, and vertical ones in pixels.
type drawing struct {
	Title       string
	Height      pixels
	Bands, Bars []box
	Lines       []line
	Dots        []dot
	Rules       []tick
	Labels      []tick
	Slots       []slot

	steps        int
	top          float64 // the value at the upper edge
	above, below float64 // margins
}

type pixels float64

func (p pixels) String() string { return strconv.FormatFloat(float64(p), 'f', 1, 64) }

type box struct {
	X, Width  string
	Y, Height pixels
	Part      int
}

type line struct{ From, To dot }

type dot struct {
	X             string
	Y             pixels
	Outside, Thin bool
}

type tick struct {
	X    string
	Y    pixels
	Text string
}

type slot struct {
	Step
	X, Width string
}

func newDrawing(title string, steps []Step, height pixels, above, below float64) *drawing {
	d := &drawing{Title: title, Height: height, steps: len(steps), above: above, below: below}
	for i, step := range steps {
		d.Slots = append(d.Slots, slot{step, d.x(float64(i)), d.x(1)})
	}
	return d
}

func (d *drawing) x(steps float64) string { return fmt.Sprintf("%.2f%%", 100*steps/float64(d.steps)) }

func (d *drawing) y(value float64) float64 {
	return d.above + (float64(d.Height)-d.above-d.below)*(1-value/d.top)
}

func (d *drawing) plotShares(steps []Step) {
	most := 0.1
	for _, step := range steps {
		if most = max(most, step.High*1.15); step.Share != nil {
			most = max(most, *step.Share)
		}
	}
	d.top = min(1, 2*roundUp(most*100/2)/100)

	start := 0
	var previous *dot
	for i, step := range steps {
		if i+1 == len(steps) || steps[i+1].Low != step.Low || steps[i+1].High != step.High {
			d.Bands = append(d.Bands, box{X: d.x(float64(start)), Width: d.x(float64(i + 1 - start)),
				Y: pixels(d.y(step.High)), Height: pixels(d.y(step.Low) - d.y(step.High))})
			start = i + 1
		}
		if step.Share == nil {
			previous = nil
			continue
		}
		here := dot{
			d.x(float64(i) + 0.5), pixels(d.y(*step.Share)), *step.Share < step.Low || *step.Share > step.High,
			step.Thin,
		}
		d.Dots = append(d.Dots, here)
		if step.Thin {
			previous = nil
			continue
		}
		if previous != nil {
			d.Lines = append(d.Lines, line{*previous, here})
		}
		previous = &here
	}
}

// rule adds both axes.
func (d *drawing) rule(text func(float64) string) {
	for _, value := range []float64{0, d.top / 2, d.top} {
		d.Rules = append(d.Rules, tick{Y: pixels(d.y(value)), Text: text(value)})
	}
	for _, slot := range d.Slots {
		if slot.Label != "" {
			d.Labels = append(d.Labels, tick{slot.X, pixels(d.y(0)), slot.Label})
		}
	}
}

//go:embed chart.svg.tmpl
var source string

var svg = template.Must(template.New("chart").Parse(source))

func (d *drawing) render() (template.HTML, error) {
	var out strings.Builder
	err := svg.Execute(&out, d)
	return template.HTML(out.String()), err
}
