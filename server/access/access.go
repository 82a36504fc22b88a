// Package access decides who may call what: by token, by a person's session or, on loopback with no
// tokens, by the local user behind the connection. Either way it keeps other sites in the user's browser out.
package access

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/agentvitals/agentvitals/internal/apierror"
	"github.com/agentvitals/agentvitals/internal/reach"
)

// Scope is a right that a token can have.
type Scope string

// The scopes. Admin includes all the others.
const (
	Ingest Scope = "ingest"
	Read   Scope = "read"
	Admin  Scope = "admin"
	// Scrape is for /metrics. Read includes it, and no token has it alone.
	Scrape Scope = "scrape"
)

func (s Scope) unknown() bool { return s != Ingest && s != Read && s != Admin }

// Caller is who made a request, and what they may do.
type Caller struct {
	// Name is what the change log records: the token's, a person's, or "local" where the service has no tokens.
	Name   string
	Scopes []Scope
	Reach  reach.Reach
	Person bool // signed in, and so able to sign out
}

// Can reports whether the caller has a scope, or one that includes it.
func (c Caller) Can(scope Scope) bool {
	return slices.Contains(c.Scopes, scope) || slices.Contains(c.Scopes, Admin) || (scope == Scrape && c.Can(Read))
}

// CheckExposure refuses to let other machines reach a service that has no tokens.
func CheckExposure(address net.Addr, tokens []Token) error {
	if host, _, _ := net.SplitHostPort(address.String()); !isLoopback(host) && len(tokens) == 0 {
		return fmt.Errorf("%s is not a loopback address, so it needs tokens; "+
			"give --ingest-token, --read-token and --admin-token, or list tokens in the configuration", address)
	}
	return nil
}

// Guard checks requests. It is safe for concurrent use.
type Guard struct {
	address    net.Addr
	publicHost string
	crossSite  *http.CrossOriginProtection
	owners     []uint32
	ownerToken string // set where users cannot be told apart
	// By digest, so that the time of a look-up says nothing about a secret.
	tokens atomic.Pointer[map[[sha256.Size]byte]Token]
	signIn atomic.Pointer[SignIn]
}

// NewGuard returns the guard of a service that listens at address and is linked to as publicURL.
func NewGuard(address net.Addr, publicURL *url.URL, tokens []Token) (*Guard, error) {
	g := &Guard{
		address: address, publicHost: publicURL.Hostname(), crossSite: http.NewCrossOriginProtection(),
		owners: owners(),
	}
	if err := g.crossSite.AddTrustedOrigin(publicURL.Scheme + "://" + publicURL.Host); err != nil {
		return nil, err
	}
	return g, g.SetTokens(tokens)
}

// SetTokens replaces the tokens, unless that would leave an exposed or a guarded service open.
func (g *Guard) SetTokens(tokens []Token) error {
	if err := errors.Join(CheckExposure(g.address, tokens), Validate(tokens), CheckSecrets(tokens)); err != nil {
		return err
	}
	if had := g.tokens.Load(); had != nil && len(*had) > 0 && len(tokens) == 0 {
		return errors.New("it has no tokens, which would open the service; if that is meant, restart it")
	}
	byDigest := map[[sha256.Size]byte]Token{}
	for _, t := range tokens {
		byDigest[sha256.Sum256([]byte(t.Secret.Reveal()))] = t
	}
	g.tokens.Store(&byDigest)
	return nil
}

// SetSignIn replaces the way in for people. With nil there is none.
func (g *Guard) SetSignIn(signIn *SignIn) { g.signIn.Store(signIn) }

// SignIn returns the way in for people, or nil.
func (g *Guard) SignIn() *SignIn { return g.signIn.Load() }

// Check returns the caller if the request may use scope on every agent.
func (g *Guard) Check(r *http.Request, scope Scope) (Caller, *apierror.Error) {
	caller, refusal := g.CheckWithinReach(r, scope)
	if refusal == nil && caller.Reach.Limited() {
		refusal = OutOfReach(caller)
	}
	return caller, refusal
}

// OutOfReach refuses what cannot be limited to some agents.
func OutOfReach(c Caller) *apierror.Error {
	return forbidden("out_of_reach", fmt.Sprintf("token %q is for only some agents, and this concerns all", c.Name),
		"use a token that has no service and no agent_id")
}

// CheckWithinReach is Check for whoever will hold the caller to its reach.
func (g *Guard) CheckWithinReach(r *http.Request, scope Scope) (Caller, *apierror.Error) {
	// A browser sends a remembered Basic password for any site that asks, so this holds with tokens too.
	// A link from elsewhere may open a page, but not start a backup.
	if g.crossSite.Check(r) != nil || (scope == Admin && r.Header.Get("Sec-Fetch-Site") == "cross-site") {
		return Caller{}, crossSite()
	}
	caller, refusal := g.identify(r, scope)
	if refusal == nil && !caller.Can(scope) {
		if scope == Scrape {
			scope = Read
		}
		refusal = forbidden("missing_scope", fmt.Sprintf("%q lacks the scope %s", caller.Name, scope),
			"use a token that has it")
	}
	return caller, refusal
}

func (g *Guard) identify(r *http.Request, scope Scope) (Caller, *apierror.Error) {
	tokens := *g.tokens.Load()
	if len(tokens) == 0 {
		return g.localCaller(r, scope)
	}
	if secretOf(r) == "" {
		if person, signedIn := g.SignIn().caller(r); signedIn {
			return person, nil
		}
	}
	token, known := tokens[sha256.Sum256([]byte(secretOf(r)))]
	if !known {
		return Caller{}, apierror.New(http.StatusUnauthorized, "unauthorized", "the request has no valid token",
			"send one as `Authorization: Bearer TOKEN` or as the Basic password; commands take --token")
	}
	return Caller{Name: token.Name, Scopes: token.Scopes, Reach: token.Reach}, nil
}

func secretOf(r *http.Request) string {
	if _, password, ok := r.BasicAuth(); ok {
		return password
	}
	if scheme, bearer, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(bearer)
	}
	return ""
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || (err == nil && ip.IsLoopback())
}

func forbidden(code, message, fix string) *apierror.Error {
	return apierror.New(http.StatusForbidden, code, message, fix)
}

func crossSite() *apierror.Error {
	return forbidden("cross_site_request", "the request comes from a page of another site",
		"open the service's own pages")
}
