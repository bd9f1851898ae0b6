package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/reject"
	"github.com/odradek-mq/odradek/internal/replica"
)

func (s *Service) offsetForLeaderEpoch(r *Request, req *kmsg.OffsetForLeaderEpochRequest) *kmsg.OffsetForLeaderEpochResponse {
	// Followers ask too, and have no rights to single topics.
	isNode := r.Allowed(auth.ClusterAction, auth.TheCluster())

	var catchUp catchUp
	resp := kmsg.NewPtrOffsetForLeaderEpochResponse()
	var refused []kmsg.OffsetForLeaderEpochResponseTopic // Kafka lists them last
	for _, t := range req.Topics {
		var denied error
		if !isNode {
			denied = r.Authorize(t.Topic)
		}
		topic := kmsg.OffsetForLeaderEpochResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			answer := kmsg.NewOffsetForLeaderEpochResponseTopicPartition()
			answer.Partition = p.Partition
			if denied != nil {
				answer.ErrorCode = reject.Code(denied)
			} else if end, err := s.endOfEpoch(r.Context, t.Topic, p, &catchUp); err != nil {
				answer.ErrorCode = reject.Code(err)
			} else {
				answer.LeaderEpoch, answer.EndOffset = int32(end.Epoch), int64(end.End)
			}
			topic.Partitions = append(topic.Partitions, answer)
		}
		if denied != nil {
			refused = append(refused, topic)
		} else {
			resp.Topics = append(resp.Topics, topic)
		}
	}
	resp.Topics = append(resp.Topics, refused...)
	return resp
}

func (s *Service) endOfEpoch(ctx context.Context, topic string, asked kmsg.OffsetForLeaderEpochRequestTopicPartition, catchUp *catchUp) (replica.EpochEnd, error) {
	partition, err := s.Replicas.Partition(topic, asked.Partition)
	if err != nil {
		return replica.EpochEnd{}, err
	}
	current, epoch := ids.LeaderEpoch(asked.CurrentLeaderEpoch), ids.LeaderEpoch(asked.LeaderEpoch)
	end, err := partition.EndOfEpoch(current, epoch)
	switch {
	case err != nil || !partition.MayBeDeposed() || !partition.Beyond(ids.NoOffset, epoch):
		return end, err
	case !catchUp.succeeds(ctx, s.Member):
		return end, kerr.NotLeaderForPartition
	}
	return partition.EndOfEpoch(current, epoch)
}
