package replica

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/vfs"
)

// In these tests a follower has a transaction open that no marker of its leader will
// end, and the records that would show the difference are deleted.

func TestATransactionThatTheLeaderNeverHadDoesNotHideBeforeItsStart(t *testing.T) {
	for name, story := range map[string]struct {
		unshared string
		start    ids.Offset
	}{
		"it is open":                        {"1x 1y", 3},
		"the cut at the start opens it":     {"1x 1y 1-", 3},
		"a batch across the start opens it": {"1x 1y 1-", 4},
	} {
		t.Run(name, func(t *testing.T) {
			withCluster(t, nil, func(_ *testing.T, c *cluster) {
				c.create(1, "", 3, 2, 1)
				c.transact(3, "a")
				unmute := c.mute(3)
				c.transact(3, story.unshared)
				c.fence(3)
				c.transact(2, "1- c")
				_, err := c.on(2).put(allReplicas, "d", "e")
				c.must(err)
				c.transact(2, "f")
				_, err = c.on(2).DeleteRecords(story.start)
				c.must(err)
				c.unfence(3)
				unmute()
				c.wantCommitted("d e f", 6, 1, 2, 3)
			})
		})
	}
}

func TestATransactionThatAnUncleanLeaderNeverHadDoesNotHideBeforeItsStart(t *testing.T) {
	withCluster(t, nil, func(_ *testing.T, c *cluster) {
		c.create(1, "min.insync.replicas=1", 1, 2)
		c.fail(2)
		c.transact(1, "1x 1y")
		c.checkpoint()
		c.fail(1)
		c.start(2)
		c.appoint(2)
		c.transact(2, "1- a")
		_, err := c.on(2).DeleteRecords(1)
		c.must(err)
		c.start(1)
		c.wantCommitted("a", 2, 1, 2)
	})
}

func TestAFollowerThatBelievesItselfInSyncGivesUpWhatCannotBeCompared(t *testing.T) {
	withCluster(t, nil, func(_ *testing.T, c *cluster) {
		c.create(1, "", 3, 2, 1)
		c.transact(3, "a")
		unmute := c.mute(3)
		c.transact(3, "1x 1y")
		state := c.state() // as a preferred election does
		state.Leader = 2
		state.LeaderEpoch++
		state.PartitionEpoch++
		c.write(metadata.PartitionRecord{Topic: topicID, Partition: state})
		thaw := c.freeze(3)
		c.fence(3)
		c.transact(2, "1- c d e")
		_, err := c.on(2).DeleteRecords(3)
		c.must(err)
		unmute()
		thaw()
		c.unfence(3)
		c.pass(12 * time.Second)
		c.wantISR(1, 2, 3)
		c.wantCommitted("d e", 5, 1, 2, 3)
	})
}

func TestAFollowerJoinsTheISROnlyAfterGivingUpWhatCannotBeCompared(t *testing.T) {
	withCluster(t, nil, func(_ *testing.T, c *cluster) {
		c.create(1, "", 3, 2, 1)
		c.transact(3, "a")
		unmute := c.mute(3)
		c.transact(3, "1x 1y")
		c.fence(3)
		c.transact(2, "1- c")
		_, err := c.on(2).DeleteRecords(3)
		c.must(err)
		c.unfence(3)
		c.disks[3].Intercept(func(op vfs.Op) error {
			if op.Kind == vfs.OpCreate && strings.Contains(op.Path, "t-0") {
				return syscall.ENOSPC
			}
			return nil
		})
		unmute()
		c.wantISR(1, 2)
		c.disks[3].Intercept(nil)
		c.pass(12 * time.Second)
		c.transact(2, "d e")
		c.wantISR(1, 2, 3)
		c.wantCommitted("d e", 5, 1, 2, 3)
	})
}

func TestAnEmptiedLogKeepsNoTransactionWhoseMarkerIsPurged(t *testing.T) {
	withCluster(t, forgetfulCleaner, func(_ *testing.T, c *cluster) {
		c.create(1, compacted+" cleanup.policy=compact,delete", 1, 2, 3)
		c.transact(1, "1x")
		_, err := c.on(1).DeleteRecords(1)
		c.must(err)
		c.checkpoint()
		c.fail(3)
		c.reassign(1, 2)
		c.transact(1, "1- b")
		c.purge(1)
		c.purge(1)
		c.reassign(1, 2, 3)
		c.start(3)
		c.pass(12 * time.Second)
		c.wantISR(1, 2, 3)
		c.wantCommitted("b z z", c.on(1).highWatermark(), 1, 3)
	})
}

func TestAnEmptiedLogKeepsNoTransactionThatAnUncleanLeaderNeverHad(t *testing.T) {
	for _, leaderStart := range []ids.Offset{0, 2} {
		withCluster(t, nil, func(_ *testing.T, c *cluster) {
			c.create(1, "min.insync.replicas=1", 1, 2)
			c.fail(2)
			c.transact(1, "1x 1y")
			_, err := c.on(1).DeleteRecords(2)
			c.must(err)
			c.checkpoint()
			c.fail(1)
			c.start(2)
			c.appoint(2)
			c.transact(2, "1- 1- b")
			_, err = c.on(2).DeleteRecords(leaderStart)
			c.must(err)
			c.start(1)
			c.wantCommitted("b", 3, 2, 1)
		})
	}
}
