package format

import (
	"cmp"
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"github.com/agentvitals/agentvitals/ingest/request"
)

// semanticConventions is OpenTelemetry's HTTP attributes: the stable names, then the old.
func semanticConventions() layout {
	return layout{
		name:  "OpenTelemetry",
		marks: [][]string{{"http.request.method"}, {"http.method"}},
		keys: keys{
			request.Method:     {"http.request.method_original", "http.request.method", "http.method"},
			request.Path:       {"http.target", "url.path", "url.full", "http.url"},
			request.Query:      {"url.query"},
			request.Status:     {"http.response.status_code", "http.status_code"},
			request.BodyBytes:  {"http.request.body.size", "http.request_content_length"},
			request.Route:      {"http.route"},
			request.UserAgent:  {"user_agent.original", "http.user_agent"},
			request.Principal:  spanPrincipal,
			request.Address:    spanAddress,
			request.GRPCStatus: {"rpc.grpc.status_code", "grpc.status_code"},
		},
		requestHeaders: "http.request.header", responseHeaders: "http.response.header",
		adjust: func(e *entry, d *request.Draft) bool {
			// Some instrumentations leave the query out of the path, and have it only in the URL.
			if d.Fields[request.Query] == "" {
				_, query, _ := strings.Cut(e.first("url.full", "http.url"), "?")
				d.Fields[request.Query], _, _ = strings.Cut(query, "#")
			}
			d.DefaultAgentID = e.first(spanAgent)
			if e.isSpan { // which has no status when there was no response
				d.Fields[request.Status] = cmp.Or(d.Fields[request.Status], "0")
			}
			// If not, it is a span of another protocol, or a message logged during a request.
			return d.Fields[request.Method] != "" && d.Fields[request.Status] != ""
		},
		extra:  []string{spanAgent},
		advice: captureAdvice("http.request.header.", "http.response.header."),
	}
}

const spanAgent = "gen_ai.agent.id"

var (
	spanPrincipal = request.Names{"enduser.id", "user.id"}
	spanAddress   = request.Names{"client.address", "http.client_ip", "network.peer.address"}
)

func captureAdvice(fromClient, fromServer string) advice {
	return advice{
		where: "the headers that the instrumentation captures",
		header: func(h request.Header) string {
			return byDirection(h, fromClient, fromServer) + strings.ToLower(h.Name)
		},
	}
}

// Traces and logs nest alike, down to the span or log record.
const (
	exportResources    = 1<<3 | delimited
	resourcesResource  = 1<<3 | delimited
	resourcesScopes    = 2<<3 | delimited
	resourceAttributes = 1<<3 | delimited
	scopeItems         = 2<<3 | delimited

	spanTraceID    = 1<<3 | delimited
	spanID         = 2<<3 | delimited
	spanKind       = 6<<3 | varint
	spanStart      = 7<<3 | fixed64
	spanEnd        = 8<<3 | fixed64
	spanAttributes = 9<<3 | delimited
	kindServer     = 2

	logTime       = 1<<3 | fixed64
	logBody       = 5<<3 | delimited
	logAttributes = 6<<3 | delimited
	logTraceID    = 9<<3 | delimited
	logObserved   = 11<<3 | fixed64
)

// export reads an export request in protobuf.
func (s *stream) export(payload []byte, w wrapping) error {
	if !s.descend(&w) {
		return nil
	}
	malformed := false
	for export := (message{rest: payload, malformed: &malformed}); export.next(); {
		if export.tag != exportResources {
			continue
		}
		w.service = serviceName(export.inner())
		for resources := export.inner(); resources.next(); {
			if resources.tag != resourcesScopes {
				continue
			}
			for scope := resources.inner(); s.err == nil && !malformed && scope.next(); {
				item := scope.inner()
				if s.written = item.rest; scope.tag != scopeItems {
					continue
				}
				if isSpan, server := classify(item); isSpan {
					s.span(item, server, w)
				} else {
					s.logRecord(item, w)
				}
			}
		}
	}
	if malformed {
		return errNotOTLPProtobuf
	}
	return nil
}

