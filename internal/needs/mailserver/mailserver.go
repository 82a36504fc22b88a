// Package mailserver runs Debian's aiosmtpd on loopback for tests, and reads what it was sent.
package mailserver

import (
	_ "embed" // for the script
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/wneessen/go-mail"

	"github.com/agentvitals/agentvitals/internal/needs"
)

//go:embed server.py
var script string

// Password is that of the user in Server.URL.
const Password = "only-for-tests"

// Server takes mail for anyone but gone@. Over TLS it asks for a login.
type Server struct {
	URL string
	CA  string // in PEM
	dir string
}

// Start runs a server until the test ends. scheme is smtp, smtps or smtp+insecure.
func Start(t *testing.T, scheme string) Server {
	t.Helper()
	python := filepath.Join(filepath.Dir(needs.Program(t, "aiosmtpd")), "python3") // the one that has the module
	address, dir := needs.FreeAddress(t), t.TempDir()
	s := Server{URL: scheme + "://vitals@" + address, CA: needs.Certificate(t, dir), dir: dir}
	if scheme == "smtp+insecure" {
		s.URL = scheme + "://" + address
	}
	_, port, _ := net.SplitHostPort(address)
	needs.Script(t, python, "-c", script, scheme, port, dir)
	return s
}

// Mail is a message as it arrived, and parsed.
type Mail struct {
	*mail.Msg
	Raw string
}

// Received returns the mail that has arrived, in no order.
func (s Server) Received(t *testing.T) (all []Mail) {
	t.Helper()
	names, _ := filepath.Glob(filepath.Join(s.dir, "mail", "new", "*")) // the pattern is valid
	for _, name := range names {
		raw, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		msg, err := mail.EMLToMsgFromString(string(raw))
		if err != nil {
			t.Fatalf("%v in\n%s", err, raw)
		}
		all = append(all, Mail{msg, string(raw)})
	}
	return all
}
