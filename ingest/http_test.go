package ingest_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server/servertest"
)

var noon = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)

// record returns a line of an agent's log. more is further fields, each with a comma before it.
func record(agent, more string) string {
	return fmt.Sprintf(`{"agent_id":%q,"method":"POST","path":"/jobs","status":200%s}`+"\n", agent, more)
}

const atNoon = `,"time":"2026-03-02T12:00:00Z"`

func zipped(text string) string {
	var packed bytes.Buffer
	zip, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	_, _ = io.WriteString(zip, text)
	zip.Close()
	return packed.String()
}

func wantRequests(t *testing.T, service *servertest.Service, want map[string]uint64) {
	t.Helper()
	got := map[string]uint64{}
	for agent, counts := range service.Totals() {
		got[agent.AgentID] = counts[metrics.Requests]
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("requests by agent are %v, want %v", got, want)
	}
}

func TestBadInputGetsItsCauseAndLosesNothingElse(t *testing.T) {
	service := servertest.Start(t, noon, servertest.Config("limits: {services: 1}"))
	good, lost := record("kept", ""), record("kept", `,"request_id":"never stored"`)
	for _, c := range []struct {
		name, body string
		headers    []string
		status     int
		says       string
	}{
		{
			"a bad line", good + "\n" + `{"agent_id":"kept","method":"GET","path":"/","status":"teapot"}` + "\n" + good,
			nil, 200, `"accepted":2,"rejected":1,"skipped":0,"errors":[{"line":3,"field":"status"`,
		},
		{"a bad line further into a file", good + "{oops\n", []string{"X-First-Line", "100"}, 200, `"line":101`},
		{"a misspelt field", record("kept", `,"dryrun":true`), nil, 200, `dryrun`},
		{"an old record", record("kept", `,"time":"2026-01-01T00:00:00Z"`), nil, 400, "is more than 5w ago"},
		{
			"a record from the future", record("kept", `,"time":"2026-03-02T13:00:01Z"`), nil, 400,
			"is more than 1h ahead",
		},
		{
			"a gateway's line that it cannot mend",
			`{"started_at":1e12,"request":{"method":"GET","uri":"/","headers":{"x-agent-id":"a"}},"response":{"status":200}}`, nil, 200, `"accepted":0,"rejected":1`,
		},
		{
			"a gateway's line with no status", `{"request_method":"GET","request_uri":"/","http_x_agent_id":"a"}`,
			nil, 200, `"warnings":[]`,
		},
		{"one service too many", record("kept", `,"service":"other"`), nil, 400, `limits.services`},
		{"an empty body", "", nil, 200, "the body is empty"},
		{"an access log in an unknown format", `200 "GET / HTTP/1.1" 192.0.2.7` + "\n", nil, 400, "plain-text"},
		{
			"a truncated gzip body", zipped(strings.Repeat(lost, 5000))[:900], []string{"Content-Encoding", "gzip"},
			400, "gzip",
		},
		{
			"a decompression bomb", zipped(lost + strings.Repeat("\n", 40<<20)), []string{"Content-Encoding", "gzip"},
			413, "over the limit of 32 MiB",
		},
		{
			"an unknown compression", lost, []string{"Content-Encoding", "br"}, 415,
			`Content-Encoding \"br\" is not supported`,
		},
	} {
		if reply := service.Do(http.MethodPost, "/v1/requests", c.body, c.headers...); reply.Status != c.status ||
			!strings.Contains(reply.Body, c.says) {
			t.Errorf("%s: %d %s\nwant %d and %s", c.name, reply.Status, reply.Body, c.status, c.says)
		}
	}
	wantRequests(t, service, map[string]uint64{"kept": 4})
	if !strings.Contains(service.Log(), "lines of a post were rejected") {
		t.Error("a shipper's operator would never learn of the rejected lines")
	}
}