func serviceName(resources message) string {
	for resources.next() {
		for resource := resources.inner(); resources.tag == resourcesResource && resource.next(); {
			if resource.tag != resourceAttributes {
				continue
			}
			name, anyValue := resource.keyValue()
			value := message{rest: anyValue, malformed: resource.malformed}
			if string(name) == "service.name" && value.next() && value.tag == anyString {
				if service := request.Present(borrow(value.bytes)); !strings.HasPrefix(service, "unknown_service") {
					return service
				}
			}
		}
	}
	return ""
}

// classify tells a span from a log record, by fields whose types differ, and a server's span from any other.
func classify(item message) (isSpan, server bool) {
	for item.next() {
		if item.tag == spanKind {
			return true, item.number == kindServer
		}
		isSpan = isSpan || item.tag == spanTraceID || item.tag == spanStart
	}
	return isSpan, false
}

func (s *stream) span(span message, server bool, w wrapping) {
	e, d := &s.entry, &s.builder.Draft
	e.reset(&s.levels[w.depth].numbers)
	if server && len(span.rest) > MaxRecordBytes {
		s.reject("", tooLarge)
		return
	}
	var start, end uint64
	for span.next() {
		switch {
		case span.tag == spanStart:
			start = span.number
		case !server:
		case span.tag == spanAttributes:
			e.collectAttribute(&span, e.root)
		case span.tag == spanEnd:
			end = span.number
		case span.tag == spanTraceID:
			d.Fields[request.TraceID] = e.hexID(span.bytes)
		case span.tag == spanID:
			d.Fields[request.SpanID] = e.hexID(span.bytes)
		}
	}
	w.stamp, w.at = "", unixNano(start)
	switch {
	case *span.malformed:
	case !server:
		s.skip(w)
	default:
		if d.Time = w.at; start != 0 && end > start {
			d.DurationMS = milliseconds(time.Duration(end - start))
		}
		e.isSpan = true
		s.read(e.spanLayout(), w)
	}
}

// logRecord reads a request from the attributes or from a structured body, in
// any layout, or else takes the record for a wrapper around a line.
func (s *stream) logRecord(record message, w wrapping) {
	if len(record.rest) > MaxRecordBytes {
		s.reject("", tooLarge)
		return
	}
	e, d := &s.entry, &s.builder.Draft
	e.reset(&s.levels[w.depth].numbers)
	var line, traceID []byte
	var stamped, observed uint64
	for record.next() {
		switch record.tag {
		case logTime:
			stamped = record.number
		case logObserved:
			observed = record.number
		case logTraceID:
			traceID = record.bytes
		case logAttributes:
			e.collectAttribute(&record, e.root)
		case logBody:
			if body := record.inner(); body.next() && body.tag == anyKVList {
				e.collectList(&body, e.root)
			} else if body.tag == anyString || body.tag == anyBytes {
				line = body.bytes
			}
		}
	}
	w.stamp, w.at = "", unixNano(cmp.Or(stamped, observed))
	switch l := s.recognise(); {
	case *record.malformed:
	case l != nil:
		d.Fields[request.TraceID] = e.hexID(traceID)
		w.exact = stamped != 0
		s.read(l, w)
	case e.resemblesNative():
		s.read(e.native, w)
	case len(line) == 0:
		s.messages++
		s.skip(w)
	case s.descend(&w):
		s.unwrapped(line, w)
	}
}

// hexID returns "" for an id of all zeros, which means none.
func (e *entry) hexID(id []byte) string {
	if isZeros(id) {
		return ""
	}
	return e.keep(hex.AppendEncode(*e.numbers, id))
}

func isZeros(id []byte) bool { return !slices.ContainsFunc(id, func(b byte) bool { return b != 0 }) }

func unixNano(n uint64) time.Time {
	if n == 0 {
		return time.Time{}
	}
	return time.Unix(0, int64(n)).UTC()
}
