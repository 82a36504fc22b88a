package proxy

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/agentvitals/agentvitals/middleware"
	"github.com/agentvitals/agentvitals/middleware/internal/arguments"
)

type graphQLResult struct {
	Data   object         `json:"data"`
	Errors []graphQLError `json:"errors"`
}

type graphQLError struct {
	Message    string `json:"message"`
	Path       []any  `json:"path,omitempty"`
	Type       string `json:"type,omitempty"` // GitHub's code
	Extensions struct {
		Code string `json:"code"`
	} `json:"extensions"`
}

// graphQLStatuses are the HTTP equivalents of the error codes that servers have in common.
var graphQLStatuses = map[string]int{
	"GRAPHQL_PARSE_FAILED": 400, "GRAPHQL_VALIDATION_FAILED": 400, "BAD_USER_INPUT": 400, "BAD_REQUEST": 400,
	"UNAUTHENTICATED": 401, "FORBIDDEN": 403, "ACCESS_DENIED": 403, "NOT_FOUND": 404, "CONFLICT": 409,
	"RATE_LIMITED": 429, "THROTTLED": 429, "TOO_MANY_REQUESTS": 429, "INTERNAL_SERVER_ERROR": 500,
}

func (e *graphQLError) asksForDocument() bool {
	return e.Extensions.Code == "PERSISTED_QUERY_NOT_FOUND" || e.Message == "PersistedQueryNotFound"
}

// fail returns the reply of a field that met the error.
func (e *graphQLError) fail(reply middleware.Reply) middleware.Reply {
	reply.ErrorCode = arguments.Bounded(cmp.Or(e.Extensions.Code, e.Type, "graphql_error"))
	if reply.Status < http.StatusMultipleChoices {
		if reply.Status = graphQLStatuses[strings.ToUpper(reply.ErrorCode)]; reply.Status == 0 {
			reply.Status, reply.Outcome = http.StatusOK, middleware.Failed
		}
	}
	return reply
}

// endFields records what became of each field. An empty result leaves them all to the HTTP reply.
func (p *Proxy) endFields(q *graphQLRequest, result *graphQLResult, reply middleware.Reply) {
	if len(result.Errors) > 0 && result.Errors[0].asksForDocument() {
		return // nothing ran, and the client sends it again in full
	}
	if len(q.fields) == 0 {
		if len(result.Errors) > 0 && result.Data == nil {
			reply = result.Errors[0].fail(reply)
		}
		q.calls[0].EndMessage(reply)
		return
	}
	for i, r := range p.repliesOf(q.fields, result, reply) {
		q.calls[i].EndMessage(r)
	}
}

func (p *Proxy) repliesOf(fields []rootField, result *graphQLResult, overall middleware.Reply) []middleware.Reply {
	own := map[string]*graphQLError{} // the errors of root fields themselves
	ran := map[string]bool{}          // an error further in shows that its root field gave a result
	var general *graphQLError
	for i := range result.Errors {
		e := &result.Errors[i]
		if len(e.Path) == 0 {
			general = cmp.Or(general, e)
		} else if key, _ := e.Path[0].(string); len(e.Path) == 1 {
			own[key] = cmp.Or(own[key], e)
		} else {
			ran[key] = true
		}
	}
	// An error in a field that cannot be null takes all the data with it. The mutations before it
	// have been applied all the same, and those after it never ran.
	stoppedAt := len(fields)
	if result.Data == nil && len(own)+len(ran) > 0 {
		for i, field := range slices.Backward(fields) {
			if stoppedAt = i; own[field.key] != nil || ran[field.key] {
				break
			}
		}
	}

	replies := make([]middleware.Reply, len(fields))
	for i, field := range fields {
		data, reply := result.Data[field.key], overall
		switch isNull := data == nil || string(data) == "null"; {
		case own[field.key] != nil && isNull:
			reply = own[field.key].fail(reply)
		case i > stoppedAt:
			reply.Outcome, reply.ErrorCode = middleware.Failed, "not_executed"
		case general != nil && isNull && !ran[field.key] && stoppedAt == len(fields):
			reply = general.fail(reply)
		case field.effect != middleware.Read && hasUserErrors(data):
			reply.Outcome, reply.ErrorCode = middleware.Failed, "user_errors"
		case field.effect != middleware.Read:
			reply.TokenIssued = p.names.TokenIn(data)
		}
		replies[i] = reply
	}
	return replies
}

// hasUserErrors knows the convention by which a mutation reports a refusal in its own result.
func hasUserErrors(data json.RawMessage) bool {
	var payload struct {
		UserErrors []json.RawMessage `json:"userErrors"`
		Errors     []json.RawMessage `json:"errors"`
	}
	_ = json.Unmarshal(data, &payload) // what is absent or of another type says nothing
	return len(payload.UserErrors)+len(payload.Errors) > 0
}
