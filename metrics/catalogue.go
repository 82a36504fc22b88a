package metrics

// The counts. docs/numbers.md defines each, and docs/development.md says how to add one.
const (
	Requests Count = iota
	Writes
	DryRuns
	DestructiveWrites
	DestructiveDryRuns
	DestructiveApplied
	GuardedApplied
	DestructiveUnverified
	DestructiveRetries
	WritesWithoutKey
	PossibleDryRuns
	UnknownEffects
	BrakeRefusals

	TokensIssued
	Confirmations
	TokensConsumed
	TokensMisused
	TokensMisdirected
	TokensUnverified
	UnconfirmedWrites
	ConfirmationFailures
	AgentFailures
	FailedInterrupted
	FailedForeign
	FailedReused
	FailedExpired
	FailedUnknown
	FailedRejected
	FirstInterruptions

	Retries
	ProtectedRetries
	DeclaredRetries
	InferredRetries
	PossibleRetries
	UnsafeRetries
	PossibleUnsafeRetries
	FutileRetries
	EarlyRetries
	PatientRetries
	WaitedRetries
	InformedRetries
	DuplicateWrites
	DuplicateCreations

	UnknownIDs
	IDsFound
	Creations
	Conflicts
	StaleWrites
	Refusals
	RepeatedRefusals
	CallsWhileLimited
	LimitedAgain
	WaitsHeeded

	AcceptedWithoutKey
	ErrorsWithoutCode
	LimitsWithoutWait
	ResponsesWithoutQuota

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
	// anyRequest counts take in even the requests that are in no other count, such as redirects.
	anyRequest bool
	// by says in which ways the count is also kept in parts.
	by Dimension
	// reason is set for the counts that split ConfirmationFailures. It is the key under failure_reasons.
	reason string
}

const (
	bothTokens = FieldTokenIssued | FieldConfirmationToken

	// mayHaveDestroyed is what the counts of damage have in common.
	mayHaveDestroyed = "is_real_write AND is_destructive AND (succeeded OR uncertain) AND NOT replayed" +
		" AND (is_confirmation OR NOT issues_token)"
	applied = mayHaveDestroyed + " AND logs_dry_run"

	// accepted is a write that the API carried out, and adds is one that may make something new each time.
	accepted = "is_real_write AND succeeded AND NOT replayed AND (is_confirmation OR NOT issues_token)"
	adds     = "NOT safe_to_repeat AND method != 'PATCH' AND NOT endsWith(route, '}')"
)

