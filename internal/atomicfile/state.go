package atomicfile

import (
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"os"
)

// State carries a value over a restart as JSON, for work that must go on when the disk fails.
// So its failures are logged, and not returned. It is not safe for concurrent use.
type State struct {
	Path string // "" keeps nothing
	Log  *slog.Logger

	stale bool
}

// Load reads what was last saved, if anything.
func (s *State) Load(into any) {
	text, err := os.ReadFile(s.Path)
	if err == nil {
		err = json.Unmarshal(text, into)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		s.Log.Warn("going on without what was saved before the restart", "file", s.Path, "error", err)
	}
}

// Save replaces what was saved.
func (s *State) Save(value any) {
	if s.Path == "" {
		return
	}
	err := Write(s.Path, func(w io.Writer) error { return json.NewEncoder(w).Encode(value) })
	if err != nil && !s.stale {
		s.Log.Warn("a restart now would lose some state", "file", s.Path, "error", err)
	}
	s.stale = err != nil
}

// Stale reports whether the last Save failed.
func (s *State) Stale() bool { return s.stale }
