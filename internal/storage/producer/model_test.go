package producer

import (
	"bytes"
	"maps"
	"math"
	"reflect"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"pgregory.net/rapid"

	"github.com/odradek-mq/odradek/internal/ids"
)

// event is a batch or a marker in the model's log.
type event struct {
	send
	offset           ids.Offset
	nowMs            int64
	isMarker         bool
	coordinatorEpoch int32
	// reign counts the changes of leader and the restarts before the event.
	reign int
}

// history is all that one producer wrote since it last expired. The model keeps
// nothing else, and works out each answer from the whole of it.
type history []event

func (h history) last() event { return h[len(h)-1] }

func (h history) batchesOfEpoch() []event {
	return slices.DeleteFunc(slices.Clone(h), func(e event) bool { return e.isMarker || e.epoch != h.last().epoch })
}

// recognised returns the last five batches, and the newest 20 of the others that were
// among the last five at the end of a reign.
func (h history) recognised() []event {
	batches := h.batchesOfEpoch()
	older := max(0, len(batches)-5)
	var stranded []event
	for i, e := range batches[:older] {
		if batches[i+5].reign != e.reign {
			stranded = append(stranded, e)
		}
	}
	return slices.Concat(batches[older:], stranded[max(0, len(stranded)-20):])
}

func (h history) info() Info {
	info := Info{h.last().id, h.last().epoch, -1, int64(h.last().offset), -1, ids.NoOffset, ids.NoOffset, ids.NoOffset, -1, nil, h.last().nowMs}
	if batches := h.batchesOfEpoch(); len(batches) > 0 {
		oldest := batches[max(0, len(batches)-5)]
		info.RetriesFrom, info.RetriesFromSequence = oldest.offset, oldest.sequence
		info.LastBatch = batches[len(batches)-1].offset
		for _, e := range h.recognised()[min(5, len(batches)):] {
			info.Stranded = append(info.Stranded, e.offset)
		}
	}
	for _, e := range h {
		if e.isMarker {
			info.CoordinatorEpoch, info.TransactionStart = e.coordinatorEpoch, ids.NoOffset
		} else if e.transactional && info.TransactionStart == ids.NoOffset {
			info.TransactionStart = e.offset
		}
	}
	for _, e := range h.batchesOfEpoch() {
		info.LastSequence = int32((int64(e.sequence) + int64(e.count) - 1) % (1 << 31))
	}
	return info
}

func (h history) nextSequence() int32 { return int32((int64(h.info().LastSequence) + 1) % (1 << 31)) }

func (h history) judge(s send, end ids.Offset) outcome {
	if len(h) == 0 {
		if end == 0 && s.sequence != 0 {
			return refused(kerr.OutOfOrderSequenceNumber)
		}
		return stored(end)
	}
	for _, e := range h.recognised() {
		if e.epoch == s.epoch && e.sequence == s.sequence && e.count == s.count {
			return stored(e.offset)
		}
	}
	switch epoch := h.last().epoch; {
	case s.epoch < epoch:
		return refused(kerr.InvalidProducerEpoch)
	case s.epoch > epoch && s.sequence != 0, s.epoch == epoch && s.sequence != h.nextSequence():
		return refused(kerr.OutOfOrderSequenceNumber)
	case !s.transactional && h.info().TransactionStart != ids.NoOffset:
		return refused(kerr.InvalidTxnState)
	}
	return stored(end)
}

// machine runs a State beside the model.
type machine struct {
	real  partition
	model map[ids.ProducerID]history
	reign int
}

// next draws a producer, and returns the batch that it ought to send.
func (m *machine) next(t *rapid.T) send {
	s := send{id: ids.ProducerID(rapid.IntRange(0, 2).Draw(t, "producer")), count: rapid.IntRange(1, 3).Draw(t, "count")}
	if h := m.model[s.id]; len(h) > 0 {
		s.epoch, s.sequence, s.transactional = h.last().epoch, h.nextSequence(), h.info().TransactionStart != ids.NoOffset
	}
	return s
}

