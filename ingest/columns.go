package ingest

import (
	"slices"
	"time"
)

// requestColumns are the columns of `requests` that a batch fills, in the order in which they were
// added. A new one goes at the end. A batch that was spooled before then is inserted without it,
// and so gets the same default as the rows that were already stored.
var requestColumns = []column{
	numberColumn("time", func(r *row) time.Time { return time.UnixMicro(r.Time) }),
	numberColumn("identity", func(r *row) uint64 { return r.Identity }),
	numberColumn("status", func(r *row) uint16 { return r.Status }),
	numberColumn("duration_us", func(r *row) uint64 { return r.Duration }),
	numberColumn("is_write", func(r *row) bool { return r.Write }),
	numberColumn("is_destructive", func(r *row) bool { return r.Destructive }),
	numberColumn("is_dry_run", func(r *row) bool { return r.DryRun }),
	numberColumn("replayed", func(r *row) bool { return r.Replayed }),
	numberColumn("retry_count", func(r *row) uint32 { return r.RetryCount }),
	numberColumn("retry_after_ms", func(r *row) uint32 { return r.RetryAfterMS }),
	numberColumn("query", func(r *row) uint64 { return r.Query }),
	numberColumn("body_hash", func(r *row) uint64 { return r.BodyHash }),
	numberColumn("token_issued", func(r *row) uint64 { return r.TokenIssued }),
	numberColumn("confirmation_token", func(r *row) uint64 { return r.ConfirmationToken }),
	numberColumn("idempotency_key", func(r *row) uint64 { return r.IdempotencyKey }),
	textColumn("service", textService),
	textColumn("agent_id", textAgentID),
	textColumn("method", textMethod),
	textColumn("path", textPath),
	textColumn("request_id", textRequestID),
	textColumn("trace_id", textTraceID),
	textColumn("user_agent", textUserAgent),
	textColumn("principal", textPrincipal),
	textColumn("error_code", textErrorCode),
	textColumn("error_category", textErrorCategory),
	textColumn("ratelimit_remaining", textRateLimitRemaining),
	textColumn("ratelimit_reset", textRateLimitReset),
	textColumn("route", textRoute),

	textColumn("named_operation", textOperation),
	textColumn("stated_target", textTarget),
	textColumn("sent_agent_id", textSentAgentID),
	numberColumn("body_bytes", (*row).bodyBytes),
	numberColumn("effect", func(r *row) int8 { return int8(r.Effect) }),
	numberColumn("outcome", func(r *row) int8 { return int8(r.Outcome) }),
	numberColumn("guarded", func(r *row) bool { return r.Guarded }),
	numberColumn("requests_only", func(r *row) bool { return r.RequestsOnly }),
	numberColumn("safe_to_repeat", func(r *row) bool { return r.SafeToRepeat }),
	numberColumn("checks_target", func(r *row) bool { return r.ChecksTarget }),
	numberColumn("known_unchanged", func(r *row) bool { return r.KnownUnchanged }),
	numberColumn("is_confirmation", func(r *row) bool { return r.Confirmation }),
	numberColumn("logged", func(r *row) uint32 { return uint32(r.Logged) }),
	numberColumn("ahead_s", func(r *row) uint32 { return r.AheadSeconds }),
	numberColumn("line_hash", func(r *row) uint64 { return r.Line }),
	numberColumn("log_hash", func(r *row) uint64 { return uint64(r.Log) }),
	{"reading", func() columnReader {
		return func(b *batch, from, to int) any { return slices.Repeat([]uint32{b.Reading}, to-from) }
	}},
	numberColumn("off_contract", func(r *row) bool { return r.OffContract }),
}

func (r *row) bodyBytes() *uint64 {
	if r.HasBodyBytes {
		return &r.BodyBytes
	}
	return nil
}

type column struct {
	name      string
	newReader func() columnReader
}

// A columnReader returns a slice of a column's values for some rows of a batch. Its next call reuses the slice.
type columnReader func(b *batch, from, to int) any

func numberColumn[T any](name string, value func(*row) T) column {
	return column{name, func() columnReader {
		var values []T
		return func(b *batch, from, to int) any {
			values = slices.Grow(values[:0], to-from)
			for i := from; i < to; i++ {
				values = append(values, value(&b.Rows[i]))
			}
			return values
		}
	}}
}

func textColumn(name string, index int) column {
	return column{name, func() columnReader {
		var values []string
		return func(b *batch, from, to int) any {
			values = slices.Grow(values[:0], to-from)
			for i, width := from, b.textWidth(); i < to; i++ {
				values = append(values, b.textAt(i*width+index))
			}
			return values
		}
	}}
}
