package config

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func parse(text string) (File, error) { return Parse("av.yml", []byte(text), func(*File) {}) }

func TestAMistakeIsNamedWithItsPlace(t *testing.T) {
	for text, want := range map[string]string{
		"limits:\n  body_mib: 8\n  bodymib: 9\n": `av.yml:3: limits: unknown key "bodymib"`,
		"receiver: []\n":                         `av.yml:1: unknown key "receiver"`,
		"# caf\xe9 au lait\n":                    "av.yml: invalid trailing UTF-8 octet",
		"limits: {body_mib: 1.5}":                "av.yml:1: limits.body_mib: give a whole number",
		"alerts:\n  overrides:\n    - min_writes: 2.5": "av.yml:3: alerts.overrides[0].min_writes: give a " +
			"whole number",
		"services:\n  api:\n    headers:\n      dry_run:\n": "av.yml:4: services.api.headers.dry_run: it has " +
			"no value",
		"receivers: [{name: a, agent_id: }]":                  "av.yml:1: receivers[0].agent_id: it has no value",
		"receivers: [{name: a, url: {env: NONE}, type: sms}]": `av.yml: receiver "a": type "sms" is not`,
		"alerts:\n  bands: {steady: {high: 60%}}\n": "av.yml:2: alerts.bands.steady.high: give a share as " +
			"a fraction",
		"tokens: hunter2hunter2\n": "av.yml:1: tokens: give a list",
		"tokens: [{secret: [hunter2]}]": "av.yml:1: tokens[0].secret: give a " +
			"secret as text",
		"\nnumbers:\n  look_back: a day\n": "av.yml:3: numbers.look_back: give " +
			"a duration such as",
		"numbers:\n  retry_gap: 2h\n": "av.yml: numbers: retry_gap and " +
			"duplicate_window cannot be longer than attempt_window",
		"retention:\n  requests: 7d\n": "av.yml: retention: requests must " +
			"be kept for at least 37d",
		"limits: {}\n---\nnumbers: {}\n":                                       "av.yml:3: there is more after a `---` line",
		"tokens: [{name: ci, secret: hunter2, scopes: [read]}]":                `av.yml: tokens: token "ci" needs a secret of at least 16 characters`,
		"tokens: [{name: ci, secret: hunter2hunter2hunter2, scopes: [write]}]": `av.yml: tokens: token "ci" needs scopes from ingest, read and admin`,
	} {
		_, err := parse(text)
		if err == nil || !strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%q:\n got %v\nwant %s", text, err, want)
		} else if _, offline := Parse("av.yml", []byte(text), Offline); offline == nil ||
			offline.Error() != err.Error() {
			t.Errorf("%q:\noffline %v\n  serve %v", text, offline, err)
		}
	}
}

func TestOnlyTheServiceNeedsTheSecrets(t *testing.T) {
	for _, text := range []string{
		"receivers: [{name: a, url: {env: NONE}, secret: {file: none}}]",
		"receivers: [{name: a, type: pagerduty, routing_key: {env: NONE}}]",
		"tokens: [{name: a, secret: {env: NONE}, scopes: [read]}, {name: b, secret: {file: none}, scopes: [read]}]",
	} {
		if _, err := Parse("av.yml", []byte(text), Offline); err != nil {
			t.Errorf("%s: %v", text, err)
		}
		if _, err := parse(text); err == nil || !strings.Contains(err.Error(), "that it names is not set") {
			t.Errorf("%s: the service says %v", text, err)
		}
	}
}

func TestAFileChangesOnlyTheKeysThatItGives(t *testing.T) {
	want := Default().Limits
	want.BodyMiB = 8
	for _, text := range []string{"limits:\n  body_mib: 8\n",
		"\ufeff---\r\n# saved on Windows\r\nlimits:\r\n  body_mib: 8\r\nnumbers:\r\n---\r\n"} {
		file, err := parse(text)
		if diff := cmp.Diff(want, file.Limits); err != nil || diff != "" || file.Numbers != Default().Numbers {
			t.Errorf("%q: %v %s", text, err, diff)
		}
	}
}

// Every YAML block in the manual that starts with one of the file's keys must be accepted as it stands.
func TestTheManualsExamplesAreValid(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	examples, dir := 0, t.TempDir()
	document := "{openapi: 3.1.0, info: {title: x, version: '1'}, paths: {/x: {get: {operationId: getX}}}}"
	if err := os.WriteFile(filepath.Join(dir, "openapi.yaml"), []byte(document), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, page := range pages {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, block := range regexp.MustCompile(
			"(?s)```yaml\n((?:time_zone|services|mappings|limits|retention|numbers|alerts|reports|prometheus|receivers|labels|tokens):.*?)```").FindAllSubmatch(text, -1) {
			examples++
			if _, err := Parse(filepath.Join(dir, filepath.Base(page)), block[1], Offline); err != nil {
				t.Error(err)
			}
		}
	}
	if examples < 5 {
		t.Errorf("only %d examples were found", examples)
	}
}
