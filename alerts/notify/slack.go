package notify

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"
)

// slack posts to an incoming webhook. Whatever came from a log goes in plain_text,
// where Slack looks for no mention, link or formatting.
type slack struct{}

// Slack takes one message a second.
func (slack) traits() traits {
	return traits{spacing: time.Second, announcementBytes: 2 * slackSectionBytes}
}

func (slack) validate(r Receiver) error { return validatePost(r) }

const (
	slackHeaderBytes  = 150
	slackSectionBytes = 3000
	// slackMessageBytes is under the 13,000 or so at which Slack refuses a message's blocks.
	slackMessageBytes = 12_000
	// slackInFull is how many alerts of a group are told in full. The rest are named.
	slackInFull = 5
	slackBlocks = 50
)

type slackBody struct {
	Text        string       `json:"text"` // for push notifications
	Mrkdwn      bool         `json:"mrkdwn"`
	UnfurlLinks bool         `json:"unfurl_links"`
	Blocks      []slackBlock `json:"blocks"`
}

type slackBlock struct {
	Type     string      `json:"type"`
	Text     slackText   `json:"text,omitzero"`
	Elements []slackText `json:"elements,omitempty"`
}

type slackText struct {
	Type     string `json:"type"`
	Text     string `json:"text"`
	Emoji    *bool  `json:"emoji,omitempty"`
	Verbatim bool   `json:"verbatim,omitempty"`
}

var slackEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

func slackPlain(text string, limit int) slackText {
	return slackText{Type: "plain_text", Text: shorten(slackEscaper.Replace(text), limit), Emoji: new(false)}
}

func newSlackBody(title string) slackBody {
	return slackBody{
		Text:   slackPlain(title, slackSectionBytes).Text,
		Blocks: []slackBlock{{Type: "header", Text: slackPlain(title, slackHeaderBytes)}},
	}
}

func (b *slackBody) say(lines ...string) {
	if text := strings.TrimSpace(strings.Join(lines, "\n")); text != "" {
		b.Blocks = append(b.Blocks, slackBlock{Type: "section", Text: slackPlain(text, slackSectionBytes)})
	}
}

type slackLink struct{ url, label string }

// footer adds a line in small print. The strangers' text in a link is percent-encoded.
func (b *slackBody) footer(details string, links ...slackLink) {
	block := slackBlock{Type: "context"}
	for _, link := range links {
		if link.url != "" {
			text := "<" + slackEscaper.Replace(link.url) + "|" + link.label + ">"
			block.Elements = append(block.Elements, slackText{Type: "mrkdwn", Verbatim: true, Text: text})
		}
	}
	if details != "" {
		block.Elements = append(block.Elements, slackPlain(details, 1000))
	}
	if block.Elements != nil {
		b.Blocks = append(b.Blocks, block)
	}
}

func (slack) render(e envelope, group []item) (string, bool) {
	body := newSlackBody(title(group))
	inFull := min(len(group), slackInFull)
	for _, n := range group[:inFull] {
		var lines []string
		if len(group) > 1 {
			lines = append(lines, n.headline())
		}
		lines = append(lines, n.Summary())
		if n.Kind != Resolved {
			lines = append(lines, n.SuggestedFix)
		}
		body.say(lines...)
		body.footer(slackDetails(n), slackLink{n.link, "Open in agentvitals"}, slackLink{n.runbook, "Runbook"})
	}
	body.name(group[inFull:])
	if len(group) > 1 {
		body.footer("", slackLink{e.site.alerts(), "All open alerts"})
	}
	text := encode(body)
	return text, len(text) <= slackMessageBytes && len(body.Blocks) <= slackBlocks
}

// name lists agents under the headline that they share, which sortByUrgency has put side by side.
func (b *slackBody) name(group []item) {
	var heading, list string
	for _, n := range group {
		entry := n.caller()
		if who := strings.Trim(n.owner+"/"+n.vendor, "/"); who != "" {
			entry += " (" + who + ")"
		}
		n.Subject = Subject{Service: n.Service}
		if n.headline() == heading && len(slackEscaper.Replace(heading+"\n"+list+", "+entry)) <= slackSectionBytes {
			list += ", " + entry
			continue
		}
		b.say(heading, list)
		heading, list = n.headline(), entry
	}
	b.say(heading, list)
}

func slackDetails(n item) string {
	var details []string
	for _, d := range n.details() {
		details = append(details, d.label+": "+d.value)
	}
	return strings.Join(details, " · ")
}

func (slack) announce(_ envelope, a Announcement, _ time.Time) string {
	body := newSlackBody(a.Title)
	var section string
	for line := range strings.Lines(a.Text) {
		// At most three, so that the message fits however much escaping adds.
		if len(slackEscaper.Replace(section+line)) > slackSectionBytes && len(body.Blocks) < 3 {
			body.say(section)
			section = ""
		}
		section += line
	}
	body.say(section)
	body.footer("", slackLink{a.Link, "Open in agentvitals"})
	return encode(body)
}

// A reply may echo the URL, so nothing is kept of it but one of Slack's codes.
var slackErrorCode = regexp.MustCompile(`^[a-z]+(_[a-z]+){1,5}$`)

func (slack) send(ctx context.Context, client *http.Client, r Receiver, m *message) outcome {
	result := post(ctx, client, r, m.Body, nil)
	if result.problem != "" && slackErrorCode.Match(result.reply) {
		result.problem += fmt.Sprintf(" (%.60s)", result.reply)
	}
	return result
}
