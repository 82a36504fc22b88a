package reports

import (
	"bytes"
	"encoding/json"
	"io"
)

// Format is a form in which a report can be written. Its name is also its files' extension.
type Format string

// The formats.
const (
	HTML     Format = "html"
	Markdown Format = "md"
	CSV      Format = "csv"
	JSON     Format = "json"
)

// Formats returns every format.
func Formats() []Format { return []Format{HTML, Markdown, CSV, JSON} }

// MediaType returns the format's Content-Type.
func (f Format) MediaType() string {
	return map[Format]string{
		HTML: "text/html", Markdown: "text/markdown", CSV: "text/csv", JSON: "application/json",
	}[f] + "; charset=utf-8"
}

// Render writes the report in one of Formats.
func (r *Report) Render(f Format) ([]byte, error) {
	var out bytes.Buffer
	err := map[Format]func(io.Writer) error{
		HTML: r.writeHTML, Markdown: r.writeMarkdown, CSV: r.writeCSV, JSON: r.writeJSON,
	}[f](&out)
	return out.Bytes(), err
}

func (r *Report) writeJSON(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(r)
}
