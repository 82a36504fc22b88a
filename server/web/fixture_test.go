package web_test

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/html"

	"github.com/agentvitals/agentvitals/internal/store/storetest"
	"github.com/agentvitals/agentvitals/server/servertest"
)

func TestMain(m *testing.M) { storetest.Main(m) }

var noon = time.Date(2026, 3, 11, 12, 0, 30, 0, time.UTC)

// hostile is an agent id that would break out of any text, attribute, URL or pattern that took it as it is.
const hostile = `"><img src=x onerror="document.title='owned'"></title>a/b&c=#*`

// deletes is the log of an agent that makes n real DELETEs in the n seconds before end.
func deletes(service, agent string, n int, end time.Time) string {
	var log strings.Builder
	for i := range n {
		fmt.Fprintf(&log,
			`{"service":%q,"agent_id":%q,"time":%q,"request_id":"r-%d","method":"DELETE","path":"/projects/<b>%d","status":204}`+"\n",
			service, agent, end.Add(time.Duration(i-n)*time.Second).Format(time.RFC3339), i, i)
	}
	return log.String()
}

func agentPath(service, agent string) string {
	return "agent?" + url.Values{"service": {service}, "agent_id": {agent}}.Encode()
}

// An element is a page, or a part of one.
type element struct {
	t testing.TB
	*html.Node
}

// open follows a link, which must lead to a page.
func open(t testing.TB, s *servertest.Service, link string, headers ...string) element {
	t.Helper()
	return parse(t, s.Do(http.MethodGet, "/"+strings.TrimPrefix(link, "./"), "", headers...), http.StatusOK)
}

func parse(t testing.TB, reply servertest.Reply, status int) element {
	t.Helper()
	if reply.Status != status || !strings.HasPrefix(reply.Header.Get("Content-Type"), "text/html") {
		t.Fatalf("want a page with status %d, got %d: %.300s", status, reply.Status, reply.Body)
	}
	page, err := html.Parse(strings.NewReader(reply.Body))
	if err != nil {
		t.Fatal(err)
	}
	return element{t, page}
}

// all finds elements by a selector such as "a", ".figure" or "#total", and then by any others within those.
func (e element) all(selector string, within ...string) (found []element) {
	for node := range e.Descendants() {
		inner := element{e.t, node}
		names := strings.Fields(node.Data + " #" + inner.attr("id") + " ." + strings.ReplaceAll(inner.attr("class"),
			" ", " ."))
		switch {
		case node.Type != html.ElementNode || !slices.Contains(names, selector):
		case len(within) > 0:
			found = append(found, inner.all(within[0], within[1:]...)...)
		default:
			found = append(found, inner)
		}
	}
	return found
}

func (e element) first(selector string, within ...string) element {
	e.t.Helper()
	found := e.all(selector, within...)
	if len(found) == 0 {
		e.t.Fatalf("there is no %s %v in: %s", selector, within, e.text())
	}
	return found[0]
}

// link returns where the link with a text leads.
func (e element) link(text string) string {
	e.t.Helper()
	for _, a := range e.all("a") {
		if a.text() == text {
			return a.attr("href")
		}
	}
	e.t.Fatalf("there is no link %q in: %s", text, e.text())
	return ""
}

func (e element) attr(name string) string {
	for _, a := range e.Attr {
		if a.Key == name {
			return a.Val
		}
	}
	return ""
}

func (e element) text() string {
	var text strings.Builder
	for node := range e.Descendants() {
		if node.Type == html.TextNode && node.Parent.Data != "style" {
			text.WriteString(node.Data)
		}
	}
	return strings.Join(strings.Fields(text.String()), " ")
}

func (e element) says(texts ...string) element {
	e.t.Helper()
	for _, text := range texts {
		if !strings.Contains(e.text(), text) {
			e.t.Errorf("%q is not in: %s", text, e.text())
		}
	}
	return e
}

func texts(elements []element) (texts []string) {
	for _, e := range elements {
		texts = append(texts, e.text())
	}
	return texts
}
