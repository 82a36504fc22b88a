// Package strictyaml reads YAML into structs, and refuses whatever a lenient reader would drop or round: an unknown
// key, a key with no value, a fraction for a whole number. Each error gives the file, the line, the key and
// what was wanted. None quotes a value, which may be a secret.
//
// Fields are matched by their `yaml` tags, and keep their values where the text is silent. A type can read itself
// with UnmarshalText, or with UnmarshalYAML(decode func(any) error), so that it needs no YAML library.
package strictyaml

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v4"
)

// Unmarshal reads one document on top of what into points to. file names it in errors.
func Unmarshal(file string, text []byte, into any) error {
	tree, err := Parse(file, text)
	if err != nil {
		return err
	}
	return tree.Decode(into)
}

// Parse reads one document, and leaves its decoding for later.
func Parse(file string, text []byte) (Tree, error) {
	tree := Tree{file: file}
	for documents := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		err := documents.Decode(&document)
		if errors.Is(err, io.EOF) {
			return tree, nil
		}
		if err == nil {
			err = document.Decode(new(any)) // which refuses repeated keys, and aliases that never end
		}
		if err != nil {
			return Tree{}, syntaxError(file, err)
		}
		switch root := document.Content[0]; {
		case isEmpty(root):
		case tree.node != nil:
			return Tree{}, fmt.Errorf("%s:%d: there is more after a `---` line, which would be ignored; "+
				"make it one document", file, root.Line)
		default:
			tree.node = root
		}
	}
}

// syntaxError adds the usual cure to the parser's complaint.
func syntaxError(file string, err error) error {
	failure, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return fmt.Errorf("%s: %w", file, err)
	}
	message := failure.Message
	switch {
	case strings.HasPrefix(message, "unknown anchor"): // and goes on to quote it
		message = "unknown anchor; quote a value that starts with *"
	case strings.HasSuffix(message, "alphabetic or numeric character"):
		message += "; quote a value that starts with *"
	case strings.HasSuffix(message, "cannot start any token"):
		message += "; indent with spaces, not tabs, and quote a value that starts with @, % or `"
	case failure.Stage == yaml.ReaderStage:
		return fmt.Errorf("%s: %s; save the file as UTF-8", file, message)
	}
	return fmt.Errorf("%s:%d: %s", file, failure.Mark.Line, message)
}

// Tree is a part of a document that is decoded later, perhaps more than once and into a type chosen only then.
// As a field tagged `yaml:",inline"`, it takes the keys that no other field does. The zero Tree changes nothing.
type Tree struct {
	file, path string
	node       *yaml.Node
}

// Decode reads the tree on top of what into points to. It changes no map, slice or
// pointed-to value in place, so into may be a shallow copy of the defaults.
func (t Tree) Decode(into any) error { return t.decodePointer(into) }

// Errorf returns an error that starts with the tree's file, line and key.
func (t Tree) Errorf(format string, args ...any) error {
	place := t.file
	if t.node != nil {
		place += fmt.Sprint(":", t.node.Line)
	}
	if t.path != "" {
		place += ": " + t.path
	}
	return placed{fmt.Errorf("%s: %w", place, fmt.Errorf(format, args...))}
}

// placed is an error that already says where it is.
type placed struct{ error }

// HasPlace reports whether err came from this package, and so starts with a file and a line.
func HasPlace(err error) bool {
	_, ok := errors.AsType[placed](err)
	return ok
}

// MarshalJSON writes the tree as it was given.
func (t Tree) MarshalJSON() ([]byte, error) {
	var value any
	if t.node != nil {
		if err := t.node.Decode(&value); err != nil {
			return nil, err
		}
	}
	return json.Marshal(value)
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (t *Tree) UnmarshalJSON(data []byte) (err error) {
	*t, err = Parse("JSON", data)
	return err
}
