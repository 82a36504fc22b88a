package notify

import (
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/agentvitals/agentvitals/internal/secret"
)

// fakeSlack is an incoming webhook that refuses what Slack's documentation rules out.
type fakeSlack struct{ *hook }

func newSlack(t *testing.T) fakeSlack {
	h := newHook(t)
	var last time.Time
	h.answers(func(_ http.ResponseWriter, body []byte) int {
		if time.Since(last) < second {
			t.Error("Slack got two messages within a second")
			return http.StatusTooManyRequests
		}
		last = time.Now()
		if _, err := checkSlack(body); err != nil {
			t.Errorf("Slack would not take this: %v\n%s", err, body)
			return http.StatusBadRequest
		}
		return http.StatusOK
	})
	return fakeSlack{h}
}

func (f fakeSlack) receiver() Receiver {
	return Receiver{Name: "chat", Type: "slack", URL: secret.New(f.URL)}
}

func (f fakeSlack) shown() (messages []string) {
	for _, c := range f.received() {
		text, _ := checkSlack(c.body)
		messages = append(messages, text)
	}
	return messages
}

var ownLink = regexp.MustCompile(`^<https://vitals\.example/[\w/?=%+.~&;#-]*\|[\w ]+>$`)

// checkSlack returns the text that Slack would show. It fails if a limit is passed, or if Slack
// would find any mention, link or formatting other than links to the service.
func checkSlack(body []byte) (string, error) {
	type text struct {
		Type, Text string
		Verbatim   bool
	}
	var message struct {
		Text      string
		Mrkdwn    *bool
		LinkNames bool `json:"link_names"`
		Blocks    []struct {
			Type     string
			Text     *text
			Elements []text
		}
	}
	if err := json.Unmarshal(body, &message); err != nil {
		return "", err
	}
	if message.Text == "" || len(message.Text) > 4000 || len(message.Blocks) > 50 {
		return "", fmt.Errorf("%d bytes of text and %d blocks", len(message.Text), len(message.Blocks))
	}
	if message.Mrkdwn == nil || *message.Mrkdwn || message.LinkNames || strings.ContainsAny(message.Text, "<>") {
		return "", errors.New("the top-level text would be parsed")
	}
	var lines []string
	total := 0
	for _, block := range message.Blocks {
		texts, limit := block.Elements, map[string]int{"header": 150, "section": 3000, "context": 3000}[block.Type]
		if block.Type != "context" && block.Text != nil {
			texts = []text{*block.Text}
		}
		if len(texts) == 0 || len(texts) > 10 {
			return "", fmt.Errorf("a %s with %d texts", block.Type, len(texts))
		}
		for _, t := range texts {
			plain := t.Type == "plain_text" && !t.Verbatim && !strings.ContainsAny(t.Text, "<>")
			link := t.Type == "mrkdwn" && t.Verbatim && block.Type != "header" && ownLink.MatchString(t.Text)
			if !plain && !link {
				return "", fmt.Errorf("%q would be parsed", t.Text)
			}
			if n := utf8.RuneCountInString(t.Text); n == 0 || n > limit {
				return "", fmt.Errorf("a %s of %d characters", block.Type, n)
			}
			if total += len(t.Text); total > 13_000 {
				return "", errors.New("the blocks are too long together")
			}
			lines = append(lines, html.UnescapeString(t.Text))
		}
	}
	return strings.Join(lines, "\n"), nil
}

func TestAnAgentNamedChannelPingsNobody(t *testing.T) {
	t.Parallel()
	chat := newSlack(t)
	s := start(t, chat.receiver())
	alone := firing("<!channel>", critical)
	alone.Evidence.Route = "GET /@everyone"
	crowd := outage(slackInFull)
	for _, name := range []string{"@here", "<@U024BE7LH>", "<https://elsewhere.example|Open in agentvitals>",
		"*bold* & :fire:"} {
		crowd = append(crowd, firing(name, warning))
	}

	s.deliver(alone)
	s.deliver(crowd...)

	shown := chat.shown()
	same(t, `Critical: retry_storm, <!channel> on projects-api
<!channel> on projects-api: 120 of 200 requests in 1 h were retries; a healthy agent stays under 20%.
The agent's maker must act: wait longer after each failure, and give up after a few attempts.
<https://vitals.example/alert?id=alert-of-%3C%21channel%3E|Open in agentvitals>
Route: GET /@everyone · Error: quota · Last seen: 2025-03-03T12:00:00Z · Requests: r1, r2`, shown[0])
	_, rest, _ := strings.Cut(shown[1], "Warning: ")
	same(t, `retry_storm, projects-api
*bold* & :fire:, <@U024BE7LH>, <https://elsewhere.example|Open in agentvitals>, @here
<https://vitals.example/alerts|All open alerts>`, rest)
}

func TestAnOutageIsOneSlackMessageThatNamesEveryAgent(t *testing.T) {
	t.Parallel()
	chat := newSlack(t)
	s := start(t, chat.receiver())
	alerts := append(outage(199), firing("acme/sync", warning))

	s.deliver(alerts...)

	shown := chat.shown()
	same(t, 1, len(shown))
	wanted := []string{"200 alerts on projects-api: 199 critical, 1 warning", "acme/sync (team-billing/Acme)"}
	for _, n := range alerts {
		wanted = append(wanted, n.AgentID)
	}
	for _, text := range wanted {
		if !strings.Contains(shown[0], text) {
			t.Errorf("the message lacks %q", text)
		}
	}
}

func FuzzSlackTakesAnyText(f *testing.F) {
	f.Add(strings.Repeat("<", 256), strings.Repeat("&", 5000), uint8(1))
	f.Add(strings.Repeat("界", 85), "", uint8(200))
	f.Add("a|b> <!everyone", "\xff\x00", uint8(7))
	f.Fuzz(func(t *testing.T, agent, text string, count uint8) {
		agent = shorten(agent, 256) // as ingest bounds them
		notifications := outage(int(count))
		for i := range notifications {
			n := &notifications[i]
			n.AgentID, n.Service = n.AgentID+agent, shorten(agent, 128)
			n.Text, n.SuggestedFix, n.Evidence.Route = text, text, text
		}
		p := planner{
			to: destination{Receiver: Receiver{Type: "slack"}.withDefaults()}, site: "https://vitals.example",
			history: map[string]lastQueued{},
		}
		for _, m := range p.plan(notifications) {
			if _, err := checkSlack([]byte(m.Body)); err != nil {
				t.Fatal(err)
			}
		}
		same(t, len(notifications), len(p.history))
	})
}
