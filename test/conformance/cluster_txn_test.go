package conformance

import (
	"maps"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// awaitTxnMove waits until the transactor's node has given its id up.
func (x *transactor) awaitTxnMove() {
	x.c.Helper()
	eventually(x.c, "DescribeTransactions error", notCoordinator, func() int16 { return x.c.describeTxn(x.txnID).ErrorCode })
}

// settleAll is settle on each of the nodes, after which all know the leaders and coordinators.
func (c *client) settleAll(nodes ...int32) {
	c.Helper()
	for _, id := range nodes {
		c.on(id).settle()
	}
}

func TestClusterServesATransactionOnlyAtItsCoordinator(t *testing.T) {
	c := beginCluster(t)
	p, x, other := c.newPartition(), c.newTransactor(txnV1), c.on(2)
	x.add(p)
	other.settle()
	x.on(other).awaitTxnMove()
	x.on(other).expectNotTxnCoordinator(p)
	equal(c, "the coordinator", other.findTxnCoordinator(x.txnID).NodeID, nodeID)
	x.expectState(txnOngoing, p)
}

func TestClusterEndsATransactionOnEveryLeader(t *testing.T) {
	beginCluster(t).eachTxnProtocol(func(c *client, protocol txnProtocol) {
		x, partitions := c.newTransactor(protocol), list(c.newPartitionOn(ids(1, 2)), c.newPartitionOn(ids(2, 3)), c.newPartitionOn(ids(3)))
		c.settleAll(2, 3)
		kept, refusal := map[partition][]batch{}, refused(transactionAbortable)
		if protocol.raisesEpoch() {
			refusal = refused(invalidProducerEpoch)
		}
		for _, r := range list(withAbort, withCommit) {
			for _, p := range partitions {
				kept[p] = x.writeAt(c.atLeader(p), p, counted(2))
			}
			x.expectState(txnOngoing, partitions...)
			late := x.as(x.producer)
			maps.Copy(late.sequences, x.sequences)
			x.end(r)
			for _, p := range partitions {
				leader := c.atLeader(p)
				late.on(leader).expectWrite(protocol.produce, p, late.next(p, counted(1)), refusal)
				leader.expectLastMarker(p, x.producer, r, x.coordinatorEpoch())
			}
		}
		for _, p := range partitions {
			equal(c, "committed batches", c.atLeader(p).readCommitted(p), kept[p])
		}
	})
}

func TestClusterTakesTransactionalWritesAndMarkersOnlyAtTheLeader(t *testing.T) {
	c := beginCluster(t)
	p, follower, stranger := c.bystanders()
	x := c.newTransactor(txnV2)
	for at, markerError := range map[*client]int16{follower: notLeaderOrFollower, stranger: unknownTopicOrPartition} {
		at.eachVersion(kmsg.Produce, func(c *client, v int16) {
			expect(c, c.produce(v, x.produceRequest(p.holding(x.next(p, counted(1)).bytes()))), c.misdirectedProduce(v, p, 3, 1))
		})
		at.eachVersion(kmsg.WriteTxnMarkers, func(c *client, v int16) {
			equal(c, "WriteTxnMarkers error", c.tryMarker(v, x.ordering(withAbort, 0, p)), markerError)
		})
	}
	x.expectState(txnEmpty)
	equal(c, "end offset", c.atLeader(p).endOffset(p), 2)
}

func TestClusterServesReadCommittedFromAFollower(t *testing.T) {
	c := beginCluster(t)
	p, x, follower := c.newPartition(), c.newTransactor(txnV2), c.on(2)
	x.write(p, counted(1))
	x.end(withAbort)
	x.write(p, counted(1))
	log := c.readAll(p)
	follower.awaitCopy(p, log...)
	eventually(c, "the follower's stable offset", 2, func() int64 { return follower.fetchCommitted(newest(kmsg.Fetch), p.at(0)).LastStableOffset })
	follower.eachVersionFrom(kmsg.Fetch, followerReadsFrom, func(c *client, v int16) {
		c.expectCommittedFetch(v, p.at(0), listingAborts(stableUpTo(2, p.fetched(3, log[:2]...)), x.abortedFrom(0)))
		c.expectCommittedFetch(v, p.at(2), listingAborts(stableUpTo(2, p.fetched(3))))
	})
	equal(c, "the follower's producers", follower.producersOf(p), c.producersOf(p))

	answer := follower.park(1, committedOnly(fetchRequest(p.at(2))))
	x.end(withCommit)
	expect(c, answer(), fetchResponse(p.entry(listingAborts(p.fetched(4, c.readAll(p)[2:]...)))))
}

func TestClusterMovesTransactionsWithTheirPartitions(t *testing.T) {
	c := beginCluster(t)
	h := c.makeTxnHistory()
	c.on(2).run("after an election", h.check)
	h.idle.on(c).awaitTxnMove()

	c.kill(2)
	c.awaitBrokers(1, 3)
	c.on(3).run("after a failover", h.check)
	c.run("they carry on", h.resume)
}

func TestClusterGivesANewReplicaTheOpenAndAbortedTransactions(t *testing.T) {
	c := beginCluster(t)
	p, x := c.newPartitionOn(ids(1)), c.newTransactor(txnV2)
	x.write(p, counted(1))
	x.end(withAbort)
	kept := x.write(p, counted(1))
	log := c.readAll(p)
	c.reassign(p, 2)
	c.awaitState(p, state{2, 1, ids(2), ids(2)})
	leader := c.atLeader(p)
	leader.expectCommittedFetch(newest(kmsg.Fetch), p.at(0), listingAborts(stableUpTo(2, p.fetched(3, log[:2]...)), x.abortedFrom(0)))
	x.end(withCommit)
	equal(c, "committed batches", leader.readCommitted(p), kept)
}

func TestClusterFinishesADecidedTransactionAtItsNextCoordinator(t *testing.T) {
	type decided struct {
		*transactor
		result txnResult
		before producer
	}
	c := beginCluster(t)
	near, away, spare := c.newPartition(), c.newPartitionOn(ids(1, 3), "min.insync.replicas=2"), c.newPartition()
	var all []*decided
	var kept []batch
	for _, protocol := range list(txnV1, txnV2) {
		for _, r := range list(withCommit, withAbort) {
			x := c.newTransactor(protocol)
			all = append(all, &decided{x, r, x.producer})
		}
	}
	for _, x := range all {
		x.add(near)
		if written := x.write(away, counted(1)); x.result == withCommit {
			kept = append(kept, written...)
		}
	}
	c.stop(3)
	c.awaitISR(away, 1, 1)

	expectUnfinished := func(x *decided) {
		c.Helper()
		state, retrier := map[txnResult]string{withCommit: "PrepareCommit", withAbort: "PrepareAbort"}[x.result], x.as(x.before)
		equal(c, "states in ListTransactions", x.listedStates(), list(state))
		for _, r := range list(withCommit, withAbort) {
			expect(c, retrier.tryEnd(x.protocol.end, r), notEnded(concurrentTransactions))
		}
		expect(c, x.tryInit(newest(kmsg.InitProducerID), noProducer), notGranted(concurrentTransactions))
	}
	for _, x := range all {
		x.decide(x.result)
		expectUnfinished(x)
		equal(c, "AddPartitionsToTxn error", x.tryAdd(lastClientAdd, spare), concurrentTransactions)
		equal(c, "AddOffsetsToTxn error", x.tryAddOffsets(newest(kmsg.AddOffsetsToTxn), freshGroup()), concurrentTransactions)
		toWrite := refused(notEnoughReplicas) // Old producers would not retry after the other.
		if x.protocol.raisesEpoch() {
			toWrite = refused(concurrentTransactions)
		}
		x.expectWrite(x.protocol.produce, spare, x.next(spare, counted(1)), toWrite)
	}
	eventually(c, "markers on the live partition", len(all), func() int { return len(c.markers(near)) })

	next := c.on(2)
	for _, x := range all {
		x.c = next
		next.awaitTxnCoordinator(x.txnID)
		expectUnfinished(x)
	}
	c.start(3)
	for _, x := range all {
		x.awaitState(x.result.state())
		x.expectState(x.result.state())
	}
	equal(c, "committed batches", c.atLeader(away).readCommitted(away), kept)
}

func TestClusterKeepsAMarkerForAPartitionWithNoLeader(t *testing.T) {
	c := beginCluster(t)
	p, x := c.newPartitionOn(ids(3)), c.newTransactor(txnV2)
	c.settleAll(3)
	kept := x.writeAt(c.on(3), p, counted(1))
	c.stop(3)
	c.awaitISR(p, noLeader)
	x.decide(withCommit)
	x.awaitState(differs("leaderless-marker", "PrepareCommit", withCommit.state()))
	c.start(3)
	x.awaitState(withCommit.state())
	equal(c, "committed batches", c.atLeader(p).readCommitted(p), differs("leaderless-marker", kept, nil))
}

func TestClusterTimesATransactionOutAtItsNextCoordinator(t *testing.T) {
	c := beginCluster(t)
	p, x, next := c.newPartition(), c.transactorNamed(freshTxnID(), txnV1), c.on(2)
	x.timeout = 5 * short
	x.init().add(p)
	next.awaitTxnCoordinator(x.txnID)
	x.on(next).awaitState(txnAborted)
	equal(c, "the first marker", c.markers(p)[0], marker{0, x.raised(1), withAbort})
}

func TestClusterChangesNoTransactionThatItCannotCommit(t *testing.T) {
	c := beginCluster(t)
	known, x := c.newTopic(2), c.newTransactor(txnV2)
	p, other, states := known.partition(0), known.partition(1), topicResource(transactionsTopic)
	kept := x.write(p, counted(1))
	c.stop(3)
	c.awaitISR(c.statePartition(x.txnID), 1, 1, 2)
	c.alter(states, set("min.insync.replicas=3"))

	equal(c, "AddPartitionsToTxn error", x.tryAdd(lastClientAdd, other), coordinatorNotAvailable)
	x.expectWrite(txnV2.produce, other, x.next(other, counted(1)), refused(notEnoughReplicas))
	expect(c, x.tryEnd(txnV2.end, withAbort), notEnded(coordinatorNotAvailable))
	expect(c, x.tryInit(newest(kmsg.InitProducerID), noProducer), notGranted(coordinatorNotAvailable))
	x.expectState(txnOngoing, p)

	c.alter(states, set("min.insync.replicas=2"))
	x.end(withCommit)
	equal(c, "committed batches", c.readCommitted(p), kept)
}
