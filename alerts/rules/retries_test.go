package rules

import (
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/metrics"
)

func TestUnsafeRetry(t *testing.T) {
	unsafe := func(n, inferred uint64) *scene {
		return agent().at(0, counts{
			metrics.Writes: 2 * n, metrics.UnsafeRetries: n, metrics.PossibleUnsafeRetries: inferred,
		})
	}
	wantFlags(t, "", scenes{"keys are not logged": unsafe(1, 0).hiding(metrics.FieldIdempotencyKey)})
	wantFlags(t, "notice unsafe_retry", scenes{"only inferred": unsafe(4, 4)})
	wantFlags(t, "warning unsafe_retry", scenes{"one": unsafe(1, 0), "one of five is certain": unsafe(5, 4)})
	wantText(t, unsafe(4, 4), "4 requests in 24 h may have repeated a write whose outcome was not known, "+
		"without the first attempt's idempotency key", maker)
}

func TestRetryStorm(t *testing.T) {
	retried := func(requests, retries uint64, kinds ...metrics.Count) *scene {
		c := counts{metrics.Requests: requests, metrics.Retries: retries}
		for _, kind := range kinds {
			c[kind] = retries
		}
		return agent().at(0, c)
	}
	const patient, waited, errors = metrics.PatientRetries, metrics.WaitedRetries, metrics.ServerErrors
	wantFlags(t, "", scenes{"19 retries": retried(20, 19), "20%": retried(100, 20)})
	wantFlags(t, "notice retry_storm", scenes{
		"just over 20%":              retried(99, 20),
		"each waited as told":        retried(1000, 900, patient, waited),
		"four attempts at each 503":  retried(400, 300, patient, errors),
		"nine attempts in an outage": retried(900, 800, patient, errors).outage(20*time.Minute, 0, 10),
		"posts that may be new ones": retried(300, 290, metrics.PossibleRetries),
	})
	wantFlags(t, "warning retry_storm", scenes{"half": retried(200, 100)})
	wantFlags(t, "critical retry_storm", scenes{
		"over half":                retried(199, 100),
		"nine attempts at a 503":   retried(900, 800, patient, errors),
		"hammering through outage": retried(9000, 8990, patient, errors).outage(20*time.Minute, 0, 10),
	})
	wantText(t, retried(150, 140, errors), "140 of 150 requests in 1 h were retries (93.3%), over the limit of 50%",
		owner)
}
