// Package config reads the configuration file. Each section belongs to the package that uses it.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/prometheus/common/model"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/alerts/notify"
	"github.com/agentvitals/agentvitals/brake"
	"github.com/agentvitals/agentvitals/ingest"
	"github.com/agentvitals/agentvitals/ingest/format"
	"github.com/agentvitals/agentvitals/internal/strictyaml"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/reports"
	"github.com/agentvitals/agentvitals/server/access"
	"github.com/agentvitals/agentvitals/server/degraded"
	"github.com/agentvitals/agentvitals/server/monitoring"
)

// File is the whole configuration. docs/configuration.md describes it.
type File struct {
	Formats    format.Config     `yaml:",inline"`
	Limits     ingest.Limits     `yaml:"limits"`
	Retention  Retention         `yaml:"retention"`
	Numbers    metrics.Config    `yaml:"numbers"`
	Alerts     alerts.Config     `yaml:"alerts"`
	Brake      brake.Config      `yaml:"brake"`
	Degraded   degraded.Config   `yaml:"monitor_degraded"`
	Reports    reports.Config    `yaml:"reports"`
	Prometheus monitoring.Config `yaml:"prometheus"`
	Notify     notify.Config     `yaml:",inline"`
	Tokens     []access.Token    `yaml:"tokens"`

	SignIn access.SignInConfig `yaml:"sign_in"`

	offline bool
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
		Brake:      brake.DefaultConfig(),
		Degraded:   degraded.DefaultConfig(),
		Reports:    reports.DefaultConfig(),
		Prometheus: monitoring.DefaultConfig(),
		Notify:     notify.DefaultConfig(),
		SignIn:     access.DefaultSignInConfig(),
	}
}

// Load reads the file at path, if any, on top of the defaults. amend may add
// what flags say before it is validated, or be Offline.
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

// Offline lets a service's file be used where its secrets are not. All else in it is checked as the service would.
func Offline(f *File) { f.offline = true }

// Parse is Load for text that is named name in errors.
func Parse(name string, text []byte, amend func(*File)) (File, error) {
	file := Default()
	if err := strictyaml.Unmarshal(name, text, &file); err != nil {
		return file, err
	}
	amend(&file)
	if err := file.Formats.LoadOpenAPI(filepath.Dir(name)); err != nil {
		return file, fmt.Errorf("%s: %w", name, err)
	}
	if err := file.validate(name); err != nil {
		return file, err
	}
	if file.offline {
		file.Notify.Receivers, file.Tokens, file.SignIn = nil, nil, access.SignInConfig{}
	}
	err := cmp.Or(file.Notify.CheckSecrets(), access.CheckSecrets(file.Tokens), file.SignIn.CheckReady(file.Tokens))
	if err != nil {
		return file, fmt.Errorf("%s: %w", name, err)
	}
	return file, nil
}

// validate returns the first mistake, under the names of the file and of its section.
func (f File) validate(name string) error {
	for _, section := range []struct {
		prefix string
		err    error
	}{
		{"", f.Formats.Validate()},
		{"limits: ", f.Limits.Validate()},
		{"numbers: ", f.Numbers.Validate()},
		{"retention: ", f.validateRetention()},
		{"alerts: ", f.Alerts.Validate()},
		{"brake: ", f.Brake.Validate()},
		{"monitor_degraded: ", f.Degraded.Validate()},
		{"reports: ", f.Reports.Validate()},
		{"prometheus: ", f.Prometheus.Validate()},
		{"", f.Notify.Validate()},
		{"tokens: ", access.Validate(f.Tokens)},
		{"sign_in: ", f.SignIn.Validate()},
	} {
		if strictyaml.HasPlace(section.err) {
			return section.err
		}
		if section.err != nil {
			return fmt.Errorf("%s: %s%w", name, section.prefix, section.err)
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
