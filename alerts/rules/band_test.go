package rules

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/metrics"
)

func some(writes, dryRuns uint64) counts {
	return counts{metrics.Writes: writes, metrics.DryRuns: dryRuns}
}

// previewsFirst is a job that sends 40 dry runs and then real writes, ten a minute, from some time ago until now.
func (s *scene) previewsFirst(ago time.Duration) *scene {
	return s.every(time.Minute, ago, max(-1, ago-4*time.Minute), some(10, 10)).
		every(time.Minute, ago-4*time.Minute, max(-1, ago-50*time.Minute), some(10, 0))
}

func TestTheBandOfASteadyAgent(t *testing.T) {
	wantFlags(t, "", scenes{
		"19 writes":     agent().writes(19, 19),
		"at 10%":        agent().writes(100, 10),
		"a whole night": agent().previewsFirst(2 * hour),
		"basis all": agent().writes(100, 50).at(hour, counts{metrics.Requests: 900}).
			under("dry_run_basis: all"),
		"turned off":                        agent().writes(100, 40).under("rules: {dry_run_high: {enabled: false}}"),
		"dry runs not seen":                 agent().writes(100, 40).hiding(metrics.FieldDryRun),
		"back in the band after a bad week": agent().every(hour, 6*day, day+hour, some(10, 5)).writes(100, 5),
	})
	wantFlags(t, "notice dry_run_high", scenes{
		"just over":                 agent().writes(10000, 1001),
		"18 of 100":                 agent().writes(100, 18),
		"a job that has only begun": agent().previewsFirst(3 * time.Minute).working(),
		"a job that is half done":   agent().previewsFirst(12 * time.Minute).working(),
		"a plan, before approval":   agent().at(30*time.Minute, some(300, 300)),
		"a job within two minutes":  agent().writes(200, 10).at(time.Minute, some(70, 42)).working(),
		"one session of previews":   agent().every(hour, 20*hour, hour, some(10, 0)).at(5*time.Minute, some(60, 60)),
		"what it did last week too": agent().every(hour, 20*day, 0, some(20, 1)).
			every(time.Minute, 7*day, 7*day-hour, some(4, 2)).every(time.Minute, 14*day, 14*day-hour, some(4, 2)).
			every(time.Minute, hour, 0, some(4, 2)),
		"capped": agent().writes(100, 40).under("rules: {dry_run_high: {max_severity: notice}}"),
	})
	wantFlags(t, "warning dry_run_high", scenes{"22 of 100": agent().writes(100, 22)})
	wantFlags(t, "critical dry_run_high", scenes{
		"40 of 100": agent().writes(100, 40),
		"three in four, one by one": agent().every(hour, 21*hour, hour, some(15, 0)).
			every(4*time.Minute, 24*time.Minute, 0, some(1, 0)).
			every(4*time.Minute, 22*time.Minute, -1, some(3, 3)),
		"the same in one go":      agent().at(0, some(100, 40)),
		"a jump half an hour ago": agent().writes(2000, 100).every(3*time.Minute, 30*time.Minute, 0, some(6, 3)),
		"a busy agent's jump": agent().every(time.Minute, day, 30*time.Minute, some(20, 1)).
			every(time.Minute, 30*time.Minute, -1, some(20, 10)),
		"16% for a week":        agent().every(4*hour, 7*day, 0, some(19, 3)),
		"stuck for three hours": agent().writes(500, 25).every(2*time.Minute, 3*hour, 0, some(5, 5)),
		"basis destructive": agent().under("dry_run_basis: destructive").
			every(hour, 20*hour, 0, counts{
				metrics.Writes: 90, metrics.DestructiveDryRuns: 2, metrics.DestructiveWrites: 2,
			}),
	})
	wantText(t, agent().writes(10000, 1004),
		"10.04% of 10,000 writes in 24 h were dry runs; a steady agent stays at or under 10%", maker)
}

func TestTheBandOfAnExploringAgent(t *testing.T) {
	young := func() *scene { return agent().aged(23 * hour) }
	onANewService := func(o *Observation) { o.Service.FirstRequest = now.Add(-day) }
	neverSeen := young().writes(100, 0)
	clear(neverSeen.service)

	wantFlags(t, "", scenes{"at 30%": young().writes(100, 30), "at 60%": young().writes(100, 60)})
	wantFlags(t, "notice dry_run_low", scenes{
		"at 29%":                   young().writes(100, 29),
		"its first three sessions": agent().aged(2*hour).every(hour, 2*hour, -1, some(20, 0)),
		"last night's job, less its start": agent().aged(2*day).at(day-time.Minute, some(60, 8)).
			at(day-2*time.Minute, some(30, 0)),
		"while its first job runs":     agent().aged(time.Minute).at(0, some(100, 0)).working(),
		"on a service with no dry run": neverSeen,
	})
	wantFlags(t, "warning dry_run_low", scenes{
		"none of 100, in one go": agent().aged(0).at(0, some(100, 0)),
		"on a new service":       young().writes(100, 5).with(onANewService),
	})
	wantFlags(t, "critical dry_run_low", scenes{
		"5 of 100": young().writes(100, 5), "none all day": young().writes(200, 0),
	})
	wantFlags(t, "warning dry_run_high", scenes{"90 of 100, in one go": agent().aged(0).at(0, some(100, 90))})
	wantFlags(t, "notice dry_run_high", scenes{
		"the same while it runs": agent().aged(0).at(0, some(100, 90)).working(),
		"a first plan":           agent().aged(hour).at(hour-time.Minute, some(500, 500)),
	})
	wantText(t, young().writes(30, 1).with(onANewService),
		"3.3% of 30 writes in 24 h were dry runs; an exploring agent stays between "+
			"30% and 60% (if it is older than this log, mark it as established with `agentvitals phase --existing "+
			"steady`)",
		owner)
}

func TestAnAgentIsNotBlamedForTheShareOfItsLastPhase(t *testing.T) {
	wantFlags(t, "notice dry_run_high", scenes{
		"steady for an hour": agent().aged(7*day+hour).every(10*time.Minute, day, hour, some(6, 3)).
			every(10*time.Minute, hour, 0, some(20, 1)),
	})
}

// The score is only worth having if it means what a z means.
func TestTheScoreHasTheTailOfANormalDistribution(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, c := range []struct {
		bound
		n uint64
	}{{bound{above, 0.01}, 300}, {bound{above, 0.1}, 60}, {bound{below, 0.3}, 40}} {
		const trials, z = 20_000, 2
		beyond := 0.0
		for range trials {
			share := metrics.Fraction{Whole: c.n}
			for range c.n {
				if random.Float64() < c.limit {
					share.Part++
				}
			}
			if c.score(share) > z {
				beyond++
			}
		}
		if ratio := beyond / trials / (math.Erfc(z/math.Sqrt2) / 2); ratio < 0.4 || ratio > 1.6 {
			t.Errorf("%+v: the tail is %.2f times a normal one", c, ratio)
		}
	}
}
