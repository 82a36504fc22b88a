// Package arguments finds a dry run, a token, a key and a target among the
// arguments of an MCP tool or a GraphQL field, and keeps nothing else of them.
package arguments

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/agentvitals/agentvitals/internal/mcpspec"
	"github.com/agentvitals/agentvitals/middleware"
)

// Wrapper is the argument in which GraphQL mutations, and some tools, keep all the others.
const Wrapper = "input"

// maxValueBytes keeps a huge argument from making its record too large to send.
const maxValueBytes = 1024

// Values are arguments by name, with numbers as they were written.
type Values = map[string]any

// Decode returns nil unless text is a JSON object.
func Decode(text []byte) Values {
	values, _ := DecodeValue(text).(Values)
	return values
}

// DecodeValue returns nil unless text is JSON.
func DecodeValue(text []byte) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if decoder.Decode(&value) != nil {
		return nil
	}
	return value
}

// Names says which arguments mean what. A nil list stands for the usual names.
type Names struct {
	DryRun, Token, Key, Target []string
}

// WithDefaults fills in the usual names. A target has none, since it is stored in clear.
func (n Names) WithDefaults() Names {
	if n.DryRun == nil {
		n.DryRun = mcpspec.DryRunArguments
	}
	if n.Token == nil {
		n.Token = []string{"confirmation_token", "confirmationToken", "confirm_token", "confirmToken"}
	}
	if n.Key == nil {
		n.Key = []string{"idempotency_key", "idempotencyKey"}
	}
	return n
}

// Fill sets what the values say of a message. Its Arguments are the others, in
// a form that depends on neither order nor spacing. The values are not changed.
func (n Names) Fill(m *middleware.Message, values Values) {
	var targets []string
	for _, name := range n.Target {
		if value, _ := take(values, name); value != "" {
			targets = append(targets, name+"/"+value)
		}
	}
	m.Target = strings.Join(targets, "/")

	var dryRun string
	if dryRun, values = take(values, n.DryRun...); dryRun != "" {
		m.DryRun = new(slices.Contains([]string{"true", "1", "yes", "all"}, strings.ToLower(dryRun)))
	}
	m.ConfirmationToken, values = take(values, n.Token...)
	m.IdempotencyKey, values = take(values, n.Key...)
	if len(values) == 0 {
		values = Values{}
	}
	m.Arguments, _ = json.Marshal(values) // they came from JSON
}

// TokenIn returns the token that a result, in JSON, hands out.
func (n Names) TokenIn(result []byte) string {
	if !slices.ContainsFunc(n.Token, func(name string) bool { return bytes.Contains(result, []byte(name)) }) {
		return ""
	}
	token, _ := take(Decode(result), n.Token...)
	return token
}

// take returns the first of the named arguments as text, and the values without it.
func take(values Values, names ...string) (text string, rest Values) {
	if text, rest = takeOwn(values, names); text != "" {
		return text, rest
	}
	wrapped, _ := values[Wrapper].(Values)
	if text, wrapped = takeOwn(wrapped, names); text != "" {
		rest = maps.Clone(values)
		rest[Wrapper] = wrapped
	}
	return text, rest
}

func takeOwn(values Values, names []string) (text string, rest Values) {
	for _, name := range names {
		if value := values[name]; value != nil {
			rest = maps.Clone(values)
			delete(rest, name)
			return textOf(value), rest
		}
	}
	return "", values
}

func textOf(value any) string {
	text, ok := value.(string)
	if !ok {
		encoded, _ := json.Marshal(value) // it came from JSON
		text = string(encoded)
	}
	return Bounded(text)
}

// Bounded cuts a stranger's text to a size that any record can hold.
func Bounded(text string) string {
	if len(text) <= maxValueBytes {
		return text
	}
	return strings.Clone(text[:maxValueBytes])
}
