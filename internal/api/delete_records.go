package api

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/reject"
	"github.com/odradek-mq/odradek/internal/replica"
)

// deleteRecords moves the start of every leader's log, and only then waits for
// their followers, which is all that the request's time-out bounds.
func (s *Service) deleteRecords(r *Request, req *kmsg.DeleteRecordsRequest) *kmsg.DeleteRecordsResponse {
	var asked mentions[ids.Offset]
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			asked.add(t.Topic, p.Partition, ids.Offset(p.Offset))
		}
	}

	resp := kmsg.NewPtrDeleteRecordsResponse()
	var trims []trim
	for _, t := range asked.topics {
		denied := r.Authorize(t.name)
		answers := make([]kmsg.DeleteRecordsResponseTopicPartition, len(t.partitions))
		for i, p := range t.partitions {
			made, err := trim{}, denied
			if err == nil {
				made, err = s.trimLeader(t.name, p.index, p.last)
				s.auditTopic(r, t.name, err, "partition", p.index, "before", p.last)
			}
			answers[i] = kmsg.DeleteRecordsResponseTopicPartition{
				Partition: p.index, LowWatermark: int64(ids.NoOffset), ErrorCode: reject.Code(err),
			}
			if err == nil {
				made.answer = &answers[i]
				trims = append(trims, made)
			}
		}
		resp.Topics = append(resp.Topics, kmsg.DeleteRecordsResponseTopic{Topic: t.name, Partitions: answers})
	}

	deadline := time.Now().Add(adminTimeout(req.TimeoutMillis))
	for _, t := range trims {
		low, err := t.partition.AwaitStart(r.Context, t.start, deadline)
		t.answer.LowWatermark, t.answer.ErrorCode = int64(low), reject.Code(err)
	}
	return resp
}

// trim is a deletion that the leader has made.
type trim struct {
	partition *replica.Partition
	start     ids.Offset // that the followers have to reach
	answer    *kmsg.DeleteRecordsResponseTopicPartition
}

func (s *Service) trimLeader(topic string, index int32, before ids.Offset) (trim, error) {
	partition, err := s.Replicas.Partition(topic, index)
	switch {
	case metadata.IsInternal(topic) && !errors.Is(err, kerr.UnknownTopicOrPartition):
		return trim{}, kerr.InvalidTopicException
	case err != nil:
		return trim{}, err
	}
	start, err := partition.DeleteRecords(before)
	if before >= 0 { // else it stands for the watermark
		start = min(start, before)
	}
	return trim{partition: partition, start: start}, err
}
