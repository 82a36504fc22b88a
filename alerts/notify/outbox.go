package notify

import (
	"context"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/agentvitals/agentvitals/internal/store"
)

// Outbox stores messages and delivers them: at least once, and in order for each alert.
// Its methods may be called concurrently. Of the instances that share a database, only
// one may call Run, Enqueue and Announce.
type Outbox struct {
	table  table
	site   site
	now    func() time.Time
	log    *slog.Logger
	client *http.Client
	meters meters
	wakeup chan struct{}
	// firstRetry is the scale of the backoff. Tests shorten it.
	firstRetry time.Duration

	// writing is held from a change to the table until pending reflects it. Take it before mu.
	writing  sync.Mutex
	loaded   bool
	position uint64 // the last one taken
	// unconfirmed is an insert that failed. It may yet reach the table, and make its notifications
	// look queued, so it is repeated until it succeeds, before anything else is planned.
	unconfirmed []*message

	mu      sync.Mutex
	config  Config
	hashKey [16]byte
	pending []*message              // oldest first; a message is replaced, never changed
	lanes   map[string]*lane        // by receiver
	claimed map[string]bool         // the ids of the messages that a job is at work on
	open    map[string]Notification // by alert id
}

// NewOutbox returns an outbox for a valid configuration. Links in its messages begin with publicURL.
func NewOutbox(db *store.DB, config Config, publicURL string, now func() time.Time, log *slog.Logger) *Outbox {
	o := &Outbox{
		table: table{db}, site: site(strings.TrimRight(publicURL, "/")), now: now, log: log,
		client: newClient(), meters: newMeters(), wakeup: make(chan struct{}, 1), firstRetry: time.Second,
		lanes: map[string]*lane{}, claimed: map[string]bool{},
	}
	o.Reconfigure(config)
	return o
}

// Reconfigure takes a valid configuration. What is pending is tried at once, since this may be its cure.
func (o *Outbox) Reconfigure(config Config) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.config = config
	for _, l := range o.lanes {
		l.retryAt = time.Time{}
	}
	o.meters.prepare(config.Receivers)
	o.wake()
}

// Enqueue queues notifications that arose together, and returns once they are on disk.
// It ignores a notification if that one, or a later one of its alert, was ever queued.
func (o *Outbox) Enqueue(ctx context.Context, notifications []Notification) error {
	if len(notifications) == 0 {
		return nil
	}
	return o.add(ctx, func(planners []planner) ([]*message, error) {
		history, err := o.table.history(ctx, notifications)
		if err != nil {
			return nil, err
		}
		fresh := notYetQueued(notifications, history)
		o.updateOpen(fresh)
		var all destinations
		for _, p := range planners {
			all = append(all, p.to)
		}
		var messages []*message
		for _, p := range planners {
			for _, h := range history {
				if to, ok := all.find(h.address); ok && to.Name == p.to.Name {
					p.history[h.AlertID] = h
				}
			}
			messages = append(messages, p.plan(fresh)...)
		}
		return messages, nil
	})
}

// notYetQueued drops the notifications that history has, and those given twice.
func notYetQueued(notifications []Notification, history []lastQueued) []Notification {
	last := map[string]uint32{}
	for _, h := range history {
		last[h.AlertID] = max(last[h.AlertID], h.Sequence)
	}
	var fresh []Notification
	for _, n := range slices.Concat(rounds(notifications)...) {
		if n.Sequence > last[n.AlertID] {
			last[n.AlertID] = n.Sequence
			fresh = append(fresh, n)
		}
	}
	return fresh
}

// add stores and queues the messages that plan makes with a planner for each receiver.
func (o *Outbox) add(ctx context.Context, plan func([]planner) ([]*message, error)) error {
	o.writing.Lock()
	defer o.writing.Unlock()
	if err := o.catchUp(ctx); err != nil {
		return err
	}
	o.mu.Lock()
	planners := o.planners()
	o.mu.Unlock()
	messages, err := plan(planners)
	if err != nil {
		return err
	}
	for _, m := range messages {
		o.position++
		m.Position = o.position
	}
	o.unconfirmed = messages
	return o.catchUp(ctx)
}

// catchUp makes the queue and the table agree. The caller holds o.writing.
func (o *Outbox) catchUp(ctx context.Context) error {
	if !o.loaded {
		return o.load(ctx)
	}
	if err := o.table.write(ctx, o.unconfirmed); err != nil {
		return err
	}
	o.queue(o.unconfirmed)
	o.unconfirmed = nil
	return nil
}

// load takes up what was pending when the service last stopped.
func (o *Outbox) load(ctx context.Context) error {
	key, err := o.table.db.HashKey(ctx)
	if err != nil {
		return err
	}
	if o.position, err = o.table.lastPosition(ctx); err != nil {
		return err
	}
	messages, err := o.table.pending(ctx)
	if err != nil {
		return err
	}
	o.mu.Lock()
	o.hashKey = key
	o.mu.Unlock()
	o.queue(messages)
	o.loaded = true
	return nil
}

func (o *Outbox) queue(messages []*message) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, m := range messages {
		if m.Status == Pending {
			o.pending = append(o.pending, m)
			o.lane(m.Receiver).retryAt = time.Time{}
			o.wake()
		}
	}
}

// planners returns one for each receiver. The caller holds o.mu.
func (o *Outbox) planners() []planner {
	var planners []planner
	for _, to := range newDestinations(o.config.Receivers, o.hashKey) {
		planners = append(planners, planner{to: to, config: o.config, site: o.site, now: o.now(), history: map[string]lastQueued{}})
	}
	return planners
}

// lane returns a receiver's lane. The caller holds o.mu.
func (o *Outbox) lane(receiver string) *lane {
	if o.lanes[receiver] == nil {
		o.lanes[receiver] = newLane(o.firstRetry)
	}
	return o.lanes[receiver]
}

func (o *Outbox) wake() {
	select {
	case o.wakeup <- struct{}{}:
	default:
	}
}
