package api

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/reject"
	"github.com/odradek-mq/odradek/internal/replica"
)

// listOffsets lists the refused topics last, as Kafka does.
func (s *Service) listOffsets(r *Request, req *kmsg.ListOffsetsRequest) *kmsg.ListOffsetsResponse {
	var (
		asked  mentions[kmsg.ListOffsetsRequestTopicPartition]
		denied []kmsg.ListOffsetsResponseTopic
	)
	for _, t := range req.Topics {
		if err := r.Authorize(t.Topic); err != nil {
			denied = append(denied, failedListOffsets(t, err))
			continue
		}
		for _, p := range t.Partitions {
			asked.add(t.Topic, p.Partition, p)
		}
	}

	resp := kmsg.NewPtrListOffsetsResponse()
	if len(denied) < len(req.Topics) && req.IsolationLevel != readUncommitted && req.IsolationLevel != readCommitted {
		for _, t := range req.Topics {
			resp.Topics = append(resp.Topics, failedListOffsets(t, kerr.UnknownServerError))
		}
		return resp
	}
	for _, t := range asked.topics {
		topic := kmsg.ListOffsetsResponseTopic{Topic: t.name}
		for _, p := range t.partitions {
			var answer kmsg.ListOffsetsResponseTopicPartition
			switch {
			case p.repeated:
				answer = failedListOffset(p.index, kerr.InvalidRequest)
			case !knowsTimestamp(r.Version, p.last.Timestamp):
				answer = failedListOffset(p.index, kerr.UnsupportedVersion)
			default:
				answer = s.listOffset(req, t.name, p.last)
			}
			topic.Partitions = append(topic.Partitions, answer)
		}
		resp.Topics = append(resp.Topics, topic)
	}
	resp.Topics = append(resp.Topics, denied...)
	return resp
}

// knowsTimestamp reports whether timestamp is a time, or one of the negative
// values that have a meaning at the given version.
func knowsTimestamp(version int16, timestamp int64) bool {
	switch timestamp {
	case replica.Latest, replica.Earliest:
		return true
	case replica.MaxTimestamp:
		return version >= 7
	case replica.EarliestLocal:
		return version >= 8
	case replica.LatestTiered:
		return version >= 9
	case replica.EarliestPendingUpload:
		return version >= 11
	default:
		return timestamp >= 0
	}
}

func (s *Service) listOffset(
	req *kmsg.ListOffsetsRequest, topic string, asked kmsg.ListOffsetsRequestTopicPartition,
) kmsg.ListOffsetsResponseTopicPartition {
	partition, err := s.Replicas.Partition(topic, asked.Partition)
	if err != nil {
		return failedListOffset(asked.Partition, err)
	}
	query := replica.OffsetQuery{
		Timestamp:    asked.Timestamp,
		CurrentEpoch: ids.LeaderEpoch(asked.CurrentLeaderEpoch),
		// Whoever is not a consumer is a follower or a debugging tool.
		Uncommitted:   ids.NodeID(req.ReplicaID) != ids.NoNode,
		ReadCommitted: req.IsolationLevel == readCommitted,
		AnyReplica:    req.ReplicaID == debuggingReplica,
	}

	answer := kmsg.ListOffsetsResponseTopicPartition{Partition: asked.Partition}
	if req.Version == 0 {
		answer.OldStyleOffsets, err = oldStyleOffsets(partition, query, int(asked.MaxNumOffsets))
	} else {
		var found replica.FoundOffset
		found, err = partition.ListOffset(query)
		answer.Offset, answer.Timestamp, answer.LeaderEpoch = int64(found.Offset), found.Timestamp, int32(found.Epoch)
	}
	switch {
	case errors.Is(err, kerr.OffsetNotAvailable) && req.Version < 5:
		return failedListOffset(asked.Partition, kerr.LeaderNotAvailable)
	case err != nil:
		return failedListOffset(asked.Partition, err)
	}
	return answer
}

// oldStyleOffsets answers version 0, which asks for up to limit offsets, newest
// first, from each of which a consumer misses nothing since the timestamp. Kafka
// gave the starts of segments; these are the exact place and the log's start.
func oldStyleOffsets(partition *replica.Partition, query replica.OffsetQuery, limit int) ([]int64, error) {
	first, err := partition.ListOffset(query)
	if err == nil && first.Offset == ids.NoOffset {
		query.Timestamp = replica.Latest // No record is that new.
		first, err = partition.ListOffset(query)
	}
	if err != nil {
		return nil, err
	}
	query.Timestamp = replica.Earliest
	start, err := partition.ListOffset(query)
	if err != nil {
		return nil, err
	}
	offsets := []int64{int64(first.Offset)}
	if start.Offset < first.Offset {
		offsets = append(offsets, int64(start.Offset))
	}
	return offsets[:min(len(offsets), max(limit, 0))], nil
}

func failedListOffset(index int32, err error) kmsg.ListOffsetsResponseTopicPartition {
	answer := kmsg.NewListOffsetsResponseTopicPartition()
	answer.Partition, answer.ErrorCode = index, reject.Code(err)
	return answer
}

// failedListOffsets fails every partition, as often as it is named.
func failedListOffsets(asked kmsg.ListOffsetsRequestTopic, err error) kmsg.ListOffsetsResponseTopic {
	topic := kmsg.ListOffsetsResponseTopic{Topic: asked.Topic}
	for _, p := range asked.Partitions {
		topic.Partitions = append(topic.Partitions, failedListOffset(p.Partition, err))
	}
	return topic
}
