package notify

import (
	"context"
	"crypto/rand"
	"slices"
	"sync"
)

// TestResult is how a receiver took a test notification.
type TestResult struct {
	Receiver   string `json:"receiver"`
	Type       string `json:"type"`
	Status     string `json:"status"`      // Delivered or Failed
	HTTPStatus int    `json:"http_status"` // 0 without an answer
	Error      string `json:"error"`
}

// Test sends a made-up alert to the named receiver, or to each if name is empty, whatever its
// patterns. It tries once, past the queue, so it works on any instance and stores nothing.
func (o *Outbox) Test(ctx context.Context, name, caller string) []TestResult {
	o.stored.mu.Lock()
	planners := slices.DeleteFunc(o.stored.planners(), func(p planner) bool { return name != "" && p.to.Name != name })
	o.stored.mu.Unlock()
	results := make([]TestResult, len(planners))
	var all sync.WaitGroup
	for i, p := range planners {
		all.Go(func() { results[i] = o.test(ctx, p, caller) })
	}
	all.Wait()
	return results
}

func (o *Outbox) test(ctx context.Context, p planner, caller string) TestResult {
	p.to.Service, p.to.AgentID, p.to.Rules, p.config.Labels = "", "", nil, nil
	notifications := []Notification{{
		AlertID: "test-" + rand.Text(), Sequence: 1, Kind: Fired, At: p.now, FiredAt: p.now,
		Subject: Subject{Service: "agentvitals"}, Rule: "test", Severity: p.to.MinSeverity,
		Text:         "this is a test of the receiver " + p.to.Name + ", asked for by " + caller + ".",
		SuggestedFix: "Nothing is wrong, and nobody needs to act.",
	}}
	if p.to.traits().incidents { // or one would stay open
		resolved := notifications[0]
		resolved.Sequence, resolved.Kind = 2, Resolved
		notifications = append(notifications, resolved)
	}
	result := TestResult{Receiver: p.to.Name, Type: p.to.Type, Status: Delivered}
	for _, m := range p.plan(notifications) {
		answer := p.to.protocol().send(ctx, o.stored.client, p.to.Receiver, m)
		o.meters.attempted(p.to.Name, answer)
		if result.HTTPStatus = answer.httpStatus; answer.problem+answer.shortfall != "" {
			result.Status, result.Error = Failed, answer.problem+answer.shortfall
			break
		}
	}
	return result
}
