package send

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"slices"
)

// keyedAt lists the counts of lines at which a log gets a new key. The first
// line alone would give one key to all logs that start with the same banner,
// and more than a log has so far would change the key as the log grows.
var keyedAt = []int{1, 16, 256}

// A fingerprint derives a log's Idempotency-Key from its first entries, and
// from nothing that renaming, compressing or other line endings would change.
type fingerprint struct {
	Lines  int    `json:"lines"`
	Digest string `json:"digest"` // of those lines
	Key    string `json:"key"`
}

// with returns the fingerprint after one more line, given its first entry.
func (f fingerprint) with(entry []byte) fingerprint {
	if f.Lines >= slices.Max(keyedAt) {
		return f
	}
	digest := sha256.New()
	digest.Write([]byte(f.Digest))
	digest.Write(bytes.ReplaceAll(entry, []byte("\r"), nil))
	f.Lines, f.Digest = f.Lines+1, hex.EncodeToString(digest.Sum(nil))
	if slices.Contains(keyedAt, f.Lines) {
		f.Key = f.Digest
	}
	return f
}
