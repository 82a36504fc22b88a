package strictyaml

import (
	"encoding"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"unicode"

	"github.com/prometheus/common/model"
	"go.yaml.in/yaml/v4"
)

type unmarshaler interface {
	UnmarshalYAML(decode func(any) error) error
}

func (t Tree) decodePointer(into any) error {
	if t.node == nil {
		return nil
	}
	return t.decode(reflect.ValueOf(into).Elem())
}

func (t Tree) decode(into reflect.Value) error {
	if tree, ok := into.Addr().Interface().(*Tree); ok {
		*tree = t
		return nil
	}
	if isEmpty(t.node) {
		if isSection(into.Type()) {
			return nil
		}
		return t.Errorf("it has no value; give %s, or remove it", wanted(into.Type()))
	}
	switch self := into.Addr().Interface().(type) {
	case *model.Duration: // whose own error would quote the value
		return t.decodeScalar(into)
	case unmarshaler:
		return t.place(self.UnmarshalYAML(t.decodePointer))
	case encoding.TextUnmarshaler:
		if t.node.Kind != yaml.ScalarNode {
			return t.mismatch(into)
		}
		return t.place(self.UnmarshalText([]byte(t.node.Value)))
	}
	switch into.Kind() {
	case reflect.Pointer:
		fresh := reflect.New(into.Type().Elem())
		if !into.IsNil() {
			fresh.Elem().Set(into.Elem())
		}
		into.Set(fresh)
		return t.decode(fresh.Elem())
	case reflect.Struct:
		return t.decodeStruct(into)
	case reflect.Map:
		return t.decodeMap(into)
	case reflect.Slice:
		return t.decodeList(into)
	default:
		return t.decodeScalar(into)
	}
}

func (t Tree) decodeScalar(into reflect.Value) error {
	var number float64
	if t.node.ShortTag() == "!!float" && into.Kind() != reflect.String && t.node.Decode(&number) == nil {
		whole := into.CanInt() || into.CanUint()
		if math.IsNaN(number) || math.IsInf(number, 0) || (whole && number != math.Trunc(number)) {
			return t.mismatch(into)
		}
	}
	if t.node.Decode(into.Addr().Interface()) != nil {
		return t.mismatch(into)
	}
	return nil
}

func (t Tree) decodeList(into reflect.Value) error {
	if t.node.Kind != yaml.SequenceNode {
		return t.mismatch(into)
	}
	into.Set(reflect.MakeSlice(into.Type(), len(t.node.Content), len(t.node.Content)))
	var errs []error
	for i, node := range t.node.Content {
		element := Tree{t.file, fmt.Sprintf("%s[%d]", t.path, i), followed(node)}
		if isEmpty(element.node) {
			errs = append(errs, element.Errorf("it has no value; give one, or remove it"))
		} else {
			errs = append(errs, element.decode(into.Index(i)))
		}
	}
	return errors.Join(errs...)
}

func (t Tree) decodeMap(into reflect.Value) error {
	if t.node.Kind != yaml.MappingNode {
		return t.mismatch(into)
	}
	merged := reflect.MakeMap(into.Type())
	for key, value := range into.Seq2() {
		merged.SetMapIndex(key, value)
	}
	var errs []error
	for _, e := range entries(t.node) {
		key, value := reflect.New(into.Type().Key()).Elem(), reflect.New(into.Type().Elem()).Elem()
		if err := (Tree{t.file, t.path, e.key}).decode(key); err != nil {
			errs = append(errs, err)
			continue
		}
		if before := merged.MapIndex(key); before.IsValid() {
			value.Set(before)
		}
		errs = append(errs, t.child(e).decode(value))
		merged.SetMapIndex(key, value)
	}
	into.Set(merged)
	return errors.Join(errs...)
}

func (t Tree) decodeStruct(into reflect.Value) error {
	if t.node.Kind != yaml.MappingNode {
		return t.mismatch(into)
	}
	var f fields
	f.collect(into)
	others := &yaml.Node{Kind: yaml.MappingNode, Line: t.node.Line}
	var errs []error
	for _, e := range entries(t.node) {
		if i := slices.Index(f.keys, e.key.Value); i >= 0 {
			errs = append(errs, t.child(e).decode(f.values[i]))
		} else if f.rest.IsValid() {
			others.Content = append(others.Content, e.key, e.value)
		} else {
			errs = append(errs, t.unknownKey(e, f.keys))
		}
	}
	if f.rest.IsValid() {
		errs = append(errs, Tree{t.file, t.path, others}.decode(f.rest))
	}
	return errors.Join(errs...)
}

