package reports

import (
	"fmt"
	"time"

	"github.com/agentvitals/agentvitals/internal/moment"
)

// Config is the `reports` section of the configuration.
type Config struct {
	// Scheduled makes the service store and announce each week's report.
	Scheduled bool `yaml:"scheduled"`
	// TimeZone is where weeks begin, unless a report is asked for in another.
	TimeZone string `yaml:"time_zone"`
	// At is the time on Monday when a report is due. The hours since midnight are for late logs to arrive.
	At string `yaml:"at"`
}

const clockLayout = "15:04"

// DefaultConfig returns a report each Monday at 06:00 UTC.
func DefaultConfig() Config { return Config{Scheduled: true, TimeZone: "UTC", At: "06:00"} }

// Validate returns the first mistake.
func (c Config) Validate() error {
	if _, err := ParseZone(c.TimeZone); err != nil {
		return fmt.Errorf("time_zone %w", err)
	}
	if _, err := time.Parse(clockLayout, c.At); err != nil {
		return fmt.Errorf(`at is %q; it must be a time of day such as "06:00"`, c.At)
	}
	return nil
}

// due returns when a week's report is due. The configuration must be valid.
func (c Config) due(w Period) time.Time {
	at, _ := time.Parse(clockLayout, c.At)
	year, month, day := w.To.Date()
	return moment.Later(w.To, time.Date(year, month, day, at.Hour(), at.Minute(), 0, 0, w.To.Location()))
}
