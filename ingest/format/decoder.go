package format

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/cespare/xxhash/v2"

	"github.com/agentvitals/agentvitals/ingest/request"
	"github.com/agentvitals/agentvitals/internal/version"
)

// Limits on one entry. An OTLP payload holds many records, and has limits of its own.
const (
	MaxRecordBytes = 256 << 10
	MaxNesting     = 32

	maxWrappers = 4
	maxWarnings = 20
)

// Decoder reads logs of every supported format. It is safe for concurrent use.
//
// A log passes through four steps, each of which knows nothing of the others'
// variety: frame.go finds the entries, wrapper.go takes off what shippers put
// around them, keys.go collects their values, and a layout says which is which.
// For a line that is not JSON, text.go stands in for the middle two.
type Decoder struct {
	zone        *time.Location
	zoneWarning string
	conventions *request.Conventions
	vocabulary  *vocabulary
	logFormats  []logFormat
	reading     uint32
	unkeyed     func() *request.Secrets
	streams     sync.Pool
}

// New returns a decoder, or the first mistake in the configuration.
func New(config Config) (*Decoder, error) {
	zone, err := config.zone()
	if err != nil {
		return nil, err
	}
	conventions, err := request.NewConventions(config.Services, config.Aliases...)
	if err != nil {
		return nil, err
	}
	var mapped []layout
	for i, mapping := range config.Mappings {
		l, err := mapping.layout()
		if err != nil {
			return nil, fmt.Errorf("mappings[%d].%w", i, err)
		}
		mapped = append(mapped, l)
	}
	logFormats := make([]logFormat, len(config.LogFormats))
	for i, text := range config.LogFormats {
		if logFormats[i], err = parseLogFormat(text); err != nil {
			return nil, fmt.Errorf("log_formats[%d]: %w", i, err)
		}
	}
	described, err := json.Marshal([]any{version.String(), config})
	return &Decoder{
		zone: zone, conventions: conventions, vocabulary: newVocabulary(mapped, conventions), logFormats: logFormats,
		unkeyed: sync.OnceValue(func() *request.Secrets { return request.NewSecrets([16]byte{}) }),
		reading: max(1, uint32(xxhash.Sum64(described))),
		zoneWarning: fmt.Sprintf("the log's times name no time zone and were taken as %s; "+
			"if that is wrong, log the zone, or set time_zone in the configuration", zone),
	}, err
}

// Reading stands for the release, the configuration and a sender's choice of identifiers, so logs that are
// read alike have the same. It is never 0.
func (d *Decoder) Reading(defaults Defaults) uint32 {
	if defaults.IdentifyBy == nil {
		return d.reading
	}
	return max(1, d.reading^uint32(xxhash.Sum64String(defaults.IdentifyBy.String())))
}

// NewBuilder returns a builder that settles requests as the decoder does.
func (d *Decoder) NewBuilder() *request.Builder { return d.conventions.NewBuilder() }

// Decode reads an uncompressed log to its end, in bounded memory, and tells
// sink what became of each entry. It returns only an error of r or of Accept.
func (d *Decoder) Decode(r io.Reader, defaults Defaults, sink Sink) error {
	return d.open(defaults, sink).decode(r)
}

func (s *stream) decode(r io.Reader) error {
	s.input.Reset(r)
	head, err := s.input.Peek(SniffBytes)
	switch {
	case err != nil && err != io.EOF:
		s.err = err
	case IsOTLPProtobuf(head):
		s.protobufFile()
	default:
		f := framer{stream: s, source: s.input, buffer: s.buffer, line: 1}
		if len(head) > 0 && head[0] >= utf8.RuneSelf { // only then can it have a byte-order mark, so spare a copy
			f.source = Text(s.input)
		}
		if f.run(); cap(f.buffer) <= maxPayloadLine { // a sender's next payload will be as long
			s.buffer = f.buffer[:0]
		}
	}
	return s.close()
}

// A stream is the state of one log being read.
type stream struct {
	*Decoder
	input   *bufio.Reader
	buffer  []byte
	levels  [maxWrappers + 1]level
	entry   entry
	builder *request.Builder
	clock   clock

	recent recentLines
	earlierLines

	splitting bool // only the wrappers matter

	defaults  Defaults
	sink      Sink
	err       error    // ends the reading
	position  Position // of the next entry
	written   []byte   // the entry at hand, wrappers included
	warned    map[string]struct{}
	summaries []summary // by layout
	messages  int       // entries that were no request at all
	fellBack  bool      // some agent was named under Defaults.FallBack
}

// earlierLines holds what the lines of a log have said about those after them.
type earlierLines struct {
	table             *table
	cloudFrontColumns string
	atHeading         bool   // the entry at hand gave one of those two
	lastMessage       []byte // of syslog
	repeatedBytes     int
}

func (d *Decoder) open(defaults Defaults, sink Sink) *stream {
	s, ok := d.streams.Get().(*stream)
	if !ok {
		s = &stream{
			Decoder: d, input: bufio.NewReaderSize(nil, 32<<10), buffer: make([]byte, 0, 64<<10),
			builder: d.conventions.NewBuilder(), warned: map[string]struct{}{},
			summaries: make([]summary, len(d.vocabulary.layouts)),
		}
		s.entry = newEntry(d.vocabulary, s.builder)
	}
	defaults.Service = cmp.Or(strings.TrimSpace(defaults.Service), defaultService)
	if defaults.Secrets == nil {
		defaults.Secrets = d.unkeyed()
	}
	s.builder.Use(defaults.Secrets)
	defaults.AgentID = request.Present(defaults.AgentID)
	s.defaults, s.sink, s.err, s.position, s.messages = defaults, sink, nil, Position{Line: 1}, 0
	return s
}

const defaultService = "default"

func (s *stream) close() error {
	s.flushPartials()
	err := s.err
	if err == nil {
		s.advise()
	}
	s.input.Reset(nil)
	s.sink, s.written, s.fellBack = nil, nil, false
	s.earlierLines = earlierLines{lastMessage: s.lastMessage[:0]}
	s.recent.log++
	for depth := range s.levels {
		s.levels[depth].transcoder.release()
	}
	clear(s.warned)
	clear(s.summaries)
	s.streams.Put(s)
	return err
}

// moveTo says on which line the next entry starts.
func (s *stream) moveTo(line int) {
	if line != s.position.Line {
		s.position = Position{Line: line}
	}
}

// take returns the position of the entry at hand.
func (s *stream) take() Position {
	at := s.position
	s.position = Position{Line: at.Line, Index: at.Index + 1}
	return at
}

func (s *stream) reject(field, message string) {
	if s.err == nil {
		s.sink.Reject(s.take(), field, message)
	}
}

// skip passes over an entry that is no request.
func (s *stream) skip(w wrapping) {
	s.builder.Record = request.Record{Service: s.serviceOr(w.service), Time: w.time(s.zone)}
	s.sink.Skip(s.take(), &s.builder.Record)
}

// serviceOr prefers the service that the sender named to one that a program
// calls itself, which may be the gateway and not the API.
func (s *stream) serviceOr(own string) string {
	if own == "" || s.defaults.Service != defaultService || request.CheckName(own) != nil {
		return s.defaults.Service
	}
	return own
}

func (s *stream) warn(message string) {
	if _, done := s.warned[message]; !done && len(s.warned) < maxWarnings {
		s.warned[message] = struct{}{}
		s.sink.Warn(message)
	}
}
