package request

import (
	"cmp"
	"net/url"
	"strings"
)

// fillPlace fills the path, the route, the operation and the target, with no secret in any.
// Notifications carry the route and the operation, so those hold no e-mail address either.
func (b *Builder) fillPlace(a *action) {
	r := &b.Record
	r.Path = bounded(escapeInvalid(b.masker.place(a.path)), maxPath)
	switch {
	case a.documented != nil:
		b.route = append(b.route[:0], a.route...)
	case a.route == "":
		b.route = appendRoute(b.route[:0], r.Path, isID)
	default:
		b.route = appendRoute(b.route[:0], escapeInvalid(b.masker.place(a.route)), isPrivate)
	}
	r.Route = bounded(borrow(b.route), maxText)
	if r.Operation != "" {
		r.Operation = storable(b.publicName(r.Operation), maxText)
	}
	switch stated := cmp.Or(b.Draft.Fields[Target], a.target); {
	case stated != "" && stated != a.path:
		r.Target = b.masker.place(stated)
	case len(b.parameters) > 0:
		b.target = b.target[:0]
		for _, pair := range b.parameters {
			b.target = append(append(b.target, '&'), url.QueryEscape(pair[0])...)
			b.target = append(append(b.target, '='), b.masker.place(pair[1])...)
		}
		b.target[0] = '?'
		r.Target = borrow(b.target)
	default:
		return
	}
	r.Target = bounded(escapeInvalid(r.Target), maxPath)
}

func (b *Builder) publicName(operation string) string {
	name := b.masker.message(operation)
	if strings.ContainsAny(name, "@%") {
		return string(appendRoute(nil, name, isPrivate))
	}
	return name
}

// fillLookups fills the free text that is stored for people to read. An error or an id may quote a secret.
func (b *Builder) fillLookups() {
	r, fields := &b.Record, &b.Draft.Fields
	if header := fields[RateLimit]; header != "" {
		fields[RateLimitRemaining] = cmp.Or(fields[RateLimitRemaining], rateLimitParameter(header, "r="))
		fields[RateLimitReset] = cmp.Or(fields[RateLimitReset], rateLimitParameter(header, "t="))
	}
	for _, field := range [...]Field{
		RequestID, SpanID, TraceID, UserAgent, Principal, RateLimitRemaining, RateLimitReset,
	} {
		if fields[field] != "" {
			fields[field] = storable(b.masker.id(fields[field]), maxText)
		}
	}
	for _, field := range [...]Field{ErrorCode, ErrorCategory} {
		if fields[field] != "" {
			fields[field] = storable(b.masker.message(fields[field]), maxText)
		}
	}
	r.RequestID, r.SpanID, r.TraceID = fields[RequestID], fields[SpanID], fields[TraceID]
	r.UserAgent, r.Principal = fields[UserAgent], fields[Principal]
	r.ErrorCode, r.ErrorCategory = fields[ErrorCode], fields[ErrorCategory]
	r.RateLimitRemaining, r.RateLimitReset = fields[RateLimitRemaining], fields[RateLimitReset]
}
