// Package engine runs a real ClickHouse as a supervised child process, so that
// the default set-up needs no database server.
package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/cenkalti/backoff/v5"
	"github.com/gofrs/flock"

	"github.com/agentvitals/agentvitals/internal/store"
)

// User is the database user that has every right.
const User = "agentvitals"

// readUser is User with a share of the memory.
const readUser = "agentvitals_reads"

// DataDir is the subdirectory that holds ClickHouse's own files. The rest is made anew at each start.
const DataDir = "clickhouse"

// DefaultMemoryLimit keeps the whole process, mapped code included, under 2 GB.
const DefaultMemoryLimit = 1700 << 20

// Options say how to run an engine. Only Dir and Log are required.
type Options struct {
	Dir         string
	Log         *slog.Logger
	MemoryLimit int64   // bytes; a query that would pass it fails, and the engine lives
	Listen      string  // default: a free port on loopback
	Password    string  // of User; default: a new random one
	Reader      *Reader // a read-only user to let in
	ExtraConfig string  // XML elements for ClickHouse's configuration, such as remote_servers
}

// Reader is a read-only database user.
type Reader struct {
	Name, Password string
	Grants         []string // GRANT statements without their TO clause
}

// Engine is a running ClickHouse that is started again whenever it dies.
type Engine struct {
	options  Options
	library  string
	lock     *flock.Flock
	current  atomic.Pointer[process] // nil while it is down
	restarts atomic.Uint64
	// The bytes of disk that the reserve holds, or has given back.
	reserved, released atomic.Uint64

	cancel  context.CancelFunc
	stopped chan struct{}
}

// Start returns once the engine listens. ctx bounds only the start: the engine
// runs until Stop, or until this process ends in any way.
func Start(ctx context.Context, options Options) (*Engine, error) {
	options.MemoryLimit = cmp.Or(options.MemoryLimit, DefaultMemoryLimit)
	options.Listen = cmp.Or(options.Listen, "127.0.0.1:0")
	options.Password = cmp.Or(options.Password, rand.Text())

	library, err := Library(ctx, options.Log)
	if err != nil {
		return nil, err
	}
	e := &Engine{options: options, library: library, stopped: make(chan struct{})}
	if err := e.claimDir(); err != nil {
		return nil, fmt.Errorf("data directory %s: %w", options.Dir, err)
	}
	first, err := e.spawnFirst(ctx)
	if err != nil {
		e.lock.Close()
		return nil, fmt.Errorf("starting the embedded ClickHouse: %w", err)
	}
	e.current.Store(first)
	ctx, e.cancel = context.WithCancel(context.WithoutCancel(ctx))
	go e.supervise(ctx, first)
	return e, nil
}

// claimDir makes the directory private and takes it for this process.
func (e *Engine) claimDir() (err error) {
	if e.options.Dir, err = filepath.Abs(e.options.Dir); err != nil {
		return err
	}
	if err := os.MkdirAll(e.file(DataDir), 0o700); err != nil {
		return err
	}
	e.lock = flock.New(e.file("lock"))
	locked, err := e.lock.TryLock()
	if err != nil {
		return err
	}
	if !locked {
		return errors.New("another agentvitals is using it; stop that one, or choose another --data-dir")
	}
	// A backup that was interrupted may have left a copy of everything, and the start may need the reserve's room.
	return errors.Join(os.RemoveAll(e.file(reserveFile)), os.RemoveAll(e.BackupDir()), os.Mkdir(e.BackupDir(), 0o700))
}

// spawnFirst outwaits the engine of a service that was killed, which holds the
// directory for a few seconds more.
func (e *Engine) spawnFirst(ctx context.Context) (*process, error) {
	if err := e.writeConfig(); err != nil {
		return nil, err
	}
	return backoff.Retry(ctx, func() (*process, error) {
		p, err := e.spawn(ctx)
		if err != nil && !strings.Contains(err.Error(), "CANNOT_OPEN_FILE") {
			return nil, backoff.Permanent(err)
		}
		return p, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(100*time.Millisecond)), backoff.WithMaxElapsedTime(stopTimeout))
}

func (e *Engine) supervise(ctx context.Context, p *process) {
	defer close(e.stopped)
	for {
		select {
		case <-ctx.Done():
			e.current.Store(nil)
			p.stop()
			return
		case <-p.exited:
		}
		e.current.Store(nil)
		p.lifeline.Close()
		e.options.Log.Error("the embedded ClickHouse died; starting it again",
			"how", p.cmd.ProcessState, "output", p.output)

		var err error
		p, err = backoff.Retry(ctx, func() (*process, error) { return e.spawn(ctx) },
			backoff.WithMaxElapsedTime(0),
			backoff.WithNotify(func(err error, wait time.Duration) {
				e.options.Log.Error("the embedded ClickHouse did not start", "error", err, "next_try_in", wait)
			}))
		if err != nil {
			return // only Stop ends the retries
		}
		e.restarts.Add(1)
		e.current.Store(p)
	}
}

// Stop ends the engine and waits for it. Close connections first, or it waits for them.
func (e *Engine) Stop() {
	e.cancel()
	<-e.stopped
	e.lock.Close()
}

// Target returns the way to one of the engine's databases.
func (e *Engine) Target(database string) store.Target {
	return store.Target{ReadUser: readUser, Options: clickhouse.Options{
		Addr:        []string{"the embedded engine"},
		Auth:        clickhouse.Auth{Database: database, Username: User, Password: e.Password()},
		DialContext: func(ctx context.Context, _ string) (net.Conn, error) { return e.Dial(ctx) },
	}}
}

// Dial connects to the engine's native protocol. Its port can change with a
// restart, so this is the way in: the old port may be someone else's by then.
func (e *Engine) Dial(ctx context.Context) (net.Conn, error) {
	address := e.Address()
	if address == "" {
		return nil, errors.New("the embedded ClickHouse is not running")
	}
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

// Address returns where the engine listens, or "" while it is down.
func (e *Engine) Address() string {
	if p := e.current.Load(); p != nil {
		return p.address
	}
	return ""
}

// Password returns the password of User.
func (e *Engine) Password() string { return e.options.Password }

// Restarts returns how often the engine has died and been started again.
func (e *Engine) Restarts() uint64 { return e.restarts.Load() }

// PID returns the engine's process id, or 0 while it is down.
func (e *Engine) PID() int {
	if p := e.current.Load(); p != nil {
		return p.cmd.Process.Pid
	}
	return 0
}
