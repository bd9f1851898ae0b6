package producer

import (
	"bytes"
	"math"
	"runtime"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/reject"
)

// send is a producer's batch.
type send struct {
	id            ids.ProducerID
	epoch         ids.ProducerEpoch
	sequence      int32
	count         int
	transactional bool
	v2            bool
}

func (s send) applicant() Applicant {
	return Applicant{Producer: ids.Producer{ID: s.id, Epoch: s.epoch}, FirstSequence: s.sequence, V2: s.v2}
}

// at returns the batch at an offset, which doubles as its timestamp.
func (s send) at(offset ids.Offset) batch.Batch {
	records := make([]batch.Record, s.count)
	records[0].Timestamp = int64(offset)
	return batch.Build(batch.Header{
		BaseOffset: offset, ProducerID: s.id, ProducerEpoch: s.epoch, BaseSequence: s.sequence, Transactional: s.transactional,
	}, records...)
}

func marker(id ids.ProducerID, epoch ids.ProducerEpoch, coordinatorEpoch byte, offset ids.Offset) batch.Batch {
	return batch.Build(
		batch.Header{BaseOffset: offset, ProducerID: id, ProducerEpoch: epoch, BaseSequence: batch.NoSequence, Transactional: true, Control: true},
		batch.Record{Timestamp: int64(offset), Key: []byte{0, 0, 0, 1}, Value: []byte{0, 0, 0, 0, 0, coordinatorEpoch}})
}

// outcome is what became of a batch: the offset it has, or an error code.
type outcome struct {
	offset ids.Offset
	code   int16
}

func stored(offset ids.Offset) outcome { return outcome{offset: offset} }
func refused(err *kerr.Error) outcome  { return outcome{ids.NoOffset, err.Code} }

// partition drives a State as a log does.
type partition struct {
	State
	end         ids.Offset
	leaderEpoch ids.LeaderEpoch
	nowMs       int64
}

// produce sends a batch that its coordinator, if it has to be asked, allows at once.
func (p *partition) produce(s send) outcome {
	var claim Claim
	if s.transactional {
		var err error
		if claim.Guard, _, err = p.Guard(s.applicant(), 0, p.nowMs); err != nil {
			return outcome{ids.NoOffset, reject.Code(err)}
		}
	}
	return p.produceWith(s, claim)
}

func (p *partition) produceWith(s send, claim Claim) outcome {
	b := s.at(p.end)
	dup, isDup, err := p.Check(b, claim, p.end == 0)
	switch {
	case err != nil:
		return outcome{ids.NoOffset, reject.Code(err)}
	case isDup:
		return stored(dup.BaseOffset)
	}
	b.SetLeaderEpoch(p.leaderEpoch)
	p.Apply(b[:batch.HeaderSize], p.nowMs)
	p.end = b.NextOffset()
	return stored(b.BaseOffset())
}

func TestSequenceRules(t *testing.T) {
	type step struct {
		epoch    ids.ProducerEpoch
		sequence int32
		count    int
		want     outcome
	}
	const start = 10
	gap, stale := refused(kerr.OutOfOrderSequenceNumber), refused(kerr.InvalidProducerEpoch)
	for name, steps := range map[string][]step{
		"a retry gets the first copy's offset": {{0, 0, 2, stored(10)}, {0, 2, 1, stored(12)}, {0, 0, 2, stored(10)}},
		"a gap or an overlap is refused":       {{0, 0, 2, stored(10)}, {0, 3, 1, gap}, {0, 0, 1, gap}, {0, 1, 2, gap}, {0, 2, 1, stored(12)}},
		"five batches are remembered": {
			{0, 0, 1, stored(10)},
			{0, 1, 1, stored(11)},
			{0, 2, 1, stored(12)},
			{0, 3, 1, stored(13)},
			{0, 4, 1, stored(14)},
			{0, 0, 1, stored(10)},
			{0, 5, 1, stored(15)},
			{0, 0, 1, gap},
			{0, 1, 1, stored(11)},
		},
		"an unknown producer starts anywhere": {{3, 77, 1, stored(10)}, {3, 78, 1, stored(11)}},
		"a new epoch starts afresh at 0":      {{0, 0, 1, stored(10)}, {1, 1, 1, gap}, {1, 0, 1, stored(11)}, {0, 0, 1, stale}, {0, 1, 1, stale}},
		"sequences wrap between batches":      {{0, math.MaxInt32, 1, stored(10)}, {0, 1, 1, gap}, {0, 0, 1, stored(11)}},
		"sequences wrap inside a batch":       {{0, math.MaxInt32, 3, stored(10)}, {0, math.MaxInt32, 3, stored(10)}, {0, 0, 1, gap}, {0, 2, 1, stored(13)}},
		"no epoch binds to no sequence":       {{-2, 0, 1, stale}, {-1, 5, 1, stored(10)}, {-1, 9, 1, stored(11)}, {0, 3, 1, stored(12)}},
	} {
		t.Run(name, func(t *testing.T) {
			p := partition{end: start}
			for i, s := range steps {
				if got := p.produce(send{id: 1, epoch: s.epoch, sequence: s.sequence, count: s.count}); got != s.want {
					t.Fatalf("step %d: got %+v, want %+v", i, got, s.want)
				}
			}
		})
	}
}

