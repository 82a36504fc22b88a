package metrics_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server/servertest"
)

// A sample is a native record of random traffic.
type sample struct {
	Time       time.Time `json:"time"`
	RequestID  string    `json:"request_id"`
	Service    string    `json:"service"`
	Agent      string    `json:"agent_id"`
	Method     string    `json:"method"`
	Path       string    `json:"path"`
	Status     int       `json:"status"`
	DurationMS int       `json:"duration_ms"`
	DryRun     bool      `json:"dry_run"`
	Replayed   bool      `json:"replayed"`
	Retry      int       `json:"retry_count"`
	RetryAfter int       `json:"retry_after"`
	Key        string    `json:"idempotency_key"`
	Body       string    `json:"body_hash"`
	Issued     string    `json:"token_issued"`
	Token      string    `json:"confirmation_token"`
	Code       string    `json:"error_code"`
	Category   string    `json:"error_category"`
	Size       *int      `json:"body_bytes,omitempty"`
	Effect     string    `json:"effect,omitempty"`
	Principal  string    `json:"principal"`
	Remaining  string    `json:"ratelimit_remaining"`
	Reset      string    `json:"ratelimit_reset"`
}

// collisions returns bursts of requests in which paths, keys and tokens collide,
// at gaps that fall on and around every limit in the definitions. With ties,
// many share their time; without, none does.
func collisions(random *rand.Rand, n int, ties bool) []sample {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	number := func(choices ...int) int { return choices[random.IntN(len(choices))] }
	gaps := []time.Duration{time.Second, time.Second, 9 * time.Second, time.Minute, 5 * time.Minute, 10 * time.Minute}
	if ties {
		gaps = append(gaps, 0, 0, 0, 0, 0, 0)
	}
	at := afterTheCases.AddDate(0, 0, -30)
	samples := make([]sample, n)
	for i := range samples {
		gap := gaps[random.IntN(len(gaps))]
		if random.IntN(60) == 0 {
			gap = []time.Duration{time.Hour, time.Hour, 23 * time.Hour, 24 * time.Hour}[random.IntN(4)]
		}
		if at = at.Add(gap); gap > 0 {
			at = at.Add(time.Duration(number(-1, 0, 0, 1)) * time.Microsecond)
		}
		s := sample{
			Service: pick("api", "api", "api", "other"), Agent: pick("a", "a", "b"),
			Method: pick("GET", "POST", "POST", "POST", "DELETE", "PUT", "HEAD"),
			Path:   pick("/x", "/x/1", "/x/1", "/x?q=1", "/x/2"),
			DryRun: random.IntN(10) == 0, Key: pick("", "", "k1", "k2"), Body: pick("", "b1"),
			Token: pick("", "", "t1", "t2", "t3"),
		}
		s.Size, s.Principal = []*int{nil, nil, nil, new(0), new(9)}[random.IntN(5)], pick("", "ana", "bo")
		if s.Method == http.MethodPost {
			s.Effect = pick("", "", "", "", "", "destructive", "unknown")
		}
		if i > 0 && random.IntN(2) == 0 { // the same again, or what came before that
			s = samples[max(0, i-1-random.IntN(2))]
		}
		s.Time, s.RequestID = at, fmt.Sprint("r", i)
		s.Status, s.DurationMS = number(200, 200, 201, 202, 302, 307, 0, 403, 404, 409, 412, 429, 502),
			number(0, 0, 1, 2000)
		s.Replayed, s.Retry, s.RetryAfter = random.IntN(30) == 0, number(0, 0, 0, 0, 0, 1), number(0, 0, 10)
		s.Issued, s.Code, s.Category = pick("", "", "", "", "", "", "t1", "t2"), pick("", "", "", "", "", "",
			"Token_Expired", "Token_Expired", "NotFound", "in_progress"), pick("", "", "", "permanent", "transient")
		s.Remaining, s.Reset = pick("", "", "", "", "7", "0"),
			pick("", "soon", "30", fmt.Sprint(at.Unix()+70), fmt.Sprint(at.UnixMilli()+11e3))
		samples[i] = s
	}
	return samples
}

func ndjson(samples []sample) string {
	var log strings.Builder
	for _, s := range samples {
		line, _ := json.Marshal(s)
		fmt.Fprintf(&log, "%s\n", line)
	}
	return log.String()
}

