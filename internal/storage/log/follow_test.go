package log

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/vfs"
)

// leaders returns batches of one record, as a leader of that epoch would have them.
func leaders(epoch ids.LeaderEpoch, offsets ...ids.Offset) (batches []batch.Batch) {
	for _, offset := range offsets {
		h := batch.Anonymous(batch.None)
		h.BaseOffset, h.LeaderEpoch = offset, epoch
		batches = append(batches, newBatch(h, 100, int64(epoch)))
	}
	return batches
}

func (f *fixture) tryCopy(data []byte) error {
	return f.AppendCopied(data, &f.settings, 0, func(Run, Mark) {})
}

func (f *fixture) copyAll(batches []batch.Batch) {
	f.t.Helper()
	f.Lead(ids.NoLeaderEpoch)
	f.must(f.tryCopy(slices.Concat(batches...)))
}

// count counts the disk's operations of one kind from now on.
func (f *fixture) count(kind vfs.OpKind) *atomic.Int64 {
	var n atomic.Int64
	f.disk.Intercept(func(op vfs.Op) error {
		if op.Kind == kind {
			n.Add(1)
		}
		return nil
	})
	return &n
}

func TestACopyKeepsWhatComesBeforeAFault(t *testing.T) {
	for name, c := range map[string]struct {
		spoil func(last batch.Batch) []byte
		want  error
	}{
		"cut off in the header":  {func(b batch.Batch) []byte { return b[:20] }, nil},
		"cut off in the records": {func(b batch.Batch) []byte { return b[:len(b)-1] }, nil},
		"bad checksum":           {func(b batch.Batch) []byte { return flip(70)(b) }, kerr.CorruptMessage},
		"bad format":             {func(b batch.Batch) []byte { return flip(16)(b) }, kerr.CorruptMessage},
		"bad length":             {func(b batch.Batch) []byte { b[8] = 0xff; return b }, kerr.CorruptMessage},
		"offsets overflow":       {func(b batch.Batch) []byte { b.SetBaseOffset(1<<63 - 1); return b }, kerr.CorruptMessage},
		"no epoch":               {func(b batch.Batch) []byte { b.SetLeaderEpoch(-1); return b }, kerr.CorruptMessage},
		"overlap":                {func(b batch.Batch) []byte { b.SetBaseOffset(1); return b }, ErrOverlap},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, 1)
			f.Lead(ids.NoLeaderEpoch)
			sent := leaders(3, 0, 1, 2)
			if err := f.tryCopy(slices.Concat(sent[0], sent[1], c.spoil(sent[2]))); !errors.Is(err, c.want) {
				t.Errorf("got %v, want %v", err, c.want)
			}
			f.wantBatches(sent[:2])
		})
	}
}

func TestALeaderTakesNoCopyAndAFollowerNoAppend(t *testing.T) {
	f := newFixture(t, 1)
	if err := f.tryCopy(leaders(0, 0)[0]); !errors.Is(err, ErrClosed) {
		t.Errorf("a copy to a leader gave %v", err)
	}
	f.epoch = ids.NoLeaderEpoch
	f.Lead(f.epoch)
	if _, err := f.tryAppend(leaders(0, 0)[0]); !errors.Is(err, ErrClosed) {
		t.Errorf("an append to a follower gave %v", err)
	}
}

func TestACopyTakesOneWriteForEachSegment(t *testing.T) {
	f := newFixture(t, 1)
	sent := leaders(0, 0, 1, 2, 5, 6, 7, 8)
	f.settings.SegmentBytes = int64(3 * len(sent[0]))
	writes := f.count(vfs.OpWrite)
	f.copyAll(sent)
	if writes.Load() != 3 || len(f.Extents()) != 3 || f.GapEnd() != 5 {
		t.Errorf("%d writes to %d segments, with a gap up to %d", writes.Load(), len(f.Extents()), f.GapEnd())
	}
	f.wantBatches(sent)
}

func TestAGapPastTheSyncPointIsStillTakenForATornOffset(t *testing.T) {
	f := newFixture(t, 1)
	sent := leaders(0, 0, 5, 6, 9)
	f.copyAll(sent[:2])
	f.checkpoint(false)
	f.copyAll(sent[2:])
	f.restart(f.disk.Kill())
	f.wantBatches(sent[:3])
}

func TestAGapBetweenTwoEpochsCountsForTheLaterExceptToConsumers(t *testing.T) {
	f := newFixture(t, 1)
	f.copyAll(append(leaders(1, 0, 1), leaders(3, 9)...))
	f.checkpoint(false)
	for range 2 {
		if got := f.EndOfEpoch(1); got != (EpochEnd{1, 2}) {
			t.Errorf("epoch 1 ends at %+v", got)
		}
		if got := f.EndOfEpochForConsumers(1); got != (EpochEnd{1, 9}) {
			t.Errorf("to consumers, epoch 1 ends at %+v", got)
		}
		f.epoch = 3
		f.restart(f.disk.Kill())
	}
}

