package send

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
)

// keyedLines is how many of its first lines a log is known by. The first alone would give one key
// to all logs that start with the same banner. Each of them is keyed by those up to it, since more
// than a log has so far would change the key as the log grows.
const keyedLines = 256

// A fingerprint derives a log's Idempotency-Key from its first entries, and
// from nothing that renaming, compressing or other line endings would change.
type fingerprint struct {
	Lines  int    `json:"lines"`
	Digest string `json:"digest"` // of those lines
	Head   string `json:"head"`   // the key of the first
}

// with returns the fingerprint after one more line, given its first entry.
func (f fingerprint) with(entry []byte) fingerprint {
	if f.Lines >= keyedLines {
		return f
	}
	digest := sha256.New()
	digest.Write([]byte(f.Digest))
	digest.Write(bytes.ReplaceAll(entry, []byte("\r"), nil))
	if f.Lines, f.Digest = f.Lines+1, hex.EncodeToString(digest.Sum(nil)); f.Lines == 1 {
		f.Head = f.key()
	}
	return f
}

// key is short, so that those of all the keyed lines fit in one header.
func (f fingerprint) key() string { return f.Digest[:min(len(f.Digest), 12)] }
