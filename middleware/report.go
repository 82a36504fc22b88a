package middleware

import "context"

type callKey struct{}

// FrameworkKey is where an adapter keeps the Call in a framework's own
// context, such as *gin.Context, so that [From] finds it there too.
const FrameworkKey = "github.com/agentvitals/agentvitals/middleware.Call"

// From returns the Call that a request's context belongs to, so that a handler
// can report what travels in a body. What it reports wins over headers and the query.
//
// For a request that is not recorded it returns nil, on which the Set methods do nothing.
func From(ctx context.Context) *Call {
	call, ok := ctx.Value(callKey{}).(*Call)
	if !ok {
		call, _ = ctx.Value(FrameworkKey).(*Call)
	}
	return call
}

// SetDryRun says whether the request was a dry run.
func (c *Call) SetDryRun(dryRun bool) {
	c.set(func(r *record) { r.DryRun = &dryRun })
}

// SetTokenIssued reports the confirmation token that the response hands out.
func (c *Call) SetTokenIssued(token string) {
	c.set(func(r *record) { r.TokenIssued = token })
}

// SetConfirmationToken reports the confirmation token that the request presented.
func (c *Call) SetConfirmationToken(token string) {
	c.set(func(r *record) { r.ConfirmationToken = token })
}

// SetError reports the API's structured error. The category "permanent" says
// that sending the same request again is futile.
func (c *Call) SetError(code, category string) {
	c.set(func(r *record) { r.ErrorCode, r.ErrorCategory = code, category })
}

// SetPrincipal reports the authenticated account behind the request.
func (c *Call) SetPrincipal(principal string) {
	c.set(func(r *record) { r.Principal = principal })
}

// SetRoute reports the route, such as /projects/{id}, for a router that does not set Request.Pattern.
func (c *Call) SetRoute(route string) {
	c.set(func(r *record) { r.Route = route })
}

// SetOperation names what was asked where the method and the route do not, as with an MCP tool or a GraphQL field.
func (c *Call) SetOperation(name string) {
	c.set(func(r *record) { r.Operation = name })
}

// Effect is what a request does if it is applied.
type Effect string

// The effects that a handler can state.
const (
	Read        Effect = "read"
	Write       Effect = "write"
	Destructive Effect = "destructive"
	Unknown     Effect = "unknown" // what was asked could not be read
)

// SetEffect says what the request does, where its method or its operation's name misleads.
func (c *Call) SetEffect(effect Effect) {
	c.set(func(r *record) { r.Effect = effect })
}

// Outcome is what became of a request.
type Outcome string

// The outcomes.
const (
	Succeeded Outcome = "succeeded"
	Failed    Outcome = "failed"
	Uncertain Outcome = "uncertain" // it may or may not have been applied
)

// SetOutcome says what became of the request, for an API that reports errors under status 200.
func (c *Call) SetOutcome(outcome Outcome) {
	c.set(func(r *record) { r.Outcome = outcome })
}

// SetTarget names what the request acts on, where its path does not. It is stored in clear.
func (c *Call) SetTarget(target string) {
	c.set(func(r *record) { r.Target = target })
}

// SetSafeToRepeat says whether applying the request twice does no more than applying it once.
func (c *Call) SetSafeToRepeat(safe bool) {
	c.set(func(r *record) { r.SafeToRepeat = &safe })
}

func (c *Call) set(change func(*record)) {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.record)
}
