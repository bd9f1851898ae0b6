package log

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/producer"
	"github.com/odradek-mq/odradek/internal/vfs"
)

// withSegments returns a log of three segments with four batches each. A batch has one
// record, whose timestamp is its offset.
func withSegments(t tb, seed uint64) (f *fixture, all []batch.Batch) {
	f = newFixture(t, seed)
	all = f.addMany(1, 4)
	f.settings.SegmentBytes = 4 * int64(len(all[0]))
	all = append(all, f.addMany(11, 4)...)
	f.checkpoint(true)
	return f, all
}

// spoil flips a bit in the records of each batch at some offsets.
func (f *fixture) spoil(offsets ...ids.Offset) {
	f.t.Helper()
	for _, offset := range offsets {
		at, err := f.MarkAt(offset)
		f.must(err)
		f.edit(f.path(at.Segment, segmentExt), flip(int(at.Position)+batch.HeaderSize+1))
	}
}

func (f *fixture) scrub() {
	f.t.Helper()
	for next := ids.Offset(0); next != ids.NoOffset; {
		var err error
		next, err = f.Verify(next, func(int) error { return nil })
		f.must(err)
	}
}

func (f *fixture) wantHoles(want string) {
	f.t.Helper()
	if got := strings.Trim(fmt.Sprint(f.Holes()), "[]"); got != want {
		f.t.Fatalf("the holes are %q, want %q\n%s", got, want, &f.logged)
	}
}

// wantReadable reads at every offset. It wants ErrDamaged in the pending holes, and
// elsewhere nothing but the batches that were appended.
func (f *fixture) wantReadable(all []batch.Batch) {
	f.t.Helper()
	for i, b := range all {
		r, _, err := f.Read(b.BaseOffset(), f.End(), 1<<20, true)
		if _, pending := f.PendingHole(b.BaseOffset()); pending {
			if !errors.Is(err, ErrDamaged) {
				f.t.Fatalf("a read in a hole, at %d, gave %v", b.BaseOffset(), err)
			}
			continue
		}
		f.must(err)
		if got := f.bytesOf(r); len(got) < len(b) || !bytes.HasPrefix(slices.Concat(all[i:]...), got) {
			f.t.Fatalf("a read at %d gave %d bytes that were not appended", b.BaseOffset(), len(got))
		}
	}
}

func (f *fixture) wantQuarantined(n int) {
	f.t.Helper()
	if got := f.files(quarantineExt); len(got) != n {
		f.t.Fatalf("the quarantine files are %v, want %d", got, n)
	}
}

func (f *fixture) giveUp() {
	f.t.Helper()
	for _, h := range f.Holes() {
		f.must(f.GiveUp(h))
	}
}

func TestEveryFlippedByteCostsItsBatchAndNoOther(t *testing.T) {
	f, all := withSegments(t, 1)
	size := len(all[0])
	for position := range 4 * size {
		offset := 4 + position/size
		f.edit(f.path(4, segmentExt), flip(position))
		f.scrub()
		f.wantHoles(fmt.Sprintf("%d-%d", offset, offset))
		f.wantReadable(all)
		f.must(f.Patch(f.Holes()[0], all[offset], false))
		f.wantBatches(all)
		f.wantQuarantined(0)
	}
}

func TestMissingBytesAreAHoleThatSurvivesARestart(t *testing.T) {
	for name, c := range map[string]struct {
		harm func(*fixture, string)
		want string
	}{
		"zeroed":    {func(f *fixture, path string) { f.edit(path, func(b []byte) []byte { clear(b[100:200]); return b }) }, "5-6"},
		"shortened": {func(f *fixture, path string) { f.edit(path, func(b []byte) []byte { return b[:len(b)/2] }) }, "6-7"},
		"vanished":  {func(f *fixture, path string) { f.must(f.disk.Remove(path)) }, "4-7"},
	} {
		t.Run(name, func(t *testing.T) {
			f, all := withSegments(t, 1)
			c.harm(f, f.path(4, segmentExt))
			f.scrub()
			f.wantHoles(c.want)
			f.wantReadable(all)
			f.restart(f.disk.PowerCut())
			f.wantHoles(c.want)
			f.wantReadable(all)
			h := f.Holes()[0]
			f.must(f.Patch(h, slices.Concat(all[h.From:h.To]...), false))
			f.wantBatches(all)
		})
	}
}

