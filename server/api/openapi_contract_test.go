package api_test

import (
	"encoding"
	"encoding/json"
	"io"
	"maps"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"

	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server/servertest"
)

// A contract holds a service to the document that it serves.
type contract struct {
	t        *testing.T
	service  *servertest.Service
	document *openapi3.T
	called   map[*openapi3.Operation]bool
}

// call makes a request such as "GET /v1/agents?limit=1", and checks the reply and, if it succeeds, the request.
// A path parameter is written as {name=value}.
func (c *contract) call(status int, line, body string, headers ...string) servertest.Reply {
	c.t.Helper()
	method, target, _ := strings.Cut(line, " ")
	path, _, _ := strings.Cut(target, "?")
	inPath := map[string]string{}
	if before, rest, ok := strings.Cut(path, "{"); ok {
		parameter, after, _ := strings.Cut(rest, "}")
		name, value, _ := strings.Cut(parameter, "=")
		target, path, inPath[name] = before+value+after+target[len(path):], before+"{"+name+"}"+after, value
	}
	item := c.document.Paths.Value(path)
	route := &routers.Route{
		Spec: c.document, Path: path, PathItem: item, Method: method, Operation: item.GetOperation(method),
	}
	c.called[route.Operation] = true

	headers = append([]string{"Content-Type", "application/json"}, headers...)
	reply := c.service.Do(method, target, body, headers...)
	if reply.Status != status {
		c.t.Fatalf("%s: %d %s", line, reply.Status, reply.Body)
	}
	request := &openapi3filter.RequestValidationInput{Request: httptest.NewRequest(method, target,
		strings.NewReader(body)),
		PathParams: inPath, Route: route, Options: &openapi3filter.Options{
			AuthenticationFunc: openapi3filter.NoopAuthenticationFunc,
		}}
	for i := 0; i < len(headers); i += 2 {
		request.Request.Header.Set(headers[i], headers[i+1])
	}
	for name := range request.Request.URL.Query() {
		if route.Operation.Parameters.GetByInAndName("query", name) == nil {
			c.t.Errorf("%s: the parameter %s is not described", line, name)
		}
	}
	if err := openapi3filter.ValidateRequest(c.t.Context(), request); err != nil && status < 300 {
		c.t.Errorf("%s: %v", line, err)
	}
	if err := openapi3filter.ValidateResponse(c.t.Context(),
		&openapi3filter.ResponseValidationInput{RequestValidationInput: request,
			Status: status, Header: reply.Header, Body: io.NopCloser(strings.NewReader(reply.Body)),
			Options: &openapi3filter.Options{IncludeResponseStatus: true, MultiError: true}}); err != nil {
		c.t.Errorf("%s: %.2000v", line, err)
	}

	var value any
	if described := route.Operation.Responses.Status(status); described != nil &&
		json.Unmarshal([]byte(reply.Body), &value) == nil {
		c.wantValueDescribed(line, value, described.Value.Content.Get("application/json").Schema.Value)
	}
	return reply
}

// flatten merges a schema with those that it is made of.
func flatten(schema *openapi3.Schema) openapi3.Schema {
	flat := *schema
	flat.Properties, flat.Required = openapi3.Schemas{}, slices.Clone(schema.Required)
	maps.Copy(flat.Properties, schema.Properties)
	for _, ref := range schema.AllOf {
		part := flatten(ref.Value)
		maps.Copy(flat.Properties, part.Properties)
		flat.Required = append(flat.Required, part.Required...)
	}
	return flat
}

// wantValueDescribed finds the fields that validation lets pass, since the document allows replies to grow.
func (c *contract) wantValueDescribed(place string, value any, schema *openapi3.Schema) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			c.wantValueDescribed(place, item, schema.Items.Value)
		}
	case map[string]any:
		properties := flatten(schema).Properties
		for name, inner := range value {
			if property := properties[name]; property != nil {
				c.wantValueDescribed(place+"."+name, inner, property.Value)
			} else if schema.AdditionalProperties.Has == nil {
				c.t.Errorf("%s.%s is not described", place, name)
			}
		}
	}
}

// wantTypeDescribed finds the fields that no reply in the test happens to hold, and descriptions of fields that are
// gone.
func wantTypeDescribed(t *testing.T, place string, typ reflect.Type, schema *openapi3.Schema) {
	switch {
	case typ.Implements(reflect.TypeFor[encoding.TextMarshaler]()) || typ == reflect.TypeFor[json.RawMessage]():
	case typ.Kind() == reflect.Pointer:
		wantTypeDescribed(t, place, typ.Elem(), schema)
	case typ.Kind() == reflect.Slice:
		wantTypeDescribed(t, place, typ.Elem(), schema.Items.Value)
	case typ.Kind() == reflect.Struct:
		flat := flatten(schema)
		for name, field := range jsonFields(typ) {
			property := flat.Properties[name]
			if property == nil {
				t.Errorf("%s.%s is not described", place, name)
				continue
			}
			delete(flat.Properties, name)
			optional := strings.Contains(field.Tag.Get("json"), ",omit")
			if optional && slices.Contains(flat.Required, name) {
				t.Errorf("%s.%s is described as required", place, name)
			}
			if nullable := field.Type.Kind() == reflect.Pointer && !optional; nullable != property.Value.Nullable {
				t.Errorf("%s.%s should have nullable: %t", place, name, nullable)
			}
			wantTypeDescribed(t, place+"."+name, field.Type, property.Value)
		}
		for name := range flat.Properties {
			t.Errorf("%s.%s is described, but does not exist", place, name)
		}
	}
}

func jsonFields(typ reflect.Type) map[string]reflect.StructField {
	fields := map[string]reflect.StructField{}
	if typ == reflect.TypeFor[metrics.Numbers]() { // its members are in no struct
		var members map[string]json.RawMessage
		object, _ := json.Marshal(metrics.Numbers{})
		_ = json.Unmarshal(object, &members)
		for name, member := range members {
			fields[name] = reflect.StructField{Type: reflect.TypeOf(member)}
		}
		return fields
	}
	for field := range typ.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case name == "" && field.Anonymous && field.Type.Kind() == reflect.Pointer:
			maps.Copy(fields, jsonFields(field.Type.Elem()))
		case name == "" && field.Anonymous:
			maps.Copy(fields, jsonFields(field.Type))
		case name != "-" && field.IsExported():
			fields[name] = field
		}
	}
	return fields
}
