package controller

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/reject"
)

// useDefault, as a count of partitions or replicas, leaves it to the settings.
const useDefault = -1

// NewTopic is a topic as a client asks for it, with the random id it is to have.
type NewTopic struct {
	kmsg.CreateTopicsRequestTopic
	ID ids.TopicID
	// Defaults are those of the broker that was asked. They win over the controller's.
	Defaults config.TopicDefaults
}

func (t NewTopic) defaultPartitions(settings *config.Live) int32 {
	return cmp.Or(t.Defaults.Partitions, settings.NumPartitions)
}

// DefaultTopic returns the request for a topic that has only a name.
func DefaultTopic(name string) kmsg.CreateTopicsRequestTopic {
	return kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: useDefault, ReplicationFactor: useDefault}
}

// CreatedTopic is the outcome for one NewTopic: Err, or else the rest.
type CreatedTopic struct {
	Err               error
	ID                ids.TopicID
	Partitions        int32
	ReplicationFactor int16
	Configs           map[string]string
}

// CreateTopics decides on each topic by itself, and returns the outcomes in
// request order. It refuses a whole request for more than MaxNewPartitions.
//
// A topic whose id exists succeeds again, because a node repeats its request
// when the controller fails before it answers.
func CreateTopics(image *metadata.Image, settings *config.Live, topics []NewTopic) ([]metadata.Record, []CreatedTopic, error) {
	if requestedPartitions(settings, topics) > MaxNewPartitions {
		return nil, nil, errTooManyPartitions()
	}
	outcomes := make([]CreatedTopic, len(topics))
	c := creation{image: image, settings: settings, placer: newPlacer(image), minISR: clusterMinISR(image, settings), created: make(map[string]bool)}
	for i, topic := range topics {
		outcomes[i] = c.create(topic)
	}
	return c.records, outcomes, nil
}

func requestedPartitions(settings *config.Live, topics []NewTopic) (total int64) {
	for _, topic := range topics {
		switch {
		case len(topic.ReplicaAssignment) > 0:
			total += int64(len(topic.ReplicaAssignment))
		case topic.NumPartitions == useDefault:
			total += int64(topic.defaultPartitions(settings))
		case topic.NumPartitions > 0:
			total += int64(topic.NumPartitions)
		}
	}
	return total
}

// creation is one CreateTopics decision in progress.
type creation struct {
	image    *metadata.Image
	settings *config.Live
	placer   placer
	minISR   minISR

	created map[string]bool
	records []metadata.Record
}

// create checks in Kafka's order, which picks the error when several apply.
func (c *creation) create(topic NewTopic) CreatedTopic {
	if made := c.image.TopicByID(topic.ID); made != nil {
		return CreatedTopic{
			ID:                made.ID,
			Partitions:        made.NumPartitions(),
			ReplicationFactor: int16(replicationFactor(made)),
			Configs:           made.Configs,
		}
	}
	if err := c.checkName(topic.Topic); err != nil {
		return CreatedTopic{Err: err}
	}
	configs, err := c.configs(topic)
	if err != nil {
		return CreatedTopic{Err: err}
	}
	place := c.spread
	if len(topic.ReplicaAssignment) > 0 {
		place = c.assign
	}
	partitions, err := place(topic)
	if err != nil {
		return CreatedTopic{Err: err}
	}

	c.created[topic.Topic] = true
	c.records = append(c.records, metadata.TopicRecord{ID: topic.ID, Name: topic.Topic})
	if len(configs) > 0 {
		c.records = append(c.records, metadata.TopicConfigsRecord{Topic: topic.ID, Configs: configs})
	}
	c.records = appendPartitions(c.records, topic.ID, 0, partitions, c.minISR.overriddenBy(configs))
	return CreatedTopic{
		ID:                topic.ID,
		Partitions:        int32(len(partitions)),
		ReplicationFactor: int16(len(partitions[0].Replicas)),
		Configs:           configs,
	}
}

func (c *creation) checkName(name string) error {
	if err := CheckUnreserved(name); err != nil {
		return err
	}
	if c.image.Topic(name) != nil || c.created[name] {
		return reject.With(kerr.TopicAlreadyExists, "topic %q already exists", name)
	}
	if other, ok := c.image.Lookalike(name); ok {
		return reject.With(kerr.InvalidTopicException,
			"topic %q collides with topic %q, because metric names do not tell '.' from '_'", name, other)
	}
	return CheckTopicName(name)
}

func (c *creation) configs(topic NewTopic) (map[string]string, error) {
	if len(topic.Configs) == 0 {
		return nil, nil
	}
	configs := make(map[string]string)
	for _, entry := range topic.Configs {
		if entry.Value == nil {
			return nil, reject.With(kerr.InvalidConfig, "topic setting %q is null; give it a value or leave it out", entry.Name)
		}
		configs[entry.Name] = *entry.Value
	}
	return configs, c.settings.CheckTopic(configs)
}

func (c *creation) spread(topic NewTopic) ([]metadata.Partition, error) {
	replicas, count := int(topic.ReplicationFactor), topic.NumPartitions
	if replicas == useDefault {
		replicas = cmp.Or(int(topic.Defaults.Replicas), int(c.settings.DefaultReplicationFactor), c.placer.upTo(maxDefaultReplicas))
	}
	if count == useDefault {
		count = topic.defaultPartitions(c.settings)
	}
	if replicas <= 0 {
		return nil, reject.With(kerr.InvalidReplicationFactor,
			"the replication factor is %d; use at least 1, or -1 for the default", replicas)
	}
	if count <= 0 {
		return nil, reject.With(kerr.InvalidPartitions,
			"the number of partitions is %d; use at least 1, or -1 for the default", count)
	}
	return c.placer.spread(topic.ID, 0, count, replicas)
}

func (c *creation) assign(topic NewTopic) ([]metadata.Partition, error) {
	if topic.ReplicationFactor != useDefault || topic.NumPartitions != useDefault {
		return nil, reject.With(kerr.InvalidRequest,
			"with a replica assignment, the number of partitions and the replication factor must both be -1")
	}
	count, replicas := len(topic.ReplicaAssignment), len(topic.ReplicaAssignment[0].Replicas)
	partitions := make([]metadata.Partition, count)
	for _, assignment := range topic.ReplicaAssignment {
		index := assignment.Partition
		if index < 0 || int(index) >= count || partitions[index].Replicas != nil {
			return nil, reject.With(kerr.InvalidReplicaAssignment,
				"partition %d is out of place: the assignment must name each of 0 to %d once", index, count-1)
		}
		var err error
		if partitions[index], err = c.placer.assign(index, assignment.Replicas, replicas); err != nil {
			return nil, err
		}
	}
	return partitions, nil
}
