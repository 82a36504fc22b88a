package proxy

import (
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
)

func TestWhatBecomesOfAGraphQLRequest(t *testing.T) {
	three := query(`mutation { a: drop(id: 1) b: drop(id: 2) c: drop(id: 3) }`, "null")
	const empty = `{"data":{}}`
	for name, test := range map[string]struct {
		body, reply string
		want        []string
	}{
		"the named operation": {
			`{"query":"query A { list } mutation B { wipe }","operationName":"B"}`, empty, []string{"wipe 200"},
		},
		"a mutation that sounds like a read": {
			query("mutation { getToken __typename }", "{}"), empty, []string{"getToken write 200"},
		},
		"skipped and repeated fields": {
			query(`mutation($no: Boolean = true) { a @skip(if: $no) ... @include(if: false) { b } c c ...F }
				fragment F on Mutation { d ...F }`, "{}"), empty, []string{"c 200", "d 200"},
		},
		"a shared input": {
			query(`mutation($in: In) { a(input: $in) b(input: $in) }`, `{"in":{"id":7,"dryRun":true}}`),
			empty, []string{"a 200 id/7 dry-run", "b 200 id/7 dry-run"},
		},
		"one field fails": {
			three, `{"data":{"a":true,"b":null,"c":null},"errors":[{"path":["b"],"extensions":{"code":"NOT_FOUND"}}]}`,
			[]string{"drop 200 id/1", "drop 404 NOT_FOUND id/2", "drop 200 id/3"},
		},
		"an error takes all the data": {
			three, `{"data":null,"errors":[{"path":["b"]}]}`,
			[]string{"drop 200 id/1", "drop 200 failed graphql_error id/2", "drop 200 failed not_executed id/3"},
		},
		"an error in the result of one that ran": {
			query("mutation { drop { name } }", "{}"), `{"data":{"drop":null},"errors":[{"path":["drop","name"]}]}`,
			[]string{"drop 200"},
		},
		"a refusal in the result": {
			query("mutation { drop { userErrors } }", "{}"), `{"data":{"drop":{"userErrors":["no"]}}}`,
			[]string{"drop 200 failed user_errors"},
		},
		"an invalid document": {
			query("mutation { vanish }", "{}"), `{"errors":[{"extensions":{"code":"GRAPHQL_VALIDATION_FAILED"}}]}`,
			[]string{"vanish 400 GRAPHQL_VALIDATION_FAILED"},
		},
		"a syntax error": {query("mutation {", "{}"), `{"errors":[{}]}`, []string{"unknown 200 failed graphql_error"}},
		"a stored query": {`{"documentId":"17"}`, empty, []string{"unknown 200"}},
		"a batch": {
			"[" + query("{ a }", "{}") + "," + query("mutation { b }", "{}") + "]",
			"[" + empty + `,{"errors":[{"type":"FORBIDDEN"}]}]`,
			[]string{"a read 200", "b 403 FORBIDDEN"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, Config{TargetArguments: []string{"id"}}, replies(200, asJSON, test.reply))
			if got := r.do("POST /graphql", test.body); got != test.reply {
				t.Errorf("the client got %q", got)
			}
			r.want(test.want...)
		})
	}
}

func TestGraphQLOutsideAJSONBody(t *testing.T) {
	r := newRig(t, Config{}, replies(200, asJSON, `{"data":{}}`))
	r.do("GET /graphql?query="+url.QueryEscape("{ projects }"), "")
	r.do("POST /graphql", "mutation { wipe }", "Content-Type", "application/graphql")
	r.do("POST /graphql?query="+url.QueryEscape("mutation { wipe }"), query("{ projects }", "{}"))
	r.do("POST /graphql", query("mutation { wipe }", "{}"), "X-Agent-ID", "") // a person
	r.want("projects read 200", "wipe 200", "unknown 200")
}

func TestAPersistedQueryIsKnownByItsHash(t *testing.T) {
	const document = "mutation { wipe }"
	ok := replies(200, asJSON, `{"data":{}}`)
	r := newRig(t, Config{}, inTurn(replies(200, asJSON, `{"errors":[{"message":"PersistedQueryNotFound"}]}`),
		ok, ok, ok))
	for _, sent := range []string{"", document, "{ harmless }", ""} {
		r.do("POST /graphql", fmt.Sprintf(`{"query":%q,"extensions":{"persistedQuery":{"sha256Hash":"%x"}}}`,
			sent, sha256.Sum256([]byte(document))))
	}
	r.want("wipe 200", "harmless read 200", "wipe 200")
}

func TestACompressedReplyIsReadAndStaysCompressed(t *testing.T) {
	r := newRig(t, Config{}, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", asJSON)
		w.Header().Set("Content-Encoding", r.Header.Get("Accept-Encoding"))
		compressed := gzip.NewWriter(w)
		_, _ = io.WriteString(compressed, `{"errors":[{}]}`)
		_ = compressed.Close()
	})
	if got := r.do("POST /graphql", query("mutation { wipe }", "{}"), "Accept-Encoding",
		"br, gzip"); !strings.HasPrefix(got, "\x1f\x8b") {
		t.Errorf("the client got %q", got)
	}
	r.want("wipe 200 failed graphql_error")
}

func TestFieldsUnderOneKeyAreNotRetriesOfEachOther(t *testing.T) {
	r := newRig(t, Config{}, replies(200, asJSON, `{"data":{}}`))
	for range 2 {
		r.do("POST /graphql", query("mutation { a: drop(id: 1) b: drop(id: 2) }", "{}"), "Idempotency-Key", "k1")
	}
	var keys []string
	for _, record := range r.records() {
		keys = append(keys, record.RequestHeaders["Idempotency-Key"])
	}
	if keys[0] == keys[1] || keys[0] != keys[2] || keys[1] != keys[3] {
		t.Errorf("the keys are %q", keys)
	}
}

func TestLargeHeadersCannotBeMultipliedByFields(t *testing.T) {
	r := newRig(t, Config{}, replies(200, asJSON, `{"data":{}}`))
	var fields strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&fields, "f%d ", i)
	}
	r.do("POST /graphql", query("mutation {"+fields.String()+"}", "{}"), "User-Agent", strings.Repeat("x", 50_000))
	r.want("unknown 200")
}

func TestAVariableCannotMultiplyTheWork(t *testing.T) {
	large := `"` + strings.Repeat("x", 100_000) + `"`
	uses := "wipe(ids: [" + strings.Repeat("$a ", 50_000) + "])"
	for _, q := range []graphQLRequest{
		{query: "mutation($a: ID) {" + uses + "}", variables: object{"a": []byte(large)}},
		{query: "mutation($a: ID = " + large + ") {" + uses + "}"},
		{query: "mutation($a: ID = [" + large + "]) {" + uses + "}"},
	} {
		if got := newQueryReader(1, 1<<20).rootFields(&q); len(got) != 1 || got[0].name != "wipe" ||
			got[0].arguments != nil {
			t.Errorf("%.30s gives %d fields, or keeps their arguments", q.query, len(got))
		}
	}
}
