package server_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/erasure"
	"github.com/agentvitals/agentvitals/internal/engine"
	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/internal/store"
	"github.com/agentvitals/agentvitals/internal/store/storetest"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server"
	"github.com/agentvitals/agentvitals/server/api"
	"github.com/agentvitals/agentvitals/server/servertest"
)

// These have no repeats, so that compression leaves them to be found in a file.
const goneAgent, gonePerson, goneService = "qzx7vkw3jy", "mfh8dnb2gt", "wjc5rpx9zl"

// twoSteps is a token that is issued to one agent, and accepted from another.
func twoSteps(issuedTo, presentedBy string) string {
	const line = `{"service":"projects-api","agent_id":%q,"method":"DELETE","path":"/x","status":200,%q:"t"}` + "\n"
	return fmt.Sprintf(line, issuedTo, "token_issued") + fmt.Sprintf(line, presentedBy, "confirmation_token")
}

// tablesNaming searches every column of every table, and knows nothing of how erasure goes about it.
func tablesNaming(t *testing.T, db *store.DB, name string) (found []string) {
	t.Helper()
	var tables []string
	if err := db.QueryRow(t.Context(), `SELECT arraySort(groupArray(name)) FROM system.tables
		WHERE database = currentDatabase() AND engine LIKE '%MergeTree'`).Scan(&tables); err != nil {
		t.Fatal(err)
	}
	for _, table := range tables {
		var rows uint64
		if err := db.QueryRow(t.Context(), "SELECT countIf(position(toString(tuple(*)), ?) > 0) FROM "+table+
			" SETTINGS apply_deleted_mask = 0", name).Scan(&rows); err != nil {
			t.Fatal(err)
		}
		if rows > 0 {
			found = append(found, table)
		}
	}
	return found
}

// filesNaming passes over the change log's.
func filesNaming(t *testing.T, db *store.DB, dir, name string) (found []string) {
	t.Helper()
	var changeLog string
	if err := db.QueryRow(t.Context(),
		"SELECT toString(uuid) FROM system.tables WHERE database = currentDatabase() AND name = 'changes'").
		Scan(&changeLog); err != nil {
		t.Fatal(err)
	}
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error { // merges remove files meanwhile
		if data, _ := os.ReadFile(path); bytes.Contains(data, []byte(name)) && !strings.Contains(path, changeLog) {
			found = append(found, path)
		}
		return nil
	})
	return found
}

