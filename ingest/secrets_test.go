package ingest_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/server/servertest"
)

func TestATokenIsMaskedInALaterRequestsPathEvenAfterARestart(t *testing.T) {
	const token = "5b1f0c52-0000-4000-8000-000000000001" // which looks like any id
	service := servertest.Start(t, noon)
	pathOfARead := func(requestID string) (path string) {
		service.Post(record("bot", fmt.Sprintf(`,"method":"GET","path":"/pending/%s","request_id":%q`, token,
			requestID)))
		if err := service.DB.QueryRow(t.Context(), "SELECT path FROM requests WHERE request_id = ?", requestID).
			Scan(&path); err != nil {
			t.Fatal(err)
		}
		return path
	}
	service.Post(record("bot", atNoon+`,"token_issued":"`+token+`"`))
	masked := pathOfARead("first")
	if strings.Contains(masked, token) {
		t.Errorf("stored %s", masked)
	}
	service.Restart()
	reads := 0
	needs.Eventually(t, "the token is recalled", func() bool {
		reads++
		return pathOfARead(fmt.Sprint(reads)) == masked
	})
}
