package format

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/agentvitals/agentvitals/ingest/request"
)

// maxDuration keeps a nonsensical duration from making every later request a retry.
const maxDuration = 7 * 24 * time.Hour

// read makes a record of the entry at hand, and hands it to the sink.
func (s *stream) read(l *layout, w wrapping) {
	if s.splitting {
		return
	}
	e, d := &s.entry, &s.builder.Draft
	d.Gateway, d.Arrived, d.Entry = l != e.native, s.defaults.Arrived, s.written
	d.IdentifyBy, d.FallBack = s.defaults.IdentifyBy, s.defaults.FallBack
	s.position.Nameless = l.scan != nil
	if s.position.Gateway = d.Gateway; !d.Gateway {
		d.DefaultAgentID = s.defaults.AgentID
		s.warnForeign()
	}
	summary := &s.summaries[l.index]
	durationUnit, misfit := e.fill(l, d, summary)
	if l.adjust != nil && !l.adjust(e, d) {
		s.skip(w)
		return
	}
	if d.Fields[request.Service] == "" {
		if l.ownService != "" {
			w.service = cmp.Or(e.first(l.ownService), w.service)
		}
		d.Fields[request.Service] = s.serviceOr(w.service)
	}
	timeOK := s.readTime(d, w)
	durationOK := readDuration(d, durationUnit)

	fault := s.builder.Build()
	record := &s.builder.Record
	if d.Gateway {
		summary.count(e, l, record, fault == nil)
	}
	switch {
	case fault == request.ErrNoAgent && d.Gateway:
		s.sink.Skip(s.take(), record)
	case misfit != "" && !d.Gateway:
		s.reject(misfit, misfit+" is neither text nor a number")
	case fault != nil:
		s.reject(fault.Field.String(), fault.Message)
	case record.Write && !record.DryRun && l.cutPath != nil && l.cutPath(e):
		s.reject("path", "path was cut short by the gateway, so a dry run cannot be told from a real write; "+
			"docs/sources.md shows how to log all of it")
	case !timeOK:
		s.reject("time", "time is not RFC 3339, nginx's 02/Jan/2006:15:04:05 -0700 or an epoch number, "+
			"between 1971 and 2100")
	default:
		s.warnDoubts(!d.Unzoned, durationOK)
		s.warnOfGaps(l, w)
		if l == e.nginx && !d.WholeSeconds && !d.WrapperTime && s.recent.encloses(record) {
			record.AfterSubrequests = true
			s.warn(subrequestWarning)
		}
		s.fellBack = s.fellBack || s.builder.FellBack()
		if s.err == nil {
			s.err = s.sink.Accept(s.take(), record)
		}
	}
}

// fill copies the layout's values into the draft. It returns the unit of the
// duration, and the first key that holds something other than its field can.
func (e *entry) fill(l *layout, d *request.Draft, t *summary) (durationUnit time.Duration, misfit string) {
	if l.scan != nil {
		return cmp.Or(l.durationUnit, time.Millisecond), ""
	}
	for _, source := range e.sourcesOf(l) {
		v := &e.values[source.id]
		t.logged[source.field] = true
		d.Logs(source.field)
		switch field := source.field; {
		case d.Fields[field] != "" && (field != request.Path || !addsQuery(v.text, d.Fields[field])):
		case v.kind == scalar, v.kind == boolean && field.Boolean():
			d.Fields[field] = v.text
			if field == request.Duration && !source.native {
				durationUnit = l.durationUnit
			}
			if field == request.Path {
				t.pathKey = source.path
			}
		case v.text != "false":
			misfit = cmp.Or(misfit, source.path)
		}
	}
	if l.allHeaders {
		if e.has(l.requestHeaders) {
			d.AllHeaders |= request.FromClient
		}
		if e.has(l.responseHeaders) {
			d.AllHeaders |= request.FromServer
		}
	}
	return cmp.Or(durationUnit, time.Millisecond), misfit
}

// addsQuery finds the key that has the query, in a log that has the path under two.
func addsQuery(target, path string) bool {
	rest, ok := strings.CutPrefix(target, path)
	return ok && strings.HasPrefix(rest, "?")
}

// readTime takes the entry's own time or, failing that, the nearest wrapper's.
func (s *stream) readTime(d *request.Draft, w wrapping) (ok bool) {
	if !d.Time.IsZero() {
		d.WholeSeconds = d.Time.Nanosecond() == 0 && !hasFraction(d.Fields[request.Time])
		return plausible(d.Time)
	}
	if text := d.Fields[request.Time]; text != "" {
		return s.setTime(d, text)
	}
	d.WrapperTime = true
	for _, id := range s.entry.stamps {
		if v := &s.entry.values[id]; s.entry.holds(id) && v.text != "" {
			return s.setTime(d, v.text)
		}
	}
	d.Time, d.WrapperTime = w.time(s.zone), !w.exact
	d.WholeSeconds = d.Time.Nanosecond() == 0 && !hasFraction(w.stamp)
	return d.Time.IsZero() && w.stamp == "" || plausible(d.Time)
}

