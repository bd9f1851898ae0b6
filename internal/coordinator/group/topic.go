package group

import (
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/metadata"
)

// Topic is where groups and their offsets are kept.
const Topic = metadata.OffsetsTopic

// NewTopic returns the request that creates Topic. It has no more replicas than
// the cluster has brokers, where Kafka would refuse every group until it has enough.
func NewTopic(image *metadata.Image, settings *config.Groups) kmsg.CreateTopicsRequestTopic {
	var replicas int16
	for range image.Brokers() {
		if replicas < settings.TopicReplicationFactor {
			replicas++
		}
	}
	return kmsg.CreateTopicsRequestTopic{
		Topic: Topic, NumPartitions: settings.TopicPartitions, ReplicationFactor: replicas,
		Configs: []kmsg.CreateTopicsRequestTopicConfig{
			{Name: "cleanup.policy", Value: new("compact")},
			{Name: "compression.type", Value: new("producer")},
			{Name: "segment.bytes", Value: new(strconv.FormatInt(settings.TopicSegmentBytes, 10))},
		},
	}
}
