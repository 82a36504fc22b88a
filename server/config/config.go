// Package config reads the configuration file. Each section belongs to the package that uses it.
package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"go.yaml.in/yaml/v3"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/alerts/notify"
	"github.com/agentvitals/agentvitals/ingest"
	"github.com/agentvitals/agentvitals/ingest/format"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/reports"
	"github.com/agentvitals/agentvitals/server/access"
	"github.com/agentvitals/agentvitals/server/monitoring"
)

// File is the whole configuration. docs/configuration.md describes it.
type File struct {
	Formats    format.Config     `yaml:",inline"`
	Limits     ingest.Limits     `yaml:"limits"`
	Retention  Retention         `yaml:"retention"`
	Numbers    metrics.Config    `yaml:"numbers"`
	Alerts     alerts.Config     `yaml:"alerts"`
	Reports    reports.Config    `yaml:"reports"`
	Prometheus monitoring.Config `yaml:"prometheus"`
	Notify     notify.Config     `yaml:",inline"`
	Tokens     []access.Token    `yaml:"tokens"`
}

// Retention says how long data is kept.
type Retention struct {
	Requests model.Duration `yaml:"requests"`
	Counts   model.Duration `yaml:"counts"`
}

const day = model.Duration(24 * time.Hour)

// Default returns the configuration of a service that has no file.
func Default() File {
	return File{
		Formats:    format.DefaultConfig(),
		Limits:     ingest.DefaultLimits(),
		Retention:  Retention{Requests: 37 * day, Counts: 400 * day},
		Numbers:    metrics.DefaultConfig(),
		Alerts:     alerts.DefaultConfig(),
		Reports:    reports.DefaultConfig(),
		Prometheus: monitoring.DefaultConfig(),
		Notify:     notify.DefaultConfig(),
	}
}

// Load reads the file at path, if any, on top of the defaults. amend may add
// what flags say, or take away what a command does not need, before it is validated.
func Load(path string, amend func(*File)) (File, error) {
	var text []byte
	if path != "" {
		var err error
		if text, err = os.ReadFile(path); err != nil {
			return File{}, fmt.Errorf("configuration: %w", err)
		}
	}
	return Parse(cmp.Or(path, "configuration"), text, amend)
}

// Offline drops the receivers and tokens, so that a service's file can be used where its secrets are not.
func Offline(f *File) { f.Notify.Receivers, f.Tokens = nil, nil }

// Parse is Load for text that is named name in errors.
func Parse(name string, text []byte, amend func(*File)) (File, error) {
	file := Default()
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(&file); err != nil && !errors.Is(err, io.EOF) {
		return file, errors.New(reword(name, locate(text, err)))
	}
	var more any
	if err := decoder.Decode(&more); more != nil || (err != nil && !errors.Is(err, io.EOF)) {
		return file, fmt.Errorf("%s: there is more after a `---` line, which would be ignored; make it one document", name)
	}
	amend(&file)
	if err := file.Validate(); err != nil {
		return file, fmt.Errorf("%s: %w", name, err)
	}
	return file, nil
}

// locate adds a line to an error that has none but quotes a value, as that of a duration does.
func locate(text []byte, err error) error {
	quoted := regexp.MustCompile(`duration(?: string:)? "(.*)"$`).FindStringSubmatch(err.Error())
	if quoted == nil {
		return err
	}
	at := regexp.MustCompile(`: +["']?` + regexp.QuoteMeta(quoted[1]) + `["']?\s*(?:[\n#,}]|$)`).FindIndex(text)
	if at == nil {
		return err
	}
	return fmt.Errorf("line %d: %w; write it like 90s, 10m, 24h or 7d", bytes.Count(text[:at[0]], []byte("\n"))+1, err)
}

// reword puts the parser's complaints as "file:line: cause", without Go's type
// names and without the values that it quotes, which may be secrets.
func reword(name string, err error) string {
	complaints := []string{strings.TrimPrefix(err.Error(), "yaml: ")}
	if list, ok := errors.AsType[*yaml.TypeError](err); ok {
		complaints = list.Errors
	}
	for i, text := range complaints {
		text = regexp.MustCompile(`field (.*) not found in type .*`).ReplaceAllString(text, `unknown key "$1"; docs/configuration.md lists the keys`)
		text = regexp.MustCompile("cannot unmarshal !!str `[\\d. ]+%` into .*float64").ReplaceAllString(text, "write a share as a fraction, such as 0.6 for 60%")
		text = regexp.MustCompile(`cannot unmarshal !!(\w+) .*into .*`).ReplaceAllString(text, "a value of type $1 does not fit this key")
		text = regexp.MustCompile(`expected alphabetic or numeric character|unknown anchor .*`).ReplaceAllString(text, "$0; quote a pattern that starts with *")
		text = regexp.MustCompile(`cannot start any token`).ReplaceAllString(text, "$0; indent with spaces, not tabs")
		text = regexp.MustCompile(`.* UTF-8 .*`).ReplaceAllString(text, "$0; save the file as UTF-8")
		if rest, ok := strings.CutPrefix(text, "line "); ok {
			complaints[i] = name + ":" + rest
		} else {
			complaints[i] = name + ": " + text
		}
	}
	return strings.Join(complaints, "\n")
}

// Validate returns the first mistake, under the name of its section.
func (f File) Validate() error {
	for _, section := range []struct {
		prefix string
		err    error
	}{
		{"", f.Formats.Validate()},
		{"limits: ", f.Limits.Validate()},
		{"numbers: ", f.Numbers.Validate()},
		{"retention: ", f.validateRetention()},
		{"alerts: ", f.Alerts.Validate()},
		{"reports: ", f.Reports.Validate()},
		{"prometheus: ", f.Prometheus.Validate()},
		{"", f.Notify.Validate()},
		{"tokens: ", access.Validate(f.Tokens)},
	} {
		if section.err != nil {
			return fmt.Errorf("%s%w", section.prefix, section.err)
		}
	}
	return nil
}

func (f File) validateRetention() error {
	if least := f.Limits.MaxAge + f.Numbers.LookBack + day; f.Retention.Requests < least {
		return fmt.Errorf("requests must be kept for at least %s (limits.max_age, numbers.look_back and a day), "+
			"or a late record would be counted without the requests before it", least)
	}
	if f.Retention.Counts < f.Retention.Requests {
		return errors.New("counts must be kept at least as long as requests")
	}
	return nil
}
