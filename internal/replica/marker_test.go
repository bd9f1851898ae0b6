package replica

import (
	"testing"
	"time"

	"github.com/odradek-mq/odradek/internal/ids"
)

// forgetfulCleaner has producers expire, whose last batches and markers would otherwise stay.
var forgetfulCleaner = append([]string{"producer.id.expiration.ms=1000", "producer.id.expiration.check.interval.ms=1000"}, eagerCleaner...)

// purgeMarkers is purge for markers, which have to outwait their records.
func (c *cluster) purgeMarkers() {
	for range 2 {
		c.purge(c.state().Leader)
	}
}

// wantDecided checks that some nodes have no transaction open, and what they show
// apart from what purge wrote.
func (c *cluster) wantDecided(want string, nodes ...ids.NodeID) {
	c.t.Helper()
	for _, id := range nodes {
		keys, stable, err := c.on(id).committedKeys()
		c.must(err)
		if got, end := withoutFiller(keys), c.on(id).log.End().Offset; got != want || stable != end {
			c.t.Fatalf("node %d shows %q below %d of %d, want %q: %v", id, got, stable, end, want, c)
		}
	}
}

func (c *cluster) wantPurged(want ids.Offset, nodes ...ids.NodeID) {
	c.t.Helper()
	for _, id := range nodes {
		if got := c.on(id).log.Purged(); got != want {
			c.t.Fatalf("the purge point of node %d is %d, want %d", id, got, want)
		}
	}
}

func TestAMarkerStaysUntilEveryReplicaHasSyncedIt(t *testing.T) {
	withCluster(t, forgetfulCleaner, func(_ *testing.T, c *cluster) {
		c.create(1, compacted, 1, 2, 3)
		c.transact(1, "1a 2b")
		c.checkpoint()
		c.fail(3)
		c.transact(1, "1- 2+ b")
		c.purgeMarkers()
		c.wantPurged(0, 1, 2)

		c.start(3)
		c.wantISR(1, 2, 3)
		c.purgeMarkers()
		c.wantPurged(4, 1, 2, 3)
		c.wantKeys("b", 1, 2, 3)
		c.wantDecided("b", 1, 2, 3)
	})
}

func TestAReplicaThatWasMovedAwayAndBackMissesNoMarker(t *testing.T) {
	for name, story := range map[string]struct{ missed, later, want string }{
		"or its transaction would hang":             {"1-", "b", "b"},
		"or a commit would revive an aborted value": {"1-", "1b 1+", "b"},
		"or an abort would be taken for its own":    {"1+ a", "1b 1- c", "a c"},
	} {
		t.Run(name, func(t *testing.T) {
			withCluster(t, forgetfulCleaner, func(_ *testing.T, c *cluster) {
				c.create(1, compacted, 1, 2, 3)
				c.transact(1, "1a")
				c.checkpoint()
				c.fail(3)
				c.reassign(1, 2)
				c.transact(1, story.missed)
				c.purgeMarkers()
				c.wantPurged(2, 1, 2)
				c.transact(1, story.later)

				c.reassign(1, 2, 3)
				c.start(3)
				c.wantISR(1, 2, 3)
				c.wantDecided(story.want, 1, 2, 3)
			})
		})
	}
}

// The purge points of the two leaders are equal here, and tell the follower nothing.
func TestAFirstCopyMissesNoMarkerThatOnlyItsSecondLeaderHasDropped(t *testing.T) {
	for name, story := range map[string]struct {
		steps  string
		copied ids.Offset
		anew   bool
	}{
		"one transaction is open":            {"b c d e 1a 1+ 2x 2+", 5, false},
		"another ended after that had begun": {"b c d e 2x 1a 2+ 1+", 7, true},
	} {
		t.Run(name, func(t *testing.T) {
			withCluster(t, forgetfulCleaner, func(t *testing.T, c *cluster) {
				c.create(1, compacted+" leader.replication.throttled.replicas=*", 1, 2)
				c.transact(1, story.steps)
				c.commit(1, "k k!")
				c.purge(1)
				c.stopCleaner(1)
				c.commit(1, "a x")
				c.purgeMarkers()
				c.wantKeys("b c d e a x", 2)
				c.wantPurged(10, 1, 2)

				c.throttleLeaders(10)
				c.reassign(1, 2, 3)
				for c.on(3).log.End().Offset < story.copied {
					c.pass(time.Second)
				}
				c.fail(1)
				if end := c.on(3).log.End().Offset; end < 4 != story.anew {
					t.Errorf("the copy goes on from offset %d, and its first transaction begins at 4", end)
				}
				c.throttleLeaders(1_000_000)
				c.settle()
				c.wantISR(2, 3)
				c.purge(2)
				c.wantDecided("b c d e a x", 3)
			})
		})
	}
}
