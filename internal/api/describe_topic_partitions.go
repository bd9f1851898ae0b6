package api

import (
	"iter"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/reject"
)

// describeTopicPartitions returns one page of partitions, in order of topic
// name and index, and a cursor to the next page if there is one.
func (s *Service) describeTopicPartitions(r *Request, req *kmsg.DescribeTopicPartitionsRequest) *kmsg.DescribeTopicPartitionsResponse {
	resp := kmsg.NewPtrDescribeTopicPartitionsResponse()
	if !cursorIsValid(req) {
		for _, topic := range req.Topics {
			resp.Topics = append(resp.Topics, failedDescription(topic.Topic, kerr.InvalidRequest))
		}
		return resp
	}
	var cursor kmsg.DescribeTopicPartitionsRequestCursor
	if req.Cursor != nil {
		cursor = *req.Cursor
	}

	view := s.view(r)
	names, denied := topicsToDescribe(r, view.image, req.Topics, cursor.Topic)
	room := max(1, min(int(req.ResponsePartitionLimit), s.Member.Settings().MaxRequestPartitionLimit))
	for name := range names {
		if room == 0 {
			resp.NextCursor = &kmsg.DescribeTopicPartitionsResponseNextCursor{Topic: name}
			break
		}
		var first int32
		if name == cursor.Topic {
			first = cursor.Partition
		}
		entry, next := describePage(view, name, first, room)
		entry.AuthorizedOperations = r.AuthorizedOperations(auth.Topic.Named(name))
		resp.Topics = append(resp.Topics, entry)
		room -= len(entry.Partitions)
		if resp.NextCursor = next; next != nil {
			break
		}
	}
	resp.Topics = append(resp.Topics, denied...)
	return resp
}

func cursorIsValid(req *kmsg.DescribeTopicPartitionsRequest) bool {
	if req.Cursor == nil {
		return true
	}
	isCursor := func(topic kmsg.DescribeTopicPartitionsRequestTopic) bool { return topic.Topic == req.Cursor.Topic }
	return req.Cursor.Partition >= 0 && (len(req.Topics) == 0 || slices.ContainsFunc(req.Topics, isCursor))
}

// topicsToDescribe returns the names, sorted, at or after from that the caller
// may describe, and a refusal for each other one that it asked for by name.
// Asking for none is asking for all.
func topicsToDescribe(r *Request, image *metadata.Image, asked []kmsg.DescribeTopicPartitionsRequestTopic, from string) (
	names iter.Seq[string], denied []kmsg.DescribeTopicPartitionsResponseTopic,
) {
	if len(asked) == 0 {
		return func(yield func(string) bool) {
			for topic := range image.TopicsFrom(from) {
				if r.Allowed(auth.Describe, auth.Topic.Named(topic.Name)) && !yield(topic.Name) {
					return
				}
			}
		}, nil
	}
	var allowed []string
	asked, _ = firstOfEach(asked, func(topic kmsg.DescribeTopicPartitionsRequestTopic) string { return topic.Topic })
	for _, topic := range asked {
		if topic.Topic < from {
			continue
		}
		if err := r.Authorize(topic.Topic); err != nil {
			denied = append(denied, failedDescription(topic.Topic, err))
		} else {
			allowed = append(allowed, topic.Topic)
		}
	}
	slices.Sort(allowed)
	return slices.Values(allowed), denied
}

// describePage describes at most limit partitions of a topic, from first on.
// The cursor is nil if they reach the topic's end.
func describePage(view *clusterView, name string, first int32, limit int) (
	kmsg.DescribeTopicPartitionsResponseTopic, *kmsg.DescribeTopicPartitionsResponseNextCursor,
) {
	entry := kmsg.NewDescribeTopicPartitionsResponseTopic()
	entry.Topic, entry.IsInternal = &name, metadata.IsInternal(name)
	topic := view.image.Topic(name)
	if topic == nil {
		entry.ErrorCode = reject.Code(missingTopic(name))
		return entry, nil
	}
	entry.TopicID = topic.ID
	for index, partition := range topic.PartitionsFrom(first) {
		if len(entry.Partitions) == limit {
			return entry, &kmsg.DescribeTopicPartitionsResponseNextCursor{Topic: name, Partition: index}
		}
		nodes := view.nodes(partition)
		entry.Partitions = append(entry.Partitions, kmsg.DescribeTopicPartitionsResponseTopicPartition{
			Partition: index, LeaderID: nodes.leader, LeaderEpoch: int32(partition.LeaderEpoch),
			Replicas: nodes.replicas, ISR: nodes.isr, OfflineReplicas: nodes.offline,
			EligibleLeaderReplicas: view.numbers(partition.ELR), LastKnownELR: view.candidates(partition.LastELR),
		})
	}
	return entry, nil
}

func failedDescription(name string, err error) kmsg.DescribeTopicPartitionsResponseTopic {
	entry := kmsg.NewDescribeTopicPartitionsResponseTopic()
	entry.Topic, entry.ErrorCode = &name, reject.Code(err)
	return entry
}
