package format

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // time_zone must work on a machine with no zone files

	"github.com/agentvitals/agentvitals/ingest/request"
)

// Config says how logs are read.
type Config struct {
	// TimeZone is the zone of times that name none.
	TimeZone string `yaml:"time_zone"`
	// Services is keyed by service name or pattern.
	Services map[string]request.ServiceConfig `yaml:"services"`
	// Mappings are tried in order, before the built-in formats.
	Mappings []Mapping `yaml:"mappings"`
	// LogFormats are nginx log_format directives. They are tried in order, before all else.
	LogFormats request.Names `yaml:"log_formats"`
	// Aliases are tried in order.
	Aliases []request.Alias `yaml:"aliases"`
}

// DefaultConfig reads the built-in formats, with the usual header names.
func DefaultConfig() Config { return Config{TimeZone: "UTC"} }

// Amend changes the configuration of a service or pattern, as a flag does.
func (c *Config) Amend(service string, change func(*request.ServiceConfig)) {
	amended := c.Services[service]
	change(&amended)
	if c.Services == nil {
		c.Services = map[string]request.ServiceConfig{}
	}
	c.Services[service] = amended
}

// Validate returns the first mistake in the configuration.
func (c Config) Validate() error {
	_, err := New(c)
	return err
}

// Mapping describes a JSON layout that is not built in. A key inside an object
// is written with dots, as in "http.request.verb".
type Mapping struct {
	Name string `yaml:"name"`
	// Match lists the keys that mark an entry of this layout. By default they
	// are the first keys given for method, path and status.
	Match  request.Names                   `yaml:"match"`
	Fields map[request.Field]request.Names `yaml:"fields"`
	// DurationUnit is the unit of the key given for duration_ms: s, ms (the default), us or ns.
	DurationUnit string `yaml:"duration_unit"`
	// RequestHeaders and ResponseHeaders are the keys of objects that hold headers.
	RequestHeaders  string `yaml:"request_headers"`
	ResponseHeaders string `yaml:"response_headers"`
}

var durationUnits = map[string]time.Duration{
	"s": time.Second, "ms": time.Millisecond, "us": time.Microsecond, "ns": time.Nanosecond,
}

func (m Mapping) layout() (layout, error) {
	l := layout{
		name: cmp.Or(m.Name, "mapped"), keys: m.Fields, durationUnit: durationUnits[cmp.Or(m.DurationUnit, "ms")],
		requestHeaders: m.RequestHeaders, responseHeaders: m.ResponseHeaders,
		advice: advice{where: "the log and its mapping", header: func(h request.Header) string { return h.Name }},
	}
	if l.durationUnit == 0 {
		return l, fmt.Errorf("duration_unit: %q is not s, ms, us or ns", m.DurationUnit)
	}
	for field, keys := range m.Fields {
		for _, key := range keys {
			if key == "" {
				return l, fmt.Errorf("fields.%s: a key is empty", field)
			}
			if err := request.CheckSource(field, key); err != nil {
				return l, fmt.Errorf("fields.%s: %w", field, err)
			}
		}
	}
	marks := m.Match
	if len(marks) == 0 {
		for _, field := range []request.Field{request.Method, request.Path, request.Status} {
			if keys := m.Fields[field]; len(keys) > 0 {
				marks = append(marks, keys[0])
			}
		}
	}
	if len(marks) == 0 {
		return l, errors.New("match: list the keys that mark this layout, or give keys for method, " +
			"path or status under fields")
	}
	l.marks = [][]string{marks}
	return l, nil
}

func (c Config) zone() (*time.Location, error) {
	zone, err := time.LoadLocation(strings.TrimSpace(c.TimeZone))
	if err != nil {
		return nil, fmt.Errorf("time_zone: %q is not a zone such as UTC or Asia/Seoul", c.TimeZone)
	}
	return zone, nil
}
