// Package producer remembers what each idempotent producer last wrote to one
// partition, so that a retried batch is stored once and a lost one is noticed. It
// also knows which transactions are open, and judges what may open and end one.
//
// The state follows from the batches in the log: replaying them, from the start
// or from a snapshot, rebuilds it. The package touches no disk and no clock. A
// State is not safe for concurrent use; its partition's lock guards it.
package producer

import (
	"maps"
	"slices"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
)

// remembered is how many of a producer's batches are recognised when they come
// again. Clients count on it: they keep at most five requests in flight.
const remembered = 5

// maxStranded bounds the older batches that are recognised too. Java's client keeps its five
// requests on each connection, and so sends a new leader any number of batches before it
// repeats those that the old one has left unanswered. It would meet a refusal by writing them
// again under a new epoch. So the last five of each former leader stay, for a few leaders.
const maxStranded = 4 * remembered

const noCoordinatorEpoch = -1

// State holds the producers of one partition. The zero State is empty, ready
// for use and holds no memory.
type State struct {
	producers map[ids.ProducerID]*entry
	// peak is the most entries that producers has held, and so what it costs:
	// a map never shrinks.
	peak int
	// open holds every open transaction, oldest first.
	open []opening

	// The guards that are out, and how many there have been. Only a leader has any,
	// and they are in no snapshot.
	verifying map[ids.ProducerID]verification
	verified  int
}

// entry is the state of one producer.
type entry struct {
	// recent[:count] are the last batches of the current epoch, oldest first.
	recent [remembered]written
	// stranded are earlier ones, oldest first, that were in recent when the leader changed.
	stranded []written
	// appendedMs is the broker's time at the last append. Expiry goes by it, and
	// not by timestamp, so that a live producer of old records keeps its state.
	appendedMs int64
	// timestamp is the maximum timestamp of the last batch or marker.
	timestamp int64
	// openedAt is the first offset of the open transaction, or ids.NoOffset.
	openedAt         ids.Offset
	coordinatorEpoch int32
	// leaderEpoch is that of the last batch. No snapshot has it, so one counts as a change of leader.
	leaderEpoch ids.LeaderEpoch
	epoch       ids.ProducerEpoch
	count       uint8
	// inherited <= count: recent[:inherited] are from before leaderEpoch.
	inherited uint8
}

// written is what it takes to recognise a batch and to answer for it again.
type written struct {
	baseOffset   ids.Offset
	timestamp    int64
	baseSequence int32
	lastSequence int32
}

// lastOffset relies on a batch's offsets and sequences advancing together.
func (w written) lastOffset() ids.Offset {
	return w.baseOffset + ids.Offset(batch.AddSequence(w.lastSequence, -w.baseSequence))
}

func newEntry() *entry {
	return &entry{openedAt: ids.NoOffset, coordinatorEpoch: noCoordinatorEpoch, leaderEpoch: ids.NoLeaderEpoch, epoch: ids.NoProducerEpoch}
}

func (e *entry) inTransaction() bool { return e.openedAt != ids.NoOffset }

// unwritten stands for the batches of an epoch that has none yet.
var unwritten = written{baseOffset: ids.NoOffset, baseSequence: batch.NoSequence, lastSequence: batch.NoSequence}

func (e *entry) lastSequence() int32 { return e.newest().lastSequence }

func (e *entry) newest() written {
	if e.count == 0 {
		return unwritten
	}
	return e.recent[e.count-1]
}

func (e *entry) oldest() written {
	if e.count == 0 {
		return unwritten
	}
	return e.recent[0]
}

func (e *entry) remember(w written, leaderEpoch ids.LeaderEpoch) {
	if leaderEpoch != e.leaderEpoch {
		e.leaderEpoch, e.inherited = leaderEpoch, e.count
	}
	if e.count == remembered {
		if e.inherited > 0 {
			e.strand(e.recent[0])
			e.inherited--
		}
		copy(e.recent[:], e.recent[1:])
		e.count--
	}
	e.recent[e.count] = w
	e.count++
}

func (e *entry) strand(w written) {
	if len(e.stranded) == maxStranded {
		e.stranded = slices.Delete(e.stranded, 0, 1)
	}
	e.stranded = append(e.stranded, w)
}

