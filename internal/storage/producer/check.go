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

// Claim is what a batch comes with, beside its own header.
type Claim struct {
	// Guard is needed by a batch that opens a transaction.
	Guard Guard
	// Unsequenced says that a coordinator on this node built the batch. Its sequence
	// means nothing, so it is never a duplicate.
	Unsequenced bool
}

// ErrUnverified refuses a batch that would open a transaction without a live Guard.
var ErrUnverified = reject.With(kerr.InvalidTxnState, "the batch is not part of an ongoing transaction")

// Check judges a batch, which batch.Admit has accepted if it is a client's: it is a
// duplicate, or an error for the client, or else next in line to be appended.
// Check changes nothing. logNeverWritten says that the log has never held a
// record, as opposed to having lost them all to retention.
func (s *State) Check(b batch.Batch, claim Claim, logNeverWritten bool) (dup Duplicate, isDup bool, err error) {
	if !b.HasProducer() {
		return Duplicate{}, false, nil
	}
	e := s.producers[b.ProducerID()]
	if e == nil {
		e = newEntry()
	}
	if w, ok := e.find(b); ok && !claim.Unsequenced {
		return Duplicate{BaseOffset: w.baseOffset, LastOffset: w.lastOffset(), Timestamp: w.timestamp}, true, nil
	}
	if b.ProducerEpoch() < e.epoch {
		return Duplicate{}, false, fenced(b.Producer(), e.epoch)
	}
	v, verifying := s.verifying[b.ProducerID()]
	if b.Transactional() && !e.continues(b.ProducerEpoch()) && (!verifying || v.serial != claim.Guard.serial) {
		return Duplicate{}, false, ErrUnverified
	}
	switch {
	case claim.Unsequenced:
	case e.epoch != ids.NoProducerEpoch:
		err = e.checkNext(b)
	// Kafka holds a producer to no sequence until it has used a real epoch here, since
	// its state may have expired. But nothing has expired on a log that was never
	// written, and each v2 transaction begins at 0.
	case b.BaseSequence() != 0 && (logNeverWritten || v.V2 && e.count == 0):
		err = outOfOrder(b, 0)
	// An earlier batch that is still being verified must not be overtaken.
	case verifying && b.BaseSequence() > v.FirstSequence:
		err = outOfOrder(b, v.FirstSequence)
	}
	if err == nil && e.inTransaction() && !b.Transactional() {
		err = reject.With(kerr.InvalidTxnState,
			"producer %d has a transaction open since offset %d: end it before writing outside one",
			b.ProducerID(), e.openedAt)
	}
	return Duplicate{}, false, err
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
	// Sequences rise no faster than offsets, so within this distance none has wrapped and been used again.
	const halfOfAllSequences = 1 << 30
	for _, w := range e.stranded {
		if w.baseSequence == base && w.lastSequence == last && e.newest().lastOffset()-w.baseOffset < halfOfAllSequences {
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
	if b.BaseSequence() != next {
		return outOfOrder(b, next)
	}
	return nil
}

func fenced(by ids.Producer, current ids.ProducerEpoch) error {
	return reject.With(kerr.InvalidProducerEpoch,
		"producer %d sent epoch %d, but this partition is already at epoch %d", by.ID, by.Epoch, current)
}

func outOfOrder(b batch.Batch, next int32) error {
	return reject.With(kerr.OutOfOrderSequenceNumber,
		"producer %d sent sequence %d in epoch %d, but this partition expects %d next",
		b.ProducerID(), b.BaseSequence(), b.ProducerEpoch(), next)
}
