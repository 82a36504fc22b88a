package web_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/server/api"
	"github.com/agentvitals/agentvitals/server/servertest"
)

func TestForms(t *testing.T) {
	needs.Long(t)
	refusing := httptest.NewServer(http.NotFoundHandler())
	defer refusing.Close()
	s := servertest.Start(t, noon, servertest.Config(`
tokens:
  - {name: dana, secret: the-admin-secret-0, scopes: [admin]}
  - {name: viewer, secret: the-reader-secret-0, scopes: [read]}
  - {name: gateway, secret: the-ingest-secret-0, scopes: [ingest]}
receivers: [{name: pager, type: webhook, url: "`+refusing.URL+`/secret-path"}]`))
	admin, reader := []string{"Authorization", "Bearer the-admin-secret-0"}, []string{
		"Authorization", "Bearer the-reader-secret-0",
	}
	s.Post(deletes("api", "bot*", 120, noon)+deletes("api", "bot-2", 120, noon), admin...)
	s.Evaluate(noon)
	botPage := agentPath("api", "bot*")

	post := func(action, fields string, headers ...string) servertest.Reply {
		return s.Do(http.MethodPost, "/"+action,
			fields, append([]string{"Content-Type", "application/x-www-form-urlencoded"}, headers...)...)
	}
	// action returns where a page's form with a button posts to.
	action := func(page element, button string) string {
		for _, form := range page.all("form") {
			if strings.HasSuffix(form.text(), button) {
				return form.attr("action")
			}
		}
		t.Fatalf("there is no button %q in: %s", button, page.text())
		return ""
	}
	wantSilences := func(t *testing.T, want int) {
		t.Helper()
		var list api.SilenceList
		if s.JSON(http.MethodGet, "/v1/silences", "", &list, reader...); len(list.Silences) != want {
			t.Errorf("the silences are %+v, want %d", list.Silences, want)
		}
	}
	silence := action(open(t, s, botPage, admin...), "Silence")

	t.Run("no page opens without a token", func(t *testing.T) {
		for _, path := range []string{"", botPage, "requests", "alerts"} {
			if reply := s.Do(http.MethodGet, "/"+path, ""); reply.Status != http.StatusUnauthorized {
				t.Errorf("/%s answers %d", path, reply.Status)
			}
		}
	})

	t.Run("a reader is told what it lacks, and can sign in anew", func(t *testing.T) {
		manage := open(t, s, botPage, reader...).first("#manage").says("changes need the admin scope")
		if len(manage.all("form")) > 0 {
			t.Error("a reader is offered a form")
		}
		for _, path := range []string{silence, "pin", "unsilence", "acknowledge"} {
			parse(t, post(path, "for=1h&phase=steady&agent_id=*", reader...), http.StatusForbidden).
				says("changes need the admin scope")
		}
		wantSilences(t, 0)
		signIn := manage.link("Sign in as an admin")
		asked, first := s.Do(http.MethodGet, "/"+signIn, "", reader...), s.Do(http.MethodGet, "/", "")
		if asked.Status != http.StatusUnauthorized ||
			asked.Header.Get("WWW-Authenticate") != first.Header.Get("WWW-Authenticate") {
			t.Errorf("signing in answers %d %v", asked.Status, asked.Header)
		}
		open(t, s, signIn, admin...).first("h1").says("bot*")
	})

	t.Run("a bad form, or one from another site, changes nothing", func(t *testing.T) {
		parse(t, post(silence, "for=soon", admin...), http.StatusBadRequest).says(`"soon" is not valid`)
		parse(t, post(silence, "for=1h&rule=runaway", admin...), http.StatusBadRequest).says(`"runaway" is not valid`)
		parse(t, post("silence", "for=1h", admin...), http.StatusBadRequest).says("names no service, agent or rule")
		parse(t, post(silence, "for=1h&comment="+strings.Repeat("x", 1<<16), admin...), http.StatusBadRequest).
			says("64 KiB")
		parse(t, post("unsilence", "id=none", admin...), http.StatusNotFound)
		if reply := post(silence, "for=1h",
			append(admin, "Sec-Fetch-Site", "cross-site")...); reply.Status != http.StatusForbidden {
			t.Errorf("a form from another site gets %d", reply.Status)
		}
		wantSilences(t, 0)
	})

	t.Run("a silence covers its agent alone, until it is ended", func(t *testing.T) {
		page := parse(t, post(silence, "for=4h&rule=runaway_loop&comment=planned", admin...), http.StatusOK).
			says("The silence is set")
		page.first("#runaway_loop").says("silenced")
		row := page.first(".silences").says("2026-03-11 16:00", "planned", "set by dana")
		if other := open(t, s, agentPath("api", "bot-2"), admin...).text(); strings.Contains(other, "silenced") {
			t.Errorf("the star in an id was taken for a pattern: %s", other)
		}
		parse(t, post(action(row, "End"), "id="+row.first("button").attr("value"), admin...), http.StatusOK).
			says("The silence has ended")
		wantSilences(t, 0)
	})

	t.Run("the alerts page takes patterns", func(t *testing.T) {
		parse(t, post(action(open(t, s, "alerts?tab=silences", admin...), "Silence"), "agent_id=bot-*&for=1d",
			admin...), http.StatusOK).
			first(".silences").says("bot-*")
		open(t, s, agentPath("api", "bot-2"), reader...).first("#runaway_loop").says("silenced")
		if row := open(t, s, agentPath("api", "bot-2"), admin...).first(".silences"); len(row.all("form")) > 0 {
			t.Error("one agent's page offers to end a silence that covers others")
		}
	})

	t.Run("a misspelt agent is pointed out, and a double click is one silence", func(t *testing.T) {
		parse(t, post("silence?back=alerts", "agent_id=Bot-2&for=1d", admin...), http.StatusOK).says("matches no agent")
		s.SetNow(noon.Add(200 * time.Millisecond))
		parse(t, post("silence?back=//elsewhere.invalid", "agent_id=Bot-2&for=1d", admin...), http.StatusOK).
			first("h1").
			says("Fleet")
		wantSilences(t, 2)
		parse(t, post("silence?back=alerts", "rule=monitor_degraded&for=1h", admin...), http.StatusOK).
			says("The silence is set")
	})

	t.Run("an admin who follows a link from another site gets the forms", func(t *testing.T) {
		action(open(t, s, botPage, append(admin, "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Mode", "navigate")...),
			"Silence")
	})

	t.Run("a browser gets a page for any failure, and is asked again for a token that cannot read", func(t *testing.T) {
		browser := []string{"Accept", "text/html,application/xhtml+xml"}
		refused := s.Do(http.MethodGet, "/", "", append(browser, "Authorization", "Bearer the-ingest-secret-0")...)
		if parse(t, refused, http.StatusUnauthorized).
			says("lacks the scope read"); refused.Header.Get("WWW-Authenticate") == "" {
			t.Error("it is not asked for another token")
		}
		page := parse(t, s.Do(http.MethodGet, "/v1/reports/weekly?week=soon", "", append(browser, reader...)...),
			http.StatusBadRequest)
		if got := page.says("an ISO week").link("Go to the fleet"); got != "./../../" {
			t.Errorf("it leads to %s", got)
		}
	})

	t.Run("a pin sets the phase, and can be taken off", func(t *testing.T) {
		pin := action(open(t, s, botPage, admin...), "Save the phase")
		parse(t, post(pin, "phase=steady", admin...), http.StatusOK).says("Phase steady, pinned", "band 0–10%")
		parse(t, post(pin, "phase=auto", admin...), http.StatusOK).says("Phase exploration ·")
		s.JSON(http.MethodPut, "/v1/phases", `{"agent_id":"b*","phase":"steady","comment":"old hands"}`, nil, admin...)
		parse(t, post(pin, "phase=auto", admin...), http.StatusOK).
			says("still pinned", "Pinned to steady as b* on *, by dana")
		open(t, s, "alerts?tab=changes", reader...).first(".changes").says("Phase pinned", "old hands", "Silence ended")
	})

	t.Run("a delivery that fails is listed, without its URL", func(t *testing.T) {
		needs.Eventually(t, "a failed delivery", func() bool {
			var list api.DeliveriesPage
			s.JSON(http.MethodGet, "/v1/deliveries", "", &list, reader...)
			return len(list.Deliveries) > 0 && list.Deliveries[0].Attempts > 0
		})
		if page := open(t, s, "alerts?tab=deliveries", reader...).
			says("pager", "404"); strings.Contains(page.text(), "secret-path") {
			t.Errorf("the receiver's URL shows: %s", page.text())
		}
	})
}
