package replica

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/log"
	"github.com/odradek-mq/odradek/internal/vfs"
)

var scrubOften = []string{"log.initial.task.delay.ms=0", "log.scrub.interval.ms=2000"}

// rot flips a bit in each batch at some offsets of a node that runs.
func (c *cluster) rot(id ids.NodeID, offsets ...ids.Offset) {
	c.t.Helper()
	for _, offset := range offsets {
		at, err := c.on(id).log.MarkAt(offset)
		c.must(err)
		f, err := c.disks[id].Open(fmt.Sprintf("data/t-0/%020d.log", at.Segment))
		c.must(err)
		b := []byte{0}
		_, err = f.ReadAt(b, at.Position+batch.HeaderSize)
		c.must(err)
		_, err = f.WriteAt([]byte{b[0] ^ 1}, at.Position+batch.HeaderSize)
		c.must(errors.Join(err, f.Sync(), f.Close()))
	}
}

// scrubbed lets a pass come, and what it finds be dealt with.
func (c *cluster) scrubbed() { c.pass(4 * time.Second) }

// wantStuckAfter checks that a reader gets some keys, and then an error to retry.
func (c *cluster) wantStuckAfter(want string, id ids.NodeID) {
	c.t.Helper()
	keys, err := c.on(id).keys(false)
	c.wantErr(err, kerr.KafkaStorageError)
	if got := strings.Join(keys, " "); got != want {
		c.t.Fatalf("node %d shows %q before its damage, want %q", id, got, want)
	}
}

func TestDamageIsRepairedInPlaceFromWhicheverReplicaHasTheRecords(t *testing.T) {
	for name, harm := range map[string]struct {
		leader, follower []ids.Offset
		want             string
	}{
		"the leader":         {leader: []ids.Offset{1}, want: "a b c d e"},
		"a follower":         {follower: []ids.Offset{0, 4}, want: "a b c d e"},
		"different places":   {[]ids.Offset{1}, []ids.Offset{3}, "a b c d e"},
		"overlapping places": {[]ids.Offset{1, 2}, []ids.Offset{2, 3}, "a b d e"},
		"the same place":     {[]ids.Offset{2}, []ids.Offset{2}, "a b d e"},
	} {
		t.Run(name, func(t *testing.T) {
			withCluster(t, scrubOften, func(t *testing.T, c *cluster) {
				c.create(1, "", 1, 2)
				c.commit(1, "a b c d e")
				before := c.state().PartitionEpoch
				c.rot(1, harm.leader...)
				c.rot(2, harm.follower...)
				c.scrubbed()
				c.wantLog(harm.want, 1, 2)
				if c.state().PartitionEpoch != before {
					t.Errorf("the partition has changed: %v", c)
				}
			})
		})
	}
}

func TestAVanishedSegmentIsRestored(t *testing.T) {
	withCluster(t, scrubOften, func(_ *testing.T, c *cluster) {
		c.create(1, "segment.ms=100", 1, 2)
		c.commit(1, "a b")
		c.commit(1, "c")
		c.checkpoint()
		c.must(c.disks[1].Remove(firstSegment))
		c.scrubbed()
		c.wantLog("a b c", 1)
	})
}

func TestTheOnlyReplicaSkipsItsDamageAndSoDoesANewFollower(t *testing.T) {
	withCluster(t, scrubOften, func(_ *testing.T, c *cluster) {
		c.create(1, "", 1)
		c.commit(1, "a b c d")
		c.rot(1, 1, 3)
		c.scrubbed()
		c.wantLog("a c", 1)
		c.reassign(1, 2)
		c.wantISR(1, 2)
		c.wantLog("a c", 2)
	})
}

func TestDamageWaitsForADonorThatIsAwayEvenAcrossARestart(t *testing.T) {
	withCluster(t, scrubOften, func(_ *testing.T, c *cluster) {
		c.create(1, "min.insync.replicas=1", 1, 2)
		c.commit(1, "a b c")
		c.fail(2)
		c.rot(1, 1)
		c.scrubbed()
		c.wantStuckAfter("a", 1)
		c.fail(1)
		c.start(1)
		c.wantStuckAfter("a", 1)
		c.start(2)
		c.scrubbed()
		c.wantLog("a b c", 1, 2)
	})
}

func TestADonorWhoseDiskIsOfflineIsNotTakenToLackTheRecords(t *testing.T) {
	withCluster(t, scrubOften, func(_ *testing.T, c *cluster) {
		c.create(1, "", 1, 2)
		c.commit(1, "a b c")
		c.disks[2].Intercept(func(vfs.Op) error { return syscall.EIO })
		c.rot(1, 1)
		c.scrubbed()
		c.wantStuckAfter("a", 1)
	})
}

func TestAFollowerThatIsSentDamageHasItsLeaderRepairIt(t *testing.T) {
	withCluster(t, []string{"log.scrub.interval.ms=-1"}, func(_ *testing.T, c *cluster) {
		c.create(1, "", 1, 2)
		c.commit(1, "a b c")
		c.rot(1, 1)
		c.reassign(1, 2, 3)
		c.scrubbed()
		c.wantISR(1, 2, 3)
		c.wantLog("a b c", 1, 3)
	})
}

