package engine

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// allocate makes a file that takes up size bytes of disk, without writing them.
func allocate(path string, size int64) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(unix.Fallocate(int(file.Fd()), 0, 0, size), file.Close())
}
