package request

import (
	"net/http"
	"strings"
)

// action works out what the draft asks for, and fills the record's method and operation.
func (b *Builder) action(method, path string) action {
	r, fields := &b.Record, &b.Draft.Fields
	a := action{method: overridden(method, fields[MethodOverride]), path: path, operation: fields[Operation]}
	_, a.route, _ = splitTarget(fields[Route])
	a.endpoint = endpointAt(path, fields[MCPSession] != "" || fields[MCPMethod] != "")
	if b.Draft.MCPEndpoint {
		a.endpoint = mcpEndpoint
	}
	if word := fields[EffectField]; word != "" {
		if a.stated = parseEffect(word); a.stated == 0 {
			b.Ignored = append(b.Ignored, EffectField)
		}
	}
	if a.operation == "" && fields[MCPMethod] != "" {
		b.readMCP(&a)
	}
	if a.operation == "" {
		a.operation = rpcMethodAt(path)
	}
	if b.rules.api != nil {
		b.readAPI(&a)
	}
	r.Method, r.Operation = a.method, a.operation
	if a.operation == "" && a.routeNamesOperation() {
		b.operation = append(append(append(b.operation[:0], a.method...), ' '), a.route...)
		a.operation, r.Operation = a.route, borrow(b.operation)
	}
	return a
}

// routeNamesOperation reports whether the record's own route says more than its
// endpoint does, as /mcp/delete_project does and /{tenant}/mcp does not.
func (a *action) routeNamesOperation() bool {
	if a.endpoint == plainHTTP || strings.HasPrefix(a.path, a.route) || endpointAt(a.route, false) != plainHTTP {
		return false
	}
	_, last := cutLastSegment(a.route)
	return last != "" && isLetter(last[0])
}

// settleEffect fills what the request does and how it counts. It needs the status.
func (b *Builder) settleEffect(a *action) {
	r := &b.Record
	endsSession := a.method == http.MethodDelete && a.endpoint == mcpEndpoint && a.operation == "" && !b.sessionless
	if endsSession && a.stated == 0 && !b.rules.namesDelete(a) {
		r.Effect, r.RequestsOnly = Write, true // it destroys no data
		return
	}
	r.Effect, r.Guarded = b.rules.effectOf(a)
	if r.Effect == Unknown {
		r.Logged &^= LogsOperation
	}
	redirected := r.Status == http.StatusTemporaryRedirect || r.Status == http.StatusPermanentRedirect
	r.RequestsOnly = r.Effect == Unknown || redirected || b.refusedByBrake()
	r.Write, r.Destructive = !r.RequestsOnly && r.Effect != Read, !r.RequestsOnly && r.Effect == Destructive
}

// settleTraits fills what the counts of retries and confirmations need to know, so that none looks at a method.
func (b *Builder) settleTraits(a *action) {
	r, fields := &b.Record, &b.Draft.Fields
	var mayHaveBody, idempotent bool
	switch a.method {
	case "", http.MethodPost, http.MethodPatch:
		mayHaveBody = true
	case http.MethodPut:
		mayHaveBody, idempotent = true, true
	default:
		idempotent = true
	}
	r.KnownUnchanged = !mayHaveBody || r.HasBodyBytes && r.BodyBytes == 0
	if r.SafeToRepeat = idempotent; fields[SafeToRepeat] != "" {
		r.SafeToRepeat = isTrue(fields[SafeToRepeat])
	}
	r.SafeToRepeat = r.SafeToRepeat || r.Effect == Read

	// Where one path serves many things, only a target tells what was read.
	probes := a.method == http.MethodHead || a.method == http.MethodOptions
	showsPath := a.method == http.MethodGet && a.endpoint == plainHTTP
	r.ChecksTarget = r.Effect == Read && !r.RequestsOnly && (showsPath || r.Target != "" && !probes)

	moved := r.Status == http.StatusMovedPermanently || r.Status == http.StatusFound
	r.Confirmation = r.ConfirmationToken != "" && !r.DryRun && !r.RequestsOnly && !probes && !moved
}
