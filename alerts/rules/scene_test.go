package rules

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/internal/strictyaml"
	"github.com/agentvitals/agentvitals/metrics"
)

type counts = metrics.Counts

const hour = time.Hour

// now is the last second of a minute.
var now = time.Date(2026, 3, 10, 12, 0, 59, 0, time.UTC)

// A scene is a subject's past, by default that of a steady agent on an old service whose log shows everything.
type scene struct {
	own, service map[time.Time]*metrics.Sample
	changes      []func(*Observation)
	config       string
}

func agent() *scene {
	s := &scene{own: map[time.Time]*metrics.Sample{}, service: map[time.Time]*metrics.Sample{}}
	sampleAt(s.service, 3*day).Counts = counts{
		metrics.Requests: 1, metrics.DryRuns: 1, metrics.TokensIssued: 1, metrics.Confirmations: 1,
	}
	return s
}

// service returns a scene whose subject is a service, which has what is added to the scene.
func service() *scene {
	s := &scene{own: map[time.Time]*metrics.Sample{}}
	s.service = s.own
	return s.with(func(o *Observation) { o.AgentID = "" })
}

func sampleAt(samples map[time.Time]*metrics.Sample, ago time.Duration) *metrics.Sample {
	start := now.Add(-ago).Truncate(time.Minute)
	if samples[start] == nil {
		samples[start] = &metrics.Sample{Start: start}
	}
	return samples[start]
}

// at adds counts to one minute. Requests and writes need not be given where other counts imply them.
func (s *scene) at(ago time.Duration, c counts, portions ...metrics.Portion) *scene {
	c[metrics.DestructiveWrites] = max(c[metrics.DestructiveWrites], c[metrics.DestructiveApplied])
	c[metrics.Writes] = max(c[metrics.Writes], c[metrics.DestructiveWrites], c[metrics.DryRuns])
	c[metrics.Requests] = max(slices.Max(c[:]), 1)
	sample := sampleAt(s.own, ago)
	sample.Counts.Add(&c)
	sample.Portions = append(sample.Portions, portions...)
	return s
}

// every adds the same counts at each step from some time ago up to, but not including, another.
func (s *scene) every(step, from, to time.Duration, c counts) *scene {
	for ago := from; ago > to; ago -= step {
		s.at(ago, c)
	}
	return s
}

// writes spreads some writes over the last 23 hours, five at a time, with their dry runs evenly among them.
func (s *scene) writes(n, dryRuns int) *scene {
	for i := 0; i < n; i += 5 {
		size := min(5, n-i)
		c := counts{metrics.Writes: uint64(size), metrics.DryRuns: uint64((i+size)*dryRuns/n - i*dryRuns/n)}
		s.at(23*hour/time.Duration(n)*time.Duration(n-i), c)
	}
	return s
}

// applies adds destructive writes of one operation to one minute.
func (s *scene) applies(ago time.Duration, operation string, n uint32) *scene {
	return s.at(ago, counts{metrics.DestructiveApplied: uint64(n)},
		metrics.Portion{Count: metrics.DestructiveApplied, Name: operation, N: n})
}

// outage makes some of the service's ten agents fail in each minute of some time.
func (s *scene) outage(from, to time.Duration, failing uint32) *scene {
	for ago := from; ago >= to; ago -= time.Minute {
		sample := sampleAt(s.service, ago)
		sample.Counts.Add(&counts{metrics.Requests: 100, metrics.ServerErrors: 10 * uint64(failing)})
		sample.Failures = metrics.Failures{
			Agents: 10, Failing: failing, Names: strings.Split("abcdefghij"[:failing], ""),
		}
	}
	return s
}

func (s *scene) with(change func(*Observation)) *scene {
	s.changes = append(s.changes, change)
	return s
}

func (s *scene) aged(age time.Duration) *scene {
	return s.with(func(o *Observation) { o.FirstRequest, o.FirstWrite = now.Add(-age), now.Add(-age) })
}

func (s *scene) hiding(fields metrics.Fields) *scene {
	return s.with(func(o *Observation) { o.Hidden = fields })
}

func (s *scene) working() *scene { return s.with(func(o *Observation) { o.Working = true }) }

func (s *scene) under(config string) *scene {
	s.config = config
	return s
}

func historyOf(samples map[time.Time]*metrics.Sample, counts []metrics.Count) *History {
	h := NewHistory(counts, true)
	for _, start := range slices.SortedFunc(maps.Keys(samples), time.Time.Compare) {
		h.Add(samples[start])
	}
	return h
}

type flag struct {
	rule Name
	Result
	Explanation
}

// flags judges the scene by each rule, with none of its subject's counts but those that the rule declares.
func (s *scene) flags(t *testing.T) (flags []flag) {
	t.Helper()
	policy := DefaultPolicy()
	if err := strictyaml.Unmarshal("test", []byte(s.config), &policy); err != nil {
		t.Fatal(err)
	}
	for _, rule := range policy.Rules.List() {
		o := &Observation{
			Subject: Subject{AgentKey: metrics.AgentKey{Service: "api", AgentID: "bot"}}, Policy: &policy,
			FirstRequest: now.Add(-40 * day), FirstWrite: now.Add(-40 * day), FirstApplied: map[string]time.Time{},
			History: historyOf(s.own, append(rule.Reads, metrics.Requests)),
			Service: &Service{
				Policy: &policy, FirstRequest: now.Add(-50 * day), Flagged: func(Name) []string { return nil },
				History: historyOf(s.service, CountsRead(AboutService)),
			},
		}
		o.Service.LastHeard = o.Service.History.LastActive(now)
		for _, change := range s.changes {
			change(o)
		}
		if o.Kind() == AboutService {
			o.Service.History = o.History
		}
		o.MoveTo(now, "")
		if result := rule.Judge(o); result.Severity != 0 {
			flags = append(flags, flag{rule.Name, result, result.Explain()})
		}
	}
	return flags
}

// wantFlags checks the flags of each scene, such as "critical dry_run_high, warning unsafe_retry".
func wantFlags(t *testing.T, want string, scenes map[string]*scene) {
	t.Helper()
	for name, s := range scenes {
		var got []string
		for _, f := range s.flags(t) {
			got = append(got, fmt.Sprint(f.Severity, " ", f.rule))
			if !strings.Contains(f.Fix, " must act") || f.Confidence == "" {
				t.Errorf("%s: %s does not say who must act, or how sure it is: %+v", name, f.rule, f.Explanation)
			}
		}
		if text := strings.Join(got, ", "); text != want {
			t.Errorf("%s: got %q, want %q", name, text, want)
		}
	}
}

type scenes = map[string]*scene

// wantText checks the words of a scene's first flag, and who must act on it.
func wantText(t *testing.T, s *scene, text, acts string) {
	t.Helper()
	flags := s.flags(t)
	if len(flags) == 0 {
		t.Fatalf("no flag for %q", text)
	}
	if f := flags[0]; f.Text != text || !strings.HasPrefix(f.Fix, acts) {
		t.Errorf("got  %s\nwant %s\nThe fix, for %s, is: %s", f.Text, text, acts, f.Fix)
	}
}

const maker, owner = "The agent's maker", "The API's owner"