func (s *sample) succeeded() bool { return s.Status >= 100 && s.Status < 400 }
func (s *sample) uncertain() bool { return s.Status == 0 || s.Status >= 500 }
func (s *sample) empty() bool     { return s.Size != nil && *s.Size == 0 }
func (s *sample) ignored() bool   { return s.Status == 307 || s.Effect == "unknown" }
func (s *sample) destroys() bool  { return s.Method == http.MethodDelete || s.Effect == "destructive" }
func (s *sample) write() bool     { return s.Method != http.MethodGet && s.Method != http.MethodHead }
func (s *sample) dry() bool       { return s.write() && s.DryRun }
func (s *sample) issues() bool    { return s.Issued != "" && !s.Replayed && s.Issued != s.Token }
func (s *sample) confirms() bool {
	return s.Token != "" && !s.dry() && s.Method != http.MethodHead && s.Status != 302
}
func (s *sample) resource() string {
	path, _, _ := strings.Cut(s.Path, "?")
	return s.Agent + path
}
func (s *sample) step() string { return fmt.Sprintln(s.Agent, s.Method, s.Path, s.dry(), s.Token) }
func (s *sample) call() string {
	body := s.Body
	if body == "" && s.Size != nil {
		body = fmt.Sprint("size ", *s.Size)
	}
	if s.Method == http.MethodPost && s.Body == "" {
		body += " key " + s.Key
	}
	return s.step() + body
}

// byDefinition says what the last of history counts as. It
// follows docs/numbers.md word by word, with none of the query's short cuts.
func byDefinition(history []sample) (classes []string) {
	s := &history[len(history)-1]
	if classes = []string{"requests"}; s.Effect == "unknown" {
		classes = append(classes, "unknown_effects")
	}
	if s.ignored() {
		return classes
	}
	var (
		previous                                                 *sample
		readSince, repeatsKey, issuedToAnyone, issuedToIt, spent bool
		issuedAt                                                 time.Time
	)
	for i := range history[:len(history)-1] {
		e := &history[i]
		if e.Service != s.Service || e.ignored() || s.Time.Sub(e.Time) > 24*time.Hour {
			continue
		}
		readSince = readSince || (e.Method == http.MethodGet && e.succeeded() && e.resource() == s.resource())
		if e.call() == s.call() && s.Time.Sub(e.Time) <= time.Hour {
			previous, readSince = e, false
		}
		repeatsKey = repeatsKey || (s.Key != "" && e.Key == s.Key && e.step() == s.step())
		if e.issues() && e.Issued == s.Token {
			issuedToAnyone = true
			if e.Agent == s.Agent {
				issuedToIt, issuedAt, spent = true, e.Time, false
			}
		}
		spent = spent || (e.Agent == s.Agent && e.Token == s.Token && e.confirms() && e.succeeded())
	}
	first := func(options ...any) { // conditions and classes in turn
		for i := 0; i < len(options); i += 2 {
			if options[i].(bool) {
				classes = append(classes, options[i+1].(string))
				return
			}
		}
	}

	isReal := s.write() && !s.dry()
	applied := isReal && s.destroys() && (s.succeeded() || s.uncertain()) && !s.Replayed && (!s.issues() || s.confirms())
	first(s.write(), "writes")
	first(s.dry(), "dry_runs")
	first(isReal && s.destroys(), "destructive_writes", s.dry() && s.destroys(), "destructive_dry_runs")
	first(applied, "destructive_applied")
	first(applied && previous != nil && previous.uncertain(), "destructive_retries")
	first(isReal && s.Key == "", "writes_without_key")
	first(s.issues(), "tokens_issued")
	first(s.confirms(), "confirmations")
	first(s.confirms() && !s.succeeded(), "confirmation_failures")
	first(s.Status/100 == 4, "client_errors", s.Status/100 == 5, "server_errors")
	first(s.Status == 429, "rate_limited")

	afterFailure := previous != nil && !previous.succeeded()
	protected, declared := s.Replayed || repeatsKey, s.Retry > 0
	inferred := afterFailure && s.Time.Sub(previous.Time) <= time.Minute+
		time.Duration(s.DurationMS+previous.DurationMS)*time.Millisecond
	retry := protected || declared || inferred
	exposed := s.Method == http.MethodPost && !s.dry() && !protected
	first(retry, "retries")
	first(protected, "protected_retries", declared, "declared_retries", inferred, "inferred_retries")
	unsafe := retry && exposed &&
		((previous != nil && previous.uncertain() && !readSince) || (previous == nil && declared && s.Key != ""))
	possible := inferred && !protected && !declared && s.Method == http.MethodPost && s.Body == "" && s.Size == nil
	first(unsafe, "unsafe_retries")
	first(possible, "possible_retries")
	first(possible && unsafe, "possible_unsafe_retries")
	first(retry && afterFailure && (previous.Category == "permanent" ||
		(previous.Category == "" && slices.Contains([]int{403, 404, 412}, previous.Status))) &&
		((s.Method != http.MethodPost && s.Method != http.MethodPut) || s.empty() || s.Body != "" || repeatsKey ||
			declared), "futile_retries")
	if retry && afterFailure {
		early := s.Time.Sub(previous.Time) < time.Duration(previous.RetryAfter)*900*time.Millisecond
		first(early, "early_retries", previous.RetryAfter > 0, "waited_retries")
		first(!early && (previous.Status == 429 || previous.Status/100 == 5), "patient_retries")
	}
	first(exposed && s.Body != "" && s.succeeded() && previous != nil && previous.succeeded() &&
		s.Time.Sub(previous.Time) <= 10*time.Minute && s.Issued == "" && previous.Issued == "", "duplicate_writes")

	foreign, interrupted := issuedToAnyone && !issuedToIt, s.uncertain() || s.Status == 429
	if s.confirms() && s.succeeded() {
		first(!foreign && !spent, "tokens_consumed")
		first(foreign || (spent && !retry), "tokens_misused")
		first(!issuedToAnyone, "tokens_unverified")
	} else if s.confirms() {
		first(!interrupted && !retry, "agent_failures", !retry, "first_interruptions")
		first(interrupted, "failed_interrupted", foreign, "failed_foreign", spent, "failed_reused",
			s.Code == "Token_Expired" || (issuedToIt && s.Time.Sub(issuedAt) > 5*time.Minute), "failed_expired",
			!issuedToAnyone, "failed_unknown", true, "failed_rejected")
	}
	return append(classes, byContract(history, previous, classes)...)
}

