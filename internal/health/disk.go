package health

import (
	"fmt"
	"syscall"

	"github.com/dustin/go-humanize"
)

// CriticalDiskBytes is the free space below which a disk is about to stop everything.
const CriticalDiskBytes = 64 << 20

// Disk is the state of a file system, in bytes.
type Disk struct{ Free, Size uint64 }

// DiskOf returns the disk that a directory is on.
func DiskOf(dir string) (Disk, error) {
	var fs syscall.Statfs_t
	err := syscall.Statfs(dir, &fs)
	return Disk{Free: fs.Bavail * uint64(fs.Bsize), Size: fs.Blocks * uint64(fs.Bsize)}, err
}

// Low reports whether under 5% is free, or under 2 GiB if that is less, or under 96 MiB.
func (d Disk) Low() bool { return d.Free < max(CriticalDiskBytes*3/2, min(d.Size/20, 2<<30)) }

// Problems says if the disk is low. whose names it, as in "ClickHouse's disk".
func (d Disk) Problems(whose string) []Problem {
	if !d.Low() {
		return nil
	}
	return []Problem{{
		Cause: DiskLow, Critical: d.Free < CriticalDiskBytes,
		Summary: fmt.Sprintf("%s has %s free of %s, and nothing is stored once it is full.",
			whose, humanize.IBytes(d.Free), humanize.IBytes(d.Size)),
		SuggestedFix: "Free some space or add more, or shorten retention.",
	}}
}
