// Package backup copies the embedded database into a tar archive while it is
// in use, and makes a data directory from such an archive.
package backup

import (
	"archive/tar"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/agentvitals/agentvitals/internal/engine"
	"github.com/agentvitals/agentvitals/internal/store"
)

// An archive holds two of ClickHouse's own backups as directories, and then an
// empty file that names the format and shows that nothing was cut off.
const (
	dataDir  = "data"
	marksDir = "marks"
	endFile  = "agentvitals-backup-v1"
)

// patience replaces the driver's usual timeout, which is meant for queries.
const patience = 24 * time.Hour

// Snapshot is a copy of the database in the engine's backup directory.
type Snapshot struct {
	dir string
}

// Take copies the database. No mark may be retired meanwhile: tables are not
// copied at one instant, so the marks are copied last, and name every request
// that the copied counts may lack.
func Take(ctx context.Context, db *store.DB, e *engine.Engine) (*Snapshot, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	s := &Snapshot{dir: filepath.Join(e.BackupDir(), rand.Text())}
	for _, part := range [][2]string{
		{"DATABASE " + db.Name() + " EXCEPT TABLES marks", dataDir},
		{"TABLE marks", marksDir},
	} {
		if err := db.Exec(ctx, "BACKUP "+part[0]+" TO File(?)", filepath.Join(s.dir, part[1])); err != nil {
			s.Remove()
			return nil, fmt.Errorf("copying the database, which takes as much free disk as it has data: %w", err)
		}
	}
	return s, nil
}

// Archive writes the snapshot as a tar archive.
func (s *Snapshot) Archive(w io.Writer) error {
	archive := tar.NewWriter(w)
	if err := archive.AddFS(os.DirFS(s.dir)); err != nil {
		return err
	}
	if err := archive.WriteHeader(&tar.Header{Name: endFile, Mode: 0o600}); err != nil {
		return err
	}
	return archive.Close()
}

// Remove frees the snapshot's disk space.
func (s *Snapshot) Remove() { os.RemoveAll(s.dir) }

// Verify reads an archive, and fails unless it is whole.
func Verify(archive io.Reader) error {
	return walk(archive, func(string, io.Reader) error { return nil })
}

func walk(r io.Reader, visit func(name string, content io.Reader) error) error {
	for archive := tar.NewReader(r); ; {
		entry, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, tar.ErrHeader):
			return errors.New("it is cut off, or compressed, or is not a backup that this release can read")
		case err != nil:
			return err
		case entry.Name == endFile:
			_, err := io.Copy(io.Discard, r)
			return err
		case entry.Typeflag == tar.TypeReg:
			if err := visit(entry.Name, archive); err != nil && !errors.Is(err, io.ErrUnexpectedEOF) {
				return err // a cut shows at the next entry
			}
		}
	}
}

// Restore fills options.Dir, which must be empty or missing, from an archive.
// It works in a subdirectory, so that a failure leaves no half of a database.
func Restore(ctx context.Context, archive io.Reader, options engine.Options) error {
	target := options.Dir
	if entries, _ := os.ReadDir(target); slices.ContainsFunc(entries, func(e os.DirEntry) bool {
		return e.Name() != "lost+found"
	}) {
		return fmt.Errorf("%s is not empty, and a restore replaces nothing; choose another --data-dir", target)
	}
	options.Dir = filepath.Join(target, "restoring")
	defer os.RemoveAll(options.Dir)
	if err := restoreInto(ctx, archive, options); err != nil {
		return err
	}
	return os.Rename(filepath.Join(options.Dir, engine.DataDir), filepath.Join(target, engine.DataDir))
}

func restoreInto(ctx context.Context, archive io.Reader, options engine.Options) error {
	e, err := engine.Start(ctx, options)
	if err != nil {
		return err
	}
	defer e.Stop()
	if err := unpack(archive, e.BackupDir()); err != nil {
		return fmt.Errorf("reading the backup: %w", err)
	}
	target := e.Target("system")
	server, err := clickhouse.Open(&target.Options)
	if err != nil {
		return err
	}
	defer server.Close()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for _, part := range []string{dataDir, marksDir} {
		if err := server.Exec(ctx, "RESTORE ALL FROM File(?)", filepath.Join(e.BackupDir(), part)); err != nil {
			return fmt.Errorf("restoring the database: %w", err)
		}
	}
	return nil
}

func unpack(archive io.Reader, dir string) error {
	root, err := os.OpenRoot(dir) // no name in the archive can lead out of it
	if err != nil {
		return err
	}
	defer root.Close()
	return walk(archive, func(name string, content io.Reader) error {
		if err := root.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			return err
		}
		file, err := root.Create(name)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, content)
		return errors.Join(err, file.Close())
	})
}
