package access

import (
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func TestThePeerIsKnownOnlyWhileItsProcessHoldsTheConnection(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells")
	}
	for _, address := range []string{"127.0.0.1:0", "[::1]:0"} {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			t.Logf("not tried on %s: %v", address, err)
			continue
		}
		defer listener.Close()
		client, err := net.Dial("tcp", listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		conn, err := listener.Accept()
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()

		_ = client.(*net.TCPConn).CloseWrite() // as nc does after its request
		if user, err := peerUser(conn); err != nil || user != uint32(os.Geteuid()) {
			t.Errorf("%s: user %d, %v", address, user, err)
		}
		client.Close()
		if user, err := peerUser(conn); err == nil {
			t.Errorf("%s: a closed socket passes for that of user %d", address, user)
		}
	}
}

func TestWhereUsersCannotBeToldApartTheOwnerIsWhoeverReadsTheTokenFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), OwnerTokenFile)
	var first string
	for range 2 { // a restart keeps the token
		g, err := NewGuard(&net.TCPAddr{IP: net.IPv6loopback}, &url.URL{Scheme: "http", Host: "localhost"}, nil)
		if err != nil || g.UseOwnerToken(path) != nil {
			t.Fatal(err)
		}
		if text, _ := os.ReadFile(path); first == "" {
			first = strings.TrimSpace(string(text))
		}
		for _, try := range []struct {
			token string
			scope Scope
			want  bool
		}{{"", Ingest, true}, {"", Scrape, true}, {"", Read, false}, {"wrong", Admin, false}, {first, Admin, true}} {
			r := httptest.NewRequest(http.MethodGet, "http://localhost/", nil)
			r.SetBasicAuth("anyone", try.token)
			if _, refusal := g.Check(r, try.scope); (refusal == nil) != try.want {
				t.Errorf("%+v: %v", try, refusal)
			}
		}
	}
}
