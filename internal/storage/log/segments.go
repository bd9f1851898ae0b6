package log

import (
	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
)

// Extent describes a segment to those who work on whole ones.
type Extent struct {
	Base, Next ids.Offset
	Size       int64

	segment *segment
	cuts    int // of the log, at the time
}

// Extents describes the segments, oldest first. The last is the active one.
func (l *Log) Extents() []Extent {
	l.mu.Lock()
	defer l.mu.Unlock()
	extents := make([]Extent, len(l.segments))
	for i, s := range l.segments {
		extents[i] = Extent{Base: s.base, Next: l.end.Offset, Size: s.size, segment: s, cuts: l.cuts}
		if i > 0 {
			extents[i-1].Next = s.base
		}
	}
	return extents
}

// NewestTime returns the time from which a segment ages: that of its newest
// record, or of its last write if its records have none or a repair may bring newer ones.
func (l *Log) NewestTime(e Extent) (int64, error) {
	newest, err := l.maxTimestamp(e.segment)
	if err == nil && (newest < 0 || e.segment.holes.anyPending()) {
		var written int64
		written, err = l.lastWritten(e.segment)
		newest = max(newest, written)
	}
	return newest, l.readError(e.segment, err)
}

func (l *Log) lastWritten(s *segment) (int64, error) {
	info, err := l.env().FS.Stat(s.file.Path())
	if err != nil {
		return 0, err
	}
	return info.ModTime().UnixMilli(), nil
}

// FirstTime returns the timestamp of a segment's first batch, if it has one.
func (l *Log) FirstTime(e Extent) (int64, error) {
	if e.Size == 0 {
		return ids.NoTimestamp, nil
	}
	scan, err := e.segment.scan(0, e.Size, batch.HeaderSize)
	if err != nil {
		return 0, l.readError(e.segment, err)
	}
	defer scan.close()
	if !scan.more() {
		return ids.NoTimestamp, nil
	}
	first, err := scan.header()
	if err != nil {
		return 0, l.readError(e.segment, err)
	}
	return first.MaxTimestamp(), nil
}

// Walk lends visit each batch of a segment, whole and verified, until it fails.
// It gives ErrClosed if the segment is gone, and ErrDamaged if it has a pending hole.
func (l *Log) Walk(e Extent, visit func(batch.Batch) error) error {
	if e.segment.holes.from(l.Start()).anyPending() {
		return ErrDamaged
	}
	scan, err := e.segment.scan(0, e.Size, walkWindow)
	if err != nil {
		return l.readError(e.segment, err)
	}
	defer scan.close()
	for scan.more() {
		b, err := scan.batch()
		if err != nil {
			return l.readError(e.segment, err)
		}
		if err := visit(b); err != nil {
			return err
		}
		scan.position += int64(len(b))
	}
	return nil
}

// Seal begins a new segment, if e is still the active one and has records.
func (l *Log) Seal(e Extent) error { return l.sealSegment(e.Base) }

func (l *Log) sealSegment(base ids.Offset) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	if l.Closed() {
		return ErrClosed
	}
	if end := l.End(); end.Segment != base || end.Position == 0 {
		return nil
	}
	return l.roll()
}
