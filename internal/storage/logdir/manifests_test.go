package logdir

import (
	"errors"
	"math"
	"strings"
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

func TestAManifestIsNotTakenForTornAfterACleanStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem(1)
		h := start(t, disk, "data")
		h.writer(small, true).commit(t, "<kept")
		h.MarkClean(7)
		must(t, h.Close())
		f, err := disk.Open("data/" + manifestName)
		must(t, err)
		size, err := f.Size()
		must(t, errors.Join(err, f.Truncate(size-1), f.Close()))

		h = start(t, disk, "data")
		if got := h.writer(small, true).values(t); len(got) != 1 || h.CleanEpoch() != 0 || !strings.Contains(h.logged.String(), "checked in full") {
			t.Errorf("the log has %q, and the clean epoch is %d\n%s", got, h.CleanEpoch(), &h.logged)
		}
	})
}
