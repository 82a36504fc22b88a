package simulate

import (
	"math"
	"net/http"
	"time"
)

// Job is a batch of operations that an agent runs on a schedule.
type Job struct {
	// Its first run is due After the agent starts, and the others Every so long. Each is up to Jitter late.
	Every, After, Jitter time.Duration
	// Size is the mean number of operations in a run, and Spread the deviation of its logarithm.
	Size, Spread float64
	// Pace is the mean time between operations. It is quickened if a run would take over a quarter of Every.
	Pace     time.Duration
	Previews Previews
	// Pause is the mean wait between the dry runs and the real writes, as for an approval.
	Pause time.Duration
	// Deletes makes each operation a deletion, and not a change.
	Deletes bool
}

// Previews says which of a job's operations are dry runs.
type Previews int

// The ways in which a job previews its work.
const (
	NoPreviews Previews = iota
	// SampleFirst starts with dry runs, as many as make the agent's share for its age.
	SampleFirst
	// PlanThenApply previews every operation, and then applies them all.
	PlanThenApply
	// PreviewEach previews an operation just before it applies it.
	PreviewEach
)

// playJob plays the operations of a job that fall in one minute.
func (a *actor) playJob(n int, job Job, minute time.Time) {
	first := a.Since.Truncate(time.Minute).Add(job.After)
	if minute.Before(first) {
		return
	}
	run := int(minute.Sub(first) / job.Every)
	stream := jobStream + n<<44 + run<<24
	a.reseed(stream)
	start := first.Add(time.Duration(run)*job.Every + time.Duration(a.random.Float64()*float64(job.Jitter)))
	size := max(1, int(job.Size*a.factor(job.Spread)))
	pace := min(time.Duration(float64(job.Pace)*a.factor(0.3)), job.Every/4/time.Duration(size))
	pause := min(time.Duration(float64(job.Pause)*a.factor(0.5)), job.Every/4)

	planned := 0
	switch job.Previews {
	case SampleFirst:
		var h Habits
		share := a.habitsAt(start, &h)
		// what is there to remove does not depend on it
		if planned = int(math.Round(float64(size) * share)); job.Deletes {
			planned = int(math.Round(float64(size) * share / (1 - share)))
		} else {
			size -= planned
		}
	case PlanThenApply:
		planned = size
	}
	// steps plays those of n evenly paced operations that begin in the minute.
	steps := func(start time.Time, n int, play func()) {
		for i := max(0, int((minute.Sub(start)+pace-1)/pace)); i < n; i++ {
			if a.now = start.Add(time.Duration(i) * pace); !a.now.Before(minute.Add(time.Minute)) {
				return
			}
			a.outage, a.trace = false, ""
			play()
		}
	}
	a.reseed(stream + 1 + int(minute.Sub(first)%job.Every/time.Minute))
	steps(start, planned, func() { a.jobStep(job, true) })
	steps(start.Add(time.Duration(planned)*pace+pause), size, func() {
		if job.Previews == PreviewEach {
			a.jobStep(job, true)
		}
		a.jobStep(job, false)
	})
}

// jobStep keeps to the service's last collection, as a job does one kind of thing.
func (a *actor) jobStep(job Job, dryRun bool) {
	collection := a.Service.Collections[len(a.Service.Collections)-1]
	if job.Deletes {
		a.delete(collection, dryRun)
	} else {
		a.write(a.onItem(http.MethodPatch, collection, ""), dryRun, http.StatusOK)
	}
}
