package log

import (
	"errors"
	"math"
	"slices"
	"sort"

	"github.com/odradek-mq/odradek/internal/batch"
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
			if entries, err = l.abortsIn(s, from, to); err != nil {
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

// abortsIn returns the entries of s that overlap [from, to). It gives errMoved if s
// is no longer part of the log.
func (l *Log) abortsIn(s *segment, from, to ids.Offset) ([]abortEntry, error) {
	for faults := 0; ; {
		l.mu.Lock()
		x := s.aborts
		var seen abortIndex
		if x != nil {
			seen = *x
		}
		l.mu.Unlock()

		var found []abortEntry
		var err error
		filed := seen.filed.count > 0 && seen.filed.last >= from
		if filed && seen.unchecked {
			err = l.checkAborts(s)
		} else {
			found, err = l.searchAborts(s, &seen, filed, from, to)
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

func (l *Log) searchAborts(s *segment, x *abortIndex, filed bool, from, to ids.Offset) (found []abortEntry, err error) {
	more := true
	visit := func(e abortEntry) bool {
		if e.First < to {
			found = append(found, e)
		}
		more = e.stable < to
		return more
	}
	if filed {
		err = l.scanAborts(s, x.filed, from, visit)
	}
	for i := sort.Search(len(x.tail), func(i int) bool { return x.tail[i].Last >= from }); more && i < len(x.tail); i++ {
		visit(x.tail[i])
	}
	return found, err
}

// Committed is what a reader of committed transactions gets.
type Committed struct {
	Records Range
	// Aborts are the aborted transactions that overlap Records.
	Aborts []producer.Abort
	// More is as for Read.
	More bool
}

// ReadCommitted is Read up to a last stable offset.
func (l *Log) ReadCommitted(from, stable ids.Offset, maxBytes int, atLeastOne bool) (c Committed, err error) {
	if from >= stable {
		c.Records, c.More, err = l.Read(from, Mark{Offset: stable}, maxBytes, atLeastOne)
		return c, err
	}
	for {
		limit, limitIn, err := l.boundary(stable)
		if err != nil {
			return Committed{}, err
		}
		var v view
		if c.Records, v, err = l.read(from, limit, maxBytes, atLeastOne); err != nil || c.Records.Len() == 0 {
			return Committed{More: v.more}, err
		}
		c.More = v.more
		c.Aborts, err = l.abortsOver(c.Records, v, from, limit)
		// The records are pinned and their markers are not. But a marker goes only
		// with or after its transaction's batches.
		moved := l.replaced(v.segment) || l.replaced(limitIn)
		if err == nil && !moved {
			return c, nil
		}
		c.Records.Release()
		if !moved {
			return Committed{}, err
		}
	}
}

// abortsOver returns the aborts that overlap what was read from v.
func (l *Log) abortsOver(r Range, v view, from ids.Offset, limit Mark) ([]producer.Abort, error) {
	to := limit.Offset
	if v.more {
		to = v.next
	}
	if segments, err := l.withAborts(from, to); len(segments) == 0 {
		return nil, err
	}
	if end := r.position + int64(r.size); end < v.end {
		var err error
		if to, err = l.offsetAfter(v, end); err != nil {
			return nil, l.readError(v.segment, err)
		}
	}
	return l.Aborts(from, to)
}

// offsetAfter returns the offset that follows the last batch to begin before position.
func (l *Log) offsetAfter(v view, position int64) (next ids.Offset, err error) {
	scan, err := l.seek(v, target{offset: ids.NoOffset, timestamp: anyTime, position: position})
	if err != nil {
		return 0, err
	}
	defer scan.close()
	for scan.position < position {
		b, err := scan.header()
		if err != nil {
			return 0, err
		}
		next = b.NextOffset()
		scan.position += int64(b.Size())
	}
	return next, nil
}

// abortCarrier takes the entries of a segment that is being rewritten over to its
// successor. An entry goes with its marker: a reader that was told of an abort and
// never came to its marker would drop the producer's later transactions too.
type abortCarrier []abortEntry

func (l *Log) newAbortCarrier(e Extent) (abortCarrier, error) {
	entries, err := l.abortsIn(e.segment, e.Base, math.MaxInt64)
	if errors.Is(err, errMoved) {
		err = ErrClosed
	}
	return entries, err
}

// carry is told of each batch that stays, in order.
func (c *abortCarrier) carry(b batch.Batch, next *segment) {
	for len(*c) > 0 && (*c)[0].Last < b.BaseOffset() {
		*c = (*c)[1:]
	}
	if len(*c) > 0 && (*c)[0].Last == b.BaseOffset() && b.Count() > 0 {
		next.aborts = next.aborts.with((*c)[0])
	}
}
