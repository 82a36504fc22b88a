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
	config := blocks(t, "record.md", "yaml") + blocks(t, "sources.md", "yaml")
	pino := `{"level":30,"time":1772442904120,"req":{"method":"POST","url":"/projects/7/archive?preview=1","headers":{"x-bot-name":"bot"}},` +
		`"res":{"statusCode":200,"headers":{}},"responseTime":14,"msg":"request completed"}`
	if r := decodeWith(t, config, format.Defaults{Service: "projects-api"}, pino).only(t); r.AgentID != "bot" || !r.DryRun || !r.Destructive || r.DurationMS != 14 {
		t.Errorf("%+v", r)
	}
	example := decode(t, blocks(t, "record.md", "json"))
	example.wantStory(t, "1:cleanup-bot 3:cleanup-bot")
	wantEqual(t, []bool{example.records[0].DryRun, example.records[1].Destructive}, []bool{true, true})
	example.wantWarnings(t)
}

func TestTheKeysOfTheDocsEnvoyFormatLackNothing(t *testing.T) {
	var line strings.Builder
	for _, key := range regexp.MustCompile(`(\w+): "%`).FindAllStringSubmatch(blocks(t, "sources/envoy.md", "yaml"), -1) {
		line.WriteString(`"` + key[1] + `":null,`)
	}
	o := decode(t, "{"+line.String()+`"start_time":1772442904,"method":"PUT","path":"/","response_code":200,"req_x_agent_id":"a"}`)
	o.only(t)
	o.wantWarnings(t)
}
