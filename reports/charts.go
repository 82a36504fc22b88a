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
func (r *Report) chart(a *Agent, draw func(string, []chart.Step) (template.HTML, error)) template.HTML {
	days := r.days()
	steps := make([]chart.Step, len(days))
	for i, day := range a.Days {
		steps[i] = chart.Step{
			Share: day.share(), Low: day.Band.Low, High: day.Band.High, Thin: day.Writes < a.MinWrites,
		}
	}
	for i := 0; i < len(days); i += (len(days) + 6) / 7 {
		steps[i].Label = days[i].From.In(r.From.Location()).Format("Mon 2")
	}
	svg, err := draw("Dry-run share by day: "+a.sayDays(), steps)
	if err != nil {
		return "" // the same is there in words
	}
	return svg
}

// timeline draws when in the period a finding was open.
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

// A strip is the period from left to right. Its colours are in report.css.
type strip struct {
	period Period
	shapes strings.Builder
}

const stripWidth = 98

func (w Period) newStrip() *strip {
	s, days := &strip{period: w}, w.days()
	if len(days) < 3 || len(days) > 15 {
		s.fill(w.minutes(), "day")
		return s
	}
	for _, day := range days {
		s.fill(metrics.Range{From: day.From.Add(time.Hour / 2), To: day.To.Add(-time.Hour / 2)}, "day")
		initial := day.From.In(w.From.Location()).Weekday().String()[0]
		fmt.Fprintf(&s.shapes, `<text x="%.1f" y="11.5">%c</text>`, (s.x(day.From)+s.x(day.To))/2, initial)
	}
	return s
}

func (s *strip) x(t time.Time) float64 {
	return stripWidth * t.Sub(s.period.From).Hours() / s.period.To.Sub(s.period.From).Hours()
}

// fill makes even a minute wide enough to see.
func (s *strip) fill(span metrics.Range, class string) {
	width := max(1, s.x(span.To)-s.x(span.From))
	fmt.Fprintf(&s.shapes, `<rect class="%s" x="%.1f" width="%.1f" height="6"/>`,
		class, min(s.x(span.From), stripWidth-width), width)
}

func (s *strip) svg(label string) template.HTML {
	return template.HTML(fmt.Sprintf(`<svg class="strip" viewBox="0 0 %d 12" role="img"><title>%s</title>%s</svg>`,
		stripWidth, template.HTMLEscapeString(label), s.shapes.String()))
}
