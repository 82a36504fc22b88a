package format_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/agentvitals/agentvitals/ingest/format"
	"github.com/agentvitals/agentvitals/ingest/request"
)

// readings is a sink that describes each entry in a line.
type readings []string

func (r *readings) Accept(_ format.Position, record *request.Record) error {
	words := []string{record.AgentID, record.Method, record.Path, fmt.Sprint(record.Status)}
	if record.UserAgent != "" {
		words = append(words, fmt.Sprintf("%+q", record.UserAgent))
	}
	if record.DryRun {
		words = append(words, "dry run")
	}
	if record.ConfirmationToken != "" {
		words = append(words, "presents")
	}
	if record.TokenIssued != "" {
		words = append(words, "issues")
	}
	*r = append(*r, strings.Join(words, " "))
	return nil
}

func (r *readings) Skip(format.Position, *request.Record) { *r = append(*r, "skipped") }
func (*readings) Warn(string)                             {}

func (r *readings) Reject(_ format.Position, _, message string) {
	cause, _, _ := strings.Cut(message, ",")
	*r = append(*r, "rejected: "+cause)
}

// The same odd requests were sent through each program, in this order: raw
// UTF-8 in the path; escaped bytes that are not UTF-8; Latin-1 and a tab in
// User-Agent; an emoji in the agent id; two agent ids; an empty one; a dash;
// X_Agent_ID; dry_run after 1,500 bytes; no HTTP at all; half the headers; no
// bytes; a GET and a dropped POST; a client that hangs up; a first step.
func TestEveryOddLineHasItsReading(t *testing.T) {
	const (
		get     = "odd-public GET /projects"
		remove  = "odd-public DELETE /projects/p_1"
		post    = "odd-public POST /projects"
		skipped = "skipped"
		dash    = `rejected: upstream_response_time is an unquoted dash "-"`
	)
	// HAProxy's json(utf8s) drops what it cannot write as \uXXXX, and it logs the last of two headers.
	haproxy := func(longQuery string) readings {
		return readings{
			skipped, get + "/%FF%FE 200", get + ` 200 "caf\tbot"`, "봇- GET /projects 200", "second GET /projects 200",
			skipped, skipped, skipped,
			longQuery, skipped, skipped, skipped, get + " 200", remove + " 409 presents", remove + " 202 issues",
		}
	}
	// Node.js reads headers as Latin-1 and joins repeats. Its span says 200 where no response was sent.
	spans := readings{
		get + "/%FF%FE 200", get + ` 200 "caf\u00e9\tbot"`, "봇-🤖 GET /projects 200", "first, second GET /projects 200",
		skipped, skipped, skipped,
		remove + " 200 dry run", get + " 200", post + " 200", remove + " 200 presents", remove + " 202",
	}
	for file, want := range map[string]readings{
		"nginx.access.log": {
			get + "/한글 400", get + "/%FF%FE 200", get + ` 200 "caf\ufffd\tbot"`, "봇-🤖 GET /projects 200",
			"first GET /projects 200", skipped, skipped, skipped,
			remove + " 200 dry run", skipped, get + " 400", get + " 200", post + " 502", remove + " 499 presents",
			remove + " 202 issues",
		},
		"nginx-naive.access.log": {
			get + "/한글 400", get + "/%FF%FE 200", get + ` 200 "caf\ufffd\tbot"`, "봇-🤖 GET /projects 200",
			"first GET /projects 200", skipped, skipped, skipped,
			remove + " 200 dry run", dash, dash, get + " 200", post + " 502", remove + " 499", remove + " 202",
		},
		"caddy.access.log": {
			get + "/한글 200", get + "/%FF%FE 200", get + ` 200 "caf\ufffd\tbot"`, "봇-🤖 GET /projects 200",
			"first GET /projects 200", skipped, skipped, skipped,
			remove + " 200 dry run", get + " 200", post + " 502", remove + " 0 presents", remove + " 202 issues",
		},
		"haproxy.access.log":        haproxy("rejected: path was cut short by the gateway"),
		"haproxy-syslog.access.log": haproxy("rejected: the record is cut off before its end"),
		"otlp.json":                 spans,
		"otlp.pb":                   spans,
	} {
		t.Run(file, func(t *testing.T) {
			var got readings
			if err := newDecoder(t, "").Decode(strings.NewReader(sample(t, "logs/oddities/"+file)), format.Defaults{},
				&got); err != nil {
				t.Fatal(err)
			}
			wantEqual(t, got, want)
		})
	}
}
