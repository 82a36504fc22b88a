package web

import (
	"fmt"
	"html/template"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/internal/terminal"
	"github.com/agentvitals/agentvitals/internal/version"
	"github.com/agentvitals/agentvitals/internal/wording"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server/runbook"
)

// functions are what the templates can call.
var functions = template.FuncMap{
	"style":   func() template.CSS { return template.CSS(style) },
	"version": version.String,
	"list":    func(items ...string) []string { return items },

	"rules":    runbook.Names,
	"title":    func(rule rules.Name) string { return runbook.Describe(rule).Title },
	"outcomes": metrics.Outcomes,
	"phases":   rules.Phases,
	"counts":   metrics.AllCounts,
	"advice":   advice,
	"around":   aroundLink,
	"subject":  alerts.SubjectName,

	"number":  number,
	"width":   width,
	"percent": wording.Percent,
	"span":    span,
	"seconds": seconds,
	"stamp":   stamp,
	"lower":   strings.ToLower,
	"words":   words,
	"capital": capital,
	"prose":   prose,
	// visible spells out what could hide or reorder the text around a stranger's.
	"visible": terminal.Text,
}

func number(n any) string { return message.NewPrinter(language.English).Sprint(n) }

func words(name any) string { return strings.ReplaceAll(fmt.Sprint(name), "_", " ") }

// span writes a length of time in its largest unit, rounded down.
func span(d time.Duration) string {
	switch {
	case d < time.Minute:
		return fmt.Sprintf("%d s", d/time.Second)
	case d < 2*time.Hour:
		return fmt.Sprintf("%d min", d/time.Minute)
	case d < 2*day:
		return fmt.Sprintf("%d h", d/time.Hour)
	}
	return fmt.Sprintf("%d days", d/day)
}

func seconds(s float64) string {
	switch {
	case s < 1:
		return fmt.Sprintf("%.0f ms", s*1000)
	case s < 100:
		return fmt.Sprintf("%.1f s", s)
	}
	return span(time.Duration(s * float64(time.Second)))
}

func capital(text string) string {
	if text == "" {
		return ""
	}
	first, size := utf8.DecodeRuneInString(text)
	return string(unicode.ToUpper(first)) + text[size:]
}

func advice(field metrics.Fields) string {
	log, hides := field.Advice()
	return fmt.Sprintf("%s: log %s.", capital(hides), log)
}

// prose sets what a message has between backticks as code.
func prose(text string) template.HTML {
	parts := strings.Split(template.HTMLEscapeString(text), "`")
	if len(parts)%2 == 0 {
		return template.HTML(strings.Join(parts, "`"))
	}
	for i := 1; i < len(parts); i += 2 {
		parts[i] = "<code>" + parts[i] + "</code>"
	}
	return template.HTML(strings.Join(parts, ""))
}
