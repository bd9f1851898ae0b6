package conformance

import (
	"github.com/twmb/franz-go/pkg/kmsg"
)

// expectNotTxnCoordinator sends every request about the id to a node that does not coordinate it.
func (x *transactor) expectNotTxnCoordinator(p partition) {
	c := x.c
	c.Helper()
	c.eachVersion(kmsg.InitProducerID, func(c *client, v int16) { expect(c, x.on(c).tryInit(v, noProducer), notGranted(notCoordinator)) })
	c.eachVersion(kmsg.AddPartitionsToTxn, func(c *client, v int16) { x.on(c).expectAdd(v, codes{p: notCoordinator}) })
	c.eachVersion(kmsg.AddOffsetsToTxn, func(c *client, v int16) {
		equal(c, "AddOffsetsToTxn error", x.on(c).tryAddOffsets(v, freshGroup()), notCoordinator)
	})
	c.eachVersion(kmsg.EndTxn, func(c *client, v int16) { expect(c, x.on(c).tryEnd(v, withAbort), notEnded(notCoordinator)) })
	equal(c, "description", c.describeTxn(x.txnID), txnDescription{TransactionalID: x.txnID, ErrorCode: notCoordinator})
	equal(c, "states in ListTransactions", x.listedStates(), nil)
}

// transactionSettings needs the settings of TestBrokerSettings, and a broker that has had no transactional id.
func transactionSettings(c *client) {
	c.run("nothing is coordinated before the topic exists", noTransactionIsCoordinatedAtFirst)
	c.run("the first id creates the topic with its settings", theFirstIDCreatesTheTransactionsTopic)
	c.run("time-outs have a limit", transactionTimeoutsHaveALimit)
	c.run("ids expire unless they have a transaction open", transactionalIDsExpire)
	c.run("verification can be turned off", verificationCanBeTurnedOff)
}

func noTransactionIsCoordinatedAtFirst(c *client) {
	p, x := c.newPartition(), (&transactor{c: c, txnID: freshTxnID(), timeout: short}).as(c.newProducer())
	x.expectNotTxnCoordinator(p)
	c.eachVersion(kmsg.Produce, func(c *client, v int16) { // Old producers would not retry after an error about a coordinator.
		x.on(c).expectWrite(v, p, x.next(p, counted(1)), refused(notEnoughReplicas))
	})
	c.settle()
	want := noMetadata(transactionsTopic, unknownTopicOrPartition)
	want.IsInternal = true
	equal(c, "topic", c.describe(transactionsTopic), want)
}

func theFirstIDCreatesTheTransactionsTopic(c *client) {
	equal(c, "FindCoordinator error", c.findTxnCoordinator(freshTxnID()).ErrorCode, differs[int16]("first-coordinator", none, coordinatorNotAvailable))
	c.awaitPartitions(topic{name: transactionsTopic}, 2)
	equal(c, "partitions", len(c.describe(transactionsTopic).Partitions), 2)
	overrides := c.overrides(topicResource(transactionsTopic))
	equal(c, "segment size and minimum ISR", list(overrides["segment.bytes"], overrides["min.insync.replicas"]), list("2000000", "1"))
}

func transactionTimeoutsHaveALimit(c *client) {
	x := c.transactorNamed(freshTxnID(), txnV2)
	x.timeout = longTimeout + 1
	expect(c, x.tryInit(newest(kmsg.InitProducerID), noProducer), notGranted(invalidTransactionTimeout))
	x.timeout = longTimeout
	x.init()
}

func (x *transactor) awaitExpiry() {
	x.c.Helper()
	eventually(x.c, "DescribeTransactions error", transactionalIDNotFound, func() int16 { return x.c.describeTxn(x.txnID).ErrorCode })
}

func transactionalIDsExpire(c *client) {
	p, x := c.newPartition(), c.transactorNamed(freshTxnID(), txnV2)
	// On a busy machine the id may expire before it has a transaction.
	eventually(c, "AddPartitionsToTxn error", none, func() int16 { return x.init().tryAdd(lastClientAdd, p) })
	kept := x.write(p, counted(1))
	c.newTransactor(txnV2).awaitExpiry() // This one is younger.
	x.expectState(txnOngoing, p)

	x.decide(withCommit)
	x.awaitExpiry()
	equal(c, "committed batches", c.readCommitted(p), kept)
	equal(c, "states in ListTransactions", x.listedStates(), nil)
	logged := x.logged()
	equal(c, "the last record", logged[len(logged)-1], nil)

	equal(c, "AddPartitionsToTxn error", x.tryAdd(lastClientAdd, p), invalidProducerIDMapping)
	expect(c, x.tryEnd(txnV2.end, withAbort), notEnded(invalidProducerIDMapping))
	x.expectWrite(txnV2.produce, p, x.next(p, counted(1)), refused(invalidProducerIDMapping))
	resp := x.tryInit(newest(kmsg.InitProducerID), x.producer)
	expect(c, resp, granted(producer{resp.ProducerID, 0}))
	equal(c, "the producer id is the old one", resp.ProducerID == x.id, false)
}

func verificationCanBeTurnedOff(c *client) {
	const key = "transaction.partition.verification.enable"
	p, x := c.newPartition(), c.transactorNamed(freshTxnID(), txnV1).as(c.newProducer())
	c.alter(allBrokers, set(key+"=false"))
	x.expectWrite(txnV2.produce, p, x.next(p, counted(1)), refused(invalidProducerIDMapping)) // It still has to add the partition.
	x.expectWrite(txnV1.produce, p, x.next(p, counted(1)), appendedAt(0))
	equal(c, "stable offset", c.stableOffset(p), 0)

	c.alter(allBrokers, unset(key))
	other := c.newPartition()
	x.expectWrite(txnV1.produce, other, x.next(other, counted(1)), refused(invalidProducerIDMapping))
}
