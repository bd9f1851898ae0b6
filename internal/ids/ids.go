// Package ids gives each kind of number and identifier in the broker a type of
// its own, so that mixing two of them up does not compile. It holds no state.
package ids

import "strconv"

// Offset is a record's place in its partition.
type Offset int64

// LeaderEpoch counts the changes of a partition's leadership.
type LeaderEpoch int32

// PartitionEpoch counts every change to a partition's metadata.
type PartitionEpoch int32

// NodeID names a node: Kafka's node.id.
type NodeID int32

// BrokerEpoch tells one registration of a node from the next.
type BrokerEpoch int64

// RaftID names a member of the metadata quorum. It is random and is made with the
// metadata directory, so a node that was wiped has another. Zero means none.
type RaftID uint64

// ProducerID names an idempotent or transactional producer.
type ProducerID int64

// ProducerEpoch fences the earlier holders of a ProducerID.
type ProducerEpoch int16

// Producer is one incarnation of a producer.
type Producer struct {
	ID    ProducerID
	Epoch ProducerEpoch
}

// NoProducer is what a client presents that has been given no identity.
var NoProducer = Producer{ID: NoProducerID, Epoch: NoProducerEpoch}

// Kafka's protocol spells an absent value -1, where Go's zero is a real one.
const (
	NoOffset        Offset        = -1
	NoLeaderEpoch   LeaderEpoch   = -1
	NoNode          NodeID        = -1
	NoProducerID    ProducerID    = -1
	NoProducerEpoch ProducerEpoch = -1
	NoTimestamp     int64         = -1
)

// Partition identifies a partition for all time: a topic that is deleted and
// created again keeps its name but not its id.
type Partition struct {
	Topic   string
	TopicID TopicID
	Index   int32
}

// String returns the name of the partition's directory, such as "orders-3".
func (p Partition) String() string {
	return p.Topic + "-" + strconv.Itoa(int(p.Index))
}
