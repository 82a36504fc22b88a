package server_test

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/server/servertest"
)

// The other way round, that each described operation answers as described, is tested in server/api.
func TestEveryRouteButThePagesIsInTheOpenAPIDocument(t *testing.T) {
	s := servertest.Start(t, time.Date(2026, 3, 8, 12, 0, 0, 0, time.UTC))
	var document struct {
		Paths map[string]map[string]json.RawMessage
	}
	s.Get("/openapi.json", &document)
	parameter := regexp.MustCompile(`:(\w+)`)
	for _, route := range s.Server.MountedRoutes() {
		if strings.HasPrefix(route.Path, "/opentelemetry.") {
			continue // gRPC, which OpenAPI cannot describe
		}
		signsIn := slices.Contains([]string{"/oidc/callback", "/use-token", "/sign-out"}, route.Path)
		isPage := strings.Contains(route.Handler, "/server/web.") || signsIn
		operations := document.Paths[parameter.ReplaceAllString(route.Path, "{$1}")]
		if described := operations[strings.ToLower(route.Method)] != nil; described == isPage {
			t.Errorf("%s %s: described is %t", route.Method, route.Path, described)
		}
	}
}
