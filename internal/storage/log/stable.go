package log

import (
	"slices"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/producer"
)

const (
	// maxHolds bounds the holds of one log. Beyond it the newest is prolonged, which
	// only keeps the last stable offset back until the watermark has caught up.
	maxHolds = 4096
	// spareHolds is the room that a log keeps while it has no hold.
	spareHolds = 16
)

// hold keeps the last stable offset at first until the watermark has passed the
// marker at last. Until then the marker could still be cut off.
type hold struct{ first, last ids.Offset }

// holds ascend in both fields.
type holds []hold

// add takes note of a transaction that has ended. One that began after another that
// is still open needs no hold, since the other's will cover it.
func (h holds) add(e producer.Ended) holds {
	switch {
	case e.Stable < e.First:
		return h
	case len(h) == maxHolds:
		h[len(h)-1].last = e.Last
		return h
	}
	return append(h, hold{e.First, e.Last})
}

// release drops the holds whose markers are below the watermark.
func (h holds) release(watermark ids.Offset) holds {
	n := slices.IndexFunc(h, func(x hold) bool { return x.last >= watermark })
	switch {
	case n >= 0:
		return slices.Delete(h, 0, n)
	case cap(h) > spareHolds:
		return nil
	}
	return h[:0]
}

// LastStable returns the offset below which every transaction has its marker below
// the watermark. It is not above the watermark, and may be below the log's start.
//
// The log forgets what the watermark has passed, so only a cut may lower that from
// one call to the next. For a log with no transaction under way it takes no lock.
func (l *Log) LastStable(watermark ids.Offset) ids.Offset {
	if !l.unstable.Load() {
		return watermark
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.holds = l.holds.release(watermark); len(l.holds) == 0 && l.firstOpen == ids.NoOffset {
		l.unstable.Store(false)
	}
	return l.stableUpTo(watermark)
}

// stableUpTo returns limit, or where a transaction that is open or held begins if
// that is less. l.mu is held.
func (l *Log) stableUpTo(limit ids.Offset) ids.Offset {
	if len(l.holds) > 0 {
		limit = min(limit, l.holds[0].first)
	}
	if l.firstOpen != ids.NoOffset {
		limit = min(limit, l.firstOpen)
	}
	return limit
}

// showOpen lets readers know of the oldest open transaction. It precedes any move of
// the log's end past it. l.writing and l.mu are held.
func (l *Log) showOpen() {
	l.firstOpen, _ = l.producers.FirstOpenOffset()
	l.unstable.Store(l.firstOpen != ids.NoOffset || len(l.holds) > 0)
}
