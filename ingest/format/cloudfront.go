package format

import (
	"cmp"
	"strings"
	"time"

	"github.com/agentvitals/agentvitals/ingest/request"
)

// cloudFront is CloudFront's standard log, whose columns have the same names in text and in JSON.
func cloudFront() layout {
	return layout{
		name:  "CloudFront",
		marks: [][]string{{"cs-method", "cs-uri-stem", "sc-status"}},
		keys: keys{
			request.Time:      {"timestamp(ms)"},
			request.Method:    {"cs-method"},
			request.Path:      {"cs-uri-stem"},
			request.Query:     {"cs-uri-query"},
			request.Status:    {"sc-status"},
			request.Duration:  {"time-taken"},
			request.RequestID: {"x-edge-request-id"},
			request.UserAgent: {"cs(User-Agent)"},
			request.Address:   {"c-ip"},
		},
		durationUnit: time.Second,
		adjust: func(e *entry, d *request.Draft) bool {
			f := &d.Fields
			if len(f[request.Time]) == len(time.TimeOnly) {
				f[request.Time] = e.join(e.first("date"), "T", f[request.Time], "Z")
			}
			// CloudFront encodes each field once more than it came.
			f[request.Path] = strings.ReplaceAll(f[request.Path], "%25", "%")
			f[request.Query] = strings.ReplaceAll(f[request.Query], "%25", "%")
			f[request.UserAgent] = e.unhexed(e.unhexed(f[request.UserAgent], '%'), '%')
			d.NoQuery = !e.has("cs-uri-query")
			return true
		},
		extra: []string{"date"},
		advice: advice{
			instead:      defaultLog("middleware").instead,
			hiddenDryRun: "the CloudFront log has no cs-uri-query, so a write may have been a dry run; add that field",
		},
	}
}

// usualCloudFrontColumns serve for lines that come without their "#Fields:". Later columns are not read.
const usualCloudFrontColumns = "date time x-edge-location sc-bytes c-ip cs-method cs(Host) cs-uri-stem sc-status " +
	"cs(Referer) cs(User-Agent) cs-uri-query cs(Cookie) x-edge-result-type x-edge-request-id x-host-header " +
	"cs-protocol cs-bytes time-taken"

// scanCloudFront collects a line's values under the names of their columns.
func (s *stream) scanCloudFront(line string) bool {
	hasDate := len(line) > len(time.DateOnly) && line[4] == '-' && line[len(time.DateOnly)] == '\t'
	if s.cloudFrontColumns == "" && !hasDate {
		return false
	}
	e, more := &s.entry, true
	for name := range strings.FieldsSeq(cmp.Or(s.cloudFrontColumns, usualCloudFrontColumns)) {
		if !more {
			return false
		}
		var value string
		value, line, more = strings.Cut(line, "\t")
		e.put(name, value)
	}
	return isStatus(e.first("sc-status"))
}
