package log

import (
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/producer"
)

// replayer advances a snapshot over the batches that follow it.
type replayer struct {
	snapshot
	log       *Log
	synced    Mark
	committed ids.Offset // no marker below it needs a hold
	nowMs     int64
}

// run stops at the first fault and returns it.
func (r *replayer) run(segments []*segment) error {
	for i, s := range segments {
		if i > 0 {
			if !r.continuesAt(s.base) {
				return damageIn(s.file.Path(), "the segment before it ends at offset %d", r.at.Offset)
			}
			if err := r.log.spillAborts(segments[i-1], segments[i-1].aborts, 1); err != nil {
				return err
			}
			r.at = Mark{Offset: s.base, Segment: s.base}
		}
		if err := r.runSegment(s); err != nil {
			return err
		}
	}
	return nil
}

func (r *replayer) runSegment(s *segment) error {
	if r.at.Position == s.size {
		return nil
	}
	scan, err := s.scan(r.at.Position, s.size, walkWindow)
	if err != nil {
		return err
	}
	defer scan.close()
	for scan.more() {
		b, err := scan.batch()
		if err != nil {
			return err
		}
		overshoots := r.at.before(r.synced) && b.NextOffset() > r.synced.Offset
		if !r.continuesAt(b.BaseOffset()) || overshoots || b.NextOffset() <= b.BaseOffset() {
			return scan.damage("a batch begins at offset %d where %d was due", b.BaseOffset(), r.at.Offset)
		}
		if ended, ok := r.producers.Apply(b, r.nowMs); ok {
			r.holds, s.aborts = r.holds.add(ended).release(r.committed), s.aborts.withEnded(ended)
			if err := r.log.spillReplayed(s, s.aborts); err != nil {
				return err
			}
		}
		r.epochs = r.epochs.begin(b.LeaderEpoch(), r.at.Offset, b.BaseOffset())
		scan.position += int64(len(b))
		r.at.Offset, r.at.Position = b.NextOffset(), scan.position
	}
	return nil
}

// continuesAt reports whether the log may go on at offset. A synced log can have
// gaps. Past the sync point a gap means lost writes, or a torn base offset,
// which a batch's checksum does not cover.
func (r *replayer) continuesAt(offset ids.Offset) bool {
	return offset == r.at.Offset || offset > r.at.Offset && offset <= r.synced.Offset
}

// replayStart returns the newest state that is known at or before an offset.
// l.maintaining is held.
func (l *Log) replayStart(limit ids.Offset) (snapshot, error) {
	from, _, err := l.readSnapshot(limit)
	l.mu.Lock()
	defer l.mu.Unlock()
	from.skipTo(l.segments[0].base)
	return from, err
}

// rewound is what a log had at an earlier boundary.
type rewound struct {
	producers producer.State
	holds     holds
	from      Mark // where it was replayed from
}

// rewind returns the log's state at a boundary. l.maintaining and l.writing are held.
func (l *Log) rewind(end Mark) (rewound, error) {
	from, err := l.replayStart(end.Offset)
	if err != nil {
		return rewound{}, err
	}
	r := rewound{producers: from.producers, holds: from.holds, from: from.at}
	committed, nowMs := l.Committed(), l.env().Now().UnixMilli()
	for _, p := range l.partsBetween(from.at, end) {
		err := p.replay(&r.producers, nowMs, func(e producer.Ended) error {
			r.holds = r.holds.add(e).release(committed)
			return nil
		})
		if err != nil && !isDamage(err) {
			return rewound{}, err
		}
		if err != nil {
			l.suspect(p.segment)
		}
		if err != nil || p.endsAtHole {
			// Forgetting some producers is better than a follower that cannot go on.
			l.logger().Warn("a segment is damaged before a cut; transactions that were open there are forgotten", "file", p.segment.file.Path())
			r.producers.ForgetTransactions()
		}
	}
	return r, nil
}

// part is a run of whole batches in a segment.
type part struct {
	segment *segment
	span
	endsAtHole bool
}

// partsBetween returns what lies between two places. l.maintaining is held.
func (l *Log) partsBetween(from, end Mark) (parts []part) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.segments[holding(l.segments, from.Segment) : holding(l.segments, end.Segment)+1] {
		p := part{segment: s, span: span{0, s.size}}
		if s.base == from.Segment {
			p.from = from.Position
		}
		if s.base == end.Segment {
			p.to = end.Position
		}
		for _, h := range s.holes.within(p.span) {
			parts = append(parts, part{s, span{p.from, h.bytes.from}, true})
			p.from = h.bytes.to
		}
		parts = append(parts, p)
	}
	return parts
}

// replay applies the batches to producers, and tells of each transaction that ends.
// It reads headers only, where those are enough.
func (p part) replay(producers *producer.State, nowMs int64, ended func(producer.Ended) error) error {
	scan, err := p.segment.scan(p.from, p.to, walkWindow)
	if err != nil {
		return err
	}
	defer scan.close()
	for scan.more() {
		b, err := scan.header()
		if err == nil && b.Control() {
			b, err = scan.batch()
		}
		if err != nil {
			return err
		}
		if e, ok := producers.Apply(b, nowMs); ok {
			if err := ended(e); err != nil {
				return err
			}
		}
		scan.position += int64(b.Size())
	}
	return nil
}
