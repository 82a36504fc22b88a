package reports

import (
	"fmt"
	"html/template"
	"strings"
	"time"

	"github.com/agentvitals/agentvitals/internal/chart"
	"github.com/agentvitals/agentvitals/internal/wording"
	"github.com/agentvitals/agentvitals/metrics"
)

// chart draws the dry-run share of each day against that day's band, as chart.Share or chart.Sparkline.
func (a *Agent) chart(draw func(string, []chart.Step) (template.HTML, error)) template.HTML {
	steps := make([]chart.Step, 7)
	for i, day := range a.Days {
		steps[i] = chart.Step{Share: day.share(), Low: day.Band.Low, High: day.Band.High, Thin: day.Writes < a.MinWrites}
	}
	for i := range steps {
		steps[i].Label = time.Weekday((i + 1) % 7).String()
	}
	svg, err := draw("Dry-run share by day: "+a.sayDays(), steps)
	if err != nil {
		return "" // the same is there in words
	}
	return svg
}

// timeline draws when in the week a finding was open.
func (r *Report) timeline(f *Finding) template.HTML {
	s := r.newStrip()
	for _, e := range f.Episodes {
		s.fill(e.within(r.elapsed()), e.Severity.String())
	}
	return s.svg(r.sayWhen(f))
}

func (r *Report) gapChart(gaps []metrics.Range) template.HTML {
	s := r.newStrip()
	for _, gap := range gaps {
		s.fill(gap, "warning")
	}
	return s.svg(wording.Plural(len(gaps), "gap"))
}

// A strip is the week from left to right. Its colours are in report.css.
type strip struct {
	week   Week
	shapes strings.Builder
}

const dayWidth, stripWidth = 14, 7 * 14

func (w Week) newStrip() *strip {
	s := &strip{week: w}
	for i, initial := range "MTWTFSS" {
		s.fill(metrics.Range{From: w.day(i).From.Add(time.Hour / 2), To: w.day(i).To.Add(-time.Hour / 2)}, "day")
		fmt.Fprintf(&s.shapes, `<text x="%d" y="11.5">%c</text>`, i*dayWidth+dayWidth/2, initial)
	}
	return s
}

// fill makes even a minute wide enough to see.
func (s *strip) fill(span metrics.Range, class string) {
	x := func(t time.Time) float64 {
		return stripWidth * t.Sub(s.week.From).Hours() / s.week.To.Sub(s.week.From).Hours()
	}
	width := max(1, x(span.To)-x(span.From))
	fmt.Fprintf(&s.shapes, `<rect class="%s" x="%.1f" width="%.1f" height="6"/>`, class, min(x(span.From), stripWidth-width), width)
}

func (s *strip) svg(label string) template.HTML {
	return template.HTML(fmt.Sprintf(`<svg class="strip" viewBox="0 0 %d 12" role="img"><title>%s</title>%s</svg>`,
		stripWidth, template.HTMLEscapeString(label), s.shapes.String()))
}
