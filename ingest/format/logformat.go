package format

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A logFormat is an nginx log_format from the configuration. Its variables become keys of the nginx layout.
type logFormat struct {
	lead      string // what comes before the first variable
	variables []variable
	verbatim  bool // escape=none
}

type variable struct {
	name   string
	after  string // the text up to the next variable
	quoted bool
}

var (
	directiveWord  = regexp.MustCompile(`'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)"|#.*|([^\s;]+)`)
	nginxVariable  = regexp.MustCompile(`\$(?:\{(\w+)\}|(\w+))`)
	nginxUnescaper = strings.NewReplacer(`\'`, `'`, `\"`, `"`, `\\`, `\`, `\t`, "\t")
	wholeURIs      = strings.NewReplacer(
		"$host$request_uri", "$request_uri", "$http_host$request_uri", "$request_uri",
		"$server_name$request_uri", "$request_uri", "$uri$is_args$args", "$request_uri",
		"$uri$is_args$query_string", "$request_uri")
)

// parseLogFormat takes the directive as it stands in nginx.conf, its quoted strings, or the format itself.
func parseLogFormat(text string) (logFormat, error) {
	var f logFormat
	text, f.verbatim = unquoteDirective(strings.TrimSpace(text))
	text = strings.Replace(strings.TrimSpace(text), "$scheme://", "", 1)
	text = wholeURIs.Replace(text)
	literals := nginxVariable.Split(text, -1)
	f.lead = literals[0]
	for i, match := range nginxVariable.FindAllStringSubmatch(text, -1) {
		v := variable{name: strings.ToLower(cmp.Or(match[1], match[2])), after: literals[i+1]}
		v.quoted = strings.HasSuffix(literals[i], `"`) && strings.HasPrefix(v.after, `"`)
		if v.after == "" && i+2 < len(literals) {
			return f, fmt.Errorf("nothing separates $%s from the next variable, so they cannot be told apart", v.name)
		}
		if v.name == "http_user_agent" && v.after == " " {
			return f, errors.New("$http_user_agent holds spaces, so it needs quotes around it")
		}
		f.variables = append(f.variables, v)
	}
	switch {
	case !f.has("status"):
		return f, errors.New("it has no $status")
	case !f.has("request") && (!f.has("request_method") || !f.has("request_uri") && !f.has("uri")):
		return f, errors.New("it has neither $request, nor $request_method and $request_uri")
	}
	return f, nil
}

func unquoteDirective(text string) (format string, verbatim bool) {
	rest, isDirective := strings.CutPrefix(text, "log_format")
	if !isDirective && !strings.HasPrefix(text, "'") {
		return text, false
	}
	needsName := isDirective
	for _, word := range directiveWord.FindAllStringSubmatch(rest, -1) {
		switch {
		case needsName:
			needsName = false
		case format == "" && strings.HasPrefix(word[3], "escape="):
			verbatim = word[3] == "escape=none"
		default:
			format += nginxUnescaper.Replace(word[1] + word[2] + word[3])
		}
	}
	return format, verbatim
}

func (f *logFormat) has(name string) bool {
	return slices.ContainsFunc(f.variables, func(v variable) bool { return v.name == name })
}

// scanLogFormats makes a line the entry at hand if it fits a format of the configuration.
func (s *stream) scanLogFormats(line string, w wrapping) bool {
	for i := range s.logFormats {
		f := &s.logFormats[i]
		if !strings.HasPrefix(line, f.lead) || f.lead == "" && strings.HasPrefix(line, "{") {
			continue
		}
		if s.entry.reset(&s.levels[w.depth].numbers); f.scan(&s.entry, line[len(f.lead):]) {
			return true
		}
	}
	return false
}

func (f *logFormat) scan(e *entry, line string) bool {
	for i, v := range f.variables {
		spaced := v.spacedPart(line)
		end := len(line) - spaced
		switch {
		case v.after == "":
		case v.quoted && !f.verbatim:
			end = indexUnescaped(line[spaced:], v.after)
		default:
			end = strings.Index(line[spaced:], v.after)
		}
		if end < 0 {
			return false
		}
		value := line[:spaced+end]
		takesPrefix := i == 0 && f.lead == "" && strings.ContainsAny(value[spaced:], " \t<")
		if takesPrefix || v.name == "status" && !isStatus(value) {
			return false
		}
		if line = line[len(value)+len(v.after):]; !f.verbatim {
			value = e.unescaped(value)
		}
		e.put(v.name, value)
	}
	return line == ""
}

// spacedPart returns how much of the text is known to be the variable's, though it holds spaces and has no quotes.
func (v variable) spacedPart(text string) (length int) {
	switch {
	case v.quoted:
	case v.name == "time_local":
		return min(len("02/Jan/2006:15:04:05 -"), len(text))
	case v.name == "request" && strings.HasPrefix(v.after, " "):
		return strings.Index(text, " HTTP/") + 1
	case strings.HasPrefix(v.name, "upstream_"), strings.HasSuffix(v.name, "x_forwarded_for"):
		// These are lists after a retry, an internal redirect or a second proxy: "a, b : c".
		for !strings.HasPrefix(v.after, ",") {
			end := length + strings.IndexAny(text[length:], " \t]|")
			switch {
			case end > length && text[end-1] == ',' && text[end] == ' ':
				length = end + len(" ")
			case end > length && strings.HasPrefix(text[end:], " : "):
				length = end + len(" : ")
			default:
				return length
			}
		}
	}
	return 0
}
