package request

import (
	"encoding/binary"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/dchest/siphash"
)

// Secrets hashes secrets under a database's key, and remembers the last quarter
// of a million or so, to know them again in a path. It is safe for concurrent use.
type Secrets struct {
	k0, k1 uint64

	adding sync.Mutex
	recent [1 << 15][8]atomic.Uint64 // by the hash's low bits; newest first
}

// NewSecrets takes a key for SipHash-2-4.
func NewSecrets(key [16]byte) *Secrets {
	return &Secrets{k0: binary.LittleEndian.Uint64(key[:8]), k1: binary.LittleEndian.Uint64(key[8:])}
}

// Sum returns the keyed hash of data.
func (s *Secrets) Sum(data []byte) uint64 { return siphash.Hash(s.k0, s.k1, data) }

// Hash returns what is stored in place of a secret: zero if it is empty, and otherwise never zero.
func (s *Secrets) Hash(secret string) uint64 {
	if secret == "" {
		return 0
	}
	return max(1, s.Sum(unsafe.Slice(unsafe.StringData(secret), len(secret))))
}

// Remember takes the Hash of a secret that a later request may have in its path.
func (s *Secrets) Remember(hash uint64) {
	if s.remembers(hash) {
		return
	}
	s.adding.Lock()
	defer s.adding.Unlock()
	bucket := &s.recent[hash%uint64(len(s.recent))]
	for i := len(bucket) - 1; i > 0; i-- { // from the end, so that a reader misses nothing that stays
		bucket[i].Store(bucket[i-1].Load())
	}
	bucket[0].Store(hash)
}

func (s *Secrets) remembers(hash uint64) bool {
	bucket := &s.recent[hash%uint64(len(s.recent))]
	for i := range bucket {
		if held := bucket[i].Load(); held == hash || held == 0 {
			return held != 0
		}
	}
	return false
}
