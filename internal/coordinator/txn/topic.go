package txn

import (
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/metadata"
)

// NewTopic returns the request that creates the topic of transactional ids.
func NewTopic(image *metadata.Image, settings *config.Transactions) kmsg.CreateTopicsRequestTopic {
	configs := map[string]string{
		"cleanup.policy":                 "compact",
		"compression.type":               "uncompressed",
		"segment.bytes":                  strconv.FormatInt(settings.TopicSegmentBytes, 10),
		"unclean.leader.election.enable": "false",
	}
	// Kafka's default of 2 would stop all transactions when one of two brokers is away.
	// The cluster's minimum follows the replicas as they grow.
	if settings.TopicMinISR > 0 {
		configs[config.MinISR] = strconv.Itoa(settings.TopicMinISR)
	}
	return controller.InternalTopic(image, metadata.TransactionsTopic, settings.TopicPartitions, settings.TopicReplicationFactor, configs)
}
