package access

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/agentvitals/agentvitals/internal/apierror"
)

// CallbackPath is where, under the public URL, the provider sends a browser back to.
const CallbackPath = "/oidc/callback"

const (
	sessionCookie = "agentvitals_session"
	// attemptCookie is followed by the attempt's state, so that several tabs can sign in at once.
	attemptCookie   = "agentvitals_attempt_"
	attemptLife     = 10 * time.Minute
	providerTimeout = 10 * time.Second
	// longestReturn keeps an attempt's cookie under the 4 KB that browsers take.
	longestReturn = 1500
)

// SignIn signs people in by OpenID Connect's code flow, with PKCE. It is safe for concurrent use.
type SignIn struct {
	config SignInConfig
	jar    jar
	// The provider is looked up on first use, so that the service starts while it is away.
	provider atomic.Pointer[oidc.Provider]
}

// NewSignIn returns nil for a valid configuration that names no provider.
func NewSignIn(config SignInConfig, hashKey [16]byte, publicURL *url.URL, now func() time.Time) *SignIn {
	if config.Issuer == "" {
		return nil
	}
	return &SignIn{config: config, jar: newJar(hashKey, config.ClientSecret.Reveal(), publicURL, now)}
}

type attempt struct{ Nonce, Verifier, ReturnTo string }

// A session holds only those of a person's groups that were configured, since a cookie is small.
type session struct {
	Name   string
	Groups []string
}

// Start sends a browser to the provider, and later back to what it asked for.
func (s *SignIn) Start(w http.ResponseWriter, r *http.Request) error {
	_, client, err := s.client(providerContext(r))
	if err != nil {
		return err
	}
	state := rand.Text()
	a := attempt{Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier(), ReturnTo: r.URL.RequestURI()}
	if len(a.ReturnTo) > longestReturn {
		a.ReturnTo = "/"
	}
	s.jar.put(w, attemptCookie+state, a, attemptLife)
	address := client.AuthCodeURL(state, oidc.Nonce(a.Nonce), oauth2.S256ChallengeOption(a.Verifier))
	http.Redirect(w, r, address, http.StatusSeeOther)
	return nil
}

// Finish takes the provider's answer, and starts a session. An *apierror.Error is for the person to read.
func (s *SignIn) Finish(w http.ResponseWriter, r *http.Request) error {
	var a attempt
	query := r.URL.Query()
	if !s.jar.get(r, attemptCookie+query.Get("state"), &a) {
		return refusedSignIn("this sign-in was not started in this browser, is over, or took too long", "try again")
	}
	s.jar.remove(w, attemptCookie+query.Get("state"))
	if code := query.Get("error"); code != "" {
		return refusedSignIn(fmt.Sprintf("the provider answered %.60q", code), "ask whoever runs it for access")
	}
	claims, err := s.claims(providerContext(r), query.Get("code"), a)
	if err != nil {
		return err
	}
	person := session{Name: cmp.Or(append(claims.texts(s.config.NameClaim), claims.texts("sub")...)...)}
	if s.config.NameClaim == "email" && string(claims["email_verified"]) == "false" {
		person.Name = cmp.Or(claims.texts("sub")...) // anyone can type in a colleague's address
	}
	for _, g := range s.config.Groups {
		if slices.Contains(claims.texts(s.config.GroupsClaim), g.Name) {
			person.Groups = append(person.Groups, g.Name)
		}
	}
	if person.Groups == nil {
		return refusedSignIn(fmt.Sprintf("%.200s is in no group that has access", person.Name),
			fmt.Sprintf("the provider's claim %q must name one of sign_in.groups", s.config.GroupsClaim))
	}
	s.jar.put(w, sessionCookie, person, time.Duration(s.config.Session))
	http.Redirect(w, r, s.jar.site.String()+a.ReturnTo, http.StatusSeeOther)
	return nil
}

// SignOut ends the session in this browser.
func (s *SignIn) SignOut(w http.ResponseWriter) { s.jar.remove(w, sessionCookie) }

func (s *SignIn) caller(r *http.Request) (caller Caller, signedIn bool) {
	var person session
	if s == nil || !s.jar.get(r, sessionCookie, &person) {
		return caller, false
	}
	caller = s.config.caller(person)
	return caller, caller.Scopes != nil
}

func providerContext(r *http.Request) context.Context {
	return oidc.ClientContext(r.Context(), &http.Client{Timeout: providerTimeout})
}

func (s *SignIn) client(ctx context.Context) (provider *oidc.Provider, _ *oauth2.Config, err error) {
	if provider = s.provider.Load(); provider == nil {
		if provider, err = oidc.NewProvider(ctx, s.config.Issuer); err != nil {
			return nil, nil, fmt.Errorf("looking up the provider %s: %w", s.config.Issuer, err)
		}
		s.provider.Store(provider)
	}
	return provider, &oauth2.Config{
		ClientID: s.config.ClientID, ClientSecret: s.config.ClientSecret.Reveal(), Endpoint: provider.Endpoint(),
		RedirectURL: s.jar.site.String() + CallbackPath, Scopes: append([]string{oidc.ScopeOpenID}, s.config.AskFor...),
	}, nil
}

// claims trades a code for what the provider says of a person.
func (s *SignIn) claims(ctx context.Context, code string, a attempt) (all claims, _ error) {
	provider, client, err := s.client(ctx)
	if err != nil {
		return nil, err
	}
	token, err := client.Exchange(ctx, code, oauth2.VerifierOption(a.Verifier))
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok && refusal.ErrorCode != "" {
		return nil, refusedSignIn(fmt.Sprintf("the provider refused the code with %.60q", refusal.ErrorCode),
			"try again; if it stays, check sign_in's client_id and client_secret")
	} else if err != nil {
		return nil, fmt.Errorf("redeeming a code: %w", err)
	}
	signed, _ := token.Extra("id_token").(string)
	id, err := provider.Verifier(&oidc.Config{ClientID: s.config.ClientID}).Verify(ctx, signed)
	if err == nil && id.Nonce != a.Nonce {
		err = errors.New("it is of another sign-in")
	}
	if err != nil {
		return nil, refusedSignIn(fmt.Sprintf("the provider's ID token is not valid: %.300s", err),
			"check sign_in's issuer and client_id, and the clocks")
	}
	if err := id.Claims(&all); err != nil || provider.UserInfoEndpoint() == "" ||
		(all[s.config.NameClaim] != nil && all[s.config.GroupsClaim] != nil) {
		return all, err
	}
	// Some providers keep the ID token small, and give the rest only here.
	info, err := provider.UserInfo(ctx, oauth2.StaticTokenSource(token))
	if err != nil {
		return nil, fmt.Errorf("asking for a person's groups: %w", err)
	}
	if info.Subject != id.Subject {
		return nil, errors.New("the provider's user info is about someone else than its ID token")
	}
	return all, info.Claims(&all)
}

type claims map[string]json.RawMessage

// texts reads a claim that is a text or a list of them.
func (c claims) texts(name string) (all []string) {
	if one := ""; json.Unmarshal(c[name], &one) == nil {
		return []string{one}
	}
	_ = json.Unmarshal(c[name], &all) // anything else names nothing
	return all
}

func refusedSignIn(message, fix string) *apierror.Error {
	return forbidden("sign_in_refused", message, fix)
}
