package brake

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"

	"github.com/agentvitals/agentvitals/ingest/format"
	"github.com/agentvitals/agentvitals/ingest/request"
)

func FuzzQuestion(f *testing.F) {
	decoder, err := format.New(format.DefaultConfig())
	if err != nil {
		f.Fatal(err)
	}
	readers := newReaders(decoder, request.NewSecrets([16]byte{}))
	f.Add("GET", "api", "/projects/1?dry_run=1", "bot", "")
	f.Add("DELETE", "a%2Fb/projects/\x7f😀", "", "böt", "")
	f.Add("POST", "api", "", "",
		`{"agent_id":"bot","operation":"delete\u0000\u2028","request_headers":{"x-dry-run":"0"}}`)
	f.Fuzz(func(t *testing.T, method, path, uri, agent, body string) {
		r := &http.Request{
			Method: method, URL: &url.URL{Path: PathPrefix + path}, Body: io.NopCloser(strings.NewReader(body)),
			Header: http.Header{"X-Forwarded-Uri": {uri}, "X-Agent-Id": {agent}},
		}
		_ = readers.read(r, func(record *request.Record) { // a question that cannot be read is no fault
			w, _ := WriteOf(record)
			text, _ := json.Marshal(w.Operation + w.AgentID)
			var decoded string
			header := asciiJSON(text)
			if !httpguts.ValidHeaderFieldValue(header) || utf8.RuneCountInString(header) != len(header) ||
				json.Unmarshal([]byte(header), &decoded) != nil || decoded != w.Operation+w.AgentID {
				t.Errorf("%q is sent as %q", w.Operation+w.AgentID, header)
			}
		})
	})
}
