package ingest

import (
	"bytes"
	"io"
	"log/slog"
	"os"
	"testing"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/agentvitals/agentvitals/ingest/format"
	"github.com/agentvitals/agentvitals/simulate"
)

// BenchmarkPost times all that happens to a body before its insert.
func BenchmarkPost(b *testing.B) {
	start := time.Date(2026, 12, 31, 0, 0, 0, 0, time.UTC)
	var simulated []byte
	for simulated = range simulate.Load(1, 1000, 1000, start).Bodies(start.Add(time.Minute), start.Add(time.Hour),
		10_000) {
		break
	}
	benchmarkPost(b, "native", simulated)
	benchmarkPost(b, "nginx", capture(b, "nginx.access.log"))
	benchmarkPost(b, "caddy", capture(b, "caddy.access.log"))
	benchmarkPost(b, "otlp", capture(b, "otlp/http-0.302-default/batch-1.pb"))
}

func capture(b *testing.B, name string) []byte {
	packed, err := os.ReadFile("../testdata/logs/" + name + ".gz")
	if err != nil {
		b.Fatal(err)
	}
	plain, err := format.Decompress(bytes.NewReader(packed))
	if err != nil {
		b.Fatal(err)
	}
	log, err := io.ReadAll(plain)
	if err != nil {
		b.Fatal(err)
	}
	return bytes.Repeat(log, 10)
}

func benchmarkPost(b *testing.B, name string, body []byte) {
	b.Run(name, func(b *testing.B) {
		decoder, err := format.New(format.Config{})
		if err != nil {
			b.Fatal(err)
		}
		now := func() time.Time { return time.Date(2027, 1, 2, 0, 0, 0, 0, time.UTC) }
		in, records := New(Options{Decoder: decoder, Limits: DefaultLimits(), Now: now, Log: slog.Default()}), 0
		for b.Loop() {
			digest := xxhash.New()
			p := in.newPost(Source{}, in.settings.Load(), func(*post) error { return nil })
			if err := decoder.Decode(io.TeeReader(bytes.NewReader(body), digest), p.source.Defaults, p); err != nil ||
				p.Rejected > 0 {
				b.Fatalf("%+v: %v", p.Errors, err)
			}
			p.identifyByBody(digest.Sum64())
			in.recycle(p.seal(nil))
			records += p.Accepted
		}
		b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(records), "ns/record")
	})
}
