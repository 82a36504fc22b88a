package web_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/server/servertest"
)

func TestFromAnAlertToAHoldABudgetAndARelease(t *testing.T) {
	needs.Long(t)
	browser, s := startPhone(t), servertest.Start(t, noon)
	s.Post(deletes("projects-api", hostile, 120, noon))
	s.Evaluate(noon)
	wantVerdict := func(want int) {
		t.Helper()
		s.SetNow(s.Now().Add(time.Second))
		got := s.Do(http.MethodDelete, "/v1/verdict/projects-api/projects/1", "", "X-Agent-ID", hostile).Status
		if got != want {
			t.Fatalf("the verdict is %d, want %d", got, want)
		}
	}
	types := func(selector chromedp.CSS, text string) { ask(browser, chromedp.SendKeys(selector, text)) }

	browser.goes(chromedp.Navigate(s.URL + "/alerts?rule=runaway_loop"))
	browser.goes(click(".alerts .name"))
	browser.goes(click(`[href^="holds?"]`), hostile, "No gateway has asked", "It has not been held")
	types("#hold [name=comment]", "deleting <b>live</b> projects")
	browser.goes(click("#hold button"), "It is held", "deleting <b>live</b> projects")
	wantVerdict(http.StatusForbidden)
	browser.goes(click(".holds .when > a"), "Destructive writes applied 120")
	browser.goes(click("nav [href=holds]"), hostile, "1 refused")
	browser.goes(click(".holds button"), "It is released", "ended early")
	wantVerdict(http.StatusOK)

	types("#budget [name=service]", "projects-api")
	types("#budget [name=name]", "migrater")
	types("#budget [name=budget]", "5000")
	browser.goes(click("#budget button"), "no such agent has made a request", "budget of 5,000")
	browser.goes(click(".holds button"), "The budget has ended")
	browser.goes(chromedp.Navigate(s.URL+"/alerts?tab=changes"), "Hold placed", "Hold released", "Budget granted")
}
