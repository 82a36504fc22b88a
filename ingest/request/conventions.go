package request

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/agentvitals/agentvitals/internal/pattern"
)

// ServiceConfig says how one API differs from the usual conventions. The names
// given for a field replace the usual ones.
type ServiceConfig struct {
	Headers    map[Field]Names `yaml:"headers"`
	Parameters map[Field]Names `yaml:"parameters"`
	Routes     Routes          `yaml:"routes"`
	IdentifyBy IdentifyBy      `yaml:"identify_by"`
	// OpenAPI is the path of a document, and API what has been read from it.
	OpenAPI string `yaml:"openapi"`
	API     *API   `yaml:"-"`
}

// Direction tells a request header from a response header.
type Direction uint8

// The two directions.
const (
	FromClient Direction = 1 << iota
	FromServer
)

// usualHeaders lists every field that a header can fill. X-Envoy-Attempt-Count
// and X-Retry-Attempt are left out: they count a gateway's tries, not the agent's.
var usualHeaders = map[Field]struct {
	from  Direction
	names Names
}{
	AgentID:            {FromClient, Names{"X-Agent-ID"}},
	UserAgent:          {FromClient, Names{"User-Agent"}},
	DryRun:             {FromClient, Names{"X-Dry-Run", "Mcp-Param-Dry-Run"}},
	ConfirmationToken:  {FromClient, Names{"X-Confirmation-Token"}},
	IdempotencyKey:     {FromClient, Names{"Idempotency-Key"}},
	RetryCount:         {FromClient, Names{"X-Stainless-Retry-Count", "Grpc-Previous-Rpc-Attempts"}},
	Attempt:            {FromClient, Names{"Amz-Sdk-Request", "X-Goog-Api-Client"}},
	TokenIssued:        {FromServer, Names{"X-Confirmation-Token"}},
	Replayed:           {FromServer, Names{"Idempotent-Replayed"}},
	ErrorCode:          {FromServer, Names{"X-Error-Code"}},
	ErrorCategory:      {FromServer, Names{"X-Error-Category"}},
	RetryAfter:         {FromServer, Names{"Retry-After"}},
	RetryAfterMS:       {FromServer, Names{"Retry-After-Ms"}},
	RateLimit:          {FromServer, Names{"RateLimit"}},
	RateLimitRemaining: {FromServer, Names{"X-RateLimit-Remaining", "X-Rate-Limit-Remaining", "RateLimit-Remaining"}},
	RateLimitReset:     {FromServer, Names{"X-RateLimit-Reset", "X-Rate-Limit-Reset", "RateLimit-Reset"}},
	BodyBytes:          {FromClient, Names{"Content-Length"}},
	MethodOverride:     {FromClient, Names{"X-HTTP-Method-Override", "X-HTTP-Method", "X-Method-Override"}},
	MCPSession:         {FromClient, Names{"Mcp-Session-Id"}},
	MCPMethod:          {FromClient, Names{"Mcp-Method"}},
	MCPName:            {FromClient, Names{"Mcp-Name"}},
	Address:            {from: FromClient},
	GRPCStatus:         {FromServer, Names{"Grpc-Status"}},
	Operation:          {from: FromServer | FromClient},
	Target:             {from: FromServer | FromClient},
	Route:              {from: FromServer},
	Principal:          {from: FromServer | FromClient},
	RequestID:          {from: FromServer | FromClient},
	TraceID:            {from: FromServer | FromClient},
	BodyHash:           {from: FromServer | FromClient},
}

// usualParameters lists every field that a query parameter can fill. Only the
// target is stored as it was sent.
var usualParameters = map[Field]Names{
	DryRun:            {"dry_run", "dry-run", "dryRun", "validate_only", "validateOnly"},
	ConfirmationToken: {"confirmation_token"},
	MethodOverride:    {"_method"},
	IdempotencyKey:    nil,
	Target:            nil,
}

// Header is a header that fills a field for some service.
type Header struct {
	Name      string // as the configuration spells it
	Direction Direction
	Field     Field
	Slot      int // its place in Draft.Headers
}

// Conventions knows the header names, parameter names and routes of every
// service. It is safe for concurrent use.
type Conventions struct {
	layers  []layer // most specific first; the last holds the usual names
	headers map[headerKey]Header
	aliases []Alias

	identifyingSlots []int // of the usual headers of the identifying fields, whatever is configured
}

type headerKey struct {
	direction Direction
	folded    string
}

// A layer is the compiled configuration of one service name or pattern.
type layer struct {
	pattern      string
	headers      map[Field][]Header
	parameters   map[Field]Names
	routes       []route
	identifyBy   IdentifyBy
	api          *API
	capabilities string
}

// NewConventions checks and compiles the configuration. Its services are keyed by name or pattern.
func NewConventions(services map[string]ServiceConfig, aliases ...Alias) (*Conventions, error) {
	for i, alias := range aliases {
		if err := alias.check(); err != nil {
			return nil, fmt.Errorf("aliases[%d].%w", i, err)
		}
	}
	c := &Conventions{headers: map[headerKey]Header{}, aliases: aliases}
	for _, name := range slices.SortedFunc(maps.Keys(services), bySpecificity) {
		if err := c.add(name, services[name]); err != nil {
			return nil, fmt.Errorf("services.%s.%w", name, err)
		}
	}
	usual := ServiceConfig{Headers: map[Field]Names{}, Parameters: usualParameters}
	for field, header := range usualHeaders {
		usual.Headers[field] = header.names
	}
	if err := c.add("*", usual); err != nil {
		return nil, err
	}
	for _, field := range identifying {
		for _, header := range c.layers[len(c.layers)-1].headers[field] {
			c.identifyingSlots = append(c.identifyingSlots, header.Slot)
		}
	}
	return c, nil
}

