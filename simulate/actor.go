package simulate

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"hash/fnv"
	"math"
	"math/rand/v2"
	"net/http"
	"time"
)

const (
	// operationsPerSession is the mean of a geometric distribution.
	operationsPerSession = 5
	// A session begins no operation after lastOperation, so it is over by longestSession.
	lastOperation  = 7 * time.Minute
	longestSession = 15 * time.Minute

	// dailySwing is how far the rate moves above and below its mean in a day.
	dailySwing = 0.6
	// hourlySpread is the deviation of the logarithm of a factor drawn for each hour.
	hourlySpread = 0.6
)

// Each minute, hour, spell and run of a job has a random stream of its own. Minutes count up from 0 and hours down.
const spellStream, jobStream = 1 << 40, 1 << 50

// actor plays one agent. It decides when the agent works; session.go says what it then does.
type actor struct {
	*Agent
	seed uint64
	out  *[]Request

	source rand.PCG
	random *rand.Rand

	hour     int     // of its life, counted from 1
	activity float64 // in that hour, relative to the mean
	mood     float64 // the factor on its odds of a dry run in that hour

	// The minute being played.
	habits  Habits
	dryRuns float64 // share of operations

	// The session being played.
	now    time.Time
	outage bool
	trace  string
	// limitedUntil is when the API will serve an impatient agent again.
	limitedUntil time.Time
}

func newActor(seed uint64, agent *Agent, out *[]Request) *actor {
	name := fnv.New64a()
	name.Write(binary.BigEndian.AppendUint64([]byte(agent.Service.Name+"\x00"+agent.ID), seed))
	a := &actor{Agent: agent, seed: name.Sum64(), out: out}
	a.random = rand.New(&a.source)
	return a
}

// reseed makes what is drawn next depend on the agent and on n alone. Neighbouring
// seeds give related streams, so n is scattered first.
func (a *actor) reseed(n int) {
	a.source.Seed(a.seed, uint64(n)*0x9e3779b97f4a7c15)
	a.source.Seed(a.source.Uint64(), a.source.Uint64())
}

// begin plays to its end everything that the agent begins in a minute.
func (a *actor) begin(minute time.Time) {
	since := a.Since.Truncate(time.Minute)
	if minute.Before(since) {
		return
	}
	age, h := int(minute.Sub(since)/time.Minute), &a.habits
	if hour := age/60 + 1; hour != a.hour {
		a.beginHour(hour, since.Add(time.Duration(hour-1)*time.Hour))
	}
	share := a.habitsAt(minute, h)
	a.limitedUntil = time.Time{}
	for i, job := range h.Jobs {
		a.playJob(i, job, minute)
	}

	// A real operation can take two writes, while a dry run takes one.
	perReal := 1 + (1-h.Deletes)*creations*h.TwoSteps
	if a.Service.Tokens {
		perReal += h.Deletes * (1 - h.Abandons)
	}
	writesPerOperation := perReal / (1 - share + share*perReal)
	a.dryRuns = share * writesPerOperation
	if h.Mood > 0 {
		a.dryRuns = a.dryRuns * a.mood / (a.dryRuns*a.mood + 1 - a.dryRuns)
	}
	if h.Spell > 0 {
		a.reseed(spellStream + age/int(h.Spell/time.Minute))
		a.dryRuns = math.Floor(a.dryRuns + a.random.Float64())
	}

	a.reseed(age)
	a.now, a.outage, a.trace = minute, false, ""
	if age == 0 && h.WritesPerHour > 0 {
		a.wait(30 * time.Second)
		if h.ReadsManual {
			a.exchange(on(http.MethodGet, "/_capabilities"), http.StatusOK, "", 0)
		}
		a.operate(a.chance(a.dryRuns))
	}
	if h.LoopEvery > 0 {
		a.deleteAll(minute, int(time.Minute/h.LoopEvery), h.LoopEvery)
	}
	sessions := a.activity * h.WritesPerHour / 60 / writesPerOperation / h.sessionSize()
	for at := a.random.ExpFloat64() / sessions; at < 1; at += a.random.ExpFloat64() / sessions {
		a.session(minute.Add(time.Duration(at*float64(time.Minute))), h.ReadsPerWrite*writesPerOperation)
	}
	if h.PollsEvery > 0 && age%int(h.PollsEvery/time.Minute) == 0 {
		a.now, a.outage = minute, false
		a.read()
	}
}

// beginHour draws how busy the agent is in an hour of its life, and how fond of dry runs.
func (a *actor) beginHour(hour int, start time.Time) {
	a.reseed(-hour)
	a.hour = hour
	timeOfDay := 2 * math.Pi * float64(uint64(hour)+a.seed%24) / 24
	switch luck := a.factor(hourlySpread); {
	case a.Habits.Even:
		a.activity = 1
	case a.Habits.OfficeHours:
		a.activity = luck * officeActivity(start)
	default:
		a.activity = luck * (1 + dailySwing*math.Sin(timeOfDay))
	}
	a.mood = a.factor(a.Habits.Mood)
}

// officeActivity is 1 in the mean over a week.
func officeActivity(t time.Time) float64 {
	const rush, workedHours = 4, 5*9 + 3*3
	switch day, hour := t.Weekday(), t.Hour(); {
	case day == time.Saturday || day == time.Sunday || hour < 9 || hour >= 18:
		return 0
	case day == time.Monday && hour < 12:
		return rush * 168.0 / workedHours
	default:
		return 168.0 / workedHours
	}
}

func (h *Habits) sessionSize() float64 { return cmp.Or(h.SessionSize, operationsPerSession) }

// factor draws from a log-normal distribution whose mean is 1.
func (a *actor) factor(spread float64) float64 {
	return math.Exp(spread*a.random.NormFloat64() - spread*spread/2)
}

func (a *actor) chance(p float64) bool { return a.random.Float64() < p }

// wait moves the session's clock on by half to one and a half times d.
func (a *actor) wait(d time.Duration) {
	a.now = a.now.Add(time.Duration((0.5 + a.random.Float64()) * float64(d)))
}

// hex returns 16 random hexadecimal digits.
func (a *actor) hex() string {
	var raw [8]byte
	var text [16]byte
	binary.BigEndian.PutUint64(raw[:], a.random.Uint64())
	hex.Encode(text[:], raw[:])
	return string(text[:])
}
