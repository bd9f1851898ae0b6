package conformance

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// The versions from which errors name the leader, and from which a consumer may read from a follower.
const produceHintsFrom, fetchHintsFrom, followerReadsFrom = 10, 16, 11

// anyReplica, as the replica id of a request, asks a follower to answer too.
const anyReplica = -2

func (c *client) newPartitionOn(replicas []int32, settings ...string) partition {
	c.Helper()
	return c.newTopicOn(replicas, freshName(), 1, settings...).partition(0)
}

func (c *client) awaitState(p partition, want state) {
	c.Helper()
	eventually(c, "the partition", want, func() state { return c.stateOf(p) })
	c.awaitPublished()
}

// awaitCopy waits until the client's node, leader or follower, shows consumers exactly these batches.
func (c *client) awaitCopy(p partition, want ...batch) {
	c.Helper()
	eventually(c, "the copy of the log", want, func() (all []batch) {
		for offset := int64(0); ; { // A fetch stays in its segment.
			batches := c.decodeBatches(c.fetchOne(newest(kmsg.Fetch), p.at(offset)).RecordBatches)
			if batches == nil {
				return all
			}
			last := batches[len(batches)-1]
			all, offset = append(all, batches...), last.FirstOffset+int64(last.LastOffsetDelta)+1
		}
	})
}

// inEpoch is a stored batch as a later leader wrote it.
func (b batch) inEpoch(epoch int32) batch {
	b.PartitionLeaderEpoch = epoch
	return b
}

// handOver elects the first of the partition's replicas in their new order, and returns a client of it.
func (c *client) handOver(p partition, replicas ...int32) *client {
	c.Helper()
	c.reassign(p, replicas...)
	require(c, "ElectLeaders error", c.tryElection(preferredElection, p), none)
	eventually(c, "leader", replicas[0], func() int32 { return c.stateOf(p).leader })
	return c.atLeader(p)
}

// misdirectedProduce is the response of a node that does not lead.
func (c *client) misdirectedProduce(v int16, p partition, leader, epoch int32) *kmsg.ProduceResponse {
	c.Helper()
	resp := produceResponse(p, refused(notLeaderOrFollower))
	if v >= produceHintsFrom {
		resp.Topics[0].Partitions[0].CurrentLeader = kmsg.ProduceResponseTopicPartitionCurrentLeader{LeaderID: leader, LeaderEpoch: epoch}
		resp.Brokers = list(kmsg.ProduceResponseBroker(c.advertised(leader)))
	}
	return resp
}

// bystanders returns a partition that node 3 leads in epoch 1, and clients of its follower and of a node that lacks it.
func (c *client) bystanders() (p partition, follower, stranger *client) {
	c.Helper()
	p = c.newPartitionOn(ids(1, 3))
	c.handOver(p, 3, 1).append(p, counted(2))
	c.awaitCopy(p, counted(2).storedAt(0).inEpoch(1))
	stranger = c.on(2)
	stranger.awaitState(p, state{3, 1, ids(3, 1), ids(1, 3)})
	return p, c, stranger
}

func TestClusterProduceToANonLeaderNamesTheLeader(t *testing.T) {
	c := beginCluster(t)
	p, follower, stranger := c.bystanders()
	for _, at := range list(follower, stranger) {
		at.eachVersion(kmsg.Produce, func(c *client, v int16) {
			for _, acks := range []int16{-1, 1} {
				expect(c, c.produce(v, withAcks(acks, produceRequest(p.holding(counted(1).bytes())))), c.misdirectedProduce(v, p, 3, 1))
			}
			c.write(frame(v, withAcks(0, produceRequest(p.holding(counted(1).bytes()))), 0))
			c.expectClosed()
		})
	}
	equal(c, "end offset", c.atLeader(p).endOffset(p), 2)
}