// bySpecificity puts names before patterns, and longer patterns before shorter.
func bySpecificity(a, b string) int {
	wild := func(s string) int { return min(strings.Count(s, "*"), 1) }
	return cmp.Or(wild(a)-wild(b), len(b)-len(a), strings.Compare(a, b))
}

func (c *Conventions) add(name string, config ServiceConfig) error {
	routes, err := config.Routes.compile()
	if err != nil {
		return err
	}
	l := layer{
		pattern: name, headers: map[Field][]Header{}, parameters: config.Parameters, routes: routes,
		identifyBy: config.IdentifyBy, api: config.API, capabilities: config.Routes.Capabilities,
	}
	for _, field := range slices.Sorted(maps.Keys(config.Headers)) {
		if l.headers[field], err = c.register(field, config.Headers[field]); err != nil {
			return fmt.Errorf("headers.%s: %w", field, err)
		}
	}
	for field, names := range config.Parameters {
		if _, ok := usualParameters[field]; !ok {
			return fmt.Errorf("parameters.%s: only dry_run, confirmation_token, idempotency_key, method_override "+
				"and target can come from the query", field)
		}
		for _, name := range names {
			if err := CheckSource(field, name); err != nil {
				return fmt.Errorf("parameters.%s: %w", field, err)
			}
		}
	}
	c.layers = append(c.layers, l)
	return nil
}

func (c *Conventions) register(field Field, names Names) ([]Header, error) {
	usual, ok := usualHeaders[field]
	if !ok {
		return nil, fmt.Errorf("%s cannot come from a header", field)
	}
	headers := []Header{}
	for _, name := range names {
		if !httpguts.ValidHeaderFieldName(name) {
			return nil, fmt.Errorf("%q is not a header name", name)
		}
		if err := CheckSource(field, name); err != nil {
			return nil, err
		}
		// The server's word comes first, since a client can send any header.
		for _, direction := range []Direction{FromServer, FromClient} {
			if usual.from&direction == 0 {
				continue
			}
			key := headerKey{direction, fold(name)}
			if _, known := c.headers[key]; !known {
				c.headers[key] = Header{name, direction, field, len(c.headers)}
			}
			headers = append(headers, Header{name, direction, field, c.headers[key].Slot})
		}
	}
	return headers, nil
}

// CheckSource refuses to fill a field that is stored in clear from a header or
// key that holds a credential.
func CheckSource(field Field, name string) error {
	for _, credential := range []string{
		"authorization", "cookie", "api-key", "apikey", "confirmation-token", "idempotency-key",
	} {
		if !field.Secret() && strings.HasSuffix(fold(name), credential) {
			return fmt.Errorf("%s holds a secret, and %s is stored in clear", name, field)
		}
	}
	return nil
}

// Header finds a header by its name in any case, with "-" or "_".
func (c *Conventions) Header(direction Direction, name string) (Header, bool) {
	header, ok := c.headers[headerKey{direction, fold(name)}]
	return header, ok
}

func fold(name string) string { return strings.ReplaceAll(strings.ToLower(name), "_", "-") }

// rules are the conventions of one service, with every layer applied.
type rules struct {
	service    string
	headers    []Header
	parameters []parameter
	routes     []route
	aliases    []Alias
	identifyBy IdentifyBy // nil if no layer says
	servesMCP  bool       // a layer before the usual one names the header of MCPMethod
	api        *API
}

type parameter struct {
	name  string
	field Field
}

func (c *Conventions) rulesFor(service string) *rules {
	r := &rules{service: service}
	for _, alias := range c.aliases {
		if alias.covers(service) {
			r.aliases = append(r.aliases, alias)
		}
	}
	var hasHeaders, hasParameters [FieldCount]bool
	for i, l := range c.layers {
		if !pattern.Match(l.pattern, service) {
			continue
		}
		r.routes, r.api = append(r.routes, l.routes...), cmp.Or(r.api, l.api)
		r.servesMCP = r.servesMCP || i < len(c.layers)-1 && len(l.headers[MCPMethod]) > 0
		if r.identifyBy == nil {
			r.identifyBy = l.identifyBy
		}
		for field := range FieldCount {
			if headers, ok := l.headers[field]; ok && !hasHeaders[field] {
				hasHeaders[field] = true
				r.headers = append(r.headers, headers...)
			}
			if names, ok := l.parameters[field]; ok && !hasParameters[field] {
				hasParameters[field] = true
				for _, name := range names {
					r.parameters = append(r.parameters, parameter{name, field})
				}
			}
		}
	}
	return r
}

// API returns what a service's OpenAPI document says, or nil if it has none.
func (c *Conventions) API(service string) *API { return c.rulesFor(service).api }

// Capabilities returns the path, or the name of the operation, at which a service describes itself to agents.
func (c *Conventions) Capabilities(service string) string {
	for _, l := range c.layers {
		if l.capabilities != "" && pattern.Match(l.pattern, service) {
			return l.capabilities
		}
	}
	return "/_capabilities"
}

// Headers lists the headers that fill a service's fields, best first for each field.
func (c *Conventions) Headers(service string) []Header { return c.rulesFor(service).headers }
