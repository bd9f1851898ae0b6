package replica

import (
	"slices"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/producer"
	"github.com/odradek-mq/odradek/internal/vfs"
)

// lagTime is enough for a follower that has stopped to leave the ISR.
const lagTime = 46 * time.Second

func TestARecordIsCommittedOnceTheWholeISRHasIt(t *testing.T) {
	withCluster(t, nil, func(t *testing.T, c *cluster) {
		c.create(1, "", 1, 2, 3)
		commit, err := c.on(1).put(allReplicas, "a")
		c.must(err)
		if synctest.Wait(); !commit.Done() {
			t.Fatal("a commit waits for a timer")
		}
		c.pass(linger)
		c.wantLog("a", 1, 2, 3)

		restore := c.mute(3)
		all, one := c.put(1, allReplicas, "b"), c.put(1, 1, "c")
		c.wantLog("a | b c", 1, 2)
		c.must(c.outcome(one))
		began := time.Now()
		c.wantErr(all.Wait(t.Context(), began.Add(time.Second)), kerr.RequestTimedOut)
		if waited := time.Since(began); waited != time.Second {
			t.Errorf("a time-out of a second took %v", waited)
		}

		restore()
		c.must(c.outcome(all))
		c.wantLog("a b c", 1, 2, 3)
		c.wantISR(1, 2, 3)
	})
}

func TestALaggingFollowerIsWaitedForUntilTheControllerHasRemovedIt(t *testing.T) {
	withCluster(t, nil, func(t *testing.T, c *cluster) {
		c.create(1, "", 1, 2, 3)
		unmute, listen := c.mute(3), c.deafen()
		commit := c.put(1, allReplicas, "a")
		c.pass(29 * time.Second)
		if c.locked(func() { c.deaf = len(c.reports) == 0 }); !c.deaf {
			t.Fatal("a follower is given up before replica.lag.time.max.ms")
		}
		c.pass(lagTime)
		c.wantLog("| a", 1, 2)

		listen()
		c.wantISR(1, 2)
		c.must(c.outcome(commit))
		unmute()
		c.wantISR(1, 2, 3)
		c.wantLog("a", 3)
	})
}

func TestAnIdleFollowerStaysInSync(t *testing.T) {
	withCluster(t, nil, func(_ *testing.T, c *cluster) {
		c.create(1, "", 1, 2, 3)
		c.commit(1, "a")
		epoch := c.state().PartitionEpoch
		if c.pass(2 * lagTime); c.state().PartitionEpoch != epoch {
			c.t.Fatalf("the partition changed: %v", c)
		}
	})
}

func TestAProposedFollowerIsWaitedForButNotCounted(t *testing.T) {
	withCluster(t, nil, func(_ *testing.T, c *cluster) {
		c.create(1, "", 1, 2, 3)
		c.fail(2, 3)
		_, err := c.on(1).put(allReplicas, "x")
		c.wantErr(err, kerr.NotEnoughReplicas)
		tenure, _ := c.node(1).Tenure(topicID, 0)
		c.wantErr(tenure.Writable(), kerr.NotEnoughReplicas)
		c.must(c.outcome(c.put(1, 1, "a")))

		listen := c.deafen()
		c.start(2)
		c.wantLog("| a", 1, 2)
		listen()
		c.wantLog("a", 1, 2)
		c.must(tenure.Writable())

		listen = c.deafen()
		c.start(3)
		c.kill(3)
		c.put(1, allReplicas, "b")
		c.wantLog("a | b", 1, 2)
		c.fence(3)
		c.wantLog("a | b", 1, 2) // the proposal could still be taken after an unfencing
		listen()
		c.wantISR(1, 2)
		c.wantLog("a b", 1, 2)
	})
}

