package log

import (
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/producer"
)

// replayer advances a snapshot over the batches that follow it.
type replayer struct {
	snapshot
	synced Mark
	nowMs  int64
}

// run stops at the first fault and returns it.
func (r *replayer) run(segments []*segment) error {
	for i, s := range segments {
		if i > 0 {
			if !r.continuesAt(s.base) {
				return damageIn(s.file.Path(), "the segment before it ends at offset %d", r.at.Offset)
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
		r.producers.Apply(b, r.nowMs)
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

// producersAt returns the producer state that the log had at a boundary, and the
// place that it was replayed from. l.maintaining and l.writing are held.
func (l *Log) producersAt(end Mark) (producer.State, Mark, error) {
	from, ok, err := l.readSnapshot(end.Offset)
	if err != nil {
		return producer.State{}, Mark{}, err
	}
	if first := l.segments[0].base; !ok || from.at.Segment < first {
		from.at = Mark{Offset: first, Segment: first}
	}
	nowMs := l.env.Now().UnixMilli()
	for _, s := range l.segments[holding(l.segments, from.at.Segment) : holding(l.segments, end.Segment)+1] {
		part := span{0, s.size}
		if s.base == from.at.Segment {
			part.from = from.at.Position
		}
		if s.base == end.Segment {
			part.to = end.Position
		}
		// Forgetting some producers is better than a follower that cannot go on.
		if err := s.replayProducers(part, &from.producers, nowMs); isDamage(err) {
			l.reportDamage(err)
		} else if err != nil {
			return producer.State{}, Mark{}, err
		}
	}
	return from.producers, from.at, nil
}

// replayProducers reads headers only, where those are enough.
func (s *segment) replayProducers(part span, producers *producer.State, nowMs int64) error {
	scan, err := s.scan(part.from, part.to, walkWindow)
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
		producers.Apply(b, nowMs)
		scan.position += int64(b.Size())
	}
	return nil
}