func TestALongStretchOfDamageTakesFewReads(t *testing.T) {
	f := newFixture(t, 1)
	f.addMany(3, 2*walkWindow)
	f.edit(f.path(0, segmentExt), func(b []byte) []byte { return make([]byte, len(b)/2) })
	reads := f.count(vfs.OpRead)
	f.scrub()
	if f.wantHoles("0-2"); reads.Load() > 5 {
		t.Errorf("it took %d reads", reads.Load())
	}
}

func TestGapsOfCompactionAreNoDamage(t *testing.T) {
	f, _ := withSegments(t, 1)
	f.must(f.Rewrite(f.Extents()[:2], func(b batch.Batch) (batch.Batch, error) {
		if b.BaseOffset()%3 != 2 {
			return nil, nil
		}
		return b, nil
	}, f.record))
	f.scrub()
	f.wantHoles("")
	f.spoil(5)
	f.scrub()
	f.wantHoles("3-7")
}

func TestEpochsThatWereRebuiltFromDamageCondemnNoBatch(t *testing.T) {
	f := newFixture(t, 1)
	f.addMany(1, 4)
	f.epoch = 2
	f.Lead(2)
	added := f.addMany(6, 4)
	f.checkpoint(true)
	const epochField = 15
	f.edit(f.path(0, segmentExt), flip(4*len(added[0])+epochField))
	f.restart(f.disk.Kill())
	f.scrub()
	f.wantHoles("")
}

func TestTheActiveSegmentIsSealedForItsDamageAndNotReplayed(t *testing.T) {
	f := newFixture(t, 1)
	all := f.addMany(3, 4)
	f.spoil(2)
	f.scrub()
	all = append(all, f.addMany(1, 4)...)
	f.restart(f.disk.Kill())
	f.wantHoles("2-2")
	f.wantReadable(all)
}

func TestAFullDiskDoesNotPreventAQuarantine(t *testing.T) {
	f := newFixture(t, 1)
	all := f.addMany(3, 4)
	f.spoil(2)
	f.disk.Intercept(func(op vfs.Op) error {
		if op.Kind == vfs.OpCreate {
			return syscall.ENOSPC
		}
		return nil
	})
	f.scrub()
	all = append(all, f.addMany(1, 4)...)
	f.wantHoles("2-2")
	f.wantReadable(all)
	f.disk.Intercept(func(vfs.Op) error { return nil })
	f.scrub()
	f.wantQuarantined(1)
}

func TestAReaderThatMeetsDamageHasItsSegmentVerified(t *testing.T) {
	f, all := withSegments(t, 1)
	f.edit(f.path(4, segmentExt), flip(magicField))
	f.restart(f.disk.Kill())
	told := 0
	f.OnDamage(func() { told++ })
	if _, _, err := f.Read(5, f.End(), 1<<20, true); !errors.Is(err, ErrDamaged) || told != 1 {
		t.Fatalf("reading past the damage gave %v, and %d calls", err, told)
	}
	f.must(f.VerifySuspects(t.Context()))
	f.wantHoles("4-4")
	f.wantReadable(all)
}

func TestASegmentIsSuspectedInVainAtABoundedRate(t *testing.T) {
	f, _ := withSegments(t, 1)
	suspect := func() bool {
		r, _, err := f.Read(5, f.End(), 1, true)
		f.must(err)
		r.Suspect()
		r.Release()
		defer func() { f.must(f.VerifySuspects(t.Context())) }()
		return f.Damaged()
	}
	first, second := suspect(), suspect()
	f.now = f.now.Add(acquittal)
	if third := suspect(); !first || second || !third {
		t.Errorf("it was verified: %t, %t, %t", first, second, third)
	}
}

func TestAVerificationEndsWhenItsPaceSaysSo(t *testing.T) {
	f, _ := withSegments(t, 1)
	if _, err := f.Verify(0, func(int) error { return context.Canceled }); !errors.Is(err, context.Canceled) {
		t.Errorf("it gave %v", err)
	}
	f.wantHoles("")
}

func TestASearchByTimeNeverSkipsAPendingHole(t *testing.T) {
	f, _ := withSegments(t, 1)
	f.spoil(5, 11)
	f.scrub()
	find := func() (got []ids.Offset) {
		for _, timestamp := range []int64{4, 5, 6, 7, 11} {
			found, err := f.FindTime(timestamp)
			if !errors.Is(err, ErrDamaged) {
				f.must(err)
				got = append(got, found.Offset)
			}
		}
		return got
	}
	pending := find()
	f.giveUp()
	if lost := find(); !slices.Equal(pending, []ids.Offset{4, 7}) || !slices.Equal(lost, []ids.Offset{4, 6, 6, 7, ids.NoOffset}) {
		t.Errorf("it found %v, and then %v", pending, lost)
	}
}

