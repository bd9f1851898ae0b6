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
	extents, start := l.Extents(), l.Start()
	var size int64
	for _, e := range extents {
		size += e.Size
	}
	for _, e := range extents {
		if e.Next > limit {
			break
		}
		if e.Size == 0 {
			continue // it goes with the next one that expires
		}
		size -= e.Size
		expired := e.Next <= start || settings.RetentionBytes >= 0 && size >= settings.RetentionBytes
		if !expired && settings.RetentionMs >= 0 {
			newest, err := l.NewestTime(e)
			if err != nil {
				return start, err
			}
			expired = l.env().Now().UnixMilli()-newest > settings.RetentionMs
		}
		if !expired {
			break
		}
		start = max(start, e.Next)
	}
	return start, nil
}

// Trim durably raises the log's start to offset, or to its end if that is less, and
// removes the segments that lie wholly before it. It needs no free space.
func (l *Log) Trim(offset ids.Offset) error {
	l.maintaining.Lock()
	defer l.maintaining.Unlock()
	if l.Closed() {
		return ErrClosed
	}
	offset = min(max(offset, l.Start()), l.End().Offset)
	// On a full disk, making room comes before remembering idle producers.
	if err := l.prepareTrim(offset); err != nil && !vfs.IsFull(err) {
		return err
	}
	l.mu.Lock()
	n := holding(l.segments, offset)
	expired, first, moves := l.segments[:n], l.segments[n].base, offset > l.start
	l.mu.Unlock()
	if n == 0 && !moves {
		return l.removeExpired()
	}
	if _, err := l.Sync(); err != nil {
		return err
	}
	if err := l.moveMarker(offset); err != nil {
		return err
	}

	l.syncing.Lock()
	l.mu.Lock()
	l.segments, l.start, l.epochs = slices.Clone(l.segments[n:]), offset, l.epochs.from(offset)
	l.mu.Unlock()
	l.syncing.Unlock()
	retire(expired)
	l.expired = append(l.expired, expired...)
	if err := l.removeExpired(); err != nil {
		return err
	}
	return l.removeSnapshots(func(o ids.Offset) bool { return o < first })
}

// removeExpired can be repeated if it fails. l.maintaining is held.
func (l *Log) removeExpired() error {
	for ; len(l.expired) > 0; l.expired = l.expired[1:] {
		if err := l.removeSegment(l.expired[0]); err != nil {
			return err
		}
	}
	l.expired = nil
	return nil
}

// moveMarker sets the start of the log on disk, and syncs its directory.
// l.maintaining is held.
func (l *Log) moveMarker(offset ids.Offset) error {
	if offset != l.marked {
		if err := l.env().FS.Rename(l.markerPath(l.marked), l.markerPath(offset)); err != nil {
			return err
		}
		l.marked = offset
	}
	return l.env().FS.SyncDir(l.dir())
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
