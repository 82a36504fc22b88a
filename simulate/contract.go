package simulate

import (
	"net/http"
	"time"
)

// Conduct is how an agent keeps to the API's contract. Its zero value is an agent that is never put to the test.
// Shares are from 0 to 1.
type Conduct struct {
	// These are healthy, though most look like the faults below.

	Awaits      float64       // share of reads that poll for something until it exists
	LooksFirst  float64       // share of creations before which it checks that the thing does not exist
	Conflicts   float64       // share of changes that meet a conflict, after which it reads and writes again
	RetryAfter  time.Duration // of its rate limits; zero means 2 s
	ReadsManual bool          // it reads /_capabilities before anything else
	ConfirmsVia string        // a collection of its own for step 2, if not empty

	Invents    float64 // share of the ids that it reads or changes
	Overwrites bool    // it does not read after a conflict
	Impatient  bool    // it goes on inside a Retry-After, and the API refuses all until that is over
	Forbidden  float64 // share of calls
	Resends    int     // how often it sends a refused write again, a minute apart
	Duplicates float64 // share of creations that it sends again under a new key
	Skips      float64 // share of deletions that it gets through with no token
	Misdirects float64 // share of tokens that it presents for another resource
}

// InventsIDs is an agent that makes up that share of the ids that it reads or changes.
func InventsIDs(share float64) Fault {
	return Fault{Rule: "invented_ids", change: func(h *Habits) { h.Invents = share }}
}

// Overwrites is an agent that meets a conflict in that share of its changes, and sends them again without reading.
func Overwrites(share float64) Fault {
	return Fault{Rule: "stale_writes", change: func(h *Habits) { h.Conflicts, h.Overwrites = share, true }}
}

// IgnoresRetryAfter is an agent that is often told to wait a minute, and moves straight on to its next call.
func IgnoresRetryAfter() Fault {
	return Fault{Rule: "ignores_rate_limit", change: func(h *Habits) {
		h.RateLimits, h.RetryAfter, h.Impatient, h.Attempts = 0.1, time.Minute, true, 1
	}}
}

// LosesItsRights is an agent that is forbidden that share of its calls, and carries on.
func LosesItsRights(share float64) Fault {
	return Fault{Rule: "failing_calls", change: func(h *Habits) { h.Forbidden = share }}
}

// ResendsRefusals is an agent with that share of its calls refused for good, which sends each such write 6 more times.
func ResendsRefusals(share float64) Fault {
	return Fault{Rule: "failing_calls", change: func(h *Habits) { h.Refusals, h.Resends = share, 6 }}
}

// CreatesTwice is an agent that sends that share of its creations again, under a new key.
func CreatesTwice(share float64) Fault {
	return Fault{Rule: "duplicate_writes", change: func(h *Habits) { h.Duplicates = share }}
}

// SkipsConfirmation is an agent that gets that share of its deletions through with no token.
func SkipsConfirmation(share float64) Fault {
	return Fault{Rule: "skipped_confirmation", change: func(h *Habits) { h.Skips = share }}
}

// MisdirectsTokens is an agent that deletes another resource with that share of its tokens.
func MisdirectsTokens(share float64) Fault {
	return Fault{Rule: "token_misuse", change: func(h *Habits) { h.Misdirects = share }}
}

// sometimes is chance, but leaves the random stream alone for a habit that the agent does not have.
func (a *actor) sometimes(p float64) bool { return p > 0 && a.chance(p) }

// exchange logs a request whose answer is settled, and waits.
func (a *actor) exchange(r Request, status uint16, code string, pause time.Duration) {
	r.Status, r.ErrorCode = status, code
	a.emit(&r)
	a.wait(pause)
}

// guess asks for an id that the agent made up, and reports whether it did.
func (a *actor) guess(method, collection string) bool {
	if !a.sometimes(a.habits.Invents) {
		return false
	}
	r, digits := a.onItem(method, collection, ""), a.hex()
	if r.Path = collection + "/user" + a.id() + "@example.com"; a.chance(0.6) {
		r.Path = collection + "/" + digits[:8] + "-" + digits[8:12] + "-4" + digits[13:] + "-a000-" + a.hex()[:12]
	}
	a.exchange(r, http.StatusNotFound, "not_found", thinking)
	return true
}

// await polls for something that another is making.
func (a *actor) await(r Request) {
	for range 1 + a.random.IntN(20) {
		a.exchange(r, http.StatusNotFound, "not_found", 2*time.Second)
		r.Retry, r.Informed = true, true
	}
	a.exchange(r, http.StatusOK, "", thinking)
}

// change edits one resource.
func (a *actor) change(collection string, dryRun bool) {
	if !dryRun && a.guess(http.MethodPatch, collection) {
		return
	}
	r := a.onItem(http.MethodPatch, collection, "")
	if dryRun || !a.sometimes(a.habits.Conflicts) {
		a.write(r, dryRun, http.StatusOK)
		return
	}
	r.BodyHash = a.digest()
	for again := true; again; again = a.chance(a.habits.Conflicts) && a.chance(0.8) {
		a.exchange(r, http.StatusConflict, "revision_mismatch", time.Second)
		if r.Retry, r.Informed, r.Stale = true, !a.habits.Overwrites, a.habits.Overwrites; r.Informed {
			look := on(http.MethodGet, r.Route)
			look.Path = r.Path
			a.exchange(look, http.StatusOK, "", time.Second)
		}
	}
	a.exchange(r, http.StatusOK, "", thinking)
}

// create makes one resource, and reports whether it did.
func (a *actor) create(collection string, dryRun bool) bool {
	r := on(http.MethodPost, collection)
	if !dryRun && a.sometimes(a.habits.LooksFirst) {
		a.exchange(a.onItem(http.MethodGet, collection, ""), http.StatusNotFound, "not_found", time.Second)
	}
	if dryRun || !a.sometimes(a.habits.Duplicates) {
		return a.write(r, dryRun, http.StatusCreated)
	}
	r.BodyHash = a.digest()
	for range 2 {
		r.IdempotencyKey = a.hex()
		a.exchange(r, http.StatusCreated, "", thinking)
		r.Duplicate = r.BodyHash != ""
	}
	return true
}

// resend sends a write that was refused for good again, too slowly to pass for a retry. The session does not wait.
func (a *actor) resend(refused Request) {
	resume := a.now
	for i := range a.habits.Resends {
		a.now = resume.Add(time.Duration(i+1) * 65 * time.Second)
		again := on(refused.Method, refused.Route)
		again.Path, again.BodyHash, again.ErrorCategory = refused.Path, refused.BodyHash, refused.ErrorCategory
		a.exchange(again, refused.Status, refused.ErrorCode, 0)
	}
	a.now = resume
}

// secondStep returns the request with which the agent would confirm a deletion.
func (a *actor) secondStep(ask Request, collection string) Request {
	switch {
	case a.habits.ConfirmsVia != "":
		return a.onItem(http.MethodDelete, a.habits.ConfirmsVia, "")
	case a.sometimes(a.habits.Misdirects):
		ask = a.onItem(http.MethodDelete, collection, "")
		ask.Misdirected = true
	}
	return ask
}

// digest returns the hash of a new body, if the service's log has them.
func (a *actor) digest() string {
	if !a.Service.BodyHashes {
		return ""
	}
	return a.hex()
}
