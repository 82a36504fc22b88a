package format

import (
	"cmp"
	"fmt"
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
	grpcStatus         string

	instead      string // for a log to which no header can be added: where to turn
	hiddenDryRun string // the warning for a write that may be one without showing it
}

// A summary is what the entries of one layout have shown.
type summary struct {
	requests, accepted, writes int
	service                    string

	logged           [request.FieldCount]bool
	headers          uint64            // a headerBit for each
	objects          request.Direction // of the header objects
	blanks, queries  bool
	identified       bool
	undated, rpc     bool // some request had no time; was a call of a gRPC method
	otherIdentifiers bool // than the agent id were tried
	pathKey          string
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
	t.otherIdentifiers = t.otherIdentifiers || e.builder.IdentifiedBy != request.ByAgentID
	t.queries = t.queries || strings.Contains(e.builder.Draft.Fields[request.Path], "?")
	if !accepted {
		return
	}
	t.accepted++
	if r.Write {
		t.writes++
	}
	t.identified = t.identified || r.Identified
	t.undated = t.undated || r.Time.IsZero()
	t.rpc = t.rpc || strings.IndexByte(r.Operation, '/') > 0 && strings.HasSuffix(r.Path, r.Operation)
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
	if a.instead != "" {
		s.adviseOnClosedLog(l, t)
		return
	}
	lacks := func(what, loss, remedy string) {
		s.warn(fmt.Sprintf("the %s log has no %s, so %s; add %s to %s", l.name, what, loss, remedy, a.where))
	}
	lacksHeader := func(field request.Field, loss string, chances int) {
		h, missing := s.missingHeader(t, field)
		if !missing {
			return
		}
		certain := a.fixedKeys && (t.blanks || !a.mayOmitBlanks) || a.headerObjects && t.objects&h.Direction == 0
		remedy := "the headers"
		switch {
		case a.header != nil && (certain || chances >= enoughToDoubt):
			remedy = a.header(h)
		case !certain:
			return
		}
		lacks(fmt.Sprintf("%s (the %s %s header)", field, h.Name, byDirection(h, "request", "response")), loss, remedy)
	}
	if t.accepted == 0 {
		warnings := len(s.warned)
		if !t.otherIdentifiers {
			a.where += ", or " + identifyByRemedy
		}
		lacksHeader(request.AgentID, "every request was skipped", t.requests)
		if len(s.warned) == warnings && t.requests >= enoughToDoubt {
			s.adviseIdentifyBy(l, t)
		}
		return
	}
	for _, needed := range neededHeaders {
		lacksHeader(needed.field, needed.loss, t.writes)
	}
	if t.rpc && a.grpcStatus != "" && s.missesHeader(t, request.GRPCStatus) {
		lacks("grpc_status", "a gRPC call that failed looks like one that succeeded", a.grpcStatus)
	}
	if a.barePath != "" && t.pathKey == a.barePath && !t.queries && !t.logged[request.Query] {
		lacks(fmt.Sprintf("query string in %q", a.barePath), "dry runs may be taken for real writes", a.fullPath)
	}
	if t.undated {
		lacks("time", "each request is dated by its arrival", cmp.Or(a.time, "the time"))
	} else if !t.identified && !t.logged[request.RequestID] && a.requestID != "" {
		lacks("request_id", "a line that a shipper delivers twice counts twice", a.requestID)
	}
}

const identifyByRemedy = "tell agents apart by their user agent, principal or address: " +
	"set identify_by for the service, or use --identify-by"

func (s *stream) adviseIdentifyBy(l *layout, t *summary) {
	if !t.otherIdentifiers {
		s.warn(fmt.Sprintf("no line of the %s log had an agent id, so none was stored; to do without one, %s",
			l.name, identifyByRemedy))
	}
}

// adviseOnClosedLog is for a format that has no place for the agents' headers.
func (s *stream) adviseOnClosedLog(l *layout, t *summary) {
	missing := func(field request.Field) bool { return s.missesHeader(t, field) }
	switch {
	case t.accepted == 0 && missing(request.AgentID):
		s.adviseIdentifyBy(l, t)
	case t.writes > 0 && (missing(request.ConfirmationToken) || missing(request.IdempotencyKey)):
		s.warn(fmt.Sprintf("the %s log lacks confirmation tokens or idempotency keys, so confirmations and unsafe "+
			"retries cannot be checked; %s", l.name, l.advice.instead))
	}
	if t.undated {
		s.warn(fmt.Sprintf("the %s log has no time, so each request is dated by its arrival", l.name))
	}
}

// missingHeader returns the service's best header for a field, if it has any and the log has shown none, nor the field.
func (s *stream) missingHeader(t *summary, field request.Field) (best request.Header, missing bool) {
	for _, h := range s.builder.Headers(t.service) {
		switch {
		case h.Field != field:
		case t.logged[field] || t.headers&headerBit(h) != 0:
			return h, false
		case !missing:
			best, missing = h, true
		}
	}
	return best, missing
}

func (s *stream) missesHeader(t *summary, field request.Field) bool {
	_, missing := s.missingHeader(t, field)
	return missing
}

func byDirection(h request.Header, fromClient, fromServer string) string {
	if h.Direction == request.FromClient {
		return fromClient
	}
	return fromServer
}
