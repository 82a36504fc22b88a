package format

import (
	"slices"
	"strings"
	"time"

	"github.com/agentvitals/agentvitals/ingest/request"
)

// A layout says under which keys one format keeps the fields of a request.
// Every layout also reads the native record's keys, after its own, and headers
// that are logged as flat keys.
type layout struct {
	name string
	// An entry is of this layout if it has all the keys of one of the marks.
	marks [][]string
	keys  keys
	// durationUnit applies to the layout's own keys. Zero means milliseconds.
	durationUnit time.Duration
	// The keys of objects that hold headers, and whether those are spelt as on the wire.
	requestHeaders, responseHeaders string
	moreHeaders                     [][2]string // other names for that pair of objects
	verbatimHeaders                 bool
	allHeaders                      bool // the objects hold every header that was sent

	// scan, for a format of plain text, fills the draft from a line in place of keys, if the line is of this layout.
	scan func(*entry, *request.Draft, string) bool
	// adjust does what a table cannot say, and returns false for an entry that
	// is no request. It may read the keys above and those in extra.
	adjust func(*entry, *request.Draft) bool
	extra  []string
	// cutPath reports whether the gateway logged only the start of the path and query.
	cutPath func(*entry) bool
	// ownService is the key of the name that the gateway has for the API.
	ownService string

	advice advice

	// Filled in by newVocabulary.
	index   int
	markIDs [][]int
	sources []source
}

// keys lists for each field the keys that may hold it, best first.
type keys = map[request.Field]request.Names

type source struct {
	field  request.Field
	id     int
	path   string
	native bool
}

// A vocabulary is every key that some layout reads. It does not change once made.
type vocabulary struct {
	conventions *request.Conventions

	layouts                   []*layout
	specific                  []*layout // in the order in which they are tried
	native, generic, spanKeys *layout
	rpcSpans, mcpSpans        *layout

	scanned []*layout // those of plain text
	nginx   *layout

	ids           map[string]int // from 1
	parents       map[string]bool
	nativeKeys    map[string]bool
	shipperKeys   map[string]bool
	headerObjects []headerObject
	stamps        []int
}

type headerObject struct {
	prefix    string
	direction request.Direction
	verbatim  bool
}

func newVocabulary(mapped []layout, conventions *request.Conventions) *vocabulary {
	v := &vocabulary{
		conventions: conventions, ids: map[string]int{},
		parents: map[string]bool{}, nativeKeys: map[string]bool{}, shipperKeys: map[string]bool{},
	}
	for _, l := range mapped {
		v.add(l)
	}
	for _, l := range []layout{
		kubernetesAudit(), cloudTrail(), googleCloud(), cloudFront(), agentgateway(),
		kong(), caddy(), traefik(), cloudflare(), envoy(), haproxy(), apiGateway(),
	} {
		v.add(l)
	}
	v.nginx = v.add(nginx())
	v.spanKeys = v.add(semanticConventions())
	v.specific = v.layouts
	v.rpcSpans, v.mcpSpans = v.add(rpcSpans()), v.add(mcpSpans())
	v.native, v.generic = v.add(native()), v.add(genericGateway())

	for _, l := range []layout{combined(), haproxyText(), envoyText(), alb()} {
		v.scanned = append(v.scanned, v.add(l))
	}

	for _, source := range v.native.sources {
		v.nativeKeys[source.path] = true
	}
	for _, path := range slices.Concat(stampKeys, partialKeys, mergedShipperKeys) {
		v.shipperKeys[path] = true
	}
	v.idsOf(slices.Concat(partialKeys, messageKeys))
	v.stamps = v.idsOf(stampKeys)
	return v
}

func (v *vocabulary) add(l layout) *layout {
	l.index = len(v.layouts)
	for _, mark := range l.marks {
		l.markIDs = append(l.markIDs, v.idsOf(mark))
	}
	for field := range request.FieldCount {
		for _, path := range l.keys[field] {
			l.sources = append(l.sources, source{field, v.id(path), path, false})
		}
		// In a gateway's log, "target" is more likely the upstream.
		if field.Native() && (field != request.Target || l.name == nativeName) {
			l.sources = append(l.sources, source{field, v.id(field.String()), field.String(), true})
		}
	}
	v.idsOf(l.extra)
	if l.ownService != "" {
		v.id(l.ownService)
	}
	v.addHeaderObject(l.requestHeaders, request.FromClient, l.verbatimHeaders)
	v.addHeaderObject(l.responseHeaders, request.FromServer, l.verbatimHeaders)
	for _, pair := range l.moreHeaders {
		v.addHeaderObject(pair[0], request.FromClient, l.verbatimHeaders)
		v.addHeaderObject(pair[1], request.FromServer, l.verbatimHeaders)
	}
	v.layouts = append(v.layouts, &l)
	return &l
}

func (v *vocabulary) addHeaderObject(path string, direction request.Direction, verbatim bool) {
	if path != "" {
		v.id(path)
		v.parents[path] = true
		v.headerObjects = append(v.headerObjects, headerObject{path + ".", direction, verbatim})
	}
}

func (v *vocabulary) id(path string) int {
	if v.ids[path] == 0 {
		v.ids[path] = len(v.ids) + 1
		for end := strings.LastIndexByte(path, '.'); end > 0; end = strings.LastIndexByte(path[:end], '.') {
			v.parents[path[:end]] = true
		}
	}
	return v.ids[path]
}

func (v *vocabulary) idsOf(paths []string) []int {
	ids := make([]int, len(paths))
	for i, path := range paths {
		ids[i] = v.id(path)
	}
	return ids
}

// A plan is what follows from which keys an entry has. A log has few such shapes, so each is worked out once.
type plan struct {
	shape   uint64
	layout  *layout
	sources []*source // those of the layout that the entry has
}

func (e *entry) plan() *plan {
	p := &e.plans[e.shape%uint64(len(e.plans))]
	if p.shape != e.shape {
		p.shape, p.layout, p.sources = e.shape, e.findLayout(), p.sources[:0]
		if p.layout != nil {
			p.sources = e.appendSources(p.sources, p.layout)
		}
	}
	return p
}

func (e *entry) appendSources(held []*source, l *layout) []*source {
	for i := range l.sources {
		if e.holds(l.sources[i].id) {
			held = append(held, &l.sources[i])
		}
	}
	return held
}

// sourcesOf returns the sources of a layout that the entry has.
func (e *entry) sourcesOf(l *layout) []*source {
	if p := e.plan(); p.layout == l {
		return p.sources
	}
	return e.appendSources(nil, l)
}

// recognise returns the layout of the entry at hand, or nil if it is no request.
func (s *stream) recognise() *layout { return s.entry.plan().layout }

func (e *entry) findLayout() *layout {
	for _, l := range e.specific {
		if e.fits(l) {
			return l
		}
	}
	flatAgent := slices.ContainsFunc(e.headers, func(k *key) bool {
		return k.flat && k.header.Field == request.AgentID
	})
	switch isNative := e.fits(e.native); {
	case isNative && (!flatAgent || e.has("agent_id")):
		return e.native
	case flatAgent && e.has("method"), e.fits(e.generic):
		return e.generic
	case e.has("agent_id") && e.has("operation"):
		return e.native
	}
	return nil
}

func (e *entry) fits(l *layout) bool {
marks:
	for _, mark := range l.markIDs {
		for _, id := range mark {
			if !e.holds(id) {
				continue marks
			}
		}
		return true
	}
	return false
}
