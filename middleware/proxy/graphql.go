package proxy

import (
	"encoding/hex"
	"encoding/json"
	"net/http"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/agentvitals/agentvitals/middleware"
)

// A graphQLRequest is one of a batch, or the only one.
type graphQLRequest struct {
	query, operationName string
	variables            object
	hash                 string // of a persisted query

	fields []rootField // none if it cannot be read
	calls  []*middleware.Call
}

func (p *Proxy) serveGraphQL(w http.ResponseWriter, r *http.Request) {
	asks := r.Method == http.MethodPost || r.Method == http.MethodGet && r.URL.RawQuery != ""
	if !asks || r.Header.Get("Upgrade") != "" || p.recorder.AgentID(r) == "" {
		p.plain.ServeHTTP(w, r)
		return
	}
	body, r := p.peekBody(r)
	requests, isBatch := readGraphQLRequests(r, body)
	var calls []*middleware.Call
	reader := newQueryReader(batchLimit(r), p.config.MaxBodyBytes)
	for i := range requests {
		q := &requests[i]
		p.graphQL.resolve(q)
		q.fields = reader.rootFields(q)
		q.calls = p.beginFields(r, q.fields, len(calls))
		calls = append(calls, q.calls...)
	}
	if refusal := admit(calls); refusal != nil {
		for _, call := range calls {
			call.EndMessage(refused)
		}
		writeRefusal(w, graphQLRefusals(len(requests), refusal), isBatch)
		return
	}

	var results []graphQLResult
	t := &trip{acceptEncoding: "identity", watch: func(reply *http.Response) watcher {
		return p.gather(reply, func(body []byte) { results, _ = batchOf[graphQLResult](body) })
	}}
	if strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		t.acceptEncoding = "gzip"
	}
	defer func() {
		for i := range requests {
			var result graphQLResult
			if len(results) > 0 { // a server that takes no batches has one error for all
				result = results[min(i, len(results)-1)]
			}
			p.endFields(&requests[i], &result, t.unread(r))
		}
	}()
	p.forward(w, r, t)
}

func (p *Proxy) beginFields(r *http.Request, fields []rootField, before int) (calls []*middleware.Call) {
	if len(fields) == 0 {
		m := middleware.Message{Effect: middleware.Unknown, Part: before}
		if r.Method == http.MethodGet { // which cannot mutate
			m.Effect = middleware.Read
		}
		call, _ := p.recorder.BeginMessage(r, m)
		return append(calls, call)
	}
	for i, field := range fields {
		m := middleware.Message{Operation: field.name, Effect: field.effect, Part: before + i}
		if field.arguments != nil {
			p.names.Fill(&m, field.arguments)
		}
		call, _ := p.recorder.BeginMessage(r, m)
		calls = append(calls, call)
	}
	return calls
}

// readGraphQLRequests returns at least one, which is empty if the body cannot be read.
func readGraphQLRequests(r *http.Request, body []byte) (requests []graphQLRequest, isBatch bool) {
	objects, isBatch := batchOf[object](body)
	parameters := r.URL.Query()
	switch kind, _, _ := strings.Cut(r.Header.Get("Content-Type"), ";"); {
	case strings.EqualFold(kind, "application/graphql") && !parameters.Has("query"):
		parameters.Set("query", string(body))
		fallthrough
	case r.Method == http.MethodGet:
		q := graphQLRequestOf(object{
			"variables": []byte(parameters.Get("variables")), "extensions": []byte(parameters.Get("extensions")),
		})
		q.query, q.operationName = parameters.Get("query"), parameters.Get("operationName")
		return []graphQLRequest{q}, false
	case len(objects) == 0 || len(objects) > batchLimit(r),
		parameters.Has("query") || parameters.Has("operationName") || parameters.Has("variables"):
		// Servers differ on whether the URL or the body wins.
		return make([]graphQLRequest, 1), false
	}
	for _, o := range objects {
		requests = append(requests, graphQLRequestOf(o))
	}
	return requests, isBatch
}

func graphQLRequestOf(o object) graphQLRequest {
	persisted := member[object](member[object](o, "extensions"), "persistedQuery")
	q := graphQLRequest{
		query: member[string](o, "query"), operationName: member[string](o, "operationName"),
		variables: member[object](o, "variables"), hash: member[string](persisted, "sha256Hash"),
	}
	if encoded := member[string](o, "variables"); encoded != "" { // as some older clients send them
		_ = json.Unmarshal([]byte(encoded), &q.variables)
	}
	return q
}

// persistedQueries holds the documents that clients have sent with their hashes, and may now send the hash alone for.
type persistedQueries struct{ documents *lru.Cache[string, string] }

const (
	maxPersistedQueries    = 1000
	maxPersistedQueryBytes = 32 << 10
)

func newPersistedQueries() *persistedQueries {
	documents, _ := lru.New[string, string](maxPersistedQueries) // it fails only for a size below 1
	return &persistedQueries{documents}
}

func (p *persistedQueries) resolve(q *graphQLRequest) {
	switch {
	case q.hash == "":
	case q.query == "":
		q.query, _ = p.documents.Get(q.hash)
	case len(q.query) <= maxPersistedQueryBytes && hex.EncodeToString([]byte(digest(q.query))) == q.hash:
		p.documents.Add(q.hash, strings.Clone(q.query))
	}
}

type graphQLRefusal struct {
	Errors [1]graphQLError `json:"errors"`
}

func graphQLRefusals(count int, refusal *middleware.Refusal) []graphQLRefusal {
	refusals := make([]graphQLRefusal, count)
	for i := range refusals {
		refusals[i].Errors[0].Message, refusals[i].Errors[0].Extensions.Code = refusal.Error(), middleware.HeldCode
	}
	return refusals
}
