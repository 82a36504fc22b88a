package format_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/agentvitals/agentvitals/ingest/format"
	"github.com/agentvitals/agentvitals/ingest/request"
)

// cloudLines are written to each program's documented format.
var cloudLines = map[string]string{
	"kubernetes": `{"kind":"Event","apiVersion":"audit.k8s.io/v1","level":"Request","auditID":"r1","stage":"ResponseComplete",` +
		`"requestURI":"/apis/apps/v1/namespaces/shop/deployments/web","verb":"delete","user":{"username":"bot","groups":["a"]},` +
		`"sourceIPs":["192.0.2.7"],"userAgent":"kubectl/v1.34.3","objectRef":{"name":"web"},"responseStatus":{"code":200},` +
		`"requestObject":{"kind":"DeleteOptions"},"requestReceivedTimestamp":"2026-03-02T09:15:04.120000Z","stageTimestamp":"2026-03-02T09:15:04.134000Z"}`,
	"cloudtrail": `{"eventVersion":"1.10","userIdentity":{"type":"AssumedRole","arn":"arn:aws:sts::1:assumed-role/bot/run-7",` +
		`"sessionContext":{"sessionIssuer":{"arn":"arn:aws:iam::1:role/bot"}}},"eventTime":"2026-03-02T09:15:04Z",` +
		`"eventSource":"ec2.amazonaws.com","eventName":"TerminateInstances","userAgent":"aws-cli/2.36.1 m/AN",` +
		`"requestParameters":{"instancesSet":{"items":[{"instanceId":"i-1"},{"instanceId":"i-2"}]},"userData":"SECRET"},` +
		`"responseElements":null,"eventID":"r1","readOnly":false,"eventType":"AwsApiCall"}`,
	"google": `{"httpRequest":{"requestMethod":"DELETE","requestUrl":"https://api.example/projects/7?dry_run=true","status":202,` +
		`"userAgent":"janitor/1.0","remoteIp":"192.0.2.7","latency":"0.014s"},"insertId":"r1","logName":"projects/p/logs/requests",` +
		`"jsonPayload":{"statusDetails":"response_sent_by_backend"},"severity":"INFO","timestamp":"2026-03-02T09:15:04.120Z"}`,
	"api-gateway": `{"requestId":"r1","ip":"192.0.2.7","user":"-","requestTime":"02/Mar/2026:09:15:04 +0000","httpMethod":"DELETE",` +
		`"resourcePath":"/projects/{project}","path":"/prod/projects/7","status":"202","responseLength":"31"}`,
	"agentgateway": `{"level":"info","time":"2026-03-02T09:15:04.120001Z","scope":"request","route":"default/route0","src.addr":"192.0.2.7:5",` +
		`"http.method":"POST","http.path":"/tools","http.status":200,"jwt.sub":"ann","protocol":"mcp","mcp.method.name":"tools/call",` +
		`"gen_ai.tool.name":"delete_project","duration":"14ms"}`,
}

// deed says who did what to what, and how it went.
func deed(t *testing.T, line string) string {
	t.Helper()
	o := decodeWith(t, "", anyAgent, line)
	if len(o.records) != 1 {
		return strings.Join(o.story, " ")
	}
	r := o.only(t)
	if r.Time.Unix() != theRequest.Time.Unix() {
		t.Errorf("the time is %v in %s", r.Time, line)
	}
	words := fmt.Sprintln(r.AgentID, "|", r.Operation, r.Route, r.Target, "|", r.Effect, r.Outcome, r.Status,
		r.ErrorCode, r.IdempotencyKey)
	for word, holds := range map[string]bool{
		"dry-run": r.DryRun, "maybe-dry-run": o.logged[0]&request.LogsDryRun == 0,
	} {
		if holds {
			words += word
		}
	}
	return strings.Join(strings.Fields(words), " ")
}

// wantDeeds takes what a line gives after each list of replacements.
func wantDeeds(t *testing.T, name string, cases map[string][]string) {
	t.Helper()
	for want, replacements := range cases {
		line := cloudLines[name]
		if got := deed(t, strings.NewReplacer(replacements...).Replace(line)); got != strings.TrimSpace(want) {
			t.Errorf("%q\ngot  %s\nwant %s", replacements, got, want)
		}
	}
}

