package format_test

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/agentvitals/agentvitals/ingest/format"
	"github.com/agentvitals/agentvitals/ingest/request"
	"github.com/agentvitals/agentvitals/internal/strictyaml"
)

// outcome is a sink that keeps everything.
type outcome struct {
	records   []request.Record
	logged    []request.Logged // taken out of the records, since it differs by format
	skipped   []request.Record
	problems  []format.Problem
	warnings  []string
	positions []format.Position // of the records
	story     []string          // "line:what" for each entry
}

func (o *outcome) Accept(p format.Position, r *request.Record) error {
	record := clone(r)
	o.logged, record.Logged = append(o.logged, r.Logged), 0
	o.records, o.positions = append(o.records, record), append(o.positions, p)
	o.story = append(o.story, fmt.Sprintf("%d:%s", p.Line, r.AgentID))
	return nil
}

func (o *outcome) Skip(p format.Position, r *request.Record) {
	o.skipped = append(o.skipped, clone(r))
	o.story = append(o.story, fmt.Sprintf("%d:skipped", p.Line))
}

func (o *outcome) Reject(p format.Position, field, message string) {
	o.problems = append(o.problems, format.Problem{Line: p.Line, Field: field, Message: message})
	o.story = append(o.story, fmt.Sprintf("%d:rejected", p.Line))
}

func (o *outcome) Warn(message string) { o.warnings = append(o.warnings, message) }

func clone(borrowed *request.Record) request.Record {
	r := *borrowed
	r.Identity = request.Identity{} // package ingest tests what it leads to
	for _, s := range append(storedText(&r), &r.Query, &r.TokenIssued, &r.ConfirmationToken, &r.IdempotencyKey,
		&r.BodyHash) {
		*s = strings.Clone(*s)
	}
	return r
}

func storedText(r *request.Record) []*string {
	return []*string{
		&r.Service, &r.AgentID, &r.Method, &r.Path, &r.Route, &r.RequestID, &r.SpanID, &r.TraceID, &r.UserAgent,
		&r.Principal, &r.ErrorCode, &r.ErrorCategory, &r.RateLimitRemaining, &r.RateLimitReset, &r.SentAgentID,
		&r.Operation, &r.Target,
	}
}

func parseConfig(text string) (format.Config, error) {
	config := format.DefaultConfig()
	if text == "" {
		return config, nil
	}
	if err := strictyaml.Unmarshal("test.yml", []byte(text), &config); err != nil {
		return config, err
	}
	return config, config.Validate()
}

func newDecoder(t testing.TB, configText string) *format.Decoder {
	t.Helper()
	config, err := parseConfig(configText)
	if err != nil {
		t.Fatal(err)
	}
	decoder, err := format.New(config)
	if err != nil {
		t.Fatal(err)
	}
	return decoder
}

func decode(t testing.TB, log string) *outcome {
	t.Helper()
	return decodeWith(t, "", format.Defaults{}, log)
}

func decodeWith(t testing.TB, config string, defaults format.Defaults, log string) *outcome {
	t.Helper()
	o := &outcome{}
	if err := newDecoder(t, config).Decode(strings.NewReader(log), defaults, o); err != nil {
		t.Fatal(err)
	}
	return o
}

// only returns the one record of a log that has nothing else.
func (o *outcome) only(t testing.TB) request.Record {
	t.Helper()
	if len(o.records) != 1 || len(o.story) != 1 {
		t.Fatalf("want one record, got %v %v", o.story, o.problems)
	}
	return o.records[0]
}

func (o *outcome) wantStory(t testing.TB, story string) {
	t.Helper()
	if got := strings.Join(o.story, " "); got != story {
		t.Errorf("got  %s\nwant %s\n%v", got, story, o.problems)
	}
}

// wantWarnings takes a piece of each warning.
func (o *outcome) wantWarnings(t testing.TB, pieces ...string) {
	t.Helper()
	if len(o.warnings) != len(pieces) {
		t.Fatalf("want warnings about %q, got %q", pieces, o.warnings)
	}
	for i, piece := range pieces {
		if !strings.Contains(o.warnings[i], piece) {
			t.Errorf("want %q in the warning %q", piece, o.warnings[i])
		}
	}
}

func wantEqual[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// sample returns a file of the repository's testdata, decompressed.
func sample(t testing.TB, name string) string {
	t.Helper()
	compressed, err := os.ReadFile(filepath.Join("../../testdata", name+".gz"))
	if err != nil {
		t.Fatal(err)
	}
	plain, err := format.Decompress(bytes.NewReader(compressed))
	if err != nil {
		t.Fatal(err)
	}
	defer plain.Close()
	text, err := io.ReadAll(plain)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// native returns a whole record of the agent.
func native(agent string) string {
	return `{"agent_id":"` + agent + `","method":"GET","path":"/","status":200}`
}
