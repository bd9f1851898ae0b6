package log

import (
	"slices"

	"github.com/odradek-mq/odradek/internal/ids"
)

// FirstLost returns where the log stops being whole, if a repair has left a gap in
// it since the last ForgetLoss. That may be a gap of compaction's, which looks the same.
// It lies before the start if the first segments were lost.
func (l *Log) FirstLost() (offset ids.Offset, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.losses) == 0 {
		return ids.NoOffset, false
	}
	return min(l.losses[0], l.end.Offset), true
}

// ForgetLoss durably declares the log whole, once it has been cut at FirstLost or
// its gaps have to be lived with. If it fails it can be repeated.
func (l *Log) ForgetLoss() error {
	if _, lost := l.FirstLost(); !lost {
		return nil
	}
	l.maintaining.Lock()
	defer l.maintaining.Unlock()
	if l.Closed() {
		return ErrClosed
	}
	for _, offset := range l.losses {
		if err := remove(l.env().FS, l.path(offset, lossExt)); err != nil {
			return err
		}
	}
	if err := l.env().FS.SyncDir(l.dir()); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.losses = nil
	return nil
}

// markLoss durably notes the first of some gaps. It has to come before the repair
// that makes the log look sound to the next start.
func (l *Log) markLoss(missing *gaps) error {
	if missing.count == 0 || len(l.losses) > 0 && l.losses[0] <= missing.lowest {
		return nil
	}
	if err := touch(l.env().FS, l.path(missing.lowest, lossExt)); err != nil {
		return err
	}
	l.losses = slices.Insert(l.losses, 0, missing.lowest)
	return l.env().FS.SyncDir(l.dir())
}
