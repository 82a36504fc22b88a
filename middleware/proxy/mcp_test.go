package proxy

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestWhatBecomesOfAnMCPRequest(t *testing.T) {
	call, ok := toolCall(1, "drop", `{"id":7}`), replies(200, asJSON, result(1, "{}"))
	failure := func(status int, code, message string) http.HandlerFunc {
		return replies(status, asJSON, `{"jsonrpc":"2.0","id":null,"error":{"code":`+code+`,"message":"`+message+`"}}`)
	}
	withParams := func(more string) string { return strings.TrimSuffix(call, "}}") + "," + more + "}}" }
	large := `"` + strings.Repeat("x", 2000) + `"`
	for name, test := range map[string]struct {
		body     string
		headers  []string
		upstream http.HandlerFunc
		want     []string
	}{
		"an internal error":    {call, nil, failure(200, "-32603", "oops"), []string{"drop 500 -32603"}},
		"a server's own error": {call, nil, failure(200, "17", "no"), []string{"drop 200 failed 17"}},
		"an unknown tool": {
			call, nil, failure(400, "-32602", "Tool drop not found"), []string{"drop 404 unknown_tool"},
		},
		"a rate limit": {call, nil, replies(429, "text/plain", "slow down"), []string{"drop 429"}},
		"a stream with no result": {
			call, nil, replies(200, asEvents, ": ping\n\ndata: {"), []string{"drop 200 uncertain"},
		},
		"a result past the limit": {call, nil, replies(200, asEvents, event(result(1, large))), []string{"drop 200"}},
		"a reply that breaks off": {call, nil, breaksOff, []string{"drop 502"}},
		"a token in text": {
			call, nil, replies(200, asJSON, result(1, `{"content":[{"text":"{\"confirmToken\":\"t1\"}"}]}`)),
			[]string{"drop 200 issues"},
		},
		"a round that asks no one": {
			call, nil, replies(200, asJSON, result(1, `{"resultType":"input_required","requestState":"s"}`)),
			[]string{"drop 307"},
		},
		"a cancelled elicitation": {
			withParams(`"inputResponses":{"a":{"action":"cancel"}}`), nil, ok, []string{"drop 200 failed declined"},
		},
		"a name in another case": {withParams(`"Name":"list"`), nil, ok, []string{"drop 200"}},
		"a name given twice":     {withParams(`"name":"wipe"`), nil, ok, []string{"wipe 200"}},
		"wrapped arguments": {
			toolCall(1, "drop", `{"input":{"dry_run":"true"}}`), nil, ok, []string{"drop 200 dry-run"},
		},
		"a request past the limit": {
			toolCall(1, "drop", large), []string{"Mcp-Session-Id", "s1"}, ok, []string{"tools/call unknown 200"},
		},
		"the same with headers": {
			toolCall(1, "drop", large), []string{
				"Mcp-Protocol-Version", "2026-07-28", "Mcp-Method", "tools/call", "Mcp-Name", "drop",
			},
			ok, []string{"drop 200"},
		},
		"a resource": {
			`{"jsonrpc":"2.0","id":1,"method":"resources/read","params":{"uri":"file:///a"}}`, nil,
			ok, []string{"resources/read read 200 file:///a"},
		},
		"a person's call of another API": {
			`{"jsonrpc":"2.0","id":1,"method":"send"}`, []string{"X-Agent-ID", ""}, ok, nil,
		},
		"an agent's": {
			`{"jsonrpc":"2.0","id":1,"method":"send","params":[7]}`, nil, ok, []string{"send 200"},
		},
		"a notification": {
			`{"jsonrpc":"2.0","method":"notifications/initialized"}`, nil, replies(202, asJSON, ""), nil,
		},
		"a batch": {
			"[" + toolCall("1.0", "a", "{}") + "," + toolCall(`"1"`, "b", "{}") + "]", nil,
			replies(200, asJSON, "["+result(`"1"`, `{"isError":true}`)+","+result(1, "{}")+"]"),
			[]string{"b 200 failed tool_error", "a 200"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, Config{MaxBodyBytes: 1000}, test.upstream)
			r.do("POST /v1/MCP/", test.body, test.headers...)
			r.want(test.want...)
		})
	}
}

func breaksOff(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Length", "100")
	replies(200, asJSON, `{"jsonrpc"`)(w, r)
}

