package server_test

import (
	"encoding/base64"
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/agentvitals/agentvitals/server/config"
	"github.com/agentvitals/agentvitals/server/servertest"
)

const threeTokens = `
tokens:
  - {name: shipper, secret: secret-of-the-shipper, scopes: [ingest]}
  - {name: viewer, secret: secret-of-the-viewer, scopes: [read]}
  - {name: on-call, secret: secret-of-the-on-call, scopes: [admin]}
`

func TestAccess(t *testing.T) {
	service := servertest.Start(t, afterTheCaptures)
	want := func(t *testing.T, status int, method, path string, headers ...string) {
		t.Helper()
		if reply := service.Do(method, path, "", headers...); reply.Status != status {
			t.Errorf("%s %s with %q: %d %s, want %d", method, path, headers, reply.Status, reply.Body, status)
		}
	}

	t.Run("with no tokens, another site in the browser can neither read nor change anything", func(t *testing.T) {
		want(t, 200, "GET", "/v1/requests")
		want(t, 200, "GET", "/v1/requests", "Host", "localhost:4480")
		want(t, 200, "POST", "/v1/requests", "Origin", service.URL, "Sec-Fetch-Site", "same-origin")
		// a link in an alert
		want(t, 200, "GET", "/v1/requests", "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Mode", "navigate")

		want(t, 403, "GET", "/v1/requests", "Host", "rebound.example:4480")
		want(t, 403, "GET", "/v1/requests", "Origin", "https://other.example")
		want(t, 403, "GET", "/v1/backup", "Sec-Fetch-Site", "cross-site")
		want(t, 403, "POST", "/v1/requests", "Origin", "http://127.0.0.1:3000")
		want(t, 403, "POST", "/v1/silences", "Origin", "null")
	})

	if err := service.Server.Reload(func() (config.File, error) {
		return config.Parse("tokens.yml", []byte(threeTokens), func(*config.File) {})
	}); err != nil {
		t.Fatal(err)
	}
	bearer := func(name string) []string { return []string{"Authorization", "Bearer secret-of-the-" + name} }

	t.Run("a token has its scopes and no others", func(t *testing.T) {
		for name, statuses := range map[string][3]int{
			"nobody": {401, 401, 401}, "shipper": {200, 403, 403}, "viewer": {403, 200, 403},
			"on-call": {200, 200, 400},
		} {
			want(t, statuses[0], "POST", "/v1/requests", bearer(name)...)
			want(t, statuses[1], "GET", "/metrics", bearer(name)...)
			want(t, statuses[2], "POST", "/v1/silences", bearer(name)...)
		}
	})
	t.Run("a token works as the Basic password, but not from another site", func(t *testing.T) {
		basic := "Basic " + base64.StdEncoding.EncodeToString([]byte("anyone:secret-of-the-on-call"))
		want(t, 200, "GET", "/v1/requests", "Authorization", basic)
		want(t, 403, "POST", "/v1/silences", "Authorization", basic, "Sec-Fetch-Site", "cross-site")
	})
	t.Run("probes need none", func(t *testing.T) {
		want(t, 200, "GET", "/healthz")
		want(t, 200, "GET", "/readyz")
	})
	t.Run("a failed reload keeps the tokens", func(t *testing.T) {
		if service.Server.Reload(func() (config.File, error) {
			return config.Default(), errors.New("bad file")
		}) == nil {
			t.Error("the reload succeeded")
		}
		if service.Server.Reload(func() (config.File, error) { return config.Default(), nil }) == nil {
			t.Error("an empty file removed the tokens")
		}
		want(t, 401, "GET", "/v1/requests")
	})
	t.Run("a misspelt parameter is refused", func(t *testing.T) {
		want(t, 400, "GET", "/v1/requests?agent=bot", bearer("viewer")...)
		want(t, 200, "GET", "/v1/requests?agent_id=bot", bearer("viewer")...)
	})
	t.Run("an unknown endpoint is an error like any other", func(t *testing.T) {
		if reply := service.Do("GET", "/v2/agents", ""); reply.Status != http.StatusNotFound ||
			!strings.Contains(reply.Body, `"error_code":"not_found"`) {
			t.Errorf("%+v", reply)
		}
	})
}
