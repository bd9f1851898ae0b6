package offsets

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/coordinator/group/kind"
	"github.com/odradek-mq/odradek/internal/ids"
)

// Query asks for the offsets of some partitions of one topic.
type Query = kmsg.OffsetFetchRequestGroupTopic

// TopicOffsets answers a Query.
type TopicOffsets = kmsg.OffsetFetchResponseGroupTopic

type partitionOffset = kmsg.OffsetFetchResponseGroupTopicPartition

// Fetch answers each query, which has a topic's name and may have its id.
func (s *Store) Fetch(groupID string, queries []Query) []TopicOffsets {
	g, noMetadata := s.group(groupID), new("")
	answers := make([]TopicOffsets, len(queries))
	for i, q := range queries {
		answers[i] = Blank(q, 0)
		t := g.topic(q.Topic)
		if t == nil || s.gone(t.id) || q.TopicID != (ids.TopicID{}) && q.TopicID != t.id {
			continue
		}
		for j, partition := range q.Partitions {
			if at, ok := t.search(partition); ok {
				answers[i].Partitions[j] = t.entries[at].state(noMetadata)
			}
		}
	}
	return answers
}

// FetchAll returns all of a group's offsets, in order of topic and partition.
func (s *Store) FetchAll(groupID string) []TopicOffsets {
	g, noMetadata := s.group(groupID), new("")
	if g == nil {
		return nil
	}
	answers := make([]TopicOffsets, 0, len(g.topics))
	for _, t := range g.topics {
		if s.gone(t.id) {
			continue
		}
		partitions := make([]partitionOffset, len(t.entries))
		for i, e := range t.entries {
			partitions[i] = e.state(noMetadata)
		}
		answers = append(answers, TopicOffsets{Topic: t.name, TopicID: t.id, Partitions: partitions})
	}
	return answers
}

// HideUnstable replaces, in what Fetch or FetchAll returned, the offsets that an open
// transaction may change. As in Kafka, it adds no partition that has only a staged one.
func (s *Store) HideUnstable(groupID string, answers []TopicOffsets) {
	for _, answer := range answers {
		t := s.staging.topic(groupID, answer.Topic)
		if t == nil || s.gone(t.id) {
			continue
		}
		noMetadata := new("")
		for i, p := range answer.Partitions {
			if t.has(p.Partition) {
				answer.Partitions[i] = noOffset(p.Partition, kerr.UnstableOffsetCommit.Code, noMetadata)
			}
		}
	}
}

// Probe returns a record that changes nothing and is in Kafka's format: the
// tombstone of an offset that no topic can have.
func Probe(groupID string) coordinator.Record { return kind.Tombstone(keyOf(groupID, "", 0)) }

// Blank answers q with no offset, and that error code, for each partition.
func Blank(q Query, code int16) TopicOffsets {
	partitions, noMetadata := make([]partitionOffset, len(q.Partitions)), new("")
	for i, partition := range q.Partitions {
		partitions[i] = noOffset(partition, code, noMetadata)
	}
	return TopicOffsets{Topic: q.Topic, TopicID: q.TopicID, Partitions: partitions}
}

func noOffset(partition int32, code int16, noMetadata *string) partitionOffset {
	return partitionOffset{
		Partition: partition, Offset: int64(ids.NoOffset), LeaderEpoch: int32(ids.NoLeaderEpoch), Metadata: noMetadata, ErrorCode: code,
	}
}

func (e entry) state(noMetadata *string) partitionOffset {
	state := partitionOffset{Partition: e.partition, Offset: int64(e.offset), LeaderEpoch: int32(e.leaderEpoch), Metadata: noMetadata}
	if e.extra != nil {
		state.Metadata = &e.extra.metadata
	}
	return state
}
