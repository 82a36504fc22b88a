package request_test

import (
	gocmp "cmp"
	"maps"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/agentvitals/agentvitals/ingest/request"
	"github.com/agentvitals/agentvitals/internal/strictyaml"
)

var noon = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)

type (
	fields  = map[request.Field]string
	headers = map[string]string
)

// call is a request as a gateway logged it.
type call struct {
	services       string // the configuration
	aliases        []request.Alias
	secrets        *request.Secrets
	line           string
	stated         fields
	sent, received headers
}

func (c call) build(t *testing.T) request.Record {
	t.Helper()
	var services map[string]request.ServiceConfig
	if err := strictyaml.Unmarshal("test.yml", []byte(c.services), &services); err != nil {
		t.Fatal(err)
	}
	conventions, err := request.NewConventions(services, c.aliases...)
	if err != nil {
		t.Fatal(err)
	}
	b := conventions.NewBuilder()
	b.Use(gocmp.Or(c.secrets, request.NewSecrets([16]byte{})))
	b.Draft.Gateway, b.Draft.Time, b.Draft.DefaultAgentID = true, noon, "bot"
	stated := fields{request.Service: "api", request.Status: "200", request.Path: "POST /"}
	if maps.Copy(stated, c.stated); c.line != "" {
		stated[request.Path] = c.line
	}
	for field, value := range stated {
		b.Draft.Fields[field] = value
	}
	for direction, headers := range map[request.Direction]headers{
		request.FromClient: c.sent, request.FromServer: c.received,
	} {
		for name, value := range headers {
			if header, ok := conventions.Header(direction, name); ok {
				b.Draft.Headers[header.Slot] = request.HeaderValue{Text: value, Logged: true}
			}
		}
	}
	if fault := b.Build(); fault != nil {
		t.Fatalf("%+v: %s", c, fault.Message)
	}
	return b.Record
}

func want[T any](t *testing.T, about any, got, want T) {
	t.Helper()
	if !cmp.Equal(got, want) {
		t.Errorf("%+v: got %v, want %v", about, got, want)
	}
}

func TestDryRuns(t *testing.T) {
	for query, dry := range map[string]bool{
		"dry_run=true": true, "a=1&dry-run=1": true, "dryRun=All": true, "DryRun=TRUE": true, "validate_only=yes": true,
		"validateOnly=true#x": true,
		"dry%5Frun=%74rue":    true, "dry_run=false": false, "dry_run": true, "pretty&dry_run&a=1": true,
		"dry_run=": false, "dry_run=10": false,
		"skip_dry_run=true": false, "note=dry_run=true": false, "next=%2F%3Fa%26dry_run%3Dtrue": false,
		"a=1#&dry_run=true": false,
	} {
		want(t, query, call{line: "DELETE /a?" + query}.build(t).DryRun, dry)
	}
	want(t, "header", call{sent: headers{"x-dry-run": "Yes"}}.build(t).DryRun, true)
	want(t, "read", call{line: "GET /a?dry_run=true"}.build(t).DryRun, false)
	want(t, "stated", call{
		line: "PUT /a?dry_run=true", sent: headers{"X-Dry-Run": "1"}, stated: fields{request.DryRun: "false"},
	}.build(t).DryRun, false)
}

func TestEachSDKCountsItsRetriesFromItsOwnStart(t *testing.T) {
	for header, retries := range map[string]uint32{
		"X-Stainless-Retry-Count: 0": 0, "X-Stainless-Retry-Count: 2": 2, "X-Stainless-Retry-Count: many": 0,
		"X-Stainless-Retry-Count: -1":       0,
		"Amz-Sdk-Request: attempt=1; max=3": 0, "Amz-Sdk-Request: ttl=20260302T120000Z; attempt=3; max=3": 2,
		"x-goog-api-client: gl-go/1.26 gccl-attempt-count/1":                 0,
		"x-goog-api-client: gccl-invocation-id/7 gccl-attempt-count/2 gax/2": 1,
		"x-goog-api-client: gl-go/1.26":                                      0, "grpc-previous-rpc-attempts: 1": 1,
		"x-envoy-attempt-count: 3": 0, "x-retry-attempt: 1": 0, // a gateway's own
	} {
		name, value, _ := strings.Cut(header, ": ")
		want(t, header, call{sent: headers{name: value}}.build(t).RetryCount, retries)
	}
	want(t, "stated", call{
		sent: headers{"Amz-Sdk-Request": "attempt=3"}, stated: fields{request.RetryCount: "0"},
	}.build(t).RetryCount, 0)
}

func TestRetryAfter(t *testing.T) {
	for value, wait := range map[string]time.Duration{
		"120": 2 * time.Minute, "0.25": 250 * time.Millisecond, "-3": 0, "soon": 0, "NaN": 0,
		"1e18":                          30 * 24 * time.Hour,
		"Mon, 02 Mar 2026 12:00:30 GMT": 30 * time.Second, "Monday, 02-Mar-26 12:00:30 GMT": 30 * time.Second,
		"Mon Mar  2 12:00:30 2026":  30 * time.Second,
		"2026-03-02T21:01:00+09:00": time.Minute, "Mon, 02 Mar 2026 11:00:00 GMT": 0,
	} {
		want(t, value, call{received: headers{"Retry-After": value}}.build(t).RetryAfter, wait)
	}
	both := call{received: headers{"Retry-After": "2", "Retry-After-Ms": "1500"}}
	want(t, "milliseconds", both.build(t).RetryAfter, 1500*time.Millisecond)
	both.stated = fields{request.RetryAfter: "7"}
	want(t, "stated", both.build(t).RetryAfter, 7*time.Second)
}

