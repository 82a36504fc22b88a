package reports

import (
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/agentvitals/agentvitals/internal/sheet"
	"github.com/agentvitals/agentvitals/metrics"
)

// writeCSV writes one row for each agent.
func (r *Report) writeCSV(w io.Writer) error {
	columns := r.csvColumns()
	row := make([]string, len(columns))
	for i, c := range columns {
		row[i] = c.name
	}
	out, err := sheet.New(w, row)
	if err != nil {
		return err
	}
	for i := range r.Agents {
		for j, c := range columns {
			row[j] = c.value(&r.Agents[i])
		}
		out.Row(row)
	}
	return out.Flush()
}

type csvColumn struct {
	name  string
	value func(*Agent) string
}

func (r *Report) csvColumns() []csvColumn {
	findings := r.findingsByAgent()
	columns := []csvColumn{
		{"week", func(*Agent) string { return r.label() }},
		{"service", func(a *Agent) string { return a.Service }},
		{"agent_id", func(a *Agent) string { return a.AgentID }},
		{"owner", func(a *Agent) string { return a.Owner }},
		{"vendor", func(a *Agent) string { return a.Vendor }},
		{"phase", func(a *Agent) string { return string(a.Phase) }},
		{"status", func(a *Agent) string { return string(a.Status) }},
		{"findings", func(a *Agent) string {
			var texts []string
			for _, f := range findings[a.AgentKey] {
				texts = append(texts, f.Severity.String()+" "+string(f.Rule)+" ("+strings.Join(f.marks(), ", ")+")")
			}
			return strings.Join(texts, ", ")
		}},
		{"new", func(a *Agent) string { return strconv.FormatBool(a.New) }},
		{"dry_run_share", func(a *Agent) string { return a.ratioText(a.DryRunBasis.DryRunShare()) }},
		{"band_low", func(a *Agent) string { return decimal(&a.Band.Low) }},
		{"band_high", func(a *Agent) string { return decimal(&a.Band.High) }},
		{"token_consumption", func(a *Agent) string { return a.ratioText(metrics.TokenConsumption) }},
		{"retry_share", func(a *Agent) string { return a.ratioText(metrics.RetryShare) }},
	}
	for _, m := range csvMeasures() {
		columns = append(columns, m.csvColumn())
	}
	for _, m := range []*measure{
		requests, writes, dryRuns, destructiveWrites, issued, consumed, confirmations, failures, retried,
	} {
		columns = append(columns, csvColumn{"previous_" + m.name, func(a *Agent) string {
			if a.Previous == nil {
				return ""
			}
			return whole(m.in(a.Previous), notVisible)
		}})
	}
	columns = append(columns,
		csvColumn{"time_zone", func(*Agent) string { return r.TimeZone }},
		csvColumn{"cautions", func(*Agent) string { return strings.Join(r.Summary.Cautions, " ") }})
	for _, c := range metrics.AllCounts() {
		if m := counted(c); !slices.ContainsFunc(columns, func(other csvColumn) bool { return other.name == m.name }) {
			columns = append(columns, m.csvColumn())
		}
	}
	return columns
}

func (m *measure) csvColumn() csvColumn {
	return csvColumn{m.name, func(a *Agent) string { return whole(m.of(a), m.unknown(a)) }}
}

// csvMeasures returns the measures whose columns keep their places, for readers that go by position.
func csvMeasures() []*measure {
	measures := []*measure{
		requests, writes, dryRuns, destructiveWrites, tokenlessWrites, issued, consumed, notConsumed, confirmations,
		failures,
	}
	for _, reason := range metrics.FailureReasons() {
		measures = append(measures, counted(reason))
	}
	return append(measures, misused, unverified, retried, unsafeRetries, futileRetries, earlyRetries, duplicates,
		unresolved, conflictingKeys, withoutKey,
		counted(metrics.ClientErrors), counted(metrics.RateLimited), counted(metrics.ServerErrors), principals)
}

func whole(n *uint64, otherwise string) string {
	if n == nil {
		return otherwise
	}
	return strconv.FormatUint(*n, 10)
}

func (a *Agent) ratioText(r metrics.Ratio) string {
	if !r.Visible(a.NotVisible) {
		return notVisible
	}
	return decimal(a.Ratio(r))
}

func decimal(ratio *float64) string {
	if ratio == nil {
		return ""
	}
	return strconv.FormatFloat(*ratio, 'f', -1, 64)
}
