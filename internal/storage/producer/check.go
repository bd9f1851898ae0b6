package producer

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/reject"
)

// Duplicate tells where the first copy of a repeated batch was written.
type Duplicate struct {
	BaseOffset ids.Offset
	LastOffset ids.Offset
	// Timestamp is that copy's maximum timestamp.
	Timestamp int64
}

// Check judges a client's batch, which batch.Admit has accepted: it is a
// duplicate, or an error for the client, or else next in line to be appended.
// Check changes nothing. logNeverWritten says that the log has never held a
// record, as opposed to having lost them all to retention.
func (s *State) Check(b batch.Batch, logNeverWritten bool) (dup Duplicate, isDup bool, err error) {
	if !b.HasProducer() {
		return Duplicate{}, false, nil
	}
	e := s.producers[b.ProducerID()]
	if e == nil {
		return Duplicate{}, false, checkUnknown(b, logNeverWritten)
	}
	if w, ok := e.find(b); ok {
		return Duplicate{BaseOffset: w.baseOffset, LastOffset: w.lastOffset(), Timestamp: w.timestamp}, true, nil
	}
	return Duplicate{}, false, e.checkNext(b)
}

// checkUnknown lets a producer with no state start at any sequence, since its
// state may have expired. On a log that was never written nothing has expired,
// so a later sequence there has overtaken the producer's first batch.
func checkUnknown(b batch.Batch, logNeverWritten bool) error {
	switch {
	case b.ProducerEpoch() < ids.NoProducerEpoch:
		return fenced(b, ids.NoProducerEpoch)
	case logNeverWritten && b.BaseSequence() != 0:
		return outOfOrder(b, 0)
	}
	return nil
}

func (e *entry) find(b batch.Batch) (written, bool) {
	if b.ProducerEpoch() != e.epoch {
		return written{}, false
	}
	base, last := b.BaseSequence(), b.LastSequence()
	for _, w := range e.recent[:e.count] {
		if w.baseSequence == base && w.lastSequence == last {
			return w, true
		}
	}
	return written{}, false
}

func (e *entry) checkNext(b batch.Batch) error {
	var next int32
	if b.ProducerEpoch() == e.epoch {
		next = batch.AddSequence(e.lastSequence(), 1)
	}
	switch {
	case b.ProducerEpoch() < e.epoch:
		return fenced(b, e.epoch)
	// Kafka holds a producer to no sequence until it has used a real epoch.
	case b.BaseSequence() != next && e.epoch != ids.NoProducerEpoch:
		return outOfOrder(b, next)
	case e.inTransaction() && !b.Transactional():
		return reject.With(kerr.InvalidTxnState,
			"producer %d has a transaction open since offset %d: end it before writing outside one",
			b.ProducerID(), e.openedAt)
	}
	return nil
}

func fenced(b batch.Batch, current ids.ProducerEpoch) error {
	return reject.With(kerr.InvalidProducerEpoch,
		"producer %d sent epoch %d, but this partition is already at epoch %d",
		b.ProducerID(), b.ProducerEpoch(), current)
}

func outOfOrder(b batch.Batch, next int32) error {
	return reject.With(kerr.OutOfOrderSequenceNumber,
		"producer %d sent sequence %d in epoch %d, but this partition expects %d next",
		b.ProducerID(), b.BaseSequence(), b.ProducerEpoch(), next)
}
