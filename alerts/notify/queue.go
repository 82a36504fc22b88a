package notify

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agentvitals/agentvitals/internal/pace"
)

// retention is how long the outbox remembers a message.
const retention = 90 * 24 * time.Hour

// queue holds the pending messages of a table, and keeps the two in step.
type queue struct {
	Options
	table  table
	client *http.Client
	meters meters
	wakeup pace.Bell
	paused atomic.Bool

	// writing is held from a change to the table until pending reflects it. Take it before mu.
	writing  sync.Mutex
	loaded   bool
	position uint64 // the last one taken
	// unconfirmed is a write that failed. It may yet reach the table, and make its notifications
	// look queued, so it is repeated until it succeeds, before anything else is planned.
	unconfirmed []*message

	mu      sync.Mutex
	config  Config
	pending []*message              // oldest first; a message is replaced, never changed
	lanes   map[string]*lane        // by receiver
	claimed map[string]bool         // the ids of the messages that a job is at work on
	open    map[string]Notification // by alert id
}

func newQueue(t table, options Options, m meters) *queue {
	return &queue{
		Options: options, table: t, client: newClient(), meters: m, wakeup: pace.NewBell(),
		lanes: map[string]*lane{}, claimed: map[string]bool{},
	}
}

func (q *queue) reconfigure(config Config) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.config = config
	for _, l := range q.lanes {
		l.retryAt = time.Time{}
	}
	for i, m := range q.pending {
		q.pending[i] = new(*m)
		q.pending[i].NotBefore = nil
	}
	q.wakeup.Ring()
}

func (q *queue) forget() {
	q.writing.Lock()
	defer q.writing.Unlock()
	q.mu.Lock()
	defer q.mu.Unlock()
	q.loaded, q.unconfirmed, q.pending = false, nil, nil
	clear(q.open)
}

func (q *queue) enqueue(ctx context.Context, notifications []Notification) error {
	if len(notifications) == 0 {
		return nil
	}
	return q.add(ctx, func(planners []planner) (messages []*message, _ error) {
		history, err := readHistory(ctx, q.table, notifications)
		if err != nil {
			return nil, err
		}
		fresh := notYetQueued(notifications, history)
		q.updateOpen(fresh)
		recall(planners, history)
		for _, p := range planners {
			messages = append(messages, p.plan(fresh)...)
		}
		return messages, nil
	})
}

// add stores the new messages and next versions that plan makes, with a planner for each receiver.
func (q *queue) add(ctx context.Context, plan func([]planner) ([]*message, error)) error {
	q.writing.Lock()
	defer q.writing.Unlock()
	if err := q.catchUp(ctx); err != nil {
		return err
	}
	q.mu.Lock()
	planners := q.planners()
	q.mu.Unlock()
	messages, err := plan(planners)
	if err != nil {
		return err
	}
	for _, m := range messages {
		if m.Position == 0 {
			q.position++
			m.Position = q.position
		}
	}
	q.unconfirmed = messages
	return q.catchUp(ctx)
}

// catchUp makes the queue and the table agree. The caller holds q.writing.
func (q *queue) catchUp(ctx context.Context) error {
	if !q.loaded {
		pending, position, err := q.table.load(ctx)
		if err != nil {
			return err
		}
		q.position, q.loaded = position, true
		q.apply(pending)
	}
	if err := q.write(ctx, q.unconfirmed); err != nil {
		return err
	}
	q.unconfirmed = nil
	return nil
}

// write changes the table and then the queue. The caller holds q.writing.
func (q *queue) write(ctx context.Context, messages []*message) error {
	if len(messages) == 0 {
		return nil
	}
	err := q.table.write(ctx, messages)
	if err == nil {
		q.apply(messages)
	}
	return err
}

// apply takes in new messages and next versions that are in the table.
func (q *queue) apply(messages []*message) {
	q.mu.Lock()
	defer q.mu.Unlock()
	places := make(map[string]int, len(q.pending))
	for i, m := range q.pending {
		places[m.ID] = i
	}
	for _, m := range messages {
		if i, queued := places[m.ID]; queued {
			q.pending[i] = m
			q.meters.finished(m.Receiver, m.Status)
			if m.Status == Failed {
				q.Log.Error("a message will not be delivered",
					"receiver", m.Receiver, "delivery", m.ID, "error", m.Error)
			}
		} else if m.Status == Pending {
			q.pending = append(q.pending, m)
			q.lane(m.Receiver).retryAt = time.Time{}
		}
	}
	q.pending = slices.DeleteFunc(q.pending, func(m *message) bool { return m.Status != Pending })
	q.wakeup.Ring()
}

// maintain keeps the queue in step with the table, and once an hour drops what is past retention.
// Each time that the table is within reach, it also runs upkeep.
func (q *queue) maintain(ctx context.Context, upkeep func(context.Context) error) error {
	var sweptAt time.Time
	tend := func() error {
		err := q.add(ctx, func([]planner) ([]*message, error) { return nil, nil })
		if err == nil {
			err = upkeep(ctx)
		}
		if now := q.Now(); err == nil && now.Sub(sweptAt) > time.Hour {
			sweptAt = now
			err = q.table.dropBefore(ctx, now.Add(-retention))
		}
		return err
	}
	for tick := time.Tick(5 * q.Second); ; {
		if !q.paused.Load() {
			if err := tend(); err != nil && ctx.Err() == nil {
				q.Log.Warn("the outbox waits for the database", "error", err)
			}
		}
		select {
		case <-tick:
		case <-ctx.Done():
			return nil
		}
	}
}

// planners returns one for each receiver. The caller holds q.mu.
func (q *queue) planners() []planner {
	var planners []planner
	for _, to := range newDestinations(q.config.Receivers, q.HashKey) {
		planners = append(planners, planner{
			to: to, config: q.config, site: site(q.PublicURL), now: q.Now(), history: map[string]lastQueued{},
		})
	}
	return planners
}

// removed stands for any receiver that is no longer configured. None has this name.
const removed = ""

// byReceiver sorts the pending messages by the present name of their receiver. The caller holds q.mu.
func (q *queue) byReceiver() map[string][]*message {
	all := newDestinations(q.config.Receivers, q.HashKey)
	sorted := map[string][]*message{}
	for _, m := range q.pending {
		to, _ := all.find(m.address)
		sorted[to.Name] = append(sorted[to.Name], m)
	}
	return sorted
}

// lane returns a receiver's lane. The caller holds q.mu.
func (q *queue) lane(receiver string) *lane {
	if q.lanes[receiver] == nil {
		q.lanes[receiver] = newLane(q.Second)
	}
	return q.lanes[receiver]
}
