package conformance

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// ended is the answer to an EndTxn, which under txnV2 names the producer of the next transaction.
func ended(next producer) *kmsg.EndTxnResponse {
	return &kmsg.EndTxnResponse{ProducerID: next.id, ProducerEpoch: next.epoch}
}

func notEnded(code int16) *kmsg.EndTxnResponse {
	return &kmsg.EndTxnResponse{ErrorCode: code, ProducerID: -1, ProducerEpoch: -1}
}

// protocolEndingAt is the one that a version of EndTxn belongs to.
func protocolEndingAt(v int16) txnProtocol {
	protocol := txnV1
	if v >= txnV2.end {
		protocol = txnV2
	}
	protocol.end = v
	return protocol
}

// successor is the producer that writes the markers of the transactor's transaction, and begins the next.
func (x *transactor) successor() producer {
	if x.protocol.raisesEpoch() {
		return x.raised(1)
	}
	return x.producer
}

func TestEndTxnWritesAMarkerToEveryAddedPartition(t *testing.T) {
	begin(t).eachVersion(kmsg.EndTxn, func(c *client, v int16) {
		known, x := c.newTopic(3), c.newTransactor(protocolEndingAt(v))
		written, added, other := known.partition(0), known.partition(1), known.partition(2)
		var inWritten, inAdded []marker
		for i, r := range list(withCommit, withAbort) {
			x.write(written, counted(2))
			x.add(added)
			next := x.successor()
			// As Flink does, from a process that did not write.
			expect(c, x.on(c.another()).tryEnd(v, r), ended(next))
			if next != x.producer {
				x.become(next)
			}
			x.awaitState(r.state())
			x.expectState(r.state())
			inWritten, inAdded = append(inWritten, marker{int64(3*i + 2), next, r}), append(inAdded, marker{int64(i), next, r})
		}
		equal(c, "markers", list(c.markers(written), c.markers(added), c.markers(other)), list(inWritten, inAdded, nil))
	})
}

// An ending is an EndTxn in a state, from the current epoch or the one before.
type ending struct {
	state  string
	result txnResult
	stale  bool
}

// Outcomes of an ending, beside the errors.
const (
	ends    = -100 // It succeeds and leads to the result's state.
	repeats = -101 // It succeeds and changes nothing.
)

// endings is what each protocol makes of each ending.
func endings(protocol txnProtocol) map[ending]int16 {
	outcomes := map[ending]int16{}
	for _, row := range []struct {
		state  string
		result txnResult
		// Under txnV1 the epoch before is always fenced.
		v1, v2, v2Stale int16
	}{
		{txnEmpty, withCommit, invalidTxnState, invalidTxnState, producerFenced},
		{txnEmpty, withAbort, invalidTxnState, ends, producerFenced},
		{txnOngoing, withCommit, ends, ends, producerFenced},
		{txnOngoing, withAbort, ends, ends, producerFenced},
		{txnCommitted, withCommit, repeats, invalidTxnState, repeats},
		{txnCommitted, withAbort, invalidTxnState, ends, invalidTxnState},
		{txnAborted, withCommit, invalidTxnState, invalidTxnState, invalidTxnState},
		{txnAborted, withAbort, repeats, ends, repeats},
	} {
		current, stale := row.v1, fencedCode(kmsg.EndTxn, protocol.end)
		if protocol.raisesEpoch() {
			current, stale = row.v2, row.v2Stale
		}
		outcomes[ending{row.state, row.result, false}], outcomes[ending{row.state, row.result, true}] = current, stale
	}
	return outcomes
}

// reach starts the transactor's id anew and takes it to a state. It returns the partitions that are then in a transaction.
func (x *transactor) reach(state string, p partition) []partition {
	x.c.Helper()
	if x.init(); state == txnEmpty {
		return nil
	}
	if x.add(p); state == txnOngoing {
		return list(p)
	}
	x.end(state == txnCommitted)
	return nil
}

func TestEndTxnInEveryState(t *testing.T) {
	begin(t).eachVersion(kmsg.EndTxn, func(c *client, v int16) {
		p, id := c.newPartition(), c.newTransactor(protocolEndingAt(v))
		for e, outcome := range endings(id.protocol) {
			c.run(fmt.Sprintf("%+v", e), func(c *client) {
				x := id.on(c)
				open, sender := x.reach(e.state, p), x
				if e.stale {
					sender = x.as(x.raised(-1))
				}
				before, resp := c.endOffset(p), sender.tryEnd(v, e.result)
				switch outcome {
				case ends:
					expect(c, resp, ended(x.successor()))
					x.awaitState(e.result.state())
					x.as(x.successor()).expectState(e.result.state())
					equal(c, "markers written", c.endOffset(p)-before, int64(len(open)))
					return
				case repeats:
					expect(c, resp, ended(x.producer))
				default:
					expect(c, resp, notEnded(outcome))
				}
				x.expectState(e.state, open...)
				equal(c, "end offset", c.endOffset(p), before)
			})
		}
	})
}

