package notify

import (
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/internal/secret"
	"github.com/agentvitals/agentvitals/internal/store/storetest"
)

// BenchmarkEnqueue queues ten new alerts on top of 90 days in which 3,000 open alerts repeated every 4 hours.
func BenchmarkEnqueue(b *testing.B) {
	db := storetest.New(b)
	if err := db.Exec(b.Context(), `
		INSERT INTO outbox (id, position, created_at, receiver, type, status, alert_ids, sequences, kinds, severities)
		SELECT toString(number), number, toDateTime64('2025-03-03 12:00:00', 6, 'UTC') - number * 48, 'ops', 'webhook', 'delivered',
		       arrayMap(i -> hex(MD5(toString(number * 10 + i))), range(10)), range(10), arrayWithConstant(10, 'repeated'), arrayWithConstant(10, 'warning')
		FROM numbers(162000)`); err != nil {
		b.Fatal(err)
	}
	config := DefaultConfig()
	// never sent to: the outbox does not run
	config.Receivers = []Receiver{{Name: "ops", URL: secret.New("http://127.0.0.1")}}
	outbox := NewOutbox(config, Options{DB: db, Now: func() time.Time { return noon }, Log: slog.Default()})
	for round := 0; b.Loop(); round++ {
		notifications := outage(10)
		for i := range notifications {
			notifications[i].AlertID += fmt.Sprint("/", round)
		}
		if err := outbox.Enqueue(b.Context(), notifications); err != nil {
			b.Fatal(err)
		}
	}
}
