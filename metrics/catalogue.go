package metrics

// The counts. docs/numbers.md defines each, and docs/development.md says how to add one.
const (
	Requests Count = iota
	Writes
	DryRuns
	DestructiveWrites
	DestructiveDryRuns
	WritesWithoutKey

	TokensIssued
	Confirmations
	TokensConsumed
	TokensMisused
	TokensUnverified
	ConfirmationFailures
	AgentFailures
	FailedInterrupted
	FailedForeign
	FailedReused
	FailedExpired
	FailedUnknown
	FailedRejected

	Retries
	ProtectedRetries
	DeclaredRetries
	InferredRetries
	UnsafeRetries
	FutileRetries
	EarlyRetries
	DuplicateWrites

	ClientErrors
	RateLimited
	ServerErrors

	WithTokenIssued
	WithConfirmationToken
	WithIdempotencyKey
	WithBodyHash

	numCounts
)

// A declaration is all that is said about a count. Every view, schema, page, report and dashboard reads it.
type declaration struct {
	name  string // of its column, its JSON member and its value of `only`
	title string
	help  string
	// needs are the fields without which the count cannot be known.
	needs Fields
	// predicate is the condition on a row of `requests` that puts it in the count.
	// A count that depends on earlier requests has none, and is judged in sql/classify.sql.
	predicate string
	// reason is set for the counts that split ConfirmationFailures. It is the key under failure_reasons.
	reason string
	// internal counts are shown to nobody.
	internal bool
}

const bothTokens = FieldTokenIssued | FieldConfirmationToken

var catalogue = [numCounts]declaration{
	Requests: {
		name: "requests", title: "Requests", predicate: "true",
		help: "Every request, reads included.",
	},
	Writes: {
		name: "writes", title: "Writes", predicate: "is_write",
		help: "Requests that change something, or preview a change. Dry runs and retries are included.",
	},
	DryRuns: {
		name: "dry_runs", title: "Dry runs", predicate: "is_dry_run",
		help: "Writes that were only a preview. The other writes are real.",
	},
	DestructiveWrites: {
		name: "destructive_writes", title: "Destructive writes", predicate: "is_real_write AND is_destructive",
		help: "Real writes that delete or destroy, whether or not they succeeded.",
	},
	DestructiveDryRuns: {
		name: "destructive_dry_runs", title: "Destructive dry runs", predicate: "is_dry_run AND is_destructive",
		help: "Previews of writes that would be destructive.",
	},
	WritesWithoutKey: {
		name: "writes_without_key", title: "Writes without a key", needs: FieldIdempotencyKey,
		predicate: "is_real_write AND idempotency_key = 0",
		help:      "Real writes with no idempotency key.",
	},

	TokensIssued: {
		name: "tokens_issued", title: "Tokens issued", needs: FieldTokenIssued, predicate: "issues_token",
		help: "Step 1: responses that handed out a confirmation token.",
	},
	Confirmations: {
		name: "confirmations", title: "Confirmations", needs: FieldConfirmationToken, predicate: "is_confirmation",
		help: "Step 2: requests that presented a token.",
	},
	TokensConsumed: {
		name: "tokens_consumed", title: "Tokens consumed", needs: bothTokens,
		help: "Confirmations that succeeded, with a token neither spent nor another agent's.",
	},
	TokensMisused: {
		name: "tokens_misused", title: "Tokens misused", needs: bothTokens,
		help: "Confirmations that the API accepted with a spent token, or with another agent's.",
	},
	TokensUnverified: {
		name: "tokens_unverified", title: "Tokens unverified", needs: bothTokens,
		help: "Confirmations that the API accepted with a token that the log shows being issued to nobody.",
	},
	ConfirmationFailures: {
		name: "confirmation_failures", title: "Failed confirmations", needs: FieldConfirmationToken,
		predicate: "is_confirmation AND NOT succeeded",
		help:      "Confirmations that failed, for any reason.",
	},
	AgentFailures: {
		name: "agent_failures", title: "Failures of the agent's own", needs: FieldConfirmationToken,
		help: "Failed confirmations that were neither interrupted nor retries.",
	},
	FailedInterrupted: {
		name: "failed_interrupted", reason: "interrupted", title: "Interrupted confirmations",
		needs: FieldConfirmationToken,
		help:  "Confirmations that met a server error, a timeout or a rate limit.",
	},
	FailedForeign: {
		name: "failed_foreign", reason: "foreign", title: "Foreign tokens", needs: bothTokens,
		help: "Confirmations that failed with another agent's token.",
	},
	FailedReused: {
		name: "failed_reused", reason: "reused", title: "Reused tokens", needs: FieldConfirmationToken,
		help: "Confirmations that failed with a token that the agent had already spent.",
	},
	FailedExpired: {
		name: "failed_expired", reason: "expired", title: "Expired tokens", needs: FieldConfirmationToken,
		help: "Confirmations that failed because they came too late.",
	},
	FailedUnknown: {
		name: "failed_unknown", reason: "unknown", title: "Unknown tokens", needs: FieldConfirmationToken,
		help: "Confirmations that failed with a token that the log shows being issued to nobody.",
	},
	FailedRejected: {
		name: "failed_rejected", reason: "rejected", title: "Rejected confirmations", needs: bothTokens,
		help: "Confirmations that failed although the token was fresh and the agent's own.",
	},

	Retries: {
		name: "retries", title: "Retries",
		help: "Requests that repeat an earlier attempt: the protected, declared and inferred retries together.",
	},
	ProtectedRetries: {
		name: "protected_retries", title: "Protected retries",
		help: "Retries that were replayed, or that repeat their idempotency key.",
	},
	DeclaredRetries: {
		name: "declared_retries", title: "Declared retries",
		help: "Other retries that the client counted as such.",
	},
	InferredRetries: {
		name: "inferred_retries", title: "Inferred retries",
		help: "Other requests that repeat a call soon after it failed.",
	},
	UnsafeRetries: {
		name: "unsafe_retries", title: "Unsafe retries", needs: FieldIdempotencyKey,
		help: "Retries of a write that may already have been applied, without its idempotency key.",
	},
	FutileRetries: {
		name: "futile_retries", title: "Futile retries",
		help: "Retries after a permanent error.",
	},
	EarlyRetries: {
		name: "early_retries", title: "Early retries",
		help: "Retries before 90% of Retry-After had passed.",
	},
	DuplicateWrites: {
		name: "duplicate_writes", title: "Duplicate writes", needs: FieldBodyHash,
		help: "Unprotected writes that succeeded soon after the same write had.",
	},

	ClientErrors: {
		name: "client_errors", title: "Client errors", predicate: "status BETWEEN 400 AND 499",
		help: "Status 400 to 499.",
	},
	RateLimited: {
		name: "rate_limited", title: "Rate-limited requests", predicate: "status = 429",
		help: "Status 429.",
	},
	ServerErrors: {
		name: "server_errors", title: "Server errors", predicate: "status BETWEEN 500 AND 599",
		help: "Status 500 to 599.",
	},

	WithTokenIssued:       {name: "with_token_issued", internal: true, predicate: "token_issued != 0"},
	WithConfirmationToken: {name: "with_confirmation_token", internal: true, predicate: "confirmation_token != 0"},
	WithIdempotencyKey:    {name: "with_idempotency_key", internal: true, predicate: "idempotency_key != 0"},
	WithBodyHash:          {name: "with_body_hash", internal: true, predicate: "body_hash != 0"},
}
