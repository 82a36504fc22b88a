package ingest

import (
	"bytes"
	"io"
	"log/slog"
	"testing"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/agentvitals/agentvitals/ingest/format"
	"github.com/agentvitals/agentvitals/simulate"
)

// BenchmarkPost times all that happens to a body before its insert.
func BenchmarkPost(b *testing.B) {
	const records = 10_000
	start := time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC)
	var body []byte
	for body = range simulate.Load(1, 1000, 1000, start).Bodies(start.Add(time.Minute), start.Add(time.Hour), records) {
		break
	}
	decoder, err := format.New(format.Config{})
	if err != nil {
		b.Fatal(err)
	}
	in := New(Options{Decoder: decoder, Limits: DefaultLimits(), Now: func() time.Time { return start.Add(time.Hour) }, Log: slog.Default()})
	for b.Loop() {
		digest := xxhash.New()
		p := in.newPost(Source{}, in.settings.Load(), func(*post) error { return nil })
		if err := decoder.Decode(io.TeeReader(bytes.NewReader(body), digest), p.source.Defaults, p); err != nil || p.Accepted != records {
			b.Fatalf("accepted %d: %v", p.Accepted, err)
		}
		p.identifyByBody(digest.Sum64())
		in.recycle(p.seal(nil))
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*records), "ns/record")
}
