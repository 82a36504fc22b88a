package needs

import (
	"bufio"
	"os/exec"
	"strings"
	"testing"
)

// Script runs a server until the test ends. It must print "ready" once it listens, and end when its input does.
func Script(t testing.TB, program string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	var complaints strings.Builder
	cmd.Stderr = &complaints
	_, _ = cmd.StdinPipe() // these fail only after Start
	out, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // the end of the test kills it
	for lines := bufio.NewScanner(out); lines.Text() != "ready"; {
		if !lines.Scan() {
			t.Fatalf("%s did not start: %v\n%s", program, cmd.Wait(), &complaints)
		}
	}
}