func TestEndTxnRefusesWhoeverIsWrongAboutTheID(t *testing.T) {
	c := begin(t)
	p := c.newPartition()
	c.eachVersion(kmsg.EndTxn, func(c *client, v int16) {
		x := c.newVeteran(protocolEndingAt(v))
		pretenders := x.pretenders(fencedCode(kmsg.EndTxn, v))
		x.add(p)
		for name, wrong := range pretenders {
			c.run(name, func(c *client) {
				for _, r := range list(withCommit, withAbort) {
					expect(c, wrong.on(c).tryEnd(v, r), notEnded(wrong.want))
				}
			})
		}
		x.expectState(txnOngoing, p)
	})
}

func TestADelayedEndTxnDoesNotEndTheNextTransaction(t *testing.T) {
	c := begin(t)
	p, x := c.newPartition(), c.newTransactor(txnV2)
	x.write(p, counted(1))
	delayed := x.as(x.producer)
	x.end(withAbort)
	kept := x.write(p, counted(2))
	for _, r := range list(withAbort, withCommit) {
		expect(c, delayed.tryEnd(txnV2.end, r), notEnded(producerFenced))
	}
	x.expectState(txnOngoing, p)
	x.end(withCommit)
	equal(c, "committed batches", c.readCommitted(p), kept)
}

func TestAProducerMayChangeProtocolBetweenTransactions(t *testing.T) {
	c := begin(t)
	p, x := c.newPartition(), c.newTransactor(txnV1)
	var kept []batch
	for _, x.protocol = range list(txnV1, txnV2, txnV2, txnV1, txnV1, txnV2) {
		kept = append(kept, x.write(p, counted(2))...)
		x.end(withCommit)
	}
	equal(c, "epoch", x.epoch, 3)
	equal(c, "committed batches", c.readCommitted(p), kept)
}

func TestATransactionEndsThoughOneOfItsTopicsIsGone(t *testing.T) {
	begin(t).eachTxnProtocol(func(c *client, protocol txnProtocol) {
		p, doomed, x := c.newPartition(), c.newPartition(), c.newTransactor(protocol)
		kept := x.write(p, counted(1))
		x.write(doomed, counted(1))
		c.remove(doomed.topic)
		x.end(withCommit)
		equal(c, "committed batches", c.readCommitted(p), kept)
	})
}

// beginTimingOut starts a test on nodes that keep to a short time-out, as the shared Kafka does.
func beginTimingOut(t *testing.T) *client {
	t.Helper()
	if onKafka() {
		return begin(t)
	}
	return beginAlone(t, settings{abortInterval: "50", "transaction.state.log.num.partitions": "1", "offsets.topic.num.partitions": "1"})
}

func TestATransactionThatOutlastsItsTimeoutIsAborted(t *testing.T) {
	beginTimingOut(t).eachTxnProtocol(func(c *client, protocol txnProtocol) {
		known, patient := c.newTopic(2), c.newTransactor(protocol)
		p, other := known.partition(0), known.partition(1)
		patient.add(other)
		x := c.timedOut(protocol, p)
		x.as(x.raised(1)).expectState(txnAborted)
		equal(c, "markers", c.markers(p), list(marker{c.endOffset(p) - 1, x.raised(1), withAbort}))
		equal(c, "stable offset", c.stableOffset(p), c.endOffset(p))
		equal(c, "committed batches", c.readCommitted(p), nil)
		patient.expectState(txnOngoing, other)

		x.expectCannotWrite(p, other)
		c.eachVersion(kmsg.EndTxn, func(c *client, v int16) {
			toCommit, toAbort := notEnded(invalidTxnState), ended(x.raised(1))
			if v < txnV2.end {
				toCommit, toAbort = notEnded(fencedCode(kmsg.EndTxn, v)), notEnded(fencedCode(kmsg.EndTxn, v))
			}
			expect(c, x.on(c).tryEnd(v, withCommit), toCommit)
			expect(c, x.on(c).tryEnd(v, withAbort), toAbort)
		})

		x.timeout = longTimeout
		expect(c, x.tryInit(newest(kmsg.InitProducerID), x.producer), granted(x.raised(1)))
		x.become(x.raised(1))
		kept := x.write(p, counted(1))
		x.end(withCommit)
		equal(c, "committed batches after the recovery", c.readCommitted(p), kept)
	})
}

// timedOut returns a transactor whose transaction on the partition has been aborted for its age.
func (c *client) timedOut(protocol txnProtocol, p partition) *transactor {
	c.Helper()
	x := c.transactorNamed(freshTxnID(), protocol)
	x.timeout = short
	if x.init(); !protocol.raisesEpoch() {
		x.add(p)
	}
	x.tryWrite(protocol.produce, p, x.next(p, counted(1))) // On a busy machine it comes too late, to the same effect.
	x.awaitState(txnAborted)
	return x
}

func TestATimeoutRunsOnlyWhileATransactionIsOpen(t *testing.T) {
	c := beginTimingOut(t)
	idle := c.transactorNamed(freshTxnID(), txnV2)
	idle.timeout = short
	idle.init()
	c.timedOut(txnV2, c.newPartition()) // This shows that the time has passed.
	idle.expectState(txnEmpty)
}
