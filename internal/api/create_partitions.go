package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/reject"
)

func (s *Service) createPartitions(r *Request, req *kmsg.CreatePartitionsRequest) *kmsg.CreatePartitionsResponse {
	resp := kmsg.NewPtrCreatePartitionsResponse()
	answer := func(name string, err error) {
		resp.Topics = append(resp.Topics, kmsg.CreatePartitionsResponseTopic{
			Topic: name, ErrorCode: reject.Code(err), ErrorMessage: reject.Message(err),
		})
	}

	var admitted []kmsg.CreatePartitionsRequestTopic
	topics, mentions := firstOfEach(req.Topics, func(topic kmsg.CreatePartitionsRequestTopic) string { return topic.Topic })
	for _, topic := range topics {
		if mentions[topic.Topic] > 1 {
			answer(topic.Topic, errRepeatedTopic())
		} else if err := r.Authorize(topic.Topic); err != nil {
			answer(topic.Topic, err)
		} else {
			admitted = append(admitted, topic)
		}
	}

	ctx, cancel := controllerContext(r, req.TimeoutMillis)
	defer cancel()
	errs, err := s.createPartitionsWithinQuota(ctx, r, admitted, req.ValidateOnly)
	if !req.ValidateOnly {
		for i, topic := range admitted {
			s.auditTopic(r, topic.Topic, outcomeAt(errs, i, err), "partitions", topic.Count)
		}
	}
	if err != nil {
		resp.Topics = nil
		for _, topic := range req.Topics {
			answer(topic.Topic, err)
		}
		return resp
	}
	for i, err := range errs {
		answer(admitted[i].Topic, err)
	}
	return resp
}
