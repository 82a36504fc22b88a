package mcpcall

import (
	"cmp"
	"strings"
	"unicode"
)

// clientName is the agent of a request with no agent id, spelt as `identify_by: user-agent` would.
// It holds no version, and nothing that the service would reject.
func clientName(stated, userAgent, principal string) string {
	product, _, _ := strings.Cut(userAgent, "/")
	name := cmp.Or(printable(stated), printable(product), "mcp-client")
	if principal = printable(principal); principal != "" {
		return name + " (" + principal + ")"
	}
	return name
}

func printable(text string) string {
	const maxBytes = 120 // two of them fit an agent id
	text = strings.ToValidUTF8(text[:min(len(text), maxBytes)], "")
	text = strings.TrimSpace(strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return -1
		}
		return r
	}, text))
	if text == "-" { // which means "absent" in a record
		return ""
	}
	return text
}
