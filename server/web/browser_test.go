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
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(needs.Program(t, "chromium", "chromium-browser", "google-chrome")),
		chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true))
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), 3*time.Minute) // only ends a test that would hang
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	p := phone{t, ctx}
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
		"has lost its style to its own policy": `getComputedStyle(document.body).marginTop != "0px"`,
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
	s := servertest.Start(t, noon, servertest.Config(`receivers: [{name: pager, type: webhook, url: "`+receiver.URL+`"}]`))
	s.Post(deletes("projects-api", hostile, 120, noon))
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

	browser.goes(chromedp.Navigate(proxy.URL+"/ops/vitals"+strings.TrimPrefix(link, s.URL)), hostile, "runaway_loop", "120 destructive writes in 1 h")
	browser.goes(click("#runaway_loop .primary"), "Destructive writes applied 120", "DELETE /projects/<b>119", "r-119")
	browser.goes(click(".crumbs a:last-child"), "Silence or pin")
	ask(browser, chromedp.SetValue(chromedp.CSS(`#manage [name=rule]`), "runaway_loop"))
	ask(browser, chromedp.SendKeys(chromedp.CSS(`#manage [action^=silence] [name=comment]`), "a planned clean-up"))
	browser.goes(click("#manage [action^=silence] button"), "The silence is set", "silenced", "a planned clean-up")
	browser.goes(click(`nav [href=alerts]`), hostile, "silenced")
	browser.goes(click(".brand"), hostile, "runaway_loop · silenced")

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
