package proxy

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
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

// batchOf reads one JSON value, or an array of them, or else returns none.
// A member of another type is left at its zero value.
func batchOf[T any](body []byte) (items []T, isBatch bool) {
	var err error
	if isBatch = bytes.HasPrefix(bytes.TrimSpace(body), []byte("[")); isBatch {
		err = json.Unmarshal(body, &items)
	} else {
		items = make([]T, 1)
		err = json.Unmarshal(body, &items[0])
	}
	if errors.As(err, new(*json.SyntaxError)) {
		return nil, false
	}
	return items, isBatch
}

// batchLimit is the most messages or root fields that are read of a request.
// The record of each repeats the request's path and headers, so large ones allow fewer.
func batchLimit(r *http.Request) int {
	size := 1 + len(r.RequestURI)
	for _, values := range r.Header {
		size += len(values[0])
	}
	return min(10_000, 32<<20/size)
}
