package format

import (
	"cmp"
	"strings"
	"time"

	"github.com/agentvitals/agentvitals/ingest/request"
)

// alb is the access log of AWS's Application Load Balancer. The Classic one's is its start, without the type.
func alb() layout { return layout{name: "ALB", scan: scanALB, advice: defaultLog("middleware")} }

func scanALB(e *entry, d *request.Draft, line string) bool {
	w := words{rest: line}
	stamp := w.word()
	switch stamp {
	case "http", "https", "h2", "grpcs", "ws", "wss":
		stamp = w.word()
	}
	if !startsWithISOTime(stamp) || !strings.HasSuffix(stamp, "Z") {
		return false
	}
	w.word()
	client := w.word()
	w.word()
	var seconds float64
	for i := 0; i < 3 && !w.failed; i++ {
		if timer := w.number(); !w.failed && timer != "-1" { // a stage that it never reached
			part, _ := request.Number(timer)
			seconds += part
		}
	}
	status := w.number()
	w.skip(3)
	requestLine, userAgent := w.quotedBefore(`"`), w.quoted()
	if w.failed {
		return false
	}
	if w.skip(3); w.startsWith('"') {
		d.Fields[request.RequestID] = request.Present(w.quoted()) // X-Amzn-Trace-Id
	}
	if status == "460" { // the client left, so a write may have been applied
		status = "499"
	}
	f := &d.Fields
	f[request.Time], f[request.Status] = stamp, cmp.Or(request.Present(status), "0")
	f[request.Path], f[request.UserAgent] = e.unescaped(requestLine), request.Present(e.unescaped(userAgent))
	f[request.Address] = withoutPort(client)
	d.DurationMS = milliseconds(time.Duration(min(seconds, maxDuration.Seconds()) * 1e9))
	return true
}

// withoutPort is for programs that put no brackets around an IPv6 address.
func withoutPort(address string) string {
	return address[:max(0, strings.LastIndexByte(address, ':'))]
}
