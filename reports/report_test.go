package reports_test

import (
	"encoding/csv"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/net/html"

	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/reports"
	"github.com/agentvitals/agentvitals/server/config"
	"github.com/agentvitals/agentvitals/server/servertest"
)

var oddNames = []string{"=HYPERLINK(1)", "<script>", "a|b", "정리 도우미", "[x](https://example.com) @all", "a;=1+1"}

// writtenWeek returns a log with one agent for each thing that the report must notice.
func writtenWeek() string {
	var l logFile
	noon := monday.Add(2*day + 12*time.Hour)
	l.add(monday.Add(-7*day), "gone", "GET /things 200", nil)
	l.misuse(monday.Add(-3*day), "reformed")
	l.add(noon, "reformed", "GET /things 200", nil)
	l.misuse(monday.Add(-time.Hour), "at-both-ends")
	l.misuse(nextMonday.Add(-time.Hour), "at-both-ends")
	l.misuse(nextMonday.Add(-time.Hour), "latecomer")
	for _, name := range oddNames {
		l.misuse(noon, name)
	}

	l.add(noon, "careless", "DELETE /things/3 204", fields{"principal": "acct-a"})
	l.add(noon, "careless", "DELETE /things/4 403", fields{"principal": "acct-b"})
	l.add(noon, "careless", "DELETE /things/5?dry_run=true 200", nil)
	l.add(noon, "careless", "DELETE /drafts/1 204", nil)
	for i, body := range []string{"one", "two", "two"} {
		l.add(noon.Add(time.Duration(i)*time.Hour), "careless", "POST /things 201", fields{
			"idempotency_key": "secret-key", "body_hash": body,
		})
	}
	l.add(noon, "reformed", "POST /things 201", fields{"idempotency_key": "secret-key", "body_hash": "three"})
	l.add(noon, "careless", "POST /orders 504", nil)
	for i := range 30 {
		path := fmt.Sprintf("/%c%c", 'g'+i/10, 'g'+i%10)
		l.add(noon, "wanderer", "DELETE "+path+"?dry_run=true 200", nil)
		l.add(noon, "wanderer", "DELETE "+path+" 204", nil)
	}

	for _, tool := range []string{"delete_page", "purge_space"} {
		l.add(noon, "blind", "POST /mcp 200", fields{"service": "bare", "operation": tool})
	}
	l.add(noon, "blind", "DELETE /things/1 204", fields{"service": "bare"})
	l.add(monday.Add(-5*time.Hour-31*time.Minute), "edge", "GET /things 200", fields{"service": "bare"})
	l.add(monday.Add(-5*time.Hour-30*time.Minute), "edge", "GET /things 200", fields{"service": "bare"})
	return l.String()
}

