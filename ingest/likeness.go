package ingest

import (
	"slices"
	"strings"
)

// A likeness is what two readings of one request have in common even if their identities differ: the
// first release's depended on the configuration, and a mapping or a header may newly give a request id.
type likeness struct {
	service, requestID, sender, path string
	time                             int64
	status                           uint16
	duration                         uint64
}

// likenesses are tried in turn. Each returns what it compares, and whether it can tell for a new row.
var likenesses = []func(r *storedRow) (likeness, bool){
	func(r *storedRow) (likeness, bool) {
		return likeness{requestID: r.RequestID, path: r.Path, sender: r.Sender, status: r.Status}, r.RequestID != ""
	},
	func(r *storedRow) (likeness, bool) {
		return likeness{requestID: r.RequestID, path: r.Path}, r.RequestID != ""
	},
	func(r *storedRow) (likeness, bool) {
		return likeness{requestID: r.RequestID}, r.RequestID != "" && isMasked(r.Path)
	},
	func(r *storedRow) (likeness, bool) {
		return likeness{sender: r.Sender, path: r.Path, status: r.Status, duration: r.Duration}, true
	},
	func(r *storedRow) (likeness, bool) {
		return likeness{sender: r.Sender, status: r.Status, duration: r.Duration}, isMasked(r.Path)
	},
}

// isMasked reports whether an earlier reading may have kept in clear what this text hides.
func isMasked(text string) bool { return strings.Contains(text, "{") }

// matchByLikeness picks, for each row that is not accounted for, at most one of the similar stored rows.
func matchByLikeness(b *batch, accounted map[uint64]bool, similar []storedRow) (matched []storedRow) {
	taken := map[uint64]bool{}
	for _, likenessOf := range likenesses {
		keyOf := func(r *storedRow) (likeness, bool) {
			key, tells := likenessOf(r)
			key.service, key.time = r.Service, r.Time
			return key, tells
		}
		alike := map[likeness][]*storedRow{}
		for i := range similar {
			if stored := &similar[i]; !taken[stored.Identity] {
				key, _ := keyOf(stored)
				alike[key] = append(alike[key], stored)
			}
		}
		for i := 0; i < len(b.Rows) && len(alike) > 0; i++ {
			r := b.asStored(i)
			key, tells := keyOf(&r)
			if !tells || accounted[r.Identity] {
				continue
			}
			candidates := alike[key]
			if at := slices.IndexFunc(candidates, r.mayBe); at >= 0 {
				matched = append(matched, *candidates[at])
				accounted[r.Identity], taken[candidates[at].Identity] = true, true
				candidates[at] = candidates[0]
				alike[key] = candidates[1:]
			}
		}
	}
	return matched
}

// mayBe reports whether nothing shows that a stored row is another request.
func (r *storedRow) mayBe(stored *storedRow) bool {
	idsDiffer := r.RequestID != "" && stored.RequestID != "" && r.RequestID != stored.RequestID &&
		!isMasked(r.RequestID)
	return !idsDiffer && (!r.Placed || !stored.Placed) // no configuration changes a place
}
