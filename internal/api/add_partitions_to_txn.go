package api

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/coordinator/txn"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/reject"
)

// addPartitionsForBrokers is the first version of the form that Kafka's brokers send
// each other. It holds many transactions, can verify, and implies the second protocol.
const addPartitionsForBrokers = 4

type (
	addedTransaction = kmsg.AddPartitionsToTxnRequestTransaction
	addedTopic       = kmsg.AddPartitionsToTxnResponseTransactionTopic
	addedPartition   = kmsg.AddPartitionsToTxnResponseTransactionTopicPartition
)

func (s *Service) addPartitionsToTxn(r *Request, req *kmsg.AddPartitionsToTxnRequest) *kmsg.AddPartitionsToTxnResponse {
	resp := kmsg.NewPtrAddPartitionsToTxnResponse()
	switch {
	case r.Version < addPartitionsForBrokers:
		resp.Topics = s.addClientsPartitions(r, req)
	case r.Require(auth.ClusterAction, auth.TheCluster()) != nil:
		resp.ErrorCode = reject.Code(auth.Cluster.Denied())
	default:
		for _, t := range req.Transactions {
			resp.Transactions = append(resp.Transactions,
				kmsg.AddPartitionsToTxnResponseTransaction{TransactionalID: t.TransactionalID, Topics: s.addPartitions(r, t)})
		}
	}
	return resp
}

// addClientsPartitions serves the older form as one transaction of the newer.
func (s *Service) addClientsPartitions(r *Request, req *kmsg.AddPartitionsToTxnRequest) (topics []kmsg.AddPartitionsToTxnResponseTopic) {
	t := addedTransaction{TransactionalID: req.TransactionalID, ProducerID: req.ProducerID, ProducerEpoch: req.ProducerEpoch}
	for _, topic := range req.Topics {
		t.Topics = append(t.Topics, kmsg.AddPartitionsToTxnRequestTransactionTopic(topic))
	}
	for _, added := range s.addPartitions(r, t) {
		topic := kmsg.AddPartitionsToTxnResponseTopic{Topic: added.Topic}
		for _, p := range added.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.AddPartitionsToTxnResponseTopicPartition(p))
		}
		topics = append(topics, topic)
	}
	return topics
}

// addPartitions answers once for each partition of a topic's entry.
func (s *Service) addPartitions(r *Request, t addedTransaction) []addedTopic {
	const fencedFrom = 2
	outcomeOf := s.addOrVerify(r, t)
	topics := make([]addedTopic, len(t.Topics))
	for i, topic := range t.Topics {
		topics[i].Topic = topic.Topic
		indexes, _ := tally(topic.Partitions)
		for _, index := range indexes {
			code := r.txnCode(outcomeOf(txn.Partition{Topic: topic.Topic, Index: index}), fencedFrom)
			topics[i].Partitions = append(topics[i].Partitions, addedPartition{Partition: index, ErrorCode: code})
		}
	}
	return topics
}

// addOrVerify adds all of a transaction's partitions or none.
func (s *Service) addOrVerify(r *Request, t addedTransaction) (outcomeOf func(txn.Partition) error) {
	fromBroker := r.Version >= addPartitionsForBrokers
	if !fromBroker {
		if err := r.Authorize(t.TransactionalID); err != nil {
			return func(txn.Partition) error { return err }
		}
	}
	var partitions []txn.Partition
	denied := make(map[string]error)
	for _, topic := range t.Topics {
		if !fromBroker {
			denied[topic.Topic] = authorizeAdded(r, topic.Topic)
		}
		for _, index := range topic.Partitions {
			partitions = append(partitions, txn.Partition{Topic: topic.Topic, Index: index})
		}
	}
	image := s.Member.Image()
	check := func(p txn.Partition) error { return cmp.Or(denied[p.Topic], checkAdded(image, p)) }
	if slices.ContainsFunc(partitions, func(p txn.Partition) bool { return check(p) != nil }) {
		return func(p txn.Partition) error { return cmp.Or[error](check(p), kerr.OperationNotAttempted) }
	}

	by := producerOf(t.ProducerID, t.ProducerEpoch)
	if !t.VerifyOnly {
		err := s.Transactions.Add(r.Context, t.TransactionalID, by, partitions, fromBroker)
		return func(txn.Partition) error { return err }
	}
	missing, err := s.Transactions.Verify(r.Context, t.TransactionalID, by, partitions)
	_, mentions := tally(missing)
	return func(p txn.Partition) error {
		if mentions[p] > 0 {
			return kerr.TransactionAbortable
		}
		return err
	}
}

// authorizeAdded lets no client write to an internal topic, whatever its rights.
func authorizeAdded(r *Request, topic string) error {
	if metadata.IsInternal(topic) {
		return auth.Topic.Denied()
	}
	return r.Require(auth.Write, auth.Topic.Named(topic))
}

func checkAdded(image *metadata.Image, p txn.Partition) error {
	if topic := image.Topic(p.Topic); topic == nil || p.Index < 0 || p.Index >= topic.NumPartitions() {
		return kerr.UnknownTopicOrPartition
	}
	return nil
}
