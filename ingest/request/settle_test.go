package request_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/agentvitals/agentvitals/ingest/request"
)

const (
	read        = request.Read
	write       = request.Write
	destructive = request.Destructive
	unknown     = request.Unknown
)

// named is a request that has an operation, and no method or path.
func named(operation string) call {
	return call{stated: fields{request.Operation: operation, request.Path: ""}}
}

func TestAVerbInAnOperationsNameGivesItsEffect(t *testing.T) {
	for effect, names := range map[request.Effect][]string{
		destructive: {
			"delete_project", "DeleteBucket", "s3:DeleteObject", "projects.delete", "repos/delete-file", "batchDelete",
			"github_delete_repo", "pkg.SearchService/PurgeIndex", "TerminateInstances", "deletecollection pods",
			"delete pods/status", "drop_table", "DROP", "find_and_delete", "list_delete", "DBClusterDestroy",
		},
		read: {
			"list_projects", "projects_list", "GetPurgeStatus", "searchDeletedItems", "mcp__github__list_issues",
			"get pods/log", "preview_delete", "pay.v1.Payments/GetCharge", "list_drop_shipments",
		},
		write: {
			"send_email", "charge", "create_list", "update_search_index", "get_or_create_user", "undelete_project",
			"cancel_delete", "drop_shipment", "pkg.SearchService/Reindex", "list_add", "deleted", "삭제",
		},
	} {
		for _, name := range names {
			want(t, name, named(name).build(t).Effect, effect)
		}
	}
}

func TestAVerbInAPathMakesAWriteDestructiveButNeverARead(t *testing.T) {
	for line, effect := range map[string]request.Effect{
		"POST /projects/7/purge": destructive, "POST /projects:batchDelete": destructive,
		"PUT /vms/7/terminate/": destructive,
		"POST /api/chat.delete": destructive, "POST /1.1/statuses/destroy.json": destructive,
		"POST /bulk-delete": destructive,
		"POST /search":      write, "POST /projects/list": write, "POST /purge/jobs": write,
		"POST /orders/7/drop-off":  write,
		"PUT /files/delete-me.txt": write, "POST /projects/7:undelete": write, "GET /projects/7/delete": read,
		"POST /pay.v1.Payments/ListCharges": read, "POST /twirp/pay.Payments/DeleteCard": destructive,
		"POST /Orders/List": write, "POST /files/a.Txt/list": write,
	} {
		want(t, line, call{line: line}.build(t).Effect, effect)
	}
	chosen := call{line: "PUT /buckets/purge", stated: fields{request.Route: "/buckets/{name}"}}
	want(t, "a name that a person chose", chosen.build(t).Effect, write)
	deleting := call{line: "DELETE /cache", stated: fields{request.Operation: "getCache"}}
	want(t, "a DELETE named as a read", deleting.build(t).Effect, destructive)
}

func TestTheConfigurationThenTheRecordThenTheNameThenTheMethod(t *testing.T) {
	const services = `api: {routes: {read: "purge_*", write: POST /remove-background, guarded: [close_account, "DELETE /orgs/{id}"],
  destructive: [POST /mcp/archive, "delete pods"]}}`
	for _, tc := range []struct {
		line    string
		stated  fields
		effect  request.Effect
		guarded bool
	}{
		{"POST /rpc", fields{request.Operation: "purge_cache", request.EffectField: "destructive"}, read, false},
		{"POST /rpc", fields{request.Operation: "delete_draft", request.EffectField: "write"}, write, false},
		{"POST /rpc", fields{request.Operation: "list_things", request.EffectField: "unknown"}, unknown, false},
		{"GET /rpc", fields{request.Operation: "close_account"}, destructive, true},
		{"POST /mcp", fields{request.Route: "/mcp/archive"}, destructive, false},
		{"POST /remove-background", nil, write, false},
		{"DELETE /orgs/7", nil, destructive, true},
		{"DELETE /orgs/7/members/1", nil, destructive, false},
	} {
		r := call{services: services, line: tc.line, stated: tc.stated}.build(t)
		want(t, tc, []any{r.Effect, r.Guarded}, []any{tc.effect, tc.guarded})
	}
}

