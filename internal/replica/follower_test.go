package replica

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/vfs"
)

func TestAFollowerCutsItsLogUntilAnEpochMatches(t *testing.T) {
	withCluster(t, nil, func(_ *testing.T, c *cluster) {
		c.create(1, "", 1, 2, 3)
		c.commit(1, "a")
		c.fail(3)
		unmute := c.mute(2)
		c.put(1, 1, "x0 x0")
		// Each leads in turn, unheard by the other.
		for epoch, leader := range []ids.NodeID{2, 1, 2, 1} {
			c.appoint(leader)
			c.put(leader, 1, fmt.Sprintf("%c%d", "_xb"[leader], epoch+1))
		}
		c.appoint(2)
		c.wantLog("a | x0 x0 x2 x4", 1)
		unmute()
		c.wantLog("a b1 b3", 1, 2)
	})
}

func TestARestartedFollowerKeepsWhatLiesAboveItsWatermark(t *testing.T) {
	withCluster(t, nil, func(_ *testing.T, c *cluster) {
		c.create(1, "", 1, 2, 3)
		c.commit(1, "a")
		c.pass(5 * time.Second) // for a checkpoint to record the watermark
		c.mute(3)
		c.put(1, allReplicas, "b")
		c.kill(1)
		c.kill(2)
		c.start(2)
		c.wantLog("a | b", 2)
	})
}

func TestAnUncleanLeaderOverrulesWhatWasCommitted(t *testing.T) {
	withCluster(t, nil, func(_ *testing.T, c *cluster) {
		c.create(1, "min.insync.replicas=1", 1, 2, 3)
		c.commit(1, "a")
		unmute := c.mute(3)
		c.put(1, allReplicas, "x y z")
		c.pass(lagTime)
		c.wantLog("a x y z", 1, 2)
		c.appoint(3)
		c.commit(3, "b")
		unmute()
		c.commit(3, "c")
		c.wantLog("a b c", 1, 2, 3)
		c.wantISR(1, 2, 3)
	})
}

func TestTheLongerOfTwoCandidatesLeadsAfterAllStoppedUncleanly(t *testing.T) {
	withCluster(t, nil, func(t *testing.T, c *cluster) {
		c.create(1, "", 1, 2, 3)
		c.fail(3)
		c.commit(1, "a")
		c.fail(1)
		c.put(2, 1, "b")
		c.fail(2)
		c.start(1, 2)
		if leader := c.state().Leader; leader != 2 {
			t.Errorf("node %d leads: %v", leader, c)
		}
		c.wantLog("a b", 1, 2)
	})
}

func TestFollowersAdoptTheLeadersStart(t *testing.T) {
	withCluster(t, nil, func(t *testing.T, c *cluster) {
		c.create(1, "", 1, 2, 3)
		c.commit(1, "a b")
		c.fail(3)
		_, err := c.on(1).put(allReplicas, "c", "d", "e")
		c.must(err)
		c.commit(1, "f")

		unmute := c.mute(2)
		start, err := c.on(1).DeleteRecords(3) // inside a batch
		c.must(err)
		lowest, err := c.on(1).AwaitStart(t.Context(), start, time.Now().Add(time.Second))
		if c.wantErr(err, kerr.RequestTimedOut); lowest != 0 {
			t.Errorf("the lowest start is %d", lowest)
		}
		go unmute()
		lowest, err = c.on(1).AwaitStart(t.Context(), start, time.Now().Add(time.Minute))
		if c.must(err); lowest != 3 {
			t.Errorf("the lowest start is %d", lowest)
		}
		c.pass(12 * time.Second)

		c.start(3) // behind the start
		c.wantLog("d e f", 1, 2, 3)
		c.wantISR(1, 2, 3)
	})
}

func TestAFollowerWhoseRecordsExpiredFirstKeepsItsEnd(t *testing.T) {
	withCluster(t, nil, func(_ *testing.T, c *cluster) {
		c.create(1, "retention.ms=1000", 1, 2, 3)
		c.commit(1, "a b")
		c.pass(time.Second)
		c.must(c.on(2).expire())
		c.settle()
		c.commit(1, "c")
		c.wantLog("c", 2)
		c.wantLog("a b c", 1, 3)
	})
}

func TestTombstonesStayUntilEveryReplicaHasThem(t *testing.T) {
	withCluster(t, []string{"log.cleaner.backoff.ms=1000"}, func(_ *testing.T, c *cluster) {
		c.create(1, "cleanup.policy=compact delete.retention.ms=1000 segment.ms=100 min.cleanable.dirty.ratio=0", 1, 2, 3)
		c.commit(1, "a b")
		c.fail(3)
		c.commit(1, "a! c")
		compact := func() { // a log is compacted only when it has something new
			for range 3 {
				c.commit(1, "d")
				c.pass(3 * time.Second)
			}
		}
		compact()
		c.wantLog("b a! c d d", 1, 2)

		c.start(3)
		compact()
		c.wantLog("b c d d", 1, 2, 3)
		c.wantISR(1, 2, 3)
	})
}