func TestAWrittenWeek(t *testing.T) {
	needs.Long(t)
	s := service{servertest.Start(t, nextMonday.Add(time.Hour)), t}
	s.Post(writtenWeek())
	s.Post(writtenWeek()) // as shippers do
	s.Post(
		`{"time":"2026-12-22T10:00:00Z","remote_addr":"192.0.2.1","request_method":"POST","request_uri":"/login","status":"200"}
{"time":"2026-12-22T10:00:01Z","remote_addr":"192.0.2.1","request_method":"GET","request_uri":"/","status":"200"}
{"broken`, "X-Service", "api")

	t.Run("counts that are not ready are said to be so", func(t *testing.T) {
		wantTexts(t, s.in(t).text("", reports.Markdown), "are still being counted", "No counts are available")
	})
	s.Refresh()
	r := s.report("")

	t.Run("findings are new, continuing or resolved", func(t *testing.T) {
		states := map[string]reports.State{}
		for _, f := range r.Findings {
			states[f.AgentID] = f.State
		}
		want := map[string]reports.State{"latecomer": reports.New, "at-both-ends": reports.Continuing,
			"wanderer": reports.Resolved}
		for _, name := range oddNames {
			want[name] = reports.Resolved
		}
		if diff := cmp.Diff(want, states); diff != "" {
			t.Error(diff)
		}
		evidence := []reports.Evidence{{Time: nextMonday.Add(-time.Hour + 2*time.Second), RequestID: "misuse",
			Method: "DELETE", Route: "/things/{id}", Operation: "DELETE /things/{id}", Outcome: "succeeded",
			Status: 204}}
		if diff := cmp.Diff(evidence, r.finding("latecomer", rules.TokenMisuse).Evidence); diff != "" {
			t.Error(diff)
		}
	})

	t.Run("what only the requests show", func(t *testing.T) {
		a := r.agent("careless")
		if *a.TokenlessWrites != 1 || *a.ConflictingKeys != 1 || *a.UnresolvedWrites != 1 ||
			!slices.Equal(a.Principals, []string{"acct-a", "acct-b"}) {
			t.Errorf("got %d, %d, %d, %v", *a.TokenlessWrites, *a.ConflictingKeys, *a.UnresolvedWrites, a.Principals)
		}
		if *r.agent("reformed").ConflictingKeys != 0 || *r.agent("latecomer").TokenlessWrites != 0 {
			t.Error("another agent is blamed")
		}
		if own := s.in(t).report("agent_id=careless").agent("careless"); *own.TokenlessWrites != 1 ||
			len(own.Principals) > 0 {
			t.Errorf("on its own page it has %d, %v", *own.TokenlessWrites, own.Principals)
		}
		wantTexts(t, r.text(reports.Markdown),
			"| careless (api) | DELETE /things/{id} | 1 | 1 | Wed 23 Dec 12:00 |",
			"| careless (api) | DELETE /drafts/{id} | 1 | 1 | 0 | 0 | 1 |",
			"| wanderer (api) | its other operations | 10 | 10 | 0 | 0 | 10 |",
			"| blind (bare) | DELETE /things/{id} | 1 | 1 | not visible | not visible | not visible |",
			"| blind (bare) | purge_space | 1 | 1 |", "| careless (api) | 2 | acct-a, acct-b |", "| gone (api) | 1 |",
			"Agent ids are self-declared")
	})

	t.Run("coverage", func(t *testing.T) {
		c := r.Coverage.Services[0]
		if c.Service != "api" || c.Hours != 168 || c.HoursWithoutLogs != 163 || len(c.Gaps) != 3 ||
			c.RejectedLines != 1 || c.SkippedLines != 2 || c.SkippedWrites != 1 {
			t.Errorf("got %+v", c)
		}
		if !r.agent("latecomer").New || r.agent("reformed").New || len(r.Coverage.TooLittleData) != len(r.Agents)-1 {
			t.Errorf("got %+v", r.Coverage)
		}
	})

	t.Run("a half-hour zone splits the hour", func(t *testing.T) {
		if a := s.in(t).report("week=2026-W52&tz=Asia/Kolkata").agent("edge"); a.Counts[metrics.Requests] != 1 ||
			a.Previous.Counts[metrics.Requests] != 1 {
			t.Errorf("got %d and %d the week before", a.Counts[metrics.Requests], a.Previous.Counts[metrics.Requests])
		}
	})

	t.Run("an empty week and one in progress say so", func(t *testing.T) {
		empty := s.in(t).report("week=2026-W20")
		for _, format := range []reports.Format{reports.HTML, reports.Markdown, reports.JSON} {
			wantTexts(t, empty.text(format), "No requests were logged in 2026-W20")
		}
		wantTexts(t, s.in(t).text("week=2026-W53", reports.HTML), "still in progress",
			"Monday 28 December 2026 to Sunday 3 January 2027")
		wantNoTexts(t, r.text(reports.HTML), "in progress")
	})

	t.Run("names stay text, and secrets stay out", func(t *testing.T) {
		for _, format := range reports.Formats() {
			wantNoTexts(t, r.text(format), "secret-token", "secret-key")
		}
		page, err := html.Parse(strings.NewReader(r.text(reports.HTML) + s.in(t).
			text("agent_id=%3Cscript%3E", reports.HTML)))
		if err != nil {
			t.Fatal(err)
		}
		var texts []string
		for node := range page.Descendants() {
			if texts = append(texts, node.Data); node.Type == html.ElementNode && node.Data == "script" {
				t.Error("the page has a script")
			}
		}
		for _, name := range oddNames {
			if !slices.Contains(texts, r.agent(name).AgentID) {
				t.Errorf("%s is no text of the page", name)
			}
		}
		markdown := r.text(reports.Markdown)
		wantTexts(t, markdown, "| =HYPERLINK(1) (api)", "| &lt;script&gt; (api)", `| a\|b (api)`, "| 정리 도우미 (api)",
			`\[x\](https\://example.com) @&#8288;all`)
		wantNoTexts(t, markdown, "<script>", "a|b", "@all")

		sheet, hasMark := strings.CutPrefix(r.text(reports.CSV), "\ufeff")
		rows, err := csv.NewReader(strings.NewReader(sheet)).ReadAll()
		if err != nil || !hasMark || len(rows) != 1+len(r.Agents) {
			t.Fatalf("%d rows, %v", len(rows), err)
		}
		misused := map[string]string{}
		for _, row := range rows {
			misused[row[slices.Index(rows[0], "agent_id")]] = row[slices.Index(rows[0], "tokens_misused")]
		}
		for name, want := range map[string]string{
			"'=HYPERLINK(1)": "1", "a;'=1+1": "1", "정리 도우미": "1", "a|b": "1", "careless": "0", "blind": "not visible",
		} {
			if misused[name] != want {
				t.Errorf("%s misused %q, want %q", name, misused[name], want)
			}
		}
	})

	t.Run("turning a rule off does not hide its alerts", func(t *testing.T) {
		s.Evaluate(nextMonday.Add(-30 * time.Minute))
		s.SetNow(nextMonday.Add(time.Hour))
		if live := s.in(t).report("").Method.Unreproduced; len(live) > 0 {
			t.Errorf("got %+v", live)
		}
		reload := func(text string) {
			if err := s.Server.Reload(func() (config.File, error) { return parseConfig(t, text), nil }); err != nil {
				t.Fatal(err)
			}
		}
		reload("alerts: {rules: {token_misuse: {enabled: false}, runaway_loop: {enabled: false}}}")
		defer reload("")
		wantTexts(t, s.in(t).text("", reports.Markdown), "There are no findings", "| token_misuse | turned off |",
			"| critical | token_misuse | latecomer on api")
	})

	t.Run("what has expired is not shown as zero", func(t *testing.T) {
		s := s.in(t)
		expire := func(requestsBefore, countsBefore time.Time) {
			if err := metrics.NewRefresher(s.DB, metrics.DefaultConfig()).
				Expire(t.Context(), requestsBefore, countsBefore); err != nil {
				t.Fatal(err)
			}
		}
		if r.Coverage.RequestsExpired || r.Coverage.CountsKeptFrom != nil {
			t.Fatalf("got %+v", r.Coverage)
		}
		expire(monday.Add(4*day), time.Time{})
		old := s.report("")
		if len(old.Findings) != len(r.Findings) || old.agent("careless").UnresolvedWrites != nil ||
			old.agent("careless").Counts[metrics.Requests] != r.agent("careless").Counts[metrics.Requests] {
			t.Errorf("got %+v", old)
		}
		wantTexts(t, old.text(reports.Markdown), "requests are no longer all kept", "**Requests:** no longer kept",
			"Principals are no longer kept")
		expire(nextMonday, nextMonday)
		text := s.text("", reports.Markdown)
		wantTexts(t, text, "No counts are available for 2026-W52", "are no longer kept, so figures")
		wantNoTexts(t, text, "No requests were logged", "| Requests | 0 |")
	})
}

