package logdir

import (
	"errors"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/log"
	"github.com/odradek-mq/odradek/internal/storage/volume"
)

// Rewrite is log.Log.Rewrite, and keeps the manifest in step.
func (l *Log) Rewrite(run []log.Extent, filter log.Filter) error {
	defer l.changed()
	room := l.Dir().roomCheck()
	err := l.Log.Rewrite(run, func(b batch.Batch) (batch.Batch, error) {
		kept, err := filter(b)
		if err != nil || kept == nil {
			return kept, err
		}
		return kept, room(len(kept))
	}, l.record)
	return l.Dir().failIfUnfinished(err)
}

// failIfUnfinished takes the directory offline if err says that only a recovery can go on.
func (d *Dir) failIfUnfinished(err error) error {
	if _, unfinished := errors.AsType[*log.UnfinishedError](err); unfinished {
		return d.disk.Fail(err)
	}
	return err
}

const (
	// A rewrite or a move stops where it would leave less than this free, or less than a
	// twentieth of a small volume, rather than take the last bytes from producers.
	rewriteReserve = 64 << 20
	// spaceInterval is how much it writes between two looks at the free space.
	spaceInterval = 1 << 20
)

// roomCheck returns a function to call before each n bytes of a large copy.
func (d *Dir) roomCheck() func(n int) error {
	unchecked := spaceInterval
	return func(n int) error {
		if unchecked += n; unchecked < spaceInterval {
			return nil
		}
		unchecked = 0
		space, err := d.Space()
		if err == nil && space.Usable < min(rewriteReserve, space.Total/20) {
			return volume.ErrFull
		}
		return err
	}
}

// SetCleaned is log.Log.SetCleaned, and has the next checkpoint record it.
func (l *Log) SetCleaned(offset ids.Offset, seen log.Extent) {
	l.Log.SetCleaned(offset, seen)
	l.changed()
}
