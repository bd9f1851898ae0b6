package logdir

import (
	"errors"
	"math"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/journal"
	"github.com/odradek-mq/odradek/internal/storage/log"
	"github.com/odradek-mq/odradek/internal/vfs"
)

// With no sync point, a recovery takes damage for a torn tail and cuts the log there.
func TestALogTakesItsSyncPointFromAnotherDirectorysManifest(t *testing.T) {
	known := log.State{Synced: log.Mark{Offset: 5, Position: 500}}
	journaled := &journal.Contents{Order: []ids.Partition{small}, Batches: map[ids.Partition][]batch.Batch{small: {{}}}}
	finds := gather([]*survey{
		{dir: &Dir{manifest: &manifest{states: map[ids.Partition]log.State{small: known}}}, journal: new(journal.Contents)},
		{dir: new(Dir), partitions: []ids.Partition{small}, journal: journaled},
	})
	if len(finds) != 1 || finds[0].state != known || len(finds[0].journaled) != 1 {
		t.Errorf("got %+v, want one log with its state and its journaled batch", finds)
	}
}

func TestAManifestWithAnOffsetThatNoLogReachesIsDamaged(t *testing.T) {
	for offset, sound := range map[ids.Offset]bool{1 << 40: true, math.MaxInt64: false, -2: false} {
		record := encodeStates(map[ids.Partition]log.State{small: {Synced: log.Mark{Offset: offset}}})[0]
		if _, _, err := decodeState(record); (err == nil) != sound {
			t.Errorf("a sync point at %d gives %v", offset, err)
		}
	}
}

// The start that finds it is killed at each of its changes in turn, and at last is not.
func TestAManifestIsNotTakenForTornAfterACleanStop(t *testing.T) {
	for killAt, killed := int64(1), true; killed; killAt++ {
		synctest.Test(t, func(t *testing.T) {
			disk := vfs.NewMem(uint64(killAt))
			h := start(t, disk, "data")
			h.writer(small, true).commit(t, "<kept")
			h.MarkClean(7)
			must(t, h.Close())
			f, err := disk.Open("data/" + manifestName)
			must(t, err)
			size, err := f.Size()
			must(t, errors.Join(err, f.Truncate(size-1), f.Sync(), f.Close()))

			var changes atomic.Int64
			disk.Intercept(func(op vfs.Op) error {
				if op.Mutates() && changes.Add(1) == killAt {
					disk.PowerCut()
				}
				return nil
			})
			if h, err := tryStart(disk, "data"); err == nil {
				defer h.Close()
			}
			killed, disk = changes.Load() >= killAt, disk.Kill()

			h = start(t, disk, "data")
			names, err := disk.List("data")
			must(t, err)
			if got := h.writer(small, true).values(t); len(got) != 1 || h.CleanEpoch() != 0 || !slices.Contains(names, manifestName+".damaged") {
				t.Errorf("after a crash at change %d the log has %q, the clean epoch is %d, and the files are %q\n%s", killAt, got, h.CleanEpoch(), names, &h.logged)
			}
		})
	}
}