// Apply records that b, which has its offsets, was appended at nowMs. It judges
// nothing, because what is in the log is true. It needs only b's header, unless
// b is a control batch. It returns the transaction that b ends, if it ends one.
func (s *State) Apply(b batch.Batch, nowMs int64) (Ended, bool) {
	if !b.HasProducer() {
		return Ended{}, false
	}
	if b.Control() {
		return s.applyMarker(b, nowMs)
	}
	e := s.touch(b, nowMs)
	e.remember(written{
		baseOffset:   b.BaseOffset(),
		timestamp:    b.MaxTimestamp(),
		baseSequence: b.BaseSequence(),
		lastSequence: b.LastSequence(),
	}, b.LeaderEpoch())
	if b.Transactional() {
		delete(s.verifying, b.ProducerID())
		if !e.inTransaction() {
			e.openedAt = b.BaseOffset()
			s.open = append(s.open, opening{e.openedAt, b.ProducerID()})
		}
	}
	return Ended{}, false
}

// touch returns the entry of b's producer, brought to b's epoch and time.
func (s *State) touch(b batch.Batch, nowMs int64) *entry {
	e := s.producers[b.ProducerID()]
	if e == nil {
		e = newEntry()
		s.add(b.ProducerID(), e)
	}
	if e.epoch != b.ProducerEpoch() {
		e.epoch, e.count, e.inherited, e.stranded = b.ProducerEpoch(), 0, 0, nil
	}
	e.appendedMs, e.timestamp = nowMs, b.MaxTimestamp()
	return e
}

func (s *State) add(id ids.ProducerID, e *entry) {
	if s.producers == nil {
		s.producers = make(map[ids.ProducerID]*entry)
	}
	s.producers[id] = e
	s.peak = max(s.peak, len(s.producers))
}

// Expire forgets the producers whose last append was at or before idleSinceMs,
// except those with a transaction open, and returns how many it forgot.
// Guards that were last asked for by then go too.
func (s *State) Expire(idleSinceMs int64) int {
	s.expireGuards(idleSinceMs)
	before := len(s.producers)
	maps.DeleteFunc(s.producers, func(_ ids.ProducerID, e *entry) bool {
		return e.appendedMs <= idleSinceMs && !e.inTransaction()
	})
	if len(s.producers) <= s.peak/2 {
		kept := s.producers
		s.producers, s.peak, s.open = nil, 0, append([]opening(nil), s.open...)
		for id, e := range kept {
			s.add(id, e)
		}
	}
	return before - len(s.producers)
}

// Len returns the number of producers.
func (s *State) Len() int { return len(s.producers) }

// Info describes one producer. Whatever it does not have is -1.
type Info struct {
	ID               ids.ProducerID
	Epoch            ids.ProducerEpoch
	LastSequence     int32
	LastTimestamp    int64
	CoordinatorEpoch int32
	// TransactionStart is the first offset of the producer's open transaction.
	TransactionStart ids.Offset
	// LastBatch is where its last batch of this epoch begins, markers aside.
	LastBatch ids.Offset
	// RetriesFrom and RetriesFromSequence begin the oldest of its last five batches, which
	// are recognised if they come again.
	RetriesFrom         ids.Offset
	RetriesFromSequence int32
	// Stranded is where the older batches begin that are recognised too.
	Stranded []ids.Offset
	// AppendedMs is the broker's time at its last append.
	AppendedMs int64
}

// Describe lists the producers in the order of their ids.
func (s *State) Describe() []Info {
	infos := make([]Info, 0, len(s.producers))
	for _, id := range slices.Sorted(maps.Keys(s.producers)) {
		e := s.producers[id]
		var stranded []ids.Offset
		for _, w := range e.stranded {
			stranded = append(stranded, w.baseOffset)
		}
		infos = append(infos, Info{
			ID:                  id,
			Epoch:               e.epoch,
			LastSequence:        e.lastSequence(),
			LastTimestamp:       e.timestamp,
			CoordinatorEpoch:    e.coordinatorEpoch,
			TransactionStart:    e.openedAt,
			LastBatch:           e.newest().baseOffset,
			RetriesFrom:         e.oldest().baseOffset,
			RetriesFromSequence: e.oldest().baseSequence,
			Stranded:            stranded,
			AppendedMs:          e.appendedMs,
		})
	}
	return infos
}
