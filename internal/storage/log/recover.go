package log

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/producer"
	"github.com/odradek-mq/odradek/internal/vfs"
)

// Recover opens a log that was last known in the given state, which is the zero
// State for a log that was never checkpointed.
//
// It reads the log from its newest snapshot on. Past the sync point, it cuts the
// log at the first fault. Below it, it sets the damaged bytes aside and keeps the
// rest. It then appends those of the journaled batches that continue the log,
// and syncs what it keeps. Last, it finds the holes of quarantined segments again.
func Recover(env *Env, id ids.Partition, known State, journaled []batch.Batch) (*Log, error) {
	l := New(env, id)
	if err := l.recover(known, journaled); err != nil {
		l.Close()
		return nil, fmt.Errorf("recovering %s: %w", l.dir(), err)
	}
	return l, nil
}

func (l *Log) recover(known State, journaled []batch.Batch) error {
	if err := l.load(known); err != nil {
		return err
	}
	nowMs := l.env().Now().UnixMilli()
	for _, b := range journaled {
		// An earlier batch is in the log already. A later one follows a lost
		// batch that was not journaled, so it was never committed.
		end := l.End()
		if b.BaseOffset() != end.Offset {
			continue
		}
		if end.Position == 0 {
			l.active().began(b, nowMs)
		}
		if _, _, err := l.write(Run(b), defaultIndexInterval, nowMs); err != nil {
			return err
		}
	}
	if _, err := l.Sync(); err != nil {
		return err
	}
	return l.VerifySuspects(context.Background())
}

// load fills a new Log with what is on disk.
func (l *Log) load(known State) error {
	segments, err := l.listSegments(&known)
	if err != nil || len(segments) == 0 {
		return err
	}
	from, ok, err := l.readSnapshot(math.MaxInt64)
	if err != nil {
		return err
	}
	err = l.checkSizes(segments, known)
	if ok && from.at.Segment >= segments[0].base && from.at.Offset > known.Synced.Offset {
		known.Synced = from.at
	}
	from.skipTo(segments[0].base)
	if err == nil {
		err = l.replay(segments, known, from)
	}
	if isDamage(err) {
		l.logger().Error("records that were synced are damaged or missing; checking the whole log", "error", err)
		// The replay may have cut a torn tail before it came across the damage.
		segments = slices.DeleteFunc(segments, func(s *segment) bool { return s.file.Retired() })
		if segments, known, err = l.repair(segments, known); err == nil {
			err = l.replay(segments, known, snapshot{at: Mark{Offset: segments[0].base, Segment: segments[0].base}})
		}
	}
	if err != nil {
		retire(segments)
	}
	return err
}

// checkSizes finds synced bytes that are missing, without reading any.
func (l *Log) checkSizes(segments []*segment, known State) error {
	if missing := known.Bytes - bytesBetween(segments, known.Start, known.Synced); missing > 0 {
		return damageIn(l.dir(), "the segments are %d bytes shorter than when they were synced", missing)
	}
	return nil
}

// replay verifies the log from a snapshot on, cuts a torn tail, and installs the
// result. It returns a damage error for any fault below the sync point.
func (l *Log) replay(segments []*segment, known State, from snapshot) error {
	r := replayer{log: l, snapshot: from, synced: known.Synced, committed: known.Committed, nowMs: l.env().Now().UnixMilli()}
	for i, s := range segments {
		s.aborts = restoreAborts(from.aborts, segments, i)
	}
	n := holding(segments, from.at.Segment)
	if s := segments[n]; s.base != from.at.Segment || s.size < from.at.Position {
		return damageIn(s.file.Path(), "the log ends before its snapshot at offset %d", from.at.Offset)
	}
	fault := r.run(segments[n:])
	if fault != nil && !isDamage(fault) {
		return fault
	}
	if fault != nil && r.at.before(r.synced) {
		return fault
	}
	// A truncation can put the sync point in a gap, past the last batch's offsets.
	reached := r.at.Segment == r.synced.Segment && r.at.Position == r.synced.Position
	if r.at.Offset < r.synced.Offset && !reached {
		return damageIn(l.dir(), "the log ends at offset %d but was synced up to %d", r.at.Offset, r.synced.Offset)
	}

	n = holding(segments, r.at.Segment)
	active := segments[n]
	if fault != nil {
		l.env().lost.Store(true)
		l.logger().Warn("cutting off a torn tail that was never synced",
			"offset", r.at.Offset, "bytes", totalSize(segments[n:])-r.at.Position, "reason", fault)
		if err := l.cutTail(segments[n:], r.at.Position); err != nil {
			return err
		}
		segments, active.size = segments[:n+1], r.at.Position
	}
	if max(r.at.Offset, known.Synced.Offset) < known.Start {
		r.producers = producer.State{} // their last batches may be among those that are missing
	}
	// The log cannot end before its sync point or its start. Batches do, if a crash
	// came in the middle of a cut, or took those after a gap that the start is in.
	var err error
	if least := max(known.Start, known.Synced.Offset); r.at.Offset < least {
		active, r.at = l.emptySegment(least), Mark{Offset: least, Segment: least}
		segments, err = append(segments, active), active.create()
	} else {
		err = active.activate(r.nowMs)
	}
	if err != nil {
		return err
	}

	l.producers, l.snapshots.newest, l.laidOut = r.producers, from.at, true
	l.mu.Lock()
	defer l.mu.Unlock()
	l.segments, l.synced, l.end = segments, known.Synced, r.at
	l.start = max(known.Start, segments[0].base)
	l.recent.reset(l.end)
	l.epochs = r.epochs.from(l.start)
	l.cleaned, l.committed = min(known.Cleaned, l.end.Offset), min(known.Committed, l.end.Offset)
	l.purged, l.holds = known.Purged, r.holds
	l.showOpen()
	// After a kill, what came after the sync point may be in memory only.
	l.birth, l.newNames = inherited, l.end.Segment != l.synced.Segment || l.synced == Mark{}
	return nil
}

// cutTail durably cuts the first of segments at position and removes the others.
func (l *Log) cutTail(segments []*segment, position int64) error {
	if err := touch(l.env().FS, l.cutNoticePath()); err != nil && !vfs.IsFull(err) {
		return err
	}
	if err := l.removeTail(segments[1:]); err != nil {
		return err
	}
	if _, err := segments[0].loadPages(position); err != nil {
		return err
	}
	if err := cutFile(segments[0].file, position); err != nil {
		return err
	}
	return remove(l.env().FS, l.cutNoticePath())
}

// activate readies a segment that was found on disk for appends.
func (s *segment) activate(nowMs int64) (err error) {
	if s.index, err = s.loadIndex(s.size); err != nil || s.size == 0 {
		return err
	}
	scan, err := s.scan(0, s.size, batch.HeaderSize)
	if err != nil {
		return err
	}
	defer scan.close()
	first, err := scan.header()
	if err == nil {
		s.began(first, nowMs)
	}
	return err
}
