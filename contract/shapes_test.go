package contract

import "testing"

func TestShapes(t *testing.T) {
	for id, want := range map[string]string{
		"17": "integer", "A033E82D-fc5f-4e51-a5d6-5b42c2dcf9ce": "UUID", "ana%40example.com": "e-mail address",
		"%7Bproject_id%7D": "unfilled placeholder", "undefined": "unfilled placeholder", "{secret-1a2b}": "secret",
		"5f2b9c01e4a7d3": "hexadecimal", "proj_12x": "proj_…", "PAY-77": "PAY-…", "cus_NffrFeUfNVHib": "cus_…",
		"my-project": "name", "a\nb": "other text", "": "other text",
	} {
		if got := shapeOf(id); got != want {
			t.Errorf("%q is %q, want %q", id, got, want)
		}
	}
}

func TestWhereTheIDIs(t *testing.T) {
	for want, a := range map[string]address{
		"/projects/{id} 7":              {Route: "/projects/{id}/", Path: "/projects/7/"},
		"/projects/{id} my-app":         {Route: "/projects/my-app", Path: "/projects/my-app"},
		"/orgs/{id}/jobs/{id}:cancel 9": {Route: "/orgs/{id}/jobs/{id}:cancel", Path: "/orgs/7/jobs/9:cancel"},
		"/v1/users/{id}/keys/all ana":   {Route: "/v1/users/{name}/keys/all", Path: "/users/ana/keys/all"},
		"get_page 12":                   {Route: "/mcp", Path: "/mcp", Operation: "get_page", Target: "page_id/12"},
		"{id} ":                         {Operation: "listThings"},
	} {
		if s := a.slot(); s.String()+" "+s.id(&a) != want {
			t.Errorf("%+v has %q in %s, want %s", a, s.id(&a), s, want)
		}
	}
}