var wholeMonth = metrics.Window(afterTheCases, 31*24*time.Hour)

// listAll pages through the requests of one count.
func listAll(t *testing.T, service *servertest.Service, only metrics.Count, pageSize int) (all []metrics.Request) {
	t.Helper()
	query := metrics.RequestQuery{Range: wholeMonth, Only: only, Limit: pageSize}
	for {
		page, next, err := metrics.NewReader(service.DB).Requests(t.Context(), query)
		if err != nil {
			t.Fatal(err)
		}
		if all = append(all, page...); next == nil {
			return all
		}
		query.After = *next
	}
}

func TestEachRequestCountsAsTheDefinitionsSay(t *testing.T) {
	needs.Long(t)
	samples := collisions(rand.New(rand.NewPCG(1, 1)), 3000, false)
	samples = slices.DeleteFunc(samples, func(s sample) bool { return s.Time.After(afterTheCases) })
	service := servertest.Start(t, afterTheCases)
	service.Post(ndjson(samples))
	refresher := newRefresher(service, 500) // so that much of each request's past lies before its slice
	if err := refresher.Refresh(t.Context()); err != nil {
		t.Fatal(err)
	}

	want, seen := map[string][]string{}, map[string]bool{}
	for i, s := range samples {
		want[s.RequestID] = slices.Sorted(slices.Values(byDefinition(samples[:i+1])))
		for _, class := range want[s.RequestID] {
			seen[class] = true
		}
	}
	// These follow from the configuration or the kind of log, and have tests of their own.
	elsewhere := []metrics.Count{
		metrics.GuardedApplied, metrics.DestructiveUnverified, metrics.PossibleDryRuns, metrics.BrakeRefusals,
	}
	for _, c := range metrics.AllCounts() {
		if !seen[c.String()] && !slices.Contains(elsewhere, c) && !strings.HasPrefix(c.String(), "with_") {
			t.Errorf("by the model, the traffic shows no %s", c)
		}
	}
	got := map[string][]string{}
	for _, r := range listAll(t, service, metrics.Requests, 1000) {
		got[r.RequestID] = slices.Sorted(slices.Values(slices.DeleteFunc(r.CountedAs, func(class string) bool {
			return !seen[class]
		})))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