func TestRateLimitHeaders(t *testing.T) {
	for _, received := range []headers{
		{"X-RateLimit-Remaining": "5", "X-RateLimit-Reset": "30"},
		{"X-Rate-Limit-Remaining": "5", "RateLimit-Reset": "30"},
		{"RateLimit": `"burst";r=5;t=30, "day";r=900;t=9000`},
	} {
		r := call{received: received}.build(t)
		want(t, received, r.RateLimitRemaining+" "+r.RateLimitReset, "5 30")
	}
}

func TestTokensAndKeys(t *testing.T) {
	want(t, "quoted", call{sent: headers{"Idempotency-Key": `"a\"b"`}}.build(t).IdempotencyKey, `a"b`)
	want(t, "query", call{line: "POST /?confirmation_token=a+b%3D"}.build(t).ConfirmationToken, "a+b=")
	want(t, "header first", call{
		line: "POST /?confirmation_token=q", sent: headers{"X-Confirmation-Token": "h"},
	}.build(t).ConfirmationToken, "h")
	for _, mask := range []string{"REDACTED", "[REDACTED]", "<redacted>", "[FILTERED]", "****"} {
		r := call{
			line: "POST /?confirmation_token=" + mask, sent: headers{"Idempotency-Key": mask},
			received: headers{"X-Confirmation-Token": mask},
		}.build(t)
		want(t, mask, r.ConfirmationToken+r.IdempotencyKey+r.TokenIssued, "")
	}
}

func TestLongTextIsBoundedAndStaysDistinct(t *testing.T) {
	long := "/" + strings.Repeat("한", 9000)
	a, b := call{line: "GET " + long + "a", sent: headers{"User-Agent": long}}.build(t),
		call{line: "GET " + long + "b"}.build(t)
	if a.Path == b.Path || len(a.Path) > 8192 || len(a.UserAgent) > 512 ||
		!utf8.ValidString(a.Path+a.Route+a.UserAgent) {
		t.Errorf("path of %d bytes, user agent of %d", len(a.Path), len(a.UserAgent))
	}
}

func TestIdsLeaveTheRoute(t *testing.T) {
	for _, id := range []string{
		"7", "122128", "p_1", "order-12", "17.json", "5b1f0c52-0000-4000-8000-000000000001", "0c10779ddc2d4b3c",
		"a1b2c3d",
		"01ARZ3NDEKTSV4RRFFQ69G5FAV", "cus_NffrFeUfNVHibX", "ann@example.com", "ann%40example.com",
	} {
		want(t, id, call{line: "GET /things/" + id + "/parts/" + id + ":cancel"}.build(t).Route,
			"/things/{id}/parts/{id}:cancel")
	}
	for _, path := range []string{
		"/", "/v1/oauth2/2fa/", "/v2beta1/s3/sha256", "/api/v1.2/pull_requests", "/ec2/DescribeInstances", "/users/@me",
	} {
		want(t, path, call{line: "GET " + path}.build(t).Route, path)
	}
}

func TestAnAgentHasOneNameBehindEveryProgram(t *testing.T) {
	for logged, name := range map[string]string{
		"봇": "봇", "ë´\u0087": "봇", "cafÃ©": "café", "café": "café", "👩‍💻": "👩‍💻",
	} {
		want(t, logged, call{sent: headers{"X-Agent-ID": logged}}.build(t).AgentID, name)
	}
}

const services = `
"*":
  headers: {agent_id: X-Bot}
  routes: {read: POST /search}
"ap*":
  headers: {agent_id: [X-Caller, X-Client], attempt: X-Try}
  parameters: {dry_run: preview}
  routes: {read: /graphql, destructive: ["POST /projects/{id}/sweep", "PUT /admin/*"]}
api:
  parameters: {confirmation_token: code}
  routes: {destructive: POST /graphql}
`

func TestTheMostSpecificServiceNamesEachField(t *testing.T) {
	c := call{
		services: services, line: "PUT /a?dry_run=1&code=42", sent: headers{
			"X-Agent-ID": "usual", "X-Bot": "any", "X-Client": "mine", "X-Try": "2",
		},
	}
	r := c.build(t)
	want(t, "api", []any{r.AgentID, r.DryRun, r.ConfirmationToken, r.RetryCount}, []any{"mine", false, "42", uint32(1)})
	c.stated = fields{request.Service: "other"}
	r = c.build(t)
	want(t, "other", []any{r.AgentID, r.DryRun, r.ConfirmationToken, r.RetryCount}, []any{"any", true, "", uint32(0)})
}

func TestRoutesMarkReadsAndDestructiveWrites(t *testing.T) {
	read, write, destructive := [2]bool{}, [2]bool{true}, [2]bool{true, true}
	for line, kind := range map[string][2]bool{
		"get /a": read, "HEAD /a": read, "OPTIONS /a": read, "TRACE /a": read, "PURGE /a": write,
		"DELETE /a":        destructive,
		"POST /search?q=1": read, "POST /search/": read, "PUT /search": write, "POST /search/saved": write,
		"POST /projects/old/sweep": destructive, "POST /projects/a/b/sweep": write, "PUT /admin/a/b": destructive,
		"POST /graphql": destructive, "PUT /graphql": read,
	} {
		r := call{services: services, line: line}.build(t)
		want(t, line, [2]bool{r.Write, r.Destructive}, kind)
	}
}

func TestNumbersAreReadAsStrconvReadsThem(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		text := rapid.StringMatching(`\d{0,12}\.?\d{0,8}\.?`).Draw(r, "number")
		exact, err := strconv.ParseFloat(text, 64)
		if got, ok := request.Number(text); ok != (err == nil) || ok && got != exact {
			r.Fatalf("got %v, %t; want %v, %v", got, ok, exact, err)
		}
	})
}
