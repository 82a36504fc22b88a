package format

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agentvitals/agentvitals/ingest/request"
)

// advice says what to add to a gateway's configuration, and how its log shows that something is missing.
type advice struct {
	where string
	// fixedKeys means that a header's key is in every line, even when the
	// request had none. With mayOmitBlanks, that holds once a blank has been seen.
	fixedKeys, mayOmitBlanks bool
	// headerObjects means that the two objects of headers are in every line.
	headerObjects bool

	header             func(request.Header) string // nil if all are logged unasked
	time, requestID    string
	barePath, fullPath string // a key that holds no query, and what to log instead
}

// A summary is what the entries of one layout have shown.
type summary struct {
	requests, accepted, writes int
	service                    string

	logged          [request.FieldCount]bool
	headers         uint64            // a headerBit for each
	objects         request.Direction // of the header objects
	blanks, queries bool
	identified      bool
	pathKey         string
}

func headerBit(h request.Header) uint64 { return 1 << min(h.Slot, 63) }

func (t *summary) count(e *entry, l *layout, r *request.Record, accepted bool) {
	if t.requests++; t.requests == 1 {
		t.service = r.Service // a copy, unlike the record's other strings
	}
	for _, k := range e.headers {
		t.headers |= headerBit(k.header)
	}
	if l.advice.headerObjects && t.objects != request.FromClient|request.FromServer {
		if e.has(l.requestHeaders) {
			t.objects |= request.FromClient
		}
		if e.has(l.responseHeaders) {
			t.objects |= request.FromServer
		}
	}
	t.blanks = t.blanks || e.blanks
	t.queries = t.queries || strings.Contains(e.builder.Draft.Fields[request.Path], "?")
	if !accepted {
		return
	}
	t.accepted++
	if r.Write {
		t.writes++
	}
	t.identified = t.identified || r.Identified
	t.logged[request.Time] = t.logged[request.Time] || !r.Time.IsZero()
	t.logged[request.ConfirmationToken] = t.logged[request.ConfirmationToken] || r.ConfirmationToken != ""
	t.logged[request.IdempotencyKey] = t.logged[request.IdempotencyKey] || r.IdempotencyKey != ""
}

// Where a header is logged only when it was sent, it takes this many requests,
// or agents' writes, without one to suggest that it is never logged.
const enoughToDoubt = 100

var neededHeaders = []struct {
	field request.Field
	loss  string
}{
	{request.TokenIssued, "token consumption and token misuse cannot be checked"},
	{request.ConfirmationToken, "confirmation failures, token consumption and token misuse cannot be checked"},
	{request.IdempotencyKey, "unsafe retries and writes without a key cannot be checked"},
}

// advise says, at the end of a log, what it lacks.
func (s *stream) advise() {
	if s.fellBack {
		s.warn("the log has no agent id, so agents are told apart by user agent, else by principal or address, " +
			"and browsers are skipped (identify_by); logging X-Agent-ID would tell apart agents that share a client")
	}
	requests := 0
	for i := range s.summaries {
		if t := &s.summaries[i]; t.requests > 0 {
			s.adviseOn(s.vocabulary.layouts[i], t)
			requests += t.requests
		}
	}
	if requests == 0 && s.messages > 0 && !s.summaries[s.vocabulary.native.index].logged[request.Method] {
		s.warn("no entry is a request in a known format; if these are requests, " +
			"add a mapping to the configuration (docs/sources.md)")
	}
}

func (s *stream) adviseOn(l *layout, t *summary) {
	a := l.advice
	lacks := func(what, loss, remedy string) {
		s.warn(fmt.Sprintf("the %s log has no %s, so %s; add %s to %s", l.name, what, loss, remedy, a.where))
	}
	lacksHeader := func(field request.Field, loss string, chances int) {
		ofOtherField := func(h request.Header) bool { return h.Field != field }
		isLogged := func(h request.Header) bool { return t.headers&headerBit(h) != 0 }
		headers := slices.DeleteFunc(s.conventions.Headers(t.service), ofOtherField)
		if t.logged[field] || len(headers) == 0 || slices.ContainsFunc(headers, isLogged) {
			return
		}
		h := headers[0]
		what := fmt.Sprintf("%s (the %s %s header)", field, h.Name, byDirection(h, "request", "response"))
		certain := a.fixedKeys && (t.blanks || !a.mayOmitBlanks) || a.headerObjects && t.objects&h.Direction == 0
		switch {
		case a.header != nil && (certain || chances >= enoughToDoubt):
			lacks(what, loss, a.header(h))
		case certain:
			lacks(what, loss, "the headers")
		}
	}
	if t.accepted == 0 {
		lacksHeader(request.AgentID, "every request was skipped", t.requests)
		return
	}
	for _, needed := range neededHeaders {
		lacksHeader(needed.field, needed.loss, t.writes)
	}
	if a.barePath != "" && t.pathKey == a.barePath && !t.queries && !t.logged[request.Query] {
		lacks(fmt.Sprintf("query string in %q", a.barePath), "dry runs may be taken for real writes", a.fullPath)
	}
	if !t.logged[request.Time] {
		lacks("time", "each request is dated by its arrival", cmp.Or(a.time, "the time"))
	} else if !t.identified && !t.logged[request.RequestID] && a.requestID != "" {
		lacks("request_id", "a line that a shipper delivers twice counts twice", a.requestID)
	}
}

func byDirection(h request.Header, fromClient, fromServer string) string {
	if h.Direction == request.FromClient {
		return fromClient
	}
	return fromServer
}