func TestAPostThatNamesNoOperationAtAnEndpointIsUnknown(t *testing.T) {
	for _, path := range []string{
		"/mcp", "/acme/MCP/", "/mcp/v1", "/mcp/messages?session=1", "/graphql", "/admin/api/graphql.json",
	} {
		r := call{line: "POST " + path, sent: headers{"X-Dry-Run": "true", "X-Confirmation-Token": "t"}}.build(t)
		want(t, path, []any{
			r.Effect, r.RequestsOnly, r.Write, r.DryRun, r.Confirmation, r.Logged & request.LogsOperation,
		},
			[]any{unknown, true, false, false, false, request.Logged(0)})
	}
	session := headers{"Mcp-Session-Id": "s1"}
	want(t, "the root, with a session", call{line: "POST /", sent: session}.build(t).Effect, unknown)
	want(t, "an API behind an MCP server", call{line: "DELETE /projects/7", sent: session}.build(t).Destructive, true)
	want(t, "a stream settles no write", call{line: "GET /mcp"}.build(t).ChecksTarget, false)
	for route, effect := range map[string]request.Effect{
		"/mcp/delete_project": destructive, "list_projects": read, "/mcp/rename": write,
		"/mcp": unknown, "/{tenant}/mcp": unknown, "/*": unknown, "/": unknown, "/mcp/{rest}": unknown,
	} {
		want(t, route, call{line: "POST /mcp", stated: fields{request.Route: route}}.build(t).Effect, effect)
	}
}

func TestWhatCountsInRequestsAlone(t *testing.T) {
	for name, tc := range map[string]struct {
		call
		alone bool
	}{
		"the end of a session":   {call{line: "DELETE /mcp"}, true},
		"under a route for /mcp": {call{line: "DELETE /mcp", services: "api: {routes: {destructive: /mcp}}"}, true},
		"a project named mcp":    {call{line: "DELETE /projects/mcp", sent: headers{"Mcp-Session-Id": ""}}, false},
		"one that a route names": {
			call{line: "DELETE /p/mcp", services: `api: {routes: {destructive: "DELETE /p/{id}"}}`}, false,
		},
		"307":                        {call{line: "DELETE /a", stated: fields{request.Status: "307"}}, true},
		"308":                        {call{line: "DELETE /a", stated: fields{request.Status: "308"}}, true},
		"303, which says it is done": {call{line: "DELETE /a", stated: fields{request.Status: "303"}}, false},
	} {
		r := tc.build(t)
		want(t, name, []bool{r.RequestsOnly, r.Write, r.Destructive}, []bool{tc.alone, !tc.alone, !tc.alone})
	}
}

func TestAnOverrideCountsAsTheWriteThatItNames(t *testing.T) {
	for asked, method := range map[string]string{
		"POST delete": "DELETE", "POST PUT": "PUT", "GET DELETE": "DELETE",
		"POST GET": "POST", "DELETE PUT": "DELETE", "OPTIONS DELETE": "OPTIONS", "POST nonsense": "POST",
	} {
		own, override, _ := strings.Cut(asked, " ")
		want(t, asked, call{line: own + " /a", sent: headers{"X-HTTP-Method-Override": override}}.build(t).Method,
			method)
		want(t, asked, call{line: own + " /a?_method=" + override}.build(t).Method, method)
	}
}

func TestOutcomes(t *testing.T) {
	for _, tc := range []struct {
		status, grpc, stated string
		outcome              request.Outcome
		stored               uint16
		code                 string
	}{
		{"204", "", "", request.Succeeded, 204, ""},
		{"409", "", "", request.Failed, 409, ""},
		{"0", "", "", request.Uncertain, 0, ""},
		{"200", "", "failed", request.Failed, 200, ""},
		{"", "", "succeeded", request.Succeeded, 0, ""},
		{"200", "0", "", request.Succeeded, 200, ""},
		{"200", "5", "", request.Failed, 404, "NOT_FOUND"},
		{"200", "DeadlineExceeded", "", request.Uncertain, 504, "DEADLINE_EXCEEDED"},
		{"200", "OutOfRange", "", request.Failed, 400, "OUT_OF_RANGE"},
		{"200", "Canceled", "", request.Uncertain, 499, "CANCELLED"},
		{"200", "Unknown", "", request.Uncertain, 500, "UNKNOWN"},
		{"", "resource_exhausted", "", request.Failed, 429, "RESOURCE_EXHAUSTED"},
		{"429", "Unavailable", "", request.Failed, 429, ""}, // the gateway made the code up
	} {
		r := call{line: "POST /pay.v1.Payments/Charge", stated: fields{
			request.Status: tc.status, request.GRPCStatus: tc.grpc, request.OutcomeField: tc.stated,
		}}.build(t)
		want(t, tc, []any{r.Outcome, r.Status, r.ErrorCode, r.Operation}, []any{
			tc.outcome, tc.stored, tc.code, "pay.v1.Payments/Charge",
		})
		want(t, tc, r.Logged&request.LogsStatus != 0, tc.status+tc.grpc != "")
	}
	plain := call{line: "POST /orders", stated: fields{request.GRPCStatus: "Unknown"}}
	want(t, "a request that is not gRPC", plain.build(t).Outcome, request.Succeeded)
}

