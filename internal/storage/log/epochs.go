package log

import (
	"slices"
	"sort"

	"github.com/odradek-mq/odradek/internal/ids"
)

// EpochEnd says where a leader epoch's records end.
type EpochEnd struct {
	Epoch ids.LeaderEpoch
	End   ids.Offset
}

// UnknownEpochEnd is the answer for an epoch that the log has not reached.
var UnknownEpochEnd = EpochEnd{Epoch: ids.NoLeaderEpoch, End: ids.NoOffset}

// epochs lists where each leader epoch begins; epochs and starts strictly ascend. Only
// the last epoch can be without records, and it is the one that the leader has
// just announced, so the list can always be rebuilt from the batches.
//
// Where the epoch changes across a gap, the gap counts for the later one. The true
// boundary is unknown, and a replica that cuts too much only copies it again, while
// one that cuts too little keeps records that were never committed. A consumer is
// the other way round: it has read only what was committed, and must not be told
// that it was lost.
type epochs []epochStart

type epochStart struct {
	epoch ids.LeaderEpoch
	start ids.Offset
	first ids.Offset // of its first batch, which is past start after a gap
}

// begin returns the list with epoch as its last, beginning at start unless it has begun.
func (e epochs) begin(epoch ids.LeaderEpoch, start, first ids.Offset) epochs {
	n := len(e)
	if n > 0 && e[n-1].epoch == epoch {
		return e
	}
	for n > 0 && (e[n-1].epoch >= epoch || e[n-1].start >= start) {
		n--
	}
	return append(e[:n], epochStart{epoch, start, first})
}

// from returns the list without what lies before offset.
func (e epochs) from(offset ids.Offset) epochs {
	n := sort.Search(len(e), func(i int) bool { return e[i].start > offset })
	if n == 0 {
		return e
	}
	e = slices.Clone(e[n-1:])
	e[0].start, e[0].first = offset, max(e[0].first, offset)
	return e
}

// before returns the list without the epochs that begin at or after offset.
func (e epochs) before(offset ids.Offset) epochs {
	return e[:sort.Search(len(e), func(i int) bool { return e[i].start >= offset })]
}

// after returns the index of the first epoch above asked, or the length of the list.
func (e epochs) after(asked ids.LeaderEpoch) int {
	return sort.Search(len(e), func(i int) bool { return e[i].epoch > asked })
}

// end returns the end of the largest epoch that is not above asked.
func (e epochs) end(asked ids.LeaderEpoch, logEnd ids.Offset) EpochEnd {
	next := e.after(asked)
	switch {
	case asked == ids.NoLeaderEpoch || len(e) == 0:
		return UnknownEpochEnd
	case next == 0:
		return EpochEnd{asked, e[0].start}
	case next < len(e):
		return EpochEnd{e[next-1].epoch, e[next].start}
	case e[next-1].epoch == asked:
		return EpochEnd{asked, logEnd}
	default:
		return UnknownEpochEnd
	}
}

// at returns the epoch in which offset was or will be written.
func (e epochs) at(offset ids.Offset) ids.LeaderEpoch {
	n := sort.Search(len(e), func(i int) bool { return e[i].start > offset })
	if n == 0 {
		return ids.NoLeaderEpoch
	}
	return e[n-1].epoch
}

// allow reports whether a batch with an offset may have an epoch. Any may before the
// start of the log.
func (e epochs) allow(epoch ids.LeaderEpoch, offset ids.Offset) bool {
	known := e.at(offset)
	return known == epoch || known == ids.NoLeaderEpoch
}

// EndOfEpoch returns the end of the largest epoch that is not above asked.
func (l *Log) EndOfEpoch(asked ids.LeaderEpoch) EpochEnd {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.epochs.end(asked, l.end.Offset)
}

// EndOfEpochForConsumers is EndOfEpoch, except that a gap counts for the earlier epoch.
func (l *Log) EndOfEpochForConsumers(asked ids.LeaderEpoch) EpochEnd {
	l.mu.Lock()
	defer l.mu.Unlock()
	end := l.epochs.end(asked, l.end.Offset)
	if next := l.epochs.after(asked); end != UnknownEpochEnd && next < len(l.epochs) {
		end.End = min(l.epochs[next].first, l.end.Offset)
	}
	return end
}

// EpochAt returns the leader epoch in which offset was or will be written.
func (l *Log) EpochAt(offset ids.Offset) ids.LeaderEpoch {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.epochs.at(offset)
}

// LastEpoch returns the leader epoch of the last offset, or ids.NoLeaderEpoch if
// the log is empty.
func (l *Log) LastEpoch() ids.LeaderEpoch {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.epochs.at(l.end.Offset - 1)
}

// Lead begins a leader epoch at the end of the log, and refuses appends of any
// other from now on. With ids.NoLeaderEpoch it refuses them all, takes copies
// instead, and forgets an epoch in which nothing was written.
func (l *Log) Lead(epoch ids.LeaderEpoch) {
	l.writing.Lock()
	defer l.writing.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.leading = epoch
	if epoch == ids.NoLeaderEpoch {
		l.epochs = l.epochs.before(l.end.Offset)
		l.producers.RevokeAll()
	} else {
		l.epochs = l.epochs.begin(epoch, l.end.Offset, l.end.Offset)
		l.purged = min(l.purged, l.end.Offset) // the offsets from here on go to new records
	}
}