func TestAScanThatMeetsDamageHasItRepaired(t *testing.T) {
	withCluster(t, []string{"log.scrub.interval.ms=-1"}, func(t *testing.T, c *cluster) {
		c.create(1, "", 1, 2)
		c.commit(1, "a b c")
		c.rot(1, 1)
		tenure, _ := c.node(1).Tenure(topicID, 0)
		scan := func() error { return tenure.Scan(t.Context(), func(batch.Batch) error { return nil }) }
		c.wantErr(scan(), log.ErrDamaged)
		c.settle()
		c.must(scan())
	})
}

func TestARepairKeepsAbortedRecordsHidden(t *testing.T) {
	withCluster(t, scrubOften, func(_ *testing.T, c *cluster) {
		c.create(1, "", 1, 2)
		c.transact(1, "1x a 1- 2y b 2- 1c 1+")
		c.rot(1, 2, 4)
		c.rot(2, 4)
		c.scrubbed()
		c.wantCommitted("a c", 8, 1, 2)
	})
}

// compactOn has a node drop the batches at some offsets, as its cleaner might before the others'.
func (c *cluster) compactOn(id ids.NodeID, offsets ...ids.Offset) {
	l := c.on(id).log
	c.must(l.Seal(l.Extents()[0]))
	c.must(l.Rewrite(l.Extents()[:1], func(b batch.Batch) (batch.Batch, error) {
		if slices.Contains(offsets, b.BaseOffset()) {
			return nil, nil
		}
		return b, nil
	}))
}

func TestReplicasThatWereCompactedDifferentlyCopyAgainAndLoseNothing(t *testing.T) {
	withCluster(t, scrubOften, func(_ *testing.T, c *cluster) {
		c.create(1, "cleanup.policy=compact min.cleanable.dirty.ratio=1", 1, 2)
		c.commit(1, "a b c d e f a d")
		c.compactOn(1, 3)
		c.compactOn(2, 0)
		c.rot(1, 0, 1)
		c.rot(2, 3, 4)
		c.scrubbed()
		c.scrubbed()
		c.wantISR(1, 2)
		c.wantLog("b c e f a d", 1, 2)
	})
}

func TestAReplicaCutsNothingBeforeItsResignationIsAccepted(t *testing.T) {
	withCluster(t, scrubOften, func(_ *testing.T, c *cluster) {
		c.create(1, "cleanup.policy=compact min.cleanable.dirty.ratio=1", 1, 2, 3)
		c.commit(1, "a b a")
		c.compactOn(1, 0)
		c.compactOn(2, 0)
		restore := c.deafen()
		c.rot(3, 0)
		c.scrubbed()
		c.fail(1) // a new epoch, in which it is still in sync
		c.wantStuckAfter("", 3)
		restore()
		c.scrubbed()
		c.wantLog("b a", 3)
	})
}

func TestCompactionThatMeetsDamageGoesOnOnceItIsGivenUp(t *testing.T) {
	withCluster(t, []string{"log.scrub.interval.ms=-1", "log.cleaner.backoff.ms=1000"}, func(_ *testing.T, c *cluster) {
		c.create(1, "cleanup.policy=compact segment.ms=100", 1)
		c.commit(1, "a b a")
		c.rot(1, 1)
		c.commit(1, "c")
		c.scrubbed()
		c.wantLog("a c", 1)
	})
}

func TestRecordsThatAreLostBeforeAnyFollowerHasThemAreNotAcknowledged(t *testing.T) {
	withCluster(t, scrubOften, func(_ *testing.T, c *cluster) {
		c.create(1, "", 1, 2)
		c.commit(1, "a")
		restore := c.mute(2)
		lost, kept := c.put(1, allReplicas, "b"), c.put(1, allReplicas, "c")
		c.rot(1, 1)
		restore()
		c.pass(maxMendPause)
		c.wantLog("a c", 1, 2)
		c.must(c.outcome(kept))
		c.wantErr(c.outcome(lost), kerr.KafkaStorageError)
	})
}

func TestACandidateCutsNothingBeforeItsResignationIsAccepted(t *testing.T) {
	withCluster(t, scrubOften, func(t *testing.T, c *cluster) {
		c.create(1, "cleanup.policy=compact min.cleanable.dirty.ratio=1 min.insync.replicas=2", 1, 2)
		c.commit(1, "a b a")
		c.compactOn(1, 0)
		c.fence(1)
		c.fail(2)
		c.start(2)
		c.rot(2, 0)
		c.scrubbed()
		restore := c.deafen()
		c.unfence(1)
		c.scrubbed()
		if len(c.state().LastELR) != 1 || len(c.on(2).log.Holes()) != 1 {
			t.Fatalf("the candidate has the holes %v: %v", c.on(2).log.Holes(), c)
		}
		restore()
		c.scrubbed()
		c.wantLog("b a", 2)
	})
}
