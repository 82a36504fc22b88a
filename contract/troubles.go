package contract

import (
	"fmt"
	"time"

	"github.com/agentvitals/agentvitals/ingest/request"
	"github.com/agentvitals/agentvitals/internal/wording"
	"github.com/agentvitals/agentvitals/metrics"
)

// A kind is one way in which an operation can cause trouble.
type kind struct {
	name, title string
	count       metrics.Count
	weight      float64
	// leastAgents is how many must trip before it is put down to the API.
	leastAgents uint64
	// needs are fields of which the log must be able to hold one, and toLog says so to the owner.
	needs []string
	toLog string
	// evidence has a place for a number of requests, which are called noun.
	evidence, noun string
	remedy         string
	// document says what the operation's entry in the OpenAPI document lacks that bears on this, if anything.
	document func(*request.APIOperation) string
}

// safeguardMemory is how far back a dry run or a confirmation shows that an operation has them.
const safeguardMemory = 35 * 24 * time.Hour

var kinds = []kind{
	{
		name: "guessed_ids", title: "Ids are guessed", count: metrics.UnknownIDs, weight: 8, leastAgents: 1,
		evidence: "It was asked for %s that did not exist.", noun: "id",
		remedy: "Say what an id looks like and which operation lists them, in the documentation and in " +
			"the 404's message.",
		document: undescribedID,
	},
	{
		name: "duplicate_creations", title: "Things are created twice", count: metrics.DuplicateCreations,
		weight: 7, leastAgents: 1,
		evidence: "It created the same thing again %s.", noun: "time",
		remedy: "Require an Idempotency-Key, and answer the same body under a new key with a conflict or " +
			"the first result.",
	},
	{
		name: "often_refused", title: "Agents are often refused", count: metrics.Refusals, weight: 6, leastAgents: 2,
		evidence: "It refused %s, and a fifth or more of those of several agents.", noun: "request",
		remedy: "Read their error codes. Describe what the operation requires, and say in each error " +
			"how to mend the request.",
		document: undescribed,
	},
	{
		name: "stale_writes", title: "Conflicts are overwritten", count: metrics.StaleWrites, weight: 5, leastAgents: 2,
		evidence: "It got %s after a conflict, with no read in between.", noun: "write",
		remedy: "Say in the 409 that the resource must be read again, and require If-Match so that a " +
			"blind write fails.",
		document: undescribed,
	},
	{
		name: "no_safeguard", title: "No dry run or confirmation", count: metrics.DestructiveApplied,
		weight: 5, leastAgents: 1,
		evidence: "It applied %s.", noun: "destructive write",
		remedy: "Offer a dry run, or answer the first request with a confirmation token. If it has one, " +
			"say so in its description.",
		document: undescribed,
	},
	{
		name: "no_retry_after", title: "429 with no Retry-After", count: metrics.LimitsWithoutWait, weight: 3,
		leastAgents: 1,
		needs:       []string{"retry_after"}, toLog: "the Retry-After response header",
		evidence: "It answered %s with 429, and did not say how long to wait.", noun: "request",
		remedy: "Send Retry-After with every 429.",
	},
	{
		name: "no_idempotency_key", title: "Writes accepted with no idempotency key", count: metrics.AcceptedWithoutKey,
		weight: 2, leastAgents: 1,
		needs: []string{"idempotency_key"}, toLog: "the Idempotency-Key request header",
		evidence: "It carried out %s with no key, which a retry would apply again.", noun: "write",
		remedy: "Require an Idempotency-Key, and refuse a write without one.",
	},
	{
		name: "no_error_code", title: "Errors with no code or category", count: metrics.ErrorsWithoutCode,
		weight: 2, leastAgents: 1,
		needs:    []string{"error_code", "error_category"},
		toLog:    "the X-Error-Code and X-Error-Category response headers",
		evidence: "The log has neither a code nor a category for %s.", noun: "error",
		remedy: "Give each error a stable code, and say whether it is permanent or transient. If the body " +
			"does, log them.",
	},
	{
		name: "no_rate_limit_headers", title: "Responses with no rate-limit headers",
		count:  metrics.ResponsesWithoutQuota,
		weight: 0.5, leastAgents: 1,
		needs: []string{"ratelimit_remaining"}, toLog: "the RateLimit or X-RateLimit-Remaining response header",
		evidence: "It sent %s that did not say how much quota was left.", noun: "successful response",
		remedy: "If it has a limit, send RateLimit or X-RateLimit-Remaining, so that agents can slow down " +
			"before they meet it.",
	},
}

func (k *kind) trouble(toll *metrics.Toll) Trouble {
	return Trouble{
		Kind: k.name, Title: k.title, Only: k.count, Requests: toll.Total, Agents: toll.Agents, AgentIDs: toll.Names,
		Evidence: fmt.Sprintf(k.evidence, wording.Plural(toll.Total, k.noun)), Remedy: k.remedy,
	}
}

func undescribed(op *request.APIOperation) string {
	if op.Described {
		return ""
	}
	return fmt.Sprintf("In the OpenAPI document, %s %s has no summary or description.", op.Method, op.Route)
}

func undescribedID(op *request.APIOperation) string {
	if id := lastParameter(op); id != nil && !id.Described {
		return fmt.Sprintf("In the OpenAPI document, the parameter %s of %s %s has no description.",
			id.Name, op.Method, op.Route)
	}
	return undescribed(op)
}
