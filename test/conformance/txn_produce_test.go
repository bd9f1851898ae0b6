package conformance

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// protocolProducingAt is the one that a version of Produce belongs to.
func protocolProducingAt(v int16) txnProtocol {
	protocol := txnV1
	if v >= txnV2.produce {
		protocol = txnV2
	}
	protocol.produce = v
	return protocol
}

// notAddedCode is the error under txnV1 for a write to a partition that is not in the transaction. See beginVerifying.
func notAddedCode(v int16) int16 {
	if v < txnV1.produce {
		return invalidTxnState
	}
	return transactionAbortable
}

// expectWrite produces one batch under the transactional id, and compares the whole response.
func (x *transactor) expectWrite(v int16, p partition, b batch, want produced) {
	x.c.Helper()
	expect(x.c, x.c.produce(v, x.produceRequest(p.holding(b.bytes()))), produceResponse(p, want))
}

func TestTransactionalWritesAreHeldToTheirSequence(t *testing.T) {
	begin(t).eachVersion(kmsg.Produce, func(c *client, v int16) {
		p, x := c.newPartition(), c.newTransactor(protocolProducingAt(v))
		first := x.next(p, counted(2))
		stored := x.write(p, counted(2), counted(1))
		x.expectWrite(v, p, first, duplicateOf(0))
		x.expectWrite(v, p, first.from(x.producer, 4), refusedByLog(outOfOrderSequence))
		equal(c, "log", c.readAll(p), stored)
		x.expectState(txnOngoing, p)

		// The sequence goes on for as long as the epoch does.
		x.end(withCommit)
		x.add(p)
		next, wrong := x.next(p, counted(3)), int32(3)
		if !x.protocol.raisesEpoch() {
			wrong = 4
		}
		x.expectWrite(v, p, next.from(x.producer, wrong), refusedByLog(outOfOrderSequence))
		x.expectWrite(v, p, next, appendedAt(4))
	})
}

func TestAWriteAddsItsPartitionOnlyFromVersion12(t *testing.T) {
	beginVerifying(t).eachVersion(kmsg.Produce, func(c *client, v int16) {
		known, x := c.newTopic(3), c.newTransactor(protocolProducingAt(v))
		first, added, later := known.partition(0), known.partition(1), known.partition(2)
		if x.protocol.raisesEpoch() {
			x.expectWrite(v, first, x.next(first, counted(1)), appendedAt(0))
			x.expectWrite(v, later, x.next(later, counted(1)), appendedAt(0))
			x.expectState(txnOngoing, first, later)
			return
		}
		x.expectWrite(v, first, x.next(first, counted(1)), refused(notAddedCode(v)))
		x.expectState(txnEmpty)
		x.add(added)
		x.expectWrite(v, later, x.next(later, counted(1)), refused(notAddedCode(v)))
		x.expectState(txnOngoing, added)
		equal(c, "producers", c.producersOf(later), nil)
		equal(c, "offset once the partition is added", x.write(later, counted(1))[0].FirstOffset, 0)
	})
}

func TestAWriteThatArrivesAfterItsTransactionOpensNone(t *testing.T) {
	beginVerifying(t).eachVersion(kmsg.Produce, func(c *client, v int16) {
		known, protocol := c.newTopic(2), protocolProducingAt(v)
		p, untouched := known.partition(0), known.partition(1)
		want := refused(notAddedCode(v))
		if protocol.raisesEpoch() {
			want = refused(invalidProducerEpoch)
		}
		for _, r := range list(withCommit, withAbort) {
			x := c.newTransactor(protocol)
			retry := x.next(p, counted(1))
			x.write(p, counted(1))
			late, elsewhere := x.next(p, counted(1)), x.next(untouched, counted(1))
			x.end(r)
			x.expectWrite(v, p, late, want)
			x.expectWrite(v, p, retry, want)
			x.expectWrite(v, untouched, elsewhere, want)
			x.expectState(r.state())
		}
		equal(c, "end and stable offsets", list(c.endOffset(p), c.stableOffset(p), c.endOffset(untouched)), []int64{4, 4, 0})
	})
}

