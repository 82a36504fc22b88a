package reports

import (
	"bufio"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/agentvitals/agentvitals/internal/terminal"
	"github.com/agentvitals/agentvitals/internal/wording"
)

func (r *Report) writeMarkdown(w io.Writer) error {
	m, doc := markdown{bufio.NewWriter(w)}, r.document()
	m.line("# %s\n\n%s\n", doc.Title, doc.Subtitle)
	for _, caution := range doc.Cautions {
		m.line("> **%s**\n", caution)
	}
	for i, s := range doc.Sections {
		m.line("## %s. %s\n", wording.Number(i+1), s.Title)
		for _, b := range s.Blocks {
			m.block(b)
		}
	}
	return m.Flush()
}

// markdown keeps the first error for Flush.
type markdown struct{ *bufio.Writer }

// line writes a line in which the texts stay text.
func (m markdown) line(format string, texts ...string) {
	args := make([]any, len(texts))
	for i, text := range texts {
		args[i] = escapeMarkdown(text)
	}
	fmt.Fprintf(m, format+"\n", args...)
}

func (m markdown) block(b block) {
	switch {
	case b.Heading != "":
		m.line("### %s\n", b.Heading)
	case b.Paragraph+b.Note != "":
		m.line("%s\n", b.Paragraph+b.Note)
	case b.Points != nil:
		for _, point := range b.Points {
			m.line("- %s", point)
		}
		m.line("")
	case b.Table != nil:
		m.table(b.Table)
	case len(b.Tiles) > 0:
		t := newTable("Headline", "#Value", "Against")
		for _, tile := range b.Tiles {
			t.addText(tile.Label, tile.Value, tile.Note)
		}
		m.table(t)
	case b.Card != nil:
		m.line("### %s\n\n**%s, %s.** %s\n", b.Card.Title, sentence(b.Card.Severity), strings.Join(b.Card.Marks, ", "),
			b.Card.Numbers)
		for _, f := range b.Card.Facts {
			m.line("- **%s:** %s", f.Label, f.Text)
		}
		m.line("")
		if b.Card.Evidence != nil {
			m.table(b.Card.Evidence)
		}
	}
}

func (m markdown) table(t *table) {
	var titles, rule string
	for _, c := range t.Columns {
		titles += "| " + c.Title + " "
		rule += map[string]string{"": "|---", "number": "|--:"}[c.Class]
	}
	fmt.Fprintf(m, "%s|\n%s|\n", titles, rule)
	for _, row := range t.Rows {
		m.row(row)
	}
	if t.Total != nil {
		m.row(t.Total)
	}
	m.line("")
}

func (m markdown) row(cells []cell) {
	for _, c := range cells {
		text := strings.Join(c.Notes, "; ")
		if c.Text != "" && text != "" {
			text = " (" + text + ")"
		}
		fmt.Fprintf(m, "| %s ", escapeMarkdown(c.Text+text))
	}
	m.line("|")
}

var (
	// The last three would become links, or page whoever has the name.
	markup = strings.NewReplacer(`\`, `\\`, "`", "\\`", "*", `\*`, "[", `\[`, "]", `\]`, "|", `\|`, "~", `\~`,
		"#", `\#`, "$", `\$`,
		"<", "&lt;", ">", "&gt;", "&", "&amp;", "://", `\://`, "www.", `www\.`, "@", "@&#8288;")
	// An underscore between letters or digits means nothing, and is left so that names can be searched for.
	underscores = regexp.MustCompile(`[\pL\pN]+(?:_[\pL\pN]+)+|_`)
)

func escapeMarkdown(text string) string {
	text = markup.Replace(terminal.Text(text))
	if strings.Contains(text, "_") {
		text = underscores.ReplaceAllStringFunc(text, func(match string) string {
			if match == "_" {
				return `\_`
			}
			return match
		})
	}
	return text
}
