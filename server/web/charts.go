package web

import (
	"errors"
	"fmt"
	"html/template"
	"slices"
	"strings"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/internal/chart"
	"github.com/agentvitals/agentvitals/internal/wording"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server/endpoint"
)

const (
	day       = 24 * time.Hour
	mostSteps = 60
	// mostLabels is how many fit under a chart on a phone.
	mostLabels = 6
)

// roundSpans are the lengths of steps, and the distances between labels.
var roundSpans = []time.Duration{
	time.Minute, 5 * time.Minute, 10 * time.Minute, 15 * time.Minute, 30 * time.Minute,
	time.Hour, 3 * time.Hour, 6 * time.Hour, 12 * time.Hour, day, 2 * day, 7 * day, 14 * day, 70 * day,
}

// roundSpan returns the shortest round multiple of unit that cuts whole into at most n parts.
func roundSpan(whole, unit time.Duration, n int) time.Duration {
	i := slices.IndexFunc(roundSpans, func(span time.Duration) bool {
		return span%unit == 0 && span*time.Duration(n) >= whole
	})
	if i < 0 {
		return whole
	}
	return roundSpans[i]
}

// A timeline is one agent's counts in round steps that cover a range.
type timeline struct {
	filter metrics.Filter
	over   metrics.Range
	step   time.Duration
	zone   *time.Location
	// lead is how many steps before the range counts holds.
	lead   int
	counts []metrics.Counts
}

// timeline reads enough before the range for each step to end a whole window.
func (s *site) timeline(
	c *gin.Context, filter metrics.Filter, over metrics.Range, window time.Duration,
) (*timeline, error) {
	if earliest := over.To.Add(-mostSteps * 7 * day); over.From.Before(earliest) {
		over.From = earliest
	}
	step := roundSpan(over.To.Sub(over.From), time.Minute, mostSteps)
	t := &timeline{filter: filter, over: over.Widen(step), step: step, lead: int((window - 1) / step)}
	t.zone = endpoint.Zone(c)
	read := metrics.Range{From: t.start(-t.lead), To: t.over.To}
	t.counts = make([]metrics.Counts, read.To.Sub(read.From)/step)
	return t, s.reader.Series(c.Request.Context(), filter, read, step, func(p *metrics.Point) error {
		t.counts[p.Start.Sub(read.From)/step].Add(&p.Counts)
		return nil
	})
}

func (t *timeline) start(i int) time.Time { return t.over.From.Add(time.Duration(i) * t.step) }

func (t *timeline) minute(at time.Time) string { return at.In(t.zone).Format(minuteLayout) }

// steps returns the steps of the range, with the labels of the time axis.
func (t *timeline) steps() []chart.Step {
	steps := make([]chart.Step, len(t.counts)-t.lead)
	every := roundSpan(t.over.To.Sub(t.over.From)-2*t.step, t.step, mostLabels)
	for i := range len(steps) - len(steps)/10 { // a later label would run over the edge
		start := t.start(i).In(t.zone)
		_, offset := start.Zone()
		// Steps are round in UTC, so a label goes on the first that starts at or after a round time in the zone.
		switch local := start.Add((time.Duration(offset)*time.Second + day).Truncate(min(t.step, day)) - day); {
		case !local.Equal(local.Truncate(every)):
		case local.Equal(local.Truncate(day)):
			steps[i].Label = start.Format("Jan 2")
		default:
			steps[i].Label = start.Format("15:04")
		}
	}
	return steps
}

// A part is one layer of a chart's bars.
type part struct {
	Label string
	count func(*metrics.Counts) uint64
}

// partOf returns the part that is one count.
func partOf(count metrics.Count) part { return remainder(count.Title(), count) }

// remainder returns the part that is one count without others, each of which lies within it.
func remainder(label string, whole metrics.Count, without ...metrics.Count) part {
	return part{label, func(c *metrics.Counts) uint64 {
		n := c[whole]
		for _, count := range without {
			n -= min(n, c[count])
		}
		return n
	}}
}

type barChart struct {
	Title string
	Parts []part
	SVG   template.HTML
}

