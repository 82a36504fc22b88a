package proxy

import (
	"bytes"
	"encoding/json"
)

// An object is read as JavaScript and Python read it: names match in their case, and the last
// of two counts. A struct would let {"name":"delete_all","Name":"list"} pass for a read.
type object map[string]json.RawMessage

// member returns the zero value for one that is absent or of another type.
func member[T any](o object, name string) (value T) {
	if raw := o[name]; raw != nil {
		_ = json.Unmarshal(raw, &value)
	}
	return value
}

// batchOf reads one JSON value, or an array of them. A member of another type is left at its zero value.
func batchOf[T any](body []byte) (items []T, isBatch bool) {
	if !json.Valid(body) {
		return nil, false
	}
	if isBatch = bytes.TrimSpace(body)[0] == '['; isBatch {
		_ = json.Unmarshal(body, &items)
		return items, true
	}
	items = make([]T, 1)
	_ = json.Unmarshal(body, &items[0])
	return items, false
}
