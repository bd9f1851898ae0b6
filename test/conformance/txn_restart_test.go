package conformance

import "github.com/twmb/franz-go/pkg/kmsg"

// txnHistory is transactions in every lasting state, which must ride through restarts and moves of their coordinators.
type txnHistory struct {
	log                            partition
	idle, committed, aborted       *transactor
	open                           []*transactor // one of each protocol
	fenced                         *transactor
	descriptions                   []txnDescription
	stored, visible, inOpenBatches []batch
}

func (h *txnHistory) transactors() []*transactor {
	return append(list(h.idle, h.committed, h.aborted), h.open...)
}

func (c *client) makeTxnHistory() *txnHistory {
	start := func(protocol txnProtocol) *transactor {
		x := c.transactorNamed(freshTxnID(), protocol)
		x.timeout = longestTxnTimeout
		return x.init()
	}
	h := &txnHistory{log: c.newPartition(), fenced: start(txnV2), committed: start(txnV2), aborted: start(txnV1), open: list(start(txnV1), start(txnV2))}
	h.idle = h.fenced.as(noProducer).init()
	h.aborted.write(h.log, counted(1))
	h.visible = h.committed.write(h.log, counted(1))
	h.aborted.end(withAbort)
	h.committed.end(withCommit)
	for _, x := range h.open {
		h.inOpenBatches = append(h.inOpenBatches, x.write(h.log, counted(1))...)
	}
	h.stored = c.readAll(h.log)
	for _, x := range h.transactors() {
		h.descriptions = append(h.descriptions, c.describeTxn(x.txnID))
	}
	return h
}

// reconnect makes the client's node lead the log and coordinate every id.
func (h *txnHistory) reconnect(c *client) {
	c.Helper()
	c.takeLead(h.log)
	c.awaitPartitions(h.log.topic, 1)
	for _, x := range append(h.transactors(), h.fenced) {
		x.c = c
		c.awaitTxnCoordinator(x.txnID)
	}
}

func (h *txnHistory) check(c *client) {
	const stable = 4
	h.reconnect(c)
	for i, x := range h.transactors() {
		equal(c, "description", c.describeTxn(x.txnID), h.descriptions[i])
		equal(c, "states in ListTransactions", x.listedStates(), list(h.descriptions[i].State))
	}
	p := h.log
	c.expectCommittedFetch(newest(kmsg.Fetch), p.at(0), listingAborts(stableUpTo(stable, p.fetched(6, h.stored[:stable]...)), h.aborted.abortedFrom(0)))
	for i, x := range h.open {
		x.expectWrite(x.protocol.produce, p, x.next(p, counted(1)).from(x.producer, 0), duplicateOf(stable+int64(i)))
	}

	// Retries are still recognised, and late requests refused.
	beforeItsEnd := h.committed.as(h.committed.raised(-1))
	expect(c, beforeItsEnd.tryEnd(txnV2.end, withCommit), ended(h.committed.producer))
	beforeItsEnd.expectWrite(txnV2.produce, p, beforeItsEnd.next(p, counted(1)), refused(invalidProducerEpoch))
	expect(c, h.aborted.tryEnd(txnV1.end, withAbort), ended(noProducer))
	expect(c, h.aborted.tryEnd(txnV1.end, withCommit), notEnded(invalidTxnState))
	h.aborted.expectWrite(txnV1.produce, p, h.aborted.next(p, counted(1)), refused(transactionAbortable))
	equal(c, "the fenced producer's error", h.fenced.tryAdd(lastClientAdd, p), producerFenced)
}

// resume ends the open transactions, each in its own way.
func (h *txnHistory) resume(c *client) {
	h.reconnect(c)
	p, committer, aborter := h.log, h.open[0], h.open[1]
	more := committer.write(p, counted(1))[0].inEpoch(c.stateOf(p).epoch)
	aborter.write(p, counted(1))
	for x, r := range map[*transactor]txnResult{committer: withCommit, aborter: withAbort} {
		x.end(r)
		c.expectLastMarker(p, x.producer, r, x.coordinatorEpoch())
	}
	equal(c, "committed batches", c.readCommitted(p), append(h.visible, h.inOpenBatches[0], more))
	expect(c, h.idle.tryInit(newest(kmsg.InitProducerID), h.idle.producer), granted(h.idle.raised(1)))
	expect(c, h.committed.tryInit(newest(kmsg.InitProducerID), h.committed.raised(-1)),
		differs("previous-epoch", granted(h.committed.producer), notGranted(producerFenced)))
}