func TestAnErasureLeavesItsSubjectOnlyInTheChangeLog(t *testing.T) {
	needs.Long(t)
	dir := t.TempDir()
	e := storetest.Engine(t, engine.Options{Dir: dir})
	db := storetest.Open(t, e.Target(store.DefaultDatabase), metrics.Views()...)
	pages := make(chan string, 100)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var body bytes.Buffer
		_, _ = body.ReadFrom(r.Body)
		pages <- body.String()
	}))
	defer receiver.Close()
	s := servertest.Start(t, loopsBegin.AddDate(0, 0, -8), servertest.On(db),
		func(_ testing.TB, o *server.Options) { o.Engine = e }, servertest.Config(fmt.Sprintf(`
reports: {scheduled: true}
receivers: [{name: chat, url: %q, reports: false}]`, receiver.URL)))
	produce := func() {
		if err := s.Server.ProduceReports(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	produce()

	// Two agents loop, and one of them acts for two people. A third presents a token of the one that is to go.
	as := func(principal, log string) string {
		return strings.ReplaceAll(log, `"method"`, `"principal":"`+principal+`","method"`)
	}
	now, lastWeek := loopsBegin.Add(time.Minute), loopsBegin.AddDate(0, 0, -7)
	s.SetNow(now)
	s.Post(deleting(goneAgent, lastWeek, time.Second, 1, 3) +
		deleting(goneAgent, loopsBegin, time.Millisecond, 4, 400) +
		deleting("stays", loopsBegin, time.Millisecond, 1, 400) +
		as(gonePerson, deleting("shared", loopsBegin, time.Millisecond, 1, 5)) +
		as("colleague", deleting("shared", loopsBegin, time.Millisecond, 6, 7)) +
		strings.ReplaceAll(deleting("typo", loopsBegin, time.Millisecond, 1, 400), "projects-api", goneService) +
		twoSteps(goneAgent, "borrower"))
	for _, agent := range []string{goneAgent, "writer"} { // with no dry run, so an alert about the service names them
		line := `{"service":"jobs","agent_id":"` + agent + `","method":"POST","path":"/jobs","status":201}`
		s.Post(strings.Repeat(line+"\n", 30))
	}
	s.JSON(http.MethodPost, "/v1/holds", `{"service":"projects-api","agent_id":"`+goneAgent+`","until":"2h"}`, nil)
	now = now.Add(time.Minute)
	s.Evaluate(now)
	produce()
	s.JSON(http.MethodGet, "/v1/backup", "", nil)
	if len(filesNaming(t, db, dir, goneAgent)) == 0 || !slices.ContainsFunc(openAlertsOf(s, "?service=jobs"),
		func(a alerts.Alert) bool { return a.AgentID == "" && strings.Contains(a.Summary, goneAgent) }) {
		t.Fatalf("the agent is not in a file, or not in another's alert: %+v", openAlertsOf(s, "?service=jobs"))
	}

	var plan erasure.Plan
	s.Get("/v1/erasure?agent_id="+goneAgent, &plan)
	if !slices.Contains(plan.Tables, erasure.TableRows{Table: "requests", Rows: 431}) || plan.Holds != 1 ||
		len(plan.Reports) != 1 || len(plan.Backups) != 1 {
		t.Errorf("the plan is %+v", plan)
	}
	counts, open := s.Totals(), openAlertsOf(s, "")
	for _, subject := range []string{
		`"agent_id":"` + goneAgent, `"principal":"` + gonePerson, `"service":"` + goneService,
	} {
		s.JSON(http.MethodPost, "/v1/erasure", `{"remove_reports":true,`+subject+`"}`, nil)
	}
	needs.Eventually(t, "the erasures have finished", func() bool {
		if err := s.Server.Erase(t.Context()); err != nil {
			t.Fatal(err)
		}
		return strings.Count(s.Do(http.MethodGet, "/v1/changes", "").Body, "erasure_finished") == 3
	})
	s.Evaluate(now.Add(time.Minute))
	s.Restart()
	s.Evaluate(now.Add(2 * time.Minute))

	for _, name := range []string{goneAgent, gonePerson, goneService} {
		if diff := cmp.Diff([]string{"changes"}, tablesNaming(t, db, name)); diff != "" {
			t.Fatalf("the tables that name %s:\n%s", name, diff)
		}
		needs.Eventually(t, "no file names "+name, func() bool { return filesNaming(t, db, dir, name) == nil })
		if strings.Contains(s.Do(http.MethodGet, "/v1/reports/weekly?from=7d", "").Body, name) {
			t.Errorf("a new report names %s", name)
		}
	}
	after, shared := s.Totals(), metrics.AgentKey{Service: "projects-api", AgentID: "shared"}
	for agent, before := range counts {
		if agent.AgentID == goneAgent || agent.Service == goneService || agent == shared {
			continue
		}
		if diff := cmp.Diff(before, after[agent]); diff != "" {
			t.Errorf("the counts of %v changed:\n%s", agent, diff)
		}
	}
	if got := after[shared][metrics.Requests]; got != 2 {
		t.Errorf("the shared agent keeps %d requests, want its other principal's 2", got)
	}
	for _, a := range openAlertsOf(s, "") {
		if !slices.ContainsFunc(open, func(before alerts.Alert) bool { return before.ID == a.ID }) {
			t.Errorf("the erasure raised %s", a.Summary)
		}
	}
	if len(openAlertsOf(s, "?agent_id=stays&rule=runaway_loop")) != 1 {
		t.Error("another agent's alert was lost")
	}
	var holds api.HoldList
	if s.Get("/v1/holds", &holds); len(holds.Holds) > 0 {
		t.Errorf("%+v are in force", holds.Holds)
	}
	resolved := false
	for len(pages) > 0 {
		page := <-pages
		resolved = resolved || (strings.Contains(page, goneAgent) && strings.Contains(page, `"resolution":"erased"`))
	}
	if !resolved {
		t.Error("the receiver was left with an open alert")
	}
}

func TestErasureCoversEveryTable(t *testing.T) {
	s := servertest.Start(t, loopsBegin)
	unsearched := func() []string {
		var plan erasure.Plan
		s.Get("/v1/erasure?agent_id=bot", &plan)
		return plan.Unsearched
	}
	if names := unsearched(); len(names) > 0 {
		t.Errorf("erasure does not know what to do with %v; see erasure/tables.go", names)
	}
	for _, table := range []string{
		"notes (text String)", "pairs (service String, agent_id String, other_agent_id String)",
	} {
		storetest.OnEachShard(t, s.DB, "CREATE TABLE "+table+" ENGINE = MergeTree ORDER BY ()")
	}
	if diff := cmp.Diff([]string{"notes", "pairs.other_agent_id"}, unsearched()); diff != "" {
		t.Error(diff)
	}
}

func TestAnErasureWaitsForTheSpool(t *testing.T) {
	db, line := storetest.BehindProxy(t)
	s := servertest.Start(t, loopsBegin, servertest.On(db))
	s.JSON(http.MethodPost, "/v1/erasure", `{"agent_id":"`+goneAgent+`"}`, nil)
	line.Cut()
	s.Post(deleting(goneAgent, loopsBegin, 0, 1, 5))
	line.Mend()
	needs.Eventually(t, "the erasure has finished", func() bool {
		return s.Server.Erase(t.Context()) == nil &&
			strings.Contains(s.Do(http.MethodGet, "/v1/changes", "").Body, "erasure_finished")
	})
	s.AwaitSpool()
	if totals := s.Totals(); len(totals) > 0 {
		t.Errorf("%v came back from the spool", totals)
	}
}
