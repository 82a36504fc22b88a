// Package ingest takes logs in and puts them on disk: the endpoints, the
// limits, hashing and identity, shared inserts, and the spool.
//
// A body goes through a format.Decoder into a post, which fills a batch. The writer puts that in the spool, and the
// post is acknowledged. The drain later inserts many batches together, with a mark for the refresher.
package ingest

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/agentvitals/agentvitals/ingest/format"
	"github.com/agentvitals/agentvitals/ingest/request"
	"github.com/agentvitals/agentvitals/internal/health"
	"github.com/agentvitals/agentvitals/internal/pace"
	"github.com/agentvitals/agentvitals/internal/store"
)

// Options are what an Intake works with. Spool and Leisure may be left out.
type Options struct {
	DB      *store.DB
	HashKey [16]byte
	Spool   *Spool
	Decoder *format.Decoder
	Limits  Limits
	Now     func() time.Time
	Log     *slog.Logger
	Health  *health.Board
	// Leisure, if above zero, has posts acknowledged from the spool, and is how long ordinary ones may gather there.
	// Otherwise they are acknowledged from ClickHouse, and the spool is only for its outages.
	Leisure time.Duration
	// OnStored is called after each insert, and must not wait. It is told whether some agents
	// are pressing, and whether the insert is too large to wait for others.
	OnStored func(pressing, large bool)
}

// Intake is the way in for every request record. It is a prometheus.Collector.
type Intake struct {
	*stats
	secrets   *request.Secrets
	now       func() time.Time
	settings  atomic.Pointer[settings]
	roster    *roster
	pressures *pressures
	writer    *writer
	remarks   remarks
	db        *store.DB
	log       *slog.Logger
	batches   sync.Pool
	loaded    atomic.Bool  // Load has been called
	memory    atomic.Int64 // held by the posts in progress
}

type settings struct {
	decoder *format.Decoder
	limits  Limits
	since   time.Time
}

// New returns an intake that stores nothing until Run.
func New(o Options) *Intake {
	in := &Intake{
		stats:   newStats(o.Spool),
		secrets: request.NewSecrets(o.HashKey),
		now:     o.Now,
		roster:  newRoster(o.Health),
		remarks: remarks{log: o.Log},
		batches: sync.Pool{New: func() any { return newBatch() }},
		db:      o.DB, log: o.Log, pressures: &pressures{byAgent: map[uint64]pressure{}},
	}
	inserter, burst := &inserter{
		db: o.DB, log: o.Log, stats: in.stats, onStored: o.OnStored, toDeclare: pace.NewBell(),
		reconciler: &reconciler{db: o.DB, log: o.Log, health: o.Health},
	}, &burst{}
	in.writer = &writer{
		inserter: inserter, drain: newDrain(o, inserter, burst), burst: burst,
		queue: make(chan *write), stopped: make(chan struct{}),
	}
	in.Reconfigure(o.Decoder, o.Limits)
	return in
}

// Reconfigure applies to the posts that follow.
func (in *Intake) Reconfigure(decoder *format.Decoder, limits Limits) {
	in.settings.Store(&settings{decoder, limits, in.now()})
}

// Run stores what is posted until ctx ends, and then finishes the writes in progress.
func (in *Intake) Run(ctx context.Context) {
	loadRoster := func() {
		maxAge := time.Duration(in.settings.Load().limits.MaxAge)
		if err := in.roster.load(ctx, in.db, in.now(), maxAge); err != nil && ctx.Err() == nil {
			in.log.Warn("the limit on agents goes by an older list", "error", err)
		}
	}
	var upkeep sync.WaitGroup
	upkeep.Go(func() {
		if err := in.recallTokens(ctx); err != nil && ctx.Err() == nil {
			in.log.Warn("tokens that were issued before the start are masked only by their shape", "error", err)
		}
	})
	if in.settings.Load().limits.MaxAge > 0 { // otherwise no agent ever ages out
		loaded := pace.NewBell()
		upkeep.Go(func() { loadRoster(); loaded.Ring(); every(ctx, time.Hour, loadRoster) })
		loaded.Wait(ctx, 3*time.Second) // a ClickHouse that has frozen must not hold up posts
		upkeep.Go(func() { every(ctx, time.Minute, func() { in.roster.forgetCaps(in.now()) }) })
	}
	upkeep.Go(func() { every(ctx, time.Minute, func() { in.pressures.forget(in.now()) }) })
	in.writer.run(ctx)
	upkeep.Wait()
}

