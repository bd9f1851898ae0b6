package log

import (
	"bytes"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/vfs"
)

func fromProducer(sequence int32) batch.Batch {
	return newBatch(batch.Header{ProducerID: 7, BaseSequence: sequence}, 100, 0)
}

func (f *fixture) wantDuplicate(sequence int32, want ids.Offset) {
	f.t.Helper()
	if got, err := f.tryAppend(fromProducer(sequence)); err != nil || !got.Duplicate || got.Base != want {
		f.t.Fatalf("sequence %d again gave %+v, %v; want a duplicate of offset %d", sequence, got, err, want)
	}
}

func (f *fixture) produce(from, to int32) {
	f.t.Helper()
	for sequence := from; sequence < to; sequence++ {
		got, err := f.tryAppend(fromProducer(sequence))
		if err != nil || got.Duplicate {
			f.t.Fatalf("sequence %d gave %+v, %v", sequence, got, err)
		}
	}
}

func TestALogWithNoRecordsTouchesNoDisk(t *testing.T) {
	f := newFixture(t, 1)
	f.disk.Intercept(func(op vfs.Op) error {
		t.Errorf("unexpected %v", op)
		return nil
	})
	f.wantBatches(nil)
	f.checkpoint(true)
	f.must(f.Trim(0))
	if found, err := f.FindTime(0); found != NotFound || err != nil {
		t.Errorf("found %+v, %v", found, err)
	}
}

func TestSegmentsRollBySizeAndByTheRecordsTime(t *testing.T) {
	f := newFixture(t, 1)
	f.settings.SegmentAge = time.Second
	f.settings.SegmentBytes = int64(3 * len(f.add(100, 0)))
	for _, timestamp := range []int64{1, 2, 3, 1003, 1004} {
		f.add(100, timestamp)
	}
	if got, want := f.files(segmentExt), []string{f.path(0, segmentExt), f.path(3, segmentExt), f.path(5, segmentExt)}; !slices.Equal(got, want) {
		t.Errorf("the segments are %v, want %v", got, want)
	}
	if _, err := f.tryAppend(newBatch(batch.Anonymous(batch.None), 1000, 0)); !errors.Is(err, kerr.RecordListTooLarge) {
		t.Errorf("a batch larger than a segment gave %v", err)
	}
}

func TestRetentionKeepsWhatTheSettingsAskFor(t *testing.T) {
	for name, c := range map[string]struct {
		batches, ms int64
		limit, want ids.Offset
	}{
		"no limits":                       {-1, -1, 10, 0},
		"at least retention.bytes":        {5, -1, 10, 4},
		"exactly retention.bytes":         {4, -1, 10, 6},
		"a segment's newest record rules": {-1, 96, 10, 4},
		"the active segment expires too":  {-1, 0, 10, 10},
		"nothing uncommitted":             {0, 0, 5, 4},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, 1)
			size := int64(len(f.add(100, 0)))
			f.settings.SegmentBytes = 2 * size
			f.addMany(9, 100)
			f.now = time.UnixMilli(100)
			f.settings.RetentionBytes, f.settings.RetentionMs = max(c.batches*size, -1), c.ms
			if got, err := f.Retained(&f.settings, c.limit); got != c.want || err != nil {
				t.Errorf("the log is kept from %d, %v; want %d", got, err, c.want)
			}
		})
	}
}

func TestARangeOutlivesItsSegment(t *testing.T) {
	f := newFixture(t, 1)
	b := f.add(100, 0)
	r, _, err := f.Read(0, f.End(), 1<<20, true)
	f.must(err)
	f.must(f.Trim(1))
	if got := f.files(segmentExt); !slices.Equal(got, []string{f.path(1, segmentExt)}) {
		t.Errorf("the segments after deleting everything are %v", got)
	}
	if !bytes.Equal(f.bytesOf(r), b) {
		t.Error("the range changed when its segment was deleted")
	}
}

func TestReadsStopAtTheLimit(t *testing.T) {
	f := newFixture(t, 1)
	first := f.add(100, 0)
	limit := f.End()
	f.add(100, 1)
	for from, want := range [][]byte{first, nil, nil} {
		r, _, err := f.Read(ids.Offset(from), limit, 1<<20, true)
		if got := f.bytesOf(r); err != nil || !bytes.Equal(got, want) {
			t.Errorf("reading at %d gave %d bytes, %v; want %d", from, len(got), err, len(want))
		}
	}
}

