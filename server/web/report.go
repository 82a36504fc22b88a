package web

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/gin-gonic/gin"

	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/reports"
	"github.com/agentvitals/agentvitals/server/endpoint"
)

// mostVendors is how many the report's menu names. The form on /reports takes any.
const mostVendors = 20

// report shows a report with links to the other pages. Its downloads have none.
func (s *site) report(c *gin.Context) error {
	reporter, config := s.Reporter()
	r, err := s.router.Report(c, reporter, config)
	if err != nil {
		return err
	}
	asked := url.Values{}
	for _, name := range []string{"service", "agent_id", "agents", "tz"} {
		asked.Set(name, c.Query(name))
	}
	from, to := stamp(r.From), stamp(r.To)
	page, err := r.Page(reports.Links{
		Menus:   reportMenus(r, asked),
		Agent:   func(agent metrics.AgentKey) string { return agentLink(agent, from, to) },
		Finding: func(f *reports.Finding) []reports.Link { return findingLinks(r, f, asked) },
	})
	if err != nil {
		return err
	}
	c.Header("Content-Security-Policy", endpoint.ReportPolicy)
	c.Data(http.StatusOK, reports.HTML.MediaType(), page)
	return nil
}

// periodLink leads to a report of a period, with further names and values in turn.
func periodLink(path string, asked url.Values, p reports.Period, more ...string) string {
	if p.Name != "" {
		return link(path, asked, append(more, "week", p.Name)...)
	}
	return link(path, asked, append(more, "from", stamp(p.From), "to", stamp(p.To))...)
}

func reportMenus(r *reports.Report, asked url.Values) []reports.Menu {
	to := func(text, url string) reports.Link { return reports.Link{Text: text, URL: url} }
	site := []reports.Link{to("Fleet", "./"), to("Alerts", "alerts"), to("Stored and other reports", "reports")}
	periods := []reports.Link{to("Earlier", periodLink("report", asked, r.Previous()))}
	if !r.InProgress {
		periods = append(periods, to("Later", periodLink("report", asked, r.Next())))
	}
	if r.AgentID != "" {
		periods = append(periods, to("Every agent",
			periodLink("report", asked, r.Period, "agent_id", "", "agents", "")))
	}
	var files, vendors []reports.Link
	for _, format := range reports.Formats() {
		address := periodLink("v1/reports/weekly", asked, r.Period, "format", string(format))
		files = append(files, reports.Link{Text: strings.ToUpper(string(format)), URL: address, Download: true})
	}
	var labels []string
	for i := range r.Agents {
		labels = append(labels, r.Agents[i].Vendor)
	}
	slices.Sort(labels)
	for _, label := range slices.Compact(labels) {
		if label != "" && len(vendors) < mostVendors {
			vendors = append(vendors, to(label, periodLink("report", asked, r.Period, "agents", label)))
		}
	}
	return []reports.Menu{
		{Title: "agentvitals", Links: site}, {Title: "Show", Links: periods},
		{Title: "Download", Links: files}, {Title: "For a vendor", Links: vendors},
	}
}

func findingLinks(r *reports.Report, f *reports.Finding, asked url.Values) (links []reports.Link) {
	add := func(text, url string) { links = append(links, reports.Link{Text: text, URL: url}) }
	if requests := evidenceLink(f.Subject, &f.Flag); requests != "" {
		add("Its requests", requests)
	}
	atItsWorst := agentLink(f.AgentKey, "", stamp(metrics.Window(f.WorstAt, 0).To))
	if f.AgentID == "" {
		add("The service at that time", atItsWorst)
	} else {
		add("The agent at that time", atItsWorst)
	}
	if f.AgentID != "" && r.AgentID == "" {
		add("A page for its maker", periodLink("report", asked, r.Period, "agent_id", f.AgentID))
	}
	add("Runbook", "runbook#"+string(f.Rule))
	return links
}

type reportsPage struct {
	frame
	TimeZone string
	Stored   []reports.Stored
	Pager    pager
}

func (s *site) reports(c *gin.Context) error {
	_, config := s.Reporter()
	page := reportsPage{frame: s.bareFrame(c, "reports"), TimeZone: config.TimeZone}
	if err := s.fill(c, &page.frame, metrics.Filter{}, func() (err error) {
		page.Stored, err = reports.Archive{DB: s.DB}.List(c.Request.Context())
		return err
	}); err != nil {
		return err
	}
	page.Stored, page.Pager = paginate(page.frame, page.Stored)
	return render(c, "reports.html", page)
}
