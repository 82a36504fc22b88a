package send

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/agentvitals/agentvitals/internal/atomicfile"
)

// state is what following one path needs after a restart. It holds no text
// from the log. A stale one costs only a resend.
type state struct {
	Path string `json:"path"` // for whoever looks into the file
	// Since is a time before which no rotated file that has unsent lines was last written.
	Since   time.Time `json:"since"`
	Cursors []cursor  `json:"cursors"`
}

func loadState(file string) (state, error) {
	var s state
	data, err := os.ReadFile(file)
	if err == nil {
		err = json.Unmarshal(data, &s)
	}
	if err != nil {
		return state{}, err
	}
	return s, nil
}

func (s state) save(file string) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("saving how much of %s was sent (--state-dir chooses where): %w", s.Path, err)
		}
	}()
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	return atomicfile.Write(file, func(w io.Writer) error { return json.NewEncoder(w).Encode(s) })
}
