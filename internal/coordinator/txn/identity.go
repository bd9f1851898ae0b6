package txn

import (
	"errors"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/ids"
)

// State is where a transactional id stands. The numbers are those in the log.
type State int8

// A transaction goes from Ongoing through one of the Prepare states, in which it is
// decided and its markers are being written, to the Complete state of that name.
const (
	Empty State = iota
	Ongoing
	PrepareCommit
	PrepareAbort
	CompleteCommit
	CompleteAbort
)

// stateNames ends with two that clients may ask for, and that no id is ever in.
var stateNames = [...]string{"Empty", "Ongoing", "PrepareCommit", "PrepareAbort", "CompleteCommit", "CompleteAbort", "Dead", "PrepareEpochFence"}

func (s State) String() string { return stateNames[s] }

func (s State) decided() bool { return s == PrepareCommit || s == PrepareAbort }

func (s State) unfinished() bool { return s == Ongoing || s.decided() }

func (s State) commits() bool { return s == PrepareCommit || s == CompleteCommit }

// lastUsableEpoch is the highest that a producer is given. The one above it is
// kept for the markers that fence that producer.
const lastUsableEpoch = math.MaxInt16 - 1

// errNeedsProducerID says that nothing was changed, for want of an unused producer id.
var errNeedsProducerID = errors.New("a new producer id is needed")

// identity is what is known of a transactional id, but for the partitions of its
// transaction. It has no pointer, since there may be millions. Its methods are the
// rules of the protocol: each returns the next identity and changes nothing.
type identity struct {
	producerID ids.ProducerID
	// previousID is what producerID was before the last change, and previousEpoch
	// the epoch of the producer that last asked for a new one, or -1. By these a
	// request is recognised that is repeated because its reply was lost.
	previousID ids.ProducerID
	// nextID takes over once the transaction is complete, if this one's epochs ran out.
	nextID ids.ProducerID

	updatedMs, startMs int64
	timeoutMs          int32

	epoch, previousEpoch ids.ProducerEpoch
	state                State
	v2                   bool // the protocol of the last transaction
}

func (i identity) producer() ids.Producer { return ids.Producer{ID: i.producerID, Epoch: i.epoch} }

// successor is the producer that may begin the next transaction.
func (i identity) successor() ids.Producer {
	if i.nextID != ids.NoProducerID {
		return ids.Producer{ID: i.nextID}
	}
	return i.producer()
}

func (i identity) exhausted() bool { return i.epoch >= lastUsableEpoch }

func (i identity) in(state State, nowMs int64) identity {
	i.previousID, i.state, i.updatedMs = i.producerID, state, nowMs
	return i
}

// newIdentity is that of an id that has never been initialized.
func newIdentity(fresh ids.ProducerID, timeoutMs int32, nowMs int64) (identity, error) {
	if fresh == ids.NoProducerID {
		return identity{}, errNeedsProducerID
	}
	return identity{
		producerID: fresh, previousID: fresh, nextID: ids.NoProducerID, previousEpoch: ids.NoProducerEpoch,
		updatedMs: nowMs, startMs: ids.NoTimestamp, timeoutMs: timeoutMs,
	}, nil
}

// mayInit judges an InitProducerId, and the producer id that it presents, if any.
//
// Like every request that would change a decided transaction, it is told to come back
// whoever sent it: the rightful producer may be using its successor already.
func (i identity) mayInit(held ids.Producer) error {
	switch {
	case i.state.decided():
		return kerr.ConcurrentTransactions
	case held == ids.NoProducer, held.ID == i.producerID, held.ID == i.previousID && held.Epoch >= lastUsableEpoch:
		return nil
	}
	return kerr.ProducerFenced
}

// init hands an id with no unfinished transaction to a producer.
func (i identity) init(held ids.Producer, fresh ids.ProducerID, timeoutMs int32, nowMs int64) (identity, error) {
	next := i.in(Empty, nowMs)
	next.timeoutMs, next.startMs = timeoutMs, ids.NoTimestamp
	repeated := held != ids.NoProducer && held.Epoch != i.epoch
	switch {
	case repeated && held.Epoch != i.previousEpoch:
		return i, kerr.ProducerFenced
	case repeated:
		next.previousID = i.previousID // for it may be repeated again
		return next, nil
	case !i.exhausted():
		next.epoch++
	case fresh == ids.NoProducerID:
		return i, errNeedsProducerID
	default:
		next.producerID, next.epoch = fresh, 0
	}
	next.previousEpoch = held.Epoch
	return next, nil
}

