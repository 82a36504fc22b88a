package acceptance_test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/middleware"
	"github.com/agentvitals/agentvitals/server/servertest"
)

// playInNode runs a script that starts a server and prints its URL, and then plays the story at each URL that it is
// given.
func playInNode(t *testing.T, script string, variants ...string) {
	needs.Long(t)
	node := exec.CommandContext(t.Context(), needs.Program(t, "node"), "testdata/"+script, fmt.Sprint(loops),
		fmt.Sprint(fumbles))
	if _, err := os.Stat("testdata/node_modules"); err != nil {
		needs.Missing(t, "`npm ci --prefix middleware/acceptance/testdata`")
	}
	node.Stderr = t.Output()
	stdin, _ := node.StdinPipe()
	stdout, _ := node.StdoutPipe()
	if err := node.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = node.Wait() })
	lines := bufio.NewScanner(stdout)
	if !lines.Scan() {
		t.Fatal("the server did not start")
	}
	upstream := lines.Text()

	service := servertest.Start(t, time.Now())
	for _, variant := range variants {
		t.Run(variant, func(t *testing.T) {
			recorder := newRecorder(t, middleware.Config{Server: service.URL, Service: variant})
			fmt.Fprintln(stdin, variant, startProxy(t, recorder, upstream))
			if !lines.Scan() || lines.Text() != "done" {
				t.Fatalf("the clients failed: %q", lines.Text())
			}
		})
	}
	wantToldApart(t, service, variants...)
}

func TestClientsOfTheTypeScriptSDKAreToldApartThroughTheProxy(t *testing.T) {
	playInNode(t, "mcp.mjs", "2025-11-25", "2026-07-28")
}

func TestClientsOfAGraphQLServerAreToldApartThroughTheProxy(t *testing.T) {
	playInNode(t, "graphql.mjs", "one-by-one", "aliased")
}
