package access

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/prometheus/common/model"

	"github.com/agentvitals/agentvitals/internal/secret"
)

// SignInConfig names the OpenID Connect provider that vouches for people, and says what its groups may do.
type SignInConfig struct {
	Issuer       string        `yaml:"issuer"` // empty where nobody signs in
	ClientID     string        `yaml:"client_id"`
	ClientSecret secret.Secret `yaml:"client_secret"`
	// AskFor are the provider's own scopes, besides openid.
	AskFor      []string       `yaml:"ask_for"`
	NameClaim   string         `yaml:"name_claim"`
	GroupsClaim string         `yaml:"groups_claim"`
	Session     model.Duration `yaml:"session"`
	Groups      []Group        `yaml:"groups"`
}

// Group gives scopes to those whom the provider lists under its name.
type Group struct {
	Name   string  `yaml:"name"`
	Scopes []Scope `yaml:"scopes"`
}

// DefaultSignInConfig has no provider.
func DefaultSignInConfig() SignInConfig {
	return SignInConfig{
		AskFor: []string{"email", "profile"}, NameClaim: "email", GroupsClaim: "groups",
		Session: model.Duration(8 * time.Hour),
	}
}

// Validate returns the first mistake, and passes over a secret that could not be read.
func (c SignInConfig) Validate() error {
	if c.Issuer == "" && c.ClientID == "" && !c.ClientSecret.Given() && c.Groups == nil {
		return nil
	}
	issuer, err := url.Parse(c.Issuer)
	isAddress := err == nil && issuer.Host != "" &&
		(issuer.Scheme == "https" || (issuer.Scheme == "http" && isLoopback(issuer.Hostname())))
	switch {
	case !isAddress:
		return errors.New("issuer must be the provider's https address, such as https://accounts.example.com")
	case c.ClientID == "" || !c.ClientSecret.Given():
		return errors.New("give the client_id and client_secret that the provider issued")
	case c.Session < model.Duration(time.Minute) || c.Session > model.Duration(30*24*time.Hour):
		return fmt.Errorf("session is %s; give from 1m to 30d", c.Session)
	case len(c.Groups) == 0:
		return errors.New("list the groups that may come in, as in groups: [{name: sre, scopes: [admin]}]")
	}
	notForPeople := func(s Scope) bool { return s != Read && s != Admin }
	for i, g := range c.Groups {
		if g.Name == "" || len(g.Scopes) == 0 || slices.ContainsFunc(g.Scopes, notForPeople) {
			return fmt.Errorf("groups[%d] needs a name, and scopes from read and admin", i)
		}
	}
	return nil
}

// CheckReady reports what keeps a service with these tokens from signing people in.
func (c SignInConfig) CheckReady(tokens []Token) error {
	if err := c.ClientSecret.Err(); err != nil {
		return fmt.Errorf("sign_in: client_secret: %w", err)
	}
	if c.Issuer != "" && len(tokens) == 0 {
		return errors.New("sign_in needs a token too, for posting logs; give --ingest-token, or list one under tokens")
	}
	return nil
}

// caller returns what a person may do as the configuration now stands.
func (c SignInConfig) caller(s session) Caller {
	caller := Caller{Name: s.Name, Person: true}
	for _, g := range c.Groups {
		if slices.Contains(s.Groups, g.Name) {
			caller.Scopes = append(caller.Scopes, g.Scopes...)
		}
	}
	return caller
}