// bars draws parts stacked. Each step links to its requests of the count only.
func (t *timeline) bars(only metrics.Count, parts ...part) (c barChart, err error) {
	steps := t.steps()
	for i := range steps {
		tip := []string{t.minute(t.start(i)) + " to " + t.minute(t.start(i+1))}
		for _, p := range parts {
			count := p.count(&t.counts[t.lead+i])
			steps[i].Parts, tip = append(steps[i].Parts, count), append(tip, p.Label+": "+number(count))
		}
		steps[i].Tip, steps[i].Link = strings.Join(tip, "\n"),
			requestsLink(t.filter, only, metrics.Range{From: t.start(i), To: t.start(i + 1)})
	}
	c = barChart{Title: only.Title() + " per " + span(t.step), Parts: parts}
	c.SVG, err = chart.Bars(c.Title, steps)
	return c, err
}

// share draws what the rules judge: at each step, the dry-run share over the window that ends there.
func (t *timeline) share(a *alerts.Agent, policy *rules.Policy) (template.HTML, error) {
	var window metrics.Counts
	for i := range t.lead {
		window.Add(&t.counts[i])
	}
	steps := t.steps()
	for i := range steps {
		window.Add(&t.counts[t.lead+i])
		over, phase := metrics.Range{From: t.start(i - t.lead), To: t.start(i + 1)}, a.Phase
		if !a.Pinned && i < len(steps)-1 { // the last step may end after the range does
			phase = policy.PhaseByAge(a.FirstWrite, over.To.Add(-time.Microsecond))
		}
		band, share, step := policy.Bands.Of(phase), a.DryRunBasis.DryRunShare().Of(&window), &steps[i]
		step.Share, step.Low, step.High = share.Ratio(), band.Low, band.High
		if step.Share != nil {
			step.Thin = min(window[metrics.Writes], share.Whole) < policy.MinWrites
			step.Tip = fmt.Sprintf("%s to %s\n%s: %s of %s\nBand while %s: %s", t.minute(over.From), t.minute(over.To),
				wording.Percent(*step.Share, band.Low, band.High), number(share.Part), number(share.Whole), phase, band)
			step.Link = requestsLink(t.filter, a.DryRunBasis.DryRunShare().Part, over)
		}
		window.Subtract(&t.counts[i])
	}
	return chart.Share("Dry-run share against its band", steps)
}

type agentCharts struct {
	Share                           template.HTML
	ShareWindow                     time.Duration
	Writes, Tokens, Retries, Errors barChart
}

func (s *site) agentCharts(c *gin.Context, a *alerts.Agent, over metrics.Range) (charts agentCharts, err error) {
	policy := s.Monitor.Config().PolicyFor(a.AgentKey)
	t, err := s.timeline(c, metrics.Filter(a.AgentKey), over, time.Duration(policy.Windows.Long))
	if err != nil {
		return charts, err
	}
	bars := func(only metrics.Count, parts ...part) barChart {
		drawn, failure := t.bars(only, parts...)
		err = errors.Join(err, failure)
		return drawn
	}
	charts.ShareWindow = time.Duration(t.lead+1) * t.step
	charts.Share, err = t.share(a, &policy)
	charts.Writes = bars(metrics.Writes,
		remainder("Other real writes", metrics.Writes, metrics.DryRuns, metrics.DestructiveWrites),
		partOf(metrics.DryRuns), partOf(metrics.DestructiveWrites))
	charts.Tokens = bars(metrics.Confirmations,
		remainder("Succeeded", metrics.Confirmations, metrics.ConfirmationFailures, metrics.TokensMisused),
		remainder("Succeeded with a misused token", metrics.TokensMisused),
		remainder("Failed", metrics.ConfirmationFailures))
	charts.Retries = bars(metrics.Retries,
		partOf(metrics.ProtectedRetries), partOf(metrics.DeclaredRetries), partOf(metrics.InferredRetries))
	charts.Errors = bars(metrics.Requests,
		remainder("Others", metrics.Requests, metrics.ClientErrors, metrics.ServerErrors),
		partOf(metrics.ClientErrors), partOf(metrics.ServerErrors))
	return charts, err
}

// countChart draws one count.
func (s *site) countChart(c *gin.Context, q metrics.RequestQuery) (*barChart, error) {
	t, err := s.timeline(c, q.Filter, q.Range, 0)
	if err != nil {
		return nil, err
	}
	drawn, err := t.bars(q.Only, partOf(q.Only))
	return &drawn, err
}
