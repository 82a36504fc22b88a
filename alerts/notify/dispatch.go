package notify

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/agentvitals/agentvitals/internal/panics"
)

// grace lets an attempt in flight at shutdown finish and be recorded, so that a restart does not repeat it.
const grace = 5 * time.Second

// run sends what is due until ctx ends.
func (q *queue) run(ctx context.Context) error {
	work, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer abort()
	running, ctx := panics.NewGroup(ctx)
	for ctx.Err() == nil {
		jobs, pause := q.due(time.Now())
		for _, job := range jobs {
			running.Go(func() error { job(work); return nil })
		}
		select {
		case <-q.wakeup:
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
	defer time.AfterFunc(grace, abort).Stop()
	defer q.client.CloseIdleConnections()
	return running.Wait()
}

// job is the next thing to do for one receiver.
type job func(context.Context)

// due returns the jobs that can start now, and how soon to look again. Their lanes are busy until they are done.
func (q *queue) due(now time.Time) (jobs []job, pause time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	waiting, deadline := q.byReceiver(), q.Now().Add(-time.Duration(q.config.GiveUpAfter))
	paused := q.paused.Load()
	// A reload may have moved a message here while its old lane is still at work on it.
	idle := func(receiver string) bool {
		claimed := func(m *message) bool { return q.claimed[m.ID] }
		return !q.lane(receiver).busy && !slices.ContainsFunc(waiting[receiver], claimed)
	}
	start := func(receiver string, messages []*message, do job) {
		jobs = append(jobs, q.claim(receiver, messages, do))
	}

	// A removed receiver's messages wait as long as any, in case it is put back.
	expired := giveUp(waiting[removed], deadline, minFailures, "its receiver is no longer configured")
	if expired != nil && !paused && idle(removed) {
		start(removed, expired, func(ctx context.Context) { q.record(ctx, expired...) })
	}
	for _, p := range q.planners() {
		name, resendEvery := p.to.Name, p.to.traits().resendEvery
		if !idle(name) {
			continue
		}
		l, pending := q.lane(name), waiting[name]
		if expired := giveUp(pending, deadline, l.failures, l.problem); expired != nil && !paused {
			start(name, expired, func(ctx context.Context) { q.record(ctx, expired...) })
		} else if resendEvery > 0 && len(q.open) > 0 && !now.Before(l.resendAt) && !now.Before(l.heldUntil) {
			l.resendAt = now.Add(resendEvery)
			open := slices.Collect(maps.Values(q.open))
			start(name, nil, func(ctx context.Context) { q.resend(ctx, p, open, pending) })
		} else if m := next(pending, p.now); m != nil && !paused && l.ready(now) {
			start(name, []*message{m}, func(ctx context.Context) { q.attempt(ctx, p.to.Receiver, m) })
		}
	}
	if len(q.pending) == 0 {
		return jobs, 5 * q.Second
	}
	return jobs, q.Second / 4
}

// claim keeps a lane and some messages for a job, and returns it with their release added. The caller holds q.mu.
func (q *queue) claim(receiver string, messages []*message, do job) job {
	l := q.lane(receiver)
	l.busy = true
	for _, m := range messages {
		q.claimed[m.ID] = true
	}
	release := func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		l.busy = false
		for _, m := range messages {
			delete(q.claimed, m.ID)
		}
		q.wakeup.Ring()
	}
	return func(ctx context.Context) {
		defer release()
		do(ctx)
	}
}

// attempt sends a message unless a silence has come between, and stores how that went.
func (q *queue) attempt(ctx context.Context, to Receiver, m *message) {
	silences := q.silences(ctx)
	if silences != nil && slices.ContainsFunc(m.notifications(), silences.withhold) {
		q.persist(ctx, func() error { return q.withdraw(ctx, m.finished(Silenced, m.Error), m, silences) })
		return
	}
	result := q.send(ctx, to, m)
	switch after := m.after(result, q.Now()); {
	case ctx.Err() != nil:
	case result.refused && q.mustReplan(after):
		q.persist(ctx, func() error { return q.withdraw(ctx, after.finished(Failed, after.Error), after, silences) })
	default:
		q.record(ctx, after)
	}
}

func (q *queue) silences(ctx context.Context) Silences {
	if q.Silences == nil {
		return nil
	}
	return q.Silences(ctx)
}

// withhold lets a resolution through, or what a receiver holds open would stay so for good.
func (covers Silences) withhold(n Notification) bool {
	return covers != nil && n.Kind != Resolved && covers(n.Subject, n.Rule)
}

// send makes one attempt, and counts, logs and paces by its outcome.
func (q *queue) send(ctx context.Context, to Receiver, m *message) outcome {
	result := to.protocol().send(ctx, q.client, to, m)
	q.meters.attempted(to.Name, result)
	q.mu.Lock()
	defer q.mu.Unlock()
	l := q.lane(to.Name)
	// Only changes are logged, or a dead receiver would fill the log.
	if result.problem != "" && result.problem != l.problem {
		q.Log.Warn("a receiver did not take a message", "receiver", to.Name, "error", result.problem)
	} else if result.problem == "" && l.problem != "" {
		q.Log.Info("a receiver takes messages again", "receiver", to.Name)
	}
	if result.shortfall != "" {
		q.Log.Warn("a message did not reach every recipient", "receiver", to.Name, "error", result.shortfall)
	}
	l.pace(result, time.Duration(to.traits().spacing.Seconds()*float64(q.Second)), time.Now())
	return result
}

// record stores messages' next versions.
func (q *queue) record(ctx context.Context, versions ...*message) {
	q.persist(ctx, func() error {
		q.writing.Lock()
		defer q.writing.Unlock()
		return q.write(ctx, versions)
	})
}

// persist repeats a change until the database takes it. Until then the job's lane
// sends nothing, or a restart could send a message again after later ones.
func (q *queue) persist(ctx context.Context, change func() error) {
	warn := func(err error, _ time.Duration) { q.Log.Warn("the outbox waits for the database", "error", err) }
	_, _ = backoff.Retry(ctx, func() (struct{}, error) { return struct{}{}, change() }, // fails only at shutdown
		backoff.WithBackOff(backoff.NewConstantBackOff(2*q.Second)), backoff.WithMaxElapsedTime(0),
		backoff.WithNotify(warn))
}
