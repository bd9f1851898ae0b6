package replica

import (
	"testing"
	"time"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/logdir"
)

const firstSegment = "data/t-0/00000000000000000000.log"

// checkpoint lets every node sync its logs and record that.
func (c *cluster) checkpoint() { c.pass(logdir.CheckpointDelay + time.Second) }

// loseLog deletes the partition's directory from a node that is down.
func (c *cluster) loseLog(id ids.NodeID) { c.must(c.disks[id].RemoveAll("data/t-0")) }

// damage ruins the second batch on a node that is down. All are of one size.
func (c *cluster) damage(id ids.NodeID, batches int64) {
	f, err := c.disks[id].Open(firstSegment)
	c.must(err)
	defer f.Close()
	size, err := f.Size()
	c.must(err)
	_, err = f.WriteAt([]byte{0xff}, 2*size/batches-1)
	c.must(err)
}

func TestARepairedReplicaCopiesWhatItLost(t *testing.T) {
	for name, harm := range map[string]func(*cluster, ids.NodeID){
		"directory": (*cluster).loseLog,
		"one batch": func(c *cluster, id ids.NodeID) { c.damage(id, 3) },
	} {
		t.Run(name+" as a follower", func(t *testing.T) {
			withCluster(t, nil, func(_ *testing.T, c *cluster) {
				c.create(1, "", 1, 2, 3)
				c.commit(1, "a b c")
				c.checkpoint()
				c.fail(2)
				harm(c, 2)
				c.start(2)
				c.wantISR(1, 2, 3)
				c.fail(1)
				c.wantLog("a b c", 2, 3)
			})
		})
		t.Run(name+" as a candidate", func(t *testing.T) {
			withCluster(t, nil, func(t *testing.T, c *cluster) {
				c.create(1, "", 1, 2, 3)
				c.commit(1, "a b c")
				c.checkpoint()
				c.fail(3, 2, 1)
				harm(c, 1)
				c.start(1)
				c.kill(1) // the next start finds nothing wrong
				c.start(1, 2)
				if leader := c.state().Leader; leader != 2 {
					t.Errorf("node %d leads: %v", leader, c)
				}
				c.wantLog("a b c", 1, 2)
			})
		})
	}
}

func TestARepairedReplicaThatHasLedKeepsWhatFollowsItsGap(t *testing.T) {
	withCluster(t, nil, func(t *testing.T, c *cluster) {
		c.create(1, "", 1)
		c.commit(1, "a b c")
		c.checkpoint()
		c.fail(1)
		c.damage(1, 3)
		c.start(1)
		if offset, lost := c.on(1).log.FirstLost(); lost {
			t.Errorf("it would cut its log at %d", offset)
		}
		c.reassign(1, 2)
		c.wantLog("a c", 1, 2)
	})
}

func TestFollowersJoinALeaderWhoseLogEndsInAGap(t *testing.T) {
	withCluster(t, nil, func(_ *testing.T, c *cluster) {
		c.create(1, "", 1, 2, 3)
		c.commit(1, "a")
		c.fail(3)
		c.commit(1, "b")
		c.checkpoint()
		c.fail(2, 1)
		c.damage(1, 2)
		c.start(1, 3)
		c.appoint(1)
		c.wantISR(1, 3)
		c.commit(1, "c")
		c.wantLog("a c", 1, 3)
	})
}

func TestAReplicaThatLostItsFirstSegmentCopiesItAgain(t *testing.T) {
	withCluster(t, nil, func(_ *testing.T, c *cluster) {
		c.create(1, "segment.ms=100", 1, 2, 3)
		c.commit(1, "a")
		c.commit(1, "b")
		c.checkpoint()
		c.fail(2)
		c.must(c.disks[2].Remove(firstSegment))
		c.start(2)
		c.wantLog("a b", 2)
	})
}
