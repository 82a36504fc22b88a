package format

import (
	"strings"
	"time"

	"github.com/agentvitals/agentvitals/ingest/request"
)

// combined is the default of nginx and Apache, the common format that it extends, and the defaults of
// ingress-nginx and Traefik, which extend it. Its user is not read, since nothing may have checked the password.
func combined() layout {
	return layout{name: "plain-text", scan: scanCombined, durationUnit: time.Second, advice: advice{
		instead: "docs/sources.md shows, for each gateway, a log that holds them",
	}}
}

func scanCombined(e *entry, d *request.Draft, line string) bool {
	// The user may hold anything but a bare quote, so the time is found from its end.
	stampEnd := strings.Index(line, `] "`)
	if stampEnd < 0 {
		return false
	}
	stampStart := strings.LastIndexByte(line[:stampEnd], '[') + 1
	client, ok := clientOf(line[:stampStart])
	if !ok {
		return false
	}
	w := words{rest: line[stampEnd+len("] "):]}
	requestLine := w.quotedBefore("0123456789-")
	status := w.number()
	w.number()

	var userAgent, duration, requestID string
	headers, took, isTraefik := cutTraefikTail(w.rest)
	if isTraefik {
		// Traefik escapes nothing.
		_, userAgent, _ = strings.Cut(headers, ` "`)
		userAgent, duration = strings.TrimSuffix(userAgent, `"`), took
	} else {
		if w.startsWith('"') {
			w.quoted()
			if w.startsWith('"') {
				userAgent = e.unescaped(w.quoted())
			}
			duration, requestID = ingressTail(w.rest)
		}
		requestLine = e.unescaped(requestLine)
	}
	if w.failed {
		return false
	}
	f := &d.Fields
	f[request.Time], f[request.Path] = line[stampStart:stampEnd], requestLine
	f[request.Status] = request.Present(status)
	f[request.Address], f[request.UserAgent] = request.Present(client), request.Present(userAgent)
	f[request.Duration], f[request.RequestID] = duration, requestID
	if isTraefik && status == "-" { // it answered by itself, and logs only a server's status
		f[request.OutcomeField] = request.Failed.String()
	}
	return true
}

// clientOf reads the address in "192.0.2.7 - user [". It may be a list, or follow a virtual host.
// Other words before it make the line a message, which may be quoting a stranger.
func clientOf(head string) (client string, ok bool) {
	if client, _, ok = strings.Cut(head, " - "); !ok {
		return "", false
	}
	if host, rest, more := strings.Cut(client, " "); more && isVirtualHost(host) {
		client = rest
	}
	for address := range strings.SplitSeq(client, ", ") {
		if !consistsOf(address, true, ".:-_%,") {
			return "", false
		}
	}
	return client, true
}

// isVirtualHost takes a name with a port or a dot inside it, which an ordinary word lacks.
func isVirtualHost(word string) bool {
	name, port, hasPort := strings.Cut(word, ":")
	dotted := strings.Contains(strings.Trim(name, "."), ".")
	return consistsOf(name, true, ".-_") && (isDigits(port) || !hasPort && dotted)
}

// cutTraefikTail takes a counter, a router, a server and a duration off the end: 88 "api@file" "http://10.0.0.7" 35ms.
func cutTraefikTail(text string) (before, duration string, ok bool) {
	if !strings.HasSuffix(text, "ms") {
		return "", "", false
	}
	var tail [4]string
	for i := len(tail) - 1; i >= 0; i-- {
		space := strings.LastIndexByte(text, ' ')
		if strings.HasSuffix(text, `"`) { // a chain of routers has spaces
			space = strings.LastIndex(text, ` "`)
		}
		if space < 0 {
			return "", "", false
		}
		text, tail[i] = text[:space], text[space+1:]
	}
	return text, tail[3], isDigits(tail[0]) && isDigits(strings.TrimSuffix(tail[3], "ms"))
}

// ingressTail reads what ingress-nginx adds: 412 0.004 [upstream] [] 10.0.0.7:80 12 0.004 200 REQUEST-ID.
// After a retry by nginx some of these are lists, so the id is taken from the end.
func ingressTail(text string) (seconds, requestID string) {
	if text == "" {
		return "", ""
	}
	w := words{rest: text}
	w.number()
	seconds = w.number()
	w.bracketed()
	if w.skip(4); w.failed {
		return "", ""
	}
	if id := text[strings.LastIndexByte(text, ' ')+1:]; !isStatus(id) {
		requestID = request.Present(id)
	}
	return request.Present(seconds), requestID
}
