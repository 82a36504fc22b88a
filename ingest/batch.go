package ingest

import (
	"maps"
	"math"
	"slices"
	"time"
	"unsafe"

	"github.com/ClickHouse/clickhouse-go/v2"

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
	Reading uint32 // the decoder's
	// MayOverlap means that it comes from a file, which may hold a piece of one that was sent before.
	MayOverlap bool
	// Unzoned means that some of its times name no zone, and are early enough to have been read under another.
	Unzoned bool
}

// A row holds no pointers, so that the garbage collector need not look at it.
type row struct {
	Time      int64 // Unix microseconds
	Identity  uint64
	Duration  uint64 // microseconds
	BodyBytes uint64

	// For a row that is known by its place in a log: a keyed hash of its line, and the log.
	Line uint64
	Log  logHash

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
	OffContract                                                            bool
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
	Pressing    bool // see pressure.go
}

func (s *agentSpan) cover(second uint32) { s.First, s.Last = min(s.First, second), max(s.Last, second) }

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

// agentOf returns a row's service and agent id.
func (b *batch) agentOf(row int) [2]string {
	return [2]string{b.text(row, textService), b.text(row, textAgentID)}
}

func newBatch() *batch { return &batch{Columns: len(requestColumns)} }

func (b *batch) empty() bool { return len(b.Rows) == 0 && len(b.Unstored) == 0 }

func (b *batch) pressing() bool {
	return slices.ContainsFunc(b.Agents, func(s agentSpan) bool { return s.Pressing })
}

// bulk reports whether it is an upload that somebody may be waiting for, and no part of a trickle.
func (b *batch) bulk() bool { return len(b.Rows) >= bulkRows }

func rowsIn(batches []*batch) (rows int) {
	for _, b := range batches {
		rows += len(b.Rows)
	}
	return rows
}

// size returns about how many bytes the batch's contents take.
func (b *batch) size() int64 {
	return int64(len(b.Rows))*int64(unsafe.Sizeof(row{})) + int64(len(b.Text)+4*len(b.Ends))
}

func (b *batch) reset() {
	*b = batch{Rows: b.Rows[:0], Text: b.Text[:0], Ends: b.Ends[:0], Agents: b.Agents[:0], Columns: b.Columns}
}

// add copies a record into a new row, which has yet to be given an identity.
func (b *batch) add(secrets *request.Secrets, r *request.Record, at time.Time) *row {
	b.Rows = append(b.Rows, row{
		Time: at.UnixMicro(), Duration: uint64(math.Round(r.DurationMS * 1000)), Status: r.Status,
		Effect: r.Effect, Outcome: r.Outcome, Logged: r.Logged, BodyBytes: r.BodyBytes, HasBodyBytes: r.HasBodyBytes,
		Write: r.Write, Destructive: r.Destructive, Guarded: r.Guarded, DryRun: r.DryRun, Replayed: r.Replayed,
		RequestsOnly: r.RequestsOnly, SafeToRepeat: r.SafeToRepeat, ChecksTarget: r.ChecksTarget,
		KnownUnchanged: r.KnownUnchanged, Confirmation: r.Confirmation, OffContract: r.Undocumented || r.MalformedID,
		RetryCount: r.RetryCount, RetryAfterMS: uint32(min(max(r.RetryAfter.Milliseconds(), 0), math.MaxUint32)),

		Query: secrets.Hash(r.Query), BodyHash: secrets.Hash(r.BodyHash),
		IdempotencyKey: secrets.Hash(r.IdempotencyKey),
		TokenIssued:    secrets.Hash(r.TokenIssued), ConfirmationToken: secrets.Hash(r.ConfirmationToken),
	})
	b.appendTexts(&[textColumns]string{
		textService: r.Service, textAgentID: r.AgentID, textMethod: r.Method, textPath: r.Path,
		textRequestID: r.RequestID, textTraceID: r.TraceID, textUserAgent: r.UserAgent, textPrincipal: r.Principal,
		textErrorCode: r.ErrorCode, textErrorCategory: r.ErrorCategory,
		textRateLimitRemaining: r.RateLimitRemaining, textRateLimitReset: r.RateLimitReset,
		textRoute: r.Route, textOperation: r.Operation, textTarget: r.Target, textSentAgentID: r.SentAgentID,
	})
	return &b.Rows[len(b.Rows)-1]
}

func (b *batch) appendTexts(texts *[textColumns]string) {
	text := b.Text
	var ends [textColumns]uint32
	for i, value := range texts {
		if value != "" {
			text = append(text, value...)
		}
		ends[i] = uint32(len(text))
	}
	b.Text, b.Ends = text, append(b.Ends, ends[:]...)
}

// widestZones is how far apart two time zones can put one time of day.
const widestZones = 26 * time.Hour

// period returns when any reading of the batch's requests may lie.
func (b *batch) period() (from, to time.Time) {
	first, last := uint32(math.MaxUint32), uint32(0)
	for _, span := range b.Agents {
		first, last = min(first, span.First), max(last, span.Last)
	}
	var margin time.Duration
	if b.Unzoned {
		margin = widestZones
	}
	return time.Unix(int64(first), 0).Add(-margin), time.Unix(int64(last)+1, 0).Add(margin)
}

// scope returns the parameters `from`, `to` and `services` of a query for the batch's requests.
func (b *batch) scope() []any {
	services := map[string]bool{}
	for _, span := range b.Agents {
		services[b.text(span.Row, textService)] = true
	}
	from, to := b.period()
	return []any{
		clickhouse.Named("from", from), clickhouse.Named("to", to),
		clickhouse.Named("services", slices.Collect(maps.Keys(services))),
	}
}

func bit(set bool) uint64 {
	if set {
		return 1
	}
	return 0
}

// foldIntoOthers stores the rows of some of a batch's agents, given by their places in Agents, under otherAgents.
func (b *batch) foldIntoOthers(refused []int) {
	folded, pressing := map[[2]string]bool{}, map[[2]string]bool{}
	for _, span := range b.Agents {
		pressing[b.agentOf(span.Row)] = span.Pressing
	}
	for _, i := range refused {
		folded[b.agentOf(b.Agents[i].Row)] = true
	}
	into := batch{Text: make([]byte, 0, len(b.Text)), Ends: make([]uint32, 0, len(b.Ends))}
	places := map[[2]string]int{}
	for i := range b.Rows {
		var texts [textColumns]string
		for column := range texts {
			texts[column] = b.text(i, column)
		}
		if folded[b.agentOf(i)] {
			if texts[textSentAgentID] == "" {
				texts[textSentAgentID] = texts[textAgentID]
			}
			texts[textAgentID] = otherAgents
		}
		into.appendTexts(&texts)
		agent, second := [2]string{texts[textService], texts[textAgentID]}, uint32(b.Rows[i].Time/1e6)
		if _, known := places[agent]; !known {
			span := agentSpan{Row: i, First: second, Pressing: pressing[agent]}
			places[agent], into.Agents = len(into.Agents), append(into.Agents, span)
		}
		into.Agents[places[agent]].cover(second)
	}
	b.Text, b.Ends, b.Agents = into.Text, into.Ends, into.Agents
}