// fields are the keys of a struct and of those inline in it.
type fields struct {
	keys   []string
	values []reflect.Value
	rest   reflect.Value // an inline Tree or map, which takes all other keys
}

func (f *fields) collect(of reflect.Value) {
	for field, value := range of.Fields() {
		key, options, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		switch {
		case options == "inline" && (field.Type == reflect.TypeFor[Tree]() || value.Kind() == reflect.Map):
			f.rest = value
		case options == "inline":
			f.collect(value)
		case key != "" && key != "-":
			f.keys, f.values = append(f.keys, key), append(f.values, value)
		}
	}
}

func (t Tree) unknownKey(e entry, known []string) error {
	at := Tree{t.file, t.path, e.key}
	// Without a space after its colon, a key and its secret are read as one key.
	if strings.ContainsFunc(e.key.Value, func(r rune) bool { return !unicode.IsLetter(r) && r != '_' && r != '-' }) {
		return at.Errorf("unknown key; write `key: value`, with a key from %s", strings.Join(known, ", "))
	}
	return at.Errorf("unknown key %.40q; the keys here are %s", e.key.Value, strings.Join(known, ", "))
}

type entry struct{ key, value *yaml.Node }

// entries returns a mapping's own entries, and then those that it takes over with `<<`.
func entries(mapping *yaml.Node) []entry {
	var own, inherited []entry
	for pair := range slices.Chunk(mapping.Content, 2) {
		key, value := followed(pair[0]), followed(pair[1])
		switch {
		case key.ShortTag() != "!!merge":
			own = append(own, entry{key, value})
		case value.Kind == yaml.SequenceNode:
			for _, each := range value.Content {
				inherited = append(inherited, entries(followed(each))...)
			}
		default:
			inherited = append(inherited, entries(value)...)
		}
	}
	for _, e := range inherited {
		if !slices.ContainsFunc(own, func(had entry) bool { return had.key.Value == e.key.Value }) {
			own = append(own, e)
		}
	}
	return own
}

func (t Tree) child(e entry) Tree {
	return Tree{t.file, strings.TrimPrefix(t.path+"."+e.key.Value, "."), e.value}
}

func followed(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isEmpty(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

// isSection reports whether a type is a heading over keys. One whose keys are all commented out says nothing.
func isSection(t reflect.Type) bool {
	if t.Kind() == reflect.Slice || t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return t.Kind() == reflect.Map
	}
	return slices.ContainsFunc(reflect.VisibleFields(t), func(f reflect.StructField) bool {
		return f.Tag.Get("yaml") != ""
	})
}

func (t Tree) place(err error) error {
	if err == nil || HasPlace(err) {
		return err
	}
	return t.Errorf("%w", err)
}

func (t Tree) mismatch(into reflect.Value) error {
	want := wanted(into.Type())
	quoted := t.node.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0
	if into.CanFloat() && strings.HasSuffix(t.node.Value, "%") {
		want = "a share as a fraction, such as 0.6 for 60%"
	} else if quoted && into.Kind() <= reflect.Float64 && into.Type() != reflect.TypeFor[model.Duration]() {
		want += ", without quotes"
	}
	return t.Errorf("give %s", want)
}

func wanted(t reflect.Type) string {
	switch value := reflect.Zero(t); {
	case t == reflect.TypeFor[model.Duration]():
		return "a duration such as 90s, 10m, 24h or 7d"
	case t.Kind() == reflect.Pointer:
		return wanted(t.Elem())
	case t.Kind() == reflect.String || reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return "text"
	case t.Kind() == reflect.Bool:
		return "true or false"
	case value.CanInt():
		return "a whole number"
	case value.CanUint():
		return "a whole number, 0 or more"
	case value.CanFloat():
		return "a number"
	case t.Kind() == reflect.Slice:
		return "a list, such as [a, b] or []"
	case isSection(t):
		return "keys with their values"
	default:
		return "one"
	}
}