func TestClusterNamesEachLeaderOnce(t *testing.T) {
	c := beginCluster(t)
	led, a, b, d := c.newPartitionOn(ids(1)), c.newPartitionOn(ids(2)), c.newPartitionOn(ids(3)), c.newPartitionOn(ids(3))
	records := counted(1).bytes()
	want := produceResponse(led, appendedAt(0))
	for p, leader := range map[partition]int32{a: 2, b: 3, d: 3} {
		want.Topics = append(want.Topics, c.misdirectedProduce(produceHintsFrom, p, leader, 0).Topics...)
	}
	want.Brokers = list(kmsg.ProduceResponseBroker(c.advertised(2)), kmsg.ProduceResponseBroker(c.advertised(3)))
	expectAnyOrder(c, c.produce(newest(kmsg.Produce), produceRequest(a.holding(records), led.holding(records), b.holding(records), d.holding(records))), want)

	var named []int32
	for _, broker := range c.fetch(newest(kmsg.Fetch), fetchRequest(a.at(0), led.at(0), b.at(0), d.at(0))).Brokers {
		named = append(named, broker.NodeID)
	}
	equal(c, "brokers in a fetch", sorted(named), ids(2, 3))
}

func TestClusterFetchFromANonLeaderIsServedOrNamesTheLeader(t *testing.T) {
	c := beginCluster(t)
	p, follower, stranger := c.bystanders()
	refusal := func(v, code int16) *kmsg.FetchResponse {
		resp := fetchResponse(p.entry(p.notFetched(code)))
		if v >= fetchHintsFrom {
			resp.Topics[0].Partitions[0].CurrentLeader = kmsg.FetchResponseTopicPartitionCurrentLeader{LeaderID: 3, LeaderEpoch: 1}
			resp.Brokers = list(kmsg.FetchResponseBroker(c.advertised(3)))
		}
		return resp
	}
	stranger.eachVersion(kmsg.Fetch, func(c *client, v int16) {
		expect(c, c.fetch(v, waiting(forever, 1, fetchRequest(p.at(0)))), refusal(v, notLeaderOrFollower))
	})
	follower.eachVersion(kmsg.Fetch, func(c *client, v int16) {
		toReplica := refusal(v, notLeaderOrFollower)
		toReplica.Brokers = nil // A replica knows the addresses.
		expect(c, c.fetch(v, asReplica(v, 3, fetchRequest(p.at(0)))), toReplica)
		if v < followerReadsFrom {
			expect(c, c.fetch(v, waiting(forever, 1, fetchRequest(p.at(0)))), refusal(v, notLeaderOrFollower))
			return
		}
		expect(c, c.fetch(v, fetchRequest(p.at(0).inEpoch(1))), fetchResponse(p.entry(p.fetched(2, counted(2).storedAt(0).inEpoch(1)))))
		expect(c, c.fetch(v, fetchRequest(p.at(0).inEpoch(0))), refusal(v, fencedLeaderEpoch))
		expect(c, c.fetch(v, fetchRequest(p.at(0).inEpoch(2))), fetchResponse(p.entry(p.notFetched(unknownLeaderEpoch))))
		expect(c, c.fetch(v, fetchRequest(p.at(3))), fetchResponse(p.entry(p.notFetched(offsetOutOfRange))))
	})
}

// asReplica makes a fetch in another node's name.
func asReplica(v int16, id int32, req *kmsg.FetchRequest) *kmsg.FetchRequest {
	const replicaStateFrom = 15
	if req.ReplicaID = id; v >= replicaStateFrom {
		req.ReplicaState.ID = id
	}
	return req
}

