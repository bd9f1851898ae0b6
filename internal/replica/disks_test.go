package replica

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/vfs"
)

// withDisks runs a test on nodes that have two directories, and two partitions. The
// first is in a everywhere, and the second in b.
func withDisks(t *testing.T, replicas []ids.NodeID, test func(*testing.T, *cluster)) {
	withCluster(t, []string{"log.dirs=a,b"}, func(t *testing.T, c *cluster) {
		c.create(2, "segment.bytes=1048576", replicas...)
		test(t, c)
	})
}

var three = []ids.NodeID{1, 2, 3}

// afflict has fault decide each operation in a node's directory a.
func (c *cluster) afflict(id ids.NodeID, fault func() error) {
	c.disks[id].Intercept(func(op vfs.Op) error {
		if op.Path == "a" || strings.HasPrefix(op.Path, "a/") {
			return fault()
		}
		return nil
	})
}

func (c *cluster) breakDisk(id ids.NodeID) {
	c.afflict(id, func() error { return syscall.EIO })
	c.pass(3 * time.Second)
}

func (c *cluster) readmit(id ids.NodeID, replaced bool) {
	c.t.Helper()
	c.disks[id].Intercept(nil)
	c.must(c.node(id).Readmit(c.t.Context(), absolute("a"), replaced))
	c.settle()
}

// commitInB writes to the second partition, which node 1 leads throughout.
func (c *cluster) commitInB() {
	c.t.Helper()
	p, err := c.node(1).Partition("t", 1)
	c.must(err)
	commit, err := p.put(allReplicas, "other")
	c.must(err)
	if c.settle(); !commit.Done() || len(p.role.Load().isr) != len(p.role.Load().replicas) {
		c.t.Fatal("the healthy directory is held up")
	}
}

func TestAFailedLeaderIsReplacedAndComesBackWhenReadmitted(t *testing.T) {
	for _, replaced := range []bool{false, true} {
		withDisks(t, three, func(t *testing.T, c *cluster) {
			c.commit(1, "a b")
			c.breakDisk(1)
			_, err := c.node(1).Partition("t", 0)
			c.wantErr(err, kerr.KafkaStorageError)
			if infos := c.node(1).LogDirs(); !errors.Is(infos[0].Err, syscall.EIO) || infos[1].Err != nil || len(infos[1].Logs) != 1 {
				t.Errorf("the directories are %+v", infos)
			}
			c.wantISR(2, 3)
			c.commit(2, "c")
			c.commitInB()

			if c.disks[1].Intercept(nil); replaced {
				c.must(c.disks[1].RemoveAll("a"))
			}
			c.readmit(1, replaced)
			c.wantISR(1, 2, 3)
			c.wantLog("a b c", 1, 2, 3)
			if dir := c.on(1).log.Dir(); dir.Path() != "a" || c.state().Replicas[0].Dir != dir.ID() {
				t.Errorf("the replica is in %s: %v", dir.Path(), c)
			}
		})
	}
}

func TestAnOnlyReplicaWaitsForItsDiskThroughARestart(t *testing.T) {
	withDisks(t, []ids.NodeID{1}, func(t *testing.T, c *cluster) {
		c.commit(1, "a b")
		c.kill(1)
		c.afflict(1, func() error { return syscall.EIO })
		c.start(1)
		if _, err := c.node(1).Partition("t", 0); !errors.Is(err, kerr.KafkaStorageError) || c.state().Leader != ids.NoNode {
			t.Fatalf("the replica gave %v: %v", err, c)
		}
		c.commitInB()
		c.readmit(1, false)
		c.commit(1, "c")
		c.wantLog("a b c", 1)
	})
}

func TestAReplacedFollowerIsNotVouchedForByWhatItSaidBefore(t *testing.T) {
	withDisks(t, three, func(_ *testing.T, c *cluster) {
		c.commit(1, "a b")
		restore := c.mute(2)
		c.breakDisk(2)
		c.disks[2].Intercept(nil)
		c.must(c.disks[2].RemoveAll("a"))
		c.readmit(2, true)
		c.wantISR(1, 3)
		restore()
		c.wantISR(1, 2, 3)
		c.wantLog("a b", 2)
	})
}

func TestADiskIsNotReadmittedBeforeTheControllerKnowsThatItFailed(t *testing.T) {
	withDisks(t, three, func(t *testing.T, c *cluster) {
		restore := c.deafen()
		c.breakDisk(2)
		c.disks[2].Intercept(nil)
		done := make(chan error, 1)
		go func() { done <- c.node(2).Readmit(t.Context(), absolute("a"), false) }()
		if c.pass(time.Minute); len(done) > 0 || len(c.node(2).dirs.Status().Online) != 1 {
			t.Fatal("the failure was hidden from the controller")
		}
		restore()
		c.must(<-done)
	})
}

func TestATopicThatWasDeletedWhileItsDiskWasOfflineGoesOnItsReturn(t *testing.T) {
	withDisks(t, []ids.NodeID{1}, func(t *testing.T, c *cluster) {
		c.commit(1, "a")
		c.breakDisk(1)
		c.write(metadata.RemoveTopicRecord{ID: topicID})
		c.readmit(1, false)
		names, err := c.disks[1].List("a")
		if err != nil || slices.ContainsFunc(names, func(name string) bool { return !strings.HasPrefix(name, "odradek.") }) {
			t.Errorf("the directory has %q, %v", names, err)
		}
	})
}

