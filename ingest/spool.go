package ingest

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/gofrs/flock"
	"github.com/google/uuid"

	"github.com/agentvitals/agentvitals/ingest/request"
	"github.com/agentvitals/agentvitals/internal/atomicfile"
)

// A spool file is named ID.KEY.FORMAT. Ids sort by age, and KEY is a
// fingerprint of the key that its secrets were hashed with.
const (
	damaged = ".damaged"

	// replayBytes is how much of a spool, decoded, goes into one insert.
	replayBytes = 16 << 20
)

var errSpoolFull = errors.New("the spool is full")

// Spool keeps acknowledged batches on disk while ClickHouse is away, because
// several shippers retry once or never.
type Spool struct {
	dir      string
	key      string // as file names have it
	limit    int64
	lock     *flock.Flock
	log      *slog.Logger
	draining sync.Mutex
	size     atomic.Int64
	// byChoice says that its files only linger, and are no sign that ClickHouse is away.
	byChoice atomic.Bool
}

// OpenSpool takes dir for this process, to hold up to limit bytes hashed with key.
func OpenSpool(dir string, limit int64, key [16]byte, log *slog.Logger) (*Spool, error) {
	s := &Spool{
		dir: dir, limit: limit, log: log, lock: flock.New(filepath.Join(dir, "lock")),
		key: fmt.Sprintf(".%016x", request.NewSecrets(key).Sum(nil)),
	}
	if err := s.open(); err != nil {
		s.Close()
		return nil, fmt.Errorf("spool %s: %w", dir, err)
	}
	return s, nil
}

func (s *Spool) open() error {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	locked, err := s.lock.TryLock()
	if err != nil {
		return err
	}
	if !locked {
		return errors.New("another agentvitals is using it; give each instance a --data-dir of its own")
	}
	entries, err := os.ReadDir(s.dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		switch name := entry.Name(); {
		case strings.HasPrefix(name, ".") && strings.Contains(name, spoolFormat), strings.HasSuffix(name, ".tmp"):
			// unfinished, so never acknowledged
			err = os.Remove(filepath.Join(s.dir, name))
		case s.holds(name):
			var info os.FileInfo
			if info, err = entry.Info(); err == nil {
				s.size.Add(info.Size())
			}
		case strings.HasPrefix(filepath.Ext(name), ".v"):
			err = fmt.Errorf("%s holds requests for another database or from a newer release; "+
				"run that set-up until its spool is empty, or move the files away", name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// holds reports whether a file is one that this release can replay into this database.
func (s *Spool) holds(name string) bool {
	return strings.HasSuffix(name, s.key+spoolFormat) || strings.HasSuffix(name, s.key+spoolFormatV1)
}

// Close lets another process take the directory.
func (s *Spool) Close() error { return s.lock.Close() }

// Size returns the bytes that are waiting, unless they only linger for a few seconds to share an insert.
func (s *Spool) Size() int64 {
	if s.byChoice.Load() {
		return 0
	}
	return s.size.Load()
}

func (s *Spool) empty() bool { return s.size.Load() == 0 }

// Damaged returns how many files could not be replayed, were set aside, and are still there.
func (s *Spool) Damaged() int {
	entries, _ := os.ReadDir(s.dir) // a directory that cannot be read shows when it is replayed
	return len(slices.DeleteFunc(entries, func(e os.DirEntry) bool { return !strings.HasSuffix(e.Name(), damaged) }))
}

// add returns once the batches would survive a power cut.
func (s *Spool) add(batches []*batch, byChoice bool) error {
	s.byChoice.Store(byChoice)
	data, err := encodeSpooled(batches)
	if err != nil {
		return err
	}
	size := int64(len(data))
	err = errSpoolFull
	if s.size.Add(size) <= s.limit {
		path := filepath.Join(s.dir, uuid.Must(uuid.NewV7()).String()+s.key+spoolFormat)
		err = atomicfile.Write(path, func(w io.Writer) error { _, err := w.Write(data); return err })
	}
	if err != nil {
		s.size.Add(-size)
	}
	return err
}

// drain hands the waiting batches to store, oldest first, and deletes those that it took.
func (s *Spool) drain(store func([]*batch) error) (err error) {
	s.draining.Lock()
	defer s.draining.Unlock()
	defer func() {
		if err != nil {
			s.byChoice.Store(false)
		}
	}()
	if s.empty() {
		return nil
	}
	entries, err := os.ReadDir(s.dir)
	if err != nil {
		return err
	}
	for len(entries) > 0 {
		var (
			batches []*batch
			held    int64
			sizes   = map[string]int64{}
		)
		for ; len(entries) > 0 && held < replayBytes; entries = entries[1:] {
			path := filepath.Join(s.dir, entries[0].Name())
			if !s.holds(path) {
				continue
			}
			data, err := os.ReadFile(path)
			if err != nil {
				return err
			}
			more, err := decodeSpooled(filepath.Ext(path), data)
			if err != nil {
				s.log.Error("a spool file is damaged and its requests are lost; setting it aside",
					"file", path+damaged, "error", err)
				if err := os.Rename(path, path+damaged); err != nil {
					return err
				}
				s.size.Add(-int64(len(data)))
				continue
			}
			for _, b := range more {
				batches, held = append(batches, b), held+b.size()
			}
			sizes[path] = int64(len(data))
		}
		if len(batches) == 0 {
			break
		}
		if err := store(batches); err != nil {
			return err
		}
		for path, size := range sizes {
			if err := os.Remove(path); err != nil {
				return err
			}
			s.size.Add(-size)
		}
	}
	return nil
}
