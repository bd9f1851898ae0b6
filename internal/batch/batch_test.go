package batch

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/odradek-mq/odradek/internal/ids"
)

func TestOffsetAndEpochAreSetOutsideTheChecksum(t *testing.T) {
	b := at(1, 2, 3)
	b.SetBaseOffset(1 << 40)
	b.SetLeaderEpoch(7)
	header := b[:HeaderSize:HeaderSize]
	if header.LastOffset() != 1<<40+2 || header.NextOffset() != 1<<40+3 || header.LeaderEpoch() != 7 || header.Size() != len(b) {
		t.Errorf("offsets %d to %d, epoch %d, size %d", header.BaseOffset(), header.LastOffset(), header.LeaderEpoch(), header.Size())
	}
	if err := b.Verify(); err != nil {
		t.Error(err)
	}
}

func TestSequencesWrapInsideABatch(t *testing.T) {
	for base, want := range map[int32]int32{NoSequence: NoSequence, 0: 2, math.MaxInt32 - 2: math.MaxInt32, math.MaxInt32 - 1: 0, math.MaxInt32: 1} {
		if got := Build(Header{BaseSequence: base}, make([]Record, 3)...).LastSequence(); got != want {
			t.Errorf("three records from %d end at %d, want %d", base, got, want)
		}
	}
}

func TestVerifyNoticesEveryCutAndEveryFlippedBit(t *testing.T) {
	b := Build(Anonymous(None), textRecords(2, 10)...)
	for i := range b {
		if b[:i].Verify() == nil {
			t.Errorf("passed when cut to %d bytes", i)
		}
		unprotected := i < lengthAt || leaderEpochAt <= i && i < magicAt
		for bit := range 8 {
			if !unprotected && Batch(withByte(b, i, b[i]^1<<bit)).Verify() == nil {
				t.Errorf("passed with bit %d of byte %d flipped", bit, i)
			}
		}
	}
}

func TestFirstAtOrAfterAgreesWithAScan(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const base = 100
		var records []Record
		for _, ts := range rapid.SliceOfN(rapid.Int64Range(-1, 9), 1, 10).Draw(t, "timestamps") {
			records = append(records, Record{Offset: ids.Offset(base + len(records)), Timestamp: ts})
		}
		b := Build(Header{BaseOffset: base, Codec: rapid.SampledFrom(allCodecs).Draw(t, "codec")}, records...)
		timestamp := rapid.Int64Range(0, 10).Draw(t, "timestamp")
		from := ids.Offset(rapid.IntRange(base-1, base+10).Draw(t, "from"))

		want := Record{Offset: ids.NoOffset, Timestamp: ids.NoTimestamp}
		i := slices.IndexFunc(records, func(r Record) bool { return r.Timestamp >= timestamp && r.Offset >= from })
		if i >= 0 {
			want = records[i]
		}
		offset, ts, found, err := b.FirstAtOrAfter(timestamp, from)
		if err != nil || found != (i >= 0) || offset != want.Offset || ts != want.Timestamp {
			t.Fatalf("got offset %d at %d, %v, %v; want %+v", offset, ts, found, err, want)
		}
	})
}

func TestReadingDamagedRecordsFails(t *testing.T) {
	for _, b := range []Batch{around(None, 2, varints(6, 0, 0, 0, -1, -1, 0)), around(Gzip, 1, []byte("junk")), around(7, 1, nil)} {
		if _, err := b.Records(); err == nil {
			t.Errorf("%v: read without an error", b.Codec())
		}
	}
}

func TestAMarkerIsAControlBatchOfOneRecordInKafkasLayout(t *testing.T) {
	header := Header{LeaderEpoch: -1, ProducerID: 7, ProducerEpoch: 3, BaseSequence: NoSequence, Transactional: true, Control: true}
	for kind, commit := range []bool{false, true} {
		want := Build(header, Record{Timestamp: 1234, Key: []byte{0, 0, 0, byte(kind)}, Value: []byte{0, 0, 0, 0, 1, 2}})
		if got := BuildMarker(ids.Producer{ID: 7, Epoch: 3}, Marker{Commit: commit, CoordinatorEpoch: 258}, 1234); !slices.Equal(got, want) {
			t.Errorf("type %d: got %x, want %x", kind, got, want)
		}
	}
}

func TestAMarkerWithTheTimeOfItsAppendIsStillAMarker(t *testing.T) {
	b := BuildMarker(ids.Producer{ID: 7}, Marker{}, 1234)
	b.SetLogAppendTime()
	if err := b.Verify(); err != nil || !b.Control() || !b.Transactional() || !b.LogAppendTime() || b.MaxTimestamp() != 1234 {
		t.Errorf("got %x, %v", b, err)
	}
}

func TestMarkerReadsOnlyTheEndsOfTransactions(t *testing.T) {
	marker := func(kind byte) Batch {
		return Build(Header{Control: true}, Record{Key: []byte{0, 0, 0, kind}, Value: []byte{0, 0, 0, 0, 1, 2}})
	}
	for kind, commit := range []bool{false, true} {
		if got, ok := marker(byte(kind)).Marker(); !ok || got != (Marker{Commit: commit, CoordinatorEpoch: 258}) {
			t.Errorf("type %d: got %+v, %v", kind, got, ok)
		}
	}
	for name, b := range map[string]Batch{"another type": marker(2), "no key": at(now), "no record": around(None, 0, nil)} {
		if _, ok := b.Marker(); ok {
			t.Errorf("%s: found a marker", name)
		}
	}
}