func TestKubernetesAuditEvents(t *testing.T) {
	const (
		deployment = "/apis/apps/v1/namespaces/shop/deployments/web"
		deleted    = " | delete deployments /apis/apps/v1/namespaces/{namespace}/deployments/{name} | destructive " +
			"succeeded 200"
		options = `"requestObject":{"kind":"DeleteOptions"},`
	)
	create := func(path string) []string { return []string{deployment, path, `"delete"`, `"create"`} }
	wantDeeds(t, "kubernetes", map[string][]string{
		"bot" + deleted:                    {"/web", "/web?dryRun=All"}, // the body's options are the ones that count
		"bot" + deleted + " dry-run":       {`"kind":"DeleteOptions"`, `"dryRun":["All"]`},
		"bot" + deleted + " dry-run ":      {"/web", "/web?dryRun=All", options, ""},
		"bot" + deleted + " maybe-dry-run": {`"Request"`, `"Metadata"`, options, ""},
		"ann" + deleted:                    {`"verb"`, `"impersonatedUser":{"username":"ann"},"verb"`},
		"bot" + deleted + " ":              {`"verb"`, `"impersonatedUser":{"username":"system:node:a"},"verb"`},

		"system:serviceaccount:ci:bot" + deleted: {`"bot"`, `"system:serviceaccount:ci:bot"`},
		"1:skipped":                              {`"bot"`, `"system:serviceaccount:kube-system:namespace-controller"`},
		"1:skipped ":                             {"ResponseComplete", "RequestReceived"},

		"bot | delete namespaces /api/v1/namespaces/{name} | destructive failed 403 Forbidden": {
			deployment, "/api/v1/namespaces/shop", `"code":200`, `"code":403,"reason":"Forbidden"`,
		},
		"bot | create secrets /api/v1/namespaces/{namespace}/secrets /api/v1/namespaces/a/secrets/web | write " +
			"succeeded 200": create("/api/v1/namespaces/a/secrets"),
		"bot | create pods/eviction /api/v1/namespaces/{namespace}/pods/{name}/eviction | destructive succeeded 200": create("/api/v1/namespaces/a/pods/web/eviction"),
		"bot | create tokenreviews /apis/authentication.k8s.io/v1/tokenreviews | read succeeded 200":                 create("/apis/authentication.k8s.io/v1/tokenreviews"),
		"bot | /version | read succeeded 200": {deployment, "/version", `"delete"`, `"get"`},
	})
	wantEqual(t, decode(t, cloudLines["kubernetes"]).only(t).DurationMS, 14)
}

// kubectl made 120 previews, whose dry run is in a body that this level does not log.
func TestAnAuditLogAtTheMetadataLevelIsToldToLogMore(t *testing.T) {
	o := decode(t, sample(t, "field/k8s-audit.log"))
	hidden := 0
	for _, logged := range o.logged {
		if logged&request.LogsDryRun == 0 {
			hidden++
		}
	}
	wantEqual(t, []int{len(o.story), len(o.records), hidden}, []int{121, 121, 120})
	o.wantWarnings(t, "at the Request level")
}

func TestCloudTrailEvents(t *testing.T) {
	const (
		bot        = "arn:aws:iam::1:role/bot | "
		terminated = bot + "ec2:TerminateInstances i-1,i-2 | destructive "
	)
	failing := func(code string) []string { return []string{`"eventID"`, `"errorCode":"` + code + `","eventID"`} }
	invokedBy := func(service string) []string { return []string{`"type"`, `"invokedBy":"` + service + `","type"`} }
	wantDeeds(t, "cloudtrail", map[string][]string{
		terminated + "succeeded 200":                          invokedBy("aws-mcp.amazonaws.com"),
		terminated + "succeeded 200 dry-run":                  failing("Client.DryRunOperation"),
		terminated + "succeeded 200 k1":                       {`"userData"`, `"clientToken":"k1","userData"`},
		terminated + "failed 429 Client.RequestLimitExceeded": failing("Client.RequestLimitExceeded"),
		terminated + "failed 404 InvalidInstanceID.NotFound":  failing("InvalidInstanceID.NotFound"),
		terminated + "uncertain 500 Server.InternalError":     failing("Server.InternalError"),
		terminated + "failed 400 ValidationException":         failing("ValidationException"),

		bot + "ec2:Decrypt i-1,i-2 | read succeeded 200": {"TerminateInstances", "Decrypt", "false", "true"},
		bot + "s3:DeleteObject logs/a.txt | destructive succeeded 200": {
			"ec2", "s3", "TerminateInstances", "DeleteObject", `"instancesSet"`,
			`"bucketName":"logs","key":"a.txt","x"`,
		},
		"1:skipped":  invokedBy("cloudformation.amazonaws.com"),
		"1:skipped ": {"AwsApiCall", "AwsConsoleSignIn"},
	})
	by := format.Defaults{IdentifyBy: request.IdentifyBy{request.ByUserAgent}}
	wantEqual(t, decodeWith(t, "", by, cloudLines["cloudtrail"]).only(t).AgentID,
		"claude-code (arn:aws:iam::1:role/bot)")
	looked := `{"Events":[{"EventId":"r1","CloudTrailEvent":` + quote(cloudLines["cloudtrail"]) + `}],"NextToken":"a"}`
	wantEqual(t, deed(t, looked), terminated+"succeeded 200")
}

