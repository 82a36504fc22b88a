package format_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agentvitals/agentvitals/ingest/format"
	"github.com/agentvitals/agentvitals/ingest/request"
)

const projectsDocument = `
info: {title: Projects, version: "1"}
servers: [{url: "https://{host}/{version}", variables: {host: {default: api.example}, version: {default: v1}}}, {url: /beta/}]
paths:
  /projects/{project}:
    parameters: [{$ref: "shared.yml#/project"}]
    get: {operationId: getProject, summary: Shows one}
    delete: {operationId: dropIt}
  /projects/mine:
    get: {operationId: listMine}
  /projects/{project}:archive:
    post: {operationId: archiveProject, x-agentvitals-effect: destructive}
  /projects/{project}/reset:
    post: {operationId: wipeProject}
  /search:
    post: {operationId: searchProjects}
  /reports:
    post: {operationId: runReport, x-agentvitals-effect: read}
  /trash:
    get: {operationId: deletePreview}
  /users/{id}/keys/{kind}.{format}:
    put:
      parameters:
        - {name: id, in: path, schema: {type: string, format: uuid}}
        - {name: kind, in: path, schema: {enum: [ssh, gpg]}}
        - {name: format, in: query, schema: {type: integer}}
  /orders/{n}:
    get: {parameters: [{name: n, in: path, description: Its number, schema: {allOf: [{type: integer}]}}]}
  /files/{path+}:
    get: {operationId: download}
  /graphql:
    post: {operationId: graphql}
`

// withOpenAPI returns a configuration in which every service has the document.
func withOpenAPI(t testing.TB, document, more string) (format.Config, error) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"api.yml":    document,
		"shared.yml": `project: {name: project, in: path, schema: {type: string, pattern: '^p_\d+$'}}`,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	config, err := parseConfig(`services: {"*": {openapi: api.yml` + more + `}}`)
	if err != nil {
		t.Fatal(err)
	}
	return config, config.LoadOpenAPI(dir)
}

func readWith(t *testing.T, config format.Config, line string) string {
	decoder, err := format.New(config)
	o := &outcome{}
	if err == nil {
		err = decoder.Decode(strings.NewReader(`{"request":"`+line+` HTTP/1.1","status":200,"http_x_agent_id":"a"}`),
			format.Defaults{}, o)
	}
	if err != nil {
		t.Fatal(err)
	}
	r := o.only(t)
	return strings.Join(strings.Fields(fmt.Sprintln(r.Operation, r.Route, r.Effect,
		map[bool]string{true: "malformed"}[r.MalformedID], map[bool]string{true: "undocumented"}[r.Undocumented])), " ")
}

func TestAnOpenAPIDocumentGivesRoutesNamesAndEffects(t *testing.T) {
	for _, head := range []string{"openapi: 3.0.3", "\uFEFFopenapi: 3.1.0"} {
		config, err := withOpenAPI(t, strings.ReplaceAll(head+projectsDocument, "\n", "\r\n"), "")
		if err != nil {
			t.Fatal(err)
		}
		const uuid = "5b1f0c52-0000-4000-8000-000000000001"
		for line, want := range map[string]string{
			"GET /v1/projects/p_7":                      "getProject /v1/projects/{project} read",
			"HEAD /beta/projects/p%5F7/?a=b":            "getProject /v1/projects/{project} read",
			"DELETE /projects/p_7":                      "dropIt /v1/projects/{project} destructive",
			"GET /v1/projects/apollo":                   "getProject /v1/projects/{project} read malformed",
			"GET /v1/projects/mine":                     "listMine /v1/projects/mine read",
			"DELETE /v1/projects/mine":                  "dropIt /v1/projects/{project} destructive malformed",
			"POST /v1/projects/p_7:archive":             "archiveProject /v1/projects/{project}:archive destructive",
			"POST /v1/projects/p_7/reset":               "wipeProject /v1/projects/{project}/reset destructive",
			"POST /v1/search":                           "searchProjects /v1/search write",
			"POST /v1/reports":                          "runReport /v1/reports read",
			"GET /v1/trash":                             "deletePreview /v1/trash read",
			"PUT /v1/users/" + uuid + "/keys/ssh.pem":   "/v1/users/{id}/keys/{kind}.{format} write",
			"PUT /v1/users/" + uuid + "/keys/putty.pem": "/v1/users/{id}/keys/{kind}.{format} write malformed",
			"PUT /v1/users/ann/keys/ssh.pem":            "/v1/users/{id}/keys/{kind}.{format} write malformed",
			"GET /v1/orders/17":                         "/v1/orders/{n} read",
			"GET /v1/orders/latest":                     "/v1/orders/{n} read malformed",
			"GET /v1/files/a/b/c.txt":                   "download /v1/files/{path+} read",
			"POST /v1/graphql":                          "/v1/graphql unknown",
			"PATCH /v1/projects/p_7":                    "/v1/projects/{id} write undocumented",
			"GET /v2/projects/p_7":                      "/v2/projects/{id} read undocumented",
			"OPTIONS /v1/projects/p_7":                  "/v1/projects/{id} read",
		} {
			if got := readWith(t, config, line); got != want {
				t.Errorf("%s under %q\ngot  %s\nwant %s", line, head, got, want)
			}
		}
		api := config.API("any")
		wantEqual(t, []bool{api.ByName("getProject").Described, api.ByName("dropIt").Described}, []bool{true, false})
		number := api.Find("GET", "/v1/orders/{n}").Parameters[0]
		wantEqual(t, fmt.Sprint(number.Name, " ", number.Described, " ", number.Shape.String()), "n true an integer")
	}
}