func TestAReplyFitsWhatFluentBitReads(t *testing.T) {
	service := servertest.Start(t, noon)
	var rejected, misspelt string
	for i := range 30 {
		key := fmt.Sprintf("%s%d", strings.Repeat("<", 62), i)
		rejected += `{"` + strings.Repeat("k", 64) + `":a b}` + "\n"
		misspelt += record("bot", `,"`+key+`":1`)
	}
	logs := `{"resourceLogs":[{"scopeLogs":[{"logRecords":[{"body":{"stringValue":` + strconv.Quote(misspelt+rejected) +
		`}}]}]}]}`
	for _, post := range [][2]string{
		{"requests", rejected}, {"requests", misspelt}, {"requests", misspelt + rejected}, {"logs", logs},
	} {
		reply := service.Do(http.MethodPost, "/v1/"+post[0], post[1], "Content-Type", "application/json")
		var head strings.Builder
		_ = reply.Header.Write(&head)
		if size := len("HTTP/1.1 400 Bad Request\r\n\r\n") + head.Len() + len(reply.Body); size >= 4096 ||
			len(reply.Body) < 1000 {
			t.Errorf("the reply takes %d bytes: %s", size, reply.Body)
		}
	}
}

func TestLinesThatAreNotStoredAreCountedOnceInTheirHour(t *testing.T) {
	service := servertest.Start(t, noon)
	person := func(method string, hour int) string {
		return fmt.Sprintf(
			`{"time_iso8601":"2026-03-02T%02d:30:00Z","request_method":%q,"request_uri":"/","status":"200","http_x_agent_id":""}`+"\n", hour, method)
	}
	for range 2 {
		service.Post(`st":"cut"}`+"\n"+person("GET", 9)+person("DELETE", 9)+person("GET", 10)+record("bot",
			atNoon+`,"request_id":"r1"`), "X-Service", "api")
	}
	var got string
	if err := service.DB.QueryRow(t.Context(), `
		SELECT toString(arraySort(groupArray((service, toHour(hour), skipped, skipped_writes, rejected)))) FROM unstored_counts`).Scan(&got); err != nil {
		t.Fatal(err)
	}
	if want := "[('api',9,2,1,1),('api',10,1,0,0)]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestConcurrentPostsShareInserts(t *testing.T) {
	service := servertest.Start(t, noon)
	const posts = 200
	var senders sync.WaitGroup
	for range posts {
		senders.Go(func() { service.Post(record("bot", "")) })
	}
	senders.Wait()

	backlog, err := metrics.NewReader(service.DB).Backlog(t.Context())
	if err != nil || backlog.Inserts > posts/2 {
		t.Errorf("%d posts took %d inserts (%v)", posts, backlog.Inserts, err)
	}
	wantRequests(t, service, map[string]uint64{"bot": posts})
}

// stall posts bodies that stop, without ending, after so many KiB each. It returns the first reply, and then ends them.
func stall(url string, sizes ...int) (status int, header http.Header) {
	replies := make(chan *http.Response, len(sizes))
	for _, kib := range sizes {
		rest, end := io.Pipe()
		defer end.Close()
		body := io.MultiReader(strings.NewReader(strings.Repeat(strings.Repeat(" ", 1023)+"\n", kib)), rest)
		go func() {
			if reply, err := http.Post(url+"/v1/requests", "", body); err == nil {
				reply.Body.Close()
				replies <- reply
			}
		}()
	}
	first := <-replies
	return first.StatusCode, first.Header
}

func TestOverloadIsRefusedUntilMemoryIsFree(t *testing.T) {
	service := servertest.Start(t, noon)
	// Five bodies of 27 MiB are more than may be held at once.
	status, header := stall(service.URL, slices.Repeat([]int{27 << 10}, 5)...)
	if status != http.StatusTooManyRequests || header.Get("Retry-After") == "" {
		t.Errorf("got %d, %v", status, header)
	}
	needs.Eventually(t, "there is room again", func() bool {
		return service.Do(http.MethodPost, "/v1/requests", strings.Repeat("\n", 30<<20)).Status == http.StatusOK
	})
}

func TestARefusalDoesNotWaitForTheRestOfTheBody(t *testing.T) {
	service := servertest.Start(t, noon)
	// If it did, this post, which begins earlier, would have timed out by then.
	body, earlier := io.Pipe()
	go func() {
		defer earlier.Close()
		_, _ = io.WriteString(earlier, record("bot", ""))
		if status, _ := stall(service.URL, 32<<10+1); status != http.StatusRequestEntityTooLarge {
			t.Errorf("the large body got %d", status)
		}
	}()
	reply, err := http.Post(service.URL+"/v1/requests", "", body)
	if err != nil {
		t.Fatal(err)
	}
	if reply.Body.Close(); reply.StatusCode != http.StatusOK {
		t.Errorf("the earlier body got %s", reply.Status)
	}
}
