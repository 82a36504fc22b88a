package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/agentvitals/agentvitals/simulate"
)

type checkCommand struct {
	Requests int     `default:"1000000" help:"Lines in each log."`
	Agents   int     `default:"200" help:"Agents in the fleet."`
	Rate     float64 `default:"100" help:"Requests a second, which decides how long a time the logs cover."`
	Runs     int     `default:"3" help:"Runs of each contender, taken in turn."`
}

// An nginxLog is a way to write requests, and what GoAccess must be told of it.
type nginxLog struct {
	name     string
	write    func(w io.Writer, r *simulate.Request, target string)
	goAccess []string
}

func nginxLogs() []nginxLog {
	return []nginxLog{
		{"JSON", func(w io.Writer, r *simulate.Request, target string) {
			dryRun := map[bool]string{true: "true"}[r.DryRun]
			fmt.Fprintf(w, `{"time_iso8601":%q,"remote_addr":%q,"request_id":%q,"request":"%s %s HTTP/1.1",`+
				`"status":"%d","request_time":"%.3f","http_user_agent":%q,"http_x_agent_id":%q,"http_x_dry_run":%q,`+
				`"http_x_confirmation_token":%q,"http_idempotency_key":%q,"sent_http_x_confirmation_token":%q}`+"\n",
				r.Time.Format("2006-01-02T15:04:05-07:00"), addressOf(r), r.RequestID, r.Method, target,
				cmp.Or(r.Status, 499), r.DurationMS/1000, r.UserAgent, r.AgentID, dryRun,
				r.ConfirmationToken, r.IdempotencyKey, r.TokenIssued)
		}, []string{
			`--log-format={"time_iso8601":"%dT%t+%^","remote_addr":"%h","request":"%r","status":"%s",` +
				`"request_time":"%T","http_user_agent":"%u"}`,
			"--date-format=%Y-%m-%d", "--time-format=%T",
		}},
		{"combined", func(w io.Writer, r *simulate.Request, target string) {
			fmt.Fprintf(w, `%s - - [%s] "%s %s HTTP/1.1" %d 512 "-" "%s/1.0 %s"`+"\n",
				addressOf(r), r.Time.Format("02/Jan/2006:15:04:05 -0700"), r.Method, target, cmp.Or(r.Status, 499),
				r.AgentID, r.UserAgent)
		}, []string{"--log-format=COMBINED"}},
	}
}

// addressOf gives each agent an address of its own.
func addressOf(r *simulate.Request) string {
	var n int
	_, _ = fmt.Sscanf(r.AgentID, "agent-%d", &n)
	return fmt.Sprintf("10.0.%d.%d", n/256, n%256)
}

func (cmd *checkCommand) Run(ctx context.Context, b *bench) error {
	program, err := b.program(ctx, productProgram)
	if err != nil {
		return err
	}
	if _, err := exec.LookPath("goaccess"); err != nil {
		return fmt.Errorf("comparing check needs GoAccess: %w", err)
	}
	path := filepath.Join(b.dir, "access.log")
	defer os.Remove(path)
	var rows [][]string
	for _, log := range nginxLogs() {
		if err := cmd.write(path, log); err != nil {
			return err
		}
		var ours, theirs []time.Duration
		for range cmd.Runs {
			var page agentsPage
			var report struct {
				General struct {
					Valid int `json:"valid_requests"`
				}
			}
			our, ourErr := timeProgram(exec.CommandContext(ctx, program, "check", "--json", path), &page)
			their, theirErr := timeProgram(exec.CommandContext(ctx, "goaccess",
				append(log.goAccess, "--no-progress", "--output=json", path)...), &report)
			if err := errors.Join(ourErr, theirErr, isAll(page.requests(), cmd.Requests, "counted by check"),
				isAll(report.General.Valid, cmd.Requests, "counted by GoAccess")); err != nil {
				return err
			}
			ours, theirs = append(ours, our), append(theirs, their)
		}
		our, their := quantile(ours, 0.5), quantile(theirs, 0.5)
		rows = append(rows, []string{log.name, seconds(our), seconds(their)})
		b.headline("check against GoAccess, "+log.name, times(their.Seconds(), our.Seconds()))
	}
	table([]string{fmt.Sprint(cmd.Requests, " nginx lines"), "check", "GoAccess"}, rows)
	return nil
}

func (cmd *checkCommand) write(path string, log nginxLog) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	out, start, left := bufio.NewWriter(file), time.Date(2026, 6, 1, 0, 0, 0, 0, time.UTC), cmd.Requests
	for r := range simulate.Load(2, cmd.Agents, cmd.Rate, start).Requests(start, start.AddDate(1, 0, 0)) {
		log.write(out, r, strings.TrimSuffix(r.Path+"?"+r.Query, "?"))
		if left--; left == 0 {
			break
		}
	}
	return errors.Join(out.Flush(), file.Close())
}

// timeProgram reads what a program prints as JSON. Its exit code may only say what it found.
func timeProgram(program *exec.Cmd, into any) (time.Duration, error) {
	began := time.Now()
	out, runErr := program.Output()
	took := time.Since(began)
	if err := json.Unmarshal(out, into); err != nil {
		return took, fmt.Errorf("%s: %w", program.Path, errors.Join(runErr, err))
	}
	return took, nil
}
