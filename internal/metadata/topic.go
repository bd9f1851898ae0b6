package metadata

import (
	"iter"

	"github.com/odradek-mq/odradek/internal/ids"
)

// Topic is a topic with its partitions, which are numbered from 0 with no gap.
// Two images hold the same *Topic if nothing about it changed between them.
type Topic struct {
	Name string
	ID   ids.TopicID
	// Configs holds the settings that override the broker's defaults.
	Configs map[string]string

	born       generation
	partitions tree[int32, Partition]
}

// Partition says where a partition's copies are and which of them leads.
type Partition struct {
	Replicas       []Replica // the preferred leader is first
	ISR            []ids.NodeID
	Leader         ids.NodeID // or ids.NoNode
	LeaderEpoch    ids.LeaderEpoch
	PartitionEpoch ids.PartitionEpoch
}

// Replica is one copy of a partition.
type Replica struct {
	Node ids.NodeID
	Dir  ids.DirID // zero until the node reports where it put the copy
}

// NumPartitions returns how many partitions the topic has.
func (t *Topic) NumPartitions() int32 { return int32(t.partitions.len) }

// Partition returns the partition with that index.
func (t *Topic) Partition(index int32) (Partition, bool) { return t.partitions.get(index) }

// Partitions yields every partition with its index, in order.
func (t *Topic) Partitions() iter.Seq2[int32, Partition] { return t.PartitionsFrom(0) }

// PartitionsFrom yields the partitions from index on, in order.
func (t *Topic) PartitionsFrom(index int32) iter.Seq2[int32, Partition] {
	return t.partitions.from(index)
}

// Replica returns the copy that a node holds.
func (p Partition) Replica(node ids.NodeID) (Replica, bool) {
	for _, replica := range p.Replicas {
		if replica.Node == node {
			return replica, true
		}
	}
	return Replica{}, false
}

// IsInternal reports whether Kafka reserves a topic name for a coordinator.
func IsInternal(topic string) bool {
	return topic == "__consumer_offsets" || topic == "__transaction_state" || topic == "__share_group_state"
}
