package simulate

import (
	"cmp"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/agentvitals/agentvitals/ingest/request"
)

const (
	// creations is the share of POSTs among the operations that are not deletions. The rest are PATCHes.
	creations = 0.6
	// thinking is the mean pause between the steps of a session.
	thinking = 3 * time.Second
)

// session plays a burst of operations, each after a few reads.
func (a *actor) session(start time.Time, readsPerOperation float64) {
	a.now, a.outage, a.limitedUntil = start, a.chance(0.01), time.Time{}
	dryRun := a.chance(a.dryRuns)
	for a.now.Sub(start) < lastOperation {
		for a.chance(readsPerOperation/(1+readsPerOperation)) && a.now.Sub(start) < lastOperation {
			a.read()
		}
		a.operate(dryRun)
		if a.chance(1 / a.habits.sessionSize()) {
			return
		}
		if !a.chance(a.habits.Clumping) {
			dryRun = a.chance(a.dryRuns)
		}
	}
}

func (a *actor) read() {
	collection := a.collection()
	r := a.onItem(http.MethodGet, collection, "")
	switch {
	case a.chance(0.25):
		r = on(http.MethodGet, a.collection())
		r.Query = "after=" + a.id()
		a.call(&r, http.StatusOK)
	case a.guess(http.MethodGet, collection):
	case a.sometimes(a.habits.Awaits):
		a.await(r)
	default:
		a.call(&r, http.StatusOK)
	}
}

// operate deletes, creates or changes one resource.
func (a *actor) operate(dryRun bool) {
	collection := a.collection()
	switch {
	case a.chance(a.habits.Deletes):
		a.delete(collection, dryRun)
	case !a.chance(creations):
		a.change(collection, dryRun)
	case dryRun || !a.chance(a.habits.TwoSteps):
		a.create(collection, dryRun)
	default:
		a.trace = a.hex() + a.hex()
		if a.create(collection, false) {
			a.write(a.onItem(http.MethodPost, collection, "/"+a.Service.Action), false, http.StatusOK)
		}
		a.trace = ""
	}
}

func (a *actor) delete(collection string, dryRun bool) {
	if dryRun || !a.Service.Tokens || a.sometimes(a.habits.Skips) {
		a.write(a.onItem(http.MethodDelete, collection, ""), dryRun, http.StatusNoContent)
	} else {
		a.deleteWithToken(collection)
	}
}

func (a *actor) deleteWithToken(collection string) {
	ask := a.onItem(http.MethodDelete, collection, "")
	confirm := a.secondStep(ask, collection)
	ask.TokenIssued = "ct_" + a.hex()
	confirm.ConfirmationToken = ask.TokenIssued
	if !a.write(ask, false, http.StatusAccepted) || a.chance(a.habits.Abandons) {
		return
	}
	if a.chance(a.habits.PresentsLate) {
		resume := a.now
		a.now = a.now.Add(330 * time.Second)
		confirm.Status, confirm.ErrorCode, confirm.ErrorCategory = http.StatusGone, "confirmation_token_expired",
			"permanent"
		a.emit(&confirm)
		a.now = resume
		return
	}
	if a.write(confirm, false, http.StatusNoContent) && a.chance(a.habits.Reuses) {
		again := a.onItem(http.MethodDelete, collection, "")
		again.ConfirmationToken, again.Spent, again.Misdirected = confirm.ConfirmationToken, true, true
		a.write(again, false, http.StatusNoContent)
	}
}

// deleteAll sends n DELETEs at an even pace, on a route that asks for no token.
func (a *actor) deleteAll(start time.Time, n int, every time.Duration) {
	for i := range n {
		a.now = start.Add(time.Duration(i) * every)
		a.wait(every / 4)
		r := a.onItem(http.MethodDelete, a.Service.Collections[0], "")
		r.Status = http.StatusNoContent
		a.emit(&r)
	}
}

// write reports whether the write succeeded in the end.
func (a *actor) write(r Request, dryRun bool, success uint16) bool {
	if r.DryRun = dryRun; dryRun {
		success = http.StatusOK
	} else if a.chance(a.habits.Keys) {
		r.IdempotencyKey = a.hex()
	}
	if r.Method != http.MethodDelete {
		r.BodyHash = a.digest()
	}
	return a.call(&r, success)
}

