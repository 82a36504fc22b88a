package servertest

import (
	"cmp"
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/metrics"
)

// A Case is a log whose numbers and flags an independent implementation has worked out.
type Case struct {
	Name     string
	Log      string    // the path of a gzip file
	Last     time.Time // the minute of its last request
	expected string
}

// Cases returns the cases under the repository's root.
func Cases(root string) []Case {
	of := func(name, log, last string) Case {
		minute, _ := time.Parse("2006-01-02 15:04", last)
		return Case{name, root + "/testdata/" + log, minute, root + "/testdata/cases/" + name + ".expected.json.gz"}
	}
	return []Case{
		of("planted", "cases/planted.ndjson.gz", "2026-12-08 11:59"),
		of("chaotic", "cases/chaotic.ndjson.gz", "2026-12-08 11:46"),
		of("nginx-capture", "logs/nginx.access.log.gz", "2026-12-31 06:48"),
	}
}

// Expected returns what the case must give.
func (c Case) Expected(t testing.TB) (v Verdict) {
	t.Helper()
	if err := json.Unmarshal([]byte(Gunzip(t, c.expected)), &v); err != nil {
		t.Fatal(err)
	}
	return v
}

// Verdict reads, from `check --json` or GET /v1/agents, the part that the cases state.
type Verdict struct {
	Agents []JudgedAgent
}

// JudgedAgent is one agent of a Verdict.
type JudgedAgent struct {
	metrics.AgentKey
	Phase                     string
	Flags                     []Flag
	Requests, Writes, Retries int
	Confirmations             int
	DryRuns                   int            `json:"dry_runs"`
	TokensIssued              int            `json:"tokens_issued"`
	TokensConsumed            int            `json:"tokens_consumed"`
	TokensMisused             int            `json:"tokens_misused"`
	TokensUnverified          int            `json:"tokens_unverified"`
	ConfirmationFailures      int            `json:"confirmation_failures"`
	FailureReasons            map[string]int `json:"failure_reasons"`
	UnsafeRetries             int            `json:"unsafe_retries"`
	FutileRetries             int            `json:"futile_retries"`
	EarlyRetries              int            `json:"early_retries"`
	DuplicateWrites           int            `json:"duplicate_writes"`
}

// Flag is a rule that holds.
type Flag struct{ Rule, Severity string }

// UnmarshalJSON puts agents and flags in order, and keeps the four rules that the cases cover.
func (v *Verdict) UnmarshalJSON(text []byte) error {
	type plain Verdict
	err := json.Unmarshal(text, (*plain)(v))
	slices.SortFunc(v.Agents, func(a, b JudgedAgent) int { return a.Compare(b.AgentKey) })
	for i := range v.Agents {
		flags := slices.DeleteFunc(v.Agents[i].Flags, func(f Flag) bool {
			return !slices.Contains([]string{"dry_run_low", "dry_run_high", "confirmation_failures", "token_misuse"},
				f.Rule)
		})
		v.Agents[i].Flags = slices.SortedFunc(slices.Values(flags), func(a, b Flag) int {
			return cmp.Compare(a.Rule, b.Rule)
		})
	}
	return err
}

// OnServicesOf leaves out the agents of services that other does not have.
func (v Verdict) OnServicesOf(other Verdict) Verdict {
	return Verdict{slices.DeleteFunc(v.Agents, func(a JudgedAgent) bool {
		return !slices.ContainsFunc(other.Agents, func(b JudgedAgent) bool { return a.Service == b.Service })
	})}
}
