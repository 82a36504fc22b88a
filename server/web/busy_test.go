package web_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/server/servertest"
)

func TestAVeryBusyAgentsPageSaysThatItRetellsOnlyItsLastHours(t *testing.T) {
	needs.Long(t)
	s := servertest.Start(t, noon)
	began := noon.Add(-6 * time.Hour).Unix()
	// 36,000 reads an hour, and a write in doubt among the first.
	for _, statement := range []string{
		`INSERT INTO requests (service, agent_id, time, identity, method, path, status, is_write)
		SELECT 'api', 'bot', toDateTime64(%d, 6) + toIntervalMillisecond(100 * number), number + 1,
			if(number = 5, 'POST', 'GET'), concat('/x/', number), if(number = 5, 502, 200), number = 5
		FROM numbers(216000)`,
		`INSERT INTO marks (id, state, services, agent_ids, firsts, lasts)
		SELECT generateUUIDv4(), 'written', ['api'], ['bot'], [%d], [%[1]d + 6 * 3600]`,
	} {
		if err := s.DB.Exec(t.Context(), fmt.Sprintf(statement, began)); err != nil {
			t.Fatal(err)
		}
	}
	s.Refresh()

	for to, isCut := range map[time.Time]bool{noon: true, noon.Add(-4 * time.Hour): false} {
		page := s.Do(http.MethodGet, "/agent?service=api&agent_id=bot&to="+to.Format(time.RFC3339), "").Body
		saysSo := strings.Contains(page, "covers only its requests since") && strings.Contains(page, "All, as JSON")
		if saysSo != isCut || strings.Contains(page, "Read the resource back first") == isCut {
			t.Errorf("up to %s, it says that it is cut: %t\n%s", to, saysSo, page)
		}
	}
}
