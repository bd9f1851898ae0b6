// Package metadata defines the records of the cluster's metadata log, their
// encoding, and the Image that they add up to.
//
// It only computes: it has no disk, no clock and no goroutine, and nothing that
// it produces depends on map order, so every node derives the same Image from
// the same records. An Image and everything reachable from it, slices and maps
// included, is immutable and may be read from any goroutine.
package metadata

import (
	"iter"
	"strings"

	"github.com/odradek-mq/odradek/internal/ids"
)

// Image is the cluster's metadata at one point in the log. The zero Image is
// that of a cluster which has not been founded.
type Image struct {
	// ClusterID is empty until the cluster is founded, and then never changes.
	ClusterID string
	// Founder tells two clusters apart that were given the same id.
	Founder ids.RaftID
	// NextProducerID is the lowest producer id that was never given to a node.
	NextProducerID ids.ProducerID
	// LastBrokerEpoch is the highest broker epoch that was ever given to a node.
	LastBrokerEpoch ids.BrokerEpoch
	// LevelsLost is by how many levels features were ever lowered, in all.
	LevelsLost int64

	generation    generation
	features      tree[string, int16]
	members       tree[ids.NodeID, *Member]
	brokers       tree[ids.NodeID, *Broker]
	brokerConfigs tree[ids.NodeID, map[string]string] // the cluster's are under ids.NoNode
	groupConfigs  tree[string, map[string]string]
	topics        tree[string, *Topic]
	topicsByID    tree[string, *Topic]
	lookalikes    tree[string, string] // lookalikeKey(name)+name -> name
	acls          aclTable
	scram         scramTable
	quotas        *Quotas
}

// Features yields each feature's name and the level in force, by name.
func (im *Image) Features() iter.Seq2[string, int16] { return im.features.from("") }

// Feature returns the level in force of a feature, which is 0 if it was never set.
func (im *Image) Feature(name string) int16 {
	level, _ := im.features.get(name)
	return level
}

// Member returns a node's place in the quorum, or nil.
func (im *Image) Member(id ids.NodeID) *Member {
	member, _ := im.members.get(id)
	return member
}

// MemberByRaftID returns the member with that Raft id, or nil.
func (im *Image) MemberByRaftID(id ids.RaftID) *Member {
	for member := range im.Members() {
		if member.RaftID == id {
			return member
		}
	}
	return nil
}

// Members yields every member, voter or not, by node id.
func (im *Image) Members() iter.Seq[*Member] { return im.members.valuesFrom(0) }

// NumMembers returns how many members there are.
func (im *Image) NumMembers() int { return im.members.len }

// Broker returns a node's latest registration, or nil.
func (im *Image) Broker(id ids.NodeID) *Broker {
	broker, _ := im.brokers.get(id)
	return broker
}

// Brokers yields every registered broker, fenced or not, by id.
func (im *Image) Brokers() iter.Seq[*Broker] { return im.brokers.valuesFrom(0) }

// BrokerConfigs returns the dynamic settings made for one broker.
func (im *Image) BrokerConfigs(id ids.NodeID) map[string]string {
	configs, _ := im.brokerConfigs.get(id)
	return configs
}

// ClusterConfigs returns the dynamic settings made for all brokers.
func (im *Image) ClusterConfigs() map[string]string { return im.BrokerConfigs(ids.NoNode) }

// GroupConfigs returns the settings made for one group.
func (im *Image) GroupConfigs(group string) map[string]string {
	configs, _ := im.groupConfigs.get(group)
	return configs
}

// ConfiguredGroups yields each group that has settings, and those, by id.
func (im *Image) ConfiguredGroups() iter.Seq2[string, map[string]string] {
	return im.groupConfigs.from("")
}

// NumConfiguredGroups returns how many groups have settings.
func (im *Image) NumConfiguredGroups() int { return im.groupConfigs.len }

// Topic returns the topic of that name, or nil.
func (im *Image) Topic(name string) *Topic {
	topic, _ := im.topics.get(name)
	return topic
}

// TopicByID returns the topic with that id, or nil.
func (im *Image) TopicByID(id ids.TopicID) *Topic {
	topic, _ := im.topicsByID.get(string(id[:]))
	return topic
}

// NumTopics returns how many topics there are.
func (im *Image) NumTopics() int { return im.topics.len }

// Topics yields every topic, by name.
func (im *Image) Topics() iter.Seq[*Topic] { return im.TopicsFrom("") }

// TopicsFrom yields the topics whose names sort at or after name, by name.
func (im *Image) TopicsFrom(name string) iter.Seq[*Topic] { return im.topics.valuesFrom(name) }

// Lookalike returns a topic whose name equals name once '.' and '_' are taken
// for the same character, as they are in metric names. It finds nothing for a
// name that has neither.
func (im *Image) Lookalike(name string) (string, bool) {
	prefix, ok := lookalikeKey(name)
	if !ok {
		return "", false
	}
	for key, other := range im.lookalikes.from(prefix) {
		if strings.HasPrefix(key, prefix) {
			return other, true
		}
		break // lookalikes sort together, so only the first key can be one
	}
	return "", false
}

func lookalikeKey(name string) (string, bool) {
	if !strings.ContainsAny(name, "._") {
		return "", false
	}
	return strings.ReplaceAll(name, ".", "_") + "/", true
}

// Records yields records that rebuild the image from nothing: its snapshot.
func (im *Image) Records() iter.Seq[Record] {
	return func(yield func(Record) bool) {
		// A snapshot is always read whole, so stopping early only mutes it.
		wanted := true
		emit := func(r Record) { wanted = wanted && yield(r) }

		if im.ClusterID != "" {
			emit(ClusterRecord{ID: im.ClusterID, Founder: im.Founder})
		}
		for name, level := range im.Features() {
			emit(FeatureRecord{Name: name, Level: level})
		}
		if im.LevelsLost > 0 {
			emit(LevelsLostRecord{Total: im.LevelsLost})
		}
		emit(ProducerIDsRecord{Next: im.NextProducerID})
		emit(BrokerEpochsRecord{Last: im.LastBrokerEpoch})
		for member := range im.Members() {
			emit(MemberRecord{Member: *member})
		}
		for broker := range im.Brokers() {
			emit(BrokerRecord{Broker: *broker})
		}
		for node, configs := range im.brokerConfigs.from(ids.NoNode) {
			emit(BrokerConfigsRecord{Node: node, Configs: configs})
		}
		for group, configs := range im.ConfiguredGroups() {
			emit(GroupConfigsRecord{Group: group, Configs: configs})
		}
		im.acls.records(emit)
		im.scram.records(emit)
		im.quotas.records(emit)
		for topic := range im.Topics() {
			emit(TopicRecord{ID: topic.ID, Name: topic.Name})
			if len(topic.Configs) > 0 {
				emit(TopicConfigsRecord{Topic: topic.ID, Configs: topic.Configs})
			}
			for index, partition := range topic.Partitions() {
				emit(PartitionRecord{Topic: topic.ID, Index: index, Partition: partition})
			}
		}
	}
}
