package brake

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/common/model"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/ingest/request"
	"github.com/agentvitals/agentvitals/internal/apierror"
)

// Order is what an operator asks of the brake: to hold an agent or a principal, or to grant it a budget.
type Order struct {
	rules.Subject
	// Budget is set for a planned job: how many destructive requests it may make in a short window.
	Budget *uint64 `json:"budget,omitempty"`
	// Until is an RFC 3339 time, or a duration from now such as 2h.
	Until   string `json:"until"`
	Comment string `json:"comment"`
}

const (
	longestOrder = 366 * 24 * time.Hour
	mostBudget   = 1_000_000_000
)

// hold returns the hold to add for the order, or an *apierror.Error.
func (o *Order) hold(now time.Time) (rules.Hold, error) {
	h := rules.Hold{Subject: o.Subject, Comment: o.Comment}
	if o.Service == "" || (o.AgentID == "") == (o.Principal == "") {
		return h, apierror.New(http.StatusBadRequest, "invalid_parameter",
			"a hold is on one agent or one principal of one service",
			"give the service, and either the agent or the principal")
	}
	for _, name := range [][2]string{{"service", o.Service}, {"agent_id", o.AgentID}} {
		if request.CheckName(name[1]) != nil || name[1] == "*" {
			return h, apierror.Invalid(name[0], name[1], "one name as the fleet shows it; a hold takes no pattern")
		}
	}
	if o.Budget != nil {
		if h.Budget = *o.Budget; h.Budget == 0 || h.Budget > mostBudget {
			return h, apierror.Invalid("budget", strconv.FormatUint(h.Budget, 10), "a number from 1 to a billion")
		}
	}
	until, err := time.Parse(time.RFC3339, o.Until)
	if length, notDuration := model.ParseDuration(o.Until); notDuration == nil {
		until, err = now.Add(time.Duration(length)), nil
	}
	if h.Until = until; err != nil || !until.After(now) || until.Sub(now) > longestOrder {
		return h, apierror.Invalid("until", o.Until, "a time within a year, such as "+
			now.UTC().Add(2*time.Hour).Format(time.RFC3339)+", or how long from now, such as 2h or 7d")
	}
	return h, nil
}

// Add carries out an order. When it returns, this instance goes by it.
func (b *Brake) Add(ctx context.Context, by alerts.Author, order *Order) (rules.Hold, error) {
	h, err := order.hold(by.At)
	if err != nil {
		return h, err
	}
	return b.change(ctx, func() (rules.Hold, error) { return b.options.Monitor.AddHold(ctx, by, h) })
}

// Release ends a budget, or a hold and every other hold on its subject, which then has a fresh budget.
func (b *Brake) Release(ctx context.Context, by alerts.Author, id, comment string) (rules.Hold, error) {
	h, err := b.change(ctx, func() (rules.Hold, error) { return b.options.Monitor.ReleaseHold(ctx, by, id, comment) })
	if errors.Is(err, alerts.ErrNoSuchHold) {
		err = apierror.New(http.StatusNotFound, "hold_not_found", fmt.Sprintf("no hold has the id %.80q", id),
			"take the id from GET /v1/holds")
	}
	return h, err
}

// change first stores the holds that the brake has just made, so that a change can end them.
func (b *Brake) change(ctx context.Context, change func() (rules.Hold, error)) (rules.Hold, error) {
	if err := b.SyncHolds(ctx); err != nil {
		return rules.Hold{}, err
	}
	h, err := change()
	if err == nil {
		_ = b.SyncHolds(ctx) // the change is stored, and the job that also does this logs a failure
	}
	return h, err
}
