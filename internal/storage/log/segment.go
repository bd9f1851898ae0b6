package log

import (
	"cmp"
	"slices"
	"time"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/filecache"
	"github.com/odradek-mq/odradek/internal/vfs"
)

// segment is one file of batches, stored exactly as Kafka stores them. Only the
// last segment of a log, the active one, is appended to.
type segment struct {
	base      ids.Offset
	owner     uint32 // see Log.owner
	file      *filecache.File
	indexFile *filecache.File
	holes     holes     // never changed: see revise
	acquitted time.Time // when it was last suspected in vain

	// Guarded by Log.mu.
	size   int64
	index  *index      // of a sealed segment, nil until a reader needs it
	aborts *abortIndex // nil if the segment has none

	// Guarded by Log.writing, and kept for the active segment only.
	firstTimestamp int64   // of the first batch: segment.ms counts from it
	openedMs       int64   // stands in for firstTimestamp if records have none
	jitter         float64 // this segment's share of segment.jitter.ms
}

func (l *Log) newSegment(base ids.Offset, size int64) *segment {
	return &segment{
		base:      base,
		owner:     l.owner(),
		file:      l.env().Files.File(l.path(base, segmentExt)),
		indexFile: l.env().Files.File(l.path(base, indexExt)),
		size:      size,
	}
}

func (l *Log) emptySegment(base ids.Offset) *segment {
	s := l.newSegment(base, 0)
	s.index = newIndex(base)
	return s
}

// create makes the segment's file.
func (s *segment) create() error {
	if _, err := s.file.Create(); err != nil {
		return err
	}
	s.file.Release()
	return nil
}

// cutFile shortens a file durably.
func cutFile(file *filecache.File, size int64) error {
	f, err := file.Acquire()
	if err != nil {
		return err
	}
	defer file.Release()
	return setSize(f, size)
}

func setSize(f vfs.File, size int64) error {
	if err := f.Truncate(size); err != nil {
		return err
	}
	return f.Sync()
}

func (s *segment) sync() error {
	f, err := s.file.Acquire()
	if err != nil {
		return err
	}
	defer s.file.Release()
	return f.Sync()
}

// removeSegment removes a segment's files. The caller syncs the directory if it matters.
func (l *Log) removeSegment(s *segment) error {
	retire([]*segment{s})
	if err := l.removeIndexes(s.base); err != nil {
		return err
	}
	if err := remove(l.env().FS, s.file.Path()); err != nil {
		return err
	}
	return l.lift(s)
}

func (l *Log) removeIndexes(base ids.Offset) error {
	if err := remove(l.env().FS, l.path(base, indexExt)); err != nil {
		return err
	}
	return remove(l.env().FS, l.path(base, abortsExt))
}

func retire(segments []*segment) {
	for _, s := range segments {
		s.file.Retire()
		s.indexFile.Retire()
	}
}

// holding returns the position in segments of the one that would hold offset.
func holding(segments []*segment, offset ids.Offset) int {
	i, found := slices.BinarySearchFunc(segments, offset, func(s *segment, offset ids.Offset) int {
		return cmp.Compare(s.base, offset)
	})
	if found {
		return i
	}
	return max(i-1, 0)
}

func last(segments []*segment) *segment { return segments[len(segments)-1] }

func totalSize(segments []*segment) (size int64) {
	for _, s := range segments {
		size += s.size
	}
	return size
}

// bytesBetween returns the bytes from the head of the segment that holds start up to end.
func bytesBetween(segments []*segment, start ids.Offset, end Mark) (size int64) {
	if start >= end.Offset {
		return 0 // which segment holds start is not settled until it has a record
	}
	for _, s := range segments[holding(segments, start):] {
		switch {
		case s.base < end.Segment:
			size += s.size
		case s.base == end.Segment:
			size += min(s.size, end.Position)
		}
	}
	return size
}