func TestAFollowerWithNoRoomLeavesOnlyThatPartitionsISRAndComesBack(t *testing.T) {
	withCluster(t, nil, func(t *testing.T, c *cluster) {
		c.create(2, "", 1, 2, 3)
		c.node(2).disk.Intercept(func(op vfs.Op) error {
			if op.Kind == vfs.OpWrite && strings.Contains(op.Path, "t-1/") && strings.HasSuffix(op.Path, ".log") {
				return syscall.ENOSPC
			}
			return nil
		})
		other, err := c.node(1).Partition("t", 1)
		c.must(err)
		commit, err := other.put(allReplicas, "x")
		c.must(err)
		c.commit(1, "a b")
		c.settle()
		c.must(c.outcome(commit))
		if c.wantISR(1, 2, 3); other.role.Load().inSync(2) {
			t.Fatal("a record is committed without a replica in sync")
		}
		c.node(2).disk.Intercept(nil)
		if c.pass(5 * time.Second); !other.role.Load().inSync(2) {
			t.Fatal("the follower is not back")
		}
	})
}

func TestEveryPartitionGetsItsTurnInSmallAnswers(t *testing.T) {
	const partitions = 20
	settings := []string{"replica.fetch.response.max.bytes=500", "replica.fetch.max.bytes=200"}
	withCluster(t, settings, func(_ *testing.T, c *cluster) {
		c.create(partitions, "", 1, 2)
		var commits []Commit
		for p := range c.node(1).partitions {
			for _, size := range []int{1, 1000, 1, 1, 300} {
				commit, err := p.put(allReplicas, strings.Repeat("k", size))
				c.must(err)
				commits = append(commits, commit)
			}
		}
		c.pass(linger)
		for _, commit := range commits {
			c.must(c.outcome(commit))
		}
	})
}

func TestARecordCostsOneAnswerToEachFollower(t *testing.T) {
	withCluster(t, nil, func(t *testing.T, c *cluster) {
		c.create(20, "", 1, 2, 3)
		c.commit(1, "a")
		leader, p := c.node(1), c.on(1)
		before := leader.frames.Load()
		const rounds = 50
		for range rounds {
			_, err := p.put(allReplicas, "a")
			c.must(err)
			synctest.Wait()
		}
		if frames := leader.frames.Load() - before; frames > 2*rounds+2 {
			t.Errorf("the leader wrote %d times for %d records to two followers", frames, rounds)
		}
	})
}

func TestAThrottleSlowsOnlyAListedReplicaOutsideTheISR(t *testing.T) {
	for _, side := range []string{"leader", "follower"} {
		t.Run(side, func(t *testing.T) {
			withCluster(t, nil, func(t *testing.T, c *cluster) {
				throttle := func(rate string) {
					c.write(metadata.BrokerConfigsRecord{Node: ids.NoNode, Configs: map[string]string{side + ".replication.throttled.rate": rate}})
				}
				c.create(1, "min.insync.replicas=1 "+side+".replication.throttled.replicas=*", 1, 2)
				throttle("10000")
				c.commit(1, strings.Repeat(strings.Repeat("k", 930)+" ", 200)) // 200 kB
				c.pass(time.Minute)

				c.reassign(1, 2, 3)
				c.pass(10 * time.Second)
				if size := c.on(3).log.Size(); size < 90_000 || size > 130_000 {
					t.Errorf("%d bytes were copied in 10 s at 10,000 a second", size)
				}
				c.wantISR(1, 2)
				throttle("10000000")
				c.wantISR(1, 2, 3)
			})
		})
	}
}

func TestAThrottleHoldsOverManyPartitions(t *testing.T) {
	for _, side := range []string{"leader", "follower"} {
		withCluster(t, nil, func(t *testing.T, c *cluster) {
			c.create(30, side+".replication.throttled.replicas=*", 1, 2, 3)
			c.fail(3)
			for p := range c.node(1).partitions {
				for range 10 {
					_, err := p.put(allReplicas, strings.Repeat("k", 930))
					c.must(err)
				}
			}
			c.settle()
			c.write(metadata.BrokerConfigsRecord{Node: ids.NoNode, Configs: map[string]string{side + ".replication.throttled.rate": "1000"}})
			c.start(3)
			c.pass(time.Minute)
			var size int64
			for p := range c.node(3).partitions {
				size += p.log.Size()
			}
			if size < 50_000 || size > 95_000 {
				t.Errorf("the %s let %d bytes through in a minute at 1,000 a second", side, size)
			}
		})
	}
}

func TestAStartDeletesOnlyTheLogsThatAreKnownToBelongElsewhere(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile func(*cluster)
		kept      bool
	}{
		"moved away":    {func(c *cluster) { c.reassign(1, 2) }, false},
		"topic unknown": {func(c *cluster) { c.write(metadata.RemoveTopicRecord{ID: topicID}) }, true},
	} {
		t.Run(name, func(t *testing.T) {
			withCluster(t, nil, func(t *testing.T, cl *cluster) {
				cl.create(1, "", 1, 2, 3)
				cl.commit(1, "a")
				cl.fail(3)
				c.meanwhile(cl)
				cl.start(3)
				names, err := cl.node(3).disk.List("data")
				cl.must(err)
				kept := strings.Contains(strings.Join(names, " "), "stray")
				if kept != c.kept || len(cl.node(3).LogDirs()[0].Logs) > 0 {
					t.Errorf("the directory holds %q", names)
				}
			})
		})
	}
}
