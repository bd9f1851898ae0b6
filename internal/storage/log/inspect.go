package log

import (
	"fmt"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
)

// An Inspector reads a log that is not open, and changes nothing.
type Inspector struct {
	// Known and Journaled are as for Recover. Without a sync point, any fault is damage.
	Known     State
	Journaled []batch.Batch
	// From spares the segments before the one that holds it.
	From ids.Offset
	// Batch is lent each sound batch in order, with the bytes of the segments that it
	// stands for, which is 0 for one that only the journal has.
	Batch func(b batch.Batch, stored int64) error
	// Flaw is told of all that is not sound.
	Flaw func(Flaw)
}

// Flaw is bytes that are not what was written, or are missing.
type Flaw struct {
	Path   string
	Reason string
	// Harmless says that a crash explains it, and that nothing committed is affected.
	Harmless bool
}

// Inspect goes through a log, and returns the offset that it starts at.
func (in Inspector) Inspect(env *Env, id ids.Partition) (start ids.Offset, err error) {
	l := New(env, id)
	found, err := l.list()
	if err != nil {
		return 0, err
	}
	defer retire(found.segments)
	segments := found.segments
	if len(segments) == 0 {
		segments = l.segments
	}
	start = max(found.marked, segments[0].base)
	if found.marked == in.Known.Start || found.marked == ids.NoOffset {
		if missing := in.Known.Bytes - bytesBetween(segments, in.Known.Start, in.Known.Synced); missing > 0 {
			in.Flaw(Flaw{Path: l.dir(), Reason: fmt.Sprintf("the segments are %d bytes shorter than when they were synced", missing)})
		}
	}
	for _, offset := range found.losses {
		in.Flaw(Flaw{Path: l.dir(), Reason: fmt.Sprintf("an earlier repair lost records from offset %d on", offset)})
	}

	var next ids.Offset
	for i := holding(segments, max(in.From, start)); i < len(segments); i++ {
		limit := unknownSyncPoint
		if i+1 < len(segments) {
			limit = segments[i+1].base
		}
		if next, err = in.segment(segments[i], limit); err != nil {
			return start, err
		}
	}
	for _, b := range in.Journaled {
		if b.BaseOffset() == next && err == nil {
			next, err = b.NextOffset(), in.Batch(b, 0)
		}
	}
	return start, err
}

// segment returns the offset that follows the last sound batch.
func (in Inspector) segment(s *segment, limit ids.Offset) (ids.Offset, error) {
	last := sound{next: s.base}
	if s.size == 0 {
		return last.next, nil
	}
	scan, err := s.scan(0, s.size, walkWindow)
	if err != nil {
		return 0, err
	}
	defer scan.close()
	var failure error
	err = scan.sift(unknownSyncPoint, limit, func(found sound) {
		in.between(s, last, found.bytes.from)
		last, scan.position = found, found.bytes.from
		raw, err := scan.bytes(int(found.bytes.size()))
		if err == nil {
			err = in.Batch(raw, found.bytes.size())
		}
		if scan.position = found.bytes.to; err != nil {
			failure, scan.position = err, scan.end
		}
	})
	if failure != nil {
		return 0, failure
	}
	if err == nil {
		in.between(s, last, s.size)
	}
	return last.next, err
}

// between reports the bytes from a sound batch up to a position, if there are any.
func (in Inspector) between(s *segment, last sound, position int64) {
	if position == last.bytes.to {
		return
	}
	at := Mark{Segment: s.base, Position: last.bytes.to}
	in.Flaw(Flaw{
		Path:     s.file.Path(),
		Reason:   fmt.Sprintf("%d bytes at position %d, where offset %d should follow, are no sound batch", position-at.Position, at.Position, last.next),
		Harmless: in.Known.Synced.Offset != unknownSyncPoint && !at.before(in.Known.Synced),
	})
}

// UnknownState is the State of a log whose directory has no sound manifest.
func UnknownState() State { return State{Synced: Mark{Offset: unknownSyncPoint}} }
