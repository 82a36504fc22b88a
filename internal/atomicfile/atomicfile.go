// Package atomicfile writes files that are either whole and on disk, or absent.
package atomicfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// Write replaces the file at path with what fill writes, readable by its owner alone. The result survives a
// loss of power. Until then it is a file in the same directory whose name starts with a dot, which a kill
// leaves behind.
func Write(path string, fill func(io.Writer) error) error {
	file, err := renameio.TempFile(filepath.Dir(path), path)
	if err != nil {
		return err
	}
	defer file.Cleanup() //nolint:errcheck // it has work to do only after another error
	if err := fill(file); err != nil {
		return err
	}
	if err := file.CloseAtomicallyReplace(); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
