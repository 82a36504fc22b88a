package engine

import (
	"context"
	"os"
	"time"

	"github.com/agentvitals/agentvitals/internal/health"
)

// The reserve is a file that holds disk space back from whatever fills the disk. It is given up when the disk
// is nearly full, so that requests are still counted and alerts still stored while someone makes room.
const (
	reserveFile  = "reserve"
	reserveBytes = 128 << 20
)

// KeepReserve holds the reserve whenever there is room for it, until ctx ends.
func (e *Engine) KeepReserve(ctx context.Context) error {
	defer e.releaseReserve()
	for tick := time.Tick(time.Second); ; {
		switch disk, err := health.DiskOf(e.options.Dir); {
		case err != nil:
		case disk.Free < health.CriticalDiskBytes:
			e.releaseReserve()
		case e.reserved.Load() == 0:
			e.takeReserve(disk)
		}
		select {
		case <-tick:
		case <-ctx.Done():
			return nil
		}
	}
}

func (e *Engine) takeReserve(disk health.Disk) {
	size := min(reserveBytes, disk.Size/8)
	if disk.Free < size || (health.Disk{Free: disk.Free - size, Size: disk.Size}).Low() {
		return
	}
	if allocate(e.file(reserveFile), int64(size)) != nil {
		os.Remove(e.file(reserveFile)) // not every file system can
		return
	}
	e.reserved.Store(size)
	e.released.Store(0)
}

func (e *Engine) releaseReserve() {
	if size := e.reserved.Swap(0); size > 0 {
		e.released.Store(size)
		os.Remove(e.file(reserveFile))
	}
}

// Disk returns the state of the engine's disk. Space that the reserve gave back does not count as free.
func (e *Engine) Disk() (health.Disk, error) {
	disk, err := health.DiskOf(e.options.Dir)
	disk.Free -= min(disk.Free, e.released.Load())
	return disk, err
}
