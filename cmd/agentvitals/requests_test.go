package main

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/server/api"
	"github.com/agentvitals/agentvitals/server/servertest"
)

func TestRequestsAreFilteredAndExportedWhole(t *testing.T) {
	needs.Long(t)
	const deletes = 10_500 // more than an export holds at once
	service := servertest.Start(t, today)
	t.Setenv("AGENTVITALS_SERVER", service.URL)
	var log strings.Builder
	add := func(ago time.Duration, fields string) {
		fmt.Fprintf(&log, `{"time":%d,"agent_id":"bot",%s}`+"\n", today.Add(-ago).Unix(), fields)
	}
	for i := range deletes {
		add(time.Duration(i/7)*time.Second, fmt.Sprintf(`"method":"DELETE","path":"/projects/%d","status":204`, i))
	}
	add(20*time.Hour, `"operation":"=cmd|calc","target":"@SUM(A1);+1","outcome":"failed","principal":"-ann"`)
	add(5*time.Hour+time.Second, `"method":"PUT","path":"/a","status":503`)
	add(5*time.Hour, `"method":"PUT","path":"/a","status":502`)
	service.Post(log.String())
	service.Refresh()
	rows := func(args ...string) [][]string {
		t.Helper()
		printed := agentvitals(t, append([]string{"requests", "--format", "csv"}, args...)...).want(0).stdout
		rows, err := csv.NewReader(strings.NewReader(printed)).ReadAll()
		if err != nil || rows[0][5] != "target" {
			t.Fatalf("%v in %.200s", err, printed)
		}
		return rows[1:]
	}

	for _, filter := range []string{"--only=destructive_applied", "--operation=DELETE /projects/{id}"} {
		var targets []string
		all := rows("--all", filter)
		for _, row := range all {
			targets = append(targets, row[5])
		}
		if slices.Sort(targets); len(all) != deletes || len(slices.Compact(targets)) != deletes {
			t.Errorf("%s gives %d rows, or some twice", filter, len(all))
		}
	}
	for filter, want := range map[string]int{
		"--limit=7": 7, "--status=5xx": 2, "--status=503": 1, "--outcome=failed": 1, "--target=/projects/9": 1,
		"--status=5xx --only=retries": 1, "--principal=nobody": 0,
	} {
		if got := rows(strings.Fields(filter)...); len(got) != want {
			t.Errorf("%s gives %.500v, want %d rows", filter, got, want)
		}
	}
	if cells := rows("--principal=-ann")[0][3:6]; !slices.Equal(cells,
		[]string{"'-ann", "'=cmd|calc", "'@SUM(A1);'+1"}) {
		t.Errorf("a spreadsheet would get %q", cells)
	}

	var page api.RequestsPage
	printed := agentvitals(t, "requests", "--all", "--format", "json").want(0).stdout
	if err := json.Unmarshal([]byte(printed), &page); err != nil || len(page.Requests) != deletes+3 {
		t.Errorf("the JSON holds %d requests: %v", len(page.Requests), err)
	}
	agentvitals(t, "requests", "--all", "--status", "bad").want(2, "such as 5xx")
}
