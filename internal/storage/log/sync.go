package log

import (
	"github.com/odradek-mq/odradek/internal/ids"
)

// Sync makes everything that was appended before the call durable, and returns
// the new sync point. Appends go on meanwhile.
func (l *Log) Sync() (Mark, error) {
	l.syncing.Lock()
	defer l.syncing.Unlock()
	l.mu.Lock()
	end, unchanged, closed := l.end, l.end == l.synced && !l.newNames, l.closed
	segments := l.segments[holding(l.segments, l.synced.Segment):]
	newNames, birth := l.newNames, l.birth
	l.newNames = false
	l.mu.Unlock()
	if closed {
		return Mark{}, ErrClosed
	}
	if unchanged {
		return end, nil
	}

	err := l.syncFiles(segments, newNames, birth)
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		// Running out of descriptors, for one, is no failure of the disk.
		l.newNames = l.newNames || newNames
		return Mark{}, err
	}
	l.synced = end
	return end, nil
}

func (l *Log) syncFiles(segments []*segment, newNames bool, birth ticket) error {
	for _, s := range segments {
		if err := s.sync(); err != nil {
			return err
		}
	}
	if !newNames {
		return nil
	}
	if err := l.env().FS.SyncDir(l.dir()); err != nil {
		return err
	}
	return l.env().syncDir(birth)
}

// StartWriteback asks the disk to write n bytes of a segment from position on,
// without waiting for it.
func (l *Log) StartWriteback(base ids.Offset, position, n int64) {
	l.mu.Lock()
	s := l.segments[holding(l.segments, base)]
	l.mu.Unlock()
	if s.base != base {
		return
	}
	if f, err := s.file.Acquire(); err == nil {
		f.StartWriteback(position, n)
		s.file.Release()
	}
}

// Checkpoint syncs the log and then writes what spares the next start from
// reading it: index pages, aborts, and a snapshot if one is due. If it reports that a
// snapshot is still to come, it should be called again even with no new append.
// The last checkpoint before a stop postpones nothing.
func (l *Log) Checkpoint(final bool) (again bool, err error) {
	l.maintaining.Lock()
	defer l.maintaining.Unlock()
	l.mu.Lock()
	segments, end := l.segments, l.end
	l.recent.release()
	l.mu.Unlock()

	urgency := l.snapshots.urgency(end, l.env().Now())
	if urgency == snapshotNow || urgency == snapshotSoon && final {
		urgency, err = snapshotNever, l.writeSnapshot()
	} else {
		_, err = l.Sync()
	}
	if err != nil {
		return true, err
	}
	for _, s := range segments {
		if err := l.writeIndex(s); err != nil {
			return true, err
		}
	}
	if err := l.fileAllAborts(checkpointAborts); err != nil {
		return true, err
	}
	return urgency == snapshotSoon, nil
}
