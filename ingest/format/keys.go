package format

import (
	"math/rand/v2"
	"strings"

	"github.com/valyala/fastjson"

	"github.com/agentvitals/agentvitals/ingest/request"
)

// An entry holds the values of one object or span under the keys that some
// layout knows. A nested key is its path, joined by dots, so {"a":{"b":1}} and
// {"a.b":1} are the same.
type entry struct {
	*vocabulary
	builder *request.Builder

	root   *key // every key met so far, so that each is worked out once
	cached int
	last   *key

	serial  uint64   // of the current entry
	shape   uint64   // a hash of which known keys it has
	plans   [32]plan // by shape
	values  []value
	numbers *[]byte // where numbers and unescaped values are kept as text
	headers []*key  // that are present, even if empty
	foreign []*key  // that the native record does not have
	isSpan  bool
	blanks  bool            // some key is present with no value
	tree    *fastjson.Value // nil unless it was parsed as one
	remark  string          // a warning that its layout has about it

	unescaping []byte // reused for each string that has an escape
}

type value struct {
	serial uint64 // of the last entry that had the key
	text   string
	kind   kind
}

type kind uint8

const (
	scalar kind = iota
	boolean
	container
)

// A key is what one path means.
type key struct {
	parent, next *key
	name, path   string
	written      string // `"name":`, for a key at the top that needs no escape

	salt     uint64          // random, for entry.shape
	id       int             // in entry.values; 0 if no layout reads it
	children map[string]*key // nil if nothing inside it is read

	isHeader bool
	flat     bool // a header that is not inside an object of headers
	header   request.Header

	native        bool   // a key of the native record
	nativeHeaders bool   // one of its two objects
	foreign       bool   // unexpected in a native record
	timeLike      bool   // and named as a time might be
	warning       string // about that, once it was needed
}

const (
	maxCachedKeys = 4096
	maxKeyBytes   = 256
)

func newEntry(v *vocabulary, builder *request.Builder) entry {
	return entry{vocabulary: v, builder: builder, values: make([]value, len(v.ids)+1), cached: maxCachedKeys}
}

func (e *entry) reset(numbers *[]byte) {
	if e.cached >= maxCachedKeys {
		e.root, e.cached = &key{children: map[string]*key{}}, 0
	}
	e.serial, e.shape = e.serial+1, 0
	e.last = e.root
	*numbers = (*numbers)[:0]
	e.numbers, e.headers, e.foreign = numbers, e.headers[:0], e.foreign[:0]
	e.isSpan, e.blanks, e.tree, e.remark = false, false, nil, ""
	e.builder.Reset()
}

// child returns the key of that name inside parent. Entries tend to repeat their
// order of keys, so the one that followed last time is tried before the map.
func (e *entry) child(parent *key, name string) *key {
	k := e.last.next
	if k == nil || k.parent != parent || k.name != name {
		k = e.lookUp(parent, name[:min(len(name), maxKeyBytes)])
		e.last.next = k
	}
	return e.enter(k)
}

func (e *entry) enter(k *key) *key {
	e.last = k
	if k.foreign {
		e.foreign = append(e.foreign, k)
	}
	return k
}