func TestOnlyListedParametersJoinTheTarget(t *testing.T) {
	const services = "api: {parameters: {target: [id, name]}}"
	want(t, "listed", call{services: services, line: "DELETE /p?id=7&key=SECRET&name=a%20b&id=8"}.build(t).Target,
		"?id=7&name=a%20b&id=8")
	want(t, "unlisted", call{line: "DELETE /p?id=7"}.build(t).Target, "")
	want(t, "stated", call{
		services: services, line: "DELETE /p?id=7", stated: fields{request.Target: "p7"},
	}.build(t).Target, "p7")
}

func TestTraits(t *testing.T) {
	type traits struct{ SafeToRepeat, ChecksTarget, KnownUnchanged bool }
	for name, tc := range map[string]struct {
		call
		traits
	}{
		"GET":    {call{line: "GET /a"}, traits{true, true, true}},
		"HEAD":   {call{line: "HEAD /a"}, traits{true, false, true}},
		"DELETE": {call{line: "DELETE /a"}, traits{true, false, true}},
		"PUT":    {call{line: "PUT /a"}, traits{true, false, false}},
		"POST":   {call{line: "POST /a", sent: headers{"Content-Length": "9"}}, traits{}},
		"an empty POST": {
			call{line: "POST /a", sent: headers{"Content-Length": "0"}}, traits{KnownUnchanged: true},
		},
		"a tool":            {named("charge"), traits{}},
		"an idempotent one": {call{stated: fields{request.SafeToRepeat: "true"}}, traits{SafeToRepeat: true}},
		"one that reads":    {named("list_cards"), traits{SafeToRepeat: true}},
		"one with a target": {
			call{stated: fields{request.Operation: "get_card", request.Target: "c1"}}, traits{true, true, false},
		},
	} {
		r := tc.build(t)
		want(t, name, traits{r.SafeToRepeat, r.ChecksTarget, r.KnownUnchanged}, tc.traits)
	}
}

func TestTheFirstAliasThatFitsNamesTheAgent(t *testing.T) {
	aliases := []request.Alias{
		{Service: "billing-*", AgentID: "*", As: "billing"},
		{AgentID: "bot-keep", As: "bot-keep"},
		{AgentID: "bot-*", As: "bot"},
		{AgentID: "bot", As: "never twice"},
	}
	for sent, ids := range map[string][]string{
		"bot-17": {"bot", "bot-17"}, "bot-keep": {"bot-keep", ""}, "robot-1": {"robot-1", ""},
	} {
		r := call{aliases: aliases, sent: headers{"X-Agent-ID": sent}}.build(t)
		want(t, sent, []string{r.AgentID, r.SentAgentID}, ids)
	}
	want(t, "by service", call{aliases: aliases, stated: fields{request.Service: "billing-eu"}}.build(t).AgentID,
		"billing")
	for says, alias := range map[string]request.Alias{
		"aliases[0].agent_id": {As: "a"}, "aliases[0].as: give": {AgentID: "a"}, "no *": {AgentID: "a*", As: "a*"},
	} {
		if _, err := request.NewConventions(nil, alias); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%+v: got %v, want %q", alias, err, says)
		}
	}
}

func TestARequestIsSettledBeforeItIsAnswered(t *testing.T) {
	conventions, err := request.NewConventions(nil, request.Alias{AgentID: "bot-*", As: "bot"})
	if err != nil {
		t.Fatal(err)
	}
	b := conventions.NewBuilder()
	b.Use(request.NewSecrets([16]byte{}))
	fault := b.Ask("api", "POST", "/projects/7?dry_run=1", http.Header{
		"X-Agent-Id": {"bot-1"}, "X-Http-Method-Override": {"DELETE"},
	})
	want(t, "asked", []any{fault == nil, b.Record.AgentID, b.Record.Destructive, b.Record.DryRun},
		[]any{true, "bot", true, true})
	want(t, "by a person", b.Ask("api", "DELETE", "/projects/7", http.Header{}), request.ErrNoAgent)
}
