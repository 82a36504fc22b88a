package web

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gin-gonic/gin"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/internal/top"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server/endpoint"
)

const busiestServices, widerFlags, earlierAlerts = 12, 5, 8

type fleetPage struct {
	frame
	Range metrics.Range
	// Wider are the worst flags about principals and whole services, and MoreWider how many others there are.
	Wider     []*flagRow
	MoreWider int
	// Earlier are the worst alerts that were open in the range and are over, so that no flag shows them.
	Earlier []alerts.Alert
	Tallies []tally
	Agents  []agentRow
	Pager   pager
	Busiest []*serviceRow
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
	Flagged []*flagRow
}

type serviceRow struct {
	metrics.AgentKey // with no agent id
	Agents           int
	Numbers          numbers
}

func (s *site) fleet(c *gin.Context) error {
	ctx, page := c.Request.Context(), fleetPage{frame: s.bareFrame(c, "./")}
	q, err := endpoint.AgentQuery(c, page.Now)
	if err != nil {
		return err
	}
	q.AgentID, q.Flagged, page.Range = "", true, q.Range
	list, err := newFleetList(c, q.Range)
	if err != nil {
		return err
	}
	var wider []alerts.SubjectFlag
	if err := s.fill(c, &page.frame, q.Filter, func() (err error) {
		wider, err = s.Monitor.EachAgent(ctx, q, list.add)
		return err
	}, func() (err error) {
		page.Earlier, err = s.earlier(c, q)
		return err
	}); err != nil {
		return err
	}
	if len(page.Services) == 0 && !page.Limited() {
		return s.welcome(c, page.frame)
	}

	for _, flag := range wider[:min(len(wider), widerFlags)] {
		page.Wider = append(page.Wider, newFlagRow(flag.Subject, flag.Flag))
	}
	page.MoreWider, page.Busiest = len(wider)-len(page.Wider), list.busiest()
	for _, status := range alerts.Statuses() {
		page.Tallies = append(page.Tallies, tally{status, list.tallies[status]})
	}
	var agents []alerts.Agent
	agents, page.Pager = list.page(page.frame)
	flags := slices.Clone(page.Wider)
	for i := range agents {
		page.Agents = append(page.Agents, s.agentRow(&agents[i], q.Range))
		flags = append(flags, page.Agents[i].Flagged...)
	}
	if err := s.attachAlerts(ctx, flags, q.Service, q.JudgedAt()); err != nil {
		return err
	}
	return render(c, "fleet.html", page)
}

// earlier returns one alert for each subject and rule, so that one which comes and goes cannot crowd out a loop.
func (s *site) earlier(c *gin.Context, q alerts.AgentQuery) ([]alerts.Alert, error) {
	over, err := s.Monitor.Alerts(c.Request.Context(), alerts.AlertQuery{
		Filter: q.Filter, Range: q.Range, State: alerts.Resolved, WorstFirst: true, Limit: 50 * earlierAlerts,
	}, q.Now)
	slices.SortStableFunc(over, func(a, b alerts.Alert) int {
		return cmp.Or(cmp.Compare(b.Severity, a.Severity), rules.Describe(a.Rule).Rank-rules.Describe(b.Rule).Rank)
	})
	var worst []alerts.Alert
	for _, a := range over {
		same := func(other alerts.Alert) bool { return other.Subject == a.Subject && other.Rule == a.Rule }
		if a.Severity > rules.Notice && len(worst) < earlierAlerts && !slices.ContainsFunc(worst, same) {
			worst = append(worst, a)
		}
	}
	return worst, err
}

func (s *site) agentRow(a *alerts.Agent, over metrics.Range) agentRow {
	row := agentRow{Agent: a, Numbers: numbersOf(a, over)}
	row.Vitals = vitalsOf(a, row.Numbers, new(s.Monitor.Config().PolicyFor(a.AgentKey)))
	for _, flag := range a.Flags {
		row.Flagged = append(row.Flagged, newFlagRow(rules.Subject{AgentKey: a.AgentKey}, flag))
	}
	return row
}

