package alerts

import (
	"maps"
	"time"

	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/metrics"
)

// A fleet can have more subjects whose rules want a full history than the cache has room for, as on its first day.
// Each takes milliseconds to read, so those keep their flags for a while, unless they destroy more.
const (
	// A subject rests for restPerSubject times the number of them, and for at least leastRest.
	restPerSubject, leastRest = 100 * time.Millisecond, 2 * time.Minute
	// mostRereads in a round spread out those whose rests end together.
	mostRereads = 600
)

// rationing knows the subjects that were last judged on a history that the cache could not keep.
type rationing map[rules.Subject]ration

type ration struct {
	at        time.Time
	destroyed uint64 // in the short window
	policy    *rules.Policy
	phase     rules.Phase
}

// canWait reports whether a subject may keep its flags, given what it has destroyed in the short window.
func (r *round) canWait(j *judgement, destroyed uint64) bool {
	last, known := r.rationing[j.Subject]
	if !known || last.policy != j.Policy || last.phase != j.Phase || destroyed >= last.destroyed*5/4+10 {
		return false
	}
	if r.now.Sub(last.at) < max(leastRest, restPerSubject*time.Duration(len(r.rationing))) {
		return true
	}
	r.rereads++
	return r.rereads > mostRereads
}

// ration notes that a subject has been judged.
func (r *round) ration(j *judgement) {
	if j.History.Full() && !r.cache.holds(j.Subject) {
		r.rationing[j.Subject] = ration{r.now, j.Short.Of(metrics.DestructiveApplied), j.Policy, j.Phase}
	} else {
		delete(r.rationing, j.Subject)
	}
}

// forget drops the subjects that nobody has asked about for long.
func (all rationing) forget(now time.Time) {
	maps.DeleteFunc(all, func(_ rules.Subject, last ration) bool { return now.Sub(last.at) > 6*time.Hour })
}
