package format

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
)

const quoteAdvice = "; quote every value in the log format, and in nginx add escape=json"

var (
	lastKey      = regexp.MustCompile(`(?s)^.*[{,]\s*"([\w.@-]{1,64})"\s*:\s*`)
	unquotedDash = regexp.MustCompile(`^-\s*[,}]`)
	noValue      = regexp.MustCompile(`^[,}]`)
	unquotedList = regexp.MustCompile(`^[\d.]+ ?[,:] ?[\d-]`)
)

// diagnose says why an entry is not JSON. It quotes only the name of a key:
// the parsers' own errors quote values, which may be secrets.
func diagnose(object []byte) (field, message string) {
	const cut = "the record is cut off before its end, so it is not valid JSON; " +
		"if the gateway limits its lines, raise the limit (HAProxy: len 16384)"
	object = bytes.TrimSpace(appendUnescaped(nil, object))
	var syntax *json.SyntaxError
	// Unlike Unmarshal, a decoder does not call a missing end a syntax error.
	if err := json.NewDecoder(bytes.NewReader(object)).Decode(new(json.RawMessage)); !errors.As(err, &syntax) {
		if err != nil {
			return "", cut
		}
		return "", "the record is not valid JSON"
	}
	const reach = 512 // how far before the fault its key is looked for
	from := max(int(syntax.Offset)-reach, 0)
	key := lastKey.FindSubmatch(object[from:syntax.Offset])
	if key == nil {
		return "", "the record is not valid JSON; keys and text need double quotes"
	}
	field, value := string(key[1]), object[from+len(key[0]):]
	cause := " has a value that is not quoted"
	switch {
	case unquotedDash.Match(value):
		cause = ` is an unquoted dash "-"`
	case noValue.Match(value):
		cause = " has no value"
	case unquotedList.Match(value):
		cause = " is an unquoted list"
	case object[syntax.Offset-1] == '}' && bytes.HasSuffix(bytes.TrimSpace(object[:syntax.Offset-1]), []byte(",")):
		return field, field + " is followed by a comma and no other key, so the record is not valid JSON"
	case bytes.HasPrefix(value, []byte(`"`)):
		cause = " holds a quote or control character that is not escaped, or lacks the comma after it"
	}
	return field, field + cause + ", so the record is not valid JSON" + quoteAdvice
}

var (
	// Messages of nginx and its image, HAProxy, Envoy and Apache, and what exports put above their lines.
	programMessage = regexp.MustCompile(`^(\d{4}/\d\d/\d\d [\d:]{8} \[\w+\] |nginx: ` +
		`|/docker-entrypoint\.sh: |\d\d-[\w-]+\.(env)?sh: ` +
		`|\[(NOTICE|WARNING|ALERT)\] |\[[\d :.-]+\]\[\d+\]\[\w+\]|\[\w{3} \w{3} [\d :.]+\] \[\w*:\w+\]` +
		`|[\w.:]+ \[\d\d/\w{3}/[\d:.]+\] [^\s/]+/[^\s/]+: ` +
		`|#Version: |Common labels: |Line limit: |Total bytes processed: ` +
		`|-- (Logs begin|Journal begins|Boot|No entries) ` +
		`|==> .* <==$|[+-] [a-z\d. -]+ › |Attaching to |sep=.$)`)
	plainAccess = regexp.MustCompile(`"[A-Z]+ \S+( HTTP/[\d.]+)?"|\b[A-Z]{3,} /\S* HTTP/\d`)
	afterWords  = regexp.MustCompile(`^[^"{]*\s\{"`)
	jsonPiece   = regexp.MustCompile(`"\s*:\s*["\d\[{ntf]|[\d"\]}el]\}\s*$`)
)

// notJSON deals with a line that holds no JSON object. Inside a wrapper it may
// be anything that a program prints. On its own it is more likely a mistake.
func (s *stream) notJSON(line []byte, w wrapping) {
	head := line[:min(len(line), 4096)]
	switch {
	case programMessage.Match(head):
		s.skip(w)
	case bytes.ContainsAny(head, "\x00\x01\x02\x03\x04"):
		s.reject("", "this is binary data, not JSON; only gzip, zstd, bzip2, xz, tar and zip are unpacked, "+
			"and Fluent Bit needs \"format json_lines\"")
	case s.table != nil && w.depth == 0:
		s.reject("", fmt.Sprintf("the line is not a CSV row with the %d cells of its heading", len(s.table.columns)))
	case bytes.Contains(head, []byte(`"{""`)):
		s.reject("", "the line is a CSV row, but no heading before it has a column such as message or line")
	case afterWords.Match(head):
		s.reject("", "JSON follows words that are no known prefix, so it may only be quoted; "+
			"if it is a record, have the shipper remove them")
	case (bytes.Contains(head, []byte(`":`)) || bytes.HasSuffix(head, []byte("}"))) && jsonPiece.Match(head):
		s.reject("", "the line is the end of a JSON record whose start is cut off")
	case plainAccess.Match(head):
		s.reject("", "the line is cut off, or is a plain-text access log in a format that is not built in; "+
			"paste nginx's log_format under log_formats in the configuration, or log JSON (docs/sources.md)")
	case w.depth > 0:
		s.messages++
		s.skip(w)
	default:
		s.reject("", "the line is not a JSON object, nor in a known text format")
	}
}
