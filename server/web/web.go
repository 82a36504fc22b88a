// Package web serves the built-in pages: the fleet, an agent, the requests
// behind a number, and the alerts.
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

	"github.com/gin-gonic/gin"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/internal/apierror"
	"github.com/agentvitals/agentvitals/internal/health"
	"github.com/agentvitals/agentvitals/internal/store"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server/endpoint"
)

// Options are what the pages read and change.
type Options struct {
	DB      *store.DB
	Monitor *alerts.Monitor
	Numbers func() metrics.Config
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
}

// Mount adds the pages and their forms.
func Mount(r endpoint.Router, o Options) {
	s := &site{Options: o, router: r, reader: metrics.NewReader(o.DB)}
	r.Read.GET("/", s.handle(s.fleet))
	r.Read.GET("/agent", s.handle(s.agent))
	r.Read.GET("/requests", s.handle(s.requests))
	r.Read.GET("/alert", s.handle(s.alert))
	r.Read.GET("/alerts", s.handle(s.alerts))

	// These check the admin scope themselves, so that a reader is refused with a page and not with JSON.
	r.Read.POST("/silence", s.handle(s.form(s.silence)))
	r.Read.POST("/unsilence", s.handle(s.form(s.unsilence)))
	r.Read.POST("/pin", s.handle(s.form(s.pin)))
	r.Read.GET("/sign-in", s.handle(s.signIn))
}

var (
	//go:embed templates
	templateFiles embed.FS
	//go:embed style.css
	style string

	templates = template.Must(template.New("").Funcs(functions).ParseFS(templateFiles, "templates/*.html"))
)

// handle sets the headers that every page has, and shows an error as a page.
func (s *site) handle(page func(*gin.Context) error) gin.HandlerFunc {
	digest := sha256.Sum256([]byte(style))
	policy := "default-src 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(digest[:]) +
		"'; img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
	return func(c *gin.Context) {
		c.Header("Content-Security-Policy", policy)
		c.Header("Referrer-Policy", "same-origin") // with no-referrer, a form's Origin would be null
		c.Header("Cache-Control", "no-store")
		done, err := s.Admit(c)
		if err == nil {
			defer done()
			err = page(c)
		}
		if err == nil {
			return
		}
		failure := endpoint.Failure(c, err)
		c.Status(failure.Status)
		if err := render(c, "error.html", errorPage{s.bareFrame(c, ""), failure, signInLink(returnTo(c))}); err != nil {
			endpoint.Fail(c, err)
		}
	}
}

type errorPage struct {
	frame
	Failure *apierror.Error
	SignIn  string
}

// render sends a page whole or not at all.
func render(c *gin.Context, name string, page any) error {
	var html bytes.Buffer
	if err := templates.ExecuteTemplate(&html, name, page); err != nil {
		return err
	}
	c.Data(c.Writer.Status(), "text/html; charset=utf-8", html.Bytes())
	return nil
}