func TestAnyRangeForAPatternOrAVendor(t *testing.T) {
	needs.Long(t)
	noon := monday.Add(12 * time.Hour)
	s := service{servertest.Start(t, noon.Add(time.Hour), servertest.Config(
		`labels: [{agent_id: "acme-*", vendor: Acme}, {agent_id: helper, vendor: Acme}]`)), t}
	var l logFile
	for _, agent := range []string{"acme-1", "acme-2", "helper", "rival", "Acme"} {
		l.add(noon.Add(-90*time.Minute), agent, "GET /things 200", nil)
		l.misuse(noon, agent)
	}
	l.add(noon.Add(-90*time.Minute), "rival-gone", "GET /things 200", nil)
	s.Post(l.String())
	s.Refresh()

	const hour = "tz=Asia/Seoul&from=2026-12-21+20:30&to=2026-12-21+21:30"
	for agents, want := range map[string]string{"acme-*": "acme-1 acme-2", "Acme": "acme-1 acme-2 helper"} {
		r := s.report(hour + "&agents=" + agents)
		var got []string
		for _, f := range r.Findings {
			got = append(got, f.AgentID)
		}
		if requests := r.Summary.Headlines[1]; strings.Join(got, " ") != want || len(r.Agents) != len(got) ||
			*requests.Value != uint64(3*len(got)) || *requests.Previous != uint64(len(got)) {
			t.Errorf("%s has findings of %v, and %d requests after %d", agents, got, *requests.Value,
				*requests.Previous)
		}
		for _, format := range reports.Formats() {
			wantNoTexts(t, r.text(format), "rival")
		}
	}
	text := s.text(hour, reports.Markdown)
	wantTexts(t, text, "# Agent report, 21 Dec 2026 20:30 to 21 Dec 2026 21:30", "against 6 in the period before")
	wantNoTexts(t, text[:strings.Index(text, "Thresholds in force")], "week", "Mon to Sun")
}

func TestAFindingIsItsWorstEpisodeAndLaterPinsChangeNothing(t *testing.T) {
	needs.Long(t)
	s := service{servertest.Start(t, nextMonday.Add(time.Hour)), t}
	var l logFile
	for hour := range 7 * 24 {
		l.add(monday.Add(time.Duration(hour)*time.Hour), "poller", "POST /things?dry_run=true 200", nil)
	}
	for i := range 60 {
		l.add(monday.Add(day), "looper", fmt.Sprintf("DELETE /sessions/%d 204", i), nil)
		l.add(monday.Add(2*day), fmt.Sprint("worker-", i%6), fmt.Sprintf("DELETE /files/%d 204", i),
			fields{"principal": "ci"})
	}
	for i := range 500 {
		l.add(monday.Add(3*day), "looper", fmt.Sprintf("DELETE /customers/%d 204", i), nil)
	}
	s.Post(l.String())
	s.Refresh()

	before := s.report("")
	if f := before.finding("looper", rules.RunawayLoop); len(f.Episodes) != 2 || !strings.Contains(f.Text, "500 ") {
		t.Errorf("got %+v", f)
	}
	wantTexts(t, before.text(reports.Markdown),
		"**Operations:** DELETE /customers/{id} (500)", "Runaway loop: principal ci on api", "**How sure:** Certain")

	s.JSON(http.MethodPut, "/v1/phases", `{"agent_id":"*","phase":"steady"}`, nil)
	after := s.report("")
	if diff := cmp.Diff(before.Findings, after.Findings) + cmp.Diff(before.Agents, after.Agents); diff != "" {
		t.Errorf("today's pin changed last week:\n%s", diff)
	}
}