func (e *entry) lookUp(parent *key, name string) *key {
	k := parent.children[name]
	if k == nil {
		own := strings.Clone(name)
		if parent == e.root {
			if k = e.define(own); !strings.ContainsAny(own, `"\`) {
				k.written = `"` + own + `":`
			}
		} else {
			k = e.define(parent.path + "." + own)
			k.foreign = false
		}
		k.parent, k.name, parent.children[own] = parent, own, k
		e.cached++
	}
	return k
}

// set records a value. Of two equal keys the later wins, since shippers put
// their own keys before the record's. Of two equal headers the first does.
func (e *entry) set(k *key, text string, kind kind) {
	text = request.Present(text)
	e.blanks = e.blanks || text == "" && kind == scalar
	e.shape += k.salt
	e.values[k.id] = value{e.serial, text, kind}
	if k.isHeader {
		e.headers = append(e.headers, k)
		if slot := &e.builder.Draft.Headers[k.header.Slot]; slot.Text == "" {
			*slot = request.HeaderValue{Text: text, Logged: true}
		}
	}
}

// keep takes the numbers with one more appended, and returns that one.
func (e *entry) keep(numbers []byte) string {
	text := borrow(numbers[len(*e.numbers):])
	*e.numbers = numbers
	return text
}

// collectJSON takes in an object, and returns false if it is nested too deeply.
func (e *entry) collectJSON(object *fastjson.Value, parent *key, depth int) bool {
	ok := depth <= MaxNesting
	object.GetObject().Visit(func(name []byte, v *fastjson.Value) {
		k := e.child(parent, borrow(name))
		if k.nativeHeaders && (len(v.GetArray()) > 0 || request.Present(borrow(v.GetStringBytes())) != "") {
			e.foreign = append(e.foreign, k)
		}
		switch t := v.Type(); {
		case t == fastjson.TypeObject && k.children != nil:
			e.set(k, "", container)
			ok = ok && e.collectJSON(v, k, depth+1)
			return
		case t == fastjson.TypeObject, t == fastjson.TypeArray:
			ok = ok && fitsNesting(v, depth+1)
			if values := v.GetArray(); len(values) > 0 && !k.native {
				v = values[0]
			}
		}
		if k.id != 0 || k.isHeader {
			e.setJSON(k, v)
		}
	})
	return ok
}

func (e *entry) setJSON(k *key, v *fastjson.Value) {
	switch v.Type() {
	case fastjson.TypeString:
		e.set(k, borrow(v.GetStringBytes()), scalar)
	case fastjson.TypeNumber: // as written: a float64 cannot hold nanoseconds
		e.set(k, e.keep(v.MarshalTo(*e.numbers)), scalar)
	case fastjson.TypeTrue:
		e.set(k, "true", boolean)
	case fastjson.TypeFalse:
		e.set(k, "false", boolean)
	case fastjson.TypeNull:
		e.set(k, "", scalar)
	default:
		e.set(k, "", container)
	}
}

func fitsNesting(v *fastjson.Value, depth int) bool {
	ok := depth <= MaxNesting
	switch v.Type() {
	case fastjson.TypeObject:
		v.GetObject().Visit(func(_ []byte, inner *fastjson.Value) { ok = ok && fitsNesting(inner, depth+1) })
	case fastjson.TypeArray:
		for _, inner := range v.GetArray() {
			ok = ok && fitsNesting(inner, depth+1)
		}
	default:
		return true
	}
	return ok
}

func (e *entry) holds(id int) bool { return e.values[id].serial == e.serial }

// has reports whether the entry has the key, even with no value. Like first,
// it sees only the keys of the vocabulary.
func (e *entry) has(path string) bool {
	id := e.ids[path]
	return id != 0 && e.holds(id)
}

// first returns the first value that is present under one of the keys.
func (e *entry) first(paths ...string) string {
	for _, path := range paths {
		if id := e.ids[path]; id != 0 && e.holds(id) && e.values[id].text != "" {
			return e.values[id].text
		}
	}
	return ""
}

// flatPrefixes give the direction of a header that is logged as a key of its own.
var flatPrefixes = []struct {
	text      string
	direction request.Direction
}{
	{"http_", request.FromClient}, {"req_", request.FromClient}, {"request_", request.FromClient},
	{"sent_http_", request.FromServer}, {"upstream_http_", request.FromServer}, {"res_", request.FromServer},
	{"resp_", request.FromServer}, {"response_", request.FromServer}, {"downstream_", request.FromServer},
}

// define works out what a path means.
func (v *vocabulary) define(path string) *key {
	k := &key{path: path, id: v.ids[path], salt: rand.Uint64()}
	if v.parents[path] {
		k.children = map[string]*key{}
	}
	k.nativeHeaders = path == v.native.requestHeaders || path == v.native.responseHeaders
	if k.native = v.nativeKeys[path] || k.nativeHeaders; !k.native {
		k.header, k.flat, k.isHeader = v.header(path)
		k.foreign = !k.isHeader && !v.shipperKeys[path]
		k.timeLike = k.foreign && timeLike.MatchString(path)
	}
	return k
}

func (v *vocabulary) header(path string) (header request.Header, flat, ok bool) {
	for _, object := range v.headerObjects {
		if name, inside := strings.CutPrefix(path, object.prefix); inside {
			header, ok = v.conventions.Header(object.direction, name)
			// On the wire, X_Agent_ID is another header than X-Agent-ID.
			return header, false, ok && (!object.verbatim || strings.EqualFold(name, header.Name))
		}
	}
	folded := strings.ReplaceAll(strings.ToLower(path), "-", "_")
	for _, prefix := range flatPrefixes {
		if name, found := strings.CutPrefix(folded, prefix.text); found {
			if header, ok = v.conventions.Header(prefix.direction, name); ok {
				return header, true, true
			}
		}
	}
	// With no prefix, a name will do if it travels in only one direction.
	sent, isSent := v.conventions.Header(request.FromClient, path)
	if received, isReceived := v.conventions.Header(request.FromServer, path); isReceived {
		return received, true, !isSent
	}
	return sent, true, isSent && sent.Field != request.BodyBytes // most logs' content_length is the response's
}
