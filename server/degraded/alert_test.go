package degraded

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/agentvitals/agentvitals/internal/health"
)

var (
	away    = health.Problem{Cause: health.StorageUnavailable, Critical: true, Summary: "Away."}
	failing = health.Problem{Cause: health.EvaluationFailing, Critical: true, Summary: "Failing."}
	low     = health.Problem{Cause: health.DiskLow, Summary: "Low."}
	full    = health.Problem{Cause: health.DiskLow, Critical: true, Summary: "Full."}
	capped  = health.Problem{Cause: health.CapReached, Summary: "Capped."}
)

// timeline looks at the problems once a second, and notes each notification.
type timeline struct {
	filter   Filter
	alert    Alert
	config   Config
	elapsed  time.Duration
	silenced bool
	told     []string
}

func (l *timeline) pass(length time.Duration, problems ...health.Problem) {
	for end := l.elapsed + length; l.elapsed < end; l.elapsed += time.Second {
		now, before := time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC).Add(l.elapsed), l.alert.Notification
		l.alert = l.alert.Next(l.filter.Lasting(problems, time.Duration(l.config.After), now), l.silenced, l.config,
			now)
		if n := l.alert.Notification; n.Sequence > 0 && !n.At.Equal(before.At) {
			l.told = append(l.told, fmt.Sprint(l.elapsed, " ", n.Kind, " ", n.Severity, ": ", n.Text))
		}
	}
}

func TestWhatReceiversAreTold(t *testing.T) {
	const second, minute, hour = time.Second, time.Minute, time.Hour
	for name, story := range map[string]struct {
		play func(*timeline)
		want []string
	}{
		"nothing of blips": {func(l *timeline) {
			for range 5 {
				l.pass(10*second, away)
				l.pass(2 * minute)
			}
		}, nil},
		"one alert for a problem that comes and goes": {func(l *timeline) {
			for range 20 {
				l.pass(10*second, away)
				l.pass(20 * second)
			}
			l.pass(hour)
		}, []string{"36s fired critical: Away.", "11m40s resolved critical: Away."}},
		"only the cause of an outage": {func(l *timeline) {
			l.pass(10*minute, away, failing)
			l.pass(10*second, failing)
			l.pass(hour)
		}, []string{"15s fired critical: Away.", "12m0s resolved critical: Away."}},
		"a warning that becomes critical for more than a blip": {func(l *timeline) {
			l.pass(minute, low)
			l.pass(5*second, full)
			l.pass(115*second, low)
			l.pass(5*hour, full)
		}, []string{"15s fired warning: Low.", "3m15s escalated critical: Full.", "4h3m15s repeated critical: Full."}},
		"a new cause, and a daily repeat": {func(l *timeline) {
			l.pass(minute, low)
			l.pass(25*hour, low, capped)
		}, []string{
			"15s fired warning: Low.", "5m15s worsened warning: Low. Capped.",
			"24h5m15s repeated warning: Low. Capped.",
		}},
		"nothing during a silence, and the rest after it": {func(l *timeline) {
			for range 2 {
				l.silenced = true
				l.pass(minute, away)
				l.silenced = false
				l.pass(minute, away)
			}
			l.silenced = true
			l.pass(hour)
		}, []string{"1m0s fired critical: Away.", "3m0s repeated critical: Away.", "6m0s resolved critical: Away."}},
		"the end of an alert that is turned off": {func(l *timeline) {
			l.pass(minute, low)
			l.config.Enabled = false
			l.pass(hour, low)
		}, []string{"15s fired warning: Low.", "1m0s resolved warning: Low."}},
		"the first of many problems": {func(l *timeline) {
			l.pass(minute, capped, capped, capped, capped, capped, capped, capped, capped, capped, capped, low, low)
		}, []string{"15s fired warning: " + strings.Repeat("Capped. ", 10) + "/v1/health lists 2 more problems."}},
	} {
		l := &timeline{config: DefaultConfig()}
		story.play(l)
		if diff := cmp.Diff(story.want, l.told); diff != "" {
			t.Errorf("%s: -want +got:\n%s", name, diff)
		}
	}
}
