package conformance

import (
	"fmt"
	"math"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// heldProducerFrom is the version of InitProducerId in which a producer says who it is.
	heldProducerFrom = 3
	// longestTxnTimeout, in milliseconds, is the default of transaction.max.timeout.ms.
	longestTxnTimeout = 900_000
)

func granted(p producer) *kmsg.InitProducerIDResponse {
	return &kmsg.InitProducerIDResponse{ProducerID: p.id, ProducerEpoch: p.epoch}
}

func notGranted(code int16) *kmsg.InitProducerIDResponse {
	return &kmsg.InitProducerIDResponse{ErrorCode: code, ProducerID: -1, ProducerEpoch: -1}
}

// fencedCode is the error for a stale epoch. Older versions of each API lack the code of its own.
func fencedCode(api kmsg.Key, v int16) int16 {
	ownCodeFrom := map[kmsg.Key]int16{kmsg.InitProducerID: 4, kmsg.AddPartitionsToTxn: 2, kmsg.AddOffsetsToTxn: 2, kmsg.EndTxn: 2}
	if v < ownCodeFrom[api] {
		return invalidProducerEpoch
	}
	return producerFenced
}

func TestFindCoordinatorNamesTheNodeForAnyTransactionalID(t *testing.T) {
	c := begin(t)
	keys := list(freshTxnID(), "", "größe / \x00", hashesToTheLeastInt)
	for _, key := range keys {
		c.awaitTxnCoordinator(key)
	}
	c.eachVersionFrom(kmsg.FindCoordinator, 1, func(c *client, v int16) {
		for _, key := range keys {
			c.expectCoordinator(v, transactionKey, none, key)
		}
		c.expectCoordinator(v, transactionKey, none, append(keys, keys[0])...)
	})
	equal(c, "DescribeTransactions error", c.describeTxn(keys[0]).ErrorCode, transactionalIDNotFound)
}

func TestATransactionalIDKeepsItsProducerIDAndRaisesItsEpoch(t *testing.T) {
	c := begin(t)
	taken := map[int64]bool{c.newProducer().id: true}
	c.eachVersion(kmsg.InitProducerID, func(c *client, v int16) {
		x := c.transactorNamed(freshTxnID(), txnV2)
		first := x.tryInit(v, noProducer)
		x.become(producer{first.ProducerID, 0})
		expect(c, first, granted(x.producer))
		equal(c, "the producer id was taken", taken[x.id], false)
		taken[x.id] = true
		x.expectState(txnEmpty)

		for range 2 {
			x.timeout++
			x.become(x.raised(1))
			expect(c, x.on(c.another()).tryInit(v, noProducer), granted(x.producer))
			x.expectState(txnEmpty)
		}
	})
}

func TestInitProducerIDChecksTheProducerThatItsSenderHolds(t *testing.T) {
	begin(t).eachVersionFrom(kmsg.InitProducerID, heldProducerFrom, func(c *client, v int16) {
		x, fenced := c.newTransactor(txnV2), notGranted(fencedCode(kmsg.InitProducerID, v))
		first := x.producer
		for range 2 { // The second is a retry.
			expect(c, x.tryInit(v, first), granted(first.raised(1)))
		}
		expect(c, x.tryInit(v, first.raised(1)), granted(first.raised(2)))
		for _, wrong := range list(first, first.raised(3), producer{first.id + 1, 2}, producer{first.id, math.MaxInt16}) {
			expect(c, x.tryInit(v, wrong), fenced)
		}

		// What follows a new process is no retry.
		expect(c, x.tryInit(v, noProducer), granted(first.raised(3)))
		expect(c, x.tryInit(v, first.raised(2)), fenced)
		for _, half := range list(producer{first.id, -1}, producer{-1, 3}) {
			expect(c, x.tryInit(v, half), notGranted(invalidRequest))
		}
		x.as(first.raised(3)).expectState(txnEmpty)
	})
}

// This is how a producer recovers once its id has expired.
func TestAnUnknownTransactionalIDGetsANewProducerWhateverItsSenderHolds(t *testing.T) {
	begin(t).eachVersionFrom(kmsg.InitProducerID, heldProducerFrom, func(c *client, v int16) {
		held := c.newProducer().raised(7)
		resp := c.transactorNamed(freshTxnID(), txnV2).tryInit(v, held)
		expect(c, resp, granted(producer{resp.ProducerID, 0}))
		equal(c, "the producer id is the one held", resp.ProducerID == held.id, false)
	})
}

func TestATransactionsTimeoutMustBeWithinTheBrokersLimit(t *testing.T) {
	c := begin(t)
	p, busy := c.newPartition(), c.newTransactor(txnV1)
	busy.add(p)
	c.eachVersion(kmsg.InitProducerID, func(c *client, v int16) {
		x := c.transactorNamed(freshTxnID(), txnV2)
		for _, x := range list(x, busy.on(c)) {
			for _, x.timeout = range ids(0, -1, longestTxnTimeout+1, math.MaxInt32) {
				expect(c, x.tryInit(v, noProducer), notGranted(invalidTransactionTimeout))
			}
		}
		equal(c, "DescribeTransactions error", c.describeTxn(x.txnID).ErrorCode, transactionalIDNotFound)
		x.timeout = longestTxnTimeout
		equal(c, "error at the upper limit", x.tryInit(v, noProducer).ErrorCode, none)
		x.timeout = 1
		code := x.tryInit(v, noProducer).ErrorCode
		outrun := onKafka() && *nodesFlag > 1 && code == coordinatorNotAvailable // It gives its followers only that long.
		equal(c, fmt.Sprint("accepted at the lower limit, with error ", code), code == none || outrun, true)
	})
	busy.expectState(txnOngoing, p)
}

