package server_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/internal/store/storetest"
	"github.com/agentvitals/agentvitals/server/servertest"
)

// ClickHouse can skip data that starts in the last second before a bound, as
// package store explains. The last second of a week is that of every shorter range too.
func TestTheLastSecondOfAWeekCountsLikeAnyOther(t *testing.T) {
	needs.Long(t)
	const week = "from=2026-03-09T00:00:00Z&to=2026-03-16T00:00:00Z"
	// Each question, and something that its answer must hold.
	questions := map[string]string{
		"/v1/agents?" + week:                           `"tokens_misused":1`,
		"/v1/requests?" + week:                         `"request_id":"borrowed"`,
		"/v1/retries?agent_id=bot&" + week:             `"request_id":"again"`,
		"/v1/unresolved?" + week:                       `"request_id":"lost"`,
		"/v1/alerts?" + week:                           `"rule":"token_misuse"`,
		"/v1/changes?" + week:                          `"comment":"known"`,
		"/v1/reports/weekly?week=2026-W11&format=json": `"bob"`,
	}
	idsAndSeconds := regexp.MustCompile(`"(id|silence_id)": ?"[^"]*"|23:59:\d\d`)

	answersAt := func(second string) map[string]string {
		at := func(tenths int) time.Time {
			start, err := time.Parse(time.RFC3339, "2026-03-15T"+second+"Z")
			if err != nil {
				t.Fatal(err)
			}
			return start.Add(time.Duration(tenths) * 100 * time.Millisecond)
		}
		s := servertest.Start(t, at(8))
		request := func(tenths int, agent, id, fields string) string {
			return fmt.Sprintf(`{"time":%q,"agent_id":%q,"request_id":%q,%s}`+"\n", at(tenths).Format(time.RFC3339Nano),
				agent, id, fields)
		}
		s.Post(request(2, "borrower", "borrowed",
			`"method":"DELETE","path":"/x","status":200,"confirmation_token":"t"`) +
			request(3, "bot", "first",
				`"method":"POST","path":"/a","status":502,"idempotency_key":"k","body_hash":"1","principal":"ann"`) +
			request(4, "bot", "again",
				`"method":"POST","path":"/a","status":201,"idempotency_key":"k","body_hash":"1","principal":"ann"`) +
			request(5, "bot", "other",
				`"method":"POST","path":"/b","status":201,"idempotency_key":"k","body_hash":"2","principal":"bob"`) +
			request(6, "bot", "lost", `"method":"POST","path":"/c","status":504`))
		s.Refresh()
		s.Post(request(1, "owner", "issued", `"method":"DELETE","path":"/x","status":202,"token_issued":"t"`))
		s.Evaluate(at(8))
		for range 2 {
			s.JSON("POST", "/v1/silences", `{"agent_id":"bot","until":"2026-03-16T01:00:00Z","comment":"known"}`, nil)
		}
		// A merge adds the statistics by which any column can rule data out.
		storetest.OnEachShard(t, s.DB, "OPTIMIZE TABLE changes FINAL")

		s.SetNow(time.Date(2026, 3, 16, 12, 0, 0, 0, time.UTC))
		answers := map[string]string{}
		for question, telling := range questions {
			answer := s.Do("GET", question, "").Body
			if !strings.Contains(answer, telling) {
				t.Errorf("at %s, %s lacks %s: %.300s", second, question, telling, answer)
			}
			answers[question] = idsAndSeconds.ReplaceAllString(answer, "…")
		}
		return answers
	}
	if diff := cmp.Diff(answersAt("23:59:30"), answersAt("23:59:59")); diff != "" {
		t.Error(diff)
	}
}
