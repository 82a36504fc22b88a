package request

import (
	"net/http"
	"slices"
	"strings"
)

// Effect is what a request does if it is applied. The numbers are stored.
type Effect uint8

// The effects. Zero means that nothing has said which it is.
const (
	Read Effect = 1 + iota
	Write
	Destructive
	Unknown // the log does not show what was asked
)

var effectNames = []string{Read: "read", Write: "write", Destructive: "destructive", Unknown: "unknown"}

// String returns the effect's name in records.
func (e Effect) String() string { return effectNames[e] }

// parseEffect returns zero for a word that names no effect.
func parseEffect(word string) Effect {
	return Effect(max(0, indexOfWord(effectNames, word)))
}

func indexOfWord(words []string, word string) int {
	return slices.IndexFunc(words, func(known string) bool { return strings.EqualFold(known, word) })
}

// An action is what a log shows of what a request asked for.
type action struct {
	method, path string
	route        string // the record's own, if it has one
	operation    string // empty unless it has a name
	target       string // what an MCP message names
	endpoint     endpoint
	stated       Effect
	documented   *APIOperation
}

// effectOf asks each authority in turn, and takes the first answer.
func (r *rules) effectOf(a *action) (effect Effect, guarded bool) {
	if route := r.routeFor(a); route != nil {
		return route.effect, route.guarded
	}
	if a.stated != 0 {
		return a.stated, false
	}
	if a.documented != nil && a.documented.Effect != 0 {
		return a.documented.Effect, false
	}
	if effect := a.effectByVerb(); effect != 0 {
		return effect, false
	}
	return a.effectByMethod(), false
}

func (a *action) effectByVerb() Effect {
	if a.operation != "" {
		switch verb := EffectOfName(a.operation); {
		case a.documented != nil && a.documented.Name == a.operation:
			// This is plain HTTP, where a name never makes a write a read, or a GET more than one.
			if verb == Destructive && !isRead(a.method) {
				return verb
			}
		case verb == Destructive, verb == Read && (a.method == "" || a.method == http.MethodPost):
			return verb
		}
	}
	if isRead(a.method) {
		return 0
	}
	// A route has placeholders where its path has names that anyone may choose.
	place := a.route
	if place == "" {
		place = a.path
	}
	if _, last := cutLastSegment(place); EffectOfName(trimExtension(last)) == Destructive {
		return Destructive
	}
	return 0
}

func (a *action) effectByMethod() Effect {
	switch {
	case isRead(a.method):
		return Read
	case a.method == http.MethodDelete:
		return Destructive
	case a.method == http.MethodPost && a.endpoint != plainHTTP && a.operation == "":
		return Unknown
	}
	return Write
}

func isRead(method string) bool {
	switch method {
	case http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace:
		return true
	}
	return false
}

// overridden returns the method that a request counts as. An API may ignore an
// override, so one never makes a request look more harmless than its own method does.
func overridden(method, override string) string {
	if override == "" || method == http.MethodDelete || method == http.MethodOptions {
		return method
	}
	override, _, _ = strings.Cut(override, ",") // a header sent twice
	for _, write := range []string{http.MethodDelete, http.MethodPut, http.MethodPatch, http.MethodPost} {
		if strings.EqualFold(override, write) {
			return write
		}
	}
	return method
}

// An endpoint is a path that takes every operation of a protocol as a POST.
type endpoint uint8

const (
	plainHTTP endpoint = iota
	mcpEndpoint
	graphQLEndpoint
)

// endpointAt knows such a path by its name. An MCP header alone is not enough, since
// MCP servers pass their clients' headers on to the APIs behind them.
func endpointAt(path string, hasMCPHeader bool) endpoint {
	parent, last := cutLastSegment(path)
	transport := last == "" || last == "sse" || last == "messages" || last == "message" || isVersion(last)
	if transport {
		_, last = cutLastSegment(parent)
	}
	switch last = trimExtension(last); {
	case len(last) == len("mcp") && strings.EqualFold(last, "mcp"), transport && last == "" && hasMCPHeader:
		return mcpEndpoint
	case len(last) == len("graphql") && strings.EqualFold(last, "graphql"):
		return graphQLEndpoint
	}
	return plainHTTP
}

// rpcMethodAt returns "pay.v1.Payments/Charge" for the path at which gRPC, Connect and Twirp serve it, or "".
func rpcMethodAt(path string) string {
	if strings.IndexByte(path, '.') < 0 {
		return ""
	}
	parent, method := cutLastSegment(path)
	if method == "" || !isCapital(method[0]) {
		return ""
	}
	_, service := cutLastSegment(parent)
	dot := strings.LastIndexByte(service, '.')
	if dot < 1 || dot+1 == len(service) || !isCapital(service[dot+1]) || strings.ContainsAny(service+method, "@%{") {
		return ""
	}
	return path[len(parent)-len(service) : len(parent)+1+len(method)]
}

func cutLastSegment(path string) (parent, last string) {
	path = strings.TrimSuffix(path, "/")
	slash := strings.LastIndexByte(path, '/')
	return path[:max(slash, 0)], path[slash+1:]
}

func trimExtension(segment string) string {
	return strings.TrimSuffix(strings.TrimSuffix(segment, ".json"), ".php")
}

func isVersion(segment string) bool {
	return len(segment) == 2 && segment[0] == 'v' && isDigit(segment[1])
}
