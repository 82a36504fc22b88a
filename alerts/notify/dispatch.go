package notify

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
)

const (
	// retention is how long the outbox remembers a message.
	retention = 90 * 24 * time.Hour
	// grace lets an attempt in flight at shutdown finish and be recorded, so that a restart does not repeat it.
	grace = 5 * time.Second
)

// Run delivers until ctx ends, and then returns nil. It outlasts faults of the database.
func (o *Outbox) Run(ctx context.Context) error {
	work, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer abort()
	var running sync.WaitGroup
	running.Go(func() { o.maintain(ctx) })
	for tick := time.Tick(o.firstRetry / 4); ctx.Err() == nil; {
		for _, job := range o.due(time.Now()) {
			running.Go(func() { job(work) })
		}
		select {
		case <-o.wakeup:
		case <-tick:
		case <-ctx.Done():
		}
	}
	defer time.AfterFunc(grace, abort).Stop()
	running.Wait()
	o.client.CloseIdleConnections()
	return nil
}

// maintain keeps the queue in step with the table, and once an hour drops what is past retention.
func (o *Outbox) maintain(ctx context.Context) {
	var sweptAt time.Time
	for tick := time.Tick(5 * o.firstRetry); ; {
		o.writing.Lock()
		err := o.catchUp(ctx)
		o.writing.Unlock()
		if now := o.now(); err == nil && now.Sub(sweptAt) > time.Hour {
			sweptAt = now
			err = o.table.db.DropBefore(ctx, now.Add(-retention), "outbox")
		}
		if err != nil && ctx.Err() == nil {
			o.log.Warn("the outbox waits for the database", "error", err)
		}
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
	}
}

// removed is the lane of messages whose receiver is no longer configured. No receiver has this name.
const removed = ""

// queues sorts the pending messages by the name of their receiver. The caller holds o.mu.
func (o *Outbox) queues() map[string][]*message {
	all := newDestinations(o.config.Receivers, o.hashKey)
	queues := map[string][]*message{}
	for _, m := range o.pending {
		to, _ := all.find(m.address)
		queues[to.Name] = append(queues[to.Name], m)
	}
	return queues
}

// job is the next thing to do for one receiver.
type job func(context.Context)

// due returns the jobs that can start now, and marks their lanes busy until they are done.
func (o *Outbox) due(now time.Time) (jobs []job) {
	o.mu.Lock()
	defer o.mu.Unlock()
	queues, deadline := o.queues(), o.now().Add(-time.Duration(o.config.GiveUpAfter))
	// A reload may have moved a message here while its old lane is still at work on it.
	idle := func(receiver string) bool {
		return !o.lane(receiver).busy && !slices.ContainsFunc(queues[receiver], func(m *message) bool { return o.claimed[m.ID] })
	}
	// A removed receiver's messages wait as long as any, in case it is put back.
	if expired := giveUp(queues[removed], deadline, minFailures, "its receiver is no longer configured"); expired != nil && idle(removed) {
		jobs = append(jobs, o.claim(removed, expired, func(ctx context.Context) { o.record(ctx, expired...) }))
	}
	for _, p := range o.planners() {
		name := p.to.Name
		if !idle(name) {
			continue
		}
		l, queue := o.lane(name), queues[name]
		if expired := giveUp(queue, deadline, l.failures, l.problem); expired != nil {
			jobs = append(jobs, o.claim(name, expired, func(ctx context.Context) { o.record(ctx, expired...) }))
		} else if every := p.to.traits().resendEvery; every > 0 && len(o.open) > 0 && !now.Before(l.resendAt) && !now.Before(l.heldUntil) {
			l.resendAt = now.Add(every)
			open := slices.Collect(maps.Values(o.open))
			jobs = append(jobs, o.claim(name, nil, func(ctx context.Context) { o.resend(ctx, p, open, queue) }))
		} else if m := l.next(queue, now); m != nil {
			jobs = append(jobs, o.claim(name, []*message{m}, func(ctx context.Context) {
				if result := o.send(ctx, p.to.Receiver, m); ctx.Err() == nil {
					o.record(ctx, m.after(result, o.now()))
				}
			}))
		}
	}
	return jobs
}

// claim keeps a lane and some messages for a job, and returns it with their release added. The caller holds o.mu.
func (o *Outbox) claim(receiver string, messages []*message, do job) job {
	l := o.lane(receiver)
	l.busy = true
	for _, m := range messages {
		o.claimed[m.ID] = true
	}
	return func(ctx context.Context) {
		do(ctx)
		o.mu.Lock()
		defer o.mu.Unlock()
		l.busy = false
		for _, m := range messages {
			delete(o.claimed, m.ID)
		}
		o.wake()
	}
}

// send makes one attempt, and counts, logs and paces by its outcome.
func (o *Outbox) send(ctx context.Context, to Receiver, m *message) outcome {
	result := to.protocol().send(ctx, o.client, to, m)
	o.meters.attempted(to.Name, result)
	o.mu.Lock()
	defer o.mu.Unlock()
	l := o.lane(to.Name)
	// Only changes are logged, or a dead receiver would fill the log.
	if result.problem != "" && result.problem != l.problem {
		o.log.Warn("a receiver did not take a notification", "receiver", to.Name, "error", result.problem)
	} else if result.problem == "" && l.problem != "" {
		o.log.Info("a receiver takes notifications again", "receiver", to.Name)
	}
	l.pace(result, to.traits().spacing, time.Now())
	return result
}

// record stores messages' next versions, and waits for the database if it must. Until
// then their lane sends nothing, or a restart could send them again after later ones.
func (o *Outbox) record(ctx context.Context, versions ...*message) {
	_, _ = backoff.Retry(ctx, func() (struct{}, error) { // fails only at shutdown
		return struct{}{}, o.replace(ctx, versions)
	}, backoff.WithBackOff(backoff.NewConstantBackOff(2*o.firstRetry)), backoff.WithMaxElapsedTime(0),
		backoff.WithNotify(func(err error, _ time.Duration) { o.log.Warn("the outbox waits for the database", "error", err) }))
}

func (o *Outbox) replace(ctx context.Context, versions []*message) error {
	o.writing.Lock()
	defer o.writing.Unlock()
	if err := o.table.write(ctx, versions); err != nil {
		return err
	}
	byID := map[string]*message{}
	for _, m := range versions {
		byID[m.ID] = m
		o.meters.finished(m.Receiver, m.Status)
		if m.Status == Failed {
			o.log.Error("a notification will not be delivered", "receiver", m.Receiver, "delivery", m.ID, "error", m.Error)
		}
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	for i, m := range o.pending {
		if next := byID[m.ID]; next != nil {
			o.pending[i] = next
		}
	}
	o.pending = slices.DeleteFunc(o.pending, func(m *message) bool { return m.Status != Pending })
	return nil
}
