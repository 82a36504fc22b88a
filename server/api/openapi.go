package api

import (
	"cmp"
	_ "embed" // for the document
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/gin-gonic/gin"
	"go.yaml.in/yaml/v3"

	"github.com/agentvitals/agentvitals/internal/apierror"
	"github.com/agentvitals/agentvitals/server/endpoint"
)

//go:embed openapi.yaml
var openAPI []byte

// MountOpenAPI adds GET /openapi.json, which describes every endpoint.
func MountOpenAPI(r endpoint.Router) {
	parsed := sync.OnceValues(func() (document map[string]any, err error) {
		if err := yaml.Unmarshal(openAPI, &document); err != nil {
			return nil, err
		}
		schemas := document["components"].(map[string]any)["schemas"].(map[string]any)
		for name, declared := range countSchemas() {
			schemas[name] = declared
		}
		return document, nil
	})
	r.Read.GET("/openapi.json", Handle(func(*gin.Context) (any, error) { return parsed() }))
}

// RefuseUnknownParameters returns a handler that holds the endpoints under /v1 to the parameters that are
// described for them. With a misspelt agent_id, the whole fleet's answer would pass for one agent's.
func RefuseUnknownParameters() gin.HandlerFunc {
	described := sync.OnceValue(describedParameters)
	return func(c *gin.Context) {
		known, ok := described()[strings.ToLower(c.Request.Method)+" "+c.FullPath()]
		for name := range c.Request.URL.Query() {
			if ok && !slices.Contains(known, name) {
				endpoint.Fail(c, apierror.Invalid("the parameter", name, "one that this endpoint has ("+cmp.Or(strings.Join(known, ", "), "none")+")"))
				return
			}
		}
	}
}

// describedParameters returns the query's parameters for each route, such as "get /v1/silences/:id".
func describedParameters() map[string][]string {
	type parameter struct {
		Name, In string
		Ref      string `yaml:"$ref"`
	}
	var document struct {
		Paths      map[string]map[string]struct{ Parameters []parameter }
		Components struct{ Parameters map[string]parameter }
	}
	if err := yaml.Unmarshal(openAPI, &document); err != nil {
		panic(err) // the document is part of the program
	}
	routes := map[string][]string{}
	for template, operations := range document.Paths {
		if !strings.HasPrefix(template, "/v1/") {
			continue
		}
		for method, operation := range operations {
			var names []string
			for _, p := range operation.Parameters {
				if p = cmp.Or(document.Components.Parameters[path.Base(p.Ref)], p); p.In == "query" {
					names = append(names, p.Name)
				}
			}
			routes[method+" "+regexp.MustCompile(`\{(\w+)\}`).ReplaceAllString(template, ":$1")] = names
		}
	}
	return routes
}
