// Package needs finds the real programs that tests run against.
package needs

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"testing"
	"time"
)

// Program returns the path of the first of names that is installed, or calls Missing.
func Program(t testing.TB, names ...string) string {
	t.Helper()
	for _, name := range names {
		// Debian puts servers in /usr/sbin, which is only on root's path.
		for _, candidate := range []string{name, "/usr/sbin/" + name} {
			if path, err := exec.LookPath(candidate); err == nil {
				return path
			}
		}
	}
	Missing(t, "%s, which is not installed", names[0])
	return ""
}

// Missing skips a test for want of something, or fails it when AGENTVITALS_REQUIRE_PROGRAMS is set.
func Missing(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("AGENTVITALS_REQUIRE_PROGRAMS") != "" {
		t.Fatalf("this test needs "+format, args...)
	}
	t.Skipf("this test needs "+format, args...)
}

// Long skips a test under -short.
func Long(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("this test takes several seconds")
	}
}

// FreeAddress returns a loopback address for a program that cannot pick its own port.
// Its port is below those that the system hands out, or any outgoing connection could take it meanwhile.
func FreeAddress(t testing.TB) string {
	t.Helper()
	var err error
	for range 100 {
		var listener net.Listener
		if listener, err = net.Listen("tcp", fmt.Sprint("127.0.0.1:", 11_000+rand.IntN(21_000))); err == nil {
			defer listener.Close()
			return listener.Addr().String()
		}
	}
	t.Fatal("no port is free:", err)
	return ""
}

// Eventually waits for something that another process or goroutine brings
// about. Its deadline only ends a test that would otherwise hang.
func Eventually(t testing.TB, what string, happened func() bool) {
	t.Helper()
	deadline := time.After(2 * time.Minute)
	for poll := time.Tick(25 * time.Millisecond); !happened(); {
		select {
		case <-poll:
		case <-deadline:
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