func TestProducersOutliveRestartsAndTheirRecords(t *testing.T) {
	f := newFixture(t, 1)
	f.produce(0, 8)
	f.restart(f.disk.Kill())
	for sequence := int32(3); sequence < 8; sequence++ {
		f.wantDuplicate(sequence, ids.Offset(sequence))
	}
	f.must(f.Trim(8))
	f.restart(f.disk.PowerCut())
	f.wantDuplicate(7, 7)

	f.ExpireProducers(f.now.Add(time.Millisecond))
	if got := f.Producers(); len(got) != 0 {
		t.Errorf("%+v outlived its expiry", got)
	}
}

func TestTruncationRewindsProducersAndEpochs(t *testing.T) {
	f := newFixture(t, 1)
	f.produce(0, 600)
	f.restart(f.disk.Kill())
	f.produce(600, 700)
	f.checkpoint(true)

	f.must(f.Truncate(500, f.record))
	if _, err := f.tryAppend(fromProducer(500)); !errors.Is(err, ErrClosed) {
		t.Errorf("the deposed leader's append gave %v", err)
	}
	if got := f.EndOfEpoch(1); got != UnknownEpochEnd {
		t.Errorf("the truncated epoch ends at %+v", got)
	}
	f.restart(f.disk.PowerCut())
	f.wantDuplicate(495, 495)
	f.produce(500, 501)
}

func TestEndOfEpoch(t *testing.T) {
	e := epochs{}.begin(1, 0, 0).begin(2, 10, 10).begin(3, 10, 10)
	for asked, want := range map[ids.LeaderEpoch]EpochEnd{
		-1: UnknownEpochEnd, 0: {0, 0}, 1: {1, 10}, 2: {1, 10}, 3: {3, 20}, 4: UnknownEpochEnd,
	} {
		if got := e.end(asked, 20); got != want {
			t.Errorf("epoch %d ends at %+v, want %+v", asked, got, want)
		}
	}
	if got := e.from(12).end(1, 20); got != (EpochEnd{1, 12}) {
		t.Errorf("an epoch before the start ends at %+v", got)
	}
}

func TestMaxTimeIsTheFirstRecordWithTheLargestTimestamp(t *testing.T) {
	f := newFixture(t, 1)
	f.settings.SegmentBytes = 500
	for _, times := range [][]int64{{1, 2}, {3, 9, 9}, {9, 4}, {5}} {
		f.add(100, times...)
	}
	f.restart(f.disk.Kill())
	if got, err := f.FindMaxTime(); err != nil || got != (Found{Offset: 3, Timestamp: 9}) {
		t.Errorf("found %+v, %v", got, err)
	}
}

func TestAFullDiskRefusesAnAppendAndLeavesNoTrace(t *testing.T) {
	f := newFixture(t, 1)
	want := f.addMany(3, 100)
	f.disk.SetCapacity(f.Size() + 50)
	if _, err := f.tryAppend(fromProducer(0)); !vfs.IsFull(err) {
		t.Fatalf("the append gave %v", err)
	}
	f.disk.SetCapacity(1 << 20)
	want = append(want, f.add(1, 0))
	f.restart(f.disk.Kill())
	f.wantBatches(want)
	if f.logged.Len() > 0 || len(f.Producers()) > 0 {
		t.Errorf("the refused batch left %+v behind:\n%s", f.Producers(), &f.logged)
	}
}

func TestReadersKeepUpWithAppendsCheckpointsAndTrims(t *testing.T) {
	f := newFixture(t, 1)
	f.settings.SegmentBytes = 20_000
	const total = 3000
	var others sync.WaitGroup
	appended := make(chan ids.Offset, total)
	others.Go(func() {
		for offset := range appended {
			r, _, err := f.Read(max(offset-70, 0), f.End(), 1, true)
			head := make(batch.Batch, batch.HeaderSize)
			if err == nil {
				_, err = r.ReadAt(head, 0)
				r.Release()
			}
			if err != nil || head.BaseOffset() != max(offset-70, 0) {
				t.Errorf("reading at %d gave offset %d, %v", offset-70, head.BaseOffset(), err)
				return
			}
			if offset%100 == 99 {
				others.Go(func() {
					_, err := f.Checkpoint(true)
					if err := errors.Join(err, f.Trim(offset-80)); err != nil {
						t.Error(err)
					}
				})
			}
		}
	})
	for range total {
		appended <- f.add(100, 0).BaseOffset()
	}
	close(appended)
	others.Wait()
}
