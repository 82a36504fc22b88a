package format_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/agentvitals/agentvitals/ingest/format"
)

// blocks returns a page's code blocks in one language, joined.
func blocks(t *testing.T, page, language string) (joined string) {
	text, err := os.ReadFile("../../docs/" + page)
	if err != nil {
		t.Fatal(err)
	}
	for _, block := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(string(text), -1) {
		joined += block[1]
	}
	return joined
}

func TestTheDocsExamplesDoWhatTheySay(t *testing.T) {
	identifying, reading, _ := strings.Cut(blocks(t, "sources.md", "yaml"), "time_zone:")
	wantEqual(t, decodeWith(t, identifying, format.Defaults{Service: "billing-api"}, textLines["combined"]).
		only(t).AgentID, "janitor")
	config := blocks(t, "record.md", "yaml") + "time_zone:" + reading
	pino := `{"level":30,"time":1772442904120,"req":{"method":"POST","url":"/projects/7/archive?preview=1","headers":{"x-bot-name":"bot"}},` +
		`"res":{"statusCode":200,"headers":{}},"responseTime":14,"msg":"request completed"}`
	if r := decodeWith(t, config, format.Defaults{Service: "projects-api"}, pino).only(t); r.AgentID != "bot" ||
		!r.DryRun || !r.Destructive || r.DurationMS != 14 {
		t.Errorf("%+v", r)
	}
	example := decode(t, blocks(t, "record.md", "json"))
	example.wantStory(t, "1:cleanup-bot 3:cleanup-bot")
	wantEqual(t, []bool{example.records[0].DryRun, example.records[1].Destructive}, []bool{true, true})
	example.wantWarnings(t)
}

func TestTheKeysOfTheDocsEnvoyFormatLackNothing(t *testing.T) {
	var line strings.Builder
	for _, key := range regexp.MustCompile(`(\w+): "%`).FindAllStringSubmatch(blocks(t, "sources/envoy.md", "yaml"),
		-1) {
		line.WriteString(`"` + key[1] + `":null,`)
	}
	o := decode(t, "{"+line.String()+
		`"start_time":1772442904,"method":"PUT","path":"/","response_code":200,"req_x_agent_id":"a"}`)
	o.only(t)
	o.wantWarnings(t)
}

func TestTheDocsTextAndAPIGatewayFormatsAreRead(t *testing.T) {
	line := `192.0.2.7 [02/Mar/2026:09:15:04 +0000] "PUT /a HTTP/1.1" 200 0.014 "curl/8" "bot" "k1"`
	r := decodeWith(t, blocks(t, "sources/nginx.md", "yaml"), format.Defaults{}, line).only(t)
	wantEqual(t, []any{r.AgentID, r.IdempotencyKey, r.DurationMS}, []any{"bot", "k1", 14.0})

	line = strings.NewReplacer("$context.requestTimeEpoch", "1772442904120", "$context.httpMethod",
		"PUT", "$context.path", "/a/7",
		"$context.resourcePath", "/a/{n}", "$context.status", "200", "$context.responseLatency", "14",
		"$context.authorizer.agent_id", "bot", "$context.authorizer.dry_run", "true").
		Replace(blocks(t, "sources/aws.md", "json"))
	r = decode(t, line).only(t)
	wantEqual(t, []any{r.AgentID, r.Time, r.Route, r.DryRun}, []any{"bot", theRequest.Time, "/a/{n}", true})
}
