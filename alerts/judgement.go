package alerts

import (
	"github.com/agentvitals/agentvitals/metrics"
)

// A judgement is what each rule made of one subject.
type judgement struct {
	*view
	rulings  []ruling
	progress progress

	// These are about an agent.
	profile *Profile
	long    metrics.Counts // all its counts over the long window
}

// progress says how far a judgement has come. Unless it is done, its rules lack a history and its rulings mean nothing.
type progress uint8

const (
	done     progress = iota
	deferred          // it keeps its flags for now
	left              // for the next round
)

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

func (j *judgement) subjectFlags() (flags []SubjectFlag) {
	for _, flag := range j.flags() {
		flags = append(flags, SubjectFlag{j.Subject, flag})
	}
	return flags
}

func (j *judgement) earlierVersions() []*Profile {
	if j.profile == nil {
		return nil
	}
	return j.profile.EarlierVersions
}
