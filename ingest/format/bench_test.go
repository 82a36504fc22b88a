package format_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/agentvitals/agentvitals/ingest/format"
)

// A timedLog is one format at two sizes. The small one has one record, and so shows what a body costs by itself.
type timedLog struct{ small, large string }

func timedLogs(b *testing.B) map[string]timedLog {
	const copies = 2000
	lines := func(line string) timedLog { return timedLog{line + "\n", strings.Repeat(line+"\n", copies)} }
	under := func(heading string, l timedLog) timedLog { return timedLog{heading + l.small, heading + l.large} }
	array := func(before, element, after string) timedLog {
		return timedLog{before + element + after, before + strings.Repeat(element+",", copies) + element + after}
	}
	capture := func(name string) timedLog {
		log := sample(b, name)
		line := slices.IndexFunc(strings.Split(log, "\n"), func(line string) bool {
			return len(decode(b, line).records) == 1
		})
		return timedLog{strings.Split(log, "\n")[line] + "\n", strings.Repeat(log, 1+copies/strings.Count(log, "\n"))}
	}
	spans := func(small, extension string) timedLog {
		return timedLog{small, strings.Repeat(sample(b, "logs/otlp/http-0.302-default/batch-1."+extension), 10)}
	}
	planted, otlpJSON := capture("cases/planted.ndjson"), spans(oneSpan, "json")
	logs := map[string]timedLog{
		"native":           planted,
		"native array":     {"[" + planted.small + "]", "[" + strings.ReplaceAll(planted.large, "\n", ",") + "]"},
		"native pretty":    lines(pretty(oneRequest["native"], "  ")),
		"nginx":            capture("logs/nginx.access.log"),
		"caddy":            capture("logs/caddy.access.log"),
		"haproxy":          capture("logs/haproxy.access.log"),
		"syslog":           capture("logs/haproxy-syslog.access.log"),
		"mapping":          lines(mappedLine),
		"otlp protobuf":    spans(tracesToProtobuf(b, oneSpan), "pb"),
		"otlp json":        otlpJSON,
		"otlp json pretty": {pretty(oneSpan, " "), pretty(otlpJSON.large[:len(otlpJSON.large)/10], " ")},
		"text/log_format":  lines(ownLine),
		"text/syslog":      lines("Mar  2 09:15:04 gw1 haproxy[41]: " + textLines["haproxy"]),
		"csv":              under("Time,Message\n", lines(shipped+","+csvCell(oneRequest["nginx"]))),
		"csv columns":      under("time,agent_id,method,path,status\n", lines(shipped+",bot,GET,/projects/7,200")),
		"cloud/list":       array(`{"Records":[`, cloudLines["cloudtrail"], "]}"),
	}
	for name, line := range oneRequest {
		if _, captured := logs[name]; !captured {
			logs[name] = lines(line)
		}
	}
	for name, line := range textLines {
		logs["text/"+name] = lines(line)
	}
	for name, line := range cloudLines {
		logs["cloud/"+name] = lines(line)
	}
	for name, wrap := range wrappers {
		logs["wrapped/"+name] = lines(strings.Join(wrap(oneRequest["nginx"]), "\n"))
	}
	return logs
}

func BenchmarkDecode(b *testing.B) {
	logs := timedLogs(b)
	for _, name := range slices.Sorted(maps.Keys(logs)) {
		b.Run(name+"/small", func(b *testing.B) { benchmarkDecode(b, name, logs[name].small) })
		b.Run(name+"/large", func(b *testing.B) { benchmarkDecode(b, name, logs[name].large) })
	}
}

func benchmarkDecode(b *testing.B, name, log string) {
	config := mappingConfig
	if name == "text/log_format" {
		config = ownFormat
	}
	decoder, sink := newDecoder(b, config), &counter{}
	defaults := format.Defaults{FallBack: strings.HasPrefix(name, "text/") || strings.HasPrefix(name, "cloud/")}
	b.SetBytes(int64(len(log)))
	b.ReportAllocs()
	for b.Loop() {
		if err := decoder.Decode(strings.NewReader(log), defaults, sink); err != nil || sink.accepted == 0 {
			b.Fatal(err, sink)
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(sink.accepted+sink.others), "ns/record")
}
