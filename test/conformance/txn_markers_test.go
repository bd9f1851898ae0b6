package conformance

import (
	"encoding/binary"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// txnVersionFrom is the version of WriteTxnMarkers that names the protocol of each transaction.
const txnVersionFrom = 2

type markerOrder = kmsg.WriteTxnMarkersRequestMarker

// markerBatch is a marker as the log holds it.
func markerBatch(by producer, r txnResult, coordinatorEpoch int32, timestamp int64) batch {
	key := []byte{0, 0, 0, 0} // A version and the result.
	if r == withCommit {
		key[3] = 1
	}
	b := batchOf(record{timestamp: timestamp, key: key, value: binary.BigEndian.AppendUint32([]byte{0, 0}, uint32(coordinatorEpoch))})
	b.Attributes = transactionalBit | controlBit
	return b.from(by, -1)
}

// expectLastMarker checks every byte of the batch that ends a log, and returns its timestamp.
func (c *client) expectLastMarker(p partition, by producer, r txnResult, coordinatorEpoch int32) int64 {
	c.Helper()
	all := c.readAll(p)
	last := all[len(all)-1]
	c.expectRecent(last.MaxTimestamp)
	equal(c, "marker", last, markerBatch(by, r, coordinatorEpoch, last.MaxTimestamp).storedAt(c.endOffset(p)-1).inEpoch(c.stateOf(p).epoch))
	return last.MaxTimestamp
}

// coordinatorEpoch is the leader epoch of the id's partition of the transactions topic.
func (x *transactor) coordinatorEpoch() int32 {
	x.c.Helper()
	return x.c.stateOf(x.c.statePartition(x.txnID)).epoch
}

func (by producer) ordering(r txnResult, coordinatorEpoch int32, partitions ...partition) markerOrder {
	order := markerOrder{ProducerID: by.id, ProducerEpoch: by.epoch, Committed: bool(r), CoordinatorEpoch: coordinatorEpoch}
	for name, indexes := range byTopic(partitions) {
		order.Topics = append(order.Topics, kmsg.WriteTxnMarkersRequestMarkerTopic{Topic: name, Partitions: indexes})
	}
	return order
}

func (c *client) writeMarkers(v int16, orders ...markerOrder) *kmsg.WriteTxnMarkersResponse {
	c.Helper()
	return call[*kmsg.WriteTxnMarkersResponse](c, v, &kmsg.WriteTxnMarkersRequest{Markers: orders})
}

// tryMarker returns the error code for an order that names one partition.
func (c *client) tryMarker(v int16, order markerOrder) int16 {
	c.Helper()
	return only(c, only(c, only(c, c.writeMarkers(v, order).Markers).Topics).Partitions).ErrorCode
}

func TestAMarkerIsAControlBatchOfOneRecord(t *testing.T) {
	begin(t).eachTxnProtocol(func(c *client, protocol txnProtocol) {
		p, x := c.newPartition("cleanup.policy=compact"), c.newTransactor(protocol)
		for _, r := range list(withCommit, withAbort) {
			x.write(p, counted(2))
			x.end(r)
			c.expectLastMarker(p, x.producer, r, x.coordinatorEpoch())
		}
	})
}

func TestATopicsSettingsDoNotKeepAMarkerOut(t *testing.T) {
	c := begin(t)
	for _, setting := range list("compression.type=zstd", "message.timestamp.type=LogAppendTime") {
		c.run(setting, func(c *client) {
			p, x := c.newPartition(setting), c.newTransactor(txnV2)
			x.write(p, counted(1))
			x.end(withAbort)
			equal(c, "end and stable offsets", list(c.endOffset(p), c.stableOffset(p)), []int64{2, 2})
			equal(c, "aborts", c.fetchCommitted(newest(kmsg.Fetch), p.at(0)).AbortedTransactions, list(x.abortedFrom(0)))
		})
	}
}

func TestClientsCannotProduceAMarker(t *testing.T) {
	begin(t).eachTxnProtocol(func(c *client, protocol txnProtocol) {
		p, x := c.newPartition(), c.newTransactor(protocol)
		x.write(p, counted(1))
		x.expectWrite(protocol.produce, p, markerBatch(x.producer, withCommit, 0, t0).from(x.producer, 1), refusedByLog(invalidRecord))
		equal(c, "end and stable offsets", list(c.endOffset(p), c.stableOffset(p)), []int64{1, 0})
	})
}

// This is how Kafka's tool aborts a transaction that hangs.
func TestWriteTxnMarkersEndsATransactionOnAPartition(t *testing.T) {
	begin(t).eachVersion(kmsg.WriteTxnMarkers, func(c *client, v int16) {
		p := c.newPartition()
		var kept []batch
		for _, r := range list(withAbort, withCommit) {
			x := c.newTransactor(txnV1)
			if written := x.write(p, counted(2)); r == withCommit {
				kept = written
			}
			equal(c, "error", c.tryMarker(v, x.ordering(r, 7, p)), none)
			c.expectLastMarker(p, x.producer, r, 7)
			equal(c, "stable offset", c.stableOffset(p), c.endOffset(p))
			x.expectState(txnOngoing, p) // The coordinator is not told.
		}
		equal(c, "committed batches", c.readCommitted(p), kept)
	})
}

func TestWriteTxnMarkersChecksBothEpochs(t *testing.T) {
	begin(t).eachVersion(kmsg.WriteTxnMarkers, func(c *client, v int16) {
		p, who := c.newPartition(), c.newProducer().raised(5)
		for _, step := range []struct {
			what             string
			by               producer
			coordinatorEpoch int32
			want             int16
		}{
			{"a producer without state", who, 3, none},
			{"the same again", who, 3, none},
			{"an older producer", who.raised(-1), 3, invalidProducerEpoch},
			{"an older coordinator", who, 2, coordinatorFenced},
			{"an older coordinator with a newer producer", who.raised(1), 2, coordinatorFenced},
			{"an older one of each", who.raised(-1), 2, invalidProducerEpoch},
			{"a newer one of each", who.raised(1), 4, none},
		} {
			equal(c, "error for "+step.what, c.tryMarker(v, step.by.ordering(withAbort, step.coordinatorEpoch, p)), step.want)
		}
		equal(c, "markers", c.markers(p), list(marker{0, who, withAbort}, marker{1, who, withAbort}, marker{2, who.raised(1), withAbort}))
		equal(c, "aborts", c.fetchCommitted(newest(kmsg.Fetch), p.at(0)).AbortedTransactions, []abort{})
		c.expectProduce(p, counted(1).from(who, 0), refusedByLog(invalidProducerEpoch))
	})
}

// A marker that comes late has the epoch of the next transaction.
func TestAMarkerOfTheNewerProtocolMustRaiseTheEpoch(t *testing.T) {
	begin(t).eachVersionFrom(kmsg.WriteTxnMarkers, txnVersionFrom, func(c *client, v int16) {
		p, x := c.newPartition(), c.newTransactor(txnV2)
		x.write(p, counted(1))
		try := func(by producer) int16 {
			order := by.ordering(withAbort, 0, p)
			order.TransactionVersion = 2
			return c.tryMarker(v, order)
		}
		equal(c, "error in the transaction's epoch", try(x.producer), invalidProducerEpoch)
		equal(c, "stable offset", c.stableOffset(p), 0)
		equal(c, "errors in the next, and of a retry", list(try(x.raised(1)), try(x.raised(1))), []int16{none, none})
		equal(c, "stable offset", c.stableOffset(p), 3)
	})
}

func TestWriteTxnMarkersAnswersEachProducerOnceAndEachPartitionOnItsOwn(t *testing.T) {
	type (
		topicResult = kmsg.WriteTxnMarkersResponseMarkerTopic
		result      = kmsg.WriteTxnMarkersResponseMarkerTopicPartition
	)
	begin(t).eachVersion(kmsg.WriteTxnMarkers, func(c *client, v int16) {
		known, missing, one, other := c.newTopic(2), missingTopic().partition(0), c.newProducer(), c.newProducer()
		a, b := known.partition(0), known.partition(1)
		expect(c, c.writeMarkers(v), &kmsg.WriteTxnMarkersResponse{})
		resp := c.writeMarkers(v, other.ordering(withAbort, 0, missing), one.ordering(withAbort, 0, a, known.partition(2)), one.ordering(withCommit, 0, b))
		expectAnyOrder(c, resp, &kmsg.WriteTxnMarkersResponse{Markers: []kmsg.WriteTxnMarkersResponseMarker{
			{ProducerID: one.id, Topics: []topicResult{{Topic: known.name, Partitions: []result{{}, {Partition: 1}, {Partition: 2, ErrorCode: unknownTopicOrPartition}}}}},
			{ProducerID: other.id, Topics: []topicResult{{Topic: missing.name, Partitions: []result{{ErrorCode: unknownTopicOrPartition}}}}},
		}})
		equal(c, "markers", list(only(c, c.markers(a)), only(c, c.markers(b))), list(marker{0, one, withAbort}, marker{0, one, withCommit}))
	})
}