func (s *stream) setTime(d *request.Draft, text string) bool {
	t, zoned, ok := s.clock.parse(text, s.zone)
	d.Time, d.Unzoned, d.WholeSeconds = t, !zoned, t.Nanosecond() == 0 && !hasFraction(text)
	if d.Unzoned {
		_, seconds := t.In(s.zone).Zone()
		d.ZoneOffset = time.Duration(seconds) * time.Second
	}
	return ok
}

func readDuration(d *request.Draft, unit time.Duration) bool {
	text := d.Fields[request.Duration]
	if text == "" {
		return true
	}
	var nanoseconds float64
	var ok bool
	if isLetter(text[len(text)-1]) { // it names its unit, as in 14ms
		duration, err := time.ParseDuration(text)
		nanoseconds, ok = float64(duration), err == nil
	} else if nanoseconds, ok = request.Number(text); ok {
		nanoseconds *= float64(unit)
	}
	if !ok || nanoseconds > float64(maxDuration) {
		return false
	}
	d.DurationMS = milliseconds(time.Duration(max(nanoseconds, 0)))
	return true
}

// milliseconds keeps whole microseconds, so that a shipper's way of printing a float changes nothing.
func milliseconds(d time.Duration) float64 {
	return float64(min(max(d, 0), maxDuration).Round(time.Microsecond).Microseconds()) / 1e3
}

// between returns the milliseconds from one time to another, or 0 if either is unreadable.
func between(from, to string) float64 {
	start, _, started := parseTime(from, time.UTC)
	if end, _, ended := parseTime(to, time.UTC); started && ended {
		return milliseconds(end.Sub(start))
	}
	return 0
}

// timeLike matches the keys under which a program may keep a record's time.
var timeLike = regexp.MustCompile(`^(?i:ts|when|.*(date|time|stamp|epoch).*|.*_at)$|[a-z]At$`)

// warnOfGaps tells of what the entry at hand leaves in doubt.
func (s *stream) warnOfGaps(l *layout, w wrapping) {
	e, r := &s.entry, &s.builder.Record
	if e.remark != "" {
		s.warn(e.remark)
	}
	if r.Logged&request.LogsDryRun == 0 && l.advice.hiddenDryRun != "" {
		s.warn(l.advice.hiddenDryRun)
	}
	if !r.Time.IsZero() || l != e.native { // the advice on a gateway's log says this
		return
	}
	const arrival = "a record has no time, so it is dated by its arrival; "
	if w.yearless {
		s.warn(arrival + "its syslog header names no year, so add a time to the record")
	}
	for _, k := range e.foreign {
		if k.timeLike {
			s.warn(fmt.Sprintf("%sif %.64q is its time, rename it to time, or add a mapping", arrival, k.path))
		}
	}
}

// warnDoubts tells of what was assumed or left out in a record that is accepted.
func (s *stream) warnDoubts(zoned, durationOK bool) {
	if !zoned {
		s.warn(s.zoneWarning)
	}
	if !durationOK {
		s.warn("a duration is not a number or is over a week, and was ignored")
	}
	for _, field := range s.builder.Ignored {
		switch field {
		case request.RetryAfter:
			s.warn("a retry_after is neither seconds nor a date, and was ignored")
		case request.EffectField:
			s.warn("an effect is not read, write, destructive or unknown, and was ignored")
		case request.OutcomeField:
			s.warn("an outcome is not succeeded, failed or uncertain, and was ignored")
		default:
			s.warn(field.String() + " is redacted in the log, so it counts as absent; log its value, " +
				"which is stored only as a keyed hash")
		}
	}
}

// messageKeys mark what a program says of itself, and Cloudflare's test of a new destination.
var messageKeys = []string{"msg", "level", "severity", "logger", "content"}

const unknownObject = "the object is in no known format: it needs agent_id, method and path or operation, " +
	"and status, or a mapping in the configuration (docs/sources.md)"

func (e *entry) isMessage() bool {
	return e.has("msg") || e.has("level") || e.has("severity") || e.has("logger")
}

// other deals with an object that is neither a request nor an envelope, and returns false if it is nothing known.
func (s *stream) other(w wrapping) bool {
	switch e := &s.entry; {
	case e.first("content") != "" && len(e.foreign) <= 2:
		s.skip(w)
	case e.isMessage():
		s.messages++
		s.skip(w)
	case e.has("agent_id"), e.has("method"), e.has("path"), e.has("status"), e.has("operation"):
		s.read(e.native, w)
	default:
		return false
	}
	return true
}
