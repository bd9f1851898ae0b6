package log

import (
	"errors"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/diskfile"
	"github.com/odradek-mq/odradek/internal/storage/producer"
	"github.com/odradek-mq/odradek/internal/vfs"
)

// transact appends a batch to a producer's transaction, and returns it as stored.
func (f *fixture) transact(id ids.ProducerID, records int) batch.Batch {
	f.t.Helper()
	guard, _, err := f.Guard(producer.Applicant{Producer: ids.Producer{ID: id}}, f.epoch, 0)
	f.must(err)
	b := newBatch(batch.Header{ProducerID: id, Transactional: true}, 10, make([]int64, records)...)
	_, err = f.Append(b, producer.Claim{Guard: guard, Unsequenced: true}, f.epoch, &f.settings, 0, func(Run, Mark) {})
	f.must(err)
	return b
}

func (f *fixture) mark(id ids.ProducerID, marker batch.Marker) (stored batch.Batch) {
	f.t.Helper()
	ending := producer.Ending{Producer: ids.Producer{ID: id}, Marker: marker}
	_, err := f.AppendMarker(ending, f.epoch, &f.settings, 0, func(run Run, _ Mark) { stored = batch.Batch(run) })
	f.must(err)
	return stored
}

func (f *fixture) abort(id ids.ProducerID) batch.Batch { return f.mark(id, batch.Marker{}) }

func (f *fixture) commit(id ids.ProducerID) batch.Batch {
	return f.mark(id, batch.Marker{Commit: true})
}

// abortMany appends n aborted transactions of one record.
func (f *fixture) abortMany(n int) (aborts []producer.Abort) {
	for range n {
		aborts = append(aborts, producer.Abort{Producer: 1, First: f.transact(1, 1).BaseOffset(), Last: f.abort(1).BaseOffset()})
	}
	return aborts
}

func (f *fixture) snapshot() {
	f.t.Helper()
	f.maintaining.Lock()
	defer f.maintaining.Unlock()
	f.must(f.writeSnapshot())
}

func (f *fixture) seal() {
	f.t.Helper()
	extents := f.Extents()
	f.must(f.Seal(extents[len(extents)-1]))
}

func (f *fixture) wantAborts(want ...producer.Abort) {
	f.t.Helper()
	got, err := f.Aborts(f.Start(), f.End().Offset)
	if f.must(err); !slices.Equal(got, want) {
		f.t.Fatalf("the log has %d aborts, want %d: %.200v\n%s", len(got), len(want), got, &f.logged)
	}
}

func (f *fixture) wantStable(watermark, want ids.Offset) {
	f.t.Helper()
	if got := f.LastStable(watermark); got != want {
		f.t.Fatalf("the last stable offset at %d is %d, want %d", watermark, got, want)
	}
}

func keepAll(b batch.Batch) (batch.Batch, error) { return b, nil }

func TestATransactionStaysOpenWhenItsRecordsAreDeleted(t *testing.T) {
	f := newFixture(t, 1)
	f.transact(7, 2)
	f.must(f.Trim(2))
	f.add(10, 0)
	f.restart(f.disk.Kill())
	f.wantStable(3, 0)
	f.abort(7)
	f.wantAborts(producer.Abort{Producer: 7, First: 0, Last: 3})
	f.wantStable(4, 4)
}