func TestProduceRefusesWhoeverIsWrongAboutTheTransactionalID(t *testing.T) {
	c := begin(t)
	p := c.newPartition()
	c.eachVersion(kmsg.Produce, func(c *client, v int16) {
		x := c.newVeteran(protocolProducingAt(v))
		x.add(p)
		for name, wrong := range x.pretenders(invalidProducerEpoch) {
			c.run(name, func(c *client) { wrong.on(c).expectWrite(v, p, wrong.next(p, counted(1)), refused(wrong.want)) })
		}
	})
	equal(c, "end offset", c.endOffset(p), 0)
}

func TestAProducerWithoutStateStartsATransactionAtZeroFromVersion12(t *testing.T) {
	c := begin(t)
	p := c.newPartition()
	c.append(p, counted(1))
	c.eachVersion(kmsg.Produce, func(c *client, v int16) {
		x, end := c.newTransactor(protocolProducingAt(v)), c.endOffset(p)
		x.add(p)
		first := x.next(p, counted(1))
		if x.protocol.raisesEpoch() {
			x.expectWrite(v, p, first.from(x.producer, 5), refusedByLog(outOfOrderSequence))
			x.expectWrite(v, p, first, appendedAt(end))
		} else {
			x.expectWrite(v, p, first.from(x.producer, 5), appendedAt(end))
		}
	})
}

// The first batch is on its way again, and would be refused for ever if the second got in.
func TestAWriteCannotOvertakeOneThatWasRefusedForItsTransaction(t *testing.T) {
	c := beginVerifying(t)
	p, x := c.newPartition(), c.newTransactor(txnV1)
	c.append(p, counted(1))
	first := x.next(p, counted(1))
	second := first.from(x.producer, 1)
	x.expectWrite(txnV1.produce, p, first, refused(transactionAbortable))
	x.add(p)
	x.expectWrite(txnV1.produce, p, second, refusedByLog(outOfOrderSequence))
	x.expectWrite(txnV1.produce, p, first, appendedAt(1))
	x.expectWrite(txnV1.produce, p, second, appendedAt(2))
}

func TestAProducerWritesOutsideATransactionOnlyWhereItHasNoneOpen(t *testing.T) {
	begin(t).eachTxnProtocol(func(c *client, protocol txnProtocol) {
		known, x := c.newTopic(2), c.newTransactor(protocol)
		p, other := known.partition(0), known.partition(1)
		x.write(p, counted(1))
		x.expectWrite(protocol.produce, p, counted(1).from(x.producer, 1), refusedByLog(invalidTxnState))
		x.expectWrite(protocol.produce, other, counted(1).from(x.producer, 0), appendedAt(0))
		x.expectState(txnOngoing, p)
		equal(c, "stable offset", c.stableOffset(other), 1)

		x.end(withAbort)
		plain := c.append(p, counted(1).from(x.producer, x.sequences[p]))
		equal(c, "committed batches", c.readCommitted(p), plain)
	})
}

func TestATransactionalProduceAnswersEachPartitionOnItsOwn(t *testing.T) {
	beginVerifying(t).eachVersion(kmsg.Produce, func(c *client, v int16) {
		known, x := c.newTopic(5), c.newTransactor(protocolProducingAt(v))
		open, added, unadded, plain, garbled := known.partition(0), known.partition(1), known.partition(2), known.partition(3), known.partition(4)
		x.write(open, counted(1))
		x.add(added, garbled)
		good, toUnadded := x.next(added, counted(1)).bytes(), refused(notAddedCode(v))
		if x.protocol.raisesEpoch() {
			toUnadded = appendedAt(0)
		}
		resp := c.produce(v, x.produceRequest(open.holding(x.next(open, counted(1)).bytes()), added.holding(good), unadded.holding(good),
			plain.holding(counted(1).bytes()), garbled.holding(patched(good, checksumAt, ^good[checksumAt])), known.partition(5).holding(good)))
		expectAnyOrder(c, resp, &kmsg.ProduceResponse{Topics: list(known.produced(map[int32]produced{
			0: appendedAt(1), 1: appendedAt(0), 2: toUnadded, 3: appendedAt(0), 4: refused(corruptMessage), 5: refused(unknownTopicOrPartition),
		}))})
	})
}

