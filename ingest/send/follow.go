package send

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const (
	pollInterval = time.Second
	// linger is how long a rotated file is watched after its last change, since
	// its writer goes on with it until told to open the new one.
	linger = time.Minute
	// maxPastCursors is how many cursors are kept for files that are not open.
	maxPastCursors = 16
)

// Follow sends logs from their start and then as they grow, through rotation
// and restarts, until ctx ends. It keeps its place in files under stateDir.
func (s *Sender) Follow(ctx context.Context, paths []string, stateDir string) error {
	var followers []*follower
	for _, path := range paths {
		f, err := s.newFollower(path, stateDir, time.Now())
		if err != nil {
			return err
		}
		defer f.close()
		followers = append(followers, f)
	}
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for {
		for _, f := range followers {
			if err := f.poll(ctx, time.Now()); err != nil {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
		}
	}
}

// A follower watches one path. It need not tell one way of rotating from
// another: it reads the file at the path and every sibling written lately, each
// from the furthest cursor that fits its contents.
type follower struct {
	sender    *Sender
	path      string
	stateFile string
	report    *report

	since    time.Time
	tails    []*tail
	past     []cursor // oldest first
	troubles map[string]bool
}

func (s *Sender) newFollower(path, stateDir string, now time.Time) (*follower, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err := checkFollowable(path); err != nil {
		return nil, err
	}
	// What one service has been sent says nothing of what another has.
	id := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", absolute, s.Server, s.Service))
	f := &follower{
		sender: s, path: path, stateFile: filepath.Join(stateDir, fmt.Sprintf("%x.json", id[:12])),
		report: s.newReport(path), since: now, troubles: map[string]bool{},
	}
	if info, err := os.Stat(path); err == nil && info.ModTime().Before(now) {
		f.since = info.ModTime() // in case it is rotated before all that it holds has been sent
	}
	if saved, err := loadState(f.stateFile); err == nil {
		f.since, f.past = saved.Since, saved.Cursors
	} else if !errors.Is(err, fs.ErrNotExist) {
		s.say("%s: %v; sending %s from its start", f.stateFile, err, path)
	}
	return f, f.save()
}

// checkFollowable lets a file be missing, as it is for a moment in each rotation.
func checkFollowable(path string) error {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		_, err = os.Stat(filepath.Dir(path))
		return err
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a regular file, so it cannot be followed; a pipe needs no --follow", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return file.Close()
}

// poll sends what is new. It fails only if following cannot go on.
func (f *follower) poll(ctx context.Context, now time.Time) error {
	live, complete := f.discover(now)
	since := now.Add(-linger)
	for _, t := range slices.Clone(f.tails) {
		changed := t.refresh()
		if changed || t == live {
			t.active = now
		}
		finished := now.Sub(t.active) > linger
		// A sibling that is still being copied or compressed would fit no cursor yet.
		settling := t != live && t.cursor.Lines == 0 && t.active.Equal(now)
		if finished || t.unread && !settling {
			err := f.read(ctx, t, finished)
			if _, unreadable := errors.AsType[UnreadableError](err); unreadable {
				f.trouble(err)
			} else if err != nil {
				return err
			}
		}
		if finished {
			f.retire(t)
		} else if t != live && t.seen.ModTime().Before(since) {
			since = t.seen.ModTime()
		}
	}
	if complete && since.After(f.since) {
		f.since = since
	}
	return nil
}

// discover opens the log's files that are not open yet. It returns the one at
// the path, if any, and whether it could open them all.
func (f *follower) discover(now time.Time) (live *tail, complete bool) {
	complete = true
	note := func(err error) {
		if err != nil {
			f.trouble(err)
			complete = complete && errors.Is(err, fs.ErrNotExist)
		}
	}
	info, err := os.Stat(f.path)
	if err == nil {
		live, err = f.open(sibling{path: f.path, info: info, rotated: true}, now)
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("waiting for %s: %w", f.path, fs.ErrNotExist)
	}
	note(err)

	found, err := siblings(f.path, f.since)
	note(err)
	for _, s := range found {
		if _, err := f.open(s, now); s.rotated && !errors.Is(err, fs.ErrNotExist) {
			note(err)
		}
	}
	return live, complete
}

// open returns the tail of a file, or nil if the file is no part of the log.
func (f *follower) open(s sibling, now time.Time) (*tail, error) {
	for _, t := range f.tails {
		if os.SameFile(t.seen, s.info) {
			return t, nil
		}
	}
	file, err := os.Open(s.path)
	if err != nil {
		return nil, err
	}
	if !s.rotated {
		if text, err := newLogFile(file); err != nil || f.furthest(text).Lines == 0 {
			return nil, file.Close()
		}
	}
	t := &tail{file: file, seen: s.info, unread: true, active: now}
	f.tails = append(f.tails, t)
	return t, nil
}

func (f *follower) cursors() []cursor {
	cursors := slices.Clone(f.past)
	for _, t := range f.tails {
		if t.cursor.Lines > 0 {
			cursors = append(cursors, t.cursor)
		}
	}
	return cursors
}

func (f *follower) remember(c cursor) {
	if c.Lines > 0 {
		f.past = append(f.past, c)
	}
}

func (f *follower) retire(t *tail) {
	t.file.Close()
	f.tails = slices.DeleteFunc(f.tails, func(other *tail) bool { return other == t })
	f.remember(t.cursor)
}

func (f *follower) save() error {
	f.past = f.past[max(len(f.past)-maxPastCursors, 0):]
	return state{Path: f.path, Since: f.since, Cursors: f.cursors()}.save(f.stateFile)
}

// trouble tells of a fault once, and not at every poll.
func (f *follower) trouble(err error) {
	if !f.troubles[err.Error()] {
		f.troubles[err.Error()] = true
		f.sender.say("%v", err)
	}
}

func (f *follower) close() {
	for _, t := range f.tails {
		t.file.Close()
	}
}