func TestALogWithNoTransactionUnderWayIsStableWithoutItsLock(t *testing.T) {
	f := newFixture(t, 1)
	f.abortMany(1)
	f.wantStable(2, 2)
	f.add(10, 0)
	if f.unstable.Load() {
		t.Fatal("a log whose transactions have ended is still taken for unstable")
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.wantStable(3, 3)
}

func TestHoldsAreBoundedAndStillKeepTheStableOffsetBack(t *testing.T) {
	f := newFixture(t, 1)
	aborts := f.abortMany(maxHolds + 2)
	if len(f.holds) > maxHolds {
		t.Errorf("the log has %d holds", len(f.holds))
	}
	f.wantStable(aborts[5].Last, aborts[5].First)
	f.wantStable(aborts[maxHolds+1].Last, aborts[maxHolds-1].First)
	f.wantStable(f.End().Offset, f.End().Offset)
	if cap(f.holds) > spareHolds {
		t.Errorf("a stable log has room for %d holds", cap(f.holds))
	}
}

func TestManyAbortsStayOnDiskThroughReplayRewriteAndTruncation(t *testing.T) {
	f := newFixture(t, 1)
	aborts := f.abortMany(maxGatheredAborts + 100)
	wantInMemory := func(when string, s *segment) {
		t.Helper()
		if n := len(s.aborts.tail); n > 100 {
			t.Errorf("%s, %d aborts are in memory", when, n)
		}
	}
	f.restart(f.disk.Kill())
	wantInMemory("after a replay", f.segments[0])
	f.wantAborts(aborts...)

	f.seal()
	w := &rewrite{log: f.Log, swap: swap{to: f.End().Offset}}
	f.must(w.begin())
	f.must(w.copy(f.Extents()[:1], keepAll))
	wantInMemory("during a rewrite", w.next)
	f.must(w.abandon())
	if left := f.files(diskfile.TempSuffix); left != nil {
		t.Errorf("a rewrite that was given up left %v", left)
	}
	f.must(f.Rewrite(f.Extents()[:1], keepAll, f.record))
	f.wantAborts(aborts...)

	f.must(f.Truncate(f.End().Offset-1, f.record))
	wantInMemory("after a truncation", f.segments[0])
	f.wantAborts(aborts[:len(aborts)-1]...)
	if f.logged.Len() > 0 {
		t.Errorf("a sound index was rebuilt:\n%s", &f.logged)
	}
}

func TestASearchReadsLittleOfALongIndex(t *testing.T) {
	f := newFixture(t, 1)
	aborts := f.abortMany(4 * abortWindow)
	f.checkpoint(false)
	if n := len(f.segments[0].aborts.tail); n > 0 {
		t.Errorf("a checkpoint left %d aborts in memory", n)
	}
	reads := f.count(vfs.OpRead)
	got, err := f.Aborts(aborts[700].Last, aborts[702].First)
	// A binary search, and one window.
	if f.must(err); !slices.Equal(got, aborts[700:702]) || reads.Load() > 13 {
		t.Errorf("found %v in %d reads", got, reads.Load())
	}
}

func TestAnIndexFromBeforeATruncationDoesNotPassForTheNewOne(t *testing.T) {
	f := newFixture(t, 1)
	f.add(10, 0)
	f.abortMany(1)
	f.snapshot()
	stale, err := vfs.ReadFile(f.disk, f.files(abortsExt)[0])
	f.must(err)
	f.must(f.Truncate(0, f.record))
	f.Lead(f.epoch)
	aborts := f.abortMany(1)
	f.snapshot()
	f.edit(f.files(abortsExt)[0], func([]byte) []byte { return stale })
	f.restart(f.disk.Kill())
	f.wantAborts(aborts...)
	f.wantLogged("rebuilding an index of aborted transactions")
}

func TestAnIndexIsRebuiltOnAFullDisk(t *testing.T) {
	f := newFixture(t, 1)
	aborts := f.abortMany(3)
	f.snapshot()
	f.must(f.disk.Remove(f.files(abortsExt)[0]))
	f.disk.Intercept(func(op vfs.Op) error {
		if op.Kind == vfs.OpWrite {
			return syscall.ENOSPC
		}
		return nil
	})
	f.wantAborts(aborts...)
}

func TestARepairKeepsTheAbortsAndReopensATransactionWhoseMarkerIsLost(t *testing.T) {
	f := newFixture(t, 1)
	before := f.abortMany(2)
	first := f.transact(7, 1).BaseOffset()
	position := f.End().Position
	f.abort(7)
	after := f.abortMany(2)
	f.checkpoint(true)
	f.edit(f.files(segmentExt)[0], flip(int(position)+batch.HeaderSize))
	f.restart(f.disk.Kill())
	f.wantLogged("set damaged bytes aside")
	f.wantAborts(slices.Concat(before, after)...)
	f.wantStable(f.End().Offset, first)
}

func TestAbortsSurviveAPowerCutAtEveryStepOfARewriteOrATruncation(t *testing.T) {
	for name, change := range map[string]func(*fixture) error{
		"rewrite":    func(f *fixture) error { return f.Rewrite(f.Extents()[:2], keepAll, f.record) },
		"truncation": func(f *fixture) error { return f.Truncate(7, f.record) },
	} {
		t.Run(name, func(t *testing.T) {
			for steps, done := int64(0), false; !done; steps++ {
				f := newFixture(t, uint64(steps))
				var aborts []producer.Abort
				for range 3 {
					aborts = append(aborts, f.abortMany(2)...)
					f.seal()
					f.checkpoint(true)
				}
				var taken atomic.Int64
				f.disk.Intercept(func(vfs.Op) error {
					if taken.Add(1) > steps {
						return syscall.EIO
					}
					return nil
				})
				done = change(f) == nil
				f.restart(f.disk.PowerCut())
				f.wantAborts(aborts[:f.End().Offset/2]...)
				f.Close()
			}
		})
	}
}

func TestNoSnapshotRevivesATransactionWhoseMarkerWasCompactedAway(t *testing.T) {
	f := newFixture(t, 1)
	f.transact(1, 1)
	f.seal()
	f.add(10, 0)
	f.snapshot() // in a segment that is never rewritten
	f.add(10, 0)
	f.seal()
	f.abort(1)
	f.seal()
	f.addMany(2, 10)
	for _, i := range []int{0, 2} {
		f.must(f.Rewrite(f.Extents()[i:i+1], func(batch.Batch) (batch.Batch, error) { return nil, nil }, f.record))
	}
	f.must(f.Truncate(5, f.record))
	f.wantStable(5, 5)
}

func TestAReadDoesNotEnterATransactionThatACutHasReopened(t *testing.T) {
	f := newFixture(t, 1)
	plain := f.add(10, 0)
	f.abortMany(1)
	stable := f.LastStable(3)
	f.must(f.Truncate(2, f.record))
	got, err := f.ReadCommitted(0, stable, math.MaxInt32, true)
	if f.must(err); !slices.Equal(f.bytesOf(got.Records), plain) {
		t.Errorf("read %d bytes with the aborts %v", got.Records.Len(), got.Aborts)
	}
}

func TestReadersGetEveryAbortWhileIndexesAreWrittenLostRewrittenAndCut(t *testing.T) {
	f := newFixture(t, 1)
	f.settings.SegmentBytes = 1000
	read := func(from, stable ids.Offset) {
		got, err := f.ReadCommitted(from, stable, math.MaxInt32, true)
		if err != nil && !errors.Is(err, ErrClosed) {
			t.Error(err)
		}
		defer got.Records.Release()
		run := make(Run, got.Records.Len())
		if _, err := got.Records.ReadAt(run, 0); err != nil {
			return // it was cut short
		}
		for b := range run.Batches() {
			if !b.Control() && !slices.ContainsFunc(got.Aborts, func(a producer.Abort) bool { return a.First == b.BaseOffset() }) {
				t.Errorf("the batch at %d came with the aborts %v", b.BaseOffset(), got.Aborts)
			}
		}
	}
	f.abortMany(10)
	for range 60 {
		f.abortMany(2)
		stable, extents := f.LastStable(f.End().Offset), f.Extents()
		var round sync.WaitGroup
		for _, from := range []ids.Offset{0, stable - 12, stable - 2} {
			round.Go(func() { read(from, stable) })
		}
		round.Go(func() {
			if err := f.Rewrite(extents[:1], keepAll, func() error { return nil }); err != nil && !errors.Is(err, ErrClosed) {
				t.Error(err)
			}
		})
		f.snapshot()
		f.must(remove(f.disk, f.path(extents[len(extents)-1].Base, abortsExt)))
		f.must(f.Truncate(stable-1, func() error { return nil }))
		f.Lead(f.epoch)
		f.abort(1)
		round.Wait()
	}
}
