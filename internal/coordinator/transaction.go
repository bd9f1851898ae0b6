package coordinator

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/replica"
	"github.com/odradek-mq/odradek/internal/storage/producer"
)

// Whether a producer may write is for the log to say, which knows its epoch and its
// guards. So a transaction's batches do not wait in the backlog like other records:
// they are appended while the operation runs, and a refusal reaches it before it
// has changed the state.

// Role is the part that a Record plays in a producer's transaction.
type Role uint8

// Only a machine with Options.Transactional meets any role but Plain.
const (
	Plain     Role = iota // none: it takes effect at once
	Staged                // it awaits its producer's next marker
	Committed             // a marker, which has no key or value
	Aborted               // likewise
)

func roleOf(m batch.Marker) Role {
	if m.Commit {
		return Committed
	}
	return Aborted
}

// Transaction is a producer's claim to write to one shard.
type Transaction struct {
	Producer ids.Producer

	guard producer.Guard
	log   replica.Tenure // which gave the guard
}

// Partition returns the shard's partition, which has to be part of the transaction.
func (t Transaction) Partition() int32 { return t.log.ID().Index }

// Guard begins a transactional write to the shard that holds key, loaded or not.
// If needed is set, the producer's coordinator has to agree before t is used. A
// marker that comes in between makes t void.
func (r *Runtime[M]) Guard(key string, by ids.Producer, v2 bool) (t Transaction, needed bool, err error) {
	s := r.layout.Load().shardFor(key)
	if s == nil {
		return t, false, kerr.NotCoordinator
	}
	guard, needed, err := s.log.Guard(by, v2)
	if err != nil && !isProducersFault(err) {
		err = forClient(err)
	}
	return Transaction{Producer: by, guard: guard, log: s.log}, needed, err
}

// Stage is Write for records that are part of a transaction. They make a batch of
// their own, behind all that was written before. The error may also say that the
// producer is fenced, or that its transaction has ended.
func (op *Op) Stage(t Transaction, records ...Record) error {
	if len(records) == 0 || op.refusal != nil {
		return op.refusalOf(records)
	}
	switch u := (unit{}).withAll(records); {
	case t.Producer.ID < 0:
		return kerr.InvalidProducerIDMapping
	case t.Producer.Epoch < 0:
		return kerr.InvalidProducerEpoch
	case !op.fits(u):
		return op.tooLarge(u)
	}
	return op.direct.stage(op, t, records)
}

// Mark writes the marker that ends a transaction. Its errors are like those of Stage.
func (op *Op) Mark(e producer.Ending) error {
	if op.refusal != nil {
		return op.refusal
	}
	return op.direct.mark(op, e)
}

// directLog appends at once, after what op has written so far. It is a shard or a Sim.
type directLog interface {
	stage(op *Op, t Transaction, records []Record) error
	mark(op *Op, e producer.Ending) error
}

func (s *shard[M]) stage(op *Op, t Transaction, records []Record) error {
	if t.log != s.log {
		// The guard may have gone with its tenure, which is no reason to give up the transaction.
		return kerr.NotCoordinator
	}
	stamped := make([]batch.Record, len(records))
	for i, r := range records {
		stamped[i] = batch.Record{Key: r.Key, Value: r.Value, Timestamp: op.now.UnixMilli()}
	}
	b := batch.Build(batch.Header{ProducerID: t.Producer.ID, ProducerEpoch: t.Producer.Epoch, Transactional: true}, stamped...)
	return s.appendNow(op, func() (replica.Commit, error) { return s.log.Append(b, t.guard) })
}

func (s *shard[M]) mark(op *Op, e producer.Ending) error {
	return s.appendNow(op, func() (replica.Commit, error) { return s.log.AppendMarker(e) })
}

// appendNow calls write once all earlier records are in the log. If the log fails,
// the operation runs to its end on a state that has been dropped.
func (s *shard[M]) appendNow(op *Op, write func() (replica.Commit, error)) error {
	if l := s.loaded; s.collect(l) && s.append(l) {
		switch written, err := write(); {
		case err == nil:
			l.written, s.failures = written, 0
			return nil
		case isProducersFault(err):
			return err
		case errors.Is(err, kerr.NotEnoughReplicas):
			return errTooFewReplicas
		default:
			s.reload(err)
		}
	}
	op.refusal = kerr.NotCoordinator
	return op.refusal
}

// isProducersFault reports whether the log, which is sound, has turned a batch down.
func isProducersFault(err error) bool {
	return errors.Is(err, kerr.InvalidProducerEpoch) || errors.Is(err, kerr.InvalidTxnState) ||
		errors.Is(err, kerr.TransactionCoordinatorFenced) || errors.Is(err, kerr.OutOfOrderSequenceNumber)
}
