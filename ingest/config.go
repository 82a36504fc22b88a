package ingest

import (
	"errors"
	"time"

	"github.com/prometheus/common/model"
)

// Limits bound what is taken in.
type Limits struct {
	// BodyMiB is the size of one post after decompression.
	BodyMiB int64 `yaml:"body_mib"`
	// AgentsPerService is how many agents, seen within MaxAge, get a place unasked. Further ones have to earn it.
	AgentsPerService int `yaml:"agents_per_service"`
	Services         int `yaml:"services"`
	// MaxAge and MaxAhead are how far a record's time may lie from the present. A MaxAge of zero accepts any age.
	MaxAge   model.Duration `yaml:"max_age"`
	MaxAhead model.Duration `yaml:"max_ahead"`
}

// DefaultLimits returns the limits that the documentation gives.
func DefaultLimits() Limits {
	return Limits{
		BodyMiB:          32,
		AgentsPerService: 100_000,
		Services:         1_000,
		MaxAge:           model.Duration(35 * 24 * time.Hour),
		MaxAhead:         model.Duration(time.Hour),
	}
}

// Validate checks that the limits let something in.
func (l Limits) Validate() error {
	switch {
	case l.BodyMiB < 1 || l.BodyMiB > 1024:
		return errors.New("body_mib must be from 1 to 1024")
	case l.AgentsPerService < 1 || l.Services < 1 || l.MaxAge <= 0:
		return errors.New("agents_per_service, services and max_age must be above zero")
	}
	return nil
}

func (l Limits) bodyBytes() int64 { return l.BodyMiB << 20 }

// memory is what all posts in progress may hold together: enough for the
// largest body and its rows, even if its records are as short as they can be.
func (l Limits) memory() int64 { return max(128<<20, 4*l.bodyBytes()) }
