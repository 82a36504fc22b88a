package format_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/agentvitals/agentvitals/ingest/format"
)

func BenchmarkDecode(b *testing.B) {
	lines := func(line string) string { return strings.Repeat(line+"\n", 2000) }
	capture := func(name string) string { return strings.Repeat(sample(b, "logs/"+name), 10) }
	logs := map[string]string{
		"native":        sample(b, "cases/planted.ndjson"),
		"native array":  "[" + strings.ReplaceAll(sample(b, "cases/planted.ndjson"), "\n", ",") + "]",
		"nginx":         capture("nginx.access.log"),
		"caddy":         capture("caddy.access.log"),
		"haproxy":       capture("haproxy.access.log"),
		"envoy":         lines(oneRequest["envoy"]),
		"traefik":       lines(oneRequest["traefik"]),
		"kong":          lines(oneRequest["kong"]),
		"cloudflare":    lines(oneRequest["cloudflare"]),
		"mapping":       lines(mappedLine),
		"docker":        lines(docker(oneRequest["nginx"])),
		"cri":           lines(cri(oneRequest["nginx"])),
		"syslog":        capture("haproxy-syslog.access.log"),
		"otlp protobuf": capture("otlp/http-0.302-default/batch-1.pb"),
		"otlp json":     capture("otlp/http-0.302-default/batch-1.json"),
	}
	for name, line := range textLines {
		logs["text/"+name] = lines(line)
	}
	for name, line := range cloudLines {
		logs["cloud/"+name] = lines(line)
	}
	logs["text/log_format"], logs["text/syslog"] = lines(ownLine),
		lines("Mar  2 09:15:04 gw1 haproxy[41]: "+textLines["haproxy"])
	logs["csv"] = "Time,Message\n" + lines(shipped+","+csvCell(oneRequest["nginx"]))
	logs["list"] = `{"Records":[` + strings.Repeat(cloudLines["cloudtrail"]+",", 2000) + "]}"
	for _, name := range slices.Sorted(maps.Keys(logs)) {
		b.Run(name, func(b *testing.B) {
			decoder, sink := newDecoder(b, mappingConfig), &counter{}
			if name == "text/log_format" {
				decoder = newDecoder(b, ownFormat)
			}
			b.SetBytes(int64(len(logs[name])))
			b.ReportAllocs()
			for b.Loop() {
				if err := decoder.Decode(strings.NewReader(logs[name]),
					format.Defaults{FallBack: strings.Contains(name, "/")}, sink); err != nil || sink.accepted == 0 {
					b.Fatal(err, sink)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(sink.accepted+sink.others), "ns/record")
		})
	}
}
