// Package flatjson writes several values as the members of one JSON object, as embedding
// does for structs. Embedding cannot, once one of the values has JSON methods of its own.
package flatjson

import (
	"bytes"
	"encoding/json"
)

// Marshal joins the objects that parts are written as. None may be empty.
func Marshal(parts ...any) ([]byte, error) {
	members := make([][]byte, len(parts))
	for i, part := range parts {
		object, err := json.Marshal(part)
		if err != nil {
			return nil, err
		}
		members[i] = object[1 : len(object)-1]
	}
	return append(append([]byte{'{'}, bytes.Join(members, []byte{','})...), '}'), nil
}

// Unmarshal gives each of parts its members of an object.
func Unmarshal(object []byte, parts ...any) error {
	for _, part := range parts {
		if err := json.Unmarshal(object, part); err != nil {
			return err
		}
	}
	return nil
}
