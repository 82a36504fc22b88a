package server

import (
	"errors"
	"html/template"
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/agentvitals/agentvitals/internal/apierror"
	"github.com/agentvitals/agentvitals/server/access"
	"github.com/agentvitals/agentvitals/server/config"
	"github.com/agentvitals/agentvitals/server/endpoint"
)

func (s *Server) configureSignIn(file config.File) {
	s.guard.SetSignIn(access.NewSignIn(file.SignIn, s.hashKey, s.options.PublicURL, s.options.Now))
}

// tokenPath asks a browser for a token, where any other page would send it to the provider.
const tokenPath = "/use-token"

func (s *Server) mountSignIn(router gin.IRoutes) {
	router.GET(access.CallbackPath, func(c *gin.Context) {
		if signIn := s.guard.SignIn(); signIn == nil {
			refuse(http.StatusNotFound, "not_found", "sign_in is not configured")(c)
		} else if err := signIn.Finish(c.Writer, c.Request); err != nil {
			s.signInFailed(c, err)
		}
	})
	router.POST("/sign-out", s.require(access.Read), func(c *gin.Context) {
		if signIn := s.guard.SignIn(); signIn != nil {
			signIn.SignOut(c.Writer)
		}
		s.showDoor(c, http.StatusOK, "Signed out", "You may still be signed in at your identity provider.")
	})
	router.GET(tokenPath, s.require(access.Read), func(c *gin.Context) {
		c.Header("Location", "./")
		c.Status(http.StatusSeeOther)
	})
}

// offerSignIn answers a browser that has no session, and reports whether the request was one of those.
func (s *Server) offerSignIn(c *gin.Context) bool {
	signIn := s.guard.SignIn()
	wantsPage := endpoint.FromBrowser(c) && c.GetHeader("Authorization") == ""
	switch {
	case signIn == nil || !wantsPage || c.FullPath() == tokenPath:
		return false
	case c.Request.Method != http.MethodGet: // a form may not lead to another site
		s.showDoor(c, http.StatusUnauthorized, "Your session has ended", "Nothing was changed.")
	default:
		if err := signIn.Start(c.Writer, c.Request); err != nil {
			s.signInFailed(c, err)
		}
	}
	c.Abort()
	return true
}

func (s *Server) signInFailed(c *gin.Context, err error) {
	if _, isForThePerson := errors.AsType[*apierror.Error](err); !isForThePerson {
		_ = c.Error(err) // for the log
		err = apierror.New(http.StatusBadGateway, "provider_unavailable",
			"the identity provider did not answer as it should", "the service's log has the cause")
	}
	failure := endpoint.Failure(c, err)
	s.showDoor(c, failure.Status, "You are not signed in", failure.Message+"; "+failure.SuggestedFix+".")
}

// door is the page for someone who is not signed in, so it shows nothing of the service's.
var door = template.Must(template.New("").Parse(`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>{{.Title}} · agentvitals</title>
<style>
  body { font: 15px/1.5 system-ui, sans-serif; max-width: 30em; margin: 15vh auto; padding: 0 16px; }
  p::first-letter { text-transform: uppercase; }
</style>
<h1>{{.Title}}</h1>
<p>{{.Text}}</p>
<p><a id="again" href="{{.Site}}/">Sign in</a> or <a href="{{.Site}}` + tokenPath + `">use a token</a>.</p>
</html>
`))

func (s *Server) showDoor(c *gin.Context, status int, title, text string) {
	c.Header("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'")
	c.Header("Content-Type", "text/html; charset=utf-8")
	c.Header("Cache-Control", "no-store")
	c.Header("Referrer-Policy", "no-referrer") // the callback's address holds a code
	c.Status(status)
	// It fails only if the browser has gone.
	_ = door.Execute(c.Writer, struct{ Title, Text, Site string }{title, text, s.options.PublicURL.String()})
}
