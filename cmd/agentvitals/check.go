package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/brake"
	"github.com/agentvitals/agentvitals/ingest/format"
	"github.com/agentvitals/agentvitals/ingest/request"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server/config"
)

type checkCommand struct {
	Files   []string `arg:"" name:"file" help:"Logs in any supported format, plain, compressed or archived; - is standard input."`
	JSON    bool     `help:"Print JSON."`
	At      instant  `placeholder:"TIME" help:"Judge as of this RFC 3339 time (default: the last request)."`
	Phase   string   `enum:"auto,exploration,settling,steady" default:"auto" placeholder:"PHASE" help:"Judge every agent as in exploration, settling or steady (default: by its age in the logs)."`
	Service string   `placeholder:"NAME" help:"The API that the logs are of, for records that do not say."`
	Config  string   `placeholder:"FILE" help:"A YAML configuration. Its receivers are not notified."`
	History bool     `help:"Also list every alert that would have fired, and what the brake would have held."`

	FailOn rules.Severity `placeholder:"SEVERITY" help:"Exit with 1 on a flag of at least notice (the default), warning or critical. Given with --history, past alerts count too."`

	identifyFlag
	OpenAPI string `name:"openapi" type:"path" placeholder:"FILE" help:"The API's OpenAPI document."`
}

// An instant is a time on the command line.
type instant time.Time

func (i *instant) UnmarshalText(text []byte) error {
	if (*time.Time)(i).UnmarshalText(text) != nil {
		return fmt.Errorf("%q is not an RFC 3339 time, such as 2026-03-02T12:00:00Z", text)
	}
	return nil
}

func (*checkCommand) Help() string {
	return `Logs of any age go through the service's own pipeline, and nothing is left behind. The exit code is 0 with no flag, 1 with one that is as bad as --fail-on, and 2 if it could not do the job.

Examples:

  agentvitals check access.log
  agentvitals check --phase steady --service projects-api access.log access.log.*.gz
  agentvitals check --history --config stricter.yml last-month.log.gz
  agentvitals check --history --fail-on warning staging.log`
}

// checkResult is what `check --json` prints.
type checkResult struct {
	At       time.Time             `json:"at"`
	Agents   []alerts.Agent        `json:"agents"`
	Flags    []alerts.SubjectFlag  `json:"flags"` // about principals and whole services
	Accepted int                   `json:"accepted"`
	Rejected int                   `json:"rejected"`
	Skipped  int                   `json:"skipped"`
	Alerts   []alerts.Alert        `json:"alerts,omitzero"`
	Holds    []brake.RehearsedHold `json:"holds,omitzero"`
	contractResult
}

func (cmd *checkCommand) Run(ctx context.Context, c *console) error {
	file, err := config.Load(cmd.Config, func(file *config.File) {
		if config.Offline(file); cmd.OpenAPI != "" {
			file.Formats.Amend(cmp.Or(cmd.Service, "*"), func(s *request.ServiceConfig) { s.OpenAPI = cmd.OpenAPI })
		}
	})
	if err != nil {
		return err
	}
	logs, err := loadLogs(ctx, c, file, format.Defaults{Service: cmd.Service, IdentifyBy: cmd.IdentifyBy}, cmd.Files)
	if err != nil {
		return err
	}
	defer logs.Close()
	v, err := cmd.judge(ctx, logs.Monitor(), logs)
	if err != nil {
		return err
	}
	if cmd.JSON {
		err = printJSON(c.stdout, v)
	} else {
		v.print(c.stdout, logs)
	}
	if err = cmp.Or(err, logs.incomplete); err == nil && v.worst(cmd.FailOn != 0) >= max(cmd.FailOn, rules.Notice) {
		return exitCode(1)
	}
	return err
}

func (cmd *checkCommand) judge(
	ctx context.Context, monitor *alerts.Monitor, logs *loadedLogs,
) (v checkResult, err error) {
	v = checkResult{
		At: cmp.Or(time.Time(cmd.At), logs.last).UTC(), Accepted: logs.accepted, Rejected: logs.rejected,
		Skipped: logs.skipped,
	}
	if v.At.Before(logs.first.Truncate(time.Minute)) || v.At.Year() > 2100 {
		return v, fmt.Errorf("--at %s is not a time that these logs can speak of; they start at %s",
			v.At.Format(time.RFC3339), logs.first.Format(time.RFC3339))
	}
	var phase rules.Phase
	if rules.Phase(cmd.Phase) != alerts.Auto {
		phase = rules.Phase(cmd.Phase)
	}
	input := metrics.Range{From: logs.first, To: logs.last.Add(time.Microsecond)}.Widen(time.Minute)
	if v.contractResult, err = readContract(ctx, logs.Reporter().Contract, input); err != nil {
		return v, err
	}
	if v.Agents, v.Flags, err = monitor.Agents(ctx,
		alerts.AgentQuery{Range: input, At: v.At, Phase: phase}); err != nil || !cmd.History {
		return v, err
	}
	history, err := monitor.Backtest(ctx, alerts.BacktestQuery{
		Range: metrics.Range{To: metrics.Window(v.At, 0).To}, Phase: phase,
	})
	v.Alerts = append([]alerts.Alert{}, history...) // "alerts" is there even when it is empty
	if err == nil {
		v.Holds, err = logs.Rehearse(ctx, metrics.Range{From: input.From, To: metrics.Window(v.At, 0).To})
	}
	return v, err
}

// worst returns the highest severity among the flags, and if asked among the past alerts too.
func (v checkResult) worst(withHistory bool) (worst rules.Severity) {
	for i := range v.Agents {
		for _, flag := range v.Agents[i].Flags {
			worst = max(worst, flag.Severity)
		}
	}
	for _, flag := range v.Flags {
		worst = max(worst, flag.Severity)
	}
	for i := 0; withHistory && i < len(v.Alerts); i++ {
		worst = max(worst, v.Alerts[i].Severity)
	}
	return worst
}

func (v checkResult) print(w io.Writer, logs *loadedLogs) {
	var requests int
	for _, a := range v.Agents {
		requests += int(a.Counts[metrics.Requests])
	}
	fmt.Fprintf(w, "%d requests from %s to %s UTC; %d lines rejected, %d skipped (no agent id), %d duplicates.\n",
		requests, logs.first.Format(time.DateTime), logs.last.Format(time.DateTime), v.Rejected,
		v.Skipped, v.Accepted-requests)
	fmt.Fprintf(w, "The numbers cover all of them. Flags are as of %s UTC.\n\n", v.At.Format(time.DateTime))
	printAgents(w, v.Agents, v.Flags)
	v.printContract(w, v.Agents)
	if v.Alerts == nil {
		if v.At.Sub(logs.first) > time.Hour {
			fmt.Fprintln(w, "\nAn incident that was over by then has no flag. To list those too, add --history.")
		}
		return
	}
	fmt.Fprintf(w, "\n%s would have fired.\n", english.Plural(len(v.Alerts), "alert", ""))
	if len(v.Alerts) > 0 {
		fmt.Fprintln(w)
		printAlerts(w, v.Alerts)
	}
	printRehearsal(w, v.Holds)
}