func TestAnEpochWithNoRecordsIsForgotten(t *testing.T) {
	f := newFixture(t, 1)
	f.add(minSnapshotBytes, 0)
	f.Lead(5)
	f.checkpoint(true)
	wantUnknown := func(when string) {
		if got := f.EndOfEpoch(5); got != UnknownEpochEnd || f.LastEpoch() != 0 || f.EpochAt(1) != 0 {
			t.Errorf("%s, epoch 5 ends at %+v and the last is %d", when, got, f.LastEpoch())
		}
	}
	f.Lead(ids.NoLeaderEpoch)
	wantUnknown("after stepping down")
	f.Close()
	var err error
	f.Log, err = Recover(f.newEnv(), testID, f.recorded, nil)
	f.must(err)
	wantUnknown("after a start from a snapshot")
}

func TestRecentBatchesAreFoundWithNoReadAndIdleLogsKeepOnlyTheNewest(t *testing.T) {
	f := newFixture(t, 1)
	added := f.addMany(100, 10)
	reads := f.count(vfs.OpRead)
	find := func(offset ids.Offset) {
		at, err := f.MarkAt(offset)
		f.must(err)
		r, _, err := f.Read(offset, f.End(), 1, true)
		f.must(err)
		defer r.Release()
		if size := len(added[offset]); at != (Mark{offset, 0, int64(offset) * int64(size)}) || r.position != at.Position || r.Len() != size {
			t.Errorf("offset %d is at %+v, and a read gives %d bytes at %d", offset, at, r.Len(), r.position)
		}
	}
	for offset := range ids.Offset(recentBatches + 1) {
		find(99 - offset)
	}
	f.checkpoint(false)
	find(99)
	if reads.Load() > 0 || f.recent.earlier != nil {
		t.Errorf("%d reads, and the idle log keeps %v", reads.Load(), f.recent.earlier)
	}
	find(98)
}

func TestARangeNeverShowsTheRecordsThatTookThePlaceOfItsOwn(t *testing.T) {
	for _, offset := range []ids.Offset{0, 1} {
		f := newFixture(t, 1)
		old := leaders(0, 0, 1, 2)
		f.copyAll(old)
		r, _, err := f.Read(0, f.End(), 1<<20, true)
		f.must(err)
		f.must(f.Truncate(offset, f.record))
		f.copyAll(leaders(1, offset, offset+1, offset+2))

		got := make([]byte, r.Len())
		n, err := r.ReadAt(got, 0)
		r.Release()
		if err != nil && !errors.Is(err, io.EOF) || !bytes.HasPrefix(slices.Concat(old...), got[:n]) {
			t.Errorf("after a cut at %d, the range has %d other bytes, %v", offset, n, err)
		}
	}
}

func TestATruncationOfUncommittedRecordsReplaysFromTheLastCommittedSnapshot(t *testing.T) {
	f := newFixture(t, 1)
	f.addMany(20, walkWindow)
	f.checkpoint(true)
	f.SetCommitted(20)
	f.addMany(2, walkWindow)
	f.checkpoint(true)
	reads := f.count(vfs.OpRead)
	f.must(f.Truncate(21, f.record))
	if reads.Load() > 5 {
		t.Errorf("the truncation took %d reads", reads.Load())
	}
}

func TestATruncationGetsPastDamageBeforeIt(t *testing.T) {
	f := newFixture(t, 1)
	f.addMany(3, 10)
	f.edit(f.files(segmentExt)[0], flip(16))
	f.must(f.Truncate(2, f.record))
	f.wantLogged("a segment is damaged")
	if got := f.End().Offset; got != 2 {
		t.Errorf("the log ends at %d", got)
	}
}

func TestReadersCheckpointsAndTrimsGoOnThroughCuts(t *testing.T) {
	f := newFixture(t, 1)
	f.settings.SegmentBytes = 1000
	f.copyAll(leaders(0, 0))
	tolerate := func(err error) {
		if err != nil && !errors.Is(err, kerr.OffsetOutOfRange) && !errors.Is(err, ErrClosed) {
			t.Error(err)
		}
	}
	read := func() {
		from := max(f.End().Offset-3, 0)
		r, _, err := f.Read(from, f.End(), 1<<20, true)
		tolerate(err)
		defer r.Release()
		got := make(Run, r.Len())
		if _, err := r.ReadAt(got, 0); err != nil {
			return // it was cut short
		}
		for b := range got.Batches() {
			if b.Verify() != nil || b.BaseOffset() != from {
				t.Errorf("read a batch at %d where %d was due", b.BaseOffset(), from)
			}
			from++
		}
	}
	others := []func(){
		read, read,
		func() { _, err := f.MarkAt(f.End().Offset - 4); tolerate(err) },
		func() { _, err := f.FindMaxTime(); tolerate(err) },
		func() { _, err := f.Checkpoint(true); tolerate(err) },
		func() { tolerate(f.Trim(f.End().Offset - 12)) },
	}
	for epoch := range ids.LeaderEpoch(200) {
		var round sync.WaitGroup
		for _, other := range others {
			round.Go(other)
		}
		cut, offset := f.Truncate, max(f.End().Offset-ids.Offset(epoch%6), 0)
		if epoch%16 == 0 {
			cut = f.Restart
		}
		f.must(cut(offset, func() error { return nil }))
		f.copyAll(leaders(epoch, offset, offset+1, offset+2, offset+3, offset+4))
		round.Wait()
	}
	if f.logged.Len() > 0 {
		t.Errorf("a cut was taken for damage:\n%s", &f.logged)
	}
}
