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
		"limits:\n  body_mib: 8\n  bodymib: 9\n":                               `av.yml:3: unknown key "bodymib"`,
		"receiver: []\n":                                                       `av.yml:1: unknown key "receiver"`,
		"limits:\n\tbody_mib: 8\n":                                             "av.yml:2: found character that cannot start any token; indent with spaces",
		"# caf\xe9 au lait\n":                                                  "av.yml: invalid trailing UTF-8 octet; save the file as UTF-8",
		"alerts:\n  bands: {steady: {high: 60%}}\n":                            "av.yml:2: write a share as a fraction",
		"alerts:\n  pins:\n    - agent_id: *\n":                                "av.yml:3: did not find expected alphabetic or numeric character; quote a pattern",
		"tokens: hunter2hunter2\n":                                             "av.yml:1: a value of type str does not fit this key",
		"\nnumbers:\n  look_back: a day\n":                                     `av.yml:3: not a valid duration string: "a day"`,
		"numbers:\n  retry_gap: 2h\n":                                          "av.yml: numbers: retry_gap and duplicate_window cannot be longer than attempt_window",
		"retention:\n  requests: 7d\n":                                         "av.yml: retention: requests must be kept for at least 37d",
		"limits: {}\n---\nnumbers: {}\n":                                       "av.yml: there is more after a `---` line",
		"tokens: [{name: ci, secret: hunter2, scopes: [read]}]":                `av.yml: tokens: token "ci" needs a secret of at least 16 characters`,
		"tokens: [{name: ci, secret: hunter2hunter2hunter2, scopes: [write]}]": `av.yml: tokens: token "ci" needs scopes from ingest, read and admin`,
	} {
		if _, err := parse(text); err == nil || !strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%q:\n got %v\nwant %s", text, err, want)
		}
	}
}

func TestAFileChangesOnlyTheKeysThatItGives(t *testing.T) {
	want := Default().Limits
	want.BodyMiB = 8
	for _, text := range []string{"limits:\n  body_mib: 8\n", "\ufeff---\r\n# saved on Windows\r\nlimits:\r\n  body_mib: 8\r\nnumbers:\r\n---\r\n"} {
		file, err := parse(text)
		if diff := cmp.Diff(want, file.Limits); err != nil || diff != "" || file.Numbers != Default().Numbers {
			t.Errorf("%q: %v %s", text, err, diff)
		}
	}
}

// Every YAML block in the manual that starts with one of the file's keys must be accepted as it stands.
func TestTheManualsExamplesAreValid(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	examples := 0
	for _, page := range pages {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, block := range regexp.MustCompile("(?s)```yaml\n((?:time_zone|services|mappings|limits|retention|numbers|alerts|reports|prometheus|receivers|labels|tokens):.*?)```").FindAllSubmatch(text, -1) {
			examples++
			if _, err := Parse(page, block[1], Offline); err != nil {
				t.Error(err)
			}
		}
	}
	if examples < 5 {
		t.Errorf("only %d examples were found", examples)
	}
}
