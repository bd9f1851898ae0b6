package api

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/coordinator/txn"
	"github.com/odradek-mq/odradek/internal/reject"
)

type (
	describedTransaction      = kmsg.DescribeTransactionsResponseTransactionState
	describedTransactionTopic = kmsg.DescribeTransactionsResponseTransactionStateTopic
)

func (s *Service) describeTransactions(r *Request, req *kmsg.DescribeTransactionsRequest) *kmsg.DescribeTransactionsResponse {
	resp := kmsg.NewPtrDescribeTransactionsResponse()
	answers, repeats := make(map[string]describedTransaction), 0
	for _, id := range req.TransactionalIDs {
		answer, repeated := answers[id]
		if !repeated {
			answer = s.describeTransaction(r, id)
			answers[id] = answer
		} else if answer.ErrorCode == 0 {
			if repeats++; repeats > maxRepeatedDescriptions {
				answer = undescribedTransaction(id, kerr.InvalidRequest)
			}
		}
		resp.TransactionStates = append(resp.TransactionStates, answer)
	}
	return resp
}

func (s *Service) describeTransaction(r *Request, id string) describedTransaction {
	if err := r.Authorize(id); err != nil {
		return undescribedTransaction(id, err)
	}
	d, err := s.Transactions.Describe(r.Context, id)
	if err != nil {
		return undescribedTransaction(id, err)
	}
	return describedTransaction{
		TransactionalID: id, State: d.State.String(), TimeoutMillis: d.TimeoutMs, StartTimestamp: d.StartMs,
		ProducerID: int64(d.Producer.ID), ProducerEpoch: int16(d.Producer.Epoch), Topics: visibleTopics(r, d.Partitions),
	}
}

func undescribedTransaction(id string, err error) describedTransaction {
	return describedTransaction{TransactionalID: id, ErrorCode: reject.Code(err)}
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