func TestProduceRefusesAWholeRequestWithTwoTransactionalProducers(t *testing.T) {
	c := begin(t)
	known := c.newTopic(3)
	a, b, plain := known.partition(0), known.partition(1), known.partition(2)
	c.eachVersion(kmsg.Produce, func(c *client, v int16) {
		x := c.newTransactor(protocolProducingAt(v))
		x.add(a, b)
		for _, other := range list(x.as(c.newProducer()), x.as(x.raised(1))) {
			resp := c.produce(v, x.produceRequest(a.holding(x.next(a, counted(1)).bytes()), b.holding(other.next(b, counted(1)).bytes()), plain.holding(counted(1).bytes())))
			failed := refused(invalidProducerIDMapping)
			expectAnyOrder(c, resp, &kmsg.ProduceResponse{Topics: list(known.produced(map[int32]produced{0: failed, 1: failed, 2: failed}))})
		}
	})
	equal(c, "end offsets", list(c.endOffset(a), c.endOffset(b), c.endOffset(plain)), []int64{0, 0, 0})
}

func TestPipelinedTransactionalWritesKeepTheirOrder(t *testing.T) {
	const writes = 12
	begin(t).eachTxnProtocol(func(c *client, protocol txnProtocol) {
		known, x := c.newTopic(2), c.newTransactor(protocol)
		if !protocol.raisesEpoch() {
			x.add(known.partition(0), known.partition(1))
		}
		var burst []byte
		for i := range int32(writes) {
			p := known.partition(i % 2)
			req := x.produceRequest(p.holding(x.next(p, counted(1)).bytes()))
			x.sequences[p]++
			burst = append(burst, c.prepare(protocol.produce, req)...)
		}
		c.write(append(burst, c.prepare(protocol.end, x.endRequest(withCommit))...))
		for i := range int32(writes) {
			expect(c, receive[*kmsg.ProduceResponse](c), produceResponse(known.partition(i%2), appendedAt(int64(i/2))))
		}
		expect(c, receive[*kmsg.EndTxnResponse](c), ended(x.successor()))
		x.awaitState(txnCommitted)
		equal(c, "committed batches", len(c.readCommitted(known.partition(1))), writes/2)
	})
}

func TestATransactionalWriteTakesAnyAcks(t *testing.T) {
	begin(t).eachTxnProtocol(func(c *client, protocol txnProtocol) {
		p, x := c.newPartition(), c.newTransactor(protocol)
		x.add(p)
		first := x.next(p, counted(1))
		c.write(frame(protocol.produce, withAcks(0, x.produceRequest(p.holding(first.bytes()))), 0))
		expect(c, c.produce(protocol.produce, withAcks(1, x.produceRequest(p.holding(first.from(x.producer, 1).bytes())))), produceResponse(p, appendedAt(1)))
		x.end(withCommit)
		equal(c, "committed batches", len(c.readCommitted(p)), 2)
	})
}

func TestARecompressedBatchStaysInItsTransaction(t *testing.T) {
	c := begin(t)
	p, x := c.newPartition("compression.type=gzip"), c.newTransactor(txnV2)
	want := x.next(p, counted(2)).storedAt(0)
	x.write(p, counted(2).compressed(lz4Codec))
	equal(c, "stable offset", c.stableOffset(p), 0)
	x.end(withCommit)
	equal(c, "committed batch", c.decompressed(only(c, c.readCommitted(p))), want)
}
