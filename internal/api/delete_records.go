package api

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/reject"
)

// deleteRecords has no use for the request's time-out, which bounds only the
// wait for followers.
func (s *Service) deleteRecords(r *Request, req *kmsg.DeleteRecordsRequest) *kmsg.DeleteRecordsResponse {
	var asked mentions[ids.Offset]
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			asked.add(t.Topic, p.Partition, ids.Offset(p.Offset))
		}
	}

	resp := kmsg.NewPtrDeleteRecordsResponse()
	for _, t := range asked.topics {
		denied := r.Authorize(t.name)
		topic := kmsg.DeleteRecordsResponseTopic{Topic: t.name}
		for _, p := range t.partitions {
			start, err := ids.NoOffset, denied
			if err == nil {
				start, err = s.deleteRecordsBefore(t.name, p.index, p.last)
			}
			topic.Partitions = append(topic.Partitions, kmsg.DeleteRecordsResponseTopicPartition{
				Partition:    p.index,
				LowWatermark: int64(start),
				ErrorCode:    reject.Code(err),
			})
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}

// deleteRecordsBefore returns the log's new start, or ids.NoOffset and an error.
func (s *Service) deleteRecordsBefore(topic string, index int32, offset ids.Offset) (ids.Offset, error) {
	partition, err := s.Replicas.Partition(topic, index)
	switch {
	case metadata.IsInternal(topic) && !errors.Is(err, kerr.UnknownTopicOrPartition):
		return ids.NoOffset, kerr.InvalidTopicException
	case err != nil:
		return ids.NoOffset, err
	}
	return partition.DeleteRecords(offset)
}
