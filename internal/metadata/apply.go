package metadata

import (
	"fmt"

	"github.com/odradek-mq/odradek/internal/ids"
)

// Apply returns the change that records make, leaving im as it is. It fails if
// a record does not fit the image, which a sound log never causes.
func (im *Image) Apply(records ...Record) (Change, error) {
	e := im.edit()
	for _, record := range records {
		if err := record.apply(e); err != nil {
			return Change{}, err
		}
	}
	return e.Change, nil
}

// edit is a change in the making: After is not shared yet.
type edit struct {
	Change
	generation generation
}

func (im *Image) edit() *edit {
	next := *im
	next.generation++
	return &edit{Change: Change{Before: im, After: &next}, generation: next.generation}
}

// topic returns a topic that this edit may change.
func (e *edit) topic(id ids.TopicID) (*Topic, error) {
	topic := e.After.TopicByID(id)
	if topic == nil {
		return nil, fmt.Errorf("a metadata record names topic %v, which does not exist", id)
	}
	if topic.born != e.generation {
		topic = new(*topic)
		e.adopt(topic)
	}
	return topic, nil
}

func (e *edit) adopt(topic *Topic) {
	topic.born = e.generation
	e.After.topics.set(e.generation, topic.Name, topic)
	e.After.topicsByID.set(e.generation, string(topic.ID[:]), topic)
	e.Topics = append(e.Topics, topic.ID)
}

func (r ClusterRecord) apply(e *edit) error {
	if e.After.ClusterID != "" {
		return fmt.Errorf("a metadata record founds cluster %q inside cluster %q", r.ID, e.After.ClusterID)
	}
	e.After.ClusterID, e.After.Founder = r.ID, r.Founder
	return nil
}

func (r FeatureRecord) checkFormat() error {
	if r.Name == FormatFeature && r.Level > FormatLevel {
		return fmt.Errorf("%w: the cluster is at %s %d, and this build knows up to %d",
			ErrNewerFormat, r.Name, r.Level, FormatLevel)
	}
	return nil
}

func (r FeatureRecord) apply(e *edit) error {
	if err := r.checkFormat(); err != nil {
		return err
	}
	e.After.features.set(e.generation, r.Name, r.Level)
	return nil
}

func (r LevelsLostRecord) apply(e *edit) error {
	e.After.LevelsLost = r.Total
	return nil
}

func (r BrokerRecord) apply(e *edit) error {
	e.After.brokers.set(e.generation, r.Broker.ID, &r.Broker)
	e.After.LastBrokerEpoch = max(e.After.LastBrokerEpoch, r.Broker.Epoch)
	e.Brokers = true
	return nil
}

func (r RemoveBrokerRecord) apply(e *edit) error {
	e.After.brokers.delete(e.generation, r.Node)
	e.Brokers = true
	return nil
}

func (r BrokerEpochsRecord) apply(e *edit) error {
	e.After.LastBrokerEpoch = max(e.After.LastBrokerEpoch, r.Last)
	return nil
}

func (r MemberRecord) apply(e *edit) error {
	e.After.members.set(e.generation, r.Member.Node, &r.Member)
	return nil
}

func (r RemoveMemberRecord) apply(e *edit) error {
	e.After.members.delete(e.generation, r.Node)
	return nil
}

func (r BrokerConfigsRecord) apply(e *edit) error {
	if len(r.Configs) == 0 {
		e.After.brokerConfigs.delete(e.generation, r.Node)
	} else {
		e.After.brokerConfigs.set(e.generation, r.Node, r.Configs)
	}
	e.BrokerConfigs = true
	return nil
}

func (r TopicRecord) apply(e *edit) error {
	if e.After.Topic(r.Name) != nil || e.After.TopicByID(r.ID) != nil {
		return fmt.Errorf("a metadata record creates topic %q (%v), whose name or id is taken", r.Name, r.ID)
	}
	e.adopt(&Topic{Name: r.Name, ID: r.ID})
	if key, ok := lookalikeKey(r.Name); ok {
		e.After.lookalikes.set(e.generation, key+r.Name, r.Name)
	}
	return nil
}

func (r TopicConfigsRecord) apply(e *edit) error {
	topic, err := e.topic(r.Topic)
	if err != nil {
		return err
	}
	topic.Configs = r.Configs
	return nil
}

func (r PartitionRecord) apply(e *edit) error {
	topic, err := e.topic(r.Topic)
	if err != nil {
		return err
	}
	if r.Index < 0 || r.Index > topic.NumPartitions() {
		return fmt.Errorf("a metadata record names partition %d of topic %q, which has %d",
			r.Index, topic.Name, topic.NumPartitions())
	}
	topic.partitions.set(e.generation, r.Index, r.Partition)
	return nil
}

func (r RemoveTopicRecord) apply(e *edit) error {
	topic, err := e.topic(r.ID)
	if err != nil {
		return err
	}
	e.After.topics.delete(e.generation, topic.Name)
	e.After.topicsByID.delete(e.generation, string(r.ID[:]))
	if key, ok := lookalikeKey(topic.Name); ok {
		e.After.lookalikes.delete(e.generation, key+topic.Name)
	}
	return nil
}

func (r ProducerIDsRecord) apply(e *edit) error {
	if r.Next < e.After.NextProducerID {
		return fmt.Errorf("a metadata record takes the next producer id back from %d to %d",
			e.After.NextProducerID, r.Next)
	}
	e.After.NextProducerID = r.Next
	return nil
}

func (r GroupConfigsRecord) apply(e *edit) error {
	if len(r.Configs) == 0 {
		e.After.groupConfigs.delete(e.generation, r.Group)
	} else {
		e.After.groupConfigs.set(e.generation, r.Group, r.Configs)
	}
	return nil
}
