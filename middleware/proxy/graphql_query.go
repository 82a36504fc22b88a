package proxy

import (
	"encoding/json"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"

	"github.com/agentvitals/agentvitals/ingest/request"
	"github.com/agentvitals/agentvitals/middleware"
	"github.com/agentvitals/agentvitals/middleware/internal/arguments"
)

// maxTokens bounds the memory of a syntax tree.
const maxTokens = 200_000

// A rootField is an operation. The name that a client gives its document is its own invention.
type rootField struct {
	name      string
	key       string            // in the result: its alias, or its name
	effect    middleware.Effect // empty leaves it to the service
	arguments arguments.Values  // nil if they are too large
}

// A queryReader finds the root fields of the requests in one body, with limits that hold for all together.
type queryReader struct {
	// What is left. A hash can stand for a document, and a name for a variable, any number of times.
	fields, queryBytes, variableBytes int
}

func newQueryReader(fields, bodyBytes int) *queryReader {
	return &queryReader{fields: fields, queryBytes: bodyBytes, variableBytes: 4 * bodyBytes}
}

// rootFields returns the fields that a server would run, in order, or none if it cannot tell.
func (r *queryReader) rootFields(q *graphQLRequest) []rootField {
	if r.queryBytes -= len(q.query); r.queryBytes < 0 {
		return nil
	}
	document, err := parser.ParseQueryWithTokenLimit(&ast.Source{Input: q.query}, maxTokens)
	if err != nil {
		return nil
	}
	operation := document.Operations.ForName(q.operationName)
	if operation == nil {
		return nil
	}
	w := walk{
		queryReader: r, given: q.variables, mutates: operation.Operation == ast.Mutation,
		fragments: map[string]ast.SelectionSet{}, defaults: map[string]*ast.Value{},
		variables: map[string]any{}, seen: map[string]bool{},
	}
	for _, fragment := range document.Fragments {
		w.fragments[fragment.Name] = fragment.SelectionSet
	}
	for _, variable := range operation.VariableDefinitions {
		w.defaults[variable.Variable] = variable.DefaultValue
	}
	w.defaultBytes = len(q.query)
	if w.collect(operation.SelectionSet); r.fields < 0 {
		return nil
	}
	if len(w.found) == 0 {
		return []rootField{{name: "__typename", key: "__typename", effect: middleware.Read}}
	}
	return w.found
}

// A walk goes through the top of one operation.
type walk struct {
	*queryReader
	given        object
	mutates      bool
	fragments    map[string]ast.SelectionSet // those not yet spread
	defaults     map[string]*ast.Value
	defaultBytes int // no default is larger
	variables    map[string]any

	seen  map[string]bool // fields with one key run once
	found []rootField
}

func (w *walk) collect(selections ast.SelectionSet) {
	for _, selection := range selections {
		switch s := selection.(type) {
		case *ast.Field:
			if !w.seen[s.Alias] && s.Name != "__typename" && w.includes(s.Directives) {
				w.seen[s.Alias] = true
				w.add(s)
			}
		case *ast.InlineFragment:
			if w.includes(s.Directives) {
				w.collect(s.SelectionSet)
			}
		case *ast.FragmentSpread:
			if fragment := w.fragments[s.Name]; w.includes(s.Directives) {
				delete(w.fragments, s.Name)
				w.collect(fragment)
			}
		}
	}
}

func (w *walk) includes(directives ast.DirectiveList) bool {
	for _, directive := range directives {
		if condition := directive.Arguments.ForName("if"); condition != nil {
			holds := w.value(condition.Value)
			if directive.Name == "skip" && holds == true || directive.Name == "include" && holds == false {
				return false
			}
		}
	}
	return true
}

func (w *walk) add(field *ast.Field) {
	if w.fields--; w.fields < 0 {
		return
	}
	found := rootField{name: arguments.Bounded(field.Name), key: field.Alias, arguments: arguments.Values{}}
	switch {
	case !w.mutates:
		found.effect = middleware.Read
	case request.EffectOfName(field.Name) == request.Read: // a mutation writes, whatever it is called
		found.effect = middleware.Write
	}
	for _, argument := range field.Arguments {
		found.arguments[argument.Name] = w.value(argument.Value)
	}
	if w.variableBytes < 0 {
		found.arguments = nil
	}
	w.found = append(w.found, found)
}

// value gives the same for a literal as for a variable that holds it.
func (w *walk) value(v *ast.Value) any {
	switch v.Kind {
	case ast.Variable:
		return w.variable(v.Raw)
	case ast.IntValue, ast.FloatValue:
		return json.Number(v.Raw)
	case ast.BooleanValue:
		return v.Raw == "true"
	case ast.NullValue:
		return nil
	case ast.ListValue:
		list := []any{}
		for _, child := range v.Children {
			list = append(list, w.value(child.Value))
		}
		return list
	case ast.ObjectValue:
		members := arguments.Values{}
		for _, child := range v.Children {
			members[child.Name] = w.value(child.Value)
		}
		return members
	}
	return v.Raw
}

func (w *walk) variable(name string) any {
	raw, given := w.given[name]
	value, known := w.variables[name]
	switch byDefault := w.defaults[name]; {
	case given:
		if w.variableBytes -= len(raw); !known {
			value = arguments.DecodeValue(raw)
		}
	case byDefault != nil:
		if size := len(byDefault.Raw); len(byDefault.Children) == 0 {
			w.variableBytes -= size
		} else {
			w.variableBytes -= w.defaultBytes
		}
		if !known {
			value = w.value(byDefault) // the parser allows it no variables
		}
	}
	w.variables[name] = value
	return value
}