func TestGoogleCloudRequestEntries(t *testing.T) {
	wantDeeds(t, "google", map[string][]string{
		"janitor | /projects/{id} | destructive succeeded 202 dry-run": nil,
		"janitor | /projects/{id} | destructive uncertain 0 dry-run":   {`"status":202,`, ""},
		"1:skipped": {`"status":202,`, "", "logs/requests", "logs/stdout"},
	})
}

func TestAPIGatewayLines(t *testing.T) {
	const path, route = `"path":"/prod/projects/7",`, `"resourcePath":"/projects/{project}"`
	wantDeeds(t, "api-gateway", map[string][]string{
		"192.0.2.7 | /projects/{project} | destructive succeeded 202 maybe-dry-run": nil,
		"192.0.2.7 | /projects/{project} | destructive succeeded 202": {
			path, path + `"dry_run":"-",`,
		},
		"192.0.2.7 | /prod/projects/{id} | destructive succeeded 202 maybe-dry-run": {
			route, `"routeKey":"ANY /{proxy+}"`,
		},
		"192.0.2.7 | /projects/{project} /projects/{project} in request r1 | destructive succeeded 202 maybe-dry-run": {
			path, "",
		},
	})
	o := decodeWith(t, `services: {"*": {parameters: {dry_run: []}}}`, anyAgent, cloudLines["api-gateway"])
	wantEqual(t, o.logged[0]&request.LogsDryRun, request.LogsDryRun)
}

func TestAgentgatewayLines(t *testing.T) {
	const called = `"mcp.method.name":"tools/call",`
	adding := func(keys string) []string { return []string{called, called + keys + ","} }
	wantDeeds(t, "agentgateway", map[string][]string{
		"ann | delete_project /tools | destructive succeeded 200":         nil,
		"bot | delete_project /tools | destructive succeeded 200":         adding(`"req_x_agent_id":"bot"`),
		"ann | delete_project /tools | destructive failed 400 -32602":     adding(`"mcp.error.code":-32602`),
		"ann | delete_project /tools | destructive failed 200 tool_error": adding(`"mcp.tool.is_error":true`),
		"ann | /tools | unknown succeeded 200":                            {called, ""},
		"ann | /tools | write succeeded 200":                              {called, "", "POST", "DELETE"},
	})
	text := "2026-03-02T09:15:04.120001Z info request src.addr=192.0.2.7:5 http.method=POST http.path=/mcp " +
		"http.status=200 mcp.method.name=tools/call gen_ai.tool.name=delete_project http.status=403 duration=14ms"
	wantEqual(t, deed(t, text), "192.0.2.7 | delete_project /mcp | destructive succeeded 200")
}

func TestEnvoyLinesThatAreNoOutcomeOrNameATool(t *testing.T) {
	line := strings.Replace(oneRequest["envoy"], `"response_code":202.0,"duration":14.0`,
		`"response_code":0,"duration":null`, 1)
	decode(t, line).wantStory(t, "1:skipped")
	wantEqual(t, decode(t, strings.Replace(line, `"-"`, `"DC"`, 1)).only(t).Outcome, request.Uncertain)
	decode(t, strings.Replace(oneRequest["envoy"], "{", `{"access_log_type":"DownstreamPeriodic",`, 1)).
		wantStory(t, "1:skipped")
	tool := strings.NewReplacer("{", `{"mcp.method.name":"tools/call","mcp.tool.name":"list_issues",`, "DELETE",
		"POST").
		Replace(oneRequest["envoy"])
	wantEqual(t, decode(t, tool).only(t).Effect, request.Read)
}
