package format

import (
	"fmt"
	"strings"
	"time"

	"github.com/agentvitals/agentvitals/ingest/request"
)

// haproxy is the log-format of docs/sources/haproxy.md: HAProxy has no JSON keys of its own.
func haproxy() layout {
	return layout{
		name:  "HAProxy",
		marks: [][]string{{"termination_state"}, {"Ta"}, {"Tt"}, {"unique_id", "uri"}},
		keys: keys{
			request.Time:      {"time", "ts"},
			request.Path:      {"url", "uri"},
			request.Duration:  {"Ta", "Tt"},
			request.RequestID: {"unique_id"},
			request.Address:   {"client_ip"},
		},
		adjust: placeRequestTime,
		// HAProxy keeps 1,023 bytes of the request line for capture.req.uri and %HU.
		cutPath: func(e *entry) bool { return len(e.first("method"))+len(" ")+len(e.first("uri")) == 1023 },
		advice: advice{
			where: "its log-format, and set the variable as docs/sources/haproxy.md shows", fixedKeys: true,
			time: `"ts":%Ts.%ms`, requestID: `"unique_id":"%ID"`,
			header: func(h request.Header) string {
				return fmt.Sprintf(`"%s":"%%[var(txn.%s),json]"`, flatKey(h, "req_", "res_"), h.Field)
			},
		},
	}
}

// placeRequestTime joins two half-truths. "time" (%tr) is when the request
// came, but names no zone. "ts" (%Ts) is absolute, but on a kept-alive
// connection it is when the request before ended, which could put a
// confirmation ahead of its token. Their difference gives the zone.
func placeRequestTime(e *entry, d *request.Draft) bool {
	const zoneStep, skew = 15 * time.Minute, time.Minute
	wall, zoned, hasWall := parseTime(e.first("time"), time.UTC)
	accepted, _, hasAccepted := parseTime(e.first("ts"), time.UTC)
	if hasWall && !zoned && hasAccepted {
		idle := (wall.Sub(accepted)%zoneStep+zoneStep+skew)%zoneStep - skew
		d.Time = accepted.Add(idle)
	}
	return true
}

// haproxyText is what "option httplog" writes. Its captures have no names, so they are not read.
func haproxyText() layout {
	return layout{
		name: "HAProxy", scan: scanHAProxy, advice: defaultLog("haproxy"),
		// The line ends at 1,024 bytes, and the request comes last.
		cutPath: func(e *entry) bool { return !strings.Contains(e.builder.Draft.Fields[request.Path], " HTTP/") },
	}
}

func scanHAProxy(e *entry, d *request.Draft, line string) bool {
	w := words{rest: line}
	client := w.word()
	w.need(consistsOf(client, true, ".:"))
	stamp := w.bracketed()
	if w.failed {
		return false
	}
	w.skip(2)
	timers := w.word()
	w.need(strings.Count(timers, "/") == 4 && consistsOf(timers, false, "/+-"))
	status := w.number()
	// Every quote in a capture or in the request is escaped.
	_, requestLine, found := strings.Cut(w.rest, `"`)
	if w.failed || !found {
		return false
	}
	requestLine, _, _ = strings.Cut(requestLine, `"`)
	f := &d.Fields
	f[request.Time], f[request.Path], f[request.Status] = stamp, e.unhexed(requestLine, '#'), status
	f[request.Address], f[request.Duration] = withoutPort(client), timers[strings.LastIndexByte(timers, '/')+1:]
	return true
}
