package conformance

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Two of the three nodes are a quorum, so these tests have one down at a time unless they say otherwise.

// awaitISR waits for a leader and an ISR in any epoch. How far that rises in a
// failure depends on how many steps the controller takes.
func (c *client) awaitISR(p partition, leader int32, isr ...int32) {
	c.Helper()
	eventually(c, "leader and ISR", state{leader: leader, isr: isr}, func() state {
		now := c.stateOf(p)
		return state{leader: now.leader, isr: now.isr}
	})
	c.awaitPublished()
}

func (c *client) paged(p partition) kmsg.DescribeTopicPartitionsResponseTopicPartition {
	c.Helper()
	return only(c, only(c, c.describePage(1, p.cursor(p.index), p.name).Topics).Partitions)
}

// awaitEligible waits for the replicas outside the ISR that have all that is committed.
func (c *client) awaitEligible(p partition, want ...int32) {
	c.Helper()
	eventually(c, "eligible replicas", want, func() []int32 { return sorted(c.paged(p).EligibleLeaderReplicas) })
}

// appendAlone writes at acks=1, once the client's node leads, and returns the batch as it is stored.
func (c *client) appendAlone(p partition, b batch) batch {
	c.Helper()
	var result produced
	eventually(c, "Produce error", none, func() int16 {
		result = only(c, only(c, c.produce(newest(kmsg.Produce), withAcks(1, produceRequest(p.holding(b.bytes())))).Topics).Partitions)
		return result.ErrorCode
	})
	return b.storedAt(result.BaseOffset).inEpoch(c.stateOf(p).epoch)
}

func TestClusterFailsOverWithAllThatWasCommitted(t *testing.T) {
	c := beginCluster(t)
	p, sole, who := c.newPartitionOn(ids(2, 1, 3)), c.newPartitionOn(ids(2)), c.newProducer()
	var stored []batch
	old := c.on(2)
	for i := range int32(5) {
		stored = append(stored, old.append(p, counted(2).from(who, 2*i))...)
	}
	kept := old.append(sole, counted(1))
	c.kill(2)

	c.awaitState(p, state{1, 1, ids(2, 1, 3), ids(1, 3)})
	c.awaitPartitions(p.topic, 1)
	equal(c, "latest", c.lookUp(p, latest), listed{Offset: 10, Timestamp: -1, LeaderEpoch: 1})
	for i := range int32(5) {
		c.expectProduce(p, counted(2).from(who, 2*i), duplicateOf(int64(2*i)))
	}
	c.expectProduce(p, counted(2).from(who, 11), refusedByLog(outOfOrderSequence))
	stored = append(stored, c.append(p, counted(2).from(who, 10))[0].inEpoch(1))
	c.expectEpochEnd(newest(kmsg.OffsetForLeaderEpoch), p, 1, 0, endsAt(0, 10))

	c.run("Metadata", func(c *client) { showsNode2Down(c, p, sole) })
	c.run("DescribeCluster", listsNode2AsFenced)
	c.run("DeleteRecords waits for no dead follower", func(c *client) {
		trimmed := c.newPartitionOn(ids(1, 2, 3))
		c.append(trimmed, counted(2))
		c.trim(trimmed, 1)
	})
	c.run("CreateTopics", placesAroundNode2)
	c.run("no leader is named", func(c *client) {
		c.expectProduce(sole, counted(1), refusedWithoutLeader(1))
	})

	c.start(2)
	c.awaitState(p, state{1, 1, ids(2, 1, 3), ids(1, 2, 3)})
	c.on(2).awaitCopy(p, stored...)
	equal(c, "the log that had one replica", c.atLeader(sole).readAll(sole), kept)
}

func refusedWithoutLeader(epoch int32) produced {
	result := refused(notLeaderOrFollower)
	result.CurrentLeader = kmsg.ProduceResponseTopicPartitionCurrentLeader{LeaderID: noLeader, LeaderEpoch: epoch}
	return result
}

