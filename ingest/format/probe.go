package format

import (
	"errors"
	"io"

	"github.com/agentvitals/agentvitals/ingest/request"
)

// HasAgents reports whether any line of an uncompressed log is an agent's request. It reads no further than
// the first, or than the start of a log whose format has no place for an agent id.
func (d *Decoder) HasAgents(r io.Reader, defaults Defaults) (bool, error) {
	p := &probe{}
	p.stream = d.open(defaults, p)
	if err := p.stream.decode(r); !errors.Is(err, errProbed) {
		return false, err
	}
	return p.found, nil
}

var errProbed = errors.New("the log has shown whether it names agents")

// convincingLines is how many lines of a default format show that a log is in it.
const convincingLines = 1000

type probe struct {
	discard
	stream   *stream
	found    bool
	nameless int
}

func (p *probe) Accept(Position, *request.Record) error {
	p.found = true
	return errProbed
}

func (p *probe) Skip(at Position, _ *request.Record) {
	if !at.Nameless {
		p.nameless = 0
	} else if p.nameless++; p.nameless == convincingLines {
		p.stream.err = errProbed
	}
}