func TestAHoleThatIsGivenUpIsAGapUntilTheNextStart(t *testing.T) {
	f, all := withSegments(t, 1)
	f.spoil(3, 5)
	f.scrub()
	if err := f.Rewrite(f.Extents()[:2], keepAll, f.record); !errors.Is(err, ErrDamaged) {
		t.Errorf("compaction took a pending hole: %v", err)
	}
	f.giveUp()
	f.wantLogged("offsets=5-5")
	f.scrub()
	rest := slices.Concat(all[:3], all[4:5], all[6:])
	f.wantBatches(rest)

	f.restart(f.disk.Kill())
	f.wantHoles("3-3 5-5")
	f.giveUp()
	f.must(f.Rewrite(f.Extents()[:2], keepAll, f.record))
	f.wantBatches(rest)
	f.wantQuarantined(0)
}

func TestHolesGoWithTheRecordsThatAreCutOrTrimmed(t *testing.T) {
	f, all := withSegments(t, 1)
	f.spoil(1, 5, 6, 8)
	f.scrub()
	f.must(f.Truncate(8, f.record))
	f.wantQuarantined(2)
	f.must(f.Truncate(7, f.record))
	f.wantHoles("1-1 5-6")
	f.must(f.Truncate(6, f.record))
	f.wantHoles("1-1")
	f.must(f.Trim(4))
	f.wantBatches(all[4:5])
	f.wantQuarantined(0)
}

func TestAbortsAreListedAroundAHoleAndNotForAMarkerInIt(t *testing.T) {
	f := newFixture(t, 1)
	f.transact(1, 1)
	f.transact(2, 1)
	f.abort(1)
	f.transact(1, 1)
	f.commit(1)
	f.abort(2)
	f.spoil(2)
	f.scrub()
	first, second := producer.Abort{Producer: 1, First: 0, Last: 2}, producer.Abort{Producer: 2, First: 1, Last: 5}
	want := func(from ids.Offset, aborts ...producer.Abort) {
		t.Helper()
		c, err := f.ReadCommitted(from, f.LastStable(6), 1<<20, true)
		f.must(err)
		if c.Records.Release(); !slices.Equal(c.Aborts, aborts) {
			t.Errorf("a read at %d lists %v, want %v", from, c.Aborts, aborts)
		}
	}
	want(0, first, second)
	want(3, second)

	f.must(f.disk.Remove(f.path(0, abortsExt)))
	if _, err := f.ReadCommitted(0, 6, 1<<20, true); !errors.Is(err, ErrDamaged) {
		t.Errorf("an index was rebuilt without the marker: %v", err)
	}
	f.giveUp()
	want(2, second)
}

func TestAReaderThatSkipsAMarkerIsNotToldOfItsAbort(t *testing.T) {
	f := newFixture(t, 1)
	f.transact(1, 1)
	f.abort(1)
	f.transact(1, 1)
	f.commit(1)
	f.spoil(1)
	f.scrub()
	f.giveUp()
	c, err := f.ReadCommitted(1, f.LastStable(4), 1<<20, true)
	f.must(err)
	defer c.Records.Release()
	if c.Records.Len() == 0 || len(c.Aborts) > 0 {
		t.Errorf("it gets %d bytes and %v", c.Records.Len(), c.Aborts)
	}
}

func TestAPatchTakesOnlyWhatBelongsInTheHole(t *testing.T) {
	_, all := withSegments(t, 1)
	changed := func(offset int, change func(batch.Batch)) batch.Batch {
		b := slices.Clone(all[offset])
		change(b)
		return b
	}
	larger := newBatch(batch.Anonymous(batch.None), 9, 6)
	larger.SetBaseOffset(6)
	larger.SetLeaderEpoch(0)
	for name, c := range map[string]struct {
		donated  []batch.Batch
		verbatim bool
		err      error
		left     string
	}{
		"all":              {all[4:7], false, nil, ""},
		"nothing":          {nil, true, ErrLacking, "4-6"},
		"compacted away":   {nil, false, ErrMisfit, "4-6"},
		"compacted partly": {all[4:6], false, ErrMisfit, "4-6"},
		"both ends":        {[]batch.Batch{all[4], all[6]}, true, nil, "5-5"},
		"the middle":       {all[5:6], true, ErrMisfit, "4-6"},
		"other offsets":    {all[5:8], false, ErrLacking, "4-6"},
		"too many bytes":   {[]batch.Batch{all[4], all[5], larger}, true, ErrMisfit, "4-6"},
		"damaged":          {[]batch.Batch{all[4], changed(5, func(b batch.Batch) { b[len(b)-1]++ }), all[6]}, true, nil, "5-6"},
		"another epoch":    {[]batch.Batch{changed(4, func(b batch.Batch) { b.SetLeaderEpoch(1) }), all[5], all[6]}, true, ErrLacking, "4-6"},
	} {
		t.Run(name, func(t *testing.T) {
			f, all := withSegments(t, 1)
			f.spoil(4, 5, 6)
			f.scrub()
			if err := f.Patch(f.Holes()[0], slices.Concat(c.donated...), c.verbatim); !errors.Is(err, c.err) {
				t.Errorf("it gave %v, want %v", err, c.err)
			}
			f.wantHoles(c.left)
			f.wantReadable(all)
		})
	}
}

