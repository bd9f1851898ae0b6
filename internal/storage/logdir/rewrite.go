package logdir

import (
	"errors"
	"syscall"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/log"
)

// Rewrite is log.Log.Rewrite, and keeps the manifest in step.
func (l *Log) Rewrite(run []log.Extent, filter log.Filter) error {
	defer l.dir.checkpointer.add(l)
	return l.dir.failIfUnfinished(l.Log.Rewrite(run, l.dir.leavingRoom(filter), func() error { return l.dir.manifest.record(l) }))
}

// failIfUnfinished takes the directory offline if err says that only a recovery can go on.
func (d *Dir) failIfUnfinished(err error) error {
	if _, unfinished := errors.AsType[*log.UnfinishedError](err); unfinished {
		return d.disk.fail(err)
	}
	return err
}

const (
	// A rewrite stops where it would leave less than this free, or less than a
	// twentieth of a small volume, rather than take the last bytes from producers.
	rewriteReserve = 64 << 20
	// spaceInterval is how much it writes between two looks at the free space.
	spaceInterval = 1 << 20
)

// leavingRoom returns filter with a check of the free space.
func (d *Dir) leavingRoom(filter log.Filter) log.Filter {
	unchecked := spaceInterval
	return func(b batch.Batch) (batch.Batch, error) {
		kept, err := filter(b)
		if unchecked += len(kept); err != nil || kept == nil || unchecked < spaceInterval {
			return kept, err
		}
		unchecked = 0
		space, err := d.Space()
		if err == nil && space.Usable < min(rewriteReserve, space.Total/20) {
			err = syscall.ENOSPC
		}
		return kept, d.disk.check(err)
	}
}

// SetCleaned is log.Log.SetCleaned, and has the next checkpoint record it.
func (l *Log) SetCleaned(offset ids.Offset, seen log.Extent) {
	l.Log.SetCleaned(offset, seen)
	l.dir.checkpointer.add(l)
}
