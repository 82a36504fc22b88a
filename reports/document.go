package reports

import (
	"html/template"
	"slices"
	"strings"

	"github.com/agentvitals/agentvitals/internal/wording"
)

// A document is a report in words, which HTML and Markdown lay out. Every
// string in it is plain text, and may come from a stranger.
type document struct {
	Title, Subtitle string
	Cautions        []string
	Menus           []Menu
	Sections        []*section
}

type section struct {
	Title  string
	Blocks []block
}

// A block has one of its fields set.
type block struct {
	Heading   string
	Paragraph string
	Note      string // a paragraph that explains, and is the same each week
	Points    []string
	Tiles     []tile
	Card      *card
	Table     *table
	Figure    *picture // adds nothing to the words, so Markdown leaves it out
}

type picture struct {
	Caption string
	Chart   template.HTML
}

type tile struct{ Label, Value, Note string }

// A card is a finding in full.
type card struct {
	Title    string
	Severity string
	Marks    []string
	Numbers  string
	Facts    []fact
	Timeline template.HTML
	Evidence *table
	Links    []Link
}

type fact struct{ Label, Text string }

type table struct {
	Columns []column
	Rows    [][]cell
	Total   []cell
	// Folds lets HTML tuck away all but the first rows.
	Folds bool
}

type column struct {
	Title string
	Class string // "number" for figures, which are aligned right
}

type cell struct {
	Text  string
	Notes []string // each on a line of its own
	Class string   // of report.css
	Link  string   // where Text leads in a browser
	// Chart stands in place of Text where it can be drawn.
	Chart template.HTML
}

func (s *section) heading(text string) { s.Blocks = append(s.Blocks, block{Heading: text}) }
func (s *section) paragraph(text ...string) {
	s.Blocks = append(s.Blocks, block{Paragraph: strings.Join(text, " ")})
}
func (s *section) note(text ...string) {
	s.Blocks = append(s.Blocks, block{Note: strings.Join(text, " ")})
}

// table adds a table, or if it has no rows the paragraph `otherwise`.
func (s *section) table(t *table, otherwise string) {
	if len(t.Rows) == 0 {
		s.paragraph(otherwise)
	} else {
		s.Blocks = append(s.Blocks, block{Table: t})
	}
}

// newTable takes the titles of columns. One that begins with "#" is of figures.
func newTable(titles ...string) *table {
	t := &table{}
	for _, title := range titles {
		if title, figures := strings.CutPrefix(title, "#"); figures {
			t.Columns = append(t.Columns, column{title, "number"})
		} else {
			t.Columns = append(t.Columns, column{Title: title})
		}
	}
	return t
}

func foldingTable(titles ...string) *table {
	t := newTable(titles...)
	t.Folds = true
	return t
}

func (t *table) add(cells ...cell) { t.Rows = append(t.Rows, cells) }

// Aligned returns a row whose cells also have the class of their column.
func (t table) Aligned(row []cell) []cell {
	row = slices.Clone(row)
	for i := range row {
		row[i].Class = strings.TrimSpace(row[i].Class + " " + t.Columns[i].Class)
	}
	return row
}

func (t *table) addText(texts ...string) {
	var row []cell
	for _, text := range texts {
		row = append(row, cell{Text: text})
	}
	t.add(row...)
}

// figure dims a zero, so that the other figures stand out, and gives those a class.
func figure(n uint64, class string) cell {
	if n == 0 {
		class = "muted"
	}
	return cell{Text: wording.Number(n), Class: class}
}

// document words the report.
func (r *Report) document() document {
	doc := document{
		Title: r.title(), Subtitle: r.dates() + ", " + r.TimeZone, Cautions: r.Summary.Cautions, Menus: r.links.Menus,
	}
	if r.Service != "" {
		doc.Subtitle = "Service " + r.Service + ". " + doc.Subtitle
	}
	if r.forVendor() {
		doc.Subtitle = r.selection() + ". " + doc.Subtitle
	}
	add := func(title string, fill func(*section)) {
		s := &section{Title: title}
		fill(s)
		doc.Sections = append(doc.Sections, s)
	}
	ofAgents := func(fill func(*section)) func(*section) {
		if len(r.Agents) > 0 {
			return fill
		}
		return func(s *section) { s.paragraph("There are no requests to show.") }
	}
	add("Summary", r.wordSummary)
	add("Findings", r.wordFindings)
	add("Token ledger", ofAgents(r.wordTokens))
	add("Destructive writes", ofAgents(r.wordDestructive))
	add("Retry safety", ofAgents(r.wordRetries))
	if r.forVendor() {
		add("By agent", ofAgents(r.wordAgentTable))
	} else {
		add("Every agent", r.wordAgents)
	}
	add("The API's contract", ofAgents(r.wordContract))
	add("Coverage", r.wordCoverage)
	add("Changes and method", r.wordMethod)
	return doc
}
