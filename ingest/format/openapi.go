package format

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/agentvitals/agentvitals/ingest/request"
)

// effectExtension states an operation's effect in an OpenAPI document.
const effectExtension = "x-agentvitals-effect"

// LoadOpenAPI reads the document of each service that names one. A relative path starts from dir.
func (c *Config) LoadOpenAPI(dir string) error {
	for _, name := range slices.Sorted(maps.Keys(c.Services)) {
		service := c.Services[name]
		if service.OpenAPI == "" {
			continue
		}
		path := service.OpenAPI
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		var err error
		if service.API, err = readOpenAPI(path); err != nil {
			return fmt.Errorf("services.%s.openapi: %s: %w", name, service.OpenAPI, err)
		}
		c.Services[name] = service
	}
	return nil
}

// API returns what LoadOpenAPI read for a service, or nil.
func (c Config) API(service string) *request.API {
	conventions, err := request.NewConventions(c.Services)
	if err != nil {
		return nil
	}
	return conventions.API(service)
}

// readOpenAPI does not validate the document, since few real ones pass and only their paths matter.
func readOpenAPI(path string) (*request.API, error) {
	loader := openapi3.NewLoader()
	loader.ReadFromURIFunc = func(loader *openapi3.Loader, location *url.URL) ([]byte, error) {
		if location.Host != "" {
			return nil, fmt.Errorf("%s is not fetched; save it beside the document", location.Redacted())
		}
		return openapi3.ReadFromFile(loader, location)
	}
	document, err := loader.LoadFromFile(path)
	switch {
	case err != nil:
		return nil, err
	case !strings.HasPrefix(document.OpenAPI, "3."):
		return nil, errors.New(`it has no "openapi: 3.0" or "3.1"; convert a Swagger 2.0 document first`)
	case document.Paths.Len() == 0:
		return nil, errors.New("it has no paths")
	}
	var operations []*request.APIOperation
	for _, template := range slices.Sorted(maps.Keys(document.Paths.Map())) {
		item := cmp.Or(document.Paths.Value(template), &openapi3.PathItem{})
		for _, method := range slices.Sorted(maps.Keys(item.Operations())) {
			op, err := describe(document, item, method, template)
			if err != nil {
				return nil, fmt.Errorf("%s %s: %w", method, template, err)
			}
			operations = append(operations, op)
		}
	}
	return request.NewAPI(operations), nil
}

func describe(document *openapi3.T, item *openapi3.PathItem, method, template string) (*request.APIOperation, error) {
	written := item.GetOperation(method)
	servers := document.Servers
	if written.Servers != nil && len(*written.Servers) > 0 {
		servers = *written.Servers
	} else if len(item.Servers) > 0 {
		servers = item.Servers
	}
	// Some documents tell operations of one path apart by a query or a fragment.
	template = template[:strings.IndexAny(template+"?", "?#")]
	routes := routesOf(servers, template)
	op := &request.APIOperation{
		Name: written.OperationID, Method: method, Route: routes[0], OtherRoutes: routes[1:],
		Described:  strings.TrimSpace(written.Summary+written.Description) != "",
		Deprecated: written.Deprecated,
	}
	for _, reference := range slices.Concat(written.Parameters, item.Parameters) {
		if reference == nil || reference.Value == nil || reference.Value.In != openapi3.ParameterInPath {
			continue
		}
		p := reference.Value
		if !slices.ContainsFunc(op.Parameters, func(own request.PathParameter) bool { return own.Name == p.Name }) {
			op.Parameters = append(op.Parameters, pathParameter(p))
		}
	}
	if stated, ok := written.Extensions[effectExtension]; ok {
		effects := []request.Effect{request.Read, request.Write, request.Destructive}
		i := slices.IndexFunc(effects, func(e request.Effect) bool { return stated == e.String() })
		if i < 0 {
			return nil, fmt.Errorf("%s is not read, write or destructive", effectExtension)
		}
		op.Effect = effects[i]
	}
	return op, nil
}

// routesOf returns a template after each server's base path, and then bare.
func routesOf(servers openapi3.Servers, template string) (routes []string) {
	for _, server := range append(slices.Clone(servers), nil) {
		base, _ := server.BasePath() // a URL that has none gives the bare template
		if route := strings.TrimSuffix(base, "/") + template; !slices.Contains(routes, route) {
			routes = append(routes, route)
		}
	}
	return routes
}

func pathParameter(p *openapi3.Parameter) request.PathParameter {
	parameter := request.PathParameter{Name: p.Name, Described: strings.TrimSpace(p.Description) != ""}
	if p.Schema == nil || p.Schema.Value == nil {
		return parameter
	}
	schema := p.Schema.Value
	if len(schema.AllOf) == 1 && schema.AllOf[0].Value != nil { // the usual way to describe a reference
		schema = schema.AllOf[0].Value
	}
	parameter.Described = parameter.Described || schema.Description != ""
	if p.Style != "" && p.Style != openapi3.SerializationSimple {
		return parameter
	}
	shape := request.Shape{Format: schema.Format, MinLength: int(schema.MinLength)}
	if types := schema.Type.Slice(); len(types) == 1 {
		shape.Type = types[0]
	}
	if schema.MaxLength != nil {
		shape.MaxLength = int(*schema.MaxLength)
	}
	if schema.Pattern != "" {
		shape.Pattern, _ = regexp.Compile(schema.Pattern) // one that only JavaScript can read is not checked
	}
	for _, value := range schema.Enum {
		shape.Enum = append(shape.Enum, fmt.Sprint(value))
	}
	parameter.Shape = shape
	return parameter
}