func TestClusterOtherRequestsToANonLeader(t *testing.T) {
	c := beginCluster(t)
	p, follower, stranger := c.bystanders()
	for _, at := range list(follower, stranger) {
		at.eachVersion(kmsg.ListOffsets, func(c *client, v int16) {
			expect(c, c.listOffsets(v, p.query(latest)), listOffsetsResponse(p, notFound(notLeaderOrFollower)))
			req, want := listOffsetsRequest(p.query(latest)), notFound(notLeaderOrFollower)
			if req.ReplicaID = anyReplica; at == follower {
				want = listed{Offset: 2, Timestamp: -1, LeaderEpoch: 1}
			}
			expect(c, call[*kmsg.ListOffsetsResponse](c, v, req), listOffsetsResponse(p, want))
		})
		at.eachVersion(kmsg.OffsetForLeaderEpoch, func(c *client, v int16) { c.expectEpochEnd(v, p, 1, 1, noEpochEnd(notLeaderOrFollower)) })
		at.eachVersion(kmsg.DeleteRecords, func(c *client, v int16) { c.expectTrim(v, p, 1, notLeaderOrFollower, -1) })
	}
	// A follower checks the epoch first.
	expect(c, follower.listOffsets(newest(kmsg.ListOffsets), p.queryInEpoch(latest, 0)), listOffsetsResponse(p, notFound(fencedLeaderEpoch)))
	follower.expectEpochEnd(newest(kmsg.OffsetForLeaderEpoch), p, 2, 1, noEpochEnd(unknownLeaderEpoch))

	who := c.newProducer()
	c.atLeader(p).append(p, counted(3).from(who, 0))
	eventually(c, "the follower's producers", list(who.active(2, t0)), func() []activeProducer { return follower.producersOf(p) })
	equal(c, "the follower's size", follower.sizeOf(p), c.atLeader(p).sizeOf(p))
	resp := stranger.describeProducers(kmsg.DescribeProducersRequestTopic{Topic: p.name, Partitions: ids(0)})
	equal(c, "DescribeProducers error", only(c, only(c, resp.Topics).Partitions).ErrorCode, notLeaderOrFollower)
	stranger.awaitNoLog(p)
}

func TestClusterWakesAFetchThatWaitsOnAFollower(t *testing.T) {
	c := beginCluster(t)
	p := c.newPartition()
	follower := c.on(2)
	first := c.append(p, counted(1))
	follower.awaitCopy(p, first...)
	answer := follower.park(1, fetchRequest(p.at(1)))
	second := c.append(p, counted(1))
	expect(c, answer(), fetchResponse(p.entry(p.fetched(2, second...))))
}

func TestClusterEndsAWaitingFetchWhenItsLeaderIsDeposed(t *testing.T) {
	c := beginCluster(t)
	p := c.newPartition()
	answer := c.park(1, fetchRequest(p.at(0).inEpoch(0)))
	c.handOver(p, 2, 1, 3)
	result := only(c, only(c, answer().Topics).Partitions)
	equal(c, "error", result.ErrorCode, fencedLeaderEpoch)
	equal(c, "leader and epoch", list(result.CurrentLeader.LeaderID, result.CurrentLeader.LeaderEpoch), ids(2, 1))
}

func TestClusterSendsAConsumerToAReplicaInItsRack(t *testing.T) {
	c := beginCluster(t)
	p, local := c.newPartition("min.insync.replicas=3"), c.newPartitionOn(ids(1, 2))
	stored := c.append(p, counted(2))
	c.append(local, counted(2))
	c.on(3).awaitCopy(p, stored...)
	c.on(2).awaitCopy(p, stored...)
	from := func(c *client, v int16, rack string, p partition) fetched {
		c.Helper()
		req := waiting(forever, 1, fetchRequest(p.at(0)))
		req.Rack = rack
		return only(c, only(c, c.fetch(v, req).Topics).Partitions)
	}
	c.eachVersionFrom(kmsg.Fetch, followerReadsFrom, func(c *client, v int16) {
		served, redirected := p.fetched(2, stored...), p.fetched(2)
		redirected.PreferredReadReplica = 3
		equal(c, "from a follower's rack", from(c, v, "east", p), redirected)
		for _, rack := range list("west", "north", "") {
			equal(c, "from the rack "+rack, from(c, v, rack, p), served)
		}
		equal(c, "from a rack with no replica", from(c, v, "east", local), served)
		equal(c, "at the preferred replica", from(c.on(3), v, "east", p), served)
		equal(c, "at another follower", from(c.on(2), v, "east", p), served)
	})
}

