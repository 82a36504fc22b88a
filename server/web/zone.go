package web

import (
	"html/template"
	"net/http"
	"strings"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/agentvitals/agentvitals/internal/apierror"
	"github.com/agentvitals/agentvitals/reports"
	"github.com/agentvitals/agentvitals/server/endpoint"
)

// zoneCookie holds the time zone that a reader has chosen.
const zoneCookie = "agentvitals_tz"

const minuteLayout = "Jan 2 15:04"

// clock returns the functions with which templates write times.
func clock(zone *time.Location) template.FuncMap {
	as := func(layout string) func(time.Time) string {
		return func(t time.Time) string { return t.In(zone).Format(layout) }
	}
	return template.FuncMap{
		"minute": as(minuteLayout), "second": as("Jan 2 15:04:05"), "instant": as("Jan 2 15:04:05.000"),
		"dated": as("2006-01-02 15:04"),
	}
}

func readZone(c *gin.Context) {
	if cookie, err := c.Request.Cookie(zoneCookie); err == nil {
		if zone, err := reports.ParseZone(cookie.Value); err == nil {
			endpoint.SetZone(c, zone)
		}
	}
}

func (s *site) chooseZone(c *gin.Context) error {
	if err := readForm(c); err != nil {
		return err
	}
	name := strings.TrimSpace(c.PostForm("tz"))
	if _, err := reports.ParseZone(name); err != nil {
		return apierror.Invalid("the time zone", name, "a name such as UTC or Asia/Seoul")
	}
	// With no Path it holds for the directory of the pages, under whatever prefix that is.
	http.SetCookie(c.Writer, &http.Cookie{
		Name: zoneCookie, Value: name, MaxAge: int(366 * day / time.Second), HttpOnly: true,
		SameSite: http.SameSiteLaxMode,
	})
	redirect(c, backLink(c, ""))
	return nil
}
