package web_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/internal/needs/browser"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server/api"
	"github.com/agentvitals/agentvitals/server/servertest"
)

// phone is Chromium with a phone's screen.
type phone struct {
	t   *testing.T
	ctx context.Context
}

func startPhone(t *testing.T) phone {
	p := phone{t, browser.Start(t)}
	ask(p, chromedp.EmulateViewport(375, 800))
	return p
}

func ask[T any](p phone, action chromedp.Action[T]) T {
	p.t.Helper()
	answer, err := chromedp.Run(p.ctx, action)
	if err != nil {
		p.t.Fatal(err)
	}
	return answer
}

// goes takes a step that loads a page, and checks what must hold on every page.
func (p phone) goes(step chromedp.Action[chromedp.Void], texts ...string) {
	p.t.Helper()
	reply, err := chromedp.RunResponse(p.ctx, step)
	if err != nil || reply.Status != http.StatusOK {
		p.t.Fatalf("the page did not load: %v %+v", err, reply)
	}
	for fault, expression := range map[string]string{
		"has lost its style to its own policy": `getComputedStyle(document.body).marginTop == "8px"`,
		"is wider than the screen":             `document.documentElement.scrollWidth > innerWidth`,
		"took a stranger's text for HTML":      `document.querySelector("img, code b b") != null || document.title == "owned"`,
	} {
		if ask(p, chromedp.Evaluate[bool](expression)) {
			p.t.Errorf("%s %s", reply.URL, fault)
		}
	}
	shown := ask(p, chromedp.Evaluate[string]("document.body.innerText"))
	for _, text := range texts {
		if !strings.Contains(shown, text) {
			p.t.Errorf("%s does not show %q, but:\n%s", reply.URL, text, shown)
		}
	}
}

func click(selector chromedp.CSS) chromedp.Action[chromedp.Void] { return chromedp.Click(selector) }

func TestFromAnAlertsLinkToTheEvidenceAndASilence(t *testing.T) {
	needs.Long(t)
	browser := startPhone(t)
	links := make(chan string, 100)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var message struct {
			Alerts []struct{ GeneratorURL string }
		}
		if json.NewDecoder(r.Body).Decode(&message) == nil {
			links <- message.Alerts[0].GeneratorURL
		}
	}))
	defer receiver.Close()
	s := servertest.Start(t, noon, servertest.Config(`receivers: [{name: pager, min_severity: critical, url: "`+
		receiver.URL+`"}]`))
	s.Post(deletes("projects-api", hostile, 120, noon))
	s.Post(`{"service":"projects-api","agent_id":"other","method":"PUT","path":"/a","status":409,"error_code":"` +
		strings.Repeat("stale_", 15) + `"}`)
	s.Evaluate(noon)
	var link string
	select {
	case link = <-links:
	case <-browser.ctx.Done():
		t.Fatal("no alert came")
	}

	// The service stands behind a proxy, under a prefix that it knows nothing of.
	behind := &url.URL{Scheme: "http", Host: strings.TrimPrefix(s.URL, "http://")}
	proxy := httptest.NewServer(http.StripPrefix("/ops/vitals", httputil.NewSingleHostReverseProxy(behind)))
	defer proxy.Close()

	browser.goes(chromedp.Navigate(proxy.URL+"/ops/vitals"+strings.TrimPrefix(link, s.URL)),
		hostile, "Runaway loop", "120 destructive writes in 1 h", "Fired as critical", "/projects/<b>119",
		"Export as CSV")
	browser.goes(click(`[action^=acknowledge] button`), "The alert is acknowledged", "Acknowledged by local")
	ask(browser, click(".silence-rule summary"))
	ask(browser, chromedp.SendKeys(chromedp.CSS(`.silence-rule [name=comment]`), "a planned clean-up"))
	browser.goes(click(".silence-rule button"), "The silence is set", "silenced", "a planned clean-up")
	ask(browser, click(".zone summary"))
	ask(browser, chromedp.SendKeys(chromedp.CSS(`.zone input`), "Asia/Seoul"))
	browser.goes(click(".zone button"), "Mar 11 21:00:30", "Times are in Asia/Seoul")
	browser.goes(click(".requests .when a"), "Earlier attempts", "DELETE /projects/<b>119", "r-119")
	browser.goes(click(".crumbs a:last-child"), "Silence or pin", "acknowledged by local")
	browser.goes(click("#runaway_loop .primary"), "Destructive writes applied 120", "r-119")
	ask(browser, chromedp.SendKeys(chromedp.CSS(`.filters [name=status]`), "4xx"))
	browser.goes(click(".many button"), "None in this range")
	browser.goes(click(`nav [href=alerts]`), hostile, "silenced")
	browser.goes(click(`nav [href=report]`), "Weekly agent report")
	browser.goes(click(`.menus [href=reports]`), "Make one")
	browser.goes(click(".brand"), hostile, "runaway_loop · silenced")
	browser.goes(chromedp.Navigate(proxy.URL+"/ops/vitals/requests?status=409"), "stale_stale")
	ask(browser, chromedp.EmulateViewport(1024, 800))
	browser.goes(click(".brand"), hostile)

	var list api.SilenceList
	s.Get("/v1/silences", &list)
	if len(list.Silences) != 1 {
		t.Fatalf("the silences are %+v", list.Silences)
	}
	if got := list.Silences[0]; !got.Matches(metrics.AgentKey{Service: "projects-api", AgentID: hostile}) ||
		got.Rule != string(rules.RunawayLoop) || !got.Until.Equal(noon.Add(4*time.Hour)) {
		t.Errorf("the silence is %+v", got)
	}
}
