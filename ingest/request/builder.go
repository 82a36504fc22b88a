package request

import (
	"cmp"
	"net/http"
	"strings"
	"time"
)

// Draft is what one log entry says about a request, as text, whatever its format.
type Draft struct {
	// Fields holds the values that the entry states outright. Time and Duration
	// are not read from here, since their meaning depends on the format.
	Fields  [FieldCount]string
	Headers []HeaderValue // by Header.Slot
	// AllHeaders has each direction in which the log writes every header that was sent.
	AllHeaders Direction
	logged     Logged

	Time         time.Time
	WrapperTime  bool // Time is when a shipper saw the entry
	WholeSeconds bool // the time was written with no fraction
	Unzoned      bool // it named no zone, and was taken to be ZoneOffset east of UTC
	ZoneOffset   time.Duration
	DurationMS   float64

	Entry []byte // as it was written, wrappers included

	// Gateway is false for a native record, whose author can be held to the
	// documented forms. A gateway logs whatever strangers send it.
	Gateway bool

	// NoQuery means that the log never has one. HidesDryRun means that this request may be one without showing it.
	NoQuery, HidesDryRun bool
	MCPEndpoint          bool // the gateway says that the path is one, whatever its name

	IdentifyBy     IdentifyBy // outranks the service's
	FallBack       bool       // if neither says, any identifier will do
	DefaultAgentID string
	Arrived        time.Time
}

// HeaderValue is what an entry holds of one header.
type HeaderValue struct {
	Text   string
	Logged bool // even if empty
}

// Builder turns drafts into records without allocating. It is not safe for concurrent use.
type Builder struct {
	Draft  Draft
	Record Record // valid until the next call of Build
	// Ignored lists the fields of the last draft that were redacted or unreadable.
	Ignored []Field
	// IdentifiedBy is what named the agent of Record.
	IdentifiedBy Identifier

	conventions *Conventions
	services    map[string]*rules
	rules       *rules // of the last draft

	masker                             masker
	parameters                         [][2]string // the names and values that join the target
	route, operation, target, identity []byte      // what Record's strings point into
	pair                               []byte      // and its agent id, if that is a product and a principal
	derived                            uint64      // a bit for each field that a header or the query filled
	sessionless                        bool        // the log would show an MCP session id, and has none
}

const maxCachedServices = 1024

// ErrNoAgent is the fault of a request that names no agent. Record then holds
// only Service, Time, Write and, for a real one that did not fail, Destructive.
var ErrNoAgent = &Fault{AgentID, "agent_id is missing; give it in the record, or as X-Agent-ID on the ingest request"}

// NewBuilder returns a builder with an empty draft.
func (c *Conventions) NewBuilder() *Builder {
	draft := Draft{Headers: make([]HeaderValue, len(c.headers))}
	return &Builder{conventions: c, services: map[string]*rules{}, Draft: draft}
}

// Use gives the builder what it masks secrets with. It must be called before Build or Ask.
func (b *Builder) Use(secrets *Secrets) { b.masker.secrets = secrets }

// Reset empties the draft.
func (b *Builder) Reset() {
	clear(b.Draft.Headers)
	b.Draft = Draft{Headers: b.Draft.Headers}
}

// Ask settles a request that has yet to be answered, as Build would if it then succeeded.
func (b *Builder) Ask(service, method, uri string, headers http.Header) *Fault {
	b.Reset()
	d := &b.Draft
	d.Gateway, d.AllHeaders = true, FromClient
	d.Fields[Service], d.Fields[Method], d.Fields[Path], d.Fields[Status] = service, method, uri, "200"
	if fault := b.selectService(service); fault != nil {
		return fault
	}
	for _, header := range b.rules.headers {
		if header.Direction == FromClient {
			d.Headers[header.Slot].Text = Present(headers.Get(header.Name))
		}
	}
	if hops := headers.Values("X-Forwarded-For"); len(hops) > 0 { // the last is the gateway's own word
		last := hops[len(hops)-1]
		d.Fields[Address] = Present(last[strings.LastIndexByte(last, ',')+1:])
	}
	return b.Build()
}

