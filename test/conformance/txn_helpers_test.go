package conformance

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	transactionsTopic = "__transaction_state"
	// lastClientAdd is the last version of AddPartitionsToTxn that clients send. Later ones are batched.
	lastClientAdd = 3
)

// The states of a transactional id that last.
const (
	txnEmpty     = "Empty"
	txnOngoing   = "Ongoing"
	txnCommitted = "CompleteCommit"
	txnAborted   = "CompleteAbort"
)

// A txnResult is how a transaction ends.
type txnResult bool

const withCommit, withAbort txnResult = true, false

// state is the one that the result leads to.
func (r txnResult) state() string {
	if r == withCommit {
		return txnCommitted
	}
	return txnAborted
}

// A txnProtocol is the versions of the requests by which a producer chooses how transactions work.
type txnProtocol struct {
	name                       string
	produce, offsetCommit, end int16
}

var (
	// Under txnV1 a producer adds each partition itself, and keeps its epoch.
	txnV1 = txnProtocol{name: "v1", produce: 11, offsetCommit: 4, end: 4}
	// Under txnV2 a write adds its partition, and every end raises the epoch.
	txnV2 = txnProtocol{name: "v2", produce: 12, offsetCommit: 5, end: 5}
)

// raisesEpoch reports whether this is txnV2, at whichever of its versions.
func (p txnProtocol) raisesEpoch() bool { return p.end >= txnV2.end }

// eachTxnProtocol runs a subtest for each of the two.
func (c *client) eachTxnProtocol(test func(c *client, protocol txnProtocol)) {
	for _, protocol := range list(txnV1, txnV2) {
		c.run(protocol.name, func(c *client) { test(c, protocol) })
	}
}

// freshTxnID is a transactional id that no broker has seen.
func freshTxnID() string { return "x" + freshName()[1:] }

// awaitTxnCoordinator waits until the transactions topic exists and the client's node has loaded the id's partition of it.
func (c *client) awaitTxnCoordinator(txnID string) {
	c.Helper()
	eventually(c, "FindCoordinator error", none, func() int16 { return c.findTxnCoordinator(txnID).ErrorCode })
	c.takeLead(c.statePartition(txnID))
	if txnID == "" { // It is refused before any coordinator is asked, so another on its partition stands in.
		txnID = hashesToTheLeastInt
	}
	eventually(c, "the node answers for the transactional id", true, func() bool {
		code := c.describeTxn(txnID).ErrorCode
		return code == none || code == transactionalIDNotFound
	})
}

func (c *client) findTxnCoordinator(txnID string) *kmsg.FindCoordinatorResponse {
	c.Helper()
	return call[*kmsg.FindCoordinatorResponse](c, batchedFindFrom-1, &kmsg.FindCoordinatorRequest{CoordinatorType: transactionKey, CoordinatorKey: txnID})
}

// statePartition is where a transactional id's records go.
func (c *client) statePartition(txnID string) partition {
	c.Helper()
	return c.partitionFor(transactionsTopic, txnID)
}

type txnDescription = kmsg.DescribeTransactionsResponseTransactionState

func (c *client) describeTxns(txnIDs ...string) *kmsg.DescribeTransactionsResponse {
	c.Helper()
	return call[*kmsg.DescribeTransactionsResponse](c, 0, &kmsg.DescribeTransactionsRequest{TransactionalIDs: txnIDs})
}

func (c *client) describeTxn(txnID string) txnDescription {
	c.Helper()
	return only(c, c.describeTxns(txnID).TransactionStates)
}

// A transactor is a transactional producer. Its methods that start with try
// return what the broker said; the others need success, and keep up its epoch and sequences.
type transactor struct {
	c        *client // of the coordinator
	txnID    string
	protocol txnProtocol
	timeout  int32 // in milliseconds
	producer
	sequences map[partition]int32 // the next of each partition, in this epoch
}

// newTransactor has a fresh id that the client's node coordinates, and its first epoch.
func (c *client) newTransactor(protocol txnProtocol) *transactor {
	c.Helper()
	return c.transactorNamed(freshTxnID(), protocol).init()
}

// transactorNamed returns a transactor that has yet to ask for a producer id.
func (c *client) transactorNamed(txnID string, protocol txnProtocol) *transactor {
	c.Helper()
	c.awaitTxnCoordinator(txnID)
	return &transactor{c: c, txnID: txnID, protocol: protocol, timeout: longTimeout, producer: noProducer}
}

// as returns a transactor of the same id that claims to be another producer.
func (x *transactor) as(p producer) *transactor {
	other := *x
	other.become(p)
	return &other
}

// on returns the same transactor on another connection, for requests that do not change it.
func (x *transactor) on(c *client) *transactor {
	other := *x
	other.c = c
	return &other
}

// become starts the sequences anew.
func (x *transactor) become(p producer) { x.producer, x.sequences = p, map[partition]int32{} }

// raised is the producer some epochs later.
func (p producer) raised(epochs int16) producer { return producer{p.id, p.epoch + epochs} }

