package web

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server/endpoint"
)

const busiestServices = 12

type fleetPage struct {
	frame
	Range   metrics.Range
	Tallies []tally
	Agents  []agentRow
	Pager   pager
	Busiest []serviceRow
}

// A tally is how many agents have a status.
type tally struct {
	Status alerts.Status
	Agents int
}

type agentRow struct {
	*alerts.Agent
	Numbers numbers
	Vitals  vitals
	Flagged []flagRow
}

type flagRow struct {
	alerts.Flag
	Link string
	// Alert is the flag's open alert. There is none for a past range, or before the next evaluation.
	Alert    *alerts.Alert
	Evidence requestTable
}

type serviceRow struct {
	metrics.AgentKey // with no agent id
	Agents           int
	Numbers          numbers
}

func (s *site) fleet(c *gin.Context) error {
	page := fleetPage{frame: s.bareFrame(c, "./")}
	q, err := agentQuery(c, page.Now)
	if err != nil {
		return err
	}
	q.AgentID, page.Range = "", q.Range
	var agents []alerts.Agent
	if err := s.fill(c, &page.frame, q.Filter, func() (err error) {
		agents, _, err = s.Monitor.Agents(c.Request.Context(), q)
		return err
	}); err != nil {
		return err
	}
	if len(page.Services) == 0 {
		return s.welcome(c, page.frame)
	}
	page.Busiest = servicesOf(agents, q.Range)

	search := strings.ToLower(strings.TrimSpace(c.Query("q")))
	agents = slices.DeleteFunc(agents, func(a alerts.Agent) bool {
		return !strings.Contains(strings.ToLower(a.AgentID), search) &&
			!slices.ContainsFunc(a.Flags, func(f alerts.Flag) bool { return string(f.Rule) == search })
	})
	tallies := map[alerts.Status]int{}
	for i := range agents {
		tallies[agents[i].Status]++
	}
	for _, status := range alerts.Statuses() {
		page.Tallies = append(page.Tallies, tally{status, tallies[status]})
	}
	if status := alerts.Status(c.Query("status")); status != "" {
		agents = slices.DeleteFunc(agents, func(a alerts.Agent) bool { return a.Status != status })
	}
	agents, page.Pager = paginate(page.frame, agents)
	for i := range agents {
		page.Agents = append(page.Agents, s.agentRow(&agents[i], q, page.frame))
	}
	return render(c, "fleet.html", page)
}

// agentQuery is api.AgentQuery with the time of judging always filled in, since flags' links need it.
func agentQuery(c *gin.Context, now time.Time) (alerts.AgentQuery, error) {
	q, err := endpoint.AgentQuery(c, now)
	q.At = q.JudgedAt()
	return q, err
}

func (s *site) agentRow(a *alerts.Agent, q alerts.AgentQuery, f frame) agentRow {
	row := agentRow{Agent: a, Numbers: numbersOf(a, q.Range)}
	row.Vitals = vitalsOf(a, row.Numbers, new(s.Monitor.Config().PolicyFor(a.AgentKey)))
	for _, flag := range a.Flags {
		flagged := flagRow{Flag: flag, Link: flagLink(a.AgentKey, flag, q.At)}
		for i := range f.Open {
			if alert := &f.Open[i]; alert.AgentKey == a.AgentKey && alert.Rule == flag.Rule && !alert.FiredAt.After(q.At) {
				flagged.Alert = alert
			}
		}
		row.Flagged = append(row.Flagged, flagged)
	}
	return row
}

// servicesOf sums agents by service, and returns the busiest.
func servicesOf(agents []alerts.Agent, over metrics.Range) (rows []serviceRow) {
	places := map[string]int{}
	for i := range agents {
		a := &agents[i]
		if _, ok := places[a.Service]; !ok {
			places[a.Service] = len(rows)
			rows = append(rows, serviceRow{AgentKey: metrics.AgentKey{Service: a.Service},
				Numbers: numbers{filter: metrics.Filter{Service: a.Service}, over: over}})
		}
		row := &rows[places[a.Service]]
		row.Agents++
		row.Numbers.NotVisible |= a.NotVisible
		row.Numbers.Counts.Add(&a.Counts)
	}
	slices.SortFunc(rows, func(a, b serviceRow) int {
		return cmp.Or(cmp.Compare(b.Numbers.Counts[metrics.Requests], a.Numbers.Counts[metrics.Requests]), a.Compare(b.AgentKey))
	})
	return rows[:min(len(rows), busiestServices)]
}

// welcomePage stands in for the fleet until a request has been counted.
type welcomePage struct {
	frame
	URL       string
	HasTokens bool
	// Skipped and Rejected are lines that arrived and were of no use.
	Skipped, Rejected uint64
}

func (s *site) welcome(c *gin.Context, f frame) error {
	page := welcomePage{frame: f, URL: s.PublicURL.String(), HasTokens: s.HasTokens()}
	if err := s.DB.QueryRow(c.Request.Context(), "SELECT sum(skipped), sum(rejected) FROM unstored_lines FINAL").
		Scan(&page.Skipped, &page.Rejected); err != nil {
		return fmt.Errorf("counting the lines that were not stored: %w", err)
	}
	return render(c, "welcome.html", page)
}
