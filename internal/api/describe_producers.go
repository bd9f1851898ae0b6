package api

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/reject"
	"github.com/odradek-mq/odradek/internal/replica"
)

// maxRepeatedProducers bounds the producers that one reply lists again because
// the request names their partition again. Without it, four bytes of request
// could buy megabytes of reply, a million times over.
const maxRepeatedProducers = 10_000

func (s *Service) describeProducers(r *Request, req *kmsg.DescribeProducersRequest) *kmsg.DescribeProducersResponse {
	lister := producerLister{replicas: s.Replicas, listed: make(map[*replica.Partition]bool)}
	resp := kmsg.NewPtrDescribeProducersResponse()
	for _, t := range req.Topics {
		refusal := s.checkProducersTopic(r, t.Topic)
		code, message := reject.Code(refusal), reject.Message(refusal)
		topic := kmsg.DescribeProducersResponseTopic{Topic: t.Topic}
		for _, index := range t.Partitions {
			answer := kmsg.DescribeProducersResponseTopicPartition{Partition: index, ErrorCode: code}
			if refusal == nil {
				var err error
				answer.ActiveProducers, err = lister.list(t.Topic, index)
				answer.ErrorCode = reject.Code(err)
			} else {
				answer.ErrorMessage = message
			}
			topic.Partitions = append(topic.Partitions, answer)
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}

// checkProducersTopic makes the checks on the topic as a whole. Its messages are
// repeated for every partition, so they are short and quote nothing.
func (s *Service) checkProducersTopic(r *Request, topic string) error {
	switch {
	case controller.CheckTopicName(topic) != nil:
		return reject.With(kerr.InvalidTopicException, "no topic can have this name")
	case r.Authorize(topic) != nil:
		return reject.With(kerr.TopicAuthorizationFailed, "this needs the right to read the topic")
	case s.Member.Image().Topic(topic) == nil:
		return reject.With(kerr.UnknownTopicOrPartition, "the topic does not exist")
	}
	return nil
}

// producerLister lists the producers for one reply.
type producerLister struct {
	replicas *replica.Manager
	listed   map[*replica.Partition]bool
	repeated int
}

type activeProducer = kmsg.DescribeProducersResponseTopicPartitionActiveProducer

func (l *producerLister) list(topic string, index int32) ([]activeProducer, error) {
	partition, err := l.replicas.Partition(topic, index)
	if err != nil {
		return nil, err
	}
	if l.listed[partition] && l.repeated >= maxRepeatedProducers {
		return nil, kerr.InvalidRequest
	}
	infos, err := partition.Producers()
	if err != nil {
		return nil, err
	}
	if l.listed[partition] {
		l.repeated += len(infos)
	}
	l.listed[partition] = true

	producers := make([]activeProducer, len(infos))
	for i, info := range infos {
		producers[i] = activeProducer{
			ProducerID:            int64(info.ID),
			ProducerEpoch:         int32(info.Epoch),
			LastSequence:          info.LastSequence,
			LastTimestamp:         info.LastTimestamp,
			CoordinatorEpoch:      info.CoordinatorEpoch,
			CurrentTxnStartOffset: int64(info.TransactionStart),
		}
	}
	return producers, nil
}