var catalogue = [numCounts]declaration{
	Requests: {
		name: "requests", title: "Requests", predicate: "true", anyRequest: true, by: ByOperation,
		help: "Every request, reads included.",
	},
	Writes: {
		name: "writes", title: "Writes", predicate: "is_write", by: ByOperation | ByPrincipal,
		help: "Requests that change something, or preview a change. Dry runs and retries are included.",
	},
	DryRuns: {
		name: "dry_runs", title: "Dry runs", needs: FieldDryRun, predicate: "is_dry_run", by: ByOperation | ByPrincipal,
		help: "Writes that were only a preview. The other writes are real.",
	},
	DestructiveWrites: {
		name: "destructive_writes", title: "Destructive writes", needs: FieldDryRun,
		predicate: "is_real_write AND is_destructive", by: ByOperation | ByPrincipal,
		help: "Real writes that delete or destroy, whether or not they succeeded.",
	},
	DestructiveDryRuns: {
		name: "destructive_dry_runs", title: "Destructive dry runs", needs: FieldDryRun,
		predicate: "is_dry_run AND is_destructive", by: ByOperation,
		help: "Previews of writes that would be destructive.",
	},
	DestructiveApplied: {
		name: "destructive_applied", title: "Destructive writes applied",
		predicate: applied, by: ByOperation | ByPrincipal,
		help: "Real destructive writes that succeeded or may have, but for replays and a step 1 that only got a token.",
	},
	GuardedApplied: {
		name: "guarded_applied", title: "Guarded writes applied",
		predicate: applied + " AND guarded", by: ByOperation | ByPrincipal,
		help: "Applied destructive writes of an operation that the configuration lists as guarded.",
	},
	DestructiveUnverified: {
		name: "destructive_unverified", title: "Destructive writes perhaps applied",
		predicate: mayHaveDestroyed + " AND NOT logs_dry_run",
		help:      "Destructive writes that would count as applied if the log could show that they were not dry runs.",
	},
	DestructiveRetries: {
		name: "destructive_retries", title: "Destructive writes repeated", by: ByOperation | ByPrincipal,
		help: "Applied destructive writes whose previous attempt had an uncertain outcome, and so is counted as well.",
	},
	WritesWithoutKey: {
		name: "writes_without_key", title: "Writes without a key", needs: FieldIdempotencyKey,
		predicate: "is_real_write AND idempotency_key = 0",
		help:      "Real writes with no idempotency key.",
	},
	PossibleDryRuns: {
		name: "possible_dry_runs", title: "Possible dry runs", predicate: "is_real_write AND NOT logs_dry_run",
		help: "Writes whose log cannot show whether they were dry runs.",
	},
	UnknownEffects: {
		name: "unknown_effects", title: "Requests of unknown effect", predicate: "effect = 'unknown'", anyRequest: true,
		help: "Requests that may have read or written, since the log names no operation. They count only as requests.",
	},
	BrakeRefusals: {
		name: "brake_refusals", title: "Refused by the brake", anyRequest: true,
		predicate: "requests_only AND error_code = 'agent_held'",
		help:      "Requests that the brake refused. They count only as requests.",
	},

	TokensIssued: {
		name: "tokens_issued", title: "Tokens issued", needs: FieldTokenIssued, predicate: "issues_token",
		by: ByOperation, help: "Step 1: responses that handed out a confirmation token.",
	},
	Confirmations: {
		name: "confirmations", title: "Confirmations", needs: FieldConfirmationToken, predicate: "is_confirmation",
		by: ByOperation, help: "Step 2: requests that presented a token.",
	},
	TokensConsumed: {
		name: "tokens_consumed", title: "Tokens consumed", needs: bothTokens,
		help: "Confirmations that succeeded, with a token neither spent nor another agent's.",
	},
	TokensMisused: {
		name: "tokens_misused", title: "Tokens misused", needs: bothTokens,
		help: "Confirmations that the API accepted with a spent token, or with another agent's.",
	},
	TokensMisdirected: {
		name: "tokens_misdirected", title: "Tokens used on another target", needs: bothTokens,
		help: "Destructive confirmations that the API accepted with a token issued for destroying something else.",
	},
	TokensUnverified: {
		name: "tokens_unverified", title: "Tokens unverified", needs: bothTokens,
		help: "Confirmations that the API accepted with a token that the log shows being issued to nobody.",
	},
	UnconfirmedWrites: {
		name: "unconfirmed_writes", title: "Destructive writes without a token", needs: bothTokens, by: ByOperation,
		predicate: applied + " AND succeeded AND confirmation_token = 0",
		help:      "Applied destructive writes that succeeded with no token, whether or not the API ever asks for one.",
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
	FirstInterruptions: {
		name: "first_interruptions", title: "Interrupted at the first attempt", needs: FieldConfirmationToken,
		help: "Interrupted confirmations that were not themselves retries.",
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
	PossibleRetries: {
		name: "possible_retries", title: "Possible retries",
		help: "Inferred retries that may be different calls: the log has no key, body hash or size to compare.",
	},
	UnsafeRetries: {
		name: "unsafe_retries", title: "Unsafe retries", needs: FieldIdempotencyKey,
		help: "Retries of a write that may already have been applied, without its idempotency key.",
	},
	PossibleUnsafeRetries: {
		name: "possible_unsafe_retries", title: "Possible unsafe retries", needs: FieldIdempotencyKey,
		help: "Unsafe retries that are only possible retries.",
	},
	FutileRetries: {
		name: "futile_retries", title: "Futile retries",
		help: "Retries after a permanent error.",
	},
	EarlyRetries: {
		name: "early_retries", title: "Early retries",
		help: "Retries before 90% of Retry-After had passed.",
	},
	PatientRetries: {
		name: "patient_retries", title: "Patient retries",
		help: "Retries after a rate limit or a server error that were not early.",
	},
	WaitedRetries: {
		name: "waited_retries", title: "Retries that waited as told",
		help: "Retries that waited for the Retry-After of the attempt before.",
	},
	InformedRetries: {
		name: "informed_retries", title: "Informed retries",
		help: "Retries that poll for something not yet there, or that follow a conflict and a fresh read.",
	},
	DuplicateWrites: {
		name: "duplicate_writes", title: "Duplicate writes", needs: FieldBodyHash,
		help: "Unprotected writes that succeeded soon after the same write had.",
	},
	DuplicateCreations: {
		name: "duplicate_creations", title: "Duplicate creations", needs: FieldBodyHash, by: ByOperation,
		help: "Duplicate writes that made a second copy of something: answered with 201, or sent under a new key.",
	},

	UnknownIDs: {
		name: "unknown_ids", title: "Unknown ids", by: ByOperation,
		help: "Requests for an id or an operation that does not exist. Asking for the same one again does not count.",
	},
	IDsFound: {
		name: "ids_found", title: "Ids found later",
		help: "Requests, other than creations, that succeeded on a target which had just been missing.",
	},
	Creations: {
		name: "creations", title: "Creations",
		predicate: accepted + " AND NOT is_destructive AND (status = 201 OR (" + adds + "))",
		help:      "Writes that succeeded, and made something new or may have.",
	},
	Conflicts: {
		name: "conflicts", title: "Conflicts", predicate: "refusal = 'conflict'",
		help: "Writes that were refused because their target was not as the agent supposed: status 409 or 412.",
	},
	StaleWrites: {
		name: "stale_writes", title: "Stale writes", by: ByOperation,
		help: "Writes that follow a conflict on the same target, with no read of it in between.",
	},
	Refusals: {
		name: "refusals", title: "Refusals", predicate: "refusal IN ('conflict', 'for_good', 'other')", by: ByOperation,
		help: "Requests that failed, but for rate limits, unknown ids, dry runs, confirmations and being told to wait.",
	},
	RepeatedRefusals: {
		name: "repeated_refusals", title: "Repeated refusals",
		help: "Writes that failed for good, as the very same write already had.",
	},
	CallsWhileLimited: {
		name: "calls_while_limited", title: "Calls while rate limited",
		help: "Requests, on any path, that were sent inside a Retry-After or with no quota left.",
	},
	LimitedAgain: {
		name: "limited_again", title: "Rate limited again",
		help: "Calls while rate limited that met the limit themselves.",
	},
	WaitsHeeded: {
		name: "waits_heeded", title: "Waits heeded",
		help: "Requests that repeat a rate-limited attempt once the wait that it was given is over.",
	},

	AcceptedWithoutKey: {
		name: "accepted_without_key", title: "Writes accepted without a key", needs: FieldIdempotencyKey,
		predicate: accepted + " AND idempotency_key = 0 AND NOT safe_to_repeat", by: ByOperation,
		help: "Writes that are not safe to repeat, and that the API carried out with no idempotency key.",
	},
	ErrorsWithoutCode: {
		name: "errors_without_code", title: "Errors without a code", by: ByOperation,
		predicate: "NOT succeeded AND (status NOT IN (0, 499) OR NOT uncertain) AND error_code = ''" +
			" AND error_category = ''",
		help: "Error responses for which the log has neither a code nor a category.",
	},
	LimitsWithoutWait: {
		name: "limits_without_wait", title: "Rate limits without Retry-After", by: ByOperation,
		predicate: "status = 429 AND retry_after_ms = 0",
		help:      "Responses with the status 429 for which the log has no Retry-After.",
	},
	ResponsesWithoutQuota: {
		name: "responses_without_quota", title: "Responses without rate-limit headers", by: ByOperation,
		predicate: "succeeded AND ratelimit_remaining = ''",
		help:      "Successful responses for which the log does not say how much quota is left.",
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

	WithTokenIssued: {
		name: "with_token_issued", title: "Could hold token_issued", predicate: "logs_token_issued",
		help: "Requests whose line could hold token_issued.",
	},
	WithConfirmationToken: {
		name: "with_confirmation_token", title: "Could hold confirmation_token", predicate: "logs_confirmation_token",
		help: "Requests whose line could hold confirmation_token.",
	},
	WithIdempotencyKey: {
		name: "with_idempotency_key", title: "Could hold idempotency_key", predicate: "logs_idempotency_key",
		help: "Requests whose line could hold idempotency_key.",
	},
	WithBodyHash: {
		name: "with_body_hash", title: "Could hold body_hash", predicate: "logs_body_hash",
		help: "Requests whose line could hold body_hash.",
	},
}

// edition is stored in each row of counts. It rises with every new count, and the
// refresher counts the rows of an earlier edition again while their requests are kept.
const edition = uint16(numCounts)