func TestTheConfigurationOutranksTheOpenAPIDocument(t *testing.T) {
	config, err := withOpenAPI(t, "openapi: 3.1.0"+projectsDocument, ", routes: {write: archiveProject}")
	if err != nil {
		t.Fatal(err)
	}
	wantEqual(t, readWith(t, config, "POST /v1/projects/p_7:archive"),
		"archiveProject /v1/projects/{project}:archive write")
}

func TestMistakesInAnOpenAPIDocumentAreNamed(t *testing.T) {
	for document, want := range map[string]string{
		`{"swagger":"2.0","paths":{}}`: "convert a Swagger 2.0 document",
		"openapi: 3.1.0":               "services.*.openapi: api.yml: it has no paths",
		"openapi: 3.1.0\npaths: {/a: {post: {x-agentvitals-effect: [delete]}}}":            "POST /a: x-agentvitals-effect is not read",
		"openapi: 3.1.0\npaths: {/a: {$ref: 'https://schemas.invalid/a.yml'}}":             "is not fetched",
		"openapi: 3.1.0\npaths: {/a: {parameters: [$ref: '#/components/parameters/nil']}}": "#/components/parameters/nil",
		"openapi: 3.1.0\npaths:\n\t/a: {}":                                                 "api.yml",
	} {
		if _, err := withOpenAPI(t, document, ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot %v, want %q", document, err, want)
		}
	}
}

func FuzzOpenAPIRoutes(f *testing.F) {
	f.Add("/a/{id}/{x}.{y}", "/a/1/b.c")
	f.Add("/{a}{b}/{+rest}", "//x/%2F/")
	f.Fuzz(func(t *testing.T, route, path string) {
		op := &request.APIOperation{
			Method: "GET", Route: route, Parameters: []request.PathParameter{{Name: "id"}, {Name: "y"}},
		}
		api := request.NewAPI([]*request.APIOperation{op})
		if api.Find("GET", path); api.Find("PUT", path) != nil {
			t.Error("it found another method")
		}
		if !strings.ContainsAny(route, "{}") && api.Find("GET", route) != op {
			t.Error("a plain route does not find itself")
		}
	})
}

func BenchmarkOpenAPI(b *testing.B) {
	for _, routes := range []int{20, 2000} {
		b.Run(fmt.Sprint(routes, " routes"), func(b *testing.B) {
			var document strings.Builder
			document.WriteString("openapi: 3.1.0\npaths:\n")
			for i := range routes {
				fmt.Fprintf(&document, "  /v1/orgs/{org}/kind%d/{id}: {get: {parameters: [{name: id, in: path, "+
					"schema: {type: integer}}]}}\n", i)
			}
			config, err := withOpenAPI(b, document.String(), "")
			if err != nil {
				b.Fatal(err)
			}
			api, path := config.API("any"), fmt.Sprintf("/v1/orgs/acme/kind%d/17", routes-1)
			b.ReportAllocs()
			for b.Loop() {
				if api.Find("GET", path) == nil {
					b.Fatal("no route")
				}
			}
		})
	}
}
