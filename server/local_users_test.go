package server_test

import (
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/server/servertest"
)

func TestWithNoTokensOtherLocalUsersMayOnlyPostLogsAndScrape(t *testing.T) {
	curl := needs.Program(t, "curl")
	if os.Geteuid() != 0 {
		needs.Missing(t, "root, to act as other users")
	}
	const starter, stranger = 61001, 61002
	t.Setenv("SUDO_UID", "61001")
	s := servertest.Start(t, loopsBegin)
	status := func(user uint32, method, path string) string {
		cmd := exec.Command(curl, "-q", "-s", "--noproxy", "*", "-o", os.DevNull, "-w", "%{http_code}", s.URL+path)
		if cmd.Args = append(cmd.Args, "-X", method); method == http.MethodHead {
			cmd.Args = append(cmd.Args, "--head")
		}
		cmd.Dir, cmd.SysProcAttr = "/", &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: user, Gid: user}}
		printed, err := cmd.Output()
		if err != nil {
			t.Fatal(err)
		}
		return string(printed)
	}

	open := map[string]bool{
		"GET /healthz": true, "GET /readyz": true, "GET /metrics": true,
		"GET /oidc/callback": true, // not found, since nobody can sign in
		"POST /v1/requests":  true, "HEAD /v1/requests": true, "POST /v1/traces": true, "POST /v1/logs": true,
		"POST /opentelemetry.proto.collector.trace.v1.TraceService/Export": true,
		"POST /opentelemetry.proto.collector.logs.v1.LogsService/Export":   true,
	}
	s.Do(http.MethodGet, "/healthz", "") // gin finishes its routes on the first request
	for _, route := range s.Server.MountedRoutes() {
		got := status(stranger, route.Method, strings.ReplaceAll(route.Path, ":", ""))
		if refused := got == "403"; refused == open[route.Method+" "+route.Path] {
			t.Errorf("another user's %s %s gets %s", route.Method, route.Path, got)
		}
	}
	for _, user := range []uint32{0, starter} {
		page, change := status(user, http.MethodGet, "/"), status(user, http.MethodDelete, "/v1/silences/none")
		if page != "200" || change != "404" {
			t.Errorf("user %d gets %s for a page and %s for a change", user, page, change)
		}
	}
}
