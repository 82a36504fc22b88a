package simulate

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/agentvitals/agentvitals/ingest/request"
)

// wiki is an MCP server.
func wiki() Service {
	return Service{
		Name: "wiki-mcp", Collections: []string{"/pages", "/comments"},
		Action: "publish", Refusal: "title_taken", Tokens: true, BodyHashes: true, Tools: true,
	}
}

var toolVerbs = map[string]string{
	http.MethodGet: "get", http.MethodPost: "create", http.MethodPatch: "update", http.MethodDelete: "delete",
}

// asToolCall turns DELETE /pages/7 into a call of delete_page, as the proxy would record it.
// A refusal becomes a result with isError, under status 200.
func asToolCall(r Request) *Request {
	collection, rest, _ := strings.Cut(r.Path[1:], "/")
	id, action, _ := strings.Cut(rest, "/")
	noun := strings.TrimSuffix(collection, "s")
	if r.Operation = cmp.Or(action, toolVerbs[r.Method]) + "_" + noun; id != "" {
		r.Target = noun + "_id/" + id
	} else if r.Target = collection; r.Method == http.MethodGet {
		r.Operation = "search_" + collection
	}
	r.BodyHash = cmp.Or(r.BodyHash, r.Query, id, "none")
	r.Method, r.Path, r.Route, r.Query = http.MethodPost, "/mcp", "/mcp", ""
	if r.Status >= http.StatusInternalServerError || r.Status == http.StatusTooManyRequests {
		return &r
	}
	if r.Status >= http.StatusBadRequest {
		r.Outcome = request.Failed
	}
	r.Status = http.StatusOK
	return &r
}