func TestAToolsListSaysWhatItsCallsDo(t *testing.T) {
	ok := replies(200, asJSON, result(1, "{}"))
	r := newRig(t, Config{}, inTurn(replies(200, asJSON, result(1, `{"tools":[
		{"name":"remove_background","annotations":{"destructiveHint":false},"inputSchema":{"properties":{"a":true}}},
		{"name":"apply","annotations":{"title":"Apply"},"inputSchema":{"properties":{"dry_run":{"default":true}}}}]}`)),
		ok, ok, ok, ok))
	r.do("POST /mcp", `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`)
	r.do("POST /mcp", toolCall(1, "remove_background", `{"dry_run":true}`))
	r.do("POST /mcp", toolCall(1, "apply", `{}`))
	r.do("POST /mcp", toolCall(1, "apply", `{"dry_run":false}`))
	r.do("POST /other/mcp", toolCall(1, "apply", `{}`))
	r.want("tools/list read 200", "remove_background write 200", "apply 200 dry-run", "apply 200", "apply 200")
}

func TestAttemptsOfOneCallHaveOneDigest(t *testing.T) {
	r := newRig(t, Config{}, replies(200, asJSON, result(1, "{}")))
	r.do("POST /mcp", toolCall(1, "pay", `{"to":"ann","sum":9007199254740993,"idempotency_key":"k1"}`))
	r.do("POST /mcp", toolCall(2, "pay", `{ "idempotency_key":"k2", "sum": 9007199254740993, "to":"\u0061nn" }`))
	r.do("POST /graphql", query(`mutation($to: ID = "ann", $n: Int) { pay(to: $to, sum: $n) }`,
		`{"n":9007199254740993}`))
	r.do("POST /mcp", toolCall(3, "pay", `{"to":"ann","sum":9007199254740992}`))
	if got := r.records(); got[0].BodyHash != got[1].BodyHash || got[0].BodyHash != got[2].BodyHash ||
		got[0].BodyHash == got[3].BodyHash {
		t.Errorf("the service got %s", r.sent)
	}
}

func TestAResultMayComeOnAResumedStream(t *testing.T) {
	opens := func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Mcp-Session-Id", "s1")
		replies(200, asJSON, result(0, "{}"))(w, r)
	}
	pauses := replies(200, asEvents, "id: 1\ndata:\n\n")
	r := newRig(t, Config{}, inTurn(opens, pauses, pauses, replies(200, asEvents, event(result(1, `{"isError":true}`))),
		replies(204, asJSON, "")))
	inSession := []string{"X-Agent-ID", "", "Mcp-Session-Id", "s1", "Accept", asEvents}
	r.do("POST /mcp", `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"clientInfo":{"name":"editor"}}}`)
	r.do("POST /mcp", toolCall(1, "resumed", "{}"), inSession...)
	r.do("POST /mcp", toolCall(2, "lost", "{}"), inSession...)
	r.do("GET /mcp", "", inSession...)
	r.do("DELETE /mcp", "", inSession...)
	r.want("resumed 200 failed tool_error", "lost 0 uncertain")
	if agent := r.records()[0].AgentID; agent != "editor" {
		t.Errorf("the agent is %q", agent)
	}
}

func TestTheProxysOwnEventWaitsForTheUpstreamsToEnd(t *testing.T) {
	client := httptest.NewRecorder()
	stream := &sharedStream{ResponseWriter: client}
	_, _ = io.WriteString(stream, "data: 1\r\n")
	stream.send([]byte("2"))
	_, _ = io.WriteString(stream, "\r")
	_, _ = io.WriteString(stream, "\n")
	stream.close()
	if stream.send([]byte("3")) || client.Body.String() != "data: 1\r\n\r\nevent: message\ndata: 2\n\n" {
		t.Errorf("the client got %q", client.Body)
	}
}

func TestAClientThatLeavesMayHaveBeenServed(t *testing.T) {
	r := newRig(t, Config{}, func(w http.ResponseWriter, r *http.Request) {
		replies(200, asEvents, ": working\n\n")(w, r)
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	reply, err := r.front.Client().Do(r.request("POST /mcp", toolCall(1, "drop", "{}"), "X-Agent-ID", "", "User-Agent",
		"codex-mcp-client/0.154.0"))
	if err != nil {
		t.Fatal(err)
	}
	_, _ = io.ReadFull(reply.Body, make([]byte, 1))
	reply.Body.Close()
	r.want("drop 499")
	if agent := r.records()[0].AgentID; agent != "codex-mcp-client" {
		t.Errorf("the agent is %q", agent)
	}
}
