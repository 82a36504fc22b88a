package web

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/prometheus/common/model"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/internal/apierror"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server/access"
	"github.com/agentvitals/agentvitals/server/endpoint"
)

const (
	formBytes      = 64 << 10
	longestSilence = 366 * day
	// doubleClick is how soon after a silence an equal one is taken for the same.
	doubleClick    = time.Minute
	changeTime     = 30 * time.Second
	agentsKnownFor = 35 * day
)

// outcomes are what the page after a form can say. Its URL holds only the key, so a link cannot put words there.
var outcomes = map[string]string{
	"silence":      "The silence is set. Alerts that it covers are still tracked, and nobody is notified.",
	"unsilence":    "The silence has ended.",
	"pin":          "The phase is saved. Alerts follow at the next evaluation.",
	"acknowledge":  "The alert is acknowledged. It is announced again only if it gets worse, and when it resolves.",
	"hold":         "It is held. Its destructive requests are refused wherever a verdict is asked for.",
	"release":      "It is released, with a fresh budget.",
	"budget":       "The budget is granted.",
	"budget-ended": "The budget has ended.",
}

// doubts are outcomes that need a second look.
var doubts = map[string]string{
	"unknown-agent": "The silence is set, but it matches no agent that has called in 35 days. " +
		"Names are case-sensitive; if one is misspelt, end the silence and set another.",
	"still-pinned": "The agent is still pinned, by a wider pattern or by the configuration. " +
		"Pin it to another phase here, or remove the pin that is listed below.",
	"unknown-held": "That is saved, but no such agent has made a request. " +
		"Names are case-sensitive; if one is misspelt, end it below and try again.",
	"no-such-alert": "There is no such alert. It may have been a test, or be past retention.",
}

// outcomeKey holds the outcome of a form that has more than one.
const outcomeKey = "agentvitals.outcome"

// form lets an admin make a change, and then leads back to the page that it was made on.
func (s *site) form(change func(*gin.Context) error) func(*gin.Context) error {
	return func(c *gin.Context) error {
		if !isAdmin(c) {
			return notAdmin(http.StatusForbidden)
		}
		if err := readForm(c); err != nil {
			return err
		}
		// A second click ends the first one's request, whose change must not be left in doubt.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(c.Request.Context()), changeTime)
		defer cancel()
		c.Request = c.Request.WithContext(ctx)
		if err := change(c); err != nil {
			return err
		}
		redirect(c, backLink(c, cmp.Or(c.GetString(outcomeKey), strings.TrimPrefix(c.FullPath(), "/"))))
		return nil
	}
}

func readForm(c *gin.Context) error {
	c.Request.Body = http.MaxBytesReader(c.Writer, c.Request.Body, formBytes)
	if c.Request.ParseForm() != nil {
		return apierror.New(http.StatusBadRequest, "invalid_body", "the form cannot be read, or is over 64 KiB",
			"go back and send it again")
	}
	return nil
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
	redirect(c, backLink(c, ""))
	return nil
}

var pagePath = regexp.MustCompile(`^([a-z]+|\./)$`)

// backLink leads to the page in the parameter back, and never to another site.
func backLink(c *gin.Context, done string) string {
	path, query, _ := strings.Cut(c.Query("back"), "?")
	parameters, err := url.ParseQuery(query)
	if err != nil || !pagePath.MatchString(path) {
		return link("./", nil, "done", done)
	}
	return link(path, parameters, "done", done)
}

// redirect keeps the link relative, which http.Redirect would not.
func redirect(c *gin.Context, link string) {
	c.Header("Location", link)
	c.Status(http.StatusSeeOther)
}

// scopeOf returns exactly whom the form's URL names, or else the patterns typed in.
func scopeOf(c *gin.Context) (alerts.Scope, error) {
	if named := metrics.AgentKey(endpoint.Filter(c)); named.Service != "" {
		return alerts.ExactScope(named), nil
	}
	scope := alerts.Scope{
		Service: strings.TrimSpace(c.PostForm("service")), AgentID: strings.TrimSpace(c.PostForm("agent_id")),
	}
	if scope == (alerts.Scope{}) && c.PostForm("rule") == "" {
		return scope, apierror.New(http.StatusBadRequest, "invalid_parameter",
			"the form names no service, agent or rule",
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
	if err := checkRule(rules.Name(rule)); err != nil {
		return err
	}
	length, err := model.ParseDuration(c.PostForm("for"))
	if err != nil || length <= 0 || time.Duration(length) > longestSilence {
		return apierror.Invalid("for", c.PostForm("for"), "a duration of up to a year, such as 2h or 7d")
	}
	if c.Query("service") == "" {
		if err := s.doubtScope(c, scope); err != nil {
			return err
		}
	}

	s.silencing.Lock()
	defer s.silencing.Unlock()
	ctx, by := c.Request.Context(), s.router.Author(c)
	wanted := alerts.Silence{Scope: scope, Rule: rule, Comment: c.PostForm("comment")}
	wanted.Until = by.At.Add(time.Duration(length))
	active, err := s.Monitor.ActiveSilences(ctx, by.At)
	if err != nil || slices.ContainsFunc(active, func(other alerts.Silence) bool {
		return other.Scope == scope && other.Rule == rule && other.Comment == wanted.Comment &&
			other.CreatedBy == by.By && wanted.Until.Sub(other.Until).Abs() < doubleClick
	}) {
		return err
	}
	_, err = s.Monitor.CreateSilence(ctx, by, wanted)
	return err
}

// doubtScope notes if typed patterns match nobody. The silence stands, since it may be for an agent that is yet to
// come.
func (s *site) doubtScope(c *gin.Context, scope alerts.Scope) error {
	if scope == (alerts.Scope{}) {
		return nil
	}
	known, err := s.reader.AgentsSeen(c.Request.Context(), metrics.Filter{}, s.router.Now().Add(-agentsKnownFor))
	if !slices.ContainsFunc(known, scope.Matches) {
		c.Set(outcomeKey, "unknown-agent")
	}
	return err
}

func (s *site) acknowledge(c *gin.Context) error {
	_, err := s.router.Acknowledge(c, s.Monitor, c.PostForm("id"), c.PostForm("comment"))
	return err
}

func (s *site) unsilence(c *gin.Context) error {
	_, err := s.Monitor.EndSilence(c.Request.Context(), s.router.Author(c), c.PostForm("id"), "")
	if errors.Is(err, alerts.ErrNoSuchSilence) {
		return apierror.New(http.StatusNotFound, "silence_not_found", "there is no such silence",
			"go back and reload the page")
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
	ctx, pin := c.Request.Context(), alerts.Pin{Scope: scope, Phase: phase}
	if _, err = s.Monitor.Pin(ctx, s.router.Author(c), pin, c.PostForm("comment")); err != nil || phase != alerts.Auto {
		return err
	}
	left, err := s.pinsOf(ctx, metrics.AgentKey(endpoint.Filter(c)))
	if len(left) > 0 {
		c.Set(outcomeKey, "still-pinned")
	}
	return err
}
