package erasure

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/agentvitals/agentvitals/alerts/rules"
)

// Subject is whose data is to go: a service's, or an agent's or a principal's in one service or in all.
// Its names are exact, and never patterns.
type Subject struct {
	Service   string `json:"service"`
	AgentID   string `json:"agent_id"`
	Principal string `json:"principal"`
}

// longestName is more than ingest stores of any name.
const longestName = 4096

// Validate says what is wrong with a subject, if anything.
func (s Subject) Validate() error {
	switch {
	case s == Subject{}:
		return errors.New("name a service, an agent or a principal")
	case s.AgentID != "" && s.Principal != "":
		return errors.New("name an agent or a principal, not both")
	case len(s.Service)+len(s.name()) > longestName:
		return errors.New("no stored name is that long")
	}
	return nil
}

func (s Subject) isService() bool { return s.AgentID == "" && s.Principal == "" }

// name is what must be found nowhere afterwards.
func (s Subject) name() string {
	if s.isService() {
		return s.Service
	}
	return s.AgentID + s.Principal
}

// Owns reports whether an alert or a hold is the subject's. It agrees with the SQL of rowsIn.
func (s Subject) Owns(other rules.Subject) bool {
	switch {
	case s.Service != "" && s.Service != other.Service:
		return false
	case s.Principal != "":
		return other.Principal == s.Principal || other.AgentID == s.Principal ||
			strings.HasSuffix(other.AgentID, " ("+s.Principal+")")
	}
	return s.AgentID == "" || s.AgentID == other.AgentID
}

// ClickHouse keeps the text of a mutation in a file, so names are bound in hexadecimal.
const (
	nameSQL    = "unhex({name:String})"
	mentionSQL = "unhex({mention:String})"
	inService  = "({service:String} = '' OR service = unhex({service:String}))"
)

func (s Subject) args() []any {
	bind := func(parameter, text string) any { return clickhouse.Named(parameter, hex.EncodeToString([]byte(text))) }
	inJSON, _ := json.Marshal(s.name()) // text always can be
	return []any{
		bind("service", s.Service), bind("name", s.name()), bind("mention", mention(s.name())),
		bind("mention_in_json", mention(string(inJSON[1:len(inJSON)-1]))), bind("trace", trace(s.name())),
	}
}

// rowsIn returns the condition for the subject's rows in a table with some columns. It is "" if it can have none.
func (s Subject) rowsIn(columns []string) string {
	if !slices.Contains(columns, "service") {
		return ""
	}
	if s.isService() {
		return inService
	}
	var ways []string
	for _, column := range columns {
		switch isAgent := column == "agent_id" || column == "sent_agent_id"; {
		case isAgent && s.Principal != "": // identify_by makes ids of principals
			ways = append(ways, column+" = "+nameSQL, "endsWith("+column+", concat(' (', "+nameSQL+", ')'))")
		case isAgent, column == "principal" && s.Principal != "":
			ways = append(ways, column+" = "+nameSQL)
		}
	}
	if ways == nil {
		return ""
	}
	return inService + " AND (" + strings.Join(ways, " OR ") + ")"
}

// mention is a regular expression for a name in a sentence, and not within a longer one. Groups 1 and 2 surround it.
func mention(name string) string {
	return `(^|[^\pL\pN_/@.-])` + regexp.QuoteMeta(name) + `($|[^\pL\pN_/@.-]|\.(?:$|[^\pL\pN]))`
}

// trace is the longest piece of a name that no escaping changes. Text that lacks it cannot hold the name.
func trace(name string) (longest string) {
	for _, piece := range regexp.MustCompile(`[A-Za-z0-9._-]+`).FindAllString(name, -1) {
		if len(piece) > len(longest) {
			longest = piece
		}
	}
	return longest
}

// looksLikeACount reports whether the name cannot be told from the numbers in a sentence.
func (s Subject) looksLikeACount() bool {
	n, err := strconv.ParseUint(s.name(), 10, 64)
	return err == nil && n < 1000
}
