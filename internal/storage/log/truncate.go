package log

import (
	"slices"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/diskfile"
	"github.com/odradek-mq/odradek/internal/vfs"
)

// Truncate removes the batch that holds offset and all later ones, and rebuilds
// the producer state and epochs without them. It leaves the log with no leader.
//
// Before it cuts anything it lowers the sync point and calls record, which makes
// the log's State durable. After an error the log can only be closed.
func (l *Log) Truncate(offset ids.Offset, record func() error) error {
	l.Lead(ids.NoLeaderEpoch)
	end := l.End()
	if offset >= end.Offset {
		return nil
	}
	at, err := l.markBefore(offset, end)
	if err != nil {
		return err
	}

	l.maintaining.Lock()
	defer l.maintaining.Unlock()
	l.writing.Lock()
	defer l.writing.Unlock()
	if at.Segment < l.segments[0].base {
		// Retention has overtaken the truncation.
		at = Mark{Offset: l.segments[0].base, Segment: l.segments[0].base}
	}
	if _, err := l.Sync(); err != nil {
		return err
	}
	// A snapshot would vouch for a sync point that is about to be lowered.
	if err := l.removeSnapshots(func(o ids.Offset) bool { return o >= at.Offset }); err != nil {
		return err
	}
	if err := l.env.FS.SyncDir(l.dir()); err != nil {
		return err
	}
	if at.Offset < l.Start() {
		if err := l.moveStart(at.Offset); err != nil {
			return err
		}
	}
	// The end comes down with the sync point, or a Sync would raise it again.
	l.mu.Lock()
	l.synced, l.end, l.newest = at, at, at
	segments := l.segments
	l.mu.Unlock()
	if err := record(); err != nil {
		return err
	}

	l.syncing.Lock()
	defer l.syncing.Unlock()
	n := holding(segments, at.Segment)
	if err := l.cutTail(segments[n:], at.Position); err != nil {
		return err
	}
	retire(segments)
	return l.load(l.State())
}

// markBefore returns the boundary before the batch that holds offset.
func (l *Log) markBefore(offset ids.Offset, end Mark) (Mark, error) {
	offset = max(offset, l.Start())
	l.mu.Lock()
	v := l.viewAt(holding(l.segments, offset), end)
	l.mu.Unlock()
	defer v.segment.file.Unpin()

	t := target{offset: offset, timestamp: anyTime}
	scan, err := l.seek(v, t)
	if err != nil {
		return Mark{}, err
	}
	defer scan.close()
	b, err := scan.find(t)
	if b != nil {
		offset = min(offset, b.BaseOffset())
	}
	return Mark{Offset: offset, Segment: v.segment.base, Position: scan.position}, err
}

// cutTail durably cuts the first of segments at position and removes the others.
//
// A kill can leave the cut made and not synced, for a later power cut to undo
// beneath new records. A temporary file tells the next start to sync it.
func (l *Log) cutTail(segments []*segment, position int64) error {
	unfinished := l.path(segments[0].base, ".cut"+diskfile.TempSuffix)
	if err := touch(l.env.FS, unfinished); err != nil && !vfs.IsFull(err) {
		return err
	}
	for _, s := range slices.Backward(segments[1:]) {
		if err := l.removeSegment(s); err != nil {
			return err
		}
	}
	if err := l.env.FS.SyncDir(l.dir()); err != nil {
		return err
	}
	if _, err := segments[0].loadPages(position); err != nil {
		return err
	}
	if err := cutFile(segments[0].file, position); err != nil {
		return err
	}
	return remove(l.env.FS, unfinished)
}
