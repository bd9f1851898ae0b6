package controller

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/metadata"
)

// InternalTopic returns the request that creates a coordinator's topic. It has no more
// replicas than there are brokers to take them, where Kafka would refuse the coordinator's
// clients until there are enough. GrowInternalTopics adds the rest.
func InternalTopic(image *metadata.Image, name string, partitions int32, replicas int16, configs map[string]string) kmsg.CreateTopicsRequestTopic {
	topic := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: partitions, ReplicationFactor: int16(newPlacer(image).upTo(int(replicas)))}
	for _, key := range slices.Sorted(maps.Keys(configs)) {
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: key, Value: new(configs[key])})
	}
	return topic
}

// GrowInternalTopics starts moves that give the coordinators' topics the replicas
// that the brokers' settings call for, as far as there are live brokers that are not
// cordoned. It never takes a replica away, and leaves alone a partition that is being moved.
func GrowInternalTopics(image *metadata.Image, settings *config.Live) []metadata.Record {
	var offsets, transactions int32
	for broker := range image.Brokers() {
		offsets, transactions = max(offsets, broker.OffsetsReplicas), max(transactions, broker.TransactionsReplicas)
	}
	d := newDecision(image, settings)
	d.grow(metadata.OffsetsTopic, int(offsets))
	d.grow(metadata.TransactionsTopic, int(transactions))
	return d.records
}

func (d *decision) grow(name string, replicas int) {
	topic := d.image.Topic(name)
	if topic == nil {
		return
	}
	placer := newPlacer(d.image)
	replicas = min(replicas, len(placer.active))
	d.reviseTopic(topic, func(p *draft) {
		if p.Move != nil || len(p.Replicas) >= replicas {
			return
		}
		nodes := nodesOf(p.Replicas)
		spares := appendRotated(nil, without(placer.active, among(nodes)), int(p.index))
		// Turning the target spreads the preferred leaders, and so the coordinators.
		p.moveTo(appendRotated(nil, sorted(placer.fill(nodes, spares, replicas)), int(p.index)))
	})
}
