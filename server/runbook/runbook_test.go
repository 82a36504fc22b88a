package runbook_test

import (
	"flag"
	"os"
	"strings"
	"testing"
	"text/template"

	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/server/runbook"
)

var update = flag.Bool("update", false, "write docs/runbook.md")

const layout = `# Runbook

What each alert means, and what to do about it, under the default settings. A running service shows this at ~/runbook~
with its own thresholds, and each notification links to its entry. [rules.md](rules.md) has the settings.

<!-- Written by ~go generate ./server/runbook~ from the declarations in alerts/rules. -->
{{range .}}
## {{.Name}}

**{{.Title}}.** {{.Runbook.Meaning}}

| Severity | When |
|---|---|
{{range .Thresholds}}| {{.Severity}} | {{.When}} |
{{end}}
{{range .Runbook.Steps}}1. {{.}}
{{end}}
**If it is expected:** {{.Runbook.IfExpected}}
{{end}}`

func TestTheManualsRunbookIsCurrent(t *testing.T) {
	const path = "../../docs/runbook.md"
	var want strings.Builder
	page := template.Must(template.New("").Parse(strings.ReplaceAll(layout, "~", "`")))
	if err := page.Execute(&want, runbook.Entries(new(rules.DefaultPolicy()))); err != nil {
		t.Fatal(err)
	}
	if *update {
		if err := os.WriteFile(path, []byte(want.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(path); err != nil || string(got) != want.String() {
		t.Error("docs/runbook.md is stale; run `go generate ./server/runbook`")
	}
}

func TestEveryAlertSaysWhatItMeansAndWhatToDo(t *testing.T) {
	for _, e := range runbook.Entries(new(rules.DefaultPolicy())) {
		if r := e.Runbook; r.Meaning == "" || len(r.Steps) == 0 || r.IfExpected == "" || len(e.Thresholds) == 0 {
			t.Errorf("the entry is incomplete: %+v", e)
		}
	}
}
