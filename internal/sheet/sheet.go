// Package sheet writes CSV that is safe to open in a spreadsheet, whoever chose its text.
package sheet

import (
	"encoding/csv"
	"io"
	"regexp"
	"strings"

	"github.com/agentvitals/agentvitals/internal/terminal"
)

// Writer writes rows. It keeps the first error for Flush.
type Writer struct {
	out *csv.Writer
}

// New writes the header. Without the byte order mark before it, Excel would not take the file for UTF-8.
func New(w io.Writer, header []string) (*Writer, error) {
	s := &Writer{csv.NewWriter(w)}
	s.out.UseCRLF = true
	_, err := io.WriteString(w, "\ufeff")
	s.Row(header)
	return s, err
}

const signs = "-=+@＝＋－＠"

// A formula can begin a field, or follow a semicolon, at which spreadsheets in many countries split rows.
var formula = regexp.MustCompile(`(^|;)([\s"]*[` + signs + `])`)

// Row writes a row, with an apostrophe before whatever would be taken for a formula. It overwrites cells.
func (s *Writer) Row(cells []string) {
	for i, text := range cells {
		cells[i] = terminal.Text(text)
		if strings.IndexAny(strings.TrimLeft(text, ` "`), signs) == 0 || strings.Contains(text, ";") {
			cells[i] = formula.ReplaceAllString(cells[i], "$1'$2")
		}
	}
	_ = s.out.Write(cells) // Flush reports it
}

// Flush writes what is buffered.
func (s *Writer) Flush() error {
	s.out.Flush()
	return s.out.Error()
}
