package send

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/agentvitals/agentvitals/ingest/format"
	"github.com/agentvitals/agentvitals/ingest/request"
	"github.com/agentvitals/agentvitals/internal/client"
)

// service reads bodies with the real decoder and tells records apart as the
// real service does, but keeps them in memory. It takes the place of the
// network, so that tests can run on synctest's clock.
type service struct {
	t        *testing.T
	decoder  *format.Decoder
	dir      string
	messages strings.Builder

	mu       sync.Mutex
	stored   map[identity]bool
	received int // records, resends included
	posts    int
	before   func(w http.ResponseWriter) (answered bool, err error)
}

type identity struct {
	key      string
	at       format.Position
	contents string
}

func newService(t *testing.T) *service {
	decoder, err := format.New(format.DefaultConfig())
	if err != nil {
		t.Fatal(err)
	}
	s := &service{t: t, decoder: decoder, dir: t.TempDir(), stored: map[identity]bool{}}
	network := http.DefaultTransport
	http.DefaultTransport = s
	t.Cleanup(func() { http.DefaultTransport = network })
	return s
}

func (s *service) RoundTrip(r *http.Request) (*http.Response, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.posts++
	w := httptest.NewRecorder()
	if s.before != nil {
		if answered, err := s.before(w); err != nil {
			return nil, err
		} else if answered {
			return w.Result(), nil
		}
	}
	body, err := format.Decompress(r.Body)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	first, _ := strconv.Atoi(r.Header.Get("X-First-Line"))
	p := &post{service: s, key: r.Header.Get("Idempotency-Key"), after: first - 1, lineKeys: map[string]string{}}
	for pair := range strings.SplitSeq(r.Header.Get("X-Line-Keys"), ",") {
		line, key, _ := strings.Cut(pair, "=")
		p.lineKeys[line] = key
	}
	if err := s.decoder.Decode(http.MaxBytesReader(nil, body, maxBodyBytes), format.Defaults{}, p); err != nil {
		s.t.Errorf("the service cannot read a batch: %v", err)
	}
	if p.Rejected > 0 && p.Accepted+p.Skipped == 0 {
		w.WriteHeader(http.StatusBadRequest)
	}
	err = json.NewEncoder(w).Encode(p.receipt)
	return w.Result(), err
}

type post struct {
	receipt
	service  *service
	key      string
	lineKeys map[string]string
	after    int
}

func (p *post) Accept(at format.Position, r *request.Record) error {
	at.Line += p.after
	id := identity{contents: fmt.Sprint(r.Time, r.Method, r.Path, r.Status, r.SpanID, r.RequestID)}
	if !r.Identified {
		id.key, id.at = cmp.Or(p.lineKeys[strconv.Itoa(at.Line)], p.key, strconv.Itoa(p.service.posts)), at
	}
	p.service.stored[id] = true
	p.service.received++
	p.Accepted++
	return nil
}

func (p *post) Skip(format.Position, *request.Record) { p.Skipped++ }
func (p *post) Warn(message string)                   { p.Warnings = append(p.Warnings, message) }
func (p *post) Reject(at format.Position, field, message string) {
	p.Errors = append(p.Errors, format.Problem{Line: at.Line + p.after, Field: field, Message: message})
	p.Rejected++
}

func (s *service) sender() *Sender {
	c, err := client.New("vitals.invalid", "")
	if err != nil {
		s.t.Fatal(err)
	}
	return &Sender{Client: c, Messages: &s.messages}
}

func (s *service) path(name string) string { return filepath.Join(s.dir, name) }

func (s *service) write(name, text string) {
	s.t.Helper()
	s.must(os.WriteFile(s.path(name), []byte(text), 0o600))
}

func (s *service) read(name string) string {
	s.t.Helper()
	text, err := os.ReadFile(s.path(name))
	s.must(err)
	return string(text)
}

// send sends a file with this text.
func (s *service) send(text string) Totals {
	s.t.Helper()
	s.write("access.log", text)
	sender := s.sender()
	s.must(sender.File(s.t.Context(), s.path("access.log")))
	return sender.Totals
}

func (s *service) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *service) wantStored(want int) {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.stored) != want {
		s.t.Errorf("the service holds %d requests, want %d; send said:\n%s", len(s.stored), want, s.said())
	}
}

func (s *service) said() string {
	return strings.ReplaceAll(s.messages.String(), s.dir+string(filepath.Separator), "")
}

func (s *service) wantSaid(want string) {
	s.t.Helper()
	if got := s.said(); got != want {
		s.t.Errorf("send said:\n%s\nwant:\n%s", got, want)
	}
}

// record has no identity of its own: only its place tells it from an equal one.
func record(path string) string {
	return `{"time":"2026-12-01T09:15:04Z","agent_id":"bot","method":"POST","path":"` + path + `","status":200}`
}

// padded is a record of about 50 KiB, with which a test fills batches quickly.
var padded = record("/big?" + strings.Repeat("x", 50<<10))

func lines(n int, path string) string { return strings.Repeat(record(path)+"\n", n) }

// inPieces returns a record as Docker and CRI write a line that they split.
func inPieces(runtime, record string) (first, second string) {
	a, b := record[:len(record)/2], record[len(record)/2:]
	if runtime == "cri" {
		return "2026-12-01T09:15:05Z stdout P " + a + "\n", "2026-12-01T09:15:05Z stdout F " + b + "\n"
	}
	const docker = `{"log":%q,"stream":"stdout","time":"2026-12-01T09:15:05Z"}` + "\n"
	return fmt.Sprintf(docker, a), fmt.Sprintf(docker, b+"\n")
}

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text)
	w.Close()
	return out.String()
}
