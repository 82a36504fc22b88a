package format

import (
	"fmt"
	"strings"

	"github.com/agentvitals/agentvitals/ingest/request"
)

const nativeName = "native"

// native is the product's own record. Its keys are the names of the fields.
func native() layout {
	return layout{
		name:           nativeName,
		marks:          [][]string{{"method", "path", "status"}, {"method", "path", "outcome"}},
		requestHeaders: "request_headers", responseHeaders: "response_headers",
	}
}

// mergedShipperKeys are what Vector and Fluent Bit add to a record that they have parsed.
var mergedShipperKeys = []string{"host", "file", "source_type", "kubernetes", "log"}

// resemblesNative reports whether an entry that is no whole request was meant to be one.
func (e *entry) resemblesNative() bool {
	found := 0
	for _, path := range []string{"agent_id", "method", "path", "status"} {
		if e.has(path) {
			found++
		}
	}
	return found >= 2
}

// warnForeign names the keys that a native record should not have, so that a
// misspelt one is noticed.
func (s *stream) warnForeign() {
	for _, k := range s.entry.foreign {
		if k.warning == "" {
			k.warning = foreignWarning(k)
		}
		s.warn(k.warning)
	}
}

func foreignWarning(k *key) string {
	if k.nativeHeaders {
		return k.path + " is not an object of names and values, and was ignored"
	}
	warning := fmt.Sprintf("unknown field %.64q was ignored", k.path)
	meant := strings.ToLower(strings.NewReplacer("_", "", "-", "", " ", "").Replace(k.path))
	for field := request.Field(0); field.Native(); field++ {
		if strings.ReplaceAll(field.String(), "_", "") == meant {
			return fmt.Sprintf("%s; did you mean %q?", warning, field)
		}
	}
	return warning
}
