package simulate

import (
	"encoding/binary"
	"encoding/hex"
	"hash/fnv"
	"math"
	"math/rand/v2"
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

// actor plays one agent. It decides when the agent works; session.go says what it then does.
type actor struct {
	*Agent
	seed uint64
	out  *[]Request

	source rand.PCG
	random *rand.Rand

	hour     int     // of its life, counted from 1
	activity float64 // in that hour, relative to the mean

	// The minute being played.
	habits  Habits
	dryRuns float64 // share of operations

	// The session being played.
	now    time.Time
	outage bool
	trace  string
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
	age := int(minute.Sub(since) / time.Minute)
	if hour := age/60 + 1; hour != a.hour {
		a.reseed(-hour)
		timeOfDay := 2 * math.Pi * float64(uint64(hour)+a.seed%24) / 24
		a.hour = hour
		a.activity = (1 + dailySwing*math.Sin(timeOfDay)) * math.Exp(hourlySpread*a.random.NormFloat64()-hourlySpread*hourlySpread/2)
		if a.Habits.Even {
			a.activity = 1
		}
	}
	a.reseed(age)

	// A real operation can take two writes, while a dry run takes one.
	h := &a.habits
	share := a.habitsAt(minute, h)
	perReal := 1 + (1-h.Deletes)*creations*h.TwoSteps
	if a.Service.Tokens {
		perReal += h.Deletes * (1 - h.Abandons)
	}
	writesPerOperation := perReal / (1 - share + share*perReal)
	a.dryRuns = share * writesPerOperation

	a.now, a.outage, a.trace = minute, false, ""
	if age == 0 {
		a.wait(30 * time.Second)
		a.operate(a.chance(a.dryRuns))
	}
	if h.LoopEvery > 0 {
		a.deleteAll(minute, int(time.Minute/h.LoopEvery), h.LoopEvery)
	}
	if h.NightlyDeletes > 0 && minute.Hour() == 2 && minute.Minute() == 0 {
		n := h.NightlyDeletes
		if minute.Sub(since) < Day {
			n = n * 2 / 5
		}
		a.deleteAll(minute, n, time.Second)
	}
	sessions := a.activity * h.WritesPerHour / 60 / writesPerOperation / operationsPerSession
	for at := a.random.ExpFloat64() / sessions; at < 1; at += a.random.ExpFloat64() / sessions {
		a.session(minute.Add(time.Duration(at*float64(time.Minute))), h.ReadsPerWrite*writesPerOperation)
	}
	if h.Polls && age%10 == 0 {
		a.now, a.outage = minute, false
		a.read()
	}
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
