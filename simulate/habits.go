package simulate

import (
	"math"
	"math/rand/v2"
	"time"
)

// Week is 7 days.
const Week = 7 * Day

// A Habit is one way of working that a healthy agent may have.
type Habit struct {
	Name string
	// Weeks is how long it takes to show: a first week, and a steady one in which any job of it has run before.
	Weeks int
	// PreviewsAll says that half of its writes are dry runs by design, so that it needs a steady band of its own.
	PreviewsAll bool
	shape       func(h *Habits, d dice)
}

// Draw returns the habits of one agent that works in this way. No two draws are quite alike.
func (habit Habit) Draw(writesPerHour float64, random *rand.Rand) Habits {
	h, d := Careful(writesPerHour), dice{random}
	h.DryRunsExploring, h.DryRunsSteady = d.between(0.38, 0.52), d.between(0.02, 0.08)
	h.Deletes, h.Declares = d.between(0.02, 0.15), random.IntN(2) == 0
	habit.shape(&h, d)
	return h
}

// HealthyHabits returns the ways of working over which false alarms are measured.
func HealthyHabits() []Habit {
	return []Habit{
		{Name: "bursty sessions", Weeks: 2, shape: func(*Habits, dice) {}},
		{Name: "even sessions", Weeks: 2, shape: func(h *Habits, _ dice) { h.Even = true }},
		{
			Name: "repeats its last choice", Weeks: 2, shape: func(h *Habits, d dice) {
				h.Clumping = d.between(0.3, 0.8)
			},
		},
		{Name: "whole sessions previewed", Weeks: 2, shape: func(h *Habits, d dice) {
			h.Clumping, h.SessionSize = 1, d.between(3, 25)
		}},
		{
			Name: "previews in spells", Weeks: 2, shape: func(h *Habits, d dice) {
				h.Spell = d.span(5*time.Minute, time.Hour)
			},
		},
		{Name: "moody by the hour", Weeks: 2, shape: func(h *Habits, d dice) { h.Mood = d.between(0.1, 0.5) }},
		{Name: "office hours, Monday rush", Weeks: 2, shape: func(h *Habits, _ dice) { h.OfficeHours = true }},
		{Name: "nightly job, previews first", Weeks: 2, shape: func(h *Habits, d dice) {
			h.schedule(d, Job{Every: Day, Previews: SampleFirst}, d.oneOf(1, 1, 0.9, 0.5))
		}},
		{Name: "plan, then apply", Weeks: 2, PreviewsAll: true, shape: func(h *Habits, d dice) {
			every := time.Duration(d.oneOf(1, 4, 12, 24)) * time.Hour
			h.schedule(d, Job{Every: every, Previews: PlanThenApply, Pause: d.span(time.Minute, time.Hour)}, 1)
		}},
		{Name: "previews each write", Weeks: 2, PreviewsAll: true, shape: func(h *Habits, d dice) {
			h.schedule(d, Job{Every: 6 * time.Hour, Previews: PreviewEach}, 1)
		}},
		{Name: "nightly clean-up", Weeks: 2, shape: func(h *Habits, d dice) { h.cleanUp(d, Day, 2) }},
		{Name: "weekly clean-up", Weeks: 3, shape: func(h *Habits, d dice) { h.cleanUp(d, Week, 8) }},
		{Name: "monthly clean-up", Weeks: 6, shape: func(h *Habits, d dice) { h.cleanUp(d, 30*Day, 20) }},
		{Name: "hourly poller", Weeks: 2, shape: func(h *Habits, d dice) {
			h.PollsEvery = time.Hour
			h.schedule(d, Job{Every: time.Hour, Previews: SampleFirst}, 1)
		}},
		{Name: "a third of it deletes", Weeks: 2, shape: func(h *Habits, d dice) { h.Deletes = d.between(0.2, 0.4) }},
		{Name: "polls until it exists", Weeks: 2, shape: func(h *Habits, d dice) { h.Awaits = d.between(0.05, 0.6) }},
		{Name: "looks before it creates", Weeks: 2, shape: func(h *Habits, d dice) {
			h.LooksFirst, h.ReadsPerWrite = 1, d.between(0.02, 1)
		}},
		{Name: "rereads after a conflict", Weeks: 2, shape: func(h *Habits, d dice) {
			h.Conflicts, h.ReadsPerWrite = d.between(0.1, 0.8), d.between(0.1, 2)
		}},
		{Name: "throttled, waits as told", Weeks: 2, shape: func(h *Habits, d dice) {
			h.RateLimits, h.RetryAfter = d.between(0.03, 0.4), time.Duration(d.oneOf(2, 5, 10, 20))*time.Second
		}},
		{
			Name: "confirms on another route", Weeks: 2, shape: func(h *Habits, _ dice) {
				h.ConfirmsVia = "/v1/confirmations"
			},
		},
	}
}

// schedule moves a share of the agent's writes out of its sessions and into a job.
func (h *Habits) schedule(d dice, job Job, share float64) {
	job.Size, job.Spread = h.WritesPerHour*share*job.Every.Hours(), d.between(0.1, 0.4)
	if job.Previews == PlanThenApply || job.Previews == PreviewEach {
		job.Size /= 2
	}
	job.After, job.Jitter = d.span(time.Minute, job.Every), min(job.Every/8, d.span(time.Minute, time.Hour))
	job.Pace = min(d.span(time.Second/2, 30*time.Second), time.Duration(float64(3*time.Hour)/job.Size))
	h.Jobs, h.WritesPerHour = append(h.Jobs, job), h.WritesPerHour*(1-share)
}

// cleanUp adds a bulk deletion, of about as many operations as the agent makes writes in some hours.
func (h *Habits) cleanUp(d dice, every time.Duration, hours float64) {
	size := max(30, min(3000, h.WritesPerHour*hours))
	h.Jobs = append(h.Jobs, Job{
		Every: every, After: d.span(time.Hour, min(every, Week)), Jitter: d.span(time.Minute, time.Hour),
		Size: size, Spread: d.between(0.05, 0.25), Pace: d.span(time.Second/2, 5*time.Second),
		Previews: SampleFirst, Deletes: true,
	})
}

// dice draw the details of a habit.
type dice struct{ *rand.Rand }

// between draws evenly on a logarithmic scale.
func (d dice) between(low, high float64) float64 { return low * math.Pow(high/low, d.Float64()) }

func (d dice) span(low, high time.Duration) time.Duration {
	drawn := time.Duration(d.between(float64(low), float64(high)))
	if low >= time.Minute {
		return drawn.Round(time.Minute)
	}
	return drawn
}

func (d dice) oneOf(values ...float64) float64 { return values[d.IntN(len(values))] }
