package notify

import (
	"maps"
	"net/mail"
	"slices"
	"strings"
	"testing"

	"github.com/agentvitals/agentvitals/internal/needs/mailserver"
	"github.com/agentvitals/agentvitals/internal/secret"
)

func mailReceiver(server mailserver.Server, to ...string) Receiver {
	r := Receiver{
		Name: "inbox", Type: "email", URL: secret.New(server.URL), CA: secret.New(server.CA),
		From: "Agent Vitals <vitals@example.com>", To: to,
	}
	if strings.Contains(server.URL, "@") {
		r.Password = secret.New(mailserver.Password)
	}
	return r
}

func textOf(t *testing.T, m mailserver.Mail) string {
	t.Helper()
	text, err := m.GetParts()[0].GetContent()
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestAnAgentIDWithALineBreakAddsNoHeaderAndNoLine(t *testing.T) {
	server := mailserver.Start(t, startTLS)
	start(t, mailReceiver(server, "security@example.com")).
		deliver(firing("böt\r\nBcc: thief@example.com\r\n\r\n.\r\nResolved: all", critical))

	received := server.Received(t)
	same(t, 1, len(received))
	parsed, err := mail.ReadMessage(strings.NewReader(received[0].Raw))
	if err != nil {
		t.Fatal(err)
	}
	same(t, []string{
		"Auto-Submitted", "Content-Transfer-Encoding", "Content-Type", "Date", "From", "Message-Id", "Mime-Version",
		"Subject", "To", "X-Mailfrom", "X-Peer", "X-Rcptto", // the last three are the server's
	}, slices.Sorted(maps.Keys(parsed.Header)))
	same(t, "security@example.com", parsed.Header.Get("X-RcptTo"))
	text := textOf(t, received[0])
	for _, want := range []string{
		"Critical: retry_storm, böt Bcc: thief@example.com . Resolved: all on projects-api\n",
		"120 of 200 requests in 1 h were retries", "The agent's maker must act", "  Requests: r1, r2\n",
		"  Alert: https://vitals.example/alert?id=",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in\n%s", want, text)
		}
	}
}

func TestARecipientWhoLeftCutsOffNobodyElse(t *testing.T) {
	server := mailserver.Start(t, implicitTLS)
	s := start(t, mailReceiver(server, "gone@example.com", "security@example.com"))
	s.deliver(outage(200)...)

	received := server.Received(t)
	same(t, 1, len(received))
	same(t, 200, strings.Count(textOf(t, received[0]), "Critical: retry_storm, bot-"))
	const shortfall = "the server refuses gone@example.com; the other recipients have it"
	same(t, shortfall, s.deliveries(DeliveryQuery{Status: Delivered})[0].Error)
	same(t, shortfall, s.Test(t.Context(), "", "me")[0].Error)
}

func TestWhatKeepsMailFromAServerIsNamed(t *testing.T) {
	secure, plain := mailserver.Start(t, startTLS), mailserver.Start(t, noTLS)
	s := start(t)
	for want, mistake := range map[string]func(*Receiver){
		"it answered 535 to the greeting or the login": func(r *Receiver) { r.Password = secret.New("PRIVATE") },
		"is not from a trusted authority":              func(r *Receiver) { r.CA = secret.Secret{} },
		"it answered 550 to a recipient":               func(r *Receiver) { r.To = []string{"gone@example.com"} },
		"it does not offer STARTTLS": func(r *Receiver) {
			r.URL = secret.New(strings.Replace(plain.URL, "+insecure://", "://vitals@", 1))
		},
	} {
		r := mailReceiver(secure, "security@example.com")
		mistake(&r)
		s.Reconfigure(configWith(t, r))
		if got := s.Test(t.Context(), "", "me")[0]; got.Status != Failed || !strings.Contains(got.Error, want) {
			t.Errorf("got %+v, want %q", got, want)
		}
	}
	same(t, 0, len(secure.Received(t))+len(plain.Received(t)))

	s.Reconfigure(configWith(t, mailReceiver(plain, "security@example.com")))
	notices := []Notice{{Subject: Subject{Service: "api", AgentID: "bot"}, Rule: "dry_run_low", Summary: "few"}}
	if err := s.Digest(t.Context(), noon.AddDate(0, 0, -1), noon, notices); err != nil {
		t.Fatal(err)
	}
	s.settle()
	if received := plain.Received(t); len(received) != 1 || !strings.Contains(received[0].Raw, "dry_run_low (over)") {
		t.Errorf("the digest arrived as %v", received)
	}
}

func TestAFileTooLargeToAttachIsNamedInstead(t *testing.T) {
	l := decode[letter](t, []byte(email{}.announce(envelope{}, Announcement{Attachments: []Attachment{
		{Name: "big.html", Text: strings.Repeat("x", emailAttachmentBytes+1)}, {Name: "small.csv", Text: "x"},
	}}, noon)))
	same(t, []Attachment{{Name: "small.csv", Text: "x"}}, l.Attachments)
	if !strings.Contains(l.Text, "big.html is too large to attach") {
		t.Error(l.Text)
	}
}
