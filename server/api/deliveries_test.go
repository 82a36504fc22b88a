package api_test

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/google/go-cmp/cmp"

	"github.com/agentvitals/agentvitals/alerts/notify"
	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/internal/secret"
	"github.com/agentvitals/agentvitals/internal/store/storetest"
	"github.com/agentvitals/agentvitals/server/api"
	"github.com/agentvitals/agentvitals/server/endpoint"
)

// One instance delivers. Another, as with --no-evaluate, only answers.
func TestDeliveriesAreListedByAnyInstance(t *testing.T) {
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/picky" {
			w.WriteHeader(http.StatusBadRequest)
		}
	}))
	defer receiver.Close()
	config := notify.DefaultConfig()
	config.Receivers = []notify.Receiver{
		{Name: "ops", URL: secret.New(receiver.URL)},
		{Name: "picky", URL: secret.New(receiver.URL + "/picky"), Service: "billing"},
	}
	db, queued := storetest.New(t), time.Date(2025, 3, 3, 12, 0, 0, 0, time.UTC)
	later := func() time.Time { return queued.AddDate(0, 0, 3) }
	var passed atomic.Int64
	sender := notify.NewOutbox(config, notify.Options{
		DB: db, Second: time.Millisecond, Log: slog.New(slog.DiscardHandler),
		Now: func() time.Time { return queued.Add(time.Duration(passed.Load())) },
	})
	router := gin.New()
	api.MountDeliveries(endpoint.Router{Read: router, Admin: router, Now: later}, db)
	get := func(query string) *httptest.ResponseRecorder {
		reply := httptest.NewRecorder()
		router.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/v1/deliveries?"+query, nil))
		return reply
	}
	// list follows the pages, and gives each delivery as "RECEIVER ALERT STATUS".
	list := func(query string) (deliveries []string) {
		for cursor := new(""); cursor != nil; {
			var page api.DeliveriesPage
			if reply := get(query + "&cursor=" + *cursor); json.Unmarshal(reply.Body.Bytes(), &page) != nil ||
				page.Deliveries == nil {
				t.Fatalf("%s: %s", query, reply.Body)
			}
			for _, d := range page.Deliveries {
				deliveries = append(deliveries, d.Receiver+" "+d.AlertIDs[0]+" "+d.Status)
			}
			cursor = page.Next
		}
		return deliveries
	}

	for _, service := range []string{"billing", "search"} {
		notice := notify.Notification{
			AlertID: service + "-1", Sequence: 1, Kind: notify.Fired, FiredAt: queued,
			Subject: notify.Subject{Service: service}, Severity: "warning",
		}
		if err := sender.Enqueue(t.Context(), []notify.Notification{notice}); err != nil {
			t.Fatal(err)
		}
	}
	if pending := list("status=pending"); len(pending) != 3 {
		t.Errorf("pending before any is sent: %q", pending)
	}
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { _ = sender.Run(ctx) })
	needs.Eventually(t, "nothing is pending", func() bool {
		passed.Add(int64(time.Hour))
		return list("status=pending") == nil
	})
	stop()
	running.Wait()

	all := []string{"ops search-1 delivered", "picky billing-1 failed", "ops billing-1 delivered"}
	for query, want := range map[string][]string{
		"": all, "limit=1": all, "from=4d": all, "from=2d": nil, "to=4d": nil,
		"status=failed": all[1:2], "receiver=picky": all[1:2], "service=billing": all[1:], "alert_id=search-1": all[:1],
		"service=o'clock%5C": nil,
	} {
		if diff := cmp.Diff(want, list(query)); diff != "" {
			t.Errorf("?%s: -want +got:\n%s", query, diff)
		}
	}
	for _, name := range []string{"status", "cursor", "limit", "from"} {
		if reply := get(name + "=wrong"); reply.Code != http.StatusBadRequest ||
			!strings.Contains(reply.Body.String(), "give "+name) {
			t.Errorf("?%s=wrong: %d %s", name, reply.Code, reply.Body)
		}
	}
}