func TestAProposalDoesNotVouchForAFollowersNextRun(t *testing.T) {
	withCluster(t, nil, func(_ *testing.T, c *cluster) {
		c.create(1, "durability=sync", 1, 2, 3)
		c.fail(3)
		c.commit(1, "a")
		listen := c.deafen()
		c.start(3)
		c.kill(3)
		c.disks[3] = nil
		thaw := c.freeze(1)
		c.start(3)
		c.wantLog("", 3) // the leader does not know this run
		release := c.holdSyncs(3)
		thaw()
		c.settle()
		listen()
		c.wantISR(1, 2)
		release()
		c.wantISR(1, 2, 3)
	})
}

func TestADeposedLeaderAcknowledgesNothingThatIsLost(t *testing.T) {
	withCluster(t, nil, func(_ *testing.T, c *cluster) {
		c.create(1, "", 1, 2, 3)
		c.commit(1, "a")
		thaw := c.freeze(1)
		c.node(1).outOfTouch.Store(true)
		c.fence(1)
		all, one := c.put(1, allReplicas, "x"), c.put(1, 1, "y")
		c.commit(2, "b c d")
		c.pass(lagTime)
		c.wantErr(c.outcome(all), kerr.RequestTimedOut)
		c.wantErr(c.outcome(one), kerr.RequestTimedOut)

		thaw()
		c.unfence(1)
		c.wantLog("a b c d", 1, 2, 3)
		c.fail(2)
		if leader := c.state().Leader; leader != 1 {
			c.t.Fatalf("node %d leads", leader)
		}
		c.wantErr(c.outcome(all), kerr.NotLeaderForPartition)
		c.wantErr(c.outcome(one), kerr.NotLeaderForPartition)
	})
}

func TestAFollowerThatHearsOfAnElectionFirstWaitsWithNoBackOff(t *testing.T) {
	withCluster(t, nil, func(t *testing.T, c *cluster) {
		c.create(1, "", 1, 2, 3)
		thaw := c.freeze(2)
		c.fail(1)
		thaw()
		synctest.Wait()
		commit, err := c.on(2).put(allReplicas, "a")
		c.must(err)
		if synctest.Wait(); !commit.Done() {
			t.Fatal("the first commit of a new leader waits for a timer")
		}
	})
}

func TestANewLeaderGivesNoLatestOffsetUntilItCannotBeLowerThanTheLast(t *testing.T) {
	withCluster(t, nil, func(t *testing.T, c *cluster) {
		c.create(1, "", 1, 2, 3)
		c.commit(1, "a")
		unmute := c.mute(3)
		c.put(1, allReplicas, "b")
		c.fail(1)
		list := func(node ids.NodeID, q OffsetQuery, want ids.Offset, wantErr error) {
			t.Helper()
			q.CurrentEpoch = ids.NoLeaderEpoch
			found, err := c.on(node).ListOffset(q)
			if c.wantErr(err, wantErr); found.Offset != want {
				t.Errorf("%+v gave %+v, want offset %d", q, found, want)
			}
		}
		list(2, OffsetQuery{Timestamp: Latest}, -1, kerr.OffsetNotAvailable)
		list(2, OffsetQuery{Timestamp: MaxTimestamp}, -1, kerr.OffsetNotAvailable)
		list(2, OffsetQuery{Timestamp: time.Now().UnixMilli()}, -1, kerr.OffsetNotAvailable)
		list(2, OffsetQuery{Timestamp: 0}, 0, nil)
		list(2, OffsetQuery{Timestamp: Earliest}, 0, nil)
		list(2, OffsetQuery{Timestamp: Latest, Uncommitted: true}, 2, nil)
		list(3, OffsetQuery{Timestamp: Latest}, -1, kerr.NotLeaderForPartition)
		list(3, OffsetQuery{Timestamp: Latest, AnyReplica: true}, 1, nil)
		unmute()
		list(2, OffsetQuery{Timestamp: Latest}, 2, nil)
	})
}

