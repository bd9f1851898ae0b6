package logdir

import (
	"math"
	"testing"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/journal"
	"github.com/odradek-mq/odradek/internal/storage/log"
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
