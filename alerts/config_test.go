package alerts

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/prometheus/common/model"

	"github.com/agentvitals/agentvitals/metrics"
)

func TestOverridesChangeOnlyTheirKeysAndLaterOnesWin(t *testing.T) {
	config := configured(t, `
min_writes: 50
overrides:
  - service: "billing-*"
    bands: {exploration: {high: 0.8}}
    windows: &quick {short: 10m}
    rules: {retry_storm: {enabled: false}}
  - agent_id: previewer
    bands: {exploration: {high: 0.9}}
    windows: *quick
`)
	want := config.Policy
	equal(t, "an agent that matches none", config.PolicyFor(metrics.AgentKey{Service: "projects", AgentID: "bot"}),
		want)
	want.Bands.Exploration.High, want.Windows.Short, want.Rules.RetryStorm.Enabled = 0.9, model.Duration(10*minute),
		false
	equal(t, "an agent that matches both",
		config.PolicyFor(metrics.AgentKey{Service: "billing-eu", AgentID: "previewer"}), want)
}

func TestAMistakeInTheConfigurationIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		"overrides:\n  - agent_id: bot\n    rules: {runaway_lop: {enabled: false}}": "test:3",
		"overrides:\n  - agent: bot": "test:2",
		"overrides: [{service: a}, {service: b, bands: {steady: {high: 60}}}]": "overrides[1]: bands.steady.high is " +
			"60; it must be from 0 to 1",
		"overrides: [{bands: {exploration: {high: 0.2}}}]": "bands.exploration.low is 0.3; " +
			"it must be no higher than bands.exploration.high",
		"overrides: [{bands: {steady: {low: 0.1}}}, {bands: {steady: {high: 0}}}]": "bands.steady.low is 0.1",
		"bands: {steady: {high: .nan}}":                                            "bands.steady.high: give a number",
		"windows: {short: 90s}": "windows.short is 1m30s; it " +
			"must be a multiple of 1m",
		"windows: {short: 2d}": "no longer than windows.long",
		"dry_run_basis: reads": "writes, destructive or all",
		"rules: {unsafe_retry: {min_retries: 0}}": "rules.unsafe_retry.min_retries " +
			"is 0; it must be at least 1",
		"pins: [{agent_id: bot, phase: stedy}]":      `pins[0]: phase is "stedy"`,
		"rules: {retry_storm: {max_severity: page}}": "is not notice, warning or critical",
		"interval: 0s": "interval is 0s",
	} {
		if _, err := parseConfig(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestOverridesForDifferentAgentsNeedNotFitTogether(t *testing.T) {
	configured(t, "overrides: [{agent_id: 'a-*', bands: {steady: {low: 0.4, high: 0.6}}}, {agent_id: b, bands: "+
		"{steady: {high: 0.2}}}]")
}

func TestTheManualGivesTheDefaultsAndExamplesThatWork(t *testing.T) {
	var blocks []Config
	for _, page := range []string{"../docs/rules.md", "../docs/alerts.md"} {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, block := range regexp.MustCompile("(?s)```yaml\nalerts:\n(.*?)```").FindAllSubmatch(text, -1) {
			blocks = append(blocks, configured(t, string(block[1])))
		}
	}
	equal(t, "the first block of rules.md", blocks[0], DefaultConfig())
}