func TestANewLeaderKnowsTheProducers(t *testing.T) {
	withCluster(t, nil, func(t *testing.T, c *cluster) {
		c.create(1, "", 1, 2, 3)
		send := func(node ids.NodeID, sequence int32) (Appended, error) {
			defer c.settle()
			return c.on(node).Append(keyed(batch.Header{ProducerID: 7, BaseSequence: sequence}, "a"), allReplicas, new(batch.Allowance), producer.Guard{})
		}
		for sequence := range int32(3) {
			_, err := send(1, sequence)
			c.must(err)
		}
		if producers, err := c.on(2).Producers(); err != nil || len(producers) != 1 {
			t.Errorf("a follower describes %+v, %v", producers, err)
		}
		c.fail(1)
		if a, err := send(2, 1); err != nil || a.BaseOffset != 1 || !a.Commit.Done() {
			t.Errorf("a repeated batch gave %+v, %v", a, err)
		}
		_, err := send(2, 4)
		c.wantErr(err, kerr.OutOfOrderSequenceNumber)
		c.wantLog("a a a", 2, 3)
	})
}

func TestUnderTheSyncRuleEveryInSyncReplicaSyncsBeforeTheCommit(t *testing.T) {
	for _, slow := range []ids.NodeID{1, 3} {
		withCluster(t, nil, func(t *testing.T, c *cluster) {
			c.create(1, "durability=sync", 1, 2, 3)
			release := c.holdSyncs(slow)
			all, one := c.put(1, allReplicas, "a"), c.put(1, 1, "b")
			c.wantLog("| a b", 1, 2, 3)
			if all.Done() || one.Done() != (slow != 1) {
				t.Errorf("with node %d slow, acks=all is done: %t, acks=1: %t", slow, all.Done(), one.Done())
			}
			release()
			c.must(c.outcome(all))

			for id := range ids.NodeID(3) {
				c.cutPower(id + 1)
			}
			c.start(1, 2, 3)
			c.wantLog("a b", 1, 2, 3)
		})
	}
}

func TestTheLeaderDictatesTheSyncRule(t *testing.T) {
	withCluster(t, nil, func(_ *testing.T, c *cluster) {
		c.create(1, "", 1, 2, 3)
		c.freeze(3)
		release := c.holdSyncs(3)
		c.commit(1, "a")

		c.configure(topicSettings("min.insync.replicas=1"))
		commit := c.put(1, allReplicas, "b")
		c.wantErr(c.outcome(commit), kerr.RequestTimedOut)
		release()
		c.must(c.outcome(commit))
		release = c.holdSyncs(3)
		c.wantErr(c.outcome(c.put(1, allReplicas, "c")), kerr.RequestTimedOut)
		release()

		c.configure(topicSettings("min.insync.replicas=2"))
		c.holdSyncs(3)
		c.commit(1, "d")
	})
}

func TestAShrinkingISRHurriesTheSync(t *testing.T) {
	withCluster(t, nil, func(t *testing.T, c *cluster) {
		c.create(1, "", 1, 2, 3)
		c.commit(1, "a")
		c.fail(3)
		for _, id := range []ids.NodeID{1, 2} {
			if synced := c.on(id).log.State().Synced.Offset; synced != 1 {
				t.Errorf("node %d has synced up to %d", id, synced)
			}
		}
	})
}

func TestAReplicaWhoseDiskFailsGivesWayAtOnce(t *testing.T) {
	for _, failing := range []ids.NodeID{1, 3} {
		withCluster(t, nil, func(_ *testing.T, c *cluster) {
			c.create(1, "durability=sync", 1, 2, 3)
			c.commit(1, "a")
			c.node(failing).disk.Intercept(func(op vfs.Op) error {
				if op.Kind == vfs.OpSync {
					return syscall.EIO
				}
				return nil
			})
			c.put(1, allReplicas, "b")
			others := slices.DeleteFunc([]ids.NodeID{1, 2, 3}, func(id ids.NodeID) bool { return id == failing })
			c.wantISR(others...)
			c.commit(others[0], "c")
		})
	}
}

