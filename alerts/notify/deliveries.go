package notify

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/agentvitals/agentvitals/internal/store"
)

// Delivery is how one message to one receiver has fared.
type Delivery struct {
	ID        string    `json:"id"` // also its webhook-id
	Receiver  string    `json:"receiver"`
	Type      string    `json:"type"`
	Title     string    `json:"title"`
	AlertIDs  []string  `json:"alert_ids"`
	CreatedAt time.Time `json:"created_at"`

	Status        string     `json:"status"` // one of Statuses
	Attempts      int        `json:"attempts"`
	LastAttemptAt *time.Time `json:"last_attempt_at"`
	HTTPStatus    int        `json:"http_status"` // of the last attempt; 0 without an answer
	Error         string     `json:"error"`
}

// Statuses returns those that a delivery can have.
func Statuses() []string { return []string{Pending, Delivered, Failed, Silenced} }

// DeliveryQuery selects deliveries. An empty filter matches all.
type DeliveryQuery struct {
	From, To time.Time // when they were queued; To is left out
	Status   string
	Receiver string
	Service  string // of any of its alerts
	AlertID  string
	Limit    int    // 1,000 if 0
	Cursor   uint64 // the next of the page before
}

//go:embed sql/deliveries.sql
var deliveriesSQL string

// Deliveries returns a page of deliveries, newest first, and the next page's cursor, which is 0 after the last.
func Deliveries(ctx context.Context, db *store.DB, q DeliveryQuery) (page []Delivery, next uint64, err error) {
	statuses, limit := Statuses(), cmp.Or(q.Limit, 1000)
	if q.Status != "" {
		statuses = []string{q.Status}
	}
	var rows []message
	if err := db.Select(ctx, &rows, deliveriesSQL,
		clickhouse.Named("from", q.From.UnixMicro()), clickhouse.Named("to", q.To.UnixMicro()),
		clickhouse.Named("statuses", statuses), clickhouse.Named("receiver", q.Receiver),
		clickhouse.Named("service", q.Service), clickhouse.Named("alert", q.AlertID),
		clickhouse.Named("before", q.Cursor), clickhouse.Named("limit", limit+1)); err != nil {
		return nil, 0, fmt.Errorf("listing deliveries: %w", err)
	}
	if len(rows) > limit {
		rows, next = rows[:limit], rows[limit-1].Position
	}
	page = []Delivery{}
	for _, m := range rows {
		page = append(page, m.delivery())
	}
	return page, next, nil
}

func (m *message) delivery() Delivery {
	return Delivery{
		ID: m.ID, Receiver: m.Receiver, Type: m.Type, Title: m.Title, AlertIDs: m.AlertIDs, CreatedAt: m.CreatedAt,
		Status: m.Status, Attempts: int(m.Attempts), LastAttemptAt: m.AttemptedAt, HTTPStatus: int(m.HTTPStatus),
		Error: m.Error,
	}
}
