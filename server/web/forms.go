package web

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/prometheus/common/model"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/internal/apierror"
	"github.com/agentvitals/agentvitals/internal/pattern"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server/access"
	"github.com/agentvitals/agentvitals/server/endpoint"
)

const (
	formBytes      = 64 << 10
	longestSilence = 366 * day
)

// outcomes are what the page after a form can say. Its URL holds only the key, so a link cannot put words there.
var outcomes = map[string]string{
	"silence":   "The silence is set. Alerts that it covers are still tracked, and nobody is notified.",
	"unsilence": "The silence has ended.",
	"pin":       "The phase is saved. Alerts follow at the next evaluation.",
}

// form lets an admin make a change, and then leads back to the page that it was made on.
func (s *site) form(change func(*gin.Context) error) func(*gin.Context) error {
	return func(c *gin.Context) error {
		if !isAdmin(c) {
			return notAdmin(http.StatusForbidden)
		}
		c.Request.Body = http.MaxBytesReader(c.Writer, c.Request.Body, formBytes)
		if c.Request.ParseForm() != nil {
			return apierror.New(http.StatusBadRequest, "invalid_body", "the form cannot be read, or is over 64 KiB", "go back and send it again")
		}
		if err := change(c); err != nil {
			return err
		}
		redirect(c, returnLink(returnTo(c), strings.TrimPrefix(c.FullPath(), "/")))
		return nil
	}
}

func isAdmin(c *gin.Context) bool { return endpoint.Caller(c).Can(access.Admin) }

func notAdmin(status int) error {
	return apierror.New(status, "missing_scope", "your token can read, but changes need the admin scope",
		"sign in with an admin token as the password, or ask someone who has one")
}

// signIn has the browser ask for another token, which it would not do while the first still reads.
func (s *site) signIn(c *gin.Context) error {
	if !isAdmin(c) {
		c.Header("WWW-Authenticate", s.Challenge)
		return notAdmin(http.StatusUnauthorized)
	}
	redirect(c, returnLink(returnTo(c), ""))
	return nil
}

func signInLink(agent metrics.AgentKey) string {
	return link("sign-in", nil, "service", agent.Service, "agent_id", agent.AgentID)
}

// returnTo is the agent from whose page a form came. A form names it in its URL.
func returnTo(c *gin.Context) metrics.AgentKey { return metrics.AgentKey(endpoint.Filter(c)) }

func returnLink(agent metrics.AgentKey, done string) string {
	if agent.AgentID == "" {
		return link("alerts", nil, "tab", "silences", "done", done)
	}
	return link("agent", nil, "service", agent.Service, "agent_id", agent.AgentID, "done", done)
}

// redirect keeps the link relative, which http.Redirect would not.
func redirect(c *gin.Context, link string) {
	c.Header("Location", link)
	c.Status(http.StatusSeeOther)
}

// scopeOf returns exactly the agent of the form's page, even if its id holds a star, or else the patterns typed in.
func scopeOf(c *gin.Context) (alerts.Scope, error) {
	if agent := returnTo(c); agent.Service != "" && agent.AgentID != "" {
		return alerts.Scope{Service: pattern.Quote(agent.Service), AgentID: pattern.Quote(agent.AgentID)}, nil
	}
	scope := alerts.Scope{Service: strings.TrimSpace(c.PostForm("service")), AgentID: strings.TrimSpace(c.PostForm("agent_id"))}
	if scope == (alerts.Scope{}) && c.PostForm("rule") == "" {
		return scope, apierror.New(http.StatusBadRequest, "invalid_parameter", "the form names no service, agent or rule",
			"go back and fill one in; to mean every agent, give * as the agent")
	}
	return scope, nil
}

func (s *site) silence(c *gin.Context) error {
	scope, err := scopeOf(c)
	if err != nil {
		return err
	}
	rule := c.PostForm("rule")
	if rule != "" && !slices.Contains(rules.Names(), rules.Name(rule)) {
		return apierror.Invalid("rule", rule, "one of those on the form")
	}
	length, err := model.ParseDuration(c.PostForm("for"))
	if err != nil || length <= 0 || time.Duration(length) > longestSilence {
		return apierror.Invalid("for", c.PostForm("for"), "a duration of up to a year, such as 2h or 7d")
	}
	by := s.router.Author(c)
	_, err = s.Monitor.CreateSilence(c.Request.Context(), by,
		alerts.Silence{Scope: scope, Rule: rule, Until: by.At.Add(time.Duration(length)), Comment: c.PostForm("comment")})
	return err
}

func (s *site) unsilence(c *gin.Context) error {
	_, err := s.Monitor.EndSilence(c.Request.Context(), s.router.Author(c), c.PostForm("id"), "")
	if errors.Is(err, alerts.ErrNoSuchSilence) {
		return apierror.New(http.StatusNotFound, "silence_not_found", "there is no such silence", "go back and reload the page")
	}
	return err
}

func (s *site) pin(c *gin.Context) error {
	scope, err := scopeOf(c)
	if err != nil {
		return err
	}
	phase := rules.Phase(c.PostForm("phase"))
	if !slices.Contains(append(rules.Phases(), alerts.Auto), phase) {
		return apierror.Invalid("phase", string(phase), "one of those on the form")
	}
	_, err = s.Monitor.Pin(c.Request.Context(), s.router.Author(c), alerts.Pin{Scope: scope, Phase: phase}, c.PostForm("comment"))
	return err
}