// tryInit sends an InitProducerId that names the held producer. It asks again while the broker has yet to get a block of ids.
func (x *transactor) tryInit(v int16, held producer) *kmsg.InitProducerIDResponse {
	x.c.Helper()
	return x.c.askForProducer(v, &kmsg.InitProducerIDRequest{
		TransactionalID: &x.txnID, TransactionTimeoutMillis: x.timeout, ProducerID: held.id, ProducerEpoch: held.epoch,
	})
}

// init starts as a new process does: it fences earlier producers, and waits until their transaction is aborted.
func (x *transactor) init() *transactor {
	x.c.Helper()
	var resp *kmsg.InitProducerIDResponse
	eventually(x.c, "a transaction is being ended", false, func() bool {
		resp = x.tryInit(newest(kmsg.InitProducerID), noProducer)
		return resp.ErrorCode == concurrentTransactions
	})
	require(x.c, "InitProducerId error", resp.ErrorCode, none)
	x.become(producer{resp.ProducerID, resp.ProducerEpoch})
	return x
}

// addRequest gives each run of partitions of one topic an entry, in the layouts of all versions.
func (x *transactor) addRequest(partitions ...partition) *kmsg.AddPartitionsToTxnRequest {
	req := &kmsg.AddPartitionsToTxnRequest{TransactionalID: x.txnID, ProducerID: x.id, ProducerEpoch: x.epoch}
	batched := kmsg.AddPartitionsToTxnRequestTransaction{TransactionalID: x.txnID, ProducerID: x.id, ProducerEpoch: x.epoch}
	for name, indexes := range byTopic(partitions) {
		req.Topics = append(req.Topics, kmsg.AddPartitionsToTxnRequestTopic{Topic: name, Partitions: indexes})
		batched.Topics = append(batched.Topics, kmsg.AddPartitionsToTxnRequestTransactionTopic{Topic: name, Partitions: indexes})
	}
	req.Transactions = list(batched)
	return req
}

// tryAdd returns the error code of an AddPartitionsToTxn for one partition.
func (x *transactor) tryAdd(v int16, p partition) int16 {
	x.c.Helper()
	resp := call[*kmsg.AddPartitionsToTxnResponse](x.c, v, x.addRequest(p))
	if v > lastClientAdd {
		return only(x.c, only(x.c, only(x.c, resp.Transactions).Topics).Partitions).ErrorCode
	}
	return only(x.c, only(x.c, resp.Topics).Partitions).ErrorCode
}

// add adds partitions to the transaction, as txnV1 has to.
func (x *transactor) add(partitions ...partition) {
	x.c.Helper()
	for _, t := range call[*kmsg.AddPartitionsToTxnResponse](x.c, lastClientAdd, x.addRequest(partitions...)).Topics {
		for _, p := range t.Partitions {
			require(x.c, "AddPartitionsToTxn error", p.ErrorCode, none)
		}
	}
}

// tryAddOffsets returns the error code of an AddOffsetsToTxn.
func (x *transactor) tryAddOffsets(v int16, group string) int16 {
	x.c.Helper()
	req := &kmsg.AddOffsetsToTxnRequest{TransactionalID: x.txnID, ProducerID: x.id, ProducerEpoch: x.epoch, Group: group}
	return call[*kmsg.AddOffsetsToTxnResponse](x.c, v, req).ErrorCode
}

// addOffsets adds a group's partition of the offsets topic to the transaction, as txnV1 has to.
func (x *transactor) addOffsets(group string) {
	x.c.Helper()
	require(x.c, "AddOffsetsToTxn error", x.tryAddOffsets(newest(kmsg.AddOffsetsToTxn), group), none)
}

// next is b as the transactor's next batch for a partition.
func (x *transactor) next(p partition, b batch) batch {
	b.Attributes |= transactionalBit
	return b.from(x.producer, x.sequences[p])
}

// produceRequest is a Produce under the transactional id.
func (x *transactor) produceRequest(entries ...kmsg.ProduceRequestTopic) *kmsg.ProduceRequest {
	req := produceRequest(entries...)
	req.TransactionID = &x.txnID
	return req
}

// tryWrite produces a batch as it is, on the transactor's connection.
func (x *transactor) tryWrite(v int16, p partition, b batch) produced {
	x.c.Helper()
	return only(x.c, only(x.c, x.c.produce(v, x.produceRequest(p.holding(b.bytes()))).Topics).Partitions)
}

// write puts batches into the transaction, which it opens if need be, and returns them as they are stored.
func (x *transactor) write(p partition, batches ...batch) []batch {
	x.c.Helper()
	return x.writeAt(x.c, p, batches...)
}

// writeAt is write for a partition that another node leads.
func (x *transactor) writeAt(leader *client, p partition, batches ...batch) (stored []batch) {
	x.c.Helper()
	if !x.protocol.raisesEpoch() {
		x.add(p)
	}
	for _, b := range batches {
		b = x.next(p, b)
		written := only(x.c, only(x.c, leader.produce(x.protocol.produce, x.produceRequest(p.holding(b.bytes()))).Topics).Partitions)
		require(x.c, "Produce error", written.ErrorCode, none)
		x.sequences[p] += b.NumRecords
		stored = append(stored, b.storedAt(written.BaseOffset))
	}
	return stored
}

