package request

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Routes gives the effect of the requests whose method or name misleads. Each is an operation's name, or
// a method, which may be left out, and a path. "{name}" stands for one segment and "*" for any text.
type Routes struct {
	Read        Names `yaml:"read"`
	Write       Names `yaml:"write"`
	Destructive Names `yaml:"destructive"`
	// Guarded routes are destructive, and so grave that an agent's first use of one is worth a page.
	Guarded Names `yaml:"guarded"`
	// Capabilities is the path, or the operation, that an agent should read before it writes.
	Capabilities string `yaml:"capabilities"`
}

type route struct {
	method  string // empty for any
	pattern *regexp.Regexp
	isName  bool // of an operation, so it is no path
	effect  Effect
	guarded bool
}

var (
	pathSyntax = regexp.MustCompile(`^(?:([A-Za-z-]+|\*) +)?([/*][^\s?]*)$`)
	// A name may hold a space, as "delete pods" does, but not after a method in capitals: that is a mistyped path.
	nameSyntax       = regexp.MustCompile(`^(?:\w[^\s?{}]*|[a-z]+ [^\s?{}/][^\s?{}]*)$`)
	routePlaceholder = regexp.MustCompile(`\\\{[^/]*?\\\}`) // as QuoteMeta leaves it
)

// routeMethods are the writes that a route may name. A misspelt one would match nothing, and leave its route unwatched.
var routeMethods = strings.Fields(
	"POST PUT PATCH DELETE QUERY SEARCH PURGE COPY MOVE MKCOL LOCK UNLOCK PROPFIND PROPPATCH REPORT")

// compile puts the gravest routes first, so that a route in two lists is watched.
func (r Routes) compile() ([]route, error) {
	if strings.ContainsAny(r.Capabilities, " *?") {
		return nil, fmt.Errorf(`routes.capabilities: %q is not one path such as "/_capabilities", `+
			`or one operation such as "tools/list"`, r.Capabilities)
	}
	var routes []route
	for _, list := range []struct {
		key   string
		texts Names
		route route
	}{
		{"guarded", r.Guarded, route{effect: Destructive, guarded: true}},
		{"destructive", r.Destructive, route{effect: Destructive}},
		{"write", r.Write, route{effect: Write}},
		{"read", r.Read, route{effect: Read}},
	} {
		for _, text := range list.texts {
			route := list.route
			if err := route.parse(text); err != nil {
				return nil, fmt.Errorf("routes.%s: %w", list.key, err)
			}
			routes = append(routes, route)
		}
	}
	return routes, nil
}

func (r *route) parse(text string) (err error) {
	pattern := text
	if parts := pathSyntax.FindStringSubmatch(text); parts != nil {
		r.method, pattern = strings.ToUpper(strings.TrimPrefix(parts[1], "*")), parts[2]
	} else if r.isName = nameSyntax.MatchString(text); !r.isName {
		return fmt.Errorf(`%q is not a route such as "POST /projects/{id}/purge", `+
			`or an operation such as "purge_project"`, text)
	}
	switch {
	case r.effect != Read && isRead(r.method):
		return fmt.Errorf("%q: a %s is always a read", text, r.method)
	case r.method != "" && !isRead(r.method) && !slices.Contains(routeMethods, r.method):
		return fmt.Errorf("%q: the method must be one of %s, or be left out to match any",
			text, strings.Join(routeMethods, ", "))
	}
	expression := regexp.QuoteMeta(strings.TrimSuffix(pattern, "/"))
	expression = strings.ReplaceAll(routePlaceholder.ReplaceAllString(expression, `[^/]+`), `\*`, `.*`)
	if r.pattern, err = regexp.Compile(`^` + expression + `/?$`); err != nil {
		return fmt.Errorf("%q: %w", text, err)
	}
	return nil
}

// routeFor returns the first route that fits the path, the record's own route or its operation, or nil.
// Only an operation's name can make a GET anything but a read.
func (r *rules) routeFor(a *action) *route {
	for i := range r.routes {
		route := &r.routes[i]
		fits := func(text string) bool { return text != "" && route.pattern.MatchString(text) }
		switch {
		case route.isName:
			if fits(a.operation) {
				return route
			}
		case route.method != "" && route.method != a.method, route.effect != Read && isRead(a.method):
		case fits(a.path), fits(a.route), fits(a.operation):
			return route
		}
	}
	return nil
}

// namesDelete reports whether a route lists this DELETE by its method, and not just the path.
func (r *rules) namesDelete(a *action) bool {
	route := r.routeFor(a)
	return route != nil && route.method == a.method
}

// appendRoute appends path with "{id}" in place of each segment that is one, and without any parameters.
func appendRoute(route []byte, path string, isID func(string) bool) []byte {
	for {
		// A colon starts a custom method, as in /jobs/17:cancel.
		end, parameters := 0, -1
		for ; end < len(path) && path[end] != '/' && path[end] != ':'; end++ {
			c := path[end]
			if parameters < 0 && (c == ';' || c == '&' || c == '%' && strings.HasPrefix(path[end:], "%3F{")) {
				parameters = end
			}
		}
		segment := path[:end]
		if parameters >= 0 {
			segment = path[:parameters]
		}
		if isID(segment) {
			segment = "{id}"
		}
		if route = append(route, segment...); end == len(path) {
			return route
		}
		route, path = append(route, path[end]), path[end+1:]
	}
}

// isPrivate reports whether a segment holds an e-mail address or a masked secret.
func isPrivate(segment string) bool {
	return strings.Contains(segment, maskOpening) || strings.LastIndexByte(decoded(segment), '@') > 0
}

// isID tells 17, p_1, a UUID, cus_NffrFeUfNVHib and an e-mail address from
// words such as v1, oauth2, sha256 and v2beta1.
func isID(segment string) bool {
	digits, capitals, tail := 0, 0, 0 // tail is where the last word starts
	punctuated := false
	for i := range len(segment) {
		switch c := segment[i]; {
		case isDigit(c):
			digits++
		case 'A' <= c && c <= 'Z':
			capitals++
		case c == '_' || c == '-':
			tail, capitals = i+1, 0
		case c == '@' || c == '%' || c == '{':
			punctuated = true
		}
	}
	switch {
	case punctuated && isPrivate(segment), tail > 0 && len(segment)-tail >= 12 && capitals >= 4:
		return true
	case digits == 0:
		return false
	case digits >= 4, digits >= 3 && len(segment) >= 7, digits >= 2 && len(segment) >= 12:
		return true
	}
	last, _, _ := strings.Cut(segment[tail:], ".") // 17.json
	number, rest := cutDigits(last)
	return number != "" && rest == ""
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func cutDigits(s string) (digits, rest string) {
	i := 0
	for i < len(s) && isDigit(s[i]) {
		i++
	}
	return s[:i], s[i:]
}
