package api

import (
	"cmp"
	_ "embed" // for the document
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/gin-gonic/gin"
	"go.yaml.in/yaml/v4"

	"github.com/agentvitals/agentvitals/internal/apierror"
	"github.com/agentvitals/agentvitals/server/endpoint"
)

//go:embed openapi.yaml
var openAPI []byte

// document is openapi.yaml with the schemas that are declared in Go. It is read when it is first needed.
var document = sync.OnceValues(func() (*openapi3.T, error) {
	// The loader would stop at the references to those schemas, so it only resolves, once they are added.
	var written any
	if err := yaml.Unmarshal(openAPI, &written); err != nil {
		return nil, err
	}
	text, err := json.Marshal(written)
	if err != nil {
		return nil, err
	}
	var whole openapi3.T
	if err := whole.UnmarshalJSON(text); err != nil {
		return nil, err
	}
	maps.Copy(whole.Components.Schemas, countSchemas())
	maps.Copy(whole.Components.Schemas, ruleSchemas())
	return &whole, openapi3.NewLoader().ResolveRefsIn(&whole, nil)
})

// MountOpenAPI adds GET /openapi.json, which describes every endpoint.
func MountOpenAPI(r endpoint.Router) {
	r.Read.GET("/openapi.json", Handle(func(*gin.Context) (*openapi3.T, error) { return document() }))
}

// RefuseUnknownParameters holds the endpoints under /v1 to the parameters that are described
// for them. With a misspelt agent_id, the whole fleet's answer would pass for one agent's.
func RefuseUnknownParameters(c *gin.Context) {
	if c.Request.URL.RawQuery == "" || !strings.HasPrefix(c.FullPath(), "/v1/") {
		return
	}
	whole, err := document()
	if err != nil {
		panic(err) // the document is part of the program
	}
	template := c.FullPath()
	for _, p := range c.Params {
		template = strings.Replace(template, ":"+p.Key, "{"+p.Key+"}", 1)
	}
	var known []string
	for _, p := range whole.Paths.Value(template).GetOperation(c.Request.Method).Parameters {
		if p.Value.In == openapi3.ParameterInQuery {
			known = append(known, p.Value.Name)
		}
	}
	for name := range c.Request.URL.Query() {
		if !slices.Contains(known, name) {
			want := "one that this endpoint has (" + cmp.Or(strings.Join(known, ", "), "none") + ")"
			endpoint.Fail(c, apierror.Invalid("the parameter", name, want))
			return
		}
	}
}
