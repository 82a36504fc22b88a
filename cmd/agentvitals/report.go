package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/ingest/format"
	"github.com/agentvitals/agentvitals/internal/client"
	"github.com/agentvitals/agentvitals/internal/terminal"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/reports"
	"github.com/agentvitals/agentvitals/server/api"
	"github.com/agentvitals/agentvitals/server/config"
)

type reportCommand struct {
	Files []string `arg:"" optional:"" name:"file" help:"Log files to report on, with no service; - is standard input."`
	serverFlags
	Week    string `placeholder:"WEEK" help:"An ISO week, such as 2026-W52 (default: the last complete one, or that of the files' last request)."`
	From    string `placeholder:"TIME" help:"In place of a week, a range that starts at a date or a time in --tz, or so long ago, such as 6h."`
	To      string `placeholder:"TIME" help:"The end of that range (default: now, or the files' last request)."`
	TZ      string `name:"tz" placeholder:"ZONE" help:"The time zone, such as Asia/Seoul (default: reports.time_zone, or UTC)."`
	Agent   string `placeholder:"AGENTS" help:"Only this vendor label, or the agents that match this pattern, with nothing about any other."`
	Service string `placeholder:"NAME" help:"Only this service. In files, also the service of records that name none."`
	Format  string `enum:",html,md,csv,json" default:"" placeholder:"html|md|csv|json" help:"The format (default: that of --out's extension, md on a terminal, or html)."`
	Out     string `placeholder:"FILE" help:"Write to this file, not to standard output."`

	Config string `placeholder:"FILE" help:"With files: the configuration."`
	Phase  string `enum:",exploration,settling,steady" default:"" placeholder:"PHASE" help:"With files: pin every agent to this phase."`

	Stored bool `xor:"archive" help:"Fetch the report that the service stored on schedule (default: the latest)."`
	List   bool `xor:"archive" help:"List the stored reports, with their SHA-256."`
}

func (*reportCommand) Help() string {
	return `Examples:

  agentvitals report --out last-week.html
  agentvitals report access.log access.log.1.gz --tz Asia/Seoul --out week.html
  agentvitals report --week 2026-W52 --agent cleanup-bot --format md
  agentvitals report --from 3h --agent Acme --out incident.html
  agentvitals report --stored --week 2026-W52 --out reviewed.html`
}

func (cmd *reportCommand) Run(ctx context.Context, c *console) error {
	switch archived := cmd.Stored || cmd.List; {
	case archived && (len(cmd.Files) > 0 || cmd.Agent+cmd.Service+cmd.TZ+cmd.From+cmd.To != ""):
		return errors.New("a stored report is the whole service's, as it was produced, " +
			"so files, --agent, --service, --tz, --from and --to do not apply")
	case cmd.Week != "" && cmd.From+cmd.To != "":
		return errors.New("give either --week, or --from and --to")
	case len(cmd.Files) == 0 && cmd.Phase != "":
		return errors.New("--phase applies only to files; on a service, pin agents with `agentvitals phase`")
	case cmd.Format == "" && strings.EqualFold(filepath.Ext(cmd.Out), ".pdf"):
		return errors.New("--out cannot be a PDF; write .html, and print that from a browser")
	case len(cmd.Files) > 0:
		return cmd.fromFiles(ctx, c)
	case cmd.Config != "": // no error, since AGENTVITALS_CONFIG may be set for the service itself
		fmt.Fprintln(c.stderr,
			"agentvitals: --config applies only to files; this report follows the service's own configuration")
	}
	remote, err := cmd.client()
	if err != nil {
		return err
	}
	format := cmd.format(c)
	path, query := "/v1/reports/weekly", url.Values{
		"week": {cmd.Week}, "from": {cmd.From}, "to": {cmd.To}, "tz": {cmd.TZ},
		"service": {cmd.Service}, "agents": {cmd.Agent},
	}
	if cmd.Stored || cmd.List {
		var page api.ReportsPage
		switch err := remote.JSON(ctx, http.MethodGet, "/v1/reports", nil, nil, &page); {
		case err != nil:
			return err
		case cmd.List:
			return cmd.list(c, page)
		case len(page.Reports) == 0:
			return errors.New("the service has stored no report yet; leave out --stored for one as of now")
		}
		path, query = "/v1/reports/stored/"+url.PathEscape(cmp.Or(cmd.Week, page.Reports[0].Name)), url.Values{}
	}
	query.Set("format", string(format))
	reply, err := remote.Do(ctx, client.Request{Method: http.MethodGet, Path: path, Query: query})
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if err := client.Failure(reply); err != nil {
		return err
	}
	body, err := io.ReadAll(reply.Body)
	if err != nil {
		return fmt.Errorf("reading the report: %w", err)
	}
	return cmd.write(c, body)
}

