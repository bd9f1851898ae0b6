package log

import (
	"errors"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/producer"
)

// Committed is what a reader of committed transactions gets.
type Committed struct {
	Records Range
	// Aborts are the aborted transactions that overlap Records.
	Aborts []producer.Abort
	// More is as for Read.
	More bool
}

// ReadCommitted is Read up to a last stable offset. If a cut has reopened a
// transaction since that was known, it stops before the transaction.
func (l *Log) ReadCommitted(from, stable ids.Offset, maxBytes int, atLeastOne bool) (c Committed, err error) {
	if from >= stable {
		c.Records, c.More, err = l.Read(from, Mark{Offset: stable}, maxBytes, atLeastOne)
		return c, err
	}
	for {
		if c, err = l.tryCommitted(from, stable, maxBytes, atLeastOne); !errors.Is(err, errMoved) {
			return c, err
		}
	}
}

// tryCommitted gives errMoved if the log changed so that the aborts may not fit the records.
func (l *Log) tryCommitted(from, stable ids.Offset, maxBytes int, atLeastOne bool) (Committed, error) {
	l.mu.Lock()
	cuts, stable := l.cuts, l.stableUpTo(stable)
	l.mu.Unlock()
	limit, limitIn, err := l.boundary(stable)
	if err != nil {
		return Committed{}, err
	}
	records, v, err := l.read(from, limit, maxBytes, atLeastOne)
	if err != nil || records.Len() == 0 {
		return Committed{More: v.more}, err
	}
	aborts, err := l.abortsOver(records, v, from, limit)

	// The records are pinned and their markers are not. But only a cut takes a marker
	// before its transaction's batches have gone.
	l.mu.Lock()
	cut := l.cuts != cuts
	l.mu.Unlock()
	if cut || l.replaced(v.segment) || l.replaced(limitIn) {
		err = errMoved
	}
	if err != nil {
		records.Release()
		return Committed{}, err
	}
	return Committed{Records: records, Aborts: aborts, More: v.more}, nil
}

// abortsOver returns the aborts that overlap what was read from v.
func (l *Log) abortsOver(r Range, v view, from ids.Offset, limit Mark) ([]producer.Abort, error) {
	// A reader that is told of an abort and never comes to its marker drops the
	// producer's later transactions too.
	from = max(from, v.segment.base)
	if skipped := v.segment.holes.before(r.position); len(skipped) > 0 {
		from = max(from, skipped[len(skipped)-1].To)
	}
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
	for scan.more() && scan.position < position {
		b, err := scan.header()
		if err != nil {
			return 0, err
		}
		next = b.NextOffset()
		scan.position += int64(b.Size())
	}
	return next, nil
}