func TestInitProducerIDAbortsAnOpenTransaction(t *testing.T) {
	begin(t).eachTxnProtocol(func(c *client, protocol txnProtocol) {
		c.eachVersion(kmsg.InitProducerID, func(c *client, v int16) {
			p, x := c.newPartition(), c.newTransactor(protocol)
			x.write(p, counted(2))
			expect(c, x.tryInit(v, noProducer), notGranted(concurrentTransactions))
			x.awaitState(txnAborted)
			equal(c, "markers", c.markers(p), list(marker{2, x.raised(1), withAbort}))

			expect(c, x.tryInit(v, noProducer), granted(x.raised(2)))
			x.become(x.raised(2))
			x.expectState(txnEmpty)
			kept := x.write(p, counted(1))
			x.end(withCommit)
			equal(c, "committed batches", c.readCommitted(p), kept)
		})
	})
}

func TestAProducerAbortsItsOwnTransactionByRaisingItsEpoch(t *testing.T) {
	begin(t).eachTxnProtocol(func(c *client, protocol txnProtocol) {
		p, x, v := c.newPartition(), c.newTransactor(protocol), newest(kmsg.InitProducerID)
		x.write(p, counted(1))
		expect(c, x.tryInit(v, c.newProducer()), notGranted(producerFenced))
		x.expectState(txnOngoing, p)

		expect(c, x.tryInit(v, x.producer), notGranted(concurrentTransactions))
		x.awaitState(txnAborted)
		expect(c, x.tryInit(v, x.producer), granted(x.raised(1)))
		x.become(x.raised(1))
		kept := x.write(p, counted(1))
		x.end(withCommit)
		equal(c, "committed batches", c.readCommitted(p), kept)
	})
}

func TestInitProducerIDForgetsHowTheLastTransactionEnded(t *testing.T) {
	begin(t).eachTxnProtocol(func(c *client, protocol txnProtocol) {
		p, x := c.newPartition(), c.newTransactor(protocol)
		for _, r := range list(withCommit, withAbort) {
			x.write(p, counted(1))
			x.end(r)
			expect(c, x.tryInit(newest(kmsg.InitProducerID), noProducer), granted(x.raised(1)))
			x.become(x.raised(1))
			x.expectState(txnEmpty)
		}
		equal(c, "markers", len(c.markers(p)), 2)
	})
}

func TestAFencedProducerIsRefusedEverywhere(t *testing.T) {
	begin(t).eachTxnProtocol(func(c *client, protocol txnProtocol) {
		known, zombie := c.newTopic(3), c.newTransactor(protocol)
		written, untouched, heirs := known.partition(0), known.partition(1), known.partition(2)
		zombie.write(written, counted(1))
		heir := zombie.as(noProducer).init()
		heir.write(heirs, counted(1))

		zombie.expectCannotWrite(written, untouched, heirs)
		c.eachVersion(kmsg.EndTxn, func(c *client, v int16) {
			for _, r := range list(withCommit, withAbort) {
				expect(c, zombie.on(c).tryEnd(v, r), notEnded(fencedCode(kmsg.EndTxn, v)))
			}
		})
		heir.expectState(txnOngoing, heirs)
		heir.end(withCommit)
		c.eachVersionFrom(kmsg.InitProducerID, heldProducerFrom, func(c *client, v int16) {
			expect(c, zombie.on(c).tryInit(v, zombie.producer), notGranted(fencedCode(kmsg.InitProducerID, v)))
		})
		equal(c, "end offsets", list(c.endOffset(written), c.endOffset(untouched), c.endOffset(heirs)), []int64{2, 0, 2})
	})
}

// expectCannotWrite checks that the transactor's epoch is too old for any version to add or write to the partitions.
func (x *transactor) expectCannotWrite(partitions ...partition) {
	x.c.Helper()
	x.c.eachVersion(kmsg.Produce, func(c *client, v int16) {
		for _, p := range partitions {
			x.on(c).expectWrite(v, p, x.next(p, counted(1)), refused(invalidProducerEpoch))
		}
	})
	x.c.eachVersion(kmsg.AddPartitionsToTxn, func(c *client, v int16) {
		for _, p := range partitions {
			equal(c, "AddPartitionsToTxn error", x.on(c).tryAdd(v, p), fencedCode(kmsg.AddPartitionsToTxn, v))
		}
	})
	x.c.eachVersion(kmsg.AddOffsetsToTxn, func(c *client, v int16) {
		equal(c, "AddOffsetsToTxn error", x.on(c).tryAddOffsets(v, freshGroup()), fencedCode(kmsg.AddOffsetsToTxn, v))
	})
}
