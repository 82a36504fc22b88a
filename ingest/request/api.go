package request

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// API is what an OpenAPI document says of a service. It is safe for concurrent use.
type API struct {
	Operations []*APIOperation

	root   apiNode
	byName map[string]*APIOperation
}

// APIOperation is one method of one path in an OpenAPI document.
type APIOperation struct {
	Name       string // its operationId, if it has one
	Method     string
	Route      string // the template, after the base path of its first server
	Effect     Effect // zero unless the document states it
	Described  bool   // it has a summary or a description
	Deprecated bool
	Parameters []PathParameter
	// OtherRoutes are the template after its other servers' base paths, and bare, since a gateway may strip them.
	OtherRoutes []string
}

// PathParameter is a placeholder in a route.
type PathParameter struct {
	Name      string
	Described bool
	Shape     Shape
}

// An apiNode is a segment of some routes. Finding a path takes a step for each of
// its segments, however many routes there are.
type apiNode struct {
	literals map[string]*apiNode
	// templates have placeholders. Those with the most text around them come first.
	templates []*apiTemplate
	ends      []apiEnd
}

// An apiTemplate is a segment such as "{id}" or "{name}:cancel".
type apiTemplate struct {
	apiNode
	around []string // the text before, between and after its placeholders
	greedy bool     // it takes the rest of the path, as AWS's "{proxy+}" does
}

// An apiEnd is an operation under one of its routes.
type apiEnd struct {
	*APIOperation
	shapes []*Shape // for each placeholder in turn; nil where it has none
}

var placeholder = regexp.MustCompile(`\{[^{}/]*\}`)

// NewAPI indexes operations. Of two with the same method and route, the first counts.
func NewAPI(operations []*APIOperation) *API {
	api := &API{Operations: operations, byName: map[string]*APIOperation{}}
	for _, op := range operations {
		api.root.add(op, op.Route)
		if op.Name != "" && api.byName[op.Name] == nil {
			api.byName[op.Name] = op
		}
	}
	for _, op := range operations {
		for _, route := range op.OtherRoutes {
			api.root.add(op, route)
		}
	}
	return api
}

func (n *apiNode) add(op *APIOperation, route string) {
	for segment := range strings.FieldsFuncSeq(route, func(r rune) bool { return r == '/' }) {
		n = n.child(segment)
	}
	end := apiEnd{APIOperation: op}
	for _, name := range placeholder.FindAllString(route, -1) {
		var shape *Shape
		isIt := func(p PathParameter) bool { return p.Name == strings.Trim(name, "{+}") }
		if i := slices.IndexFunc(op.Parameters, isIt); i >= 0 {
			shape = &op.Parameters[i].Shape
		}
		end.shapes = append(end.shapes, shape)
	}
	n.ends = append(n.ends, end)
}

func (n *apiNode) child(segment string) *apiNode {
	around := placeholder.Split(segment, -1)
	if len(around) == 1 {
		if n.literals == nil {
			n.literals = map[string]*apiNode{}
		}
		if segment = decoded(segment); n.literals[segment] == nil {
			n.literals[segment] = &apiNode{}
		}
		return n.literals[segment]
	}
	greedy := strings.HasSuffix(segment, "+}") || strings.HasPrefix(segment, "{+")
	for _, t := range n.templates {
		if t.greedy == greedy && slices.Equal(t.around, around) {
			return &t.apiNode
		}
	}
	added := &apiTemplate{around: around, greedy: greedy}
	n.templates = append(n.templates, added)
	slices.SortStableFunc(n.templates, func(a, b *apiTemplate) int { return b.specificity() - a.specificity() })
	return &added.apiNode
}

func (t *apiTemplate) specificity() int {
	if t.greedy {
		return -1
	}
	return len(strings.Join(t.around, ""))
}

// ByName returns the operation with that operationId, or nil.
func (api *API) ByName(name string) *APIOperation { return api.byName[name] }

// Find returns the operation that serves a request, or nil.
func (api *API) Find(method, path string) *APIOperation {
	op, _ := api.match(method, path)
	return op
}

// match also reports whether the path's parameters fit their schemas.
func (api *API) match(method, path string) (op *APIOperation, wellFormed bool) {
	var room [8]string
	end, values := api.root.find(method, path, room[:0])
	if end == nil && method == http.MethodHead {
		end, values = api.root.find(http.MethodGet, path, room[:0])
	}
	if end == nil {
		return nil, false
	}
	for i, shape := range end.shapes {
		if shape != nil && !shape.Fits(unescape(values[i])) {
			return end.APIOperation, false
		}
	}
	return end.APIOperation, true
}

// find prefers a literal segment to a template, and appends what the placeholders stand for to values.
func (n *apiNode) find(method, path string, values []string) (*apiEnd, []string) {
	if path = strings.TrimLeft(path, "/"); path == "" {
		for i := range n.ends {
			if n.ends[i].Method == method {
				return &n.ends[i], values
			}
		}
		return nil, nil
	}
	segment, rest, _ := strings.Cut(path, "/")
	if literal := n.literals[decoded(segment)]; literal != nil {
		if end, all := literal.find(method, rest, values); end != nil {
			return end, all
		}
	}
	for _, t := range n.templates {
		if t.greedy { // it sorts last
			segment, rest = path, ""
		}
		if more, ok := t.capture(segment, values); ok {
			if end, all := t.find(method, rest, more); end != nil {
				return end, all
			}
		}
	}
	return nil, nil
}

// capture gives each placeholder at least one byte.
func (t *apiTemplate) capture(segment string, values []string) ([]string, bool) {
	last := len(t.around) - 1
	segment, hasPrefix := strings.CutPrefix(segment, t.around[0])
	segment, hasSuffix := strings.CutSuffix(segment, t.around[last])
	if !hasPrefix || !hasSuffix {
		return nil, false
	}
	for _, between := range t.around[1:last] {
		value, rest, found := strings.Cut(segment, between)
		if !found || value == "" {
			return nil, false
		}
		values, segment = append(values, value), rest
	}
	return append(values, segment), segment != ""
}

// readAPI gives a request the route, the name and the effect of its operation in the service's OpenAPI document.
func (b *Builder) readAPI(a *action) {
	if a.method == "" || a.path == "" {
		return
	}
	op, wellFormed := b.rules.api.match(a.method, a.path)
	if op == nil {
		b.Record.Undocumented = a.method != http.MethodOptions && a.endpoint == plainHTTP && a.operation == ""
		return
	}
	// A log that has only the template says nothing of the ids.
	b.Record.MalformedID = !wellFormed && !strings.Contains(a.path, "{")
	if a.endpoint != plainHTTP && (a.operation != "" || op.Effect == 0) { // one entry for all that /graphql can do
		return
	}
	a.documented, a.route, a.operation = op, op.Route, cmp.Or(a.operation, op.Name)
}
