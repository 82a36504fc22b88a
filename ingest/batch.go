package ingest

import (
	"encoding/binary"
	"math"
	"time"
	"unsafe"

	"github.com/dchest/siphash"

	"github.com/agentvitals/agentvitals/ingest/request"
)

// A batch is the records of one post, ready to store: its secrets are hashed
// and its identities fixed, so storing it twice is harmless.
//
// The spool keeps batches in gob, by field name: add fields, but never rename one.
type batch struct {
	Rows     []row
	Text     []byte   // the rows' text columns, one after another
	Ends     []uint32 // of each text column of each row
	Agents   []agentSpan
	Unstored []unstored

	// Columns is how many of requestColumns the rows have. One that an earlier release spooled has fewer.
	Columns int
}

// A row holds no pointers, so that the garbage collector need not look at it.
type row struct {
	Time      int64 // Unix microseconds
	Identity  uint64
	Duration  uint64 // microseconds
	BodyBytes uint64

	// Keyed hashes. Zero means absent.
	Query, BodyHash, TokenIssued, ConfirmationToken, IdempotencyKey uint64

	RetryCount, RetryAfterMS uint32
	AheadSeconds             uint32 // of its arrival
	Logged                   request.Logged
	Status                   uint16
	Effect                   request.Effect
	Outcome                  request.Outcome

	Write, Destructive, DryRun, Replayed, HasBodyBytes, Guarded            bool
	RequestsOnly, SafeToRepeat, ChecksTarget, KnownUnchanged, Confirmation bool
}

// The text columns. The spool keeps them in this order, so a new one goes at the end.
const (
	textService = iota
	textAgentID
	textMethod
	textPath
	textRequestID
	textTraceID
	textUserAgent
	textPrincipal
	textErrorCode
	textErrorCategory
	textRateLimitRemaining
	textRateLimitReset
	textRoute
	textOperation
	textTarget
	textSentAgentID
	textColumns
)

// An agentSpan is the time that one agent's rows cover, in Unix seconds.
type agentSpan struct {
	Row         int // any of its rows, for its name
	First, Last uint32
}

// unstored counts the lines of one service and hour that gave no row. Destructive ones are counted by the minute.
type unstored struct {
	Hour                                                 time.Time
	Service                                              string
	Post                                                 uint64
	Skipped, SkippedWrites, SkippedDestructive, Rejected uint64
}

// textWidth returns how many text columns each row has.
func (b *batch) textWidth() int { return len(b.Ends) / len(b.Rows) }

// text returns a column of a row. It points into the batch.
func (b *batch) text(row, column int) string { return b.textAt(row*b.textWidth() + column) }

func (b *batch) textAt(i int) string {
	var start uint32
	if i > 0 {
		start = b.Ends[i-1]
	}
	text := b.Text[start:b.Ends[i]]
	return unsafe.String(unsafe.SliceData(text), len(text))
}

func newBatch() *batch { return &batch{Columns: len(requestColumns)} }

func (b *batch) empty() bool { return len(b.Rows) == 0 && len(b.Unstored) == 0 }

// size returns about how many bytes the batch's contents take.
func (b *batch) size() int64 {
	return int64(len(b.Rows))*int64(unsafe.Sizeof(row{})) + int64(len(b.Text)+4*len(b.Ends))
}

func (b *batch) reset() {
	*b = batch{Rows: b.Rows[:0], Text: b.Text[:0], Ends: b.Ends[:0], Agents: b.Agents[:0], Columns: b.Columns}
}

// An origin tells apart records that have equal contents. It is zero for a
// record that has an identity of its own.
type origin struct {
	source      uint64 // the body's Idempotency-Key, a loaded file's start, or a random number
	line, index int
}

