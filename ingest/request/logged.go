package request

// Logged is a set of optional fields that a line could hold. One that the log
// writes and leaves empty is in it. The bits are stored, so new ones go at the end.
type Logged uint32

// The first three are there unless the log hides them for this very request.
const (
	LogsOperation Logged = 1 << iota
	LogsDryRun
	LogsStatus
	LogsTokenIssued
	LogsConfirmationToken
	LogsIdempotencyKey
	LogsBodyHash
	LogsBodyBytes
	LogsRetryCount
	LogsReplayed
	LogsRetryAfter
	LogsRateLimitRemaining
	LogsErrorCode
	LogsErrorCategory
	LogsPrincipal
)

var loggedBits = [FieldCount]Logged{
	TokenIssued: LogsTokenIssued, ConfirmationToken: LogsConfirmationToken, IdempotencyKey: LogsIdempotencyKey,
	BodyHash: LogsBodyHash, BodyBytes: LogsBodyBytes, Replayed: LogsReplayed, Principal: LogsPrincipal,
	RetryCount: LogsRetryCount, Attempt: LogsRetryCount, RetryAfter: LogsRetryAfter, RetryAfterMS: LogsRetryAfter,
	RateLimitRemaining: LogsRateLimitRemaining, RateLimit: LogsRateLimitRemaining,
	ErrorCode: LogsErrorCode, GRPCStatus: LogsErrorCode, ErrorCategory: LogsErrorCategory,
}

// Logs notes that the entry has a place for a field, whether or not it is filled.
func (d *Draft) Logs(field Field) { d.logged |= loggedBits[field] }