// mayAdd judges a producer that wants to add partitions.
func (i identity) mayAdd(by ids.Producer) error {
	if i.state.decided() {
		return kerr.ConcurrentTransactions
	}
	return i.mayAct(by)
}

// mayAct judges a producer that wants to go on with its transaction.
func (i identity) mayAct(by ids.Producer) error {
	switch {
	case by.ID != i.producerID:
		return kerr.InvalidProducerIDMapping
	case by.Epoch != i.epoch:
		return kerr.ProducerFenced
	case i.state.decided():
		return kerr.ConcurrentTransactions
	}
	return nil
}

// extended is the identity after partitions are added, which begins a transaction
// if there is none.
func (i identity) extended(v2 bool, nowMs int64) identity {
	if i.state != Ongoing {
		i.startMs = nowMs
	}
	i.v2 = v2
	return i.in(Ongoing, nowMs)
}

// mayEndV1 judges an EndTxn of the older protocol, in which one epoch spans many
// transactions. repeated says that it has been carried out already.
func (i identity) mayEndV1(by ids.Producer, commit bool) (repeated bool, err error) {
	switch err := i.mayAct(by); {
	case err != nil:
		return false, err
	case i.state == Ongoing:
		return false, nil
	case i.state == Empty:
		return false, kerr.InvalidTxnState
	}
	return true, i.mayRepeatEnd(commit)
}

// mayEndV2 is mayEndV1 for version 2, in which the epoch tells which transaction is meant.
func (i identity) mayEndV2(by ids.Producer, commit bool) (repeated bool, err error) {
	rotated := by == ids.Producer{ID: i.previousID, Epoch: lastUsableEpoch} && i.epoch == 0
	switch {
	case i.state.decided():
		return false, kerr.ConcurrentTransactions
	case by.ID != i.producerID && !rotated:
		return false, kerr.InvalidProducerIDMapping
	case by.Epoch == i.epoch:
		// A producer cannot know whether a write that failed began a transaction,
		// so it may always abort.
		if commit && i.state != Ongoing {
			return false, kerr.InvalidTxnState
		}
		return false, nil
	case i.state == Empty, i.state == Ongoing, int(by.Epoch)+1 != int(i.epoch) && !rotated:
		return false, kerr.ProducerFenced
	}
	return true, i.mayRepeatEnd(commit)
}

func (i identity) mayRepeatEnd(commit bool) error {
	if commit != i.state.commits() {
		return kerr.InvalidTxnState
	}
	return nil
}

// decide is the identity once its transaction's outcome is fixed.
func (i identity) decide(commit, v2 bool, fresh ids.ProducerID, nowMs int64) (identity, error) {
	next := i.in(PrepareAbort, nowMs)
	if commit {
		next.state = PrepareCommit
	}
	if i.state != Ongoing {
		next.startMs = nowMs
	}
	if next.v2 = v2; !v2 {
		return next, nil
	}
	if i.exhausted() {
		if next.nextID = fresh; fresh == ids.NoProducerID {
			return i, errNeedsProducerID
		}
	}
	next.epoch, next.previousEpoch = raised(i.epoch), i.epoch
	return next, nil
}

// fence aborts an ongoing transaction behind its producer's back, so under either
// protocol with a new epoch.
func (i identity) fence(v2 bool, fresh ids.ProducerID, nowMs int64) (identity, error) {
	next, err := i.decide(false, v2, fresh, nowMs)
	if !v2 {
		next.epoch, next.previousEpoch = raised(i.epoch), ids.NoProducerEpoch
	}
	return next, err
}

// raised does not overflow for a producer that has used the epoch it was never given.
func raised(epoch ids.ProducerEpoch) ids.ProducerEpoch { return min(epoch, lastUsableEpoch) + 1 }

// completed is the identity once all markers are written.
func (i identity) completed(nowMs int64) identity {
	next := i.in(CompleteAbort, nowMs)
	if i.state.commits() {
		next.state = CompleteCommit
	}
	successor := i.successor()
	next.producerID, next.epoch, next.nextID = successor.ID, successor.Epoch, ids.NoProducerID
	return next
}

// committed reports whether the records that a producer wrote are known to be
// committed. Only version 2 can tell, and only of its last transaction.
func (i identity) committed(by ids.Producer) bool {
	return i.state == CompleteCommit && i.v2 && by == ids.Producer{ID: i.previousID, Epoch: i.previousEpoch}
}
