package conformance

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const transactionsPartitions = 50

// logged returns the values that the transactions topic holds for the transactor's id. A tombstone's is nil.
func (x *transactor) logged() [][]byte {
	x.c.Helper()
	return x.c.loggedUnder(x.c.statePartition(x.txnID), (&kmsg.TxnMetadataKey{TransactionalID: x.txnID}).AppendTo(nil))
}

func TestTheTransactionsTopicIsInternalAndCompacted(t *testing.T) {
	c := begin(t)
	p := c.statePartition(c.newTransactor(txnV2).txnID)
	described := c.describe(transactionsTopic)
	equal(c, "the topic is internal", described.IsInternal, true)
	require(c, "partitions", len(described.Partitions), transactionsPartitions)
	equal(c, "replicas", sorted(described.Partitions[0].Replicas), c.node.ids())

	overrides := c.overrides(topicResource(transactionsTopic))
	_, hasMinimum := overrides["min.insync.replicas"]
	equal(c, "the topic has a minimum ISR of its own", hasMinimum, differs("default-replicas", false, true))
	delete(overrides, "min.insync.replicas")
	equal(c, "overrides", overrides,
		settings{"cleanup.policy": "compact", "compression.type": "uncompressed", "segment.bytes": "104857600", "unclean.leader.election.enable": "false"})

	c.expectProduce(p, counted(1), refused(invalidTopic))
	c.expectTrim(newest(kmsg.DeleteRecords), p, 0, invalidTopic, -1)
}

func TestATransactionalIDsPartitionIsTheAbsoluteValueOfJavasHash(t *testing.T) {
	c := begin(t)
	for _, txnID := range list(
		groupWhere(func(id string) bool { return javaHash(id) > 0 }),
		groupWhere(func(id string) bool { // A mask would put this one elsewhere.
			return javaHash(id)&0x7fffffff%transactionsPartitions != offsetsPartitionOf(id, transactionsPartitions)
		}),
		"größe 😀 "+freshTxnID(),
	) {
		equal(c, "records of "+txnID, len(c.transactorNamed(txnID, txnV2).init().logged()), 1)
	}
}

func TestTransactionsAreLoggedInKafkasFormat(t *testing.T) {
	begin(t).eachTxnProtocol(func(c *client, protocol txnProtocol) {
		known, x := c.newTopic(2), c.newTransactor(protocol)
		var want []kmsg.TxnMetadataValue
		step := func(state kmsg.TransactionState, start int64, indexes ...int32) {
			value := kmsg.NewTxnMetadataValue()
			value.Version, value.State, value.TimeoutMillis, value.StartTimestamp = 1, state, x.timeout, start
			value.ProducerID, value.ProducerEpoch, value.PreviousProducerID = x.id, x.epoch, x.id
			if state != kmsg.TransactionStateEmpty {
				value.Topics = []kmsg.TxnMetadataValueTopic{}
			}
			if indexes != nil {
				value.Topics = list(kmsg.TxnMetadataValueTopic{Topic: known.name, Partitions: indexes})
			}
			if protocol.raisesEpoch() && len(want) > 0 {
				value.ClientTransactionVersion = 2
			}
			want = append(want, value)
		}
		step(kmsg.TransactionStateEmpty, -1)
		for r, states := range map[txnResult][2]kmsg.TransactionState{
			withCommit: {kmsg.TransactionStatePrepareCommit, kmsg.TransactionStateCompleteCommit},
			withAbort:  {kmsg.TransactionStatePrepareAbort, kmsg.TransactionStateCompleteAbort},
		} {
			x.write(known.partition(0), counted(1))
			start := c.describeTxn(x.txnID).StartTimestamp
			step(kmsg.TransactionStateOngoing, start, 0)
			x.write(known.partition(0), counted(1)) // This adds nothing.
			x.write(known.partition(1), counted(1))
			step(kmsg.TransactionStateOngoing, start, 0, 1)
			x.end(r)
			step(states[0], start, 0, 1)
			step(states[1], start)
		}

		logged := x.logged()
		require(c, "records", len(logged), len(want))
		for i, value := range logged {
			var got kmsg.TxnMetadataValue
			require(c, "decode the value", got.ReadFrom(value), nil)
			for _, t := range got.Topics {
				slices.Sort(t.Partitions)
			}
			c.expectRecent(got.LastUpdateTimestamp)
			equal(c, "there is a tag that Kafka does not know", got.UnknownTags.Len() > 0, differs("previous-epoch", got.ProducerEpoch > 0, false))
			want[i].LastUpdateTimestamp, want[i].UnknownTags = got.LastUpdateTimestamp, got.UnknownTags
			equal(c, "the value for "+want[i].State.String(), got, want[i])
		}
	})
}