func (m *machine) produce(t *rapid.T, s send) {
	end := m.real.end
	want := m.model[s.id].judge(s, end)
	if got := m.real.produce(s); got != want {
		t.Fatalf("%+v: got %+v, want %+v", s, got, want)
	}
	// The history has no place for a batch that was refused, so its guard must not linger.
	m.real.RevokeAll()
	if want == stored(end) {
		m.model[s.id] = append(m.model[s.id], event{send: s, offset: end, nowMs: m.real.nowMs, reign: m.reign})
	}
}

func (m *machine) SendInOrder(t *rapid.T) {
	for range rapid.IntRange(1, 8).Draw(t, "batches") {
		m.produce(t, m.next(t))
	}
}

func (m *machine) SendAnything(t *rapid.T) {
	s := m.next(t)
	s.epoch = max(0, s.epoch+ids.ProducerEpoch(rapid.IntRange(-1, 1).Draw(t, "epoch step")))
	s.sequence = rapid.SampledFrom([]int32{s.sequence, 0, 1, math.MaxInt32 - 1}).Draw(t, "sequence")
	s.transactional = rapid.Bool().Draw(t, "transactional")
	m.produce(t, s)
}

func (m *machine) Retry(t *rapid.T) {
	if h := m.model[m.next(t).id]; len(h) > 0 {
		if e := rapid.SampledFrom(h).Draw(t, "earlier"); !e.isMarker {
			m.produce(t, e.send)
		}
	}
}

func (m *machine) EndTransaction(t *rapid.T) {
	s := m.next(t)
	s.epoch += ids.ProducerEpoch(rapid.IntRange(0, 1).Draw(t, "epoch step"))
	coordinatorEpoch := rapid.Byte().Draw(t, "coordinator epoch")
	m.real.Apply(marker(s.id, s.epoch, coordinatorEpoch, m.real.end), m.real.nowMs)
	m.model[s.id] = append(m.model[s.id], event{s, m.real.end, m.real.nowMs, true, int32(coordinatorEpoch), m.reign})
	m.real.end++
}

func (m *machine) Expire(t *rapid.T) {
	m.real.nowMs++
	idleSince, before := m.real.nowMs-rapid.Int64Range(1, 4).Draw(t, "idle"), len(m.model)
	maps.DeleteFunc(m.model, func(_ ids.ProducerID, h history) bool {
		return h.last().nowMs <= idleSince && h.info().TransactionStart == ids.NoOffset
	})
	if got := m.real.Expire(idleSince); got != before-len(m.model) {
		t.Fatalf("expired %d producers, want %d", got, before-len(m.model))
	}
}

// ChangeLeaders has a producer write under each, as many as it takes to fill its stranded batches.
func (m *machine) ChangeLeaders(t *rapid.T) {
	s := m.next(t)
	for range rapid.IntRange(1, 8).Draw(t, "leaders") {
		m.real.leaderEpoch++
		m.reign++
		for range rapid.IntRange(0, 7).Draw(t, "batches") {
			m.produce(t, s)
			s.sequence = m.model[s.id].nextSequence()
		}
	}
}

func (m *machine) Restart(t *rapid.T) {
	m.reign++
	snapshot := m.real.AppendSnapshot(nil)
	var err error
	if m.real.State, err = Restore(snapshot); err != nil || !bytes.Equal(m.real.AppendSnapshot(nil), snapshot) {
		t.Fatalf("the snapshot does not come back the same: %v", err)
	}
}

func (m *machine) Check(t *rapid.T) {
	var want []Info
	wantOpen := ids.NoOffset
	for _, id := range slices.Sorted(maps.Keys(m.model)) {
		info := m.model[id].info()
		want = append(want, info)
		if start := info.TransactionStart; start != ids.NoOffset && (wantOpen == ids.NoOffset || start < wantOpen) {
			wantOpen = start
		}
	}
	if got := m.real.Describe(); !slices.EqualFunc(got, want, func(a, b Info) bool { return reflect.DeepEqual(a, b) }) || m.real.Len() != len(want) {
		t.Fatalf("described %+v, want %+v", got, want)
	}
	if got, ok := m.real.FirstOpenOffset(); got != wantOpen || ok != (wantOpen != ids.NoOffset) {
		t.Fatalf("first open offset is %d, %v; want %d", got, ok, wantOpen)
	}
}

func TestStateAgreesWithTheProducersWholeHistory(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		t.Repeat(rapid.StateMachineActions(&machine{model: map[ids.ProducerID]history{}}))
	})
}