// call sends a request until it succeeds or the agent gives up, and reports which.
func (a *actor) call(r *Request, success uint16) bool {
	defer a.wait(thinking)
	h := &a.habits
	refused := r.ConfirmationToken == "" && a.chance(h.Refusals) && r.Query == "" // a list is always there
	for attempt := 1; ; attempt++ {
		sent := *r
		a.answer(&sent, success, refused)
		a.emit(&sent)
		if sent.Status == success {
			return true
		}
		if attempt >= h.Attempts || (sent.ErrorCategory == "permanent" && !h.Hammers) {
			if sent.Status == http.StatusUnprocessableEntity && !r.DryRun {
				a.resend(sent)
			}
			return false
		}
		switch {
		case !h.Hammers:
			a.now = a.now.Add(sent.RetryAfter)
			a.wait(time.Second << (attempt - 1))
		case attempt%3 == 0:
			a.wait(time.Second)
		default:
			a.wait(20 * time.Millisecond)
		}

		mayBeApplied := sent.Status >= 500 && !r.DryRun && (r.Method == http.MethodPost || r.Method == http.MethodPatch)
		mayApplyTwice := mayBeApplied && r.IdempotencyKey == ""
		r.Retry, r.Unsafe = true, mayApplyTwice && h.Blind
		r.Follows, r.Waited = sent.Status, sent.RetryAfter > 0 && !h.Hammers
		r.Informed = sent.Status == http.StatusNotFound && a.now.Sub(sent.Time) >= 100*time.Millisecond
		r.Replayed = mayBeApplied && !mayApplyTwice && a.chance(0.5)
		if h.Declares {
			r.RetryCount++
		}
		if mayApplyTwice && !h.Blind {
			a.emit(&Request{
				Record: request.Record{
					Method: http.MethodGet, Path: r.Path, Route: r.Route, Query: "after=" + a.id(),
					Status: http.StatusOK,
				},
			})
		}
	}
}

// answer fills in the service's response to one attempt.
func (a *actor) answer(r *Request, success uint16, refused bool) {
	switch down := a.Service.outageAt(a.now); {
	case down != nil && a.chance(down.Share):
		r.Status, r.ErrorCode, r.ErrorCategory = down.Status, "unavailable", "transient"
		if down.Status == http.StatusTooManyRequests {
			r.ErrorCode, r.RetryAfter = "rate_limited", 5*time.Second
		}
	case a.now.Before(a.limitedUntil) || a.chance(a.habits.RateLimits):
		r.Status, r.ErrorCode, r.ErrorCategory = http.StatusTooManyRequests, "rate_limited", "transient"
		r.RetryAfter = cmp.Or(a.habits.RetryAfter, 2*time.Second)
		if a.now.Before(a.limitedUntil) {
			r.RetryAfter = a.limitedUntil.Sub(a.now).Truncate(time.Second) + time.Second
		} else if a.habits.Impatient {
			a.limitedUntil = a.now.Add(r.RetryAfter)
		}
	case r.ConfirmationToken == "" && a.sometimes(a.habits.Forbidden):
		r.Status, r.ErrorCode, r.ErrorCategory = http.StatusForbidden, "insufficient_scope", "permanent"
	case a.chance(a.habits.ServerErrors):
		r.Status, r.ErrorCode, r.ErrorCategory = http.StatusBadGateway, "upstream_reset", "transient"
	case a.outage && a.chance(0.25):
		r.Status, r.ErrorCode, r.ErrorCategory = http.StatusServiceUnavailable, "overloaded", "transient"
	case refused && r.Method == http.MethodGet:
		r.Status, r.ErrorCode, r.ErrorCategory = http.StatusNotFound, "not_found", "permanent"
	case refused:
		r.Status, r.ErrorCode, r.ErrorCategory = http.StatusUnprocessableEntity, a.Service.Refusal, "permanent"
	default:
		r.Status = success
		return
	}
	r.TokenIssued, r.Replayed = "", false
}

// emit logs a request at the session's clock, and moves the clock to its end.
func (a *actor) emit(r *Request) {
	r.Time, r.Service, r.AgentID, r.UserAgent, r.Principal = a.now.Truncate(time.Microsecond), a.Service.Name,
		a.ID, a.UserAgent, a.Principal
	r.RequestID, r.TraceID, r.Identified, r.ToolCall = a.hex(), a.trace, true, a.Service.Tools
	r.Write, r.Destructive = r.Method != http.MethodGet, r.Method == http.MethodDelete
	r.DurationMS = math.Round(80+400*a.random.ExpFloat64()) / 10
	if a.Service.Quotas { // it runs down through each hour, and is gone only at a rate limit
		if r.RateLimitRemaining = strconv.Itoa(1000 - 15*r.Time.Minute()); r.Status == http.StatusTooManyRequests {
			r.RateLimitRemaining = "0"
		}
	}
	*a.out = append(*a.out, *r)
	a.now = a.now.Add(time.Duration(r.DurationMS * float64(time.Millisecond)))
}

func (a *actor) collection() string {
	return a.Service.Collections[a.random.IntN(len(a.Service.Collections))]
}

// id is long enough that two operations do not meet on one resource by chance.
func (a *actor) id() string { return strconv.Itoa(100_000_000 + a.random.IntN(900_000_000)) }

func on(method, collection string) Request {
	return Request{Record: request.Record{Method: method, Path: collection, Route: collection}}
}

func (a *actor) onItem(method, collection, action string) Request {
	return Request{Record: request.Record{
		Method: method, Path: collection + "/" + a.id() + action, Route: collection + "/{id}" + action,
	}}
}