func TestAHungDiskHoldsUpNoOtherAndComesBackUnaided(t *testing.T) {
	for _, hung := range []ids.NodeID{1, 2} {
		withDisks(t, three, func(_ *testing.T, c *cluster) {
			c.commit(1, "a")
			answer := make(chan struct{})
			c.afflict(hung, func() error {
				<-answer
				return nil
			})
			leader := c.on(1)
			go func() { _, _ = leader.put(allReplicas, "b") }()
			c.pass(c.settings.Disks.IOTimeout * 5 / 4)
			c.wantISR(slices.DeleteFunc(slices.Clone(three), func(id ids.NodeID) bool { return id == hung })...)
			c.commitInB()
			c.commit(c.state().Leader, "c")

			close(answer)
			c.pass(2 * time.Second)
			c.wantISR(1, 2, 3)
			c.wantLog(map[ids.NodeID]string{1: "a c", 2: "a b c"}[hung], 1, 2, 3)
		})
	}
}

func TestNothingIsCommittedInADirectoryThatTheMetadataDoesNotKnowOf(t *testing.T) {
	for _, moved := range []ids.NodeID{1, 2} {
		withDisks(t, three, func(t *testing.T, c *cluster) {
			c.commit(1, "a")
			restore := c.deafen()
			c.must(c.node(moved).MoveReplica("t", 0, absolute("b")))
			c.settle()
			commit := c.put(1, allReplicas, "b")
			if c.on(moved).log.Dir().Path() != "b" || commit.Done() {
				t.Fatalf("node %d has the replica in %s", moved, c.on(moved).log.Dir().Path())
			}
			restore()
			c.must(c.outcome(commit))
			if _, err := c.disks[moved].Stat("a/t-0"); err == nil || c.state().LeaderEpoch != 0 {
				t.Errorf("the old copy is still there, or the move was noticed: %v", c)
			}
		})
	}
}

// throttleMoves lets a move copy 100 kB a second, and gives the first partition 2 MB.
func (c *cluster) throttleMoves() {
	c.write(metadata.BrokerConfigsRecord{Node: 1, Configs: map[string]string{"replica.alter.log.dirs.io.max.bytes.per.second": "100000"}})
	c.commit(1, strings.Repeat(strings.Repeat("k", 100_000)+" ", 20))
}

func (c *cluster) wantFuture(want bool) {
	c.t.Helper()
	logs := c.node(1).LogDirs()[1].Logs
	if got := slices.ContainsFunc(logs, func(l LogInfo) bool { return l.Future && l.Lag > 0 && l.Size > 0 }); got != want {
		c.t.Fatalf("b has %+v", logs)
	}
}

func TestAMoveIsThrottledAndBeginsAgainAfterACrash(t *testing.T) {
	withDisks(t, []ids.NodeID{1}, func(t *testing.T, c *cluster) {
		c.throttleMoves()
		c.must(c.node(1).MoveReplica("t", 0, absolute("b")))
		c.pass(10 * time.Second)
		c.wantFuture(true)
		c.cutPower(1)
		c.start(1)
		c.pass(10 * time.Second)
		c.wantFuture(true)
		c.pass(12 * time.Second)
		c.wantFuture(false)
		if p := c.on(1); p.log.Dir().Path() != "b" || p.log.End().Offset != 20 {
			t.Errorf("%d records are in %s", p.log.End().Offset, p.log.Dir().Path())
		}
	})
}

func TestAMoveEndsWhenItIsCalledOffOrItsTopicIsDeleted(t *testing.T) {
	for _, end := range []func(*cluster){
		func(c *cluster) { c.must(c.node(1).MoveReplica("t", 0, absolute("a"))) },
		func(c *cluster) { c.write(metadata.RemoveTopicRecord{ID: topicID}) },
	} {
		withDisks(t, []ids.NodeID{1}, func(t *testing.T, c *cluster) {
			c.throttleMoves()
			c.must(c.node(1).MoveReplica("t", 0, absolute("b")))
			c.pass(5 * time.Second)
			end(c)
			c.settle()
			c.wantFuture(false)
			names, err := c.disks[1].List("b")
			if err != nil || slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(filepath.Ext(name), ".odradek-") }) {
				t.Errorf("b has %q, %v", names, err)
			}
		})
	}
}

func TestAMoveOffAFullDiskNeedsNoRoomThere(t *testing.T) {
	withDisks(t, []ids.NodeID{1}, func(_ *testing.T, c *cluster) {
		c.commit(1, "a")
		c.disks[1].Intercept(func(op vfs.Op) error {
			if strings.HasPrefix(op.Path, "a/") && (op.Kind == vfs.OpWrite || op.Kind == vfs.OpCreate || op.Kind == vfs.OpMkdir) {
				return syscall.ENOSPC
			}
			return nil
		})
		c.must(c.node(1).MoveReplica("t", 0, absolute("b")))
		c.settle()
		c.commit(1, "b")
		c.wantLog("a b", 1)
	})
}
