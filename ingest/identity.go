package ingest

import (
	"cmp"
	"encoding/binary"
	"math/rand/v2"

	"github.com/agentvitals/agentvitals/ingest/format"
	"github.com/agentvitals/agentvitals/ingest/request"
)

// identify gives a row its identity: request.Identity, and whatever tells equal lines apart.
func (p *post) identify(added *row, at format.Position, r *request.Record) {
	if r.Time.IsZero() { // it takes the time of its arrival, so it is new each time
		added.Identity = rand.Uint64()
		return
	}
	says, line := p.secrets.Hash(r.Identity.Text), p.line(at.Line)
	p.batch.Unzoned = p.batch.Unzoned || r.Identity.Unzoned && !r.Time.After(p.since)
	switch {
	case !r.Identified: // by its place in its log, or in its body once identifyByBody has that
		key := p.logKey
		if own, ok := p.source.LineKeys[line]; ok {
			key = p.secrets.Hash(own)
		}
		added.Line, added.Log = says, newLogHash(cmp.Or(p.head, key), key)
		added.Identity = p.mix(says, key, uint64(line), uint64(at.Index))
	case r.Identity.WholeSeconds: // a client may retry many times a second under one request id
		before := max(p.occurrences.Count(says), p.source.Repeats[line])
		p.occurrences.Set(says, before+1)
		if added.Identity = says; before > 0 {
			added.Identity = p.mix(says, uint64(before))
		}
	default:
		added.Identity = says
	}
}

// identifyByBody stands in for the key of a post that has none, so that the same body counts once.
// A single line in whole seconds is new each time, since a fast loop posts just such bodies.
func (p *post) identifyByBody(digest uint64) {
	if p.source.Key != "" {
		return
	}
	p.logKey = p.mix(digest)
	if p.Accepted+p.Skipped+p.Rejected == 1 && !p.distinctive || !p.timed {
		p.logKey = rand.Uint64()
	}
	for i := range p.batch.Rows {
		if r := &p.batch.Rows[i]; r.Line != 0 {
			r.Identity, r.Log = r.Identity^p.logKey, newLogHash(p.logKey, p.logKey)
		}
	}
}

// A logHash stands for the log that a row came in, and for the first line of that log.
type logHash uint64

func newLogHash(head, key uint64) logHash { return logHash(head<<32 | key>>32) }

func (l logHash) beginsLike(other logHash) bool { return l>>32 == other>>32 }

// mix hashes up to four numbers.
func (p *post) mix(numbers ...uint64) uint64 {
	var data [4 * 8]byte
	for i, n := range numbers {
		binary.LittleEndian.PutUint64(data[8*i:], n)
	}
	return p.secrets.Sum(data[:8*len(numbers)])
}
