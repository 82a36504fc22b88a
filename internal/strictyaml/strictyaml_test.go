package strictyaml_test

import (
	"encoding/json"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/common/model"

	"github.com/agentvitals/agentvitals/internal/strictyaml"
)

type band struct {
	Low  float64 `yaml:"low"`
	High float64 `yaml:"high"`
}

type policy struct {
	Writes  uint64              `yaml:"writes"`
	On      *bool               `yaml:"on"`
	Name    string              `yaml:"name"`
	Window  model.Duration      `yaml:"window"`
	Bands   map[string]band     `yaml:"bands"`
	Headers map[string][]string `yaml:"headers"`
	Peer    *netip.Addr         `yaml:"peer"`
}

type settings struct {
	Policy    policy `yaml:",inline"`
	Overrides []struct {
		Agent    string          `yaml:"agent"`
		Settings strictyaml.Tree `yaml:",inline"`
	} `yaml:"overrides"`
}

func TestAMistakeIsNamedWithItsLineItsKeyAndWhatWasWanted(t *testing.T) {
	for text, want := range map[string]string{
		"\nwrites: 2.5":                  "f:2: writes: give a whole number, 0 or more",
		"writes: -1":                     "f:1: writes: give a whole number, 0 or more",
		"writes: 1e30":                   "f:1: writes: give a whole number, 0 or more",
		`writes: "20"`:                   "f:1: writes: give a whole number, 0 or more, without quotes",
		"writes:\nname: x":               "f:1: writes: it has no value; give a whole number, 0 or more, or remove it",
		"name: ~":                        "f:1: name: it has no value; give text, or remove it",
		"name: [PRIVATE]":                "f:1: name: give text",
		"on: PRIVATE":                    "f:1: on: give true or false",
		"window: PRIVATE":                "f:1: window: give a duration such as 90s, 10m, 24h or 7d",
		"window: 30":                     "f:1: window: give a duration",
		"bands:\n  a:\n    high: 60%":    "f:3: bands.a.high: give a share as a fraction",
		"bands: {a: {high: .nan}}":       "f:1: bands.a.high: give a number",
		"bands: {a: {hihg: 1}}":          `f:1: bands.a: unknown key "hihg"; the keys here are low, high`,
		"bands: {a: {high:PRIVATE}}":     "f:1: bands.a: unknown key; write `key: value`",
		"bands: PRIVATE":                 "f:1: bands: give keys with their values",
		"headers:\n  dry_run:\n":         "f:2: headers.dry_run: it has no value; give a list",
		"headers: {dry_run: [a, null]}":  "f:1: headers.dry_run[1]: it has no value",
		"peer: x":                        "f:1: peer: ParseAddr",
		"overrides: PRIVATE":             "f:1: overrides: give a list",
		"name: a\nname: b":               `f:2: mapping key "name" already defined at line 1`,
		"name: *PRIVATE":                 "f:1: unknown anchor; quote a value that starts with *",
		"\nname: *":                      "f:2: did not find expected alphabetic or numeric character; quote",
		"bands:\n\ta: {}":                "f:2: found character that cannot start any token; indent with spaces",
		"bands: &a {<<: *a}":             "f:1: ",
		"name: a\n---\nname: b":          "f:3: there is more after a `---` line",
		"writes: 0.5\nwindow: x\non: no": "f:1: writes: give a whole number, 0 or more\nf:2: window: give a duration",
	} {
		err := strictyaml.Unmarshal("f", []byte(text), new(settings))
		if err == nil || !strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), "PRIVATE") {
			t.Errorf("%q:\n got %v\nwant %s", text, err, want)
		}
	}
}

func TestAFileReadsTheSameHoweverItIsWritten(t *testing.T) {
	want := policy{Writes: 1000, On: new(true), Name: "007", Window: model.Duration(time.Hour),
		Bands: map[string]band{"a": {0.3, 0.6}, "b": {0.3, 1}}}
	const plain = "writes: 1000\non: true\nname: '007'\nwindow: 1h\nbands: {a: {low: 0.3, high: 0.6}, b: {low: .3, " +
		"high: 1}}\n"
	for _, text := range []string{
		plain,
		"\ufeff---\r\n" + strings.ReplaceAll(plain, "\n", "\r\n") + "headers:\r\noverrides:\r\n---\r\n",
		"\xff\xfe" + strings.Join(strings.Split(plain, ""), "\x00") + "\x00",
		"writes: 1e3\non: yes\nname: 007\nwindow: '60m'\nbands: {a: &a {low: 0.3, high: 0.6}, b: {high: 1, <<: [*a]}}",
	} {
		var got settings
		if err := strictyaml.Unmarshal("f", []byte(text), &got); err != nil {
			t.Errorf("%q: %v", text, err)
		} else if diff := cmp.Diff(want, got.Policy); diff != "" {
			t.Errorf("%q: %s", text, diff)
		}
	}
}

func TestATreeIsDecodedLaterOnTopOfACopyAndKeepsItsPlace(t *testing.T) {
	var file settings
	if err := strictyaml.Unmarshal("f", []byte(`
on: true
bands: {a: {low: 0.3, high: 0.6}}
overrides:
  - {agent: x, on: false, bands: {a: {high: 0.9}}}
  - agent: y
    writes: 1.5`), &file); err != nil {
		t.Fatal(err)
	}
	changed := file.Policy
	if err := file.Overrides[0].Settings.Decode(&changed); err != nil || *changed.On ||
		changed.Bands["a"] != (band{0.3, 0.9}) {
		t.Errorf("the override gives %+v, %v", changed, err)
	}
	if !*file.Policy.On || file.Policy.Bands["a"].High != 0.6 {
		t.Errorf("it changed what it was decoded on top of: %+v", file.Policy)
	}
	const want = "f:7: overrides[1].writes: give a whole number, 0 or more"
	if err := file.Overrides[1].Settings.Decode(&changed); err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}

	text, _ := json.Marshal(file.Overrides[0].Settings)
	var back strictyaml.Tree
	again := file.Policy
	if err := json.Unmarshal(text, &back); err != nil || back.Decode(&again) != nil || again.Bands["a"].High != 0.9 {
		t.Errorf("%s came back as %+v, %v", text, again, err)
	}
}

func FuzzUnmarshal(f *testing.F) {
	f.Add("overrides: [&o {agent: a, writes: 1}, {<<: *o, bands: {x: {low: 1}}}]\npeer: ::1\nheaders: {a: [b]}")
	f.Fuzz(func(t *testing.T, text string) {
		var file settings
		err := strictyaml.Unmarshal("f", []byte(text), &file)
		for i := 0; err == nil && i < len(file.Overrides); i++ {
			err = file.Overrides[i].Settings.Decode(&file.Policy)
		}
		if err != nil && !strings.HasPrefix(err.Error(), "f:") {
			t.Errorf("the error has no place: %v", err)
		}
	})
}
