package metrics_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/agentvitals/agentvitals/metrics"
)

func TestEveryCountIsDeclaredInFull(t *testing.T) {
	for _, c := range metrics.AllCounts() {
		parsed, err := metrics.ParseCount(c.String())
		if err != nil || parsed != c || c.Title() == "" || !strings.HasSuffix(c.Help(), ".") {
			t.Errorf("count %d: %q, %q, %q (%v)", c, c, c.Title(), c.Help(), err)
		}
	}
}

func TestNumbersInJSON(t *testing.T) {
	n := metrics.Numbers{
		Counts:     metrics.Counts{metrics.Requests: 1 << 60, metrics.FailedExpired: 2},
		NotVisible: metrics.FieldBodyHash,
	}
	object, err := json.Marshal(n)
	if err != nil {
		t.Fatal(err)
	}
	for _, member := range []string{
		`"requests":1152921504606846976,`, `"duplicate_writes":0,`, `"failure_reasons":{"expired":2}`,
		`"not_visible":["body_hash"]`, `"not_visible_counts":["duplicate_writes","duplicate_creations"]`,
	} {
		if !strings.Contains(string(object), member) {
			t.Errorf("%s lacks %s", object, member)
		}
	}
	var read metrics.Numbers
	if err := json.Unmarshal(object, &read); err != nil || read != n {
		t.Errorf("read back %v (%v)", read, err)
	}
}