// recallTokens remembers the tokens that were issued in the last hour, which a request may yet put in its path.
func (in *Intake) recallTokens(ctx context.Context) error {
	type issue struct {
		Token uint64 `ch:"token_issued"`
	}
	return store.Each(ctx, in.db, `
		SELECT token_issued FROM requests WHERE time >= {since:DateTime64(6, 'UTC')} AND token_issued != 0
		ORDER BY time DESC LIMIT 100000`,
		[]any{clickhouse.Named("since", in.now().Add(-time.Hour))},
		func(i *issue) error { in.secrets.Remember(i.Token); return nil })
}

func every(ctx context.Context, interval time.Duration, do func()) {
	for pace.Sleep(ctx, interval); ctx.Err() == nil; pace.Sleep(ctx, interval) {
		do()
	}
}

// Flush returns once all that has been acknowledged can be counted, but for the spool's Backlog.
func (in *Intake) Flush(ctx context.Context) { in.writer.flush(ctx) }

// Hurry sends on what has gathered in the spool. It does not wait.
func (in *Intake) Hurry() {
	if in.writer.spoolsFirst() {
		in.writer.drain.pace.Hurry()
	}
}

// Settle declares the marks of finished inserts written, without waiting for the next round of that.
func (in *Intake) Settle(ctx context.Context) {
	in.writer.inserter.declareWritten(context.WithoutCancel(ctx))
}

// AwaitLull returns once a burst of large posts is over, or after patience.
// Work that can wait calls it, so that senders do not.
func (in *Intake) AwaitLull(ctx context.Context, patience time.Duration) {
	in.writer.burst.awaitLull(ctx, patience, func() bool { return false })
}

const (
	// loadBytes is the size at which Load stores a batch.
	loadBytes = 16 << 20
	// headBytes is how much of its start Load knows a log by.
	headBytes = 64 << 10
)

// Load stores a log of any size, which may be compressed, in bounded memory.
// Unlike a post it is not all or nothing: of a file that is cut off, it keeps what came before.
// As with `agentvitals send`, a copy of a log that it has stored adds nothing.
func (in *Intake) Load(log io.Reader, defaults format.Defaults) (Result, error) {
	plain, err := format.Decompress(log)
	if err != nil {
		return Result{}, err
	}
	defer plain.Close()

	// One batch is decoded while the one before it is stored.
	storing := make(chan error, 1)
	storing <- nil
	flush := func(p *post) error {
		sealed := p.seal(in.batches.Get().(*batch))
		if err := <-storing; err != nil {
			storing <- nil
			return err
		}
		go func() { storing <- in.store(sealed) }()
		return nil
	}
	content := bufio.NewReaderSize(plain, headBytes)
	head, headErr := content.Peek(headBytes)
	if errors.Is(headErr, io.EOF) {
		headErr = nil
	}
	firstLine, _, _ := bytes.Cut(head, []byte("\n"))
	source := Source{Defaults: defaults, Key: string(head), Head: string(firstLine), MayOverlap: in.loaded.Swap(true)}
	s := in.settings.Load()
	p := in.newPost(source, s, func(p *post) error {
		if p.batch.size() < loadBytes {
			return nil
		}
		return flush(p)
	})
	decodeErr := s.decoder.Decode(content, p.source.Defaults, p)
	flushErr := flush(p)
	return p.Result, cmp.Or(decodeErr, headErr, flushErr, <-storing)
}

// HasAgents reports whether Load would accept any line of a log. A fault in the log is left for Load to report.
func (in *Intake) HasAgents(log io.Reader, defaults format.Defaults) bool {
	plain, err := format.Decompress(log)
	if err != nil {
		return false
	}
	defer plain.Close()
	found, _ := in.settings.Load().decoder.HasAgents(plain, defaults)
	return found
}

// store writes a batch and recycles it.
func (in *Intake) store(b *batch) error {
	defer in.recycle(b)
	return in.writer.write(b)
}

func (in *Intake) recycle(b *batch) {
	if b.size() <= 2*loadBytes { // a rare giant is not worth keeping
		b.reset()
		in.batches.Put(b)
	}
}