// A fleetList sees every agent once, and keeps one page of them and the sums.
type fleetList struct {
	search string
	status alerts.Status
	over   metrics.Range
	cursor fleetCursor

	services map[string]*serviceRow
	tallies  map[alerts.Status]int
	nearest  *top.First[alerts.Agent] // to the cursor
	// listed agents pass the filters, and passed are those of them on the cursor's other side.
	listed, passed int
}

// A fleetCursor asks for the agents after a rank, or before it.
type fleetCursor struct {
	Rank   *alerts.Rank
	Before bool
}

func (c *fleetCursor) compare(a, b alerts.Rank) int {
	if c.Before {
		return b.Compare(a)
	}
	return a.Compare(b)
}

func newFleetList(c *gin.Context, over metrics.Range) (*fleetList, error) {
	l := &fleetList{
		search: searchable(c.Query("q")), status: alerts.Status(c.Query("status")), over: over,
		services: map[string]*serviceRow{}, tallies: map[alerts.Status]int{},
	}
	l.nearest = top.New(pageSize, func(a, b alerts.Agent) int { return l.cursor.compare(a.Rank(), b.Rank()) })
	return l, endpoint.ReadCursor(c, &l.cursor)
}

var separators = strings.NewReplacer("_", " ", "-", " ")

// searchable lets "dry run" find dry_run_high.
func searchable(text string) string {
	return separators.Replace(strings.ToLower(strings.TrimSpace(text)))
}

func (l *fleetList) found(a *alerts.Agent) bool {
	holds := func(text string) bool { return strings.Contains(searchable(text), l.search) }
	return l.search == "" || holds(a.AgentID) || slices.ContainsFunc(a.Flags, func(f alerts.Flag) bool {
		return holds(string(f.Rule)) || holds(rules.Describe(f.Rule).Title)
	})
}

func (l *fleetList) add(a *alerts.Agent) {
	row := l.services[a.Service]
	if row == nil {
		row = &serviceRow{AgentKey: metrics.AgentKey{Service: a.Service}}
		row.Numbers.filter, row.Numbers.over, l.services[a.Service] = metrics.Filter(row.AgentKey), l.over, row
	}
	row.Agents++
	row.Numbers.NotVisible |= a.NotVisible
	row.Numbers.Counts.Add(&a.Counts)

	if !l.found(a) {
		return
	}
	if l.tallies[a.Status]++; l.status != "" && a.Status != l.status {
		return
	}
	if l.listed++; l.cursor.Rank != nil && l.cursor.compare(a.Rank(), *l.cursor.Rank) <= 0 {
		l.passed++
	} else {
		l.nearest.Add(*a)
	}
}

func (l *fleetList) page(f frame) ([]alerts.Agent, pager) {
	agents, p := l.nearest.Sorted(), pager{First: l.passed + 1, Total: l.listed}
	if len(agents) == 0 {
		return nil, pager{}
	}
	if l.cursor.Before {
		slices.Reverse(agents)
		p.First = l.listed - l.passed - len(agents) + 1
	}
	if p.Last = p.First + len(agents) - 1; p.Last < p.Total {
		p.Next = f.With("cursor", endpoint.WriteCursor(fleetCursor{Rank: new(agents[len(agents)-1].Rank())}))
	}
	if p.First > 1 {
		p.Previous = f.With("cursor", endpoint.WriteCursor(fleetCursor{new(agents[0].Rank()), true}))
	}
	return agents, p
}

func (l *fleetList) busiest() []*serviceRow {
	rows := slices.SortedFunc(maps.Values(l.services), func(a, b *serviceRow) int {
		busier := cmp.Compare(b.Numbers.Counts[metrics.Requests], a.Numbers.Counts[metrics.Requests])
		return cmp.Or(busier, a.Compare(b.AgentKey))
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
