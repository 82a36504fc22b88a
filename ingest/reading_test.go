package ingest_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/internal/store/storetest"
	"github.com/agentvitals/agentvitals/server/config"
	"github.com/agentvitals/agentvitals/server/servertest"
)

func reconfigure(t *testing.T, service *servertest.Service, yaml string) {
	t.Helper()
	if err := service.Server.Reload(func() (config.File, error) {
		return config.Parse("test.yml", []byte(yaml), func(*config.File) {})
	}); err != nil {
		t.Fatal(err)
	}
}

// wantStored compares the values that an expression has over the stored requests, each with how many have it.
// It reads every version of a row, as counting does.
func wantStored(t *testing.T, service *servertest.Service, expression, want string) {
	t.Helper()
	var got string
	if err := service.DB.QueryRow(t.Context(), fmt.Sprintf(`
		SELECT arrayStringConcat(arraySort(groupArray(concat(value, ': ', toString(n)))), ', ')
		FROM (SELECT toString(%s) AS value, uniqExact(identity, reading) AS n FROM requests GROUP BY value)`,
		expression)).Scan(&got); err != nil || got != want {
		t.Errorf("%s: got %s, want %s (%v)", expression, got, want, err)
	}
}

// gatewayLog returns 20 deletes as nginx logs them. keys has the time, and a %d for the request's number.
func gatewayLog(keys string) (log string) {
	for i := range 20 {
		log += fmt.Sprintf(`{"request_method":"DELETE","request_uri":"/p/%d?preview=1","status":"204",`+
			`"http_x_agent_id":"sdk","http_x_bot":"bot-%d","http_x_trace":"t%d",%s}`+"\n", i, i%2, i, fmt.Sprintf(keys,
			i))
	}
	return log
}

func TestALogThatIsSentAgainReplacesItsFirstReading(t *testing.T) {
	needs.Long(t)
	for name, keys := range map[string]string{
		"with ids":      `"msec":"1772452700.250","request_id":"r%d"`,
		"with none":     `"time_iso8601":"2026-03-02T11:59:%02dZ"`,
		"with no zones": `"time_iso8601":"2026-03-02T11:59:%02d","request_id":"r"`,
	} {
		t.Run(name, func(t *testing.T) {
			service, log := servertest.Start(t, noon), gatewayLog(keys)
			service.Post(record("bystander", `,"time":1772452700.250,"request_id":"r1"`))
			for _, step := range []struct{ config, agentsAndDryRuns string }{
				{"", "sdk false: 20"},
				{`services: {"*": {parameters: {dry_run: preview}}}`, "sdk true: 20"},
				{`services: {"*": {headers: {agent_id: X-Bot}}}`, "bot-0 false: 10, bot-1 false: 10"},
				{
					`{services: {"*": {headers: {agent_id: X-Bot}}}, aliases: [{agent_id: "bot-*", as: bot}]}`,
					"bot false: 20",
				},
				{`time_zone: Asia/Seoul`, "sdk false: 20"},
				{"", "sdk false: 20"},
				{`services: {"*": {headers: {request_id: X-Trace}}}`, "sdk false: 20"},
				{"", "sdk false: 20"},
			} {
				reconfigure(t, service, step.config)
				service.Post(log)
				service.Post(log)
				service.Refresh()
				wantStored(t, service,
					"if(agent_id = 'bystander', 'a bystander', concat(agent_id, ' ', toString(is_dry_run)))",
					"a bystander: 1, "+step.agentsAndDryRuns)
			}
			wantRequests(t, service, map[string]uint64{"bystander": 1, "sdk": 20})
		})
	}
}

func TestAShippedLogThatIsThenSentAsAFileIsReplacedToo(t *testing.T) {
	service, log := servertest.Start(t, noon), gatewayLog(`"time_iso8601":"2026-03-02T11:59:%02dZ"`)
	service.Post(log[:len(log)/2])
	service.Post(log[strings.LastIndexByte(log[:len(log)/2], '\n')+1:])
	reconfigure(t, service, `{services: {"*": {headers: {agent_id: X-Bot}}}, aliases: [{agent_id: "bot-*", as: bot}]}`)
	sendLogs(t, service, log, log)
	wantStored(t, service, "concat(agent_id, ' for ', sent_agent_id)", "bot for bot-0: 10, bot for bot-1: 10")
}

