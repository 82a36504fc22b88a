// Package access decides who may call what: by token, or, on loopback with no
// tokens, by keeping other sites in the user's browser out.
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
	"github.com/agentvitals/agentvitals/internal/secret"
)

// Scope is a right that a token can have.
type Scope string

// The scopes. Admin includes the other two.
const (
	Ingest Scope = "ingest"
	Read   Scope = "read"
	Admin  Scope = "admin"
)

func (s Scope) unknown() bool { return s != Ingest && s != Read && s != Admin }

// shortestSecret keeps guessing hopeless without a limit on attempts.
const shortestSecret = 16

// Token lets its holder in. Its name is what the change log records.
type Token struct {
	Name   string        `yaml:"name"`
	Secret secret.Secret `yaml:"secret"`
	Scopes []Scope       `yaml:"scopes"`
}

// CheckSecrets reports the first token whose secret could not be read.
func CheckSecrets(tokens []Token) error {
	for _, t := range tokens {
		if t.Secret.Err() != nil {
			return fmt.Errorf("token %q: secret: %w", t.Name, t.Secret.Err())
		}
	}
	return nil
}

// Validate returns the first mistake in a list of tokens, and passes over secrets that could not be read.
func Validate(tokens []Token) error {
	for i, t := range tokens {
		readable := t.Secret.Err() == nil
		sameSecret := func(other Token) bool { return other.Secret.Reveal() == t.Secret.Reveal() }
		switch {
		case t.Name == "":
			return fmt.Errorf("token %d has no name", i+1)
		case readable && len(t.Secret.Reveal()) < shortestSecret:
			return fmt.Errorf("token %q needs a secret of at least %d characters; `openssl rand -hex 24` makes one",
				t.Name, shortestSecret)
		case len(t.Scopes) == 0 || slices.ContainsFunc(t.Scopes, Scope.unknown):
			return fmt.Errorf("token %q needs scopes from ingest, read and admin", t.Name)
		case readable && slices.ContainsFunc(tokens[:i], sameSecret):
			return fmt.Errorf("token %q has the same secret as another", t.Name)
		}
	}
	return nil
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
	// By digest, so that the time of a look-up says nothing about a secret.
	tokens atomic.Pointer[map[[sha256.Size]byte]Token]
}

// NewGuard returns the guard of a service that listens at address and is linked to as publicURL.
func NewGuard(address net.Addr, publicURL *url.URL, tokens []Token) (*Guard, error) {
	g := &Guard{address: address, publicHost: publicURL.Hostname(), crossSite: http.NewCrossOriginProtection()}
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

// Check returns the caller's name if the request may use scope.
func (g *Guard) Check(r *http.Request, scope Scope) (string, *apierror.Error) {
	// A browser sends a remembered Basic password for any site that asks, so this holds with tokens too.
	// A link from elsewhere may open a page, but not start a backup.
	if g.crossSite.Check(r) != nil || (scope == Admin && r.Header.Get("Sec-Fetch-Site") == "cross-site") {
		return "", crossSite()
	}
	tokens := *g.tokens.Load()
	if len(tokens) == 0 {
		return "local", g.checkLocal(r)
	}
	token, known := tokens[sha256.Sum256([]byte(secretOf(r)))]
	if !known {
		return "", apierror.New(http.StatusUnauthorized, "unauthorized", "the request has no valid token",
			"send one as `Authorization: Bearer TOKEN` or as the Basic password; commands take --token")
	}
	if !slices.Contains(token.Scopes, scope) && !slices.Contains(token.Scopes, Admin) {
		return "", forbidden("missing_scope", fmt.Sprintf("token %q lacks the scope %s", token.Name, scope), "use a token that has it")
	}
	return token.Name, nil
}

// checkLocal stops a site that has pointed its own name at this machine, and any page of another origin.
func (g *Guard) checkLocal(r *http.Request) *apierror.Error {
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
	return forbidden("cross_site_request", "the request comes from a page of another site", "open the service's own pages")
}
