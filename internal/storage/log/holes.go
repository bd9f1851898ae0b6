package log

import (
	"fmt"
	"slices"
	"sort"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/reject"
)

// ErrDamaged is the answer to a read that needs damaged bytes. Clients retry it,
// and get further once the damage is repaired or given up.
var ErrDamaged = reject.With(kerr.KafkaStorageError, "the records are damaged on the broker's disk, and await repair")

// Hole is a run of damaged bytes in a segment. No read returns any of them. While it
// is pending a read at its offsets fails, and once it is given up they are a gap.
type Hole struct {
	// From and To are the offsets between the sound batches on either side, or
	// the ends of the segment.
	From, To ids.Offset

	bytes   span
	givenUp bool
}

// String returns the first and the last offset.
func (h Hole) String() string { return fmt.Sprintf("%d-%d", h.From, h.To-1) }

// holes ascend, and have a sound batch between each two.
type holes []Hole

// endingAfter returns the holes that have bytes at or after position.
func (hs holes) endingAfter(position int64) holes {
	return hs[sort.Search(len(hs), func(i int) bool { return hs[i].bytes.to > position }):]
}

// before returns the holes that lie wholly before position.
func (hs holes) before(position int64) holes { return hs[:len(hs)-len(hs.endingAfter(position))] }

// from returns the holes that have offsets at or after one.
func (hs holes) from(offset ids.Offset) holes {
	return hs[sort.Search(len(hs), func(i int) bool { return hs[i].To > offset }):]
}

// at returns the hole that has offset, if any.
func (hs holes) at(offset ids.Offset) (Hole, bool) {
	if hs = hs.from(offset); len(hs) == 0 || hs[0].From > offset {
		return Hole{}, false
	}
	return hs[0], true
}

// within returns the holes that overlap a span.
func (hs holes) within(sp span) holes {
	hs = hs.endingAfter(sp.from)
	return hs[:sort.Search(len(hs), func(i int) bool { return hs[i].bytes.from >= sp.to })]
}

// replacing returns a copy that has others in the place of old.
func (hs holes) replacing(old Hole, others ...Hole) holes {
	i := slices.Index(hs, old)
	return slices.Concat(hs[:i], others, hs[i+1:])
}

func (hs holes) anyPending() bool {
	return slices.ContainsFunc(hs, func(h Hole) bool { return !h.givenUp })
}

// Holes returns the pending holes that reach past the start of the log, in order.
func (l *Log) Holes() (pending []Hole) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.segments {
		for _, h := range s.holes.from(l.start) {
			if !h.givenUp {
				pending = append(pending, h)
			}
		}
	}
	return pending
}

// PendingHole returns the pending hole that has an offset, if any.
func (l *Log) PendingHole(offset ids.Offset) (Hole, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	h, ok := l.segments[holding(l.segments, offset)].holes.at(offset)
	return h, ok && !h.givenUp && h.To > l.start
}

// InHole reports whether an offset lies in a hole, pending or given up.
func (l *Log) InHole(offset ids.Offset) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, ok := l.segments[holding(l.segments, offset)].holes.at(offset)
	return ok
}

// stopAtHole has a read that begins at position end before the next hole.
func (v *view) stopAtHole(position int64, limit Mark) {
	if ahead := v.segment.holes.within(span{position, v.end}); len(ahead) > 0 {
		v.end, v.next = ahead[0].bytes.from, ahead[0].From
		v.more = v.next < limit.Offset
	}
}
