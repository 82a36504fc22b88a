package pace

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

// waits offers work again as soon as it is done, and returns how long each round waited.
func waits(t *testing.T, p *Pace, rounds int) (all []time.Duration) {
	for range rounds {
		began := time.Now()
		p.Offer()
		p.Wait(t.Context(), time.Hour)
		p.Worked(ordinaryRound)
		all = append(all, time.Since(began))
	}
	return all
}

func TestWorkIsPromptUntilItKeepsComing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := New(time.Minute)
		want := func(when string, got []time.Duration, want ...time.Duration) {
			if !slices.Equal(got, want) {
				t.Errorf("%s: rounds waited %v, not %v", when, got, want)
			}
		}
		want("at first", waits(t, p, promptRounds), make([]time.Duration, promptRounds)...)
		want("as it keeps coming", waits(t, p, 2), time.Minute, time.Minute)

		time.AfterFunc(time.Second, p.Hurry)
		want("in a hurry, and after it", waits(t, p, 2), time.Second, time.Minute)

		<-time.After(2 * time.Minute)
		want("after a rest", waits(t, p, 3), 0, 0, time.Minute)

		<-time.After(time.Hour)
		p.Worked(promptRounds * ordinaryRound)
		want("after a long round", waits(t, p, 1), time.Minute)
	})
}

func TestWithNoOfferItPolls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, began := New(time.Minute), time.Now()
		for range 2 * promptRounds {
			p.Wait(t.Context(), time.Second)
		}
		if took := time.Since(began); took != 2*promptRounds*time.Second {
			t.Errorf("rounds that found nothing took %s", took)
		}
	})
}
