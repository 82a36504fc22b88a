package send

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

// A sibling is a file beside a log that may be an earlier part of it.
type sibling struct {
	path string
	info os.FileInfo
	// rotated means that its name says so. Otherwise only its contents can.
	rotated bool
}

// siblings lists the files named like the log at path that were written since a time.
func siblings(path string, since time.Time) ([]sibling, error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target // Kubernetes rotates what /var/log/containers links to
	}
	dir, name := filepath.Dir(path), filepath.Base(path)
	entries, err := os.ReadDir(dir)
	var found []sibling
	for _, entry := range entries {
		if entry.Name() == name || !strings.HasPrefix(entry.Name(), strings.TrimSuffix(name, filepath.Ext(name))) {
			continue
		}
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && !info.ModTime().Before(since) {
			found = append(found, sibling{filepath.Join(dir, entry.Name()), info, isRotated(name, entry.Name())})
		}
	}
	return found, err
}

var (
	compressed = regexp.MustCompile(`\.(gz|zst|bz2|xz)$`)
	numbered   = regexp.MustCompile(`^[._-]\d[\d._:T-]*$`)     // after access.log: logrotate, Docker, the kubelet
	dated      = regexp.MustCompile(`^[._-]\d{4}-?\d\d-?\d\d`) // between access and .log: Caddy, logrotate
)

// isRotated reports whether other is a name that rotating the log would give.
// access-2.log is not: it may be another server's.
func isRotated(log, other string) bool {
	other = compressed.ReplaceAllString(other, "")
	if suffix, ok := strings.CutPrefix(other, log); ok {
		return numbered.MatchString(suffix)
	}
	extension := filepath.Ext(log)
	suffix, ok := strings.CutPrefix(other, strings.TrimSuffix(log, extension))
	return ok && dated.MatchString(suffix) && strings.HasSuffix(suffix, extension)
}
