// Package secret reads the credentials of the configuration, and keeps them out of anything printed.
package secret

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Secret is a credential. The configuration gives it as it is, as {env: NAME}
// or as {file: PATH}. The zero Secret is one that was not given.
type Secret struct {
	// fmt prints a pointer inside a struct as an address, whatever the verb.
	value      *string
	unreadable error
}

// New wraps a credential. Space around it, such as a file's last newline, is dropped.
func New(value string) Secret { return Secret{value: new(strings.TrimSpace(value))} }

// Reveal returns the credential.
func (s Secret) Reveal() string {
	if s.value == nil {
		return ""
	}
	return *s.value
}

// Err says why the variable or file could not be read. That is no error of decoding,
// so that a command that has no use for the credential can read the same configuration.
func (s Secret) Err() error { return s.unreadable }

// Given reports whether the configuration gives the credential, even if it cannot be read.
func (s Secret) Given() bool { return s.Reveal() != "" || s.unreadable != nil }

// UnmarshalYAML reads the credential from wherever the configuration says that it is.
// Its errors leave out the name, which may be the secret pasted in the wrong place.
func (s *Secret) UnmarshalYAML(decode func(any) error) error {
	var text string
	if decode(&text) == nil {
		*s = New(text)
		return nil
	}
	var source map[string]string
	if decode(&source) != nil || len(source) != 1 || source["env"]+source["file"] == "" {
		return errors.New("give a secret as text, as {env: NAME} or as {file: PATH}")
	}
	if name := source["env"]; name != "" {
		if *s = New(os.Getenv(name)); s.Reveal() == "" {
			s.unreadable = errors.New("the environment variable that it names is not set")
		}
		return nil
	}
	content, err := os.ReadFile(source["file"])
	content, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), content) // its decoders never fail
	*s = New(string(content))
	if failure, ok := errors.AsType[*os.PathError](err); ok {
		s.unreadable = fmt.Errorf("the file that it names cannot be read: %w", failure.Err)
	} else if s.Reveal() == "" {
		s.unreadable = errors.New("the file that it names is empty")
	}
	return nil
}
