package log

import (
	"github.com/odradek-mq/odradek/internal/ids"
)

// Found is a record that a search by time came to.
type Found struct {
	Offset    ids.Offset
	Timestamp int64
	Epoch     ids.LeaderEpoch
}

// NotFound is the result of a search that came to no record.
var NotFound = Found{Offset: ids.NoOffset, Timestamp: ids.NoTimestamp, Epoch: ids.NoLeaderEpoch}

// FindTime returns the first record with at least that timestamp. It gives ErrDamaged
// if the search ends right behind a pending hole, which may have an earlier one.
func (l *Log) FindTime(timestamp int64) (Found, error) {
	found, err := l.search(func(views []view, start ids.Offset) (Found, view, error) {
		for _, v := range views {
			if found, err := l.findIn(v, target{offset: start, timestamp: timestamp}); err != nil || found != NotFound {
				return found, v, err
			}
		}
		return NotFound, view{}, nil
	})
	reached := found.Offset
	if found == NotFound {
		reached = l.End().Offset
	}
	if _, pending := l.PendingHole(reached - 1); pending && err == nil {
		return NotFound, ErrDamaged
	}
	return found, err
}

// FindMaxTime returns the first record with the largest timestamp. As in Kafka,
// deleted records count for as long as their segment exists.
func (l *Log) FindMaxTime() (Found, error) {
	return l.search(func(views []view, _ ids.Offset) (Found, view, error) {
		var best view
		largest := ids.NoTimestamp
		for _, v := range views {
			timestamp, err := l.maxTimestamp(v.segment)
			if err != nil {
				return NotFound, v, err
			}
			// Where no record has a timestamp, the first one has the largest.
			if best.segment == nil || timestamp > largest {
				best, largest = v, timestamp
			}
		}
		// The segment may have grown since it was viewed, and the timestamp with it.
		l.mu.Lock()
		best.size = best.segment.size
		l.mu.Unlock()
		found, err := l.findIn(best, target{timestamp: largest})
		return found, best, err
	})
}

// search calls look with every segment, and again if the one that it fails on has
// been replaced meanwhile.
func (l *Log) search(look func(views []view, start ids.Offset) (Found, view, error)) (Found, error) {
	for {
		views, start, err := l.viewAll()
		if err != nil {
			return NotFound, err
		}
		found, last, err := look(views, start)
		unpin(views)
		if err == nil || !l.replaced(last.segment) {
			return found, l.readError(last.segment, err)
		}
	}
}

func (l *Log) findIn(v view, t target) (Found, error) {
	if largest, err := l.maxTimestamp(v.segment); err != nil || v.size == 0 || largest < t.timestamp {
		return NotFound, err
	}
	scan, err := l.seek(v, t)
	if err != nil {
		return NotFound, err
	}
	defer scan.close()
	for {
		if header, err := scan.find(t); header == nil {
			return NotFound, err
		}
		b, err := scan.batch()
		if err != nil {
			return NotFound, err
		}
		offset, timestamp, ok, err := b.FirstAtOrAfter(t.timestamp, t.offset)
		if err != nil {
			return NotFound, err
		}
		if ok {
			return Found{Offset: offset, Timestamp: timestamp, Epoch: b.LeaderEpoch()}, nil
		}
		scan.position += int64(len(b))
	}
}

func (l *Log) maxTimestamp(s *segment) (int64, error) {
	x, err := l.indexOf(s)
	if err != nil {
		return 0, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return x.maxTimestamp, nil
}

// viewAll pins every segment.
func (l *Log) viewAll() (views []view, start ids.Offset, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return nil, 0, ErrClosed
	}
	for i := range l.segments {
		views = append(views, l.viewAt(i, l.end))
	}
	return views, l.start, nil
}

func unpin(views []view) {
	for _, v := range views {
		v.segment.file.Unpin()
	}
}
