package conformance

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// followerFetchBytes is replica.fetch.max.bytes in the cluster tests.
const followerFetchBytes = 4096

// The sides on which a throttle can act.
const (
	leaderSide   = "leader"
	followerSide = "follower"
)

// A held partition has more records than a new replica can copy while the test lasts.
type held struct {
	partition
	side   string
	stored []batch
}

// newHeld throttles a new partition to a byte a second, which does not bind the replicas that are in sync.
func (c *client) newHeld(side string, replicas []int32) held {
	c.Helper()
	const fetches = 30 // Kafka forgets each after eleven seconds, and then allows another.
	p := c.newPartitionOn(replicas, side+".replication.throttled.replicas=*")
	for _, id := range c.node.ids() {
		c.on(id).alter(nodeResource(id), set(side+".replication.throttled.rate=1"))
	}
	return held{p, side, c.atLeader(p).append(p, slices.Repeat(list(sized(followerFetchBytes, t0)), fetches)...)}
}

func (c *client) release(p held) {
	c.Helper()
	c.expectEdit(newest(kmsg.IncrementalAlterConfigs), editing(topicResource(p.name).edited(unset(p.side+".replication.throttled.replicas"))), none)
}

// awaitNoLog waits until the client's node has deleted its copy of a partition.
func (c *client) awaitNoLog(p partition) {
	c.Helper()
	eventually(c, "logs", nil, func() []topicLogs {
		return only(c, c.describeLogDirs(newest(kmsg.DescribeLogDirs), list(logsAsked{Topic: p.name, Partitions: list(p.index)})).Dirs).Topics
	})
}

func TestClusterMovesAPartitionOnceItsNewReplicasAreInSync(t *testing.T) {
	c := beginCluster(t)
	for v, side := range list(leaderSide, followerSide) {
		c.run(side+" throttle", func(c *client) {
			h, who := c.newHeld(side, ids(1, 2)), c.newProducer()
			p := h.partition
			c.expectReassign(int16(v), reassignment(p.to(3, 2)), none)
			c.expectMove(p, ongoing{Replicas: ids(3, 2, 1), AddingReplicas: ids(3), RemovingReplicas: ids(1)})
			c.awaitState(p, state{1, 0, ids(3, 2, 1), ids(1, 2)})
			equal(c, "error of an election", c.tryElection(preferredElection, p), preferredLeaderUnavailable)
			last := c.append(p, counted(2).from(who, 0))

			c.release(h)
			c.awaitState(p, state{3, 1, ids(3, 2), ids(2, 3)})
			c.expectMove(p)
			leader := c.atLeader(p)
			equal(c, "log", leader.readAll(p), append(h.stored, last...))
			leader.expectProduce(p, counted(2).from(who, 0), duplicateOf(last[0].FirstOffset))
			c.awaitNoLog(p)
			equal(c, "error at the old leader", c.lookUp(p, latest).ErrorCode, notLeaderOrFollower)
		})
	}
}

func TestClusterRaisesTheLeaderEpochOnlyForAMoveThatRemovesAReplica(t *testing.T) {
	c := beginCluster(t)
	p := c.newPartitionOn(ids(1))
	stored := c.append(p, counted(2))
	for _, want := range []state{
		{1, 0, ids(2, 1, 3), ids(1, 2, 3)}, // It grows.
		{1, 1, ids(3, 1), ids(1, 3)},       // It shrinks, and the leader stays.
		{1, 2, ids(2, 1), ids(1, 2)},       // A replica that was removed comes back.
		{2, 3, ids(2), ids(2)},             // It shrinks, and the leader goes.
		{3, 4, ids(3), ids(3)},             // Nothing stays.
	} {
		c.reassign(p, want.replicas...)
		c.awaitState(p, want)
		c.expectMove(p)
		for _, id := range c.node.ids() {
			if slices.Contains(want.replicas, id) {
				c.on(id).awaitCopy(p, stored...)
			} else {
				c.on(id).awaitNoLog(p)
			}
		}
	}
}

