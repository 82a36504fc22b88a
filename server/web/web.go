// Package web serves the built-in pages: the fleet, an agent, the requests
// behind a number, alerts, holds, the runbook and the report.
//
// They are plain HTML and SVG, with no script and nothing to fetch. Every page
// lies directly under the root and every link is relative, so they work under
// any path prefix.
package web

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"html/template"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/brake"
	"github.com/agentvitals/agentvitals/internal/apierror"
	"github.com/agentvitals/agentvitals/internal/health"
	"github.com/agentvitals/agentvitals/internal/store"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/reports"
	"github.com/agentvitals/agentvitals/server/endpoint"
)

// Options are what the pages read and change.
type Options struct {
	DB      *store.DB
	Monitor *alerts.Monitor
	Brake   *brake.Brake
	Numbers func() metrics.Config
	// Reporter follows the configuration.
	Reporter func() (reports.Reporter, reports.Config)
	// HasReceivers reports whether alerts are sent anywhere.
	HasReceivers func() bool
	// HasTokens reports whether callers need a token.
	HasTokens func() bool
	// Problems are the ways in which the service is failing to watch.
	Problems func() []health.Problem
	// Admit waits for a page's turn to read. Call done once it is sent.
	Admit func(*gin.Context) (done func(), err error)
	// Challenge is the WWW-Authenticate header that makes a browser ask for a token.
	Challenge string

	PublicURL *url.URL
	Simulated bool
}

type site struct {
	Options
	router endpoint.Router
	reader *metrics.Reader
	// silencing makes the two posts of a double click take turns.
	silencing sync.Mutex
}

// Mount adds the pages and their forms.
func Mount(r endpoint.Router, o Options) {
	s := &site{Options: o, router: r, reader: metrics.NewReader(o.DB)}
	r.Read.GET("/", s.handle(s.fleet))
	r.Read.GET("/agent", s.handle(s.agent))
	r.Read.GET("/requests", s.handle(s.requests))
	r.Read.GET("/request", s.handle(s.request))
	r.Read.GET("/alert", s.handle(s.alert))
	r.Read.GET("/alerts", s.handle(s.alerts))
	r.Read.GET("/operations", s.handle(s.operations))
	r.Read.GET("/holds", s.handle(s.holds))
	r.Read.GET("/runbook", s.show(s.runbook))
	r.Read.GET("/report", s.handle(s.report))
	r.Read.GET("/reports", s.handle(s.reports))
	r.Read.POST("/time-zone", s.show(s.chooseZone))

	// These check the admin scope themselves, so that a reader is refused with a page and not with JSON.
	r.Read.POST("/silence", s.handle(s.form(s.silence)))
	r.Read.POST("/unsilence", s.handle(s.form(s.unsilence)))
	r.Read.POST("/acknowledge", s.handle(s.form(s.acknowledge)))
	r.Read.POST("/pin", s.handle(s.form(s.pin)))
	r.Read.POST("/hold", s.handle(s.form(s.hold)))
	r.Read.POST("/release", s.handle(s.form(s.release)))
	r.Read.GET("/sign-in", s.handle(s.signIn))
}

var (
	//go:embed templates
	templateFiles embed.FS
	//go:embed style.css
	style string

	// Only clones of these are executed, each with its reader's time zone.
	templates = template.Must(
		template.New("").Funcs(functions).Funcs(clock(time.UTC)).ParseFS(templateFiles, "templates/*.html"))
)

// handle is show for a page that reads the database, and so must wait for its turn.
func (s *site) handle(page func(*gin.Context) error) gin.HandlerFunc {
	return s.show(func(c *gin.Context) error {
		done, err := s.Admit(c)
		if err != nil {
			return err
		}
		defer done()
		if err := page(c); err != nil {
			return endpoint.Failure(c, err) // while the request still has its deadline
		}
		return nil
	})
}

// show sets the headers that every page has, and shows an error as a page.
func (s *site) show(page func(*gin.Context) error) gin.HandlerFunc {
	return func(c *gin.Context) {
		setHeaders(c)
		readZone(c)
		err := page(c)
		if err == nil {
			return
		}
		failure := endpoint.Failure(c, err)
		c.Status(failure.Status)
		signIn := link("sign-in", nil, "back", c.Query("back"))
		if err := render(c, "error.html", errorPage{s.bareFrame(c, ""), failure, signIn}); err != nil {
			endpoint.Fail(c, err)
		}
	}
}

var contentPolicy = sync.OnceValue(func() string {
	digest := sha256.Sum256([]byte(style))
	return "default-src 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(digest[:]) +
		"'; img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
})

func setHeaders(c *gin.Context) {
	c.Header("Content-Security-Policy", contentPolicy())
	c.Header("Referrer-Policy", "same-origin") // with no-referrer, a form's Origin would be null
	c.Header("Cache-Control", "no-store")
}

type errorPage struct {
	frame
	Failure *apierror.Error
	SignIn  string
}

// ShowFailure shows a browser why any URL failed. The caller may have no token, so it says nothing else.
func ShowFailure(c *gin.Context, failure *apierror.Error) {
	setHeaders(c)
	c.Status(failure.Status)
	root := "./" + strings.Repeat("../", max(0, strings.Count(c.Request.URL.EscapedPath(), "/")-1))
	if err := render(c, "failure.html", struct {
		Failure *apierror.Error
		Root    string
	}{failure, root}); err != nil {
		failure.Write(c.Writer)
	}
}

// render sends a page whole or not at all.
func render(c *gin.Context, name string, page any) error {
	own, err := templates.Clone()
	if err != nil {
		return err
	}
	var html bytes.Buffer
	if err := own.Funcs(clock(endpoint.Zone(c))).ExecuteTemplate(&html, name, page); err != nil {
		return err
	}
	c.Data(c.Writer.Status(), "text/html; charset=utf-8", html.Bytes())
	return nil
}
