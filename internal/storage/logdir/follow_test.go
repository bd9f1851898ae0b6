package logdir

import (
	"errors"
	"math"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/log"
	"github.com/odradek-mq/odradek/internal/vfs"
)

var plain, bulky, afterGap = shape{0, 10}, shape{0, 900}, shape{10, 10}

func TestNothingPastAGapIsStoredUntilTheManifestSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFollower(t, 1, false)
		proceed := make(chan struct{})
		f.disk.Intercept(func(op vfs.Op) error {
			if op == (vfs.Op{Kind: vfs.OpSync, Path: "data/" + manifestName}) {
				<-proceed
			}
			return nil
		})
		must(t, errors.Join(f.copy(plain), f.copy(afterGap), f.copy(plain)))
		synctest.Wait()
		if f.stored != 3 {
			t.Errorf("stored up to %d with a gap at 3", f.stored)
		}
		close(proceed)
		must(t, f.settle())
		must(t, f.copy(plain))
		if f.stored != f.end {
			t.Errorf("stored up to %d of %d once the gap is recorded", f.stored, f.end)
		}
		f.crash(false, nil)
	})
}

func TestACopyAllocatesNothing(t *testing.T) {
	h := start(t, vfs.OS, t.TempDir())
	f := &follower{writer: h.take(small, false)}
	batches := f.next(plain, plain, plain)
	data := slices.Concat(batches...)
	roomy := &config.Topic{SegmentBytes: 1 << 30, SegmentAge: math.MaxInt64, IndexIntervalBytes: 1 << 20}
	allocations := testing.AllocsPerRun(100, func() {
		for b := range log.Run(data).Batches() {
			b.SetBaseOffset(f.end)
			f.end = b.NextOffset()
		}
		err := f.AppendCopied(data, roomy, 0)
		must(t, err)
	})
	if allocations > 0 {
		t.Errorf("a copy makes %v allocations", allocations)
	}
}

func TestARestartBringsBackNoSegmentThatATrimFailedToRemove(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFollower(t, 1, true)
		must(t, errors.Join(f.copy(bulky, bulky, bulky, bulky), f.checkpoint()))
		failFor(f.disk, time.Second, syscall.ENOSPC, vfs.OpRemove)
		if err := f.Trim(9); !vfs.IsFull(err) {
			t.Fatalf("the trim gave %v", err)
		}
		f.disk.Intercept(nil)
		must(t, f.restart(1))
		f.crash(true, nil)
	})
}

func TestAFullDiskOnlyPostponesACopyOrACut(t *testing.T) {
	for name, do := range map[string]func(*follower) error{
		"copy":     func(f *follower) error { return f.copy(plain) },
		"truncate": func(f *follower) error { return f.truncate(3) },
		"restart":  func(f *follower) error { return f.restart(100) },
	} {
		run(t, name, func(t *testing.T) {
			f := newFollower(t, 1, true)
			must(t, errors.Join(f.copy(plain, afterGap, plain), f.checkpoint()))
			free := f.fillDisk()
			if err := do(f); !vfs.IsFull(err) || f.Dir().Err() != nil {
				t.Fatalf("got %v, with the directory at %v", err, f.Dir().Err())
			}
			f.check()
			if names := list(t, f.disk, smallDir); slices.ContainsFunc(names, func(name string) bool { return strings.HasSuffix(name, ".tmp") }) {
				t.Errorf("left %q", names)
			}
			free()
			must(t, errors.Join(do(f), f.settle()))
			f.crash(true, nil)
		})
	}
}

func TestTheWholeBatchesOfACopyThatFilledTheDiskStay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFollower(t, 1, false)
		space, err := f.Dir().Space()
		must(t, err)
		f.disk.SetCapacity(space.Total - space.Usable + 500)
		if err := f.copy(plain, plain, bulky); !vfs.IsFull(err) || f.end != 6 || f.stored != 6 {
			t.Errorf("got %v, with %d of %d stored", err, f.stored, f.end)
		}
		f.check()
	})
}

func TestACheckpointRecordsWhatIsCommitted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFollower(t, 1, false)
		must(t, errors.Join(f.copy(plain, plain, plain), f.checkpoint()))
		for _, c := range []struct {
			do   func() error
			want ids.Offset
		}{
			{func() error { return errors.Join(f.commit(6), f.checkpoint()) }, 6},
			{func() error { return errors.Join(f.commit(50), f.checkpoint()) }, 9},
			{func() error { return errors.Join(f.truncate(3), f.copy(plain), f.checkpoint()) }, 3},
			{func() error { return f.trim(5) }, 5},
		} {
			must(t, c.do())
			if f.crash(true, nil); f.Committed() != c.want {
				t.Errorf("recovered %d as committed, want %d", f.Committed(), c.want)
			}
		}
	})
}

func TestSyncSoonDoesNotWaitForTheCheckpointsDelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFollower(t, 1, false)
		must(t, f.copy(plain))
		f.SyncSoon()
		synctest.Wait()
		if got := f.State().Synced; got != f.End() {
			t.Errorf("synced up to %+v of %+v", got, f.End())
		}
	})
}