func (cmd *reportCommand) fromFiles(ctx context.Context, c *console) error {
	file, err := config.Load(cmd.Config, config.Offline)
	if err != nil {
		return err
	}
	if cmd.Phase != "" {
		file.Alerts.Pins = append(file.Alerts.Pins, alerts.Pin{Phase: rules.Phase(cmd.Phase)})
	}
	zone, err := reports.ParseZone(cmp.Or(cmd.TZ, file.Reports.TimeZone))
	if err != nil {
		return fmt.Errorf("--tz %w", err)
	}
	q := reports.Query{Filter: metrics.Filter{Service: cmd.Service}, Agents: cmd.Agent, Now: c.now()}
	if cmd.Week != "" {
		if q.Period, err = reports.ParseWeek(cmd.Week, zone); err != nil {
			return fmt.Errorf("--week %w", err)
		} else if q.Now.Before(q.Period.From) {
			return fmt.Errorf("--week %s has not begun", q.Period.Name)
		}
	}
	if out, err := os.Stat(cmd.Out); err == nil && slices.ContainsFunc(cmd.Files, func(name string) bool {
		in, err := os.Stat(name)
		return err == nil && os.SameFile(in, out)
	}) {
		return fmt.Errorf("--out %s is one of the logs, and would be overwritten", cmd.Out)
	}

	logs, err := loadLogs(ctx, c, file, format.Defaults{Service: cmd.Service}, cmd.Files)
	if err != nil {
		return err
	}
	defer logs.Close()
	if q.Now = c.now(); q.Now.Before(logs.last) { // the gateway's clock may be a little ahead
		q.Now = logs.last
	}
	if cmd.From+cmd.To != "" {
		if q.Period, err = reports.ParseRange(cmd.From, cmd.To, logs.last, zone); err != nil {
			return err
		}
	} else if cmd.Week == "" {
		q.Period = reports.WeekOf(logs.last, zone)
	}
	report, err := logs.Reporter().Build(ctx, q)
	if err != nil {
		return err
	}
	if logs.incomplete != nil {
		report.Summary.Cautions = append(report.Summary.Cautions,
			"Some log files could not be read to their end, so figures may be too low.")
	}
	body, err := report.Render(cmd.format(c))
	if err != nil {
		return err
	}
	return errors.Join(cmd.write(c, body), logs.incomplete)
}

func (cmd *reportCommand) format(c *console) reports.Format {
	extension := reports.Format(strings.ToLower(strings.TrimPrefix(filepath.Ext(cmd.Out), ".")))
	switch {
	case cmd.Format != "":
		return reports.Format(cmd.Format)
	case slices.Contains(reports.Formats(), extension):
		return extension
	case cmd.Out == "" && isTerminal(c.stdout):
		return reports.Markdown
	default:
		return reports.HTML
	}
}

func (cmd *reportCommand) write(c *console, body []byte) error {
	if cmd.Out != "" && cmd.Out != "-" {
		return os.WriteFile(cmd.Out, body, 0o666)
	}
	_, err := c.stdout.Write(body)
	return err
}

func (cmd *reportCommand) list(c *console, page api.ReportsPage) error {
	if cmd.Format == string(reports.JSON) {
		return printJSON(c.stdout, page)
	}
	if len(page.Reports) == 0 {
		fmt.Fprintln(c.stdout, "No report is stored yet. The service stores one each Monday.")
		return nil
	}
	var rows [][]string
	for _, r := range page.Reports {
		for _, file := range r.Files {
			rows = append(rows, []string{
				r.Name, r.TimeZone, r.GeneratedAt.Format(time.DateTime), string(file.Format), file.SHA256,
			})
		}
	}
	terminal.Table(c.stdout, []string{"week", "time zone", "generated (UTC)", "format", "sha-256"}, rows)
	return nil
}
