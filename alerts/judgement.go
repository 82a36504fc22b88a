package alerts

import (
	"github.com/agentvitals/agentvitals/metrics"
)

// A judgement is what each rule made of one subject.
type judgement struct {
	*view
	rulings []ruling

	// These are about an agent.
	profile *Profile
	long    metrics.Counts // all its counts over the long window
}

func (j *judgement) judgeAll() {
	j.rulings = j.rulings[:0]
	for i := range j.rules {
		j.rulings = append(j.rulings, j.judge(i))
	}
}

// flags returns the flags, worst first.
func (j *judgement) flags() []Flag {
	flags := []Flag{}
	for i := range j.rulings {
		if j.rulings[i].Severity != 0 {
			flags = append(flags, j.rulings[i].flag())
		}
	}
	return worstFirst(flags)
}

func (j *judgement) earlierVersions() []*Profile {
	if j.profile == nil {
		return nil
	}
	return j.profile.EarlierVersions
}
