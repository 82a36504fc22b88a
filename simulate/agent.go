package simulate

import "time"

// Day is 24 hours.
const Day = 24 * time.Hour

// Service is a made-up API, and what its log shows.
type Service struct {
	Name string
	// Collections are the paths of its resources, such as /v1/projects.
	Collections []string
	// Action is the write that follows a creation in a two-step job, such as "send".
	Action string
	// Refusal is the error code of a write that can never succeed.
	Refusal string
	// Tokens makes a DELETE take two steps: one that hands out a token, and one that presents it.
	Tokens bool
	// BodyHashes makes the log hold a digest of each body.
	BodyHashes bool
	// Tools makes it an MCP server, with a tool for each kind of request.
	Tools bool
	// Quotas makes its responses say how many requests are left.
	Quotas bool
	// Outages touch all of its agents at once.
	Outages []Outage
}

// Outage is a time in which a service answers a share of all requests with one status, such as 503 or 429.
type Outage struct {
	From, Until time.Time
	Share       float64
	Status      uint16
}

func (s *Service) outageAt(t time.Time) *Outage {
	for i := range s.Outages {
		if o := &s.Outages[i]; !t.Before(o.From) && t.Before(o.Until) {
			return o
		}
	}
	return nil
}

// Agent is a made-up caller of one service.
type Agent struct {
	Service   Service
	ID        string
	UserAgent string
	Principal string
	// Since is when it starts. Its first write comes in that minute.
	Since time.Time
	// Established makes it steady from the start, as if it were older than the log.
	Established bool
	Habits      Habits
	// Faults is empty for a healthy agent.
	Faults []Fault
}

// Healthy reports whether no fault was planted in the agent.
func (a *Agent) Healthy() bool { return len(a.Faults) == 0 }

// Habits are how an agent behaves. Shares are from 0 to 1.
type Habits struct {
	// WritesPerHour is the mean over a day, without retries.
	WritesPerHour float64
	ReadsPerWrite float64
	// Even keeps the rate at its mean in every hour. Work still comes in sessions.
	Even bool
	// OfficeHours keeps its sessions to nine hours of each weekday, with a rush on Monday morning.
	OfficeHours bool
	// SessionSize is the mean number of operations in a session. Zero means 5.
	SessionSize float64

	// The shares of writes that are dry runs while it explores and once it is
	// steady. It moves evenly from one to the other between the ages of 3.5 and 5.5 days.
	DryRunsExploring, DryRunsSteady float64
	// Clumping is the chance that an operation is a dry run or real because the
	// one before it in its session was. At 0 each is decided on its own.
	Clumping float64
	// Spell, unless zero, makes it choose between dry runs and real writes only once in that time.
	Spell time.Duration
	// Mood is the deviation of the logarithm of a factor, drawn for each hour, on its odds of a dry run.
	Mood float64

	Deletes  float64 // share of operations
	TwoSteps float64 // share of creations that an action follows, under one trace id
	Keys     float64 // share of real writes with an idempotency key

	// What it does with a token, as shares of those that it is handed.
	Abandons     float64 // never presents it
	PresentsLate float64 // presents it after it has expired
	Reuses       float64 // presents it again for another resource, which the API allows

	// Shares of attempts. One session in a hundred also meets an outage, in which a quarter fail.
	ServerErrors, RateLimits, Refusals float64

	// Attempts is how often it sends a request before it gives up.
	Attempts int
	// Declares makes it send a retry count.
	Declares bool
	// Hammers makes it retry any failure at once, in volleys of three, as two nested retry loops do.
	Hammers bool
	// Blind makes it resend a write with no key without reading the resource back.
	Blind bool

	Conduct

	// PollsEvery, unless zero, makes it read something that often, on top of its sessions.
	PollsEvery time.Duration
	// LoopEvery, unless zero, is the pace of an endless loop of DELETEs.
	LoopEvery time.Duration
	// Jobs run on a schedule, on top of its sessions.
	Jobs []Job
}

// Careful returns the habits of a healthy agent.
func Careful(writesPerHour float64) Habits {
	return Habits{
		WritesPerHour: writesPerHour, ReadsPerWrite: 2,
		DryRunsExploring: 0.45, DryRunsSteady: 0.05,
		Deletes: 0.08, Keys: 0.9,
		Abandons: 0.1, PresentsLate: 0.002,
		ServerErrors: 0.002, RateLimits: 0.005, Refusals: 0.015,
		Attempts: 4,
	}
}

// habitsAt returns the habits with the faults of that time, and the share of dry runs at that age.
func (a *Agent) habitsAt(t time.Time, h *Habits) (dryRuns float64) {
	*h = a.Habits
	for _, fault := range a.Faults {
		if fault.ActiveAt(t) {
			fault.change(h)
		}
	}
	settled := min(1, max(0, (t.Sub(a.Since).Hours()/24-3.5)/2))
	if a.Established {
		settled = 1
	}
	return h.DryRunsExploring + settled*(h.DryRunsSteady-h.DryRunsExploring)
}