func TestAStrandedBatchIsNotTakenForOneWithItsSequenceAfterAWrap(t *testing.T) {
	var p partition
	first := send{id: 1, count: 1}
	p.produce(first)
	p.leaderEpoch++
	for sequence := range int32(remembered) {
		p.produce(send{id: 1, sequence: 1 + sequence, count: 1})
	}
	if got := p.produce(first); got != stored(0) {
		t.Fatalf("a retry: got %+v, want offset 0", got)
	}
	p.end = math.MaxInt32
	last := send{id: 1, sequence: math.MaxInt32, count: 1}.at(p.end)
	last.SetLeaderEpoch(p.leaderEpoch)
	p.Apply(last, 0)
	p.end++
	if got := p.produce(first); got != stored(1<<31) {
		t.Errorf("after the wrap: got %+v, want a new offset", got)
	}
}

func TestALaterBatchCannotBeTheFirstInALog(t *testing.T) {
	var p partition
	if got := p.produce(send{id: 1, sequence: 1, count: 1}); got != refused(kerr.OutOfOrderSequenceNumber) || p.Len() != 0 {
		t.Errorf("got %+v and %d producers", got, p.Len())
	}
	if got := p.produce(send{id: ids.NoProducerID, sequence: 1, count: 1}); got != stored(0) || p.Len() != 0 {
		t.Errorf("without a producer id: got %+v and %d producers", got, p.Len())
	}
}

func TestADuplicateDescribesTheFirstCopy(t *testing.T) {
	var s State
	wrapping := send{id: 1, sequence: math.MaxInt32 - 1, count: 4}
	s.Apply(wrapping.at(20), 0)
	want := Duplicate{BaseOffset: 20, LastOffset: 23, Timestamp: 20}
	if dup, isDup, err := s.Check(wrapping.at(0), Claim{}, false); dup != want || !isDup || err != nil {
		t.Errorf("got %+v, %v, %v; want %+v", dup, isDup, err, want)
	}
}

func TestExpireFreesTheMemory(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	const producers = 50_000
	var s State
	before := heap()
	for i := range int64(producers) {
		s.Apply(send{id: ids.ProducerID(i), count: 1}.at(ids.Offset(i)), i)
	}
	if n := s.Expire(producers - 2); n != producers-1 {
		t.Fatalf("expired %d producers", n)
	}
	if held := heap() - before; held > producers {
		t.Errorf("one producer holds %d bytes", held)
	}
	if s.Expire(producers); s.producers != nil || s.open != nil {
		t.Errorf("an empty state holds %+v", s)
	}
}

func FuzzRestore(f *testing.F) {
	var s State
	f.Add(s.AppendSnapshot(nil))
	s.Apply(send{id: 1, count: 2, transactional: true}.at(0), 5)
	s.Apply(marker(2, 1, 1, 2), 6)
	f.Add(s.AppendSnapshot(nil))
	f.Add([]byte{0xff, 0xff, 0xff, 0xff})
	f.Fuzz(func(t *testing.T, snapshot []byte) {
		s, err := Restore(snapshot)
		if err == nil && !bytes.Equal(s.AppendSnapshot(nil), snapshot) {
			t.Fatalf("restored %+v, which is written differently", s.Describe())
		}
	})
}

func TestRestoreRefusesASnapshotOfTheWrongSize(t *testing.T) {
	var s State
	s.Apply(send{id: 1, count: 1}.at(0), 0)
	s.Apply(send{id: 2, count: 1}.at(1), 0)
	whole := s.AppendSnapshot(nil)
	padded := append(bytes.Clone(whole), 0)
	for size := range len(padded) + 1 {
		if _, err := Restore(padded[:size]); (err == nil) != (size == len(whole)) {
			t.Errorf("%d of %d bytes: %v", size, len(whole), err)
		}
	}
}