func TestClusterCancelsAMove(t *testing.T) {
	beginCluster(t).eachVersion(kmsg.AlterPartitionAssignments, func(c *client, v int16) {
		p := c.newHeld(leaderSide, ids(1, 2)).partition
		c.reassign(p, 3, 2)
		c.expectReassign(v, reassignment(p.to()), none)
		c.expectMove(p)
		c.awaitState(p, state{1, 1, ids(2, 1), ids(1, 2)}) // The old order is lost.
		c.on(3).awaitNoLog(p)
		c.expectReassign(v, reassignment(p.to()), noReassignmentInProgress)
	})
}

func TestClusterReplacesAMoveInFlight(t *testing.T) {
	c := beginCluster(t)
	h := c.newHeld(leaderSide, ids(1))
	p := h.partition
	c.reassign(p, 2)
	c.expectMove(p, ongoing{Replicas: ids(2, 1), AddingReplicas: ids(2), RemovingReplicas: ids(1)})
	c.reassign(p, 3)
	c.expectMove(p, ongoing{Replicas: ids(3, 1, 2), AddingReplicas: ids(3), RemovingReplicas: ids(1, 2)})

	c.release(h)
	c.awaitState(p, state{3, 1, ids(3), ids(3)})
	equal(c, "log", c.atLeader(p).readAll(p), h.stored)
	c.awaitNoLog(p)
	c.on(2).awaitNoLog(p)
}

func TestClusterKeepsTheNumberOfReplicasOnRequest(t *testing.T) {
	c := beginCluster(t)
	p := c.newHeld(leaderSide, ids(1, 2)).partition
	try := func(code int16, replicas ...int32) {
		c.Helper()
		req := reassignment(p.to(replicas...))
		req.AllowReplicationFactorChange = false
		c.expectReassign(1, req, code)
	}
	try(invalidReplicaAssignment, 7)
	for range 2 { // During a move the number is that of its target.
		try(invalidReplicationFactor, 1)
		try(invalidReplicationFactor, 1, 2, 3)
		try(none, 1, 3)
		c.expectMove(p, ongoing{Replicas: ids(1, 3, 2), AddingReplicas: ids(3), RemovingReplicas: ids(2)})
	}
	try(none)
	c.expectMove(p)
}

func TestClusterMovesEachPartitionAtItsOwnPace(t *testing.T) {
	c := beginCluster(t)
	slow, quick := c.newHeld(leaderSide, ids(1)).partition, c.newPartitionOn(ids(1))
	c.append(quick, counted(1))
	c.expectReassign(0, reassignment(slow.to(1, 3, 2), quick.to(2)), none, none)
	c.awaitState(quick, state{2, 1, ids(2), ids(2)})

	growing := ongoing{Replicas: ids(1, 3, 2), AddingReplicas: ids(2, 3)}
	for _, id := range c.node.ids() {
		expect(c, c.on(id).listMoves(), slow.moving(growing))
	}
	expect(c, c.listMoves(movesAsked{Topic: quick.name, Partitions: ids(0)}, movesAsked{Topic: slow.name, Partitions: ids(1, 0)}), slow.moving(growing))
	c.remove(slow.topic)
	expect(c, c.listMoves(), slow.moving())
}

func TestClusterMovesWaitForATargetThatIsDown(t *testing.T) {
	c := beginCluster(t)
	shrinking, leaving, swapping := c.newPartitionOn(ids(1, 2, 3)), c.newPartitionOn(ids(1)), c.newPartitionOn(ids(1, 3), "min.insync.replicas=1")
	c.stop(3)
	c.awaitState(shrinking, state{1, 0, ids(1, 2, 3), ids(1, 2)})
	c.expectReassign(0, reassignment(shrinking.to(1, 3), leaving.to(3), swapping.to(2, 3)), none, none, none)

	// A move that keeps the number of replicas waits only for those that it adds.
	c.awaitState(swapping, state{2, 1, ids(2, 3), ids(2)})
	c.expectMove(shrinking, ongoing{Replicas: ids(1, 3, 2), RemovingReplicas: ids(2)})
	c.expectMove(leaving, ongoing{Replicas: ids(3, 1), AddingReplicas: ids(3), RemovingReplicas: ids(1)})
	stored := c.append(leaving, counted(1))

	c.start(3)
	c.awaitState(shrinking, state{1, 1, ids(1, 3), ids(1, 3)})
	c.awaitState(leaving, state{3, 1, ids(3), ids(3)})
	equal(c, "log", c.atLeader(leaving).readAll(leaving), stored)
}
