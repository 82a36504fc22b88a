package rules

import (
	"regexp"

	"github.com/agentvitals/agentvitals/internal/pattern"
)

// The endings of an agent id that say something of it, in syntax that ClickHouse reads too.
const (
	// VersionEnding is as in acme/1.4, acme@2, acme-v2 and acme_1.4.0-rc1. A bare number, as in worker-2, is no
	// version.
	VersionEnding = `(?:[/@][vV]?\d{1,4}|[-_ :.][vV]\d{1,4}|[-_ :]\d{1,4}\.\d+)(?:\.\d+)*(?:[-+][0-9A-Za-z.]+)?$`
	// RunEnding is a UUID, 8 or more hexadecimal digits, 6 or more decimal ones, or any number after a word such as
	// "run".
	RunEnding = `(?i)(^|[-_/:.@# ])(?:[0-9a-f]{8,}|\d{6,})(?:[-_/:.T][0-9a-z]+)*$|((?:run|job|build|session|task)[-_/:.#]?)\d[0-9a-z]*$`

	separators = "-_/:.@# "
)

var versionEnding, runEnding = regexp.MustCompile(VersionEnding), regexp.MustCompile(RunEnding)

// WithoutVersion returns an agent id without its trailing version, if it has one.
func WithoutVersion(agentID string) string {
	if at := versionEnding.FindStringIndex(agentID); at != nil && at[0] > 0 {
		return agentID[:at[0]]
	}
	return agentID
}

// RunPattern returns the pattern for the ids that differ from this one only in an ending that looks like a run's.
func RunPattern(agentID string) (string, bool) {
	stem := runEnding.ReplaceAllString(agentID, "$1$2")
	return pattern.Quote(stem) + "*", stem != agentID
}