func TestADonorSendsOnlySoundBatches(t *testing.T) {
	f, all := withSegments(t, 1)
	f.spoil(5)
	if _, err := f.Donate(3, 9, 1<<20); !errors.Is(err, ErrDamaged) {
		t.Fatalf("it passed over damage that it does not know the extent of: %v", err)
	}
	f.must(f.VerifySuspects(t.Context()))
	for maxBytes, want := range map[int][]batch.Batch{1: all[3:4], 1 << 20: slices.Concat(all[3:5], all[6:9])} {
		got, err := f.Donate(3, 9, maxBytes)
		if f.must(err); !bytes.Equal(got, slices.Concat(want...)) {
			t.Errorf("it sent %v, want %v", bases(slices.Collect(got.Batches())), bases(want))
		}
	}
}

func TestADonorSendsTheBatchThatItsLogStartsIn(t *testing.T) {
	f := newFixture(t, 1)
	b := f.add(4, 1, 2, 3)
	f.must(f.Trim(2))
	got, err := f.Donate(0, 3, 1<<20)
	if f.must(err); !bytes.Equal(got, b) {
		t.Errorf("it sent %v, and so a record that was not deleted would be given up", bases(slices.Collect(got.Batches())))
	}
}

func TestFoundDamageIsNotServedAfterAPowerCutAtAnyStepOfAPatch(t *testing.T) {
	for step, done := int64(0), false; !done; step++ {
		for seed := range uint64(4) {
			f, all := withSegments(t, seed)
			f.spoil(5, 6)
			f.scrub()
			var ops atomic.Int64
			f.disk.Intercept(func(vfs.Op) error {
				if ops.Add(1) > step {
					return syscall.EIO
				}
				return nil
			})
			done = f.Patch(f.Holes()[0], slices.Concat(all[5:7]...), true) == nil
			f.restart(f.disk.PowerCut())
			if done {
				f.wantHoles("")
			}
			f.wantReadable(all)
			for _, h := range f.Holes() {
				f.must(f.Patch(h, slices.Concat(all[h.From:h.To]...), true))
			}
			f.wantBatches(all)
			f.wantQuarantined(0)
		}
	}
}

func TestAFollowerRefusesABatchWhoseBaseOffsetRunsIntoTheNext(t *testing.T) {
	_, all := withSegments(t, 1)
	all[1].SetBaseOffset(9)
	f := newFixture(t, 1)
	f.Lead(ids.NoLeaderEpoch)
	if err := f.AppendCopied(slices.Concat(all[:3]...), &f.settings, 0, func(Run, Mark) {}); !errors.Is(err, ErrOverlap) {
		t.Errorf("it gave %v", err)
	}
	f.wantBatches(all[:1])
}

func TestReadsAppendsAndCheckpointsGoOnThroughQuarantinesAndPatches(t *testing.T) {
	f, all := withSegments(t, 1)
	var stop atomic.Bool
	var others sync.WaitGroup
	defer others.Wait()
	defer stop.Store(true)
	for _, work := range []func() error{
		func() error { _, err := f.Checkpoint(false); return err },
		func() error { _, err := f.FindTime(7); return err },
		func() error { _, err := f.ReadSound(new([]byte), 6, f.End(), 1<<20); return err },
	} {
		others.Go(func() {
			for ; !stop.Load(); runtime.Gosched() {
				if err := work(); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	for range 30 {
		f.spoil(5)
		f.scrub()
		all = append(all, f.addMany(1, 4)...)
		f.must(f.Patch(f.Holes()[0], all[5], true))
	}
	f.wantBatches(all)
}
