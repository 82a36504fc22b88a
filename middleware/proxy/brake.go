package proxy

import (
	"encoding/json"
	"net/http"

	"github.com/agentvitals/agentvitals/middleware"
)

// admit asks the brake about the calls of one HTTP request, which pass or are refused together.
func admit(calls []*middleware.Call) *middleware.Refusal {
	for _, call := range calls {
		if refusal := call.Admit(); refusal != nil {
			return refusal
		}
	}
	return nil
}

var refused = middleware.Reply{Status: http.StatusForbidden, Outcome: middleware.Failed, ErrorCode: middleware.HeldCode}

// writeRefusal answers with 200, since some clients show nothing of any other reply.
func writeRefusal[T any](w http.ResponseWriter, items []T, isBatch bool) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Error-Code", middleware.HeldCode)
	_, _ = w.Write(encodeBatch(items, isBatch)) // fails only if the client has gone
}

func encodeBatch[T any](items []T, isBatch bool) []byte {
	var body any = items
	if !isBatch {
		body = items[0]
	}
	encoded, _ := json.Marshal(body) // text, and ids that came from JSON
	return encoded
}
