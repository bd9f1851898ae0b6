package metadata

import (
	"github.com/odradek-mq/odradek/internal/ids"
)

// Record is one fact in the metadata log. Each states the whole new value of
// the thing that it names, so the same types serve for entries and snapshots.
// An image keeps the slices and maps of the records that it applies.
type Record interface {
	kind() kind
	encode(e *encoder)
	apply(e *edit) error
}

// ClusterRecord founds the cluster.
type ClusterRecord struct {
	ID      string
	Founder ids.RaftID
}

// FeatureRecord sets the level of a feature.
type FeatureRecord struct {
	Name  string
	Level int16
}

// LevelsLostRecord sets Image.LevelsLost.
type LevelsLostRecord struct {
	Total int64
}

// BrokerRecord registers a broker, replacing its earlier registration.
type BrokerRecord struct {
	Broker Broker
}

// BrokerConfigsRecord replaces the dynamic settings of one broker, or with
// ids.NoNode those for all brokers.
type BrokerConfigsRecord struct {
	Node    ids.NodeID
	Configs map[string]string
}

// TopicRecord creates a topic. Its partitions follow in the same entry.
type TopicRecord struct {
	ID   ids.TopicID
	Name string
}

// TopicConfigsRecord replaces a topic's settings.
type TopicConfigsRecord struct {
	Topic   ids.TopicID
	Configs map[string]string
}

// PartitionRecord replaces a partition, or adds the topic's next one.
type PartitionRecord struct {
	Topic     ids.TopicID
	Index     int32
	Partition Partition
}

// RemoveTopicRecord deletes a topic with its partitions and settings.
type RemoveTopicRecord struct {
	ID ids.TopicID
}

// ProducerIDsRecord marks every producer id below Next as given out.
type ProducerIDsRecord struct {
	Next ids.ProducerID
}

// GroupConfigsRecord replaces a group's settings. The group need not exist.
type GroupConfigsRecord struct {
	Group   string
	Configs map[string]string
}

// RemoveBrokerRecord unregisters a broker.
type RemoveBrokerRecord struct {
	Node ids.NodeID
}

// BrokerEpochsRecord marks every broker epoch up to Last as given out. A
// BrokerRecord does so too; a snapshot needs this for the brokers that are gone.
type BrokerEpochsRecord struct {
	Last ids.BrokerEpoch
}

// MemberRecord adds a member, or replaces the one with its node id.
type MemberRecord struct {
	Member Member
}

// RemoveMemberRecord removes a member.
type RemoveMemberRecord struct {
	Node ids.NodeID
}

// kind is a record's type as stored. The numbers are part of the format.
type kind uint8

const (
	clusterKind kind = iota + 1
	featureKind
	brokerKind
	brokerConfigsKind
	topicKind
	topicConfigsKind
	partitionKind
	removeTopicKind
	producerIDsKind
	groupConfigsKind
	removeBrokerKind
	brokerEpochsKind
	memberKind
	removeMemberKind
	levelsLostKind
	aclKind
	scramKind
	quotaKind
	scramSecretKind
)

func (ClusterRecord) kind() kind       { return clusterKind }
func (FeatureRecord) kind() kind       { return featureKind }
func (BrokerRecord) kind() kind        { return brokerKind }
func (BrokerConfigsRecord) kind() kind { return brokerConfigsKind }
func (TopicRecord) kind() kind         { return topicKind }
func (TopicConfigsRecord) kind() kind  { return topicConfigsKind }
func (PartitionRecord) kind() kind     { return partitionKind }
func (RemoveTopicRecord) kind() kind   { return removeTopicKind }
func (ProducerIDsRecord) kind() kind   { return producerIDsKind }
func (GroupConfigsRecord) kind() kind  { return groupConfigsKind }
func (RemoveBrokerRecord) kind() kind  { return removeBrokerKind }
func (BrokerEpochsRecord) kind() kind  { return brokerEpochsKind }
func (MemberRecord) kind() kind        { return memberKind }
func (RemoveMemberRecord) kind() kind  { return removeMemberKind }
func (LevelsLostRecord) kind() kind    { return levelsLostKind }
