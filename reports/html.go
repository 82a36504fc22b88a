package reports

import (
	"crypto/sha256"
	_ "embed" // for the template and its style
	"encoding/base64"
	"fmt"
	"html/template"
	"io"

	"github.com/agentvitals/agentvitals/internal/terminal"
	"github.com/agentvitals/agentvitals/internal/wording"
	"github.com/agentvitals/agentvitals/metrics"
)

var (
	//go:embed report.html
	pageTemplate string
	//go:embed report.css
	pageStyle string
)

// rowsUnfolded is how many rows of a long table are shown, and printed, until the reader asks for the rest.
const rowsUnfolded = 25

// Links lead from a report that the service shows to its other pages. A file has none.
type Links struct {
	Menus []Menu
	Agent func(metrics.AgentKey) string
	// Finding returns at least one link, the most useful first.
	Finding func(*Finding) []Link
}

// Menu is a line of links above the report.
type Menu struct {
	Title string
	Links []Link
}

// Link leads to a page, or to a file to download.
type Link struct {
	Text, URL string
	Download  bool
}

// Page writes the report as HTML with links.
func (r Report) Page(links Links) ([]byte, error) {
	r.links = links
	return r.Render(HTML)
}

func (r *Report) writeHTML(w io.Writer) error {
	page, err := template.New("page").Funcs(template.FuncMap{
		"text": terminal.Text, "number": wording.Number[int], "next": func(i int) int { return i + 1 },
	}).Parse(pageTemplate)
	if err != nil {
		return err
	}
	// Each printed page says what it is a page of.
	footer := r.title()
	if r.Simulated {
		footer += ", simulated traffic"
	}
	if r.InProgress {
		footer += ", in progress"
	}
	style := pageStyle + fmt.Sprintf("@page { @bottom-left { content: %q } }\n", footer)
	digest := sha256.Sum256([]byte(style))
	// The file carries its own policy, since it is mostly opened from a disk or a mail.
	return page.Execute(w, struct {
		document
		Style  template.HTML
		Policy string
	}{
		r.document(), template.HTML("<style>" + style + "</style>"),
		"default-src 'none'; base-uri 'none'; form-action 'none'; style-src 'sha256-" +
			base64.StdEncoding.EncodeToString(digest[:]) + "'",
	})
}

// Shown returns the table without the rows that are tucked away.
func (t table) Shown() table {
	if t.Folds && len(t.Rows) > rowsUnfolded+5 {
		t.Rows = t.Rows[:rowsUnfolded]
	}
	return t
}

// Folded returns the table with only those rows.
func (t table) Folded() table {
	t.Rows, t.Total = t.Rows[len(t.Shown().Rows):], nil
	return t
}
