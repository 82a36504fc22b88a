package access

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/agentvitals/agentvitals/internal/apierror"
	"github.com/agentvitals/agentvitals/internal/atomicfile"
)

// With no tokens the service listens on loopback, where the kernel can say which user holds the other end
// of a connection. Its owners may do anything. Other users may only post logs and scrape.
var (
	owner     = Caller{Name: "local", Scopes: []Scope{Admin}}
	otherUser = Caller{Name: "local", Scopes: []Scope{Ingest, Scrape}}
)

// owners are root, the user that the service runs as, and the one who started it through sudo.
func owners() []uint32 {
	users := []uint32{0, uint32(os.Geteuid())}
	if starter, err := strconv.ParseUint(os.Getenv("SUDO_UID"), 10, 32); err == nil {
		users = append(users, uint32(starter))
	}
	return users
}

type peerKey struct{}

// ConnContext is for http.Server. It lets the guard find the user behind a connection, if it needs to, and only once.
func ConnContext(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, peerKey{}, sync.OnceValues(func() (uint32, error) { return peerUser(conn) }))
}

// localCaller identifies the caller of a service that has no tokens.
func (g *Guard) localCaller(r *http.Request, scope Scope) (Caller, *apierror.Error) {
	if refusal := g.checkOrigin(r); refusal != nil || otherUser.Can(scope) {
		return otherUser, refusal
	}
	if g.ownerToken != "" {
		if subtle.ConstantTimeCompare([]byte(secretOf(r)), []byte(g.ownerToken)) == 1 {
			return owner, nil
		}
		return otherUser, apierror.New(http.StatusUnauthorized, "unauthorized",
			"this system cannot tell its local users apart, so reading needs a token",
			"send the one in the file "+OwnerTokenFile+" in the data directory; commands take --token")
	}
	if peer, ok := r.Context().Value(peerKey{}).(func() (uint32, error)); ok {
		if user, err := peer(); err == nil && slices.Contains(g.owners, user) {
			return owner, nil
		}
	}
	return otherUser, forbidden("another_user",
		"the service has no tokens, so only root and the user who started it may read or change anything",
		"call it as one of them, or start it with --read-token, --admin-token and --ingest-token")
}

// checkOrigin stops a site that has pointed its own name at this machine, and any page of another origin.
func (g *Guard) checkOrigin(r *http.Request) *apierror.Error {
	if host := (&url.URL{Host: r.Host}).Hostname(); !isLoopback(host) && !strings.EqualFold(host, g.publicHost) {
		return forbidden("unknown_host", fmt.Sprintf("host %.80q is not this service's", r.Host),
			"call it as localhost, or give that name in --public-url and set tokens")
	}
	if origin := r.Header.Get("Origin"); origin != "" {
		if u, err := url.Parse(origin); err != nil || u.Host != r.Host {
			return crossSite()
		}
	}
	return nil
}

// OwnerTokenFile is the name, in the data directory, of the token that stands in for knowing the caller's user.
const OwnerTokenFile = "owner-token"

// CanTellUsersApart tries out, on a connection to itself, whether this system says who is at the other end.
func CanTellUsersApart(address net.Addr) bool {
	host, _, _ := net.SplitHostPort(address.String())
	listener, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
	if err != nil {
		return false
	}
	defer listener.Close()
	client, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		return false
	}
	defer client.Close()
	conn, err := listener.Accept()
	if err != nil {
		return false
	}
	defer conn.Close()
	user, err := peerUser(conn)
	return err == nil && user == uint32(os.Geteuid())
}

// UseOwnerToken makes the owner whoever can read the file at path, which it creates if need be. Call it before Check.
func (g *Guard) UseOwnerToken(path string) error {
	saved, err := os.ReadFile(path)
	if g.ownerToken = strings.TrimSpace(string(saved)); len(g.ownerToken) >= shortestSecret {
		return nil
	}
	if g.ownerToken = rand.Text(); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return atomicfile.Write(path, func(w io.Writer) error {
		_, err := fmt.Fprintln(w, g.ownerToken)
		return err
	})
}
