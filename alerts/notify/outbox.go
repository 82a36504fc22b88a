package notify

import (
	"context"
	"log/slog"
	"strings"
	"time"

	"github.com/agentvitals/agentvitals/internal/atomicfile"
	"github.com/agentvitals/agentvitals/internal/panics"
	"github.com/agentvitals/agentvitals/internal/store"
)

// Options are what an Outbox works with.
type Options struct {
	DB      *store.DB
	HashKey [16]byte
	// File keeps the messages about agentvitals itself over a restart. It may be empty.
	File string
	// PublicURL begins the links in messages.
	PublicURL string
	// Silences is asked before each attempt, and must answer promptly. It may be nil, and so may its result.
	Silences func(context.Context) Silences
	// Second is the unit of all pacing and backoff. It is a real second if left out, and tests shorten it.
	Second time.Duration

	Now func() time.Time
	Log *slog.Logger
}

// Silences reports whether a silence covers a rule's alert about a subject.
type Silences func(subject Subject, rule string) bool

// Outbox stores messages and delivers them: at least once, and in order for each alert. Its methods may be called
// concurrently. Of the instances that share a database, all but one must pause it and give it nothing to send.
type Outbox struct {
	stored *queue // in ClickHouse
	own    *queue // about agentvitals itself, in file
	file   *fileTable
	meters meters
}

// NewOutbox returns an outbox for a valid configuration.
func NewOutbox(config Config, options Options) *Outbox {
	options.PublicURL = strings.TrimRight(options.PublicURL, "/")
	if options.Second == 0 {
		options.Second = time.Second
	}
	o := &Outbox{file: &fileTable{file: atomicfile.State{Path: options.File, Log: options.Log}}, meters: newMeters()}
	o.stored, o.own = newQueue(databaseTable{options.DB}, options, o.meters), newQueue(o.file, options, o.meters)
	o.Reconfigure(config)
	return o
}

// Reconfigure takes a valid configuration. What is pending is tried at once, since this may be its cure.
func (o *Outbox) Reconfigure(config Config) {
	o.meters.prepare(config.Receivers)
	o.stored.reconfigure(config)
	o.own.reconfigure(config)
}

// Enqueue queues notifications that arose together, and returns once they are on disk.
// It ignores a notification if that one, or a later one of its alert, was ever queued.
func (o *Outbox) Enqueue(ctx context.Context, notifications []Notification) error {
	return o.stored.enqueue(ctx, notifications)
}

// SetOpen gives the alerts that are open and not silenced, each as its latest notification.
// They are re-sent to each receiver that would otherwise take them for resolved.
func (o *Outbox) SetOpen(notifications []Notification) { o.stored.setOpen(notifications) }

// Pause stops the stored messages from being read, sent or given up. Open alerts are still re-sent, or
// an outage of ClickHouse would end them at a receiver, and messages about agentvitals itself still go.
func (o *Outbox) Pause() { o.stored.paused.Store(true) }

// Resume ends a pause.
func (o *Outbox) Resume() {
	o.stored.paused.Store(false)
	o.stored.wakeup.Ring()
}

// Forget drops all that it knows of stored messages and open alerts, as a restart would.
func (o *Outbox) Forget() { o.stored.forget() }

// EnqueueOwn is Enqueue and SetOpen for the one alert about agentvitals itself. It needs neither ClickHouse nor a disk.
func (o *Outbox) EnqueueOwn(ctx context.Context, n Notification) error {
	if err := o.own.enqueue(ctx, []Notification{n}); err != nil {
		return err
	}
	if n.Kind != Resolved {
		o.own.setOpen([]Notification{n})
	}
	return nil
}

// Run delivers until ctx ends. It outlasts faults of the database, and fails only with a panic.
func (o *Outbox) Run(ctx context.Context) error {
	running, ctx := panics.NewGroup(ctx)
	running.Go(func() error { return o.stored.run(ctx) })
	running.Go(func() error { return o.own.run(ctx) })
	running.Go(func() error { return o.stored.maintain(ctx, o.archiveOwn) })
	running.Go(func() error { return o.own.maintain(ctx, func(context.Context) error { return nil }) })
	return running.Wait()
}

// archiveOwn copies the finished messages about agentvitals itself to where deliveries are listed from.
func (o *Outbox) archiveOwn(ctx context.Context) error {
	finished := o.file.unarchived()
	if finished == nil {
		return nil
	}
	err := o.stored.add(ctx, func([]planner) (copies []*message, _ error) {
		for _, m := range finished {
			copies = append(copies, new(*m))
			copies[len(copies)-1].Position = 0
		}
		return copies, nil
	})
	if err == nil {
		o.file.put(finished, true)
	}
	return err
}
