package brake

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/agentvitals/agentvitals/ingest/format"
	"github.com/agentvitals/agentvitals/ingest/request"
)

// maxRecordBytes bounds the body of a question.
const maxRecordBytes = 64 << 10

// readers find which request a verdict is asked about, through the same code as ingest.
type readers struct {
	decoder  *format.Decoder
	secrets  *request.Secrets
	builders sync.Pool
}

func newReaders(decoder *format.Decoder, secrets *request.Secrets) *readers {
	return &readers{decoder: decoder, secrets: secrets}
}

// read visits the request that is asked about, unless it names no agent. The record is borrowed.
func (all *readers) read(r *http.Request, visit func(*request.Record)) error {
	name, suffix, hasSuffix := strings.Cut(strings.TrimPrefix(r.URL.EscapedPath(), PathPrefix), "/")
	service, err := url.PathUnescape(name)
	if err != nil || service == "" {
		return errors.New("the path names no service; ask at " + PathPrefix + "SERVICE")
	}
	method, uri := r.Header.Get("X-Forwarded-Method"), r.Header.Get("X-Forwarded-Uri")
	switch {
	case uri != "":
	case hasSuffix: // as Envoy asks
		uri = "/" + suffix + "?" + r.URL.RawQuery
	case method == "" && r.Method == http.MethodPost:
		return all.readRecord(service, r.Body, visit)
	default:
		return errors.New("X-Forwarded-Uri is missing")
	}

	builder, ok := all.builders.Get().(*request.Builder)
	if !ok {
		builder = all.decoder.NewBuilder()
		builder.Use(all.secrets)
	}
	defer all.builders.Put(builder)
	switch fault := builder.Ask(service, cmp.Or(method, r.Method), uri, r.Header); fault {
	case nil:
		visit(&builder.Record)
	case request.ErrNoAgent:
	default:
		return errors.New(fault.Message)
	}
	return nil
}

// readRecord reads a native record as that of a request which succeeded. It can state an operation and its effect,
// which no header may: a gateway passes on whatever headers the client sends, but never a body.
func (all *readers) readRecord(service string, body io.Reader, visit func(*request.Record)) error {
	var members map[string]json.RawMessage
	if json.NewDecoder(io.LimitReader(body, maxRecordBytes)).Decode(&members) != nil || members == nil {
		return fmt.Errorf("the body is not one JSON object of at most %d KiB", maxRecordBytes>>10)
	}
	for _, field := range []request.Field{request.Service, request.Time, request.OutcomeField, request.GRPCStatus} {
		delete(members, field.String())
	}
	members[request.Status.String()] = json.RawMessage("200")
	record, err := json.Marshal(members)
	if err != nil {
		return err
	}
	sink := &oneRecord{visit: visit}
	err = all.decoder.Decode(bytes.NewReader(record), format.Defaults{Service: service, Secrets: all.secrets}, sink)
	return cmp.Or(err, sink.rejection)
}

// oneRecord is the format.Sink of a question.
type oneRecord struct {
	visit     func(*request.Record)
	rejection error
}

func (s *oneRecord) Accept(_ format.Position, record *request.Record) error {
	s.visit(record)
	return nil
}

func (s *oneRecord) Reject(_ format.Position, _, message string) {
	if message != request.ErrNoAgent.Message {
		s.rejection = errors.New(message)
	}
}

func (*oneRecord) Skip(format.Position, *request.Record) {}

func (*oneRecord) Warn(string) {}
