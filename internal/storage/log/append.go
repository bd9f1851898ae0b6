package log

import (
	"errors"
	"math/rand/v2"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/reject"
	"github.com/odradek-mq/odradek/internal/storage/producer"
)

// Appended says where a batch is in the log.
type Appended struct {
	Base, Next ids.Offset
	// Duplicate is set if the batch had been appended before, and was not
	// written again. The other fields then describe the original.
	Duplicate    bool
	MaxTimestamp int64
	LogStart     ids.Offset
}

// Append checks b's sequence and claim, gives it its offsets and leader epoch in place, and
// writes it without syncing. b has passed batch.Admit.
//
// If b was written, written is called with it and the log's new end before any later
// append can begin, so its calls are in the order of the log.
func (l *Log) Append(b batch.Batch, claim producer.Claim, epoch ids.LeaderEpoch, settings *config.Topic, nowMs int64, written func(run Run, end Mark)) (Appended, error) {
	if int64(b.Size()) > settings.SegmentBytes {
		return Appended{}, reject.With(kerr.RecordListTooLarge,
			"a batch of %d bytes does not fit in a segment of %s: segment.bytes is %d", b.Size(), l.id, settings.SegmentBytes)
	}
	l.writing.Lock()
	defer l.writing.Unlock()
	start, end, err := l.ledAt(epoch)
	if err != nil {
		return Appended{}, err
	}

	original, duplicate, err := l.producers.Check(b, claim, end == 0)
	if errors.Is(err, producer.ErrUnverified) && claim.Guard.Predates(epoch) {
		err = ErrClosed // a change of leader may have voided the guard, and a retry gets a new one
	}
	if err != nil {
		return Appended{}, err
	}
	if duplicate {
		return Appended{
			Base: original.BaseOffset, Next: original.LastOffset + 1,
			Duplicate: true, MaxTimestamp: original.Timestamp, LogStart: start,
		}, nil
	}
	return l.place(b, start, end, settings, nowMs, written)
}

// ledAt returns the bounds of the log, if epoch is its leader's. l.writing is held.
func (l *Log) ledAt(epoch ids.LeaderEpoch) (start, end ids.Offset, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed || epoch != l.leading || epoch == ids.NoLeaderEpoch {
		return 0, 0, ErrClosed
	}
	return l.start, l.end.Offset, nil
}

// place writes a leader's batch that has passed every check, to a log with the given
// bounds. l.writing is held.
func (l *Log) place(b batch.Batch, start, base ids.Offset, settings *config.Topic, nowMs int64, written func(run Run, end Mark)) (Appended, error) {
	if _, err := l.segmentFor(b, settings, nowMs); err != nil {
		return Appended{}, err
	}
	b.SetBaseOffset(base)
	b.SetLeaderEpoch(l.leading)
	run, end, err := l.write(Run(b), settings.IndexIntervalBytes, nowMs)
	if err != nil {
		return Appended{}, err
	}
	written(run, end)
	return Appended{Base: b.BaseOffset(), Next: end.Offset, MaxTimestamp: b.MaxTimestamp(), LogStart: start}, nil
}

// segmentFor returns the active segment, which is a new one if b belongs in one.
// It needs only b's header. l.writing is held.
func (l *Log) segmentFor(b batch.Batch, settings *config.Topic, nowMs int64) (*segment, error) {
	active := l.active()
	if active.size > 0 && active.fullAt(active.size, b, settings, nowMs) {
		if err := l.roll(); err != nil {
			return nil, err
		}
		active = l.active()
	}
	if active.size == 0 {
		active.began(b, nowMs)
	}
	return active, nil
}

func (l *Log) active() *segment {
	l.mu.Lock()
	defer l.mu.Unlock()
	return last(l.segments)
}

// fullAt reports whether b belongs in a new segment once s has that size. As in
// Kafka, a segment's age is measured in the records' own time if they have any.
func (s *segment) fullAt(size int64, b batch.Batch, settings *config.Topic, nowMs int64) bool {
	ageMs := nowMs - s.openedMs
	if s.firstTimestamp >= 0 {
		ageMs = b.MaxTimestamp() - s.firstTimestamp
	}
	jitter := s.jitter * float64(min(settings.SegmentJitter, settings.SegmentAge).Milliseconds())
	return size+int64(b.Size()) > settings.SegmentBytes || ageMs > settings.SegmentAge.Milliseconds()-int64(jitter)
}

// began takes note of the first batch of an active segment.
func (s *segment) began(first batch.Batch, nowMs int64) {
	s.firstTimestamp, s.openedMs, s.jitter = first.MaxTimestamp(), nowMs, rand.Float64()
}

// write puts batches that have their offsets at the end of the log. It returns
// those that are in the log, after an error too, and its end. l.writing is held.
func (l *Log) write(run Run, indexInterval int, nowMs int64) (Run, Mark, error) {
	l.mu.Lock()
	active, end := last(l.segments), l.end
	l.mu.Unlock()
	if !l.laidOut {
		if err := l.create(active); err != nil {
			return nil, end, err
		}
	}
	f, err := active.file.Acquire()
	if err != nil {
		return nil, end, err
	}
	defer active.file.Release()
	n, err := f.WriteAt(run, end.Position)
	if err != nil {
		// The disk may be merely full, and the segment in use again later. Whole
		// batches stay, or a power cut could bring them back in place of others.
		run = run.within(min(n, len(run)-1))
		err = errors.Join(err, f.Truncate(end.Position+int64(len(run))))
	}

	for b := range run.Batches() {
		if ended, ok := l.producers.Apply(b, nowMs); ok || b.Transactional() {
			l.mu.Lock()
			if ok {
				l.holds, active.aborts = l.holds.add(ended), active.aborts.withEnded(ended)
			}
			l.showOpen()
			l.mu.Unlock()
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for b := range run.Batches() {
		at := Mark{Offset: b.BaseOffset(), Segment: active.base, Position: l.end.Position}
		if at != l.end {
			l.gapEnd.Store(int64(at.Offset))
		}
		active.index.add(b, at.Position, indexInterval)
		l.epochs = l.epochs.begin(b.LeaderEpoch(), l.end.Offset, at.Offset)
		l.recent.add(at, l.end)
		l.end.Offset, l.end.Position = b.NextOffset(), at.Position+int64(len(b))
	}
	active.size = l.end.Position
	return run, l.end, err
}

// create puts a new log on disk. If it fails it can be repeated. l.writing is held.
func (l *Log) create(first *segment) error {
	if !l.OnDisk() {
		if err := l.createDir(); err != nil {
			return err
		}
		l.mu.Lock()
		l.birth = l.env().newTicket()
		l.mu.Unlock()
	}
	if err := touch(l.env().FS, l.markerPath(0)); err != nil {
		return err
	}
	if err := first.create(); err != nil {
		return err
	}
	l.mu.Lock()
	l.laidOut, l.newNames = true, true
	l.mu.Unlock()
	return nil
}

// roll seals the active segment, which is not empty. It does not sync: recovery
// copes with any number of segments past the sync point. l.writing is held.
func (l *Log) roll() error {
	next := l.emptySegment(l.End().Offset)
	if err := next.create(); err != nil {
		return err
	}
	l.mu.Lock()
	l.segments = append(l.segments, next)
	l.end = Mark{Offset: next.base, Segment: next.base}
	l.recent.reset(l.end)
	l.newNames = true
	l.mu.Unlock()
	return nil
}
