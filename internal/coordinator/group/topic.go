package group

import (
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/metadata"
)

// Topic is where groups and their offsets are kept.
const Topic = metadata.OffsetsTopic

// NewTopic returns the request that creates Topic.
func NewTopic(image *metadata.Image, settings *config.Groups) kmsg.CreateTopicsRequestTopic {
	return controller.InternalTopic(image, Topic, settings.TopicPartitions, settings.TopicReplicationFactor, map[string]string{
		"cleanup.policy":   "compact",
		"compression.type": "producer",
		"segment.bytes":    strconv.FormatInt(settings.TopicSegmentBytes, 10),
	})
}
