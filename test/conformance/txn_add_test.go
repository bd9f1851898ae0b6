package conformance

import (
	"maps"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// codes gives each of some partitions its error.
type codes = map[partition]int16

// added is the answer to the transactor's request, in the layouts of all versions.
func (x *transactor) added(results codes) *kmsg.AddPartitionsToTxnResponse {
	resp, batched := &kmsg.AddPartitionsToTxnResponse{}, kmsg.AddPartitionsToTxnResponseTransaction{TransactionalID: x.txnID}
	for name := range byTopic(inOrder(results)) {
		single, inBatch := kmsg.AddPartitionsToTxnResponseTopic{Topic: name}, kmsg.AddPartitionsToTxnResponseTransactionTopic{Topic: name}
		for p, code := range results {
			if p.name == name {
				result := kmsg.AddPartitionsToTxnResponseTopicPartition{Partition: p.index, ErrorCode: code}
				single.Partitions = append(single.Partitions, result)
				inBatch.Partitions = append(inBatch.Partitions, kmsg.AddPartitionsToTxnResponseTransactionTopicPartition(result))
			}
		}
		resp.Topics, batched.Topics = append(resp.Topics, single), append(batched.Topics, inBatch)
	}
	resp.Transactions = list(batched)
	return resp
}

// inOrder is the partitions, with those of one topic together.
func inOrder(results codes) []partition {
	return slices.SortedFunc(maps.Keys(results), comparePartitions)
}

// expectAdd asks to add the partitions, and checks the error of each.
func (x *transactor) expectAdd(v int16, want codes) {
	x.c.Helper()
	expectAnyOrder(x.c, call[*kmsg.AddPartitionsToTxnResponse](x.c, v, x.addRequest(inOrder(want)...)), x.added(want))
}

// expectVerify is expectAdd for the question whether the partitions have been added.
func (x *transactor) expectVerify(v int16, want codes) {
	x.c.Helper()
	req := x.addRequest(inOrder(want)...)
	req.Transactions[0].VerifyOnly = true
	expectAnyOrder(x.c, call[*kmsg.AddPartitionsToTxnResponse](x.c, v, req), x.added(want))
}

// A pretender is a sender who is wrong about a transactional id, and the error that tells it so.
type pretender struct {
	*transactor
	want int16
}

// pretenders returns the ways to be wrong that all requests about a transaction have in common. The transactor's epoch is above 1.
func (x *transactor) pretenders(fenced int16) map[string]pretender {
	x.c.Helper()
	unknown, nameless := x.c.transactorNamed(freshTxnID(), x.protocol).as(x.producer), x.c.transactorNamed("", x.protocol).as(x.producer)
	return map[string]pretender{
		"an unknown id":           {unknown, invalidProducerIDMapping},
		"an empty id":             {nameless, invalidRequest},
		"another producer":        {x.as(producer{x.id + 1, x.epoch}), invalidProducerIDMapping},
		"another, in a bad epoch": {x.as(producer{x.id + 1, 0}), invalidProducerIDMapping},
		"an old epoch":            {x.as(x.raised(-2)), fenced},
		"an epoch to come":        {x.as(x.raised(1)), fenced},
	}
}

// newVeteran is a new transactor whose id has had earlier epochs.
func (c *client) newVeteran(protocol txnProtocol) *transactor {
	c.Helper()
	return c.newTransactor(protocol).init().init()
}

func TestAddPartitionsToTxnOpensATransactionAndExtendsIt(t *testing.T) {
	c := begin(t)
	orders, refunds := c.newTopic(3), c.newPartition()
	a, b, d := orders.partition(0), orders.partition(1), orders.partition(2)
	c.eachVersion(kmsg.AddPartitionsToTxn, func(c *client, v int16) {
		x := c.newTransactor(txnV1)
		x.expectAdd(v, codes{a: none, d: none})
		began := c.describeTxn(x.txnID).StartTimestamp
		x.expectState(txnOngoing, a, d)

		x.expectAdd(v, codes{a: none})
		x.expectAdd(v, codes{d: none, refunds: none})
		x.add(b, b)
		x.expectState(txnOngoing, a, b, d, refunds)
		equal(c, "start", c.describeTxn(x.txnID).StartTimestamp, began)
	})
	equal(c, "end and stable offsets", list(c.endOffset(a), c.stableOffset(a)), []int64{0, 0})
}

func TestAddPartitionsToTxnOpensATransactionWithNoPartition(t *testing.T) {
	begin(t).eachVersion(kmsg.AddPartitionsToTxn, func(c *client, v int16) {
		x := c.newTransactor(txnV1)
		x.expectAdd(v, nil)
		x.expectState(txnOngoing)
		x.end(withCommit)
	})
}

func TestAddPartitionsToTxnAddsNothingIfAPartitionIsUnknown(t *testing.T) {
	c := begin(t)
	p, missing := c.newPartition(), missingTopic().partition(0)
	c.eachVersion(kmsg.AddPartitionsToTxn, func(c *client, v int16) {
		x := c.newTransactor(txnV1)
		for _, sender := range list(x, x.as(c.newProducer())) { // The partitions are checked first.
			sender.expectAdd(v, codes{
				p: operationNotAttempted, p.partition(1): unknownTopicOrPartition, p.partition(-1): unknownTopicOrPartition,
				missing: unknownTopicOrPartition, topic{name: ".."}.partition(0): unknownTopicOrPartition,
			})
		}
		x.expectState(txnEmpty)
	})
	c.settle()
	equal(c, "the unknown topic exists", c.exists(missing.name), false)
}

func TestOnlyBrokersAddAnInternalTopicToATransaction(t *testing.T) {
	c := begin(t)
	p, offsets := c.newPartition(), c.offsetsPartition(c.newGroup())
	c.eachVersion(kmsg.AddPartitionsToTxn, func(c *client, v int16) {
		x := c.newTransactor(txnV1)
		if v > lastClientAdd {
			x.expectAdd(v, codes{p: none, offsets: none})
			x.expectState(txnOngoing, p, offsets)
			return
		}
		x.expectAdd(v, codes{p: operationNotAttempted, offsets: topicAuthorizationFailed, x.c.statePartition(x.txnID): topicAuthorizationFailed})
		x.expectState(txnEmpty)
	})
}

func TestAddPartitionsToTxnRefusesWhoeverIsWrongAboutTheID(t *testing.T) {
	c := begin(t)
	known := c.newTopic(2)
	a, b := known.partition(0), known.partition(1)
	c.eachVersion(kmsg.AddPartitionsToTxn, func(c *client, v int16) {
		x := c.newVeteran(txnV1)
		x.add(a)
		for name, wrong := range x.pretenders(fencedCode(kmsg.AddPartitionsToTxn, v)) {
			c.run(name, func(c *client) {
				wrong.on(c).expectAdd(v, codes{a: wrong.want, b: wrong.want})
				if v > lastClientAdd {
					wrong.on(c).expectVerify(v, codes{a: wrong.want, b: wrong.want})
				}
			})
		}
		x.expectState(txnOngoing, a)
	})
}

func TestAddPartitionsToTxnOnlyVerifiesOnRequest(t *testing.T) {
	c := begin(t)
	known := c.newTopic(2)
	a, b := known.partition(0), known.partition(1)
	c.eachVersionFrom(kmsg.AddPartitionsToTxn, lastClientAdd+1, func(c *client, v int16) {
		x := c.newTransactor(txnV1)
		x.expectVerify(v, codes{a: transactionAbortable})
		x.expectState(txnEmpty)

		x.add(a)
		x.expectVerify(v, codes{a: none, b: transactionAbortable})
		x.expectVerify(v, codes{a: operationNotAttempted, known.partition(2): unknownTopicOrPartition})
		x.expectState(txnOngoing, a)

		x.end(withCommit)
		x.expectVerify(v, codes{a: transactionAbortable})
	})
}

func TestAddPartitionsToTxnAnswersEachTransactionOfABatchOnItsOwn(t *testing.T) {
	c := begin(t)
	p, missing := c.newPartition(), missingTopic().partition(0)
	c.eachVersionFrom(kmsg.AddPartitionsToTxn, lastClientAdd+1, func(c *client, v int16) {
		adder, asker, lost, fenced := c.newTransactor(txnV2), c.newTransactor(txnV2), c.newTransactor(txnV2), c.newTransactor(txnV2)
		req, want := &kmsg.AddPartitionsToTxnRequest{}, &kmsg.AddPartitionsToTxnResponse{}
		for x, results := range map[*transactor]codes{
			adder:                       {p: none},
			asker:                       {p: transactionAbortable},
			lost:                        {missing: unknownTopicOrPartition},
			fenced.as(fenced.raised(1)): {p: producerFenced},
		} {
			entry := only(c, x.addRequest(inOrder(results)...).Transactions)
			entry.VerifyOnly = x == asker
			req.Transactions, want.Transactions = append(req.Transactions, entry), append(want.Transactions, x.added(results).Transactions...)
		}
		expectAnyOrder(c, call[*kmsg.AddPartitionsToTxnResponse](c, v, req), want)
		adder.expectState(txnOngoing, p)
		for _, x := range list(asker, lost, fenced) {
			x.expectState(txnEmpty)
		}

		c.send(v, &kmsg.AddPartitionsToTxnRequest{})
		differs("unanswered-requests",
			func() { expect(c, receive[*kmsg.AddPartitionsToTxnResponse](c), &kmsg.AddPartitionsToTxnResponse{}) },
			c.expectSilence)()
	})
}

func TestAddOffsetsToTxnAddsTheGroupsPartitionOfTheOffsetsTopic(t *testing.T) {
	c := begin(t)
	p := c.newPartition()
	c.eachVersion(kmsg.AddOffsetsToTxn, func(c *client, v int16) {
		for _, group := range list(c.newGroup(), "") {
			x, offsets := c.newTransactor(txnV1), c.offsetsPartition(group)
			for range 2 {
				equal(c, "error", x.tryAddOffsets(v, group), none)
				x.expectState(txnOngoing, offsets)
			}
			x.add(p)
			x.expectState(txnOngoing, offsets, p)
			x.end(withCommit)
		}
	})
}

func TestAddOffsetsToTxnRefusesWhoeverIsWrongAboutTheID(t *testing.T) {
	begin(t).eachVersion(kmsg.AddOffsetsToTxn, func(c *client, v int16) {
		x, group := c.newVeteran(txnV1), c.newGroup()
		for name, wrong := range x.pretenders(fencedCode(kmsg.AddOffsetsToTxn, v)) {
			equal(c, "error for "+name, wrong.tryAddOffsets(v, group), wrong.want)
		}
		x.expectState(txnEmpty)
		equal(c, "state of the group", c.describeClassicGroup(group).State, classicDead)
	})
}
