package log

import (
	"errors"
	"slices"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/producer"
)

// checkAborts compares the file of s with what it should hold, and rebuilds it if they
// differ. It does nothing if another goroutine has done so, or if s has gone.
func (l *Log) checkAborts(s *segment) error {
	l.maintaining.Lock()
	defer l.maintaining.Unlock()
	l.mu.Lock()
	x := s.aborts
	due := x != nil && x.unchecked && !l.closed
	l.mu.Unlock()
	if !due || l.replaced(s) {
		return nil
	}
	_, err := l.verifyAborts(s, x.filed, s.base)
	if errors.Is(err, errBadIndex) {
		return l.rebuildAborts(s, x)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	x.unchecked = err != nil
	return err
}

// rebuildAborts finds the entries that old has filed again, by a replay from the last
// snapshot before s. Appends go on meanwhile. l.maintaining is held.
func (l *Log) rebuildAborts(s *segment, old *abortIndex) error {
	from, err := l.replayStart(s.base)
	if err != nil {
		return err
	}
	l.mu.Lock()
	end := Mark{Segment: s.base, Position: s.size}
	l.mu.Unlock()
	// A pending hole may have a marker, or the head of a transaction.
	if slices.ContainsFunc(l.Holes(), func(h Hole) bool { return h.To > from.at.Offset && h.From <= old.filed.last }) {
		return ErrDamaged
	}
	l.logger().Warn("rebuilding an index of aborted transactions", "file", l.path(s.base, abortsExt))
	var x *abortIndex
	for _, p := range l.partsBetween(from.at, end) {
		err := p.replay(&from.producers, l.env().Now().UnixMilli(), func(e producer.Ended) error {
			if p.segment != s || e.Last > old.filed.last {
				return nil
			}
			x = x.withEnded(e)
			return l.spillReplayed(s, x)
		})
		if err != nil {
			return l.readError(p.segment, err)
		}
	}
	if err := l.spillAborts(s, x, 1); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range old.tail {
		x = x.with(e)
	}
	s.aborts = x
	return nil
}

// verifyAborts reads the whole file of s, and gives errBadIndex unless it matches
// filed. It returns the summary of the entries whose markers lie before end.
func (l *Log) verifyAborts(s *segment, filed abortSummary, end ids.Offset) (before abortSummary, err error) {
	var found abortSummary
	err = l.scanAborts(s, filed, s.base, func(e abortEntry) bool {
		if found.add(e); e.Last < end {
			before = found
		}
		return true
	})
	if err == nil && found != filed {
		err = errBadIndex
	}
	return before, err
}

// abortsBefore returns the index that s is left with if it is cut at end.
// l.maintaining and l.writing are held.
func (l *Log) abortsBefore(s *segment, end ids.Offset) (*abortIndex, error) {
	l.mu.Lock()
	old := s.aborts.copied()
	l.mu.Unlock()
	x := &abortIndex{filed: old.filed, unchecked: old.unchecked}
	if old.filed.count > 0 && old.filed.last >= end {
		var err error
		x.filed, err = l.verifyAborts(s, old.filed, end)
		if x.unchecked = errors.Is(err, errBadIndex); x.unchecked {
			// This has the right bounds and matches no file, so a reader will rebuild it.
			x.filed = abortSummary{count: 1, first: old.filed.first, last: end - 1}
		} else if err != nil {
			return nil, err
		}
	}
	x.all = x.filed
	for _, e := range old.tail {
		if e.Last < end {
			x = x.with(e)
		}
	}
	if x.all.count == 0 {
		return nil, nil
	}
	return x, nil
}