// Build fills Record from Draft, which must name a service. It leaves in
// Draft.Fields what the headers and the query added.
func (b *Builder) Build() *Fault {
	d, fields, r := &b.Draft, &b.Draft.Fields, &b.Record
	b.Ignored = b.Ignored[:0]
	if fault := b.selectService(fields[Service]); fault != nil {
		return fault
	}
	statedFault, statedDryRun := d.checkStated(), fields[DryRun] != ""
	b.readHeaders()
	method, path, query := splitTarget(fields[Path])
	*r = Record{
		Service: b.rules.service, Time: d.Time, DurationMS: d.DurationMS,
		Query:  cmp.Or(query, strings.TrimPrefix(fields[Query], "?")),
		Logged: LogsOperation | LogsDryRun | LogsStatus,
	}
	queryDryRun := b.readQuery(r.Query)
	r.Logged |= d.logged

	a := b.action(strings.ToUpper(cmp.Or(fields[Method], method)), path)
	outcomeFault := b.settleOutcome(a.operation != "")
	b.settleEffect(&a)
	r.DryRun = r.Write && (isTrue(fields[DryRun]) || queryDryRun && !statedDryRun)
	if r.Write && !r.DryRun && !statedDryRun && (d.HidesDryRun || d.NoQuery && b.rules.takesDryRunInQuery()) {
		r.Logged &^= LogsDryRun
	}
	agent := b.agent()
	incomplete := d.checkRequired(agent, &a)
	// What is not even HTTP has an address too, and comes from no agent.
	if agent == "" || incomplete != nil && d.Gateway && b.IdentifiedBy != ByAgentID {
		write := r.Write && (isMethod(a.method) || a.operation != "")
		mayHaveDestroyed := write && r.Destructive && !r.DryRun && outcomeFault == nil && r.Outcome != Failed
		*r = Record{Service: r.Service, Time: r.Time, Write: write, Destructive: mayHaveDestroyed}
		return ErrNoAgent
	}
	if fault := cmp.Or(incomplete, statedFault, outcomeFault); fault != nil {
		return fault
	}
	r.AgentID, r.SentAgentID = b.rules.agentFor(agent)
	b.identify()
	r.TokenIssued, r.ConfirmationToken = b.unredacted(TokenIssued), b.unredacted(ConfirmationToken)
	b.fillRetries()
	b.masker.begin(r)
	b.fillPlace(&a)
	b.settleTraits(&a)
	b.fillLookups()
	return nil
}

// readHeaders fills the fields that the entry does not state.
func (b *Builder) readHeaders() {
	d, fields := &b.Draft, &b.Draft.Fields
	statedAgent := fields[AgentID] != ""
	if fields[RetryAfter] != "" && fields[RetryAfterMS] == "" {
		fields[RetryAfterMS] = "-" // a stated field outranks either header
	}
	b.sessionless, b.derived = false, 0
	for i := range b.rules.headers {
		header := &b.rules.headers[i]
		value := &d.Headers[header.Slot]
		if !value.Logged && d.AllHeaders&header.Direction == 0 {
			continue
		}
		d.Logs(header.Field)
		// A header is named for the address because the connection's own is a proxy's.
		if fields[header.Field] == "" || header.Field == Address && value.Text != "" && b.derived&(1<<Address) == 0 {
			fields[header.Field] = value.Text
			b.derived |= 1 << header.Field
		}
		if header.Field == MCPSession {
			b.sessionless = fields[MCPSession] == ""
		}
	}
	if !statedAgent {
		fields[AgentID] = headerText(b.unredacted(AgentID))
	} else if d.Gateway {
		fields[AgentID] = single(fields[AgentID])
	}
}

func (b *Builder) selectService(name string) *Fault {
	if b.rules != nil && b.rules.service == name {
		return nil
	}
	if b.rules = b.services[name]; b.rules != nil {
		return nil
	}
	if err := CheckName(name); err != nil {
		return faultf(Service, "%v", err)
	}
	if len(b.services) == maxCachedServices {
		clear(b.services)
	}
	b.rules = b.conventions.rulesFor(strings.Clone(name))
	b.services[b.rules.service] = b.rules
	return nil
}

