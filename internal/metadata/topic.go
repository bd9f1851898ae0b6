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

	// MinISR is the minimum in force, from 1 to the number of replicas. It is
	// stored so that the leader and the controller cannot disagree on it.
	MinISR int32
	// Lowering says that MinISR is to fall to 1, where one copy has to outlast a power cut.
	// The leader already stores records by that rule, and says when the whole ISR has.
	Lowering bool
	// ELR lists the eligible leader replicas: those that are not in the ISR and
	// yet have every committed record, because nothing is committed below MinISR.
	ELR []ids.NodeID
	// LastELR lists those that were in the ISR or the ELR until they stopped
	// uncleanly, and so may have lost the end of their logs.
	LastELR []Candidate
	// RunnersUp lists the candidates that have lost an election to a longer log. They are
	// candidates again if all better replicas are lost before anything more is committed.
	RunnersUp []ids.NodeID
	// Move is the reassignment in progress, or nil.
	Move *Move
}

// Candidate is a replica that may lead once no eligible one is left.
type Candidate struct {
	Node ids.NodeID
	// Epoch and End say how long its log is. End is ids.NoOffset until the node
	// has reported, which it does while the partition has no leader.
	Epoch ids.LeaderEpoch
	End   ids.Offset
}

// Move is a reassignment. Its lists are sorted, and among the partition's Replicas.
type Move struct {
	// Adding is the target less Original. Removing is all that is not in the
	// target, which includes what a move that this one replaced was adding.
	Adding, Removing []ids.NodeID
	// Original is the replicas from before this move and any that it replaced.
	Original []ids.NodeID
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

// OffsetsTopic holds groups and their committed offsets.
const OffsetsTopic = "__consumer_offsets"

// TransactionsTopic holds the state of each transactional id.
const TransactionsTopic = "__transaction_state"

// IsInternal reports whether Kafka reserves a topic name for a coordinator.
func IsInternal(topic string) bool {
	return topic == OffsetsTopic || topic == TransactionsTopic || topic == "__share_group_state"
}
