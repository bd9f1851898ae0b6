package api

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/coordinator/txn"
	"github.com/odradek-mq/odradek/internal/reject"
)

type (
	describedTransaction      = kmsg.DescribeTransactionsResponseTransactionState
	describedTransactionTopic = kmsg.DescribeTransactionsResponseTransactionStateTopic
)

func (s *Service) describeTransactions(r *Request, req *kmsg.DescribeTransactionsRequest) *kmsg.DescribeTransactionsResponse {
	// All are asked for before any is waited for, so that their waits for the log overlap.
	replies := make(map[string]*coordinator.Reply[txn.Description])
	for _, id := range req.TransactionalIDs {
		if replies[id] != nil {
			continue
		}
		if err := r.Authorize(id); err != nil {
			replies[id] = coordinator.Refused[txn.Description](err)
		} else {
			replies[id] = s.Transactions.Describe(id)
		}
	}

	resp := kmsg.NewPtrDescribeTransactionsResponse()
	var described repeats[string]
	for _, id := range req.TransactionalIDs {
		d, err := replies[id].Wait(r.Context)
		if described.tooMany(id) {
			err = kerr.InvalidRequest
		}
		if err != nil {
			resp.TransactionStates = append(resp.TransactionStates, describedTransaction{TransactionalID: id, ErrorCode: reject.Code(err)})
			continue
		}
		described.note(id)
		resp.TransactionStates = append(resp.TransactionStates, describeTransaction(r, d))
	}
	return resp
}

func describeTransaction(r *Request, d txn.Description) describedTransaction {
	return describedTransaction{
		TransactionalID: d.ID, State: d.State.String(), TimeoutMillis: d.TimeoutMs, StartTimestamp: d.StartMs,
		ProducerID: int64(d.Producer.ID), ProducerEpoch: int16(d.Producer.Epoch), Topics: visibleTopics(r, d.Partitions),
	}
}

// visibleTopics groups sorted partitions, without the topics that the caller may not see.
func visibleTopics(r *Request, partitions []txn.Partition) (topics []describedTransactionTopic) {
	for _, p := range partitions {
		if last := len(topics) - 1; last >= 0 && topics[last].Topic == p.Topic {
			topics[last].Partitions = append(topics[last].Partitions, p.Index)
		} else if r.Allowed(auth.Describe, auth.Topic.Named(p.Topic)) {
			topics = append(topics, describedTransactionTopic{Topic: p.Topic, Partitions: []int32{p.Index}})
		}
	}
	return topics
}
