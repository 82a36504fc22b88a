package notify

import (
	"fmt"
	"strings"
	"time"

	"github.com/agentvitals/agentvitals/internal/wording"
)

// email sends plain text, in which nothing from a log can pass for markup. smtp.go has the way to the server.
type email struct{}

func (email) traits() traits {
	return traits{credentials: []string{"password", "ca"}, spacing: time.Second, announcementBytes: emailTextBytes}
}

const (
	emailSubjectBytes = 200
	emailTextBytes    = 500_000
	// emailAttachmentBytes stays, once encoded, under the 10 MB that Postfix takes by default.
	emailAttachmentBytes = 7_000_000
	// emailInFull is how many alerts of a group are told in full. The rest get a line.
	emailInFull = 20
)

// letter is the stored body. It has no addresses, so that a reload can mend them.
type letter struct {
	Subject     string       `json:"subject"`
	Text        string       `json:"text"`
	Attachments []Attachment `json:"attachments,omitempty"`
}

func newLetter(title string, paragraphs []string) letter {
	return letter{
		Subject: shorten("[agentvitals] "+oneLine(title), emailSubjectBytes),
		Text:    strings.Join(paragraphs, "\n\n") + "\n",
	}
}

// oneLine keeps a stranger's text from starting a header, or a line that looks like one of ours.
func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func (email) render(e envelope, group []item) (string, bool) {
	inFull := min(len(group), emailInFull)
	var paragraphs, others []string
	for _, n := range group[:inFull] {
		paragraphs = append(paragraphs, emailParagraph(n))
	}
	for _, n := range group[inFull:] {
		others = append(others, oneLine(n.headline()))
	}
	if others != nil {
		paragraphs = append(paragraphs, strings.Join(others, "\n"))
	}
	l := newLetter(title(group), append(paragraphs, "All open alerts: "+e.site.alerts()))
	return encode(l), len(l.Text) <= emailTextBytes
}

func emailParagraph(n item) string {
	lines := []string{oneLine(n.headline()), oneLine(n.Summary())}
	if n.Kind != Resolved && n.SuggestedFix != "" {
		lines = append(lines, oneLine(n.SuggestedFix))
	}
	for _, d := range append(n.details(), detail{"Alert", n.link}, detail{"Runbook", n.runbook}) {
		if d.value != "" {
			lines = append(lines, "  "+d.label+": "+oneLine(d.value))
		}
	}
	return strings.Join(lines, "\n")
}

func (email) announce(_ envelope, a Announcement, _ time.Time) string {
	paragraphs, room := []string{a.Text, a.Link}, emailAttachmentBytes
	var attached []Attachment
	for _, file := range a.Attachments {
		if len(file.Text) > room {
			paragraphs = append(paragraphs,
				fmt.Sprintf("%s is too large to attach (%s bytes).", file.Name, wording.Number(len(file.Text))))
			continue
		}
		attached, room = append(attached, file), room-len(file.Text)
	}
	l := newLetter(a.Title, paragraphs)
	l.Attachments = attached
	return encode(l)
}
