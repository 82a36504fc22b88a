package access

import (
	"fmt"
	"slices"

	"github.com/agentvitals/agentvitals/internal/reach"
	"github.com/agentvitals/agentvitals/internal/secret"
)

// shortestSecret keeps guessing hopeless without a limit on attempts.
const shortestSecret = 16

// Token lets its holder in. Its name is what the change log records.
type Token struct {
	Name   string        `yaml:"name"`
	Secret secret.Secret `yaml:"secret"`
	Scopes []Scope       `yaml:"scopes"`
	Reach  reach.Reach   `yaml:",inline"`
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
		case t.Reach.Limited() && slices.Contains(t.Scopes, Admin):
			return fmt.Errorf("token %q has a service or an agent_id, which cannot limit the scope admin", t.Name)
		case readable && slices.ContainsFunc(tokens[:i], sameSecret):
			return fmt.Errorf("token %q has the same secret as another", t.Name)
		}
	}
	return nil
}
