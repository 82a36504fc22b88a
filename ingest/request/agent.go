package request

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// An Identifier is something in a log line by which agents can be told apart.
type Identifier string

// The identifiers.
const (
	ByAgentID   Identifier = "agent-id"
	ByUserAgent Identifier = "user-agent"
	ByPrincipal Identifier = "principal"
	ByAddress   Identifier = "address"
)

// IdentifyBy lists identifiers. The first that a line has names its agent.
type IdentifyBy []Identifier

var (
	agentIDOnly   = IdentifyBy{ByAgentID}
	anyIdentifier = IdentifyBy{ByAgentID, ByUserAgent, ByPrincipal, ByAddress}
)

// String joins the identifiers with commas.
func (by IdentifyBy) String() string {
	words := make([]string, len(by))
	for i, identifier := range by {
		words[i] = string(identifier)
	}
	return strings.Join(words, ",")
}

// UnmarshalText reads what String writes.
func (by *IdentifyBy) UnmarshalText(text []byte) error {
	*by = nil
	for word := range strings.SplitSeq(string(text), ",") {
		identifier := Identifier(strings.TrimSpace(word))
		if !slices.Contains(anyIdentifier, identifier) {
			return fmt.Errorf("%.40q is not agent-id, user-agent, principal or address", identifier)
		}
		*by = append(*by, identifier)
	}
	return nil
}

// UnmarshalYAML reads one identifier or a list.
func (by *IdentifyBy) UnmarshalYAML(decode func(any) error) error {
	var words Names
	if err := decode(&words); err != nil {
		return err
	}
	if len(words) == 0 {
		return errors.New("list at least one of agent-id, user-agent, principal and address")
	}
	return by.UnmarshalText([]byte(strings.Join(words, ",")))
}

// identifiers returns those of the sender, else of the service's configuration, else the default.
func (b *Builder) identifiers() IdentifyBy {
	switch {
	case b.Draft.IdentifyBy != nil:
		return b.Draft.IdentifyBy
	case b.rules.identifyBy != nil:
		return b.rules.identifyBy
	case b.Draft.FallBack:
		return anyIdentifier
	}
	return agentIDOnly
}

// agent returns who made the request, or "", and sets IdentifiedBy.
func (b *Builder) agent() string {
	fields := &b.Draft.Fields
	for _, b.IdentifiedBy = range b.identifiers() {
		switch {
		case b.IdentifiedBy == ByAgentID:
			if id := cmp.Or(fields[AgentID], b.Draft.DefaultAgentID); id != "" {
				return id
			}
		case b.IdentifiedBy == ByUserAgent && fields[UserAgent] != "":
			product, isBrowser := productOf(fields[UserAgent])
			if isBrowser { // a person, whom a later identifier must not turn into an agent
				return ""
			}
			if product != "" {
				return asName(b.paired(product, fields[Principal]))
			}
		case b.IdentifiedBy == ByPrincipal && fields[Principal] != "":
			return asName(fields[Principal])
		case b.IdentifiedBy == ByAddress && fields[Address] != "":
			return asName(hostOf(fields[Address]))
		}
	}
	return ""
}

// FellBack reports whether the agent of Record was named only because of Draft.FallBack.
func (b *Builder) FellBack() bool {
	return b.IdentifiedBy != ByAgentID && b.Draft.IdentifyBy == nil && b.rules.identifyBy == nil
}

// paired tells the users of one product apart.
func (b *Builder) paired(product, principal string) string {
	if principal == "" {
		return product
	}
	b.pair = append(append(append(append(b.pair[:0], product...), " ("...), principal...), ')')
	return borrow(b.pair)
}

// hostOf returns the first of a list of addresses, without its port.
func hostOf(address string) string {
	address, _, _ = strings.Cut(address, ",")
	if inside, bracketed := strings.CutPrefix(address, "["); bracketed {
		address, _, _ = strings.Cut(inside, "]")
	} else if strings.Count(address, ":") == 1 {
		address, _, _ = strings.Cut(address, ":")
	}
	return strings.TrimSpace(address)
}

// asName makes an agent id of text that was not meant as one, so that no client gets its lines rejected.
func asName(text string) string {
	if CheckName(text) == nil {
		return text
	}
	return storable(strings.Map(func(r rune) rune {
		if isUnprintable(r) {
			return '\uFFFD'
		}
		return r
	}, text), MaxName)
}