func showsNode2Down(c *client, p, sole partition) {
	c.awaitBrokers(1, 3)
	equal(c, "offline replicas on a page", c.paged(p).OfflineReplicas, ids(2))
	c.eachVersion(kmsg.Metadata, func(c *client, v int16) {
		led := kmsg.MetadataResponseTopicPartition{Leader: 1, LeaderEpoch: 1, Replicas: ids(2, 1, 3), ISR: ids(1, 3), OfflineReplicas: ids(2)}
		unled := kmsg.MetadataResponseTopicPartition{ErrorCode: leaderNotAvailable, Leader: noLeader, LeaderEpoch: 1, Replicas: ids(2), OfflineReplicas: ids(2)}
		if v == 0 { // Its clients expect every replica among the brokers.
			led.ErrorCode, led.Replicas, unled.Replicas = replicaNotAvailable, ids(1, 3), nil
		}
		for p, described := range map[partition]kmsg.MetadataResponseTopicPartition{p: led, sole: unled} {
			want := c.metadataResponse(p.metadata(1))
			want.Brokers, want.Topics[0].Partitions = list(c.advertised(1), c.advertised(3)), list(described)
			expect(c, c.metadata(v, metadataRequest(p.name)), want)
		}
	})
}

func listsNode2AsFenced(c *client) {
	c.eachVersion(kmsg.DescribeCluster, func(c *client, v int16) {
		const fencedFrom = 2
		req, want := kmsg.NewPtrDescribeClusterRequest(), c.clusterBrokers(1, 3)
		equal(c, "brokers", c.describeCluster(v, req).Brokers, want)
		if req.IncludeFencedBrokers = true; v >= fencedFrom {
			want = c.clusterBrokers(1, 2, 3)
			want[1].IsFenced = true
		}
		equal(c, "brokers with the fenced", c.describeCluster(v, req).Brokers, want)
	})
}

// A node that is down still counts, and is given replicas, but neither leads nor is in sync.
func placesAroundNode2(c *client) {
	v := newest(kmsg.CreateTopics)
	equal(c, "error for only that node", c.validateTopic(v, placed(creation(freshName(), -1, -1), on(0, 2))).ErrorCode, invalidReplicaAssignment)
	equal(c, "a partition placed on it first", c.stateOf(c.newPartitionOn(ids(2, 3))), state{3, 0, ids(2, 3), ids(3)})

	created := topic{name: freshName()}
	require(c, "CreateTopics error", only(c, c.createTopics(v, creation(created.name, 3, 3)).Topics).ErrorCode, none)
	c.awaitPartitions(created, 3)
	for i := range int32(3) {
		got := c.stateOf(created.partition(i))
		equal(c, "a partition that the broker placed", got, state{got.replicas[0], 0, got.replicas, ids(1, 3)})
	}
}

// Java's client limits the requests on a connection, not those for a partition. So it sends a new
// leader any number of batches before it gives up on the five that the old one has not answered.
func TestClusterKnowsARetryThatTheOldLeaderLeftUnanswered(t *testing.T) {
	c := beginCluster(t)
	p, who := c.newPartitionOn(ids(2, 1, 3)), c.newProducer()
	old := c.on(2)
	for i := range int32(6) {
		old.append(p, counted(1).from(who, i))
	}
	c.kill(2)
	c.awaitState(p, state{1, 1, ids(2, 1, 3), ids(1, 3)})
	c.awaitPartitions(p.topic, 1)
	for i := range int32(6) {
		c.append(p, counted(1).from(who, 6+i))
	}

	forgotten := refusedByLog(outOfOrderSequence)
	for i := int32(1); i < 6; i++ {
		c.expectProduce(p, counted(1).from(who, i), differs("duplicates-after-failover", duplicateOf(int64(i)), forgotten))
	}
	c.expectProduce(p, counted(1).from(who, 0), forgotten)
	c.expectProduce(p, counted(1).from(who, 6), forgotten)
}

func TestClusterTakesTheLeadFromANodeThatRestartsAtOnce(t *testing.T) {
	c := beginCluster(t)
	p := c.newPartitionOn(ids(2, 1))
	stored := c.on(2).append(p, counted(2))
	c.kill(2)
	c.start(2)
	c.awaitState(p, state{1, 1, ids(2, 1), ids(1, 2)})
	equal(c, "log", c.atLeader(p).readAll(p), stored)
}

