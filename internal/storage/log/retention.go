package log

import (
	"slices"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/vfs"
)

// Retained returns the offset from which settings say that the log is to be
// kept. Whole segments expire, oldest first, and only those below limit.
func (l *Log) Retained(settings *config.Topic, limit ids.Offset) (ids.Offset, error) {
	l.mu.Lock()
	segments, start, end := l.segments, l.start, l.end
	sizes := make([]int64, len(segments))
	for i, s := range segments {
		sizes[i] = s.size
	}
	size := totalSize(segments)
	l.mu.Unlock()

	for i, s := range segments {
		next := end.Offset
		if i+1 < len(segments) {
			next = segments[i+1].base
		}
		if next > limit || next == s.base {
			break
		}
		size -= sizes[i]
		expired := next <= start || settings.RetentionBytes >= 0 && size >= settings.RetentionBytes
		if !expired && settings.RetentionMs >= 0 {
			newest, err := l.newestTime(s)
			if err != nil {
				return start, l.readError(s, err)
			}
			expired = l.env.Now().UnixMilli()-newest > settings.RetentionMs
		}
		if !expired {
			break
		}
		start = max(start, next)
	}
	return start, nil
}

// newestTime returns the time from which a segment ages: that of its newest
// record, or of its last write if its records have none.
func (l *Log) newestTime(s *segment) (int64, error) {
	if newest, err := l.maxTimestamp(s); err != nil || newest >= 0 {
		return newest, err
	}
	return l.lastWritten(s)
}

func (l *Log) lastWritten(s *segment) (int64, error) {
	info, err := l.env.FS.Stat(s.file.Path())
	if err != nil {
		return 0, err
	}
	return info.ModTime().UnixMilli(), nil
}

// Trim durably raises the log's start to offset, which is not past its end, and
// removes the segments that lie wholly before it. It needs no free space.
func (l *Log) Trim(offset ids.Offset) error {
	l.maintaining.Lock()
	defer l.maintaining.Unlock()
	if l.Closed() {
		return ErrClosed
	}
	offset = max(offset, l.Start())
	// On a full disk, making room comes before remembering idle producers.
	if err := l.prepareTrim(offset); err != nil && !vfs.IsFull(err) {
		return err
	}
	l.mu.Lock()
	n := holding(l.segments, offset)
	expired, first, moves := l.segments[:n], l.segments[n].base, offset > l.start
	l.mu.Unlock()
	if n == 0 && !moves {
		return nil
	}
	if _, err := l.Sync(); err != nil {
		return err
	}
	if err := l.moveStart(offset); err != nil {
		return err
	}

	l.syncing.Lock()
	l.mu.Lock()
	l.segments = slices.Clone(l.segments[n:])
	l.mu.Unlock()
	l.syncing.Unlock()
	for _, s := range expired {
		if err := l.removeSegment(s); err != nil {
			return err
		}
	}
	return l.removeSnapshots(func(o ids.Offset) bool { return o < first })
}

// moveStart durably sets the start of the log. l.maintaining is held.
func (l *Log) moveStart(offset ids.Offset) error {
	if offset != l.marked {
		if err := l.env.FS.Rename(l.markerPath(l.marked), l.markerPath(offset)); err != nil {
			return err
		}
		l.marked = offset
	}
	if err := l.env.FS.SyncDir(l.dir()); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.start, l.epochs = offset, l.epochs.from(offset)
	return nil
}

// prepareTrim seals the active segment if all of it is to go, and snapshots the
// producers that only the segments before offset know of.
func (l *Log) prepareTrim(offset ids.Offset) error {
	l.writing.Lock()
	var err error
	if end := l.End(); offset == end.Offset && end.Position > 0 {
		err = l.roll()
	}
	l.writing.Unlock()

	l.mu.Lock()
	n := holding(l.segments, offset)
	first := l.segments[n].base
	l.mu.Unlock()
	if err != nil || n == 0 || l.snapshots.newest.Segment >= first {
		return err
	}
	return l.writeSnapshot()
}
