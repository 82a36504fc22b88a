package ingest_test

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/ingest/send"
	"github.com/agentvitals/agentvitals/internal/client"
	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/server/servertest"
)

const justAfterNoon = `,"time":"2026-03-02T12:00:00.250Z"`

// at returns the field for a time so many whole seconds before noon.
func at(secondsBefore int) string {
	return fmt.Sprintf(`,"time":%q`, noon.Add(-time.Duration(secondsBefore)*time.Second).Format(time.RFC3339))
}

// numbered returns the lines from up to to of a log with no ids and whole seconds, perSecond of them in each.
func numbered(agent string, from, to, perSecond int) string {
	var log strings.Builder
	for i := from; i < to; i++ {
		log.WriteString(record(agent, at(1000-i/perSecond)))
	}
	return log.String()
}

func sendLogs(t *testing.T, service *servertest.Service, logs ...string) {
	t.Helper()
	c, err := client.New(service.URL, "")
	if err != nil {
		t.Fatal(err)
	}
	for _, log := range logs {
		sender := &send.Sender{Client: c, Messages: io.Discard}
		if err := sender.Stream(t.Context(), "access.log", strings.NewReader(log)); err != nil {
			t.Fatal(err)
		}
	}
}

func TestWhatIsPostedTwice(t *testing.T) {
	needs.Long(t)
	service := servertest.Start(t, noon)
	withID := record("with an id", justAfterNoon+`,"request_id":"r1","body_bytes":12`)
	for range 2 {
		service.Post(withID + withID)
		service.Post(zipped(withID), "Content-Encoding", "gzip")
		service.Post(`{"log":` + fmt.Sprintf("%q",
			strings.NewReplacer(`:200`, `: "200"`, `:12`, `:12.0`, "POST", "post").Replace(withID)) + `}`)
		service.Post(record("reuses its id", justAfterNoon+`,"request_id":"r1","idempotency_key":"a"`))
		service.Post(record("reuses its id",
			justAfterNoon+`,"request_id":"r1","request_headers":{"Idempotency-Key":"b"}`))
		service.Post(strings.Repeat(record("a timed body", atNoon), 400))
		service.Post(zipped(strings.Repeat(record("a timed body", atNoon), 400)), "Content-Encoding", "gzip")
		service.Post(strings.Repeat(record("two bodies", atNoon), 2))
		service.Post(strings.Repeat(record("two bodies", atNoon), 3))
		service.Post(record("alone in whole seconds", atNoon))
		service.Post(record("alone in milliseconds", `,"time":"2026-03-02T12:00:00.000Z"`))
		service.Post(strings.Repeat(record("with no time", `,"request_id":"r1"`), 2), "Idempotency-Key", "file-1")
		service.Post(strings.Repeat(record("with a position", atNoon), 3), "Idempotency-Key", "file-2")
		service.Post(strings.Repeat(record("with a position", atNoon), 2), "Idempotency-Key", "file-2", "X-First-Line",
			"3")
	}
	wantRequests(t, service, map[string]uint64{
		"with an id": 1, "reuses its id": 2, "a timed body": 400, "two bodies": 5, "alone in whole seconds": 2,
		"alone in milliseconds": 1, "with no time": 4, "with a position": 4,
	})
}

func TestRetriesUnderOneRequestIDInWholeSecondsAllCount(t *testing.T) {
	needs.Long(t)
	service := servertest.Start(t, noon)
	retries := func(agent, more string) (log string) {
		for second := range 10 {
			log += strings.Repeat(record(agent, at(second)+`,"request_id":"r1"`+more), 30)
		}
		return log
	}
	inSeveralBatches := retries("sent", `,"query":"`+strings.Repeat("x", 30<<10)+`"`)
	for range 2 {
		service.Post(retries("posted", ""))
		sendLogs(t, service, retries("posted", ""), inSeveralBatches)
	}
	service.Post(inSeveralBatches)
	wantRequests(t, service, map[string]uint64{"posted": 300, "sent": 300})
}

func TestAFileThatOverlapsAnEarlierOneAddsOnlyWhatIsNew(t *testing.T) {
	needs.Long(t)
	service := servertest.Start(t, noon)
	sendLogs(t, service, numbered("tail", 0, 50, 1), numbered("tail", 10, 50, 1), numbered("tail", 10, 50, 1))
	sendLogs(t, service, numbered("later", 0, 32, 5), numbered("later", 13, 50, 5), numbered("later", 13, 50, 5))
	sendLogs(t, service, numbered("earlier", 13, 50, 5), numbered("earlier", 0, 32, 5), numbered("earlier", 0, 50, 5))
	sendLogs(t, service, numbered("by one line", 0, 25, 1), numbered("by one line", 24, 50, 1))
	sendLogs(t, service, numbered("joined", 0, 20, 1), numbered("joined", 20, 40, 1), numbered("joined", 0, 50, 1))
	sendLogs(t, service,
		numbered("mended", 0, 3, 1)+"{oops\n"+numbered("mended", 4, 50, 1), numbered("mended", 0, 50, 1))

	service.Post(numbered("shipped", 0, 22, 5))
	service.Post(numbered("shipped", 22, 40, 5))
	sendLogs(t, service, numbered("shipped", 0, 50, 5))

	var whole, filtered string
	for i := range 50 {
		line := record("filtered", fmt.Sprintf(`,"time":%d.5`, noon.Unix()-int64(i)))
		if whole += line; i%3 == 0 {
			filtered += line
		}
	}
	sendLogs(t, service, filtered, whole)

	wantRequests(t, service, map[string]uint64{
		"tail": 50, "later": 50, "earlier": 50, "by one line": 50, "joined": 50, "mended": 50, "shipped": 50,
		"filtered": 50,
	})
}

func TestTwoServersFilesAreKeptApart(t *testing.T) {
	needs.Long(t)
	service := servertest.Start(t, noon)
	message := func(text string) string { return `{"level":"info","msg":"` + text + `"}` + "\n" }
	for _, server := range []string{"a", "b"} {
		own := message("started " + server)
		sendLogs(t, service,
			message("banner")+own+numbered("begin alike", 0, 10, 1),
			strings.Repeat(message("configuring"), 20)+own+numbered("under a loop", 0, 400, 400),
			own+numbered("with their own first lines", 0, 400, 400),
			message("banner")+strings.ReplaceAll(numbered("with other keys", 0, 10, 1), "}", `,"host":"`+server+`"}`))
	}
	sendLogs(t, service, message("a")+numbered("sharing a loop", 0, 60, 2),
		message("b")+numbered("sharing a loop", 0, 90, 3))
	wantRequests(t, service, map[string]uint64{
		"begin alike": 20, "under a loop": 800, "with their own first lines": 800, "with other keys": 20,
		"sharing a loop": 150,
	})
}
