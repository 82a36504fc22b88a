package rules

import (
	"reflect"
	"testing"

	"github.com/agentvitals/agentvitals/metrics"
)

func TestEachRuleIsFullyDeclared(t *testing.T) {
	policy, ranks := DefaultPolicy(), map[int]Name{}
	for field, value := range reflect.ValueOf(&policy.Rules).Elem().Fields() {
		c := value.Addr().Interface().(checker)
		d := c.describe()
		if key := string(d.Name); field.Tag.Get("yaml") != key || field.Tag.Get("json") != key {
			t.Errorf("%s is in Set as %s", d.Name, field.Tag)
		}
		if d.Title == "" || d.About == 0 || d.Runbook.Meaning == "" || len(d.Runbook.Steps) == 0 ||
			d.Runbook.IfExpected == "" ||
			c.conditions(&policy) == (Conditions{}) {
			t.Errorf("%s lacks a title, a kind of subject, its runbook entry or its conditions", d.Name)
		}
		if ranks[d.Rank] != "" {
			t.Errorf("%s has the rank of %s", d.Name, ranks[d.Rank])
		}
		ranks[d.Rank] = d.Name
	}
}

func TestACountThatNoRuleDeclaredIsNotReadAsZero(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Error("it was")
		}
	}()
	historyOf(agent().at(0, some(5, 5)).own, []metrics.Count{metrics.Writes}).
		Sum(metrics.DryRuns, metrics.Window(now, hour))
}

func TestAHistoryThatIsRewoundAndFilledAgainIsTheSame(t *testing.T) {
	samples := agent().atWork(5*hour, 0, 25).applies(hour, projects, 7).own
	want, got := historyOf(samples, CountsRead(AboutAgent)), historyOf(samples, CountsRead(AboutAgent))
	from := now.Add(-2 * hour).Truncate(hour)
	got.Rewind(from)
	if all := metrics.Window(now, day); got.Sum(metrics.Writes, all) >= want.Sum(metrics.Writes, all) {
		t.Fatal("nothing was dropped")
	}
	for m := minuteOf(from); m <= minuteOf(now); m++ {
		if sample := samples[m.time()]; sample != nil {
			got.Add(sample)
		}
	}
	if !reflect.DeepEqual(got, want) {
		t.Error("they differ")
	}
}