func TestClusterSendsNoConsumerToAReplicaThatIsOutOfSync(t *testing.T) {
	c := beginCluster(t)
	h := c.newHeld(leaderSide, ids(1))
	c.reassign(h.partition, 1, 3)
	c.awaitState(h.partition, state{1, 0, ids(1, 3), ids(1)})
	preferred := func() int32 {
		req := fetchRequest(h.at(0))
		req.Rack = "east"
		return only(c, only(c, c.fetch(newest(kmsg.Fetch), req).Topics).Partitions).PreferredReadReplica
	}
	equal(c, "preferred replica", preferred(), -1)
	c.release(h)
	eventually(c, "preferred replica", 3, preferred)
}

func TestClusterDeleteRecordsWaitsForTheFollowers(t *testing.T) {
	beginCluster(t).eachVersion(kmsg.DeleteRecords, func(c *client, v int16) {
		p := c.newPartition()
		c.append(p, counted(2), counted(3))
		c.expectTrim(v, p, 3, none, 3)
		for _, id := range ids(2, 3) {
			follower := c.on(id)
			equal(c, "a follower's start", follower.fetchOne(newest(kmsg.Fetch), p.at(3)).LogStartOffset, 3)
			equal(c, "fetch before it", follower.fetchOne(newest(kmsg.Fetch), p.at(2)), p.notFetched(offsetOutOfRange))
		}
	})
}

func TestClusterStartsANewReplicaWhereTheLogStarts(t *testing.T) {
	c := beginCluster(t)
	p := c.newPartitionOn(ids(1))
	stored := c.append(p, counted(2), counted(3), counted(1))
	c.trim(p, 3) // It falls within a batch.
	c.reassign(p, 2)
	c.awaitState(p, state{2, 1, ids(2), ids(2)})
	leader := c.atLeader(p)
	equal(c, "log", leader.readAll(p), stored[1:])
	equal(c, "the new leader's start is not past the old one's", leader.startOffset(p) <= 3, true)
}

func TestClusterSpreadsReplicasOverRacksAndLeadersOverNodes(t *testing.T) {
	const partitions = 60 // Kafka draws the order of a rack anew every three, so few can leave a node out.
	c := beginCluster(t)
	created := only(c, c.createTopics(newest(kmsg.CreateTopics), creation(freshName(), partitions/2, 2)).Topics)
	spread := topic{created.Topic, created.TopicID}
	c.grow(spread, partitions)
	c.awaitPartitions(spread, partitions)
	c.expectPlaced(spread, partitions, 2)
	var leaders []int32
	for _, p := range c.describe(spread.name).Partitions {
		equal(c, "the only node of the second rack is a replica", slices.Contains(p.Replicas, 3), true)
		leaders = append(leaders, p.Leader)
	}
	equal(c, "leaders", slices.Compact(sorted(leaders)), c.node.ids())
}

func TestClusterRefusesPartitionsWithUnequalNumbersOfReplicas(t *testing.T) {
	c := beginCluster(t)
	uneven := placed(creation(freshName(), -1, -1), on(0, 1, 2), on(1, 3))
	equal(c, "CreateTopics error", c.validateTopic(newest(kmsg.CreateTopics), uneven).ErrorCode, invalidReplicaAssignment)
	resp := c.createPartitions(newest(kmsg.CreatePartitions), true, c.newTopic(1).growTo(2, ids(1, 2)))
	equal(c, "CreatePartitions error", only(c, resp.Topics).ErrorCode, invalidReplicaAssignment)
}
