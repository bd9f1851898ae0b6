package producer

import (
	"cmp"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/reject"
)

// Ending is an order to end a producer's transaction on a partition.
type Ending struct {
	Producer ids.Producer
	batch.Marker
	// V2 says that the marker's epoch has to be above the transaction's.
	V2 bool
	// Only, if set, has the marker written only if the producer still has exactly this
	// transaction open, with nothing added. No coordinator epoch is compared then.
	Only *Open
}

// Open is a transaction that has no marker yet.
type Open struct {
	Producer ids.Producer
	// First and Last are the offsets of its first and last records so far.
	First, Last ids.Offset
	// AppendedMs is the broker's time at its last append, or when that was replayed.
	AppendedMs int64
	// CoordinatorEpoch is that of the producer's last marker, or -1.
	CoordinatorEpoch int32
}

// Abort is an aborted transaction. Last is the offset of its marker.
type Abort struct {
	Producer    ids.ProducerID
	First, Last ids.Offset
}

// Ended is a transaction that a marker has just ended.
type Ended struct {
	Producer    ids.ProducerID
	First, Last ids.Offset
	// Stable is where the oldest transaction that is still open begins, or else Last+1.
	// No transaction that ends later begins before it.
	Stable ids.Offset
	Commit bool
}

// opening is the start of an open transaction.
type opening struct {
	first    ids.Offset
	producer ids.ProducerID
}

func (o opening) compare(other opening) int { return cmp.Compare(o.first, other.first) }

// continues reports whether the producer, which may be unknown, has a transaction
// open at an epoch.
func (e *entry) continues(epoch ids.ProducerEpoch) bool {
	return e != nil && e.inTransaction() && e.epoch == epoch
}

func (e *entry) describeOpen(id ids.ProducerID) Open {
	o := Open{
		Producer: ids.Producer{ID: id, Epoch: e.epoch}, First: e.openedAt, Last: e.openedAt,
		AppendedMs: e.appendedMs, CoordinatorEpoch: e.coordinatorEpoch,
	}
	if e.count > 0 {
		o.Last = e.recent[e.count-1].lastOffset()
	}
	return o
}

// CheckEnding returns why a marker may not be appended, or nil. It changes nothing.
func (s *State) CheckEnding(end Ending) error {
	by := end.Producer
	e := s.producers[by.ID]
	if e == nil {
		e = newEntry()
	}
	if only := end.Only; only != nil {
		if o := e.describeOpen(by.ID); !e.inTransaction() || o.Producer != only.Producer || o.First != only.First || o.Last != only.Last {
			return reject.With(kerr.InvalidTxnState, "the transaction of producer %d from offset %d has ended or grown", by.ID, only.First)
		}
	}
	switch {
	case by.Epoch < e.epoch:
		return fenced(by, e.epoch)
	// The last epoch has no successor for its marker to take.
	case end.V2 && e.continues(by.Epoch) && by.Epoch != math.MaxInt16:
		return reject.With(kerr.InvalidProducerEpoch,
			"the marker is late: producer %d has begun its next transaction, at epoch %d", by.ID, by.Epoch)
	case end.Only == nil && end.CoordinatorEpoch < e.coordinatorEpoch:
		return reject.With(kerr.TransactionCoordinatorFenced,
			"the marker of producer %d has coordinator epoch %d, but this partition has seen %d", by.ID, end.CoordinatorEpoch, e.coordinatorEpoch)
	}
	return nil
}

func (s *State) applyMarker(b batch.Batch, nowMs int64) (Ended, bool) {
	marker, ok := b.Marker()
	if !ok {
		return Ended{}, false
	}
	e := s.touch(b, nowMs)
	e.coordinatorEpoch = marker.CoordinatorEpoch
	i, open := slices.BinarySearchFunc(s.open, opening{first: e.openedAt}, opening.compare)
	if !open {
		return Ended{}, false
	}
	ended := Ended{Producer: b.ProducerID(), First: e.openedAt, Last: b.BaseOffset(), Stable: b.NextOffset(), Commit: marker.Commit}
	s.open, e.openedAt = slices.Delete(s.open, i, i+1), ids.NoOffset
	if first, ok := s.FirstOpenOffset(); ok {
		ended.Stable = first
	}
	return ended, true
}

// FirstOpenOffset returns where the oldest open transaction starts, if any does.
func (s *State) FirstOpenOffset() (ids.Offset, bool) {
	if len(s.open) == 0 {
		return ids.NoOffset, false
	}
	return s.open[0].first, true
}

// OpenTransactions lists the open transactions, oldest first.
func (s *State) OpenTransactions() []Open {
	open := make([]Open, len(s.open))
	for i, o := range s.open {
		open[i] = s.producers[o.producer].describeOpen(o.producer)
	}
	return open
}

// ForgetTransactions is for a state that is about to skip a part of the log, which may
// hold the markers. A transaction that does go on is opened again by its next batch.
func (s *State) ForgetTransactions() {
	for _, o := range s.open {
		s.producers[o.producer].openedAt = ids.NoOffset
	}
	s.open = nil
}
