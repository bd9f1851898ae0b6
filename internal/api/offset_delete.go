package api

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/coordinator/group/offsets"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/reject"
)

func (s *Service) offsetDelete(r *Request, req *kmsg.OffsetDeleteRequest) *kmsg.OffsetDeleteResponse {
	if err := r.Authorize(req.Group); err != nil {
		return &kmsg.OffsetDeleteResponse{ErrorCode: reject.Code(err)}
	}
	resp, image := kmsg.NewPtrOffsetDeleteResponse(), s.Member.Image()
	var partitions []offsets.Partition
	for _, asked := range req.Topics {
		topic, refusal := readableTopic(r, image, asked.Topic, ids.TopicID{}, false)
		if refusal == nil && len(asked.Partitions) == 0 {
			continue // as Kafka does
		}
		results := make([]kmsg.OffsetDeleteResponseTopicPartition, len(asked.Partitions))
		for i, p := range asked.Partitions {
			results[i].Partition = p.Partition
			if results[i].ErrorCode = partitionCode(topic, p.Partition, refusal); results[i].ErrorCode == 0 {
				partitions = append(partitions, offsets.Partition{Topic: topic.Name, Index: p.Partition})
			}
		}
		resp.Topics = append(resp.Topics, kmsg.OffsetDeleteResponseTopic{Topic: asked.Topic, Partitions: results})
	}

	// The group is asked even about no partition, since its errors come first.
	refusals, err := s.Groups.DeleteOffsets(req.Group, partitions).Wait(r.Context)
	for i, p := range partitions {
		s.audit(r, auth.Group.Named(req.Group).String(), cmp.Or(err, refusals.Of(i)), "topic", p.Topic, "partition", p.Index)
	}
	if err != nil {
		return &kmsg.OffsetDeleteResponse{ErrorCode: reject.Code(err)}
	}
	next := 0 // in partitions
	for _, topic := range resp.Topics {
		for i := range topic.Partitions {
			if result := &topic.Partitions[i]; result.ErrorCode == 0 {
				result.ErrorCode = reject.Code(refusals.Of(next))
				next++
			}
		}
	}
	return resp
}
