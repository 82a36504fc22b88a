package main

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/internal/store/storetest"
)

// asProgram makes this test binary behave as agentvitals, for tests that need a process to signal.
const asProgram = "TEST_AS_AGENTVITALS"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
	}
	storetest.Main(m)
}

// today is the time on the clock of every command that a test runs.
var today = time.Date(2026, 12, 31, 12, 0, 0, 0, time.UTC)

// outcome is what a command did.
type outcome struct {
	t              *testing.T
	code           int
	stdout, stderr string
}

// agentvitals runs a command in this process.
func agentvitals(t *testing.T, args ...string) outcome {
	t.Helper()
	return piped(t, "", args...)
}

func piped(t *testing.T, stdin string, args ...string) outcome {
	t.Helper()
	var stdout, stderr strings.Builder
	code := run(t.Context(), args, &console{
		strings.NewReader(stdin), &stdout, &stderr, func() time.Time { return today },
	})
	return outcome{t, code, stdout.String(), stderr.String()}
}

// want checks the exit code, and that each text was printed on one of the streams.
func (o outcome) want(code int, texts ...string) outcome {
	o.t.Helper()
	printed := o.stdout + o.stderr
	if o.code != code {
		o.t.Fatalf("exit code %d, want %d; it printed:\n%s", o.code, code, printed)
	}
	for _, text := range texts {
		if !strings.Contains(printed, text) {
			o.t.Errorf("%q is not in:\n%s", text, printed)
		}
	}
	return o
}

func TestHelpShowsExamples(t *testing.T) {
	agentvitals(t).want(0, "agentvitals check access.log", "serve")
	agentvitals(t, "serve", "--help").want(0, "Examples:", "$AGENTVITALS_CLICKHOUSE_URL")
	agentvitals(t, "help", "check").want(0, "Examples:", "--history")
}

func TestAMisspeltCommandExitsWithTwo(t *testing.T) {
	agentvitals(t, "chek").want(2, `did you mean "check"`)
}

func TestVersion(t *testing.T) {
	agentvitals(t, "version").want(0, "agentvitals dev (go")
}
