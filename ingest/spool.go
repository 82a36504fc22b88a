package ingest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/uuid"

	"github.com/agentvitals/agentvitals/ingest/request"
	"github.com/agentvitals/agentvitals/internal/atomicfile"
)

// A spool file is named ID.KEY.FORMAT. Ids sort by age, and KEY is a
// fingerprint of the key that its secrets were hashed with.
const (
	damaged = ".damaged"

	// insertBytes is how much of a spool, decoded, goes into one insert.
	insertBytes = 32 << 20
)

var errSpoolFull = errors.New("the spool is full")

// Spool keeps acknowledged batches on disk until ClickHouse has them.
type Spool struct {
	dir      string
	key      string // as file names have it
	limit    int64
	lock     *flock.Flock
	log      *slog.Logger
	encoder  spoolEncoder // of the one goroutine that adds
	draining sync.Mutex

	mu    sync.Mutex
	files []spoolFile // oldest first
	bytes int64
}

type spoolFile struct {
	path  string
	size  int64
	added time.Time
	// due is when it should have left. It is zero for one that was found at the start.
	due time.Time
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
				s.push(spoolFile{path: filepath.Join(s.dir, name), size: info.Size(), added: info.ModTime()})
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

// Backlog returns the bytes that are waiting, if any should be in ClickHouse by now, and otherwise zero.
func (s *Spool) Backlog() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.files) == 0 || s.files[0].due.After(time.Now()) {
		return 0
	}
	return s.bytes
}

// Age returns how long the oldest request has waited, or zero.
func (s *Spool) Age() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.files) == 0 {
		return 0
	}
	return time.Since(s.files[0].added)
}

func (s *Spool) size() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.bytes
}

// Damaged returns how many files could not be replayed, were set aside, and are still there.
func (s *Spool) Damaged() int {
	entries, _ := os.ReadDir(s.dir) // a directory that cannot be read shows when it is replayed
	return len(slices.DeleteFunc(entries, func(e os.DirEntry) bool { return !strings.HasSuffix(e.Name(), damaged) }))
}

// add returns once the batches would survive a power cut. They are a backlog once they have waited for patience.
func (s *Spool) add(batches []*batch, patience time.Duration) error {
	// Room matters more than speed only once files pile up.
	data, err := s.encoder.encode(batches, patience == 0 || s.Backlog() > 0)
	if err != nil {
		return err
	}
	f := spoolFile{path: filepath.Join(s.dir, uuid.Must(uuid.NewV7()).String()+s.key+spoolFormat), added: time.Now()}
	if f.size, f.due = int64(len(data)), f.added.Add(patience); s.size()+f.size > s.limit {
		return errSpoolFull
	}
	if err := atomicfile.Write(f.path, func(w io.Writer) error { _, err := w.Write(data); return err }); err != nil {
		return err
	}
	s.push(f)
	return nil
}

func (s *Spool) push(f spoolFile) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.files, s.bytes = append(s.files, f), s.bytes+f.size
}

// drain hands the batches that are waiting to store, oldest first. It deletes those that were taken, and calls shrank.
func (s *Spool) drain(store func([]*batch) error, shrank func()) error {
	s.draining.Lock()
	defer s.draining.Unlock()
	s.mu.Lock()
	waiting := slices.Clone(s.files)
	s.mu.Unlock()
	for len(waiting) > 0 {
		batches, files, err := s.read(waiting)
		if err == nil && len(batches) > 0 {
			err = store(batches)
		}
		for ; err == nil && files > 0; files, waiting = files-1, waiting[1:] {
			err = s.pop(waiting[0])
		}
		if err != nil {
			s.noteFailure(err)
			return err
		}
		shrank()
	}
	return nil
}

// noteFailure makes what is waiting a backlog, unless the drain was only called off.
func (s *Spool) noteFailure(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !errors.Is(err, context.Canceled) {
		s.files[0].due = time.Time{}
	}
}

// read returns the batches of as many of the first files as make one insert. It sets aside those that are damaged.
func (s *Spool) read(waiting []spoolFile) (batches []*batch, files int, _ error) {
	for held := int64(0); files < len(waiting) && held < insertBytes; files++ {
		path := waiting[files].path
		data, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) { // set aside by an earlier attempt, or moved away by hand
			continue
		} else if err != nil {
			return nil, 0, err
		}
		more, err := decodeSpooled(filepath.Ext(path), data)
		if err != nil {
			s.log.Error("a spool file is damaged and its requests are lost; setting it aside",
				"file", path+damaged, "error", err)
			if err := os.Rename(path, path+damaged); err != nil {
				return nil, 0, err
			}
			continue
		}
		for _, b := range more {
			batches, held = append(batches, b), held+b.size()
		}
	}
	return batches, files, nil
}

// pop deletes the oldest file.
func (s *Spool) pop(f spoolFile) error {
	if err := os.Remove(f.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.files, s.bytes = s.files[1:], s.bytes-f.size
	return nil
}