// Headers is Conventions.Headers, which it spares for a service that it has met. The list is shared.
func (b *Builder) Headers(service string) []Header {
	if r := b.services[service]; r != nil {
		return r.headers
	}
	return b.conventions.Headers(service)
}

// checkStated refuses a native record in which a value that decides a count is unreadable.
func (d *Draft) checkStated() *Fault {
	if d.Gateway {
		return nil
	}
	for _, field := range []Field{DryRun, Replayed, SafeToRepeat} {
		if value := d.Fields[field]; value != "" && !isTrue(value) && !isFalse(value) {
			return faultf(field, "is neither true nor false")
		}
	}
	if value := d.Fields[RetryCount]; value != "" {
		if n, ok := wholeNumber(value); !ok || n < 0 {
			return faultf(RetryCount, "is not a whole number from 0")
		}
	}
	if value := d.Fields[BodyBytes]; value != "" {
		if _, ok := byteCount(value); !ok {
			return faultf(BodyBytes, "is not a whole number from 0")
		}
	}
	if word := d.Fields[EffectField]; word != "" && parseEffect(word) == 0 {
		return faultf(EffectField, "is not read, write, destructive or unknown")
	}
	if word := d.Fields[OutcomeField]; word != "" {
		if _, ok := parseOutcome(word); !ok {
			return faultf(OutcomeField, "is not succeeded, failed or uncertain")
		}
	}
	if _, ok := parseGRPCCode(d.Fields[GRPCStatus]); !ok && d.Fields[GRPCStatus] != "" {
		return faultf(GRPCStatus, "is not a gRPC code such as 5 or NOT_FOUND")
	}
	return nil
}

func (d *Draft) checkRequired(agent string, a *action) *Fault {
	named := d.Fields[Operation] != "" || d.Fields[MCPMethod] != "" && a.operation != ""
	switch err := CheckName(agent); {
	case err != nil:
		return faultf(AgentID, "%v", err)
	case a.path == "" && d.Fields[Path] != "":
		return faultf(Path, "is not a path, a URL or an HTTP request line")
	case a.method == "" && !named:
		return faultf(Method, "is missing")
	case a.method != "" && !isMethod(a.method):
		return faultf(Method, "is not an HTTP method such as GET or DELETE")
	case a.path == "" && !named:
		return faultf(Path, "is missing")
	}
	return nil
}

func (b *Builder) unredacted(field Field) string {
	value := b.Draft.Fields[field]
	if value == "" {
		return ""
	}
	if value = single(value); isRedacted(value) {
		b.Ignored = append(b.Ignored, field)
		b.Record.Logged &^= loggedBits[field]
		return ""
	}
	return value
}

func (b *Builder) fillRetries() {
	r, fields := &b.Record, &b.Draft.Fields
	r.IdempotencyKey, r.BodyHash = unquoteKey(b.unredacted(IdempotencyKey)), b.unredacted(BodyHash)
	if fields[BodyBytes] != "" {
		r.BodyBytes, r.HasBodyBytes = byteCount(fields[BodyBytes])
	}
	r.Replayed = fields[Replayed] != "" && isTrue(fields[Replayed])
	if fields[RetryCount] != "" || fields[Attempt] != "" {
		r.RetryCount = retryCount(fields[RetryCount], fields[Attempt])
	}
	if value := Present(fields[RetryAfterMS]); value != "" {
		if milliseconds, ok := Number(value); ok {
			r.RetryAfter = boundedWait(milliseconds / 1000)
			return
		}
	}
	if fields[RetryAfter] != "" {
		var ok bool
		if r.RetryAfter, ok = retryAfter(fields[RetryAfter], cmp.Or(r.Time, b.Draft.Arrived)); !ok {
			b.Ignored = append(b.Ignored, RetryAfter)
		}
	}
}