// add copies a record into a new row, and returns the row's identity.
func (b *batch) add(key hashKey, r *request.Record, at time.Time, from origin) uint64 {
	b.Rows = append(b.Rows, row{
		Time:              at.UnixMicro(),
		Duration:          uint64(math.Round(r.DurationMS * 1000)),
		Query:             key.secret(r.Query),
		BodyHash:          key.secret(r.BodyHash),
		TokenIssued:       key.secret(r.TokenIssued),
		ConfirmationToken: key.secret(r.ConfirmationToken),
		IdempotencyKey:    key.secret(r.IdempotencyKey),
		RetryCount:        r.RetryCount,
		RetryAfterMS:      uint32(min(max(r.RetryAfter.Milliseconds(), 0), math.MaxUint32)),
		Status:            r.Status,
		Write:             r.Write,
		Destructive:       r.Destructive,
		DryRun:            r.DryRun,
		Replayed:          r.Replayed,
		Effect:            r.Effect, Outcome: r.Outcome, Logged: r.Logged, BodyBytes: r.BodyBytes, HasBodyBytes: r.HasBodyBytes,
		Guarded: r.Guarded, RequestsOnly: r.RequestsOnly, SafeToRepeat: r.SafeToRepeat, ChecksTarget: r.ChecksTarget,
		KnownUnchanged: r.KnownUnchanged, Confirmation: r.Confirmation,
	})
	added := &b.Rows[len(b.Rows)-1]

	start := len(b.Text)
	texts := [textColumns]string{
		textService: r.Service, textAgentID: r.AgentID, textMethod: r.Method, textPath: r.Path,
		textRequestID: r.RequestID, textTraceID: r.TraceID, textUserAgent: r.UserAgent, textPrincipal: r.Principal,
		textErrorCode: r.ErrorCode, textErrorCategory: r.ErrorCategory,
		textRateLimitRemaining: r.RateLimitRemaining, textRateLimitReset: r.RateLimitReset,
		textRoute: r.Route, textOperation: r.Operation, textTarget: r.Target, textSentAgentID: r.SentAgentID,
	}
	for column, value := range &texts {
		if column == textRoute {
			added.Identity = key.sum(added.appendIdentifying(b.Text, texts[:textRoute], r.SpanID, at, from)[start:])
		}
		b.Text = append(b.Text, value...)
		b.Ends = append(b.Ends, uint32(len(b.Text)))
	}
	return added.Identity
}

// appendIdentifying appends all that makes up an identity besides the row's
// text. Changing it makes a log that is sent again across an upgrade count twice.
func (r *row) appendIdentifying(to []byte, texts []string, spanID string, at time.Time, from origin) []byte {
	for _, n := range [...]uint64{
		uint64(at.UnixNano()), uint64(r.Status), r.Duration, uint64(r.RetryCount), uint64(r.RetryAfterMS),
		r.Query, r.BodyHash, r.TokenIssued, r.ConfirmationToken, r.IdempotencyKey,
		from.source, uint64(from.line), uint64(from.index), bit(r.DryRun) | bit(r.Replayed)<<1,
	} {
		to = binary.AppendUvarint(to, n)
	}
	for _, text := range texts {
		to = binary.AppendUvarint(to, uint64(len(text)))
	}
	return append(to, spanID...)
}

func bit(set bool) uint64 {
	if set {
		return 1
	}
	return 0
}

// hashKey is the database's key for SipHash-2-4.
type hashKey struct{ k0, k1 uint64 }

func newHashKey(key [16]byte) hashKey {
	return hashKey{binary.LittleEndian.Uint64(key[:8]), binary.LittleEndian.Uint64(key[8:])}
}

func (k hashKey) sum(data []byte) uint64 { return siphash.Hash(k.k0, k.k1, data) }

// secret returns what is stored in place of s: zero if it is empty, and otherwise never zero.
func (k hashKey) secret(s string) uint64 {
	if s == "" {
		return 0
	}
	return max(1, k.sum(unsafe.Slice(unsafe.StringData(s), len(s))))
}
