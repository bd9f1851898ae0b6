package replica

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/vfs"
)

const compacted = "cleanup.policy=compact delete.retention.ms=1000 segment.ms=100 min.cleanable.dirty.ratio=0"

var eagerCleaner = []string{"log.cleaner.backoff.ms=1000"}

// purge gives the cleaners reason and time to drop the tombstones that they may.
func (c *cluster) purge(leader ids.NodeID) {
	for range 3 {
		c.commit(leader, "z")
		c.checkpoint()
	}
}

// withoutFiller joins the keys that purge did not write.
func withoutFiller(keys []string) string {
	return strings.Join(slices.DeleteFunc(keys, func(key string) bool { return key == "z" }), " ")
}

func (c *cluster) stopCleaner(id ids.NodeID) {
	c.write(metadata.BrokerConfigsRecord{Node: id, Configs: map[string]string{"log.cleaner.threads": "0"}})
}

func (c *cluster) throttleLeaders(bytesPerSecond int) {
	c.write(metadata.BrokerConfigsRecord{Node: ids.NoNode, Configs: map[string]string{"leader.replication.throttled.rate": strconv.Itoa(bytesPerSecond)}})
}

// wantKeys checks what some nodes hold, apart from what purge wrote.
func (c *cluster) wantKeys(want string, nodes ...ids.NodeID) {
	c.t.Helper()
	for _, id := range nodes {
		keys, err := c.on(id).keys(true)
		c.must(err)
		if got := withoutFiller(keys); got != want {
			c.t.Fatalf("node %d has %q, want %q: %v", id, got, want, c)
		}
	}
}

func TestATombstoneStaysUntilEveryReplicaHasSyncedIt(t *testing.T) {
	withCluster(t, eagerCleaner, func(t *testing.T, c *cluster) {
		c.create(1, compacted, 1, 2, 3)
		c.commit(1, "a b")
		c.checkpoint()
		if _, everywhere := c.on(1).cleanable(); everywhere != 2 {
			t.Errorf("an idle partition is synced everywhere up to %d", everywhere)
		}
		c.commit(1, "a!")
		c.cutPower(3)
		c.fence(3)
		c.purge(1)
		c.wantKeys("b a!", 1, 2)
	})
}

// commitSegments gives each list of keys a segment on node 1, and then the cleaners a round.
func (c *cluster) commitSegments(segments ...string) {
	for _, keys := range segments {
		c.commit(1, keys)
		c.pass(150 * time.Millisecond)
	}
	c.pass(2 * time.Second)
}

func TestAPassWaitsForAReplicaThatIsAboutToSyncATombstone(t *testing.T) {
	withCluster(t, eagerCleaner, func(_ *testing.T, c *cluster) {
		c.create(1, compacted+" durability=buffered", 1, 2, 3)
		release := c.holdSyncs(3)
		c.commitSegments("a b a!", "z")
		c.commitSegments("z")
		release()
		c.checkpoint() // and no new record starts another pass
		c.wantKeys("b", 1, 2, 3)
	})
}

func TestAReplicaThatNeverSyncsDoesNotStopCompaction(t *testing.T) {
	withCluster(t, eagerCleaner, func(_ *testing.T, c *cluster) {
		c.create(1, compacted+" durability=buffered", 1, 2, 3)
		defer c.holdSyncs(3)()
		c.commitSegments("a b a!", "z")
		c.commitSegments("b", "z")
		c.pass(syncPatience)
		c.wantKeys("a! b", 1, 2)
	})
}

func TestAReplicaThatWasMovedAwayAndBackBringsNoKeyBack(t *testing.T) {
	withCluster(t, eagerCleaner, func(_ *testing.T, c *cluster) {
		c.create(1, compacted, 1, 2, 3)
		c.commit(1, "a b")
		c.fail(3)
		c.reassign(1, 2)
		c.commit(1, "a!")
		c.purge(1)
		c.wantKeys("b", 1, 2)
		c.fail(2, 1)
		c.start(1, 2) // they have to remember what they dropped
		c.reassign(1, 2, 3)
		c.start(3)
		c.wantISR(1, 2, 3)
		c.wantKeys("b", 3)
	})
}

func TestAFollowerThatIsCutAtAGapBringsNoKeyBack(t *testing.T) {
	withCluster(t, eagerCleaner, func(_ *testing.T, c *cluster) {
		c.create(1, compacted, 1, 2, 3)
		c.commit(1, "a b a!")
		c.checkpoint()
		c.fail(3)
		c.fence(1) // for a new epoch
		c.unfence(1)
		c.reassign(2, 1)
		c.purge(2)
		// The new copy cannot tell in which epoch the tombstone was.
		c.fail(1)
		c.disks[1] = vfs.NewMem(1)
		c.start(1)
		c.fail(2)
		c.start(2)
		c.wantKeys("b", 1, 2)

		c.reassign(1, 2, 3)
		c.start(3)
		c.wantISR(1, 2, 3)
		c.wantKeys("b", 3)
	})
}

func TestAFirstCopyBeginsAgainOnlyUnderALeaderThatHasDroppedMore(t *testing.T) {
	withCluster(t, eagerCleaner, func(t *testing.T, c *cluster) {
		c.stopCleaner(1)
		c.create(1, compacted+" leader.replication.throttled.replicas=*", 1, 2)
		c.commit(1, "a b c d e f")
		c.commit(1, "a!")
		c.purge(1)
		c.wantKeys("b c d e f", 2)

		c.throttleLeaders(10)
		c.reassign(1, 2, 3)
		c.pass(time.Second)
		c.wantKeys("a", 3)
		c.fail(1)
		c.pass(25 * time.Second)
		end := c.on(3).log.End()
		c.start(1)
		c.appoint(2)
		if now := c.on(3).log.End(); now.Offset < end.Offset || end.Offset < 3 {
			t.Errorf("the copy had reached %d, and %d after a new epoch", end.Offset, now.Offset)
		}
		c.throttleLeaders(1_000_000)
		c.wantKeys("b c d e f", 3)
	})
}