func TestClusterCommitsNothingBelowTheMinimumISR(t *testing.T) {
	c := beginCluster(t)
	p, capped := c.newPartitionOn(ids(1, 2), "min.insync.replicas=2"), c.newPartitionOn(ids(1, 2), "min.insync.replicas=9")
	lenient := c.newPartitionOn(ids(1, 2), "min.insync.replicas=1")
	stored := c.append(p, counted(1))
	c.append(capped, counted(1)) // The replica count caps the minimum.
	c.stop(2)
	for _, p := range list(p, capped, lenient) {
		c.awaitState(p, state{1, 0, ids(1, 2), ids(1)})
	}
	c.awaitEligible(p, 2)
	c.awaitEligible(lenient)
	c.append(lenient, counted(1))

	c.eachVersion(kmsg.Produce, func(c *client, v int16) {
		expect(c, c.produce(v, produceRequest(p.holding(counted(1).bytes()))), produceResponse(p, refusedByLog(notEnoughReplicas)))
	})
	unseen := c.appendAlone(p, counted(2))
	equal(c, "offset at acks=1", unseen.FirstOffset, 1)
	equal(c, "latest", c.lookUp(p, latest), found(1, -1))
	v := newest(kmsg.Fetch)
	equal(c, "fetch", c.fetchOne(v, p.at(0)), p.fetched(1, stored...))
	for _, offset := range []int64{1, 2, 3} {
		equal(c, "fetch between the watermark and the end", c.fetchOne(v, p.at(offset)), p.fetched(1))
	}
	equal(c, "fetch past the end", c.fetchOne(v, p.at(4)), p.notFetched(offsetOutOfRange))
	c.expectTrim(newest(kmsg.DeleteRecords), p, 2, offsetOutOfRange, -1)

	c.alter(topicResource(capped.name), set("min.insync.replicas=1"))
	c.awaitEligible(capped)
	c.append(capped, counted(1))

	answer := c.park(1, fetchRequest(p.at(1)))
	c.start(2)
	expect(c, answer(), fetchResponse(p.entry(p.fetched(3, unseen))))
	c.awaitState(p, state{1, 0, ids(1, 2), ids(1, 2)})
	c.awaitEligible(p)
}

// Two replicas lead in turn while the other is down, so each has two epochs that the other never saw.
func TestClusterTruncatesAFollowerUntilAnEpochMatches(t *testing.T) {
	c := beginCluster(t).on(3)
	p := c.newPartitionOn(ids(1, 2), "min.insync.replicas=2")
	committed := c.on(1).append(p, counted(1))
	c.on(2).awaitCopy(p, committed...)
	swap := func(from, to int32) *client {
		c.Helper()
		c.stop(from)
		c.start(to)
		leader := c.on(to)
		leader.awaitISR(p, to, to)
		return leader
	}
	c.stop(2)
	first := c.on(1)
	first.awaitISR(p, 1, 1)
	first.appendAlone(p, counted(2))
	kept := swap(1, 2).appendAlone(p, stamped(t0+1))

	again := swap(2, 1)
	again.appendAlone(p, counted(1))
	again.run("the latest offset is unknown until the watermark reaches the epoch", func(c *client) { hidesTheLatestOffset(c, p) })

	last := swap(1, 2).appendAlone(p, stamped(t0+2, t0+3, t0+4))
	c.start(1)
	c.awaitISR(p, 2, 1, 2)
	for _, id := range ids(1, 2) {
		c.on(id).awaitCopy(p, committed[0], kept, last)
	}
}

func hidesTheLatestOffset(c *client, p partition) {
	const ownErrorFrom = 5
	c.eachVersionFrom(kmsg.ListOffsets, 1, func(c *client, v int16) {
		hidden := notFound(offsetNotAvailable)
		if v < ownErrorFrom {
			hidden = notFound(leaderNotAvailable)
		}
		for timestamp, want := range map[int64]listed{latest: hidden, t0 + 1: hidden, earliest: found(0, -1), t0: found(0, t0)} {
			expect(c, c.listOffsets(v, p.query(timestamp)), listOffsetsResponse(p, want))
		}
	})
}