func (x *transactor) endRequest(r txnResult) *kmsg.EndTxnRequest {
	return &kmsg.EndTxnRequest{TransactionalID: x.txnID, ProducerID: x.id, ProducerEpoch: x.epoch, Commit: bool(r)}
}

func (x *transactor) tryEnd(v int16, r txnResult) *kmsg.EndTxnResponse {
	x.c.Helper()
	return call[*kmsg.EndTxnResponse](x.c, v, x.endRequest(r))
}

// decide sends the EndTxn, whose markers may be written after its answer.
func (x *transactor) decide(r txnResult) {
	x.c.Helper()
	resp := x.tryEnd(x.protocol.end, r)
	require(x.c, "EndTxn error", resp.ErrorCode, none)
	if x.protocol.raisesEpoch() {
		x.become(producer{resp.ProducerID, resp.ProducerEpoch})
	}
}

// end ends the transaction, and waits until every marker is committed.
func (x *transactor) end(r txnResult) {
	x.c.Helper()
	x.decide(r)
	x.awaitState(r.state())
}

func (x *transactor) awaitState(state string) {
	x.c.Helper()
	eventually(x.c, "the transaction's state", state, func() string { return x.c.describeTxn(x.txnID).State })
}

// An abort is an entry in a fetch's list of aborted transactions.
type abort = kmsg.FetchResponseTopicPartitionAbortedTransaction

func (p producer) abortedFrom(offset int64) abort {
	return abort{ProducerID: p.id, FirstOffset: offset}
}

func committedOnly(req *kmsg.FetchRequest) *kmsg.FetchRequest {
	req.IsolationLevel = readCommitted
	return req
}

// fetchCommitted is fetchOne under read_committed.
func (c *client) fetchCommitted(v int16, p position) fetched {
	c.Helper()
	return only(c, only(c, c.fetch(v, committedOnly(fetchRequest(p))).Topics).Partitions)
}

// lookUpCommitted is lookUp under read_committed.
func (c *client) lookUpCommitted(v int16, p partition, timestamp int64) listed {
	c.Helper()
	req := listOffsetsRequest(p.query(timestamp))
	req.IsolationLevel = readCommitted
	return only(c, only(c, call[*kmsg.ListOffsetsResponse](c, v, req).Topics).Partitions)
}

// stableOffset is a partition's last stable offset.
func (c *client) stableOffset(p partition) int64 {
	c.Helper()
	result := c.lookUpCommitted(newest(kmsg.ListOffsets), p, latest)
	require(c, "ListOffsets error", result.ErrorCode, none)
	return result.Offset
}

// readCommitted returns the batches that a read_committed consumer hands to its application, from the start of the log.
func (c *client) readCommitted(p partition) []batch {
	c.Helper()
	return c.readCommittedFrom(p, c.startOffset(p))
}

// readCommittedFrom does as the Java consumer: it forgets the aborts of one fetch
// before the next, and drops a producer's batches from an abort's first offset to its marker.
func (c *client) readCommittedFrom(p partition, offset int64) (visible []batch) {
	c.Helper()
	for end := c.stableOffset(p); offset < end; {
		result := c.fetchCommitted(newest(kmsg.Fetch), p.at(offset))
		require(c, "Fetch error", result.ErrorCode, none)
		batches := c.decodeBatches(result.RecordBatches)
		if len(batches) == 0 {
			c.Fatalf("no batch at offset %d of a log that is stable up to %d", offset, end)
		}
		ahead := slices.SortedFunc(slices.Values(result.AbortedTransactions), func(a, b abort) int { return cmp.Compare(a.FirstOffset, b.FirstOffset) })
		aborting := map[int64]bool{}
		for _, b := range batches {
			offset = b.FirstOffset + int64(b.LastOffsetDelta) + 1
			for ; len(ahead) > 0 && ahead[0].FirstOffset < offset; ahead = ahead[1:] {
				aborting[ahead[0].ProducerID] = true
			}
			switch {
			case b.NumRecords == 0:
			case b.Attributes&controlBit != 0:
				if c.markerIn(b).result == withAbort {
					delete(aborting, b.ProducerID)
				}
			case b.Attributes&transactionalBit == 0 || !aborting[b.ProducerID]:
				visible = append(visible, b)
			}
		}
	}
	return visible
}

// A marker is what a control batch says, but for the coordinator's epoch.
type marker struct {
	offset int64
	by     producer
	result txnResult
}

func (c *client) markerIn(b batch) marker {
	c.Helper()
	key := only(c, c.recordsOf(b)).Key
	require(c, "the length of a marker's key", len(key), 4)
	return marker{b.FirstOffset, producer{b.ProducerID, b.ProducerEpoch}, binary.BigEndian.Uint16(key[2:]) == 1}
}

// markers returns those of a partition, but for any that compaction has emptied.
func (c *client) markers(p partition) (all []marker) {
	c.Helper()
	for _, b := range c.readAll(p) {
		if b.Attributes&controlBit != 0 && b.NumRecords > 0 {
			all = append(all, c.markerIn(b))
		}
	}
	return all
}
