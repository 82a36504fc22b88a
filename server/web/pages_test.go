package web_test

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/metrics/retries"
	"github.com/agentvitals/agentvitals/server/api"
	"github.com/agentvitals/agentvitals/server/servertest"
	"github.com/agentvitals/agentvitals/simulate"
)

func TestPages(t *testing.T) {
	needs.Long(t)
	s := servertest.Start(t, noon, servertest.Config(
		`alerts: {overrides: [{agent_id: by-deletes, dry_run_basis: destructive}]}`))

	t.Run("before any request, the first page says how to connect a log", func(t *testing.T) {
		open(t, s, "").says("Connect a log", "No request has arrived yet", "--server "+s.URL)
		s.Post(`{"msec":"1773230000.123","request_method":"GET","request_uri":"/","status":"200"}`)
		s.Refresh()
		open(t, s, "").says("Skipped for having no agent id: 1.")
		s.Do(http.MethodPost, "/v1/requests", deletes("old-api", "bot", 1, noon.AddDate(-1, 0, 0)))
		s.Refresh()
		open(t, s, "").says("Rejected: 1.", "too old")
	})

	faulty := simulate.Careful(30)
	faulty.Deletes = 0.4
	fleet := simulate.Fleet{Seed: 1, Agents: []simulate.Agent{
		{Service: simulate.Projects(), ID: "by-deletes", Since: noon.Add(-5 * time.Hour), Habits: faulty},
		{Service: simulate.Projects(), ID: "faulty", Since: noon.Add(-26 * time.Hour), Habits: faulty,
			Faults: []simulate.Fault{
				simulate.ConfirmsLate(0.4).Starting(noon.Add(-9 * time.Hour)),
				simulate.RetriesBlindly(0.2).Starting(noon.Add(-9 * time.Hour))}},
	}}
	for body := range fleet.Bodies(noon.Add(-26*time.Hour), noon, 10_000) {
		s.Post(string(body))
	}
	s.Post(deletes("plain-api", "looper", 3, noon.Add(-7*simulate.Day-12*time.Hour)) +
		deletes("plain-api", "looper", 7, noon.Add(-3*time.Hour)) + deletes("plain-api", "looper", 120, noon) +
		deletes("plain-api", "retired", 2, noon.Add(-3*simulate.Day)))
	s.Post(
		`{"service":"projects-api","agent_id":"faulty","time":"2026-03-11T10:00:00Z","method":"POST","path":"/v1/lost","status":504}`)
	var crowd strings.Builder
	for i := range 60 {
		crowd.WriteString(deletes("crowded-api", fmt.Sprintf("quiet-%02d", i), 1, noon))
	}
	s.Post(crowd.String())
	s.Evaluate(noon)
	faultyPage, looperPage := agentPath("projects-api", "faulty"), agentPath("plain-api", "looper")

	t.Run("the fleet is the API's list, page by page", func(t *testing.T) {
		var list api.AgentsPage
		s.Get("/v1/agents", &list)
		var want []string
		for _, a := range list.Agents {
			want = append(want, a.AgentID)
		}
		first := open(t, s, "").says("1–50 of 63")
		second := open(t, s, first.link("Next"))
		if got := texts(append(first.all(".fleet", ".name"), second.all(".fleet", ".name")...)); !slices.Equal(got,
			want) {
			t.Errorf("the pages list %q, want %q", got, want)
		}
		again := open(t, s, second.says("51–63 of 63").link("Previous")).says("1–50 of 63")
		if got := texts(again.all(".fleet", ".name")); !slices.Equal(got, want[:50]) {
			t.Errorf("going back lists %q", got)
		}
	})

	t.Run("the fleet can be filtered", func(t *testing.T) {
		for query, want := range map[string][]string{
			"?q=+LOOP":                   {"looper"},
			"?q=runaway_loop":            {"looper"},
			"?service=plain-api&from=7d": {"looper", "retired"},
			"?service=plain-api&from=7d&status=critical": {"looper"},
			"?q=quiet-07&page=99":                        {"quiet-07"},
			"?q=Runaway+lo":                              {"looper"},
			"?q=nobody":                                  nil,
		} {
			if got := texts(open(t, s, query).all(".fleet", ".name")); !slices.Equal(got, want) {
				t.Errorf("%s lists %q, want %q", query, got, want)
			}
		}
	})

	t.Run("each number leads to exactly that many requests, even an hour later", func(t *testing.T) {
		links := map[string]string{}
		for _, page := range []string{"?service=projects-api&q=by-deletes&from=2h", faultyPage + "&from=2h"} {
			for _, figure := range open(t, s, page).all(".figure") {
				links[figure.attr("href")] = figure.text()
			}
		}
		if len(links) < 15 {
			t.Fatalf("only %d numbers have links", len(links))
		}
		s.SetNow(noon.Add(time.Hour))
		defer s.SetNow(noon)
		for link, want := range links {
			page := open(t, s, link)
			total, rows := page.first("#total").text(), 0
			for ; ; page = open(t, s, page.link("Older")) {
				if rows += len(page.all(".requests", "tbody", "tr")); !strings.Contains(page.text(), "Older") {
					break
				}
			}
			if total != want || fmt.Sprint(rows) != strings.ReplaceAll(want, ",", "") {
				t.Errorf("%s leads to a total of %s and %d rows at %s", want, total, rows, link)
			}
		}
	})

	t.Run("a flag leads to the requests of its own window", func(t *testing.T) {
		flag := open(t, s, looperPage).first("#runaway_loop").says("critical", "120 destructive writes in 1 h",
			"must act now", "r-119")
		open(t, s, flag.link("See the requests")).first("#total").says("120")
	})

	t.Run("the chart ends with the share that is judged, and draws each phase's band", func(t *testing.T) {
		page := open(t, s, faultyPage+"&to=2026-03-11T12:00:00Z")
		tile, tips := texts(page.first(".tiles", ".card").all(".figure")), page.first(".chart").all("title")
		tips[len(tips)-1].says("Mar 10 12:00 to Mar 11 12:00", ": "+tile[0]+" of "+tile[1])
		open(t, s, looperPage+"&from=8d").first(".chart").says("Band while exploration: 30–60%",
			"Band while steady: 0–10%")
	})

	t.Run("retries and unresolved writes are the API's", func(t *testing.T) {
		var pattern retries.Pattern
		var unresolved api.UnresolvedPage
		s.Get("/v1/retries?agent_id=faulty", &pattern)
		s.Get("/v1/unresolved?agent_id=faulty", &unresolved)
		open(t, s, faultyPage).says(fmt.Sprintf("2 attempts%d", pattern.Attempts[0].Calls),
			pattern.Longest[0].Last.String(), unresolved.Unresolved[0].Advice)
	})

	t.Run("what a log cannot show is not a zero", func(t *testing.T) {
		page := open(t, s, looperPage).says("Duplicate writesnot visible", "Writes without a keynot visible",
			"log the Idempotency-Key request header")
		page.all(".tiles", ".card")[1].says("Tokens consumed", "not visible", "Log the X-Confirmation-Token")
		if chips := texts(page.all(".requests", ".chip")); slices.Contains(chips, "writes without key") ||
			!slices.Contains(chips, "destructive writes") {
			t.Errorf("its requests are counted as %q", chips)
		}
		open(t, s, "?q=looper").first(".fleet").says("not visible")
		open(t, s, "requests?service=plain-api&only=unsafe_retries").
			says("not visible", "log the Idempotency-Key request header")
	})

	t.Run("every count has a name on the pages", func(t *testing.T) {
		var got []string
		for _, option := range open(t, s, "requests").first("select").all("option") {
			got = append(got, option.attr("value"))
		}
		if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(metrics.Names(metrics.AllCounts())))) {
			t.Errorf("the pages know %q", got)
		}
	})

	t.Run("an agent that has gone quiet leads to its last day", func(t *testing.T) {
		page := open(t, s, agentPath("plain-api", "retired")).says("It made no request in this range", "3 days ago")
		open(t, s, page.link("Show that day")).says("2 of 20 writes", "as they were at Mar 8 12:01")
	})

	t.Run("every link is relative, and nothing is fetched or run", func(t *testing.T) {
		for _, link := range []string{"", faultyPage, faultyPage + "&from=1971-01-01T00:00:00Z", "requests",
			"alerts", "alerts?tab=history", "alerts?tab=silences", "alerts?tab=deliveries",
			"alerts?tab=changes", "runbook", "reports"} {
			reply := s.Do(http.MethodGet, "/"+link, "")
			if policy := reply.Header.Get("Content-Security-Policy"); !strings.HasPrefix(policy,
				"default-src 'none'") || strings.Contains(policy, "unsafe") {
				t.Errorf("/%s has the policy %q", link, policy)
			}
			page := parse(t, reply, http.StatusOK)
			for _, e := range append(page.all("a"), page.all("form")...) {
				if target, err := url.Parse(e.attr("href") + e.attr("action")); err != nil || target.IsAbs() ||
					strings.HasPrefix(target.Path, "/") {
					t.Errorf("/%s links to %s", link, target)
				}
			}
		}
	})

	t.Run("a mistake is explained on a page", func(t *testing.T) {
		parse(t, s.Do(http.MethodGet, "/?from=yesterday", ""), http.StatusBadRequest).
			says(`"yesterday" is not valid`, "such as 6h")
		parse(t, s.Do(http.MethodGet, "/"+agentPath("plain-api", "Looper"), ""), http.StatusNotFound).
			says("case-sensitive")
	})

	t.Run("stale alerts are called so, and a resolved one moves to the history", func(t *testing.T) {
		open(t, s, "alerts?service=plain-api").says("runaway_loop", "Rules checked just now")
		s.SetNow(noon.Add(2 * time.Hour))
		open(t, s, "").says("Alerts are out of date", "Latest request 2 h ago")
		s.Evaluate(noon.Add(2 * time.Hour))
		s.SetNow(noon.Add(2*time.Hour + 20*time.Minute))
		s.Post(deletes("plain-api", "retired", 1, s.Now())) // nothing resolves while the log is silent
		s.Evaluate(s.Now())
		page := open(t, s, "alerts?service=projects-api")
		if strings.Contains(page.text(), "out of date") ||
			strings.Contains(page.first(".alerts").text(), "runaway_loop") {
			t.Errorf("the page says: %s", page.text())
		}
		history := open(t, s, open(t, s, "alerts?service=plain-api").link("History")).first(".alerts").
			says("runaway_loop", "idle after 2 h")
		open(t, s, history.link("Requests")).first("#total").says("120")
		open(t, s, history.link("runaway_loop")).says("Resolved: idle", "The flag cleared").
			first("#alert").says("120 destructive writes in 1 h")
		open(t, s, "?service=plain-api&from=7d").first("#earlier").says("looper runaway_loop, 2 h ago")
	})
}

// BenchmarkFleet renders the first page for 10,000 agents.
func BenchmarkFleet(b *testing.B) {
	s := servertest.Start(b, noon)
	for body := range simulate.Load(1, 10_000, 10, noon.Add(-simulate.Day)).
		Bodies(noon.Add(-simulate.Day), noon, 20_000) {
		s.Post(string(body))
	}
	s.Evaluate(noon)
	for b.Loop() {
		open(b, s, "").says("1–50 of ")
	}
}
