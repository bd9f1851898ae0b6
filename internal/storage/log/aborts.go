package log

import (
	"errors"
	"math"
	"slices"
	"sort"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/producer"
)

// maxAbortRebuilds ends a search on a disk that does not keep what is written to it.
const maxAbortRebuilds = 3

// Aborts returns the aborted transactions that overlap [from, to), in the order of
// their markers. One may begin before the log does, or before the first of its batches
// that compaction has left.
func (l *Log) Aborts(from, to ids.Offset) ([]producer.Abort, error) {
	for {
		segments, err := l.withAborts(from, to)
		var found []producer.Abort
		for _, s := range segments {
			var entries []abortEntry
			if entries, err = l.abortsIn(s, abortQuery{from: from, to: to, limit: math.MaxInt}); err != nil {
				break
			}
			found = slices.Grow(found, len(entries))
			for _, e := range entries {
				found = append(found, e.Abort)
			}
		}
		if err == nil {
			return found, nil
		} else if !errors.Is(err, errMoved) {
			return nil, err
		}
	}
}

// withAborts returns the segments whose aborts may overlap [from, to).
func (l *Log) withAborts(from, to ids.Offset) (segments []*segment, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return nil, ErrClosed
	}
	for _, s := range l.segments[holding(l.segments, from):] {
		if x := s.aborts; x != nil && x.all.last >= from && x.all.first < to {
			segments = append(segments, s)
		}
	}
	return segments, nil
}

// abortQuery asks for the first entries that overlap [from, to).
type abortQuery struct {
	from, to ids.Offset
	limit    int
}

// abortsIn searches the entries of s. It gives errMoved if s is no longer part of the log.
func (l *Log) abortsIn(s *segment, q abortQuery) ([]abortEntry, error) {
	for faults := 0; ; {
		l.mu.Lock()
		x, seen := s.aborts, s.aborts.copied()
		l.mu.Unlock()

		var found []abortEntry
		var err error
		filed := seen.filed.count > 0 && seen.filed.last >= q.from
		if filed && seen.unchecked {
			err = l.checkAborts(s)
		} else {
			found, err = l.searchAborts(s, &seen, filed, q)
		}
		// The file is opened by its path, which may have passed to another.
		if l.Closed() || l.replaced(s) {
			return nil, errMoved
		}
		switch bad := errors.Is(err, errBadIndex); {
		case bad && faults < maxAbortRebuilds:
			faults++
			l.mu.Lock()
			x.unchecked = true
			l.mu.Unlock()
		case err != nil:
			return nil, l.readError(s, err)
		case !filed || !seen.unchecked && l.trusts(s, x):
			return found, nil
		}
	}
}

// trusts reports whether no rebuild has begun to write over the file that x tells of.
func (l *Log) trusts(s *segment, x *abortIndex) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return s.aborts == x && !x.unchecked
}

func (l *Log) searchAborts(s *segment, x *abortIndex, filed bool, q abortQuery) (found []abortEntry, err error) {
	more := true
	visit := func(e abortEntry) bool {
		if e.First < q.to {
			found = append(found, e)
		}
		more = e.stable < q.to && len(found) < q.limit
		return more
	}
	if filed {
		err = l.scanAborts(s, x.filed, q.from, visit)
	}
	for i := sort.Search(len(x.tail), func(i int) bool { return x.tail[i].Last >= q.from }); more && i < len(x.tail); i++ {
		visit(x.tail[i])
	}
	return found, err
}
