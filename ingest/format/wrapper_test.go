package format_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/ingest/format"
)

const shipped = "2026-03-03T00:00:00.000000001Z" // a day after theRequest

func quote(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

func dockerPiece(text string) string {
	return `{"log":` + quote(text) + `,"stream":"stdout","time":"` + shipped + `"}`
}
func docker(line string) string { return dockerPiece(line + "\n") }
func cri(line string) string    { return shipped + " stdout F " + line }

func inPieces(line string, size int, wrap func(piece string, last bool) string) (lines []string) {
	pieces := slices.Collect(slices.Chunk([]rune(line), size))
	for i, piece := range pieces {
		lines = append(lines, wrap(string(piece), i == len(pieces)-1))
	}
	return lines
}

func criTag(last bool) string {
	if last {
		return "F"
	}
	return "P"
}

func criPieces(line string, size int) []string {
	return inPieces(line, size, func(piece string, last bool) string {
		return shipped + " stdout " + criTag(last) + " " + piece
	})
}

func dockerPieces(line string, size int) []string {
	return inPieces(line+"\n", size, func(piece string, _ bool) string { return dockerPiece(piece) })
}

func each(wrap func(string) string) func(string) []string {
	return func(line string) []string { return []string{wrap(line)} }
}

func prefixed(prefix string) func(string) []string {
	return each(func(line string) string { return prefix + line })
}

func quoted(layout string) func(string) []string {
	return each(func(line string) string { return fmt.Sprintf(layout, quote(line)) })
}

// wrappers each turn a line into the lines that a shipper makes of it.
var wrappers = map[string]func(string) []string{
	"docker":           each(docker),
	"docker in pieces": func(line string) []string { return dockerPieces(line, 37) },
	"cri":              each(cri),
	"cri in pieces":    func(line string) []string { return criPieces(line, 37) },
	"rfc 3164":         prefixed("<134>Mar  3 00:00:00 gw1 haproxy[41]: "),
	"rfc 5424":         prefixed(`<134>1 2026-03-03T09:00:00+09:00 gw1 nginx 41 - [origin ip="192.0.2.1" note="{\]"] `),
	"syslog file":      prefixed("Mar  3 00:00:00 gw1 nginx: "),
	"rsyslog file":     prefixed("2026-03-03T09:00:00.000001+09:00 gw1 nginx[41]: "),
	"docker compose":   prefixed("gateway-1  | "),
	"kubectl":          prefixed("[pod/gw-1/nginx] " + shipped + " "),
	"vector": quoted(`[{"message":%s,"file":"a.log","path":"/","source_type":"file","timestamp":"` + shipped +
		`"}]`),
	"fluent bit": quoted(`{"date":1772496000.000001,"log":%s}`),
	"journald":   quoted(`{"__REALTIME_TIMESTAMP":"1772496000000001","MESSAGE":%s}`),
	"filebeat": quoted(`{"@timestamp":"` + shipped +
		`","log":{"offset":7,"file":{"path":"a.log"}},"message":%s}`),
	"otlp logs":     quoted(otlpLogs(`{"observedTimeUnixNano":"1772496000000000001","body":{"stringValue":%s}}`)),
	"heroku":        prefixed("2026-03-03T00:00:00.000001+00:00 app[web.1]: "),
	"heroku drain":  prefixed("412 <190>1 2026-03-03T00:00:00.000001+00:00 host app web.1 - "),
	"grafana text":  prefixed("1772496000000\t" + shipped + "\t"),
	"lambda":        prefixed(shipped + "\t5b1f0c52-0000-4000-8000-000000000001\tINFO\t"),
	"loki":          quoted(`{"labels":{"job":"gw"},"line":%s,"timestamp":"1772496000000000001"}`),
	"cloud logging": quoted(`{"insertId":"1","severity":"INFO","textPayload":%s,"timestamp":"` + shipped + `"}`),
	"cloudwatch": quoted(
		`{"messageType":"DATA_MESSAGE","subscriptionFilters":["a"],"logEvents":[{"timestamp":1772496000001,"message":%s}]}`),
	"fluent bit, cri pieces": func(line string) []string {
		return inPieces(line, 37, func(piece string, last bool) string {
			return `{"date":1772496000.5,"stream":"stdout","_p":"` + criTag(last) + `","log":` + quote(piece) + `}`
		})
	},
}

func TestAnyWrapperWorksAroundAnyFormat(t *testing.T) {
	for wrapperName, wrap := range wrappers {
		for formatName, line := range oneRequest {
			t.Run(wrapperName+"/"+formatName, func(t *testing.T) {
				o := decode(t, strings.Join(wrap(line), "\n"))
				wantEqual(t, o.only(t), theRequest)
				wantEqual(t, o.positions[0].Line, 1)
			})
		}
	}
}

func TestAnyWrapperWorksAroundAnyOther(t *testing.T) {
	for outerName, outer := range wrappers {
		for innerName, inner := range wrappers {
			t.Run(outerName+"/"+innerName, func(t *testing.T) {
				var lines []string
				for _, line := range inner(oneRequest["nginx"]) {
					lines = append(lines, outer(line)...)
				}
				wantEqual(t, decode(t, strings.Join(lines, "\r\n")).only(t), theRequest)
			})
		}
	}
}

func TestARecordThatAShipperParsedKeepsItsOwnTime(t *testing.T) {
	for name, line := range oneRequest {
		merged := `{"time":"` + shipped + `","date":1772496000.5,"stream":"stdout","kubernetes":{"pod_name":"gw"},` +
			line[1:]
		nested := `{"timestamp":"` + shipped + `","message":` + line + `}`
		for _, log := range []string{merged, nested} {
			if o := decode(t, log); o.only(t) != theRequest || len(o.warnings) > 0 {
				t.Errorf("%s: %+v %q", name, o.records, o.warnings)
			}
		}
	}
}

func TestARecordWithNoTimeTakesItsWrappers(t *testing.T) {
	for name, wrap := range wrappers {
		got := decode(t, strings.Join(wrap(native("a")), "\n")).only(t).Time.Truncate(time.Second)
		want := time.Date(2026, 3, 3, 0, 0, 0, 0, time.UTC)
		if name == "rfc 3164" || name == "syslog file" || name == "docker compose" { // which name no year
			want = time.Time{}
		}
		if !got.Equal(want) {
			t.Errorf("%s gives %v", name, got)
		}
	}
}

func TestPartialLines(t *testing.T) {
	a, b := criPieces(native("a"), 30), dockerPieces(native("b"), 40)
	stderr := shipped + " stderr F a warning"
	huge := criPieces(`{"x":"`+strings.Repeat("x", 2*format.MaxRecordBytes)+`"}`, 200_000)
	for name, test := range map[string]struct {
		lines []string
		story string
	}{
		"the other stream comes between": {[]string{a[0], stderr, a[1], cri(native("c"))}, "2:skipped 1:a 4:c"},
		"a shipper removed the line ends": {
			[]string{dockerPiece("ready"), dockerPiece(native("c")), dockerPiece("<134>" + native("d"))},
			"1:skipped 2:c 3:d",
		},
		"the end never comes": {[]string{cri(native("c")), a[0]}, "1:c 2:rejected"},
		"the end is gone": {
			[]string{a[0], cri(native("c")), b[0], docker(native("d"))}, "1:rejected 2:c 3:rejected 4:d",
		},
		"the start is gone":      {[]string{b[1], docker(native("c"))}, "1:rejected 2:c"},
		"the whole is too large": {append(huge, cri(native("c"))), "1:rejected 4:c"},
		"a cut line, with no line ends": {
			[]string{b[0], dockerPiece(native("c")), dockerPiece(native("d"))}, "1:rejected 2:c 3:d",
		},
	} {
		t.Run(name, func(t *testing.T) { decode(t, strings.Join(test.lines, "\n")).wantStory(t, test.story) })
	}
}

func TestWrappersHaveALimit(t *testing.T) {
	decode(t, strings.Repeat(cri(""), 9)+native("a")).wantStory(t, "1:rejected")
}