// storeAsTheFirstRelease stores the requests of gatewayLog with the columns of that release, and identities that no
// line gives.
func storeAsTheFirstRelease(t *testing.T, service *servertest.Service, requestID string) {
	t.Helper()
	if err := service.DB.Exec(t.Context(), `
		INSERT INTO requests (service, agent_id, time, identity, method, path, route, status, request_id, is_write, is_destructive)
		SELECT 'default', 'sdk', {time:DateTime64(6, 'UTC')}, rand64(), 'DELETE', concat('/p/', toString(number)), '/p/{id}', 204, `+
		requestID+`, true, true FROM numbers(21)`, clickhouse.Named("time", time.Unix(1772452700, 0))); err != nil {
		t.Fatal(err)
	}
}

func TestWhatTheFirstReleaseStoredIsReplacedUnderAnyConfiguration(t *testing.T) {
	needs.Long(t)
	for name, tc := range map[string]struct{ storedID, keys, config, want string }{
		"ids":    {"concat('r', toString(number))", `"request_id":"r%d"`, "", "sdk: 21"},
		"one id": {"'r'", `"request_id":"r","n":%d`, "", "sdk: 21"},
		"another agent header": {
			"concat('r', toString(number))", `"request_id":"r%d"`, `services: {"*": {headers: {agent_id: X-Bot}}}`,
			"bot-0: 10, bot-1: 10, sdk: 1",
		},
		"an id header no more": {"concat('t', toString(number))", `"n":%d`, "", "sdk: 21"},
		"no ids, and an alias": {"''", `"n":%d`, `aliases: [{agent_id: sdk, as: bot}]`, "bot: 20, sdk: 1"},
		"other requests":       {"concat('other', toString(number))", `"request_id":"r%d"`, "", "sdk: 41"},
	} {
		t.Run(name, func(t *testing.T) {
			service := servertest.Start(t, noon, servertest.Config(tc.config))
			storeAsTheFirstRelease(t, service, tc.storedID)
			for range 2 {
				service.Post(gatewayLog(`"msec":"1772452700",` + tc.keys))
				wantStored(t, service, "agent_id", tc.want)
			}
		})
	}
}

func TestLinesThatAReadingSkippedAreNoLongerCountedAsSkipped(t *testing.T) {
	service := servertest.Start(t, noon, servertest.Config(`services: {"*": {headers: {agent_id: X-Misspelt}}}`))
	for _, want := range []string{"(20,20)", "(0,0)"} {
		sendLogs(t, service, gatewayLog(`"msec":"1772452700.250","request_id":"r%d"`))
		var got string
		if err := service.DB.QueryRow(t.Context(),
			"SELECT toString((sum(skipped), sum(skipped_destructive))) FROM unstored_lines FINAL").
			Scan(&got); err != nil || got != want {
			t.Errorf("the skipped lines and destructive ones are %s, want %s (%v)", got, want, err)
		}
		reconfigure(t, service, "")
	}
}

func TestEqualLinesOnBothSidesOfAReloadAreTwoRequests(t *testing.T) {
	service := servertest.Start(t, noon)
	service.Post(strings.Repeat(record("bot", atNoon), 2))
	reconfigure(t, service, `aliases: [{agent_id: "other-*", as: other}]`)
	service.Post(strings.Repeat(record("bot", atNoon), 3))
	wantRequests(t, service, map[string]uint64{"bot": 5})
}

func TestARemovalThatKeepsFailingIsReportedAndHoldsNothingUp(t *testing.T) {
	needs.Long(t)
	service, log := servertest.Start(t, noon), gatewayLog(`"msec":"1772452700.250","request_id":"r%d"`)
	service.Post(log)
	storetest.OnEachShard(t, service.DB,
		"ALTER TABLE requests MODIFY SETTING deduplicate_merge_projection_mode = 'drop'")
	storetest.OnEachShard(t, service.DB,
		"ALTER TABLE requests ADD PROJECTION forbids_deletes (SELECT path ORDER BY path)")
	reconfigure(t, service, `aliases: [{agent_id: sdk, as: bot}]`)
	service.Post(log)
	service.Post(record("later", ""))
	needs.Eventually(t, "the later post is stored", func() bool { return len(service.Totals()) == 3 })
	if problems := fmt.Sprint(service.Server.Health().Problems()); !strings.Contains(problems, "may count twice") {
		t.Errorf("the board says %s", problems)
	}
}
