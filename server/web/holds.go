package web

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/brake"
	"github.com/agentvitals/agentvitals/internal/apierror"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server/endpoint"
)

// holdsShownFor is how long a hold is listed after it has ended.
const holdsShownFor = 30 * day

type holdsPage struct {
	frame
	// About is whom the page is narrowed to. It may be empty in part, or in whole.
	About  rules.Subject
	Status brake.Status
	// Mode is that of the agent that the page is about, or else the general one.
	Mode brake.Mode

	InForce int
	// Holds has those in force first.
	Holds []holdRow
	Pager pager
}

type holdRow struct {
	rules.Hold
	Active bool
	// Before and Refused lead to the requests that it made before the hold, and to those that the hold refused.
	Before, Refused string
}

// Named reports whether the page is about one agent or principal, whom its forms then need not ask for.
func (p holdsPage) Named() bool {
	return p.About.Service != "" && p.About.AgentID+p.About.Principal != ""
}

// Unjudged returns how many requests have passed because a gateway asked wrongly.
func (p holdsPage) Unjudged() uint64 {
	return p.Status.Verdicts["unauthorized"] + p.Status.Verdicts["unreadable"]
}

// Judged returns how many verdicts were given in earnest.
func (p holdsPage) Judged() uint64 {
	return p.Status.Verdicts["allowed"] + p.Status.Verdicts["would_refuse"] + p.Status.Verdicts["refused"]
}

func namedSubject(c *gin.Context) rules.Subject {
	return rules.Subject{AgentKey: metrics.AgentKey(endpoint.Filter(c)), Principal: c.Query("principal")}
}

func (s *site) holds(c *gin.Context) error {
	page := holdsPage{frame: s.bareFrame(c, "holds"), About: namedSubject(c), Status: s.Brake.Status()}
	page.Mode = page.Status.Config.For(page.About.AgentKey).Mode
	var holds []rules.Hold
	if err := s.fill(c, &page.frame, endpoint.Filter(c), func() error {
		log, err := s.Monitor.HoldLog(c.Request.Context())
		if err == nil {
			holds = log.Where(func(h *rules.Hold) bool {
				return h.Concerns(page.About) && page.Now.Sub(h.End()) < holdsShownFor
			})
		}
		return err
	}); err != nil {
		return err
	}
	over := func(h rules.Hold) bool { return !page.Now.Before(h.End()) }
	inForce := slices.DeleteFunc(slices.Clone(holds), over)
	page.InForce = len(inForce)
	holds, page.Pager = paginate(page.frame,
		append(inForce, slices.DeleteFunc(holds, func(h rules.Hold) bool { return !over(h) })...))
	for _, h := range holds {
		page.Holds = append(page.Holds, s.holdRow(h, !over(h)))
	}
	return render(c, "holds.html", page)
}

func (s *site) holdRow(h rules.Hold, active bool) holdRow {
	row := holdRow{Hold: h, Active: active}
	if h.Type == rules.HoldBudget {
		return row
	}
	policy := s.Monitor.Config().PolicyFor(h.AgentKey)
	q := metrics.RequestQuery{Filter: metrics.Filter(h.AgentKey), Only: metrics.DestructiveApplied}
	q.Principal, q.Range = h.Principal, metrics.Window(h.CreatedAt, policy.Windows.Lengths()[1])
	row.Before = queryLink("requests", q)
	if h.Type != rules.HoldObserved {
		q.Only = metrics.BrakeRefusals
		q.Range = metrics.Range{From: h.CreatedAt, To: h.End().Add(time.Second)}.Widen(time.Minute)
		row.Refused = queryLink("requests", q)
	}
	return row
}

// hold holds, or grants a budget to, whom the form's URL names, or else whom its fields do.
func (s *site) hold(c *gin.Context) error {
	order := brake.Order{Subject: namedSubject(c), Until: c.PostForm("for"), Comment: c.PostForm("comment")}
	typed := order.Service == ""
	if typed {
		order.Service, order.AgentID = strings.TrimSpace(c.PostForm("service")), strings.TrimSpace(c.PostForm("name"))
		if c.PostForm("kind") == "principal" {
			order.AgentID, order.Principal = "", order.AgentID
		}
	}
	if text, granting := c.GetPostForm("budget"); granting {
		budget, err := strconv.ParseUint(strings.TrimSpace(text), 10, 64)
		if err != nil {
			return apierror.Invalid("budget", text, "a whole number, such as 5000")
		}
		order.Budget = &budget
		c.Set(outcomeKey, "budget")
	}
	_, err := s.Brake.Add(c.Request.Context(), s.router.Author(c), &order)
	if err != nil || !typed || order.AgentID == "" {
		return err
	}
	known, err := s.reader.Lifetimes(c.Request.Context(), metrics.Filter(order.AgentKey))
	if len(known) == 0 {
		c.Set(outcomeKey, "unknown-held")
	}
	return err
}

func (s *site) release(c *gin.Context) error {
	h, err := s.Brake.Release(c.Request.Context(), s.router.Author(c), c.PostForm("id"), "")
	if h.Type == rules.HoldBudget {
		c.Set(outcomeKey, "budget-ended")
	}
	return err
}