func TestAWaitingProduceOutlivesAMoveThatKeepsTheLeader(t *testing.T) {
	withCluster(t, nil, func(t *testing.T, c *cluster) {
		c.create(1, "", 1, 2, 3)
		c.mute(3)
		commit, epoch, removed := c.put(1, allReplicas, "a"), c.state().LeaderEpoch, c.on(3)
		c.reassign(1, 2)
		if c.state().LeaderEpoch == epoch || c.on(1).HasReplica(3) || len(c.node(3).LogDirs()[0].Logs) > 0 {
			t.Fatalf("the move is not complete: %v", c)
		}
		c.must(c.outcome(commit))
		_, err := removed.keys(false)
		c.wantErr(err, kerr.NotLeaderForPartition)

		c.reassign(1)
		c.commit(1, "b")
		if streams := c.node(1).streams.Load(); streams != 0 {
			t.Errorf("%d streams are left with nothing to follow", streams)
		}
	})
}

func TestAReadAcrossANewEpochIsAnsweredAsOfThatEpoch(t *testing.T) {
	for name, test := range map[string]struct {
		leader ids.NodeID
		named  ids.LeaderEpoch
		want   error
	}{
		"the client names the old epoch":  {2, 0, kerr.FencedLeaderEpoch},
		"it names none":                   {2, ids.NoLeaderEpoch, kerr.NotLeaderForPartition},
		"it names none, the leader stays": {1, ids.NoLeaderEpoch, nil},
	} {
		t.Run(name, func(t *testing.T) {
			withCluster(t, nil, func(_ *testing.T, c *cluster) {
				c.create(1, "", 1, 2)
				for range 100 { // so many that the second has to be looked for on the disk
					c.commit(1, "a")
				}
				answer, resume := make(chan error, 1), make(chan struct{})
				c.node(1).disk.Intercept(func(op vfs.Op) error {
					if op.Kind == vfs.OpRead {
						<-resume
					}
					return nil
				})
				go func() {
					result, err := c.on(1).Read(ReadRequest{Offset: 1, MaxBytes: 1, AtLeastOne: true, CurrentEpoch: test.named, LastFetchedEpoch: -1})
					result.Records.Release()
					answer <- err
				}()
				synctest.Wait()
				c.appoint(test.leader)
				close(resume)
				c.wantErr(<-answer, test.want)
			})
		})
	}
}

func TestConsumersAreSentToAnInSyncFollowerInTheirRack(t *testing.T) {
	settings := []string{"replica.selector.class=org.apache.kafka.common.replica.RackAwareReplicaSelector"}
	withCluster(t, settings, func(t *testing.T, c *cluster) {
		c.create(1, "", 1, 2, 3)
		c.commit(1, "a")
		read := func(node ids.NodeID, rack string, offset ids.Offset, want ids.NodeID) {
			t.Helper()
			r, err := c.on(node).Read(ReadRequest{Offset: offset, MaxBytes: 1 << 10, CurrentEpoch: -1, LastFetchedEpoch: -1, AnyReplica: true, Rack: rack})
			c.must(err)
			defer r.Records.Release()
			if r.PreferredReplica != want || (r.Records.Len() > 0) != (want == ids.NoNode && offset < r.HighWatermark) {
				t.Errorf("node %d told rack %q at offset %d: %+v", node, rack, offset, r)
			}
		}
		read(1, "2", 0, 2)
		read(1, "3", 1, 3)
		read(1, "1", 0, ids.NoNode)
		read(1, "elsewhere", 0, ids.NoNode)
		read(1, "", 0, ids.NoNode)
		read(2, "3", 0, ids.NoNode)

		c.mute(3)
		c.put(1, allReplicas, "b")
		read(1, "3", 2, ids.NoNode)
		read(2, "2", 2, ids.NoNode) // beyond the watermark, within the log
		c.pass(lagTime)
		read(1, "3", 0, ids.NoNode)

		_, err := c.on(2).Read(ReadRequest{CurrentEpoch: -1, LastFetchedEpoch: -1})
		c.wantErr(err, kerr.NotLeaderForPartition)
		_, err = c.on(2).Read(ReadRequest{Offset: 3, CurrentEpoch: -1, LastFetchedEpoch: -1, AnyReplica: true})
		c.wantErr(err, kerr.OffsetOutOfRange)
	})
}