func TestClusterElectsANodeThatStoppedUncleanlyOnlyIfAsked(t *testing.T) {
	c := beginCluster(t).on(3)
	const two = "min.insync.replicas=2"
	patient, forced := c.newPartitionOn(ids(1, 2), two), c.newPartitionOn(ids(1, 2), two)
	reckless, away := c.newPartitionOn(ids(1, 2), two, "unclean.leader.election.enable=true"), c.newPartitionOn(ids(1))
	sole := c.newPartitionOn(ids(2))
	stored, kept := c.on(1).append(patient, counted(2)), c.on(2).append(sole, counted(2))

	c.kill(2)
	c.awaitISR(patient, 1, 1)
	c.awaitEligible(patient, 2)
	c.stop(1)
	c.start(2)

	c.awaitISR(sole, 2, 2)
	equal(c, "the log that has no other replica", c.atLeader(sole).readAll(sole), kept)
	c.awaitISR(reckless, 2, 2)
	for _, p := range list(patient, forced) {
		c.awaitEligible(p, 1)
		c.awaitISR(p, noLeader)
	}
	equal(c, "last known eligible replicas", c.paged(patient).LastKnownELR, differs("last-eligible", ids(2), ids(1)))
	equal(c, "error of a preferred election", c.tryElection(preferredElection, patient), preferredLeaderUnavailable)
	equal(c, "error of an unclean election with no live replica", c.tryElection(uncleanElection, away), eligibleLeadersUnavailable)
	equal(c, "error of an unclean election", c.tryElection(uncleanElection, forced), none)
	c.awaitISR(forced, 2, 2)
	c.awaitEligible(forced)

	c.start(1)
	c.awaitISR(patient, 1, 1, 2)
	c.awaitISR(forced, 2, 1, 2)
	equal(c, "log", c.atLeader(patient).readAll(patient), stored)
}

// With two nodes down there is no quorum to take the follower out of the ISR, so a write waits for it.
func TestClusterAcknowledgesNothingThatAFollowerLacks(t *testing.T) {
	c := beginCluster(t)
	p, who := c.newPartitionOn(ids(1, 2), "min.insync.replicas=3"), c.newProducer()
	c.append(p, counted(1))
	c.stop(3)
	c.awaitBrokers(1, 2)
	c.kill(2)

	first, second := counted(2).from(who, 0), counted(2).from(who, 2)
	for range 2 { // A duplicate waits like the first attempt.
		req := produceRequest(p.holding(first.bytes()))
		req.TimeoutMillis = short
		equal(c, "error", only(c, only(c, c.produce(newest(kmsg.Produce), req).Topics).Partitions).ErrorCode, requestTimedOut)
	}
	equal(c, "latest", c.endOffset(p), 1)
	waiter, req := c.another(), produceRequest(p.holding(second.bytes()))
	req.TimeoutMillis = int32(forever.Milliseconds())
	waiter.send(newest(kmsg.Produce), req)
	eventually(c, "producers", list(who.active(3, t0)), func() []activeProducer { return c.producersOf(p) })

	// A third replica raises the minimum to three, so the write is still not committed when its leader is deposed.
	c.start(3)
	c.awaitISR(p, 1, 1)
	c.reassign(p, 3, 1, 2)
	c.awaitISR(p, 1, 1, 3)
	require(c, "ElectLeaders error", c.tryElection(preferredElection, p), none)
	equal(c, "the deposed leader's error", only(c, only(c, receive[*kmsg.ProduceResponse](waiter).Topics).Partitions).ErrorCode, notLeaderOrFollower)

	c.start(2)
	c.awaitISR(p, 3, 1, 2, 3)
	leader := c.atLeader(p)
	leader.expectProduce(p, first, duplicateOf(1))
	leader.expectProduce(p, second, duplicateOf(3))
	equal(c, "latest", leader.endOffset(p), 5)
}
