package controller

import (
	"encoding/binary"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/reject"
)

const (
	// MaxNewPartitions bounds the partitions that one request may add, and with
	// them the size of an entry.
	MaxNewPartitions = config.MaxNewPartitions

	// maxDefaultReplicas caps a replication factor that nobody chose.
	maxDefaultReplicas = 3
)

func errTooManyPartitions() error {
	return reject.With(kerr.PolicyViolation,
		"one request may add at most %d partitions; spread them over several requests", MaxNewPartitions)
}

// placer makes new partitions on the brokers of an image.
type placer struct {
	active, fenced []ids.NodeID
}

func newPlacer(image *metadata.Image) placer {
	var p placer
	for broker := range image.Brokers() {
		if broker.Fenced {
			p.fenced = append(p.fenced, broker.ID)
		} else {
			p.active = append(p.active, broker.ID)
		}
	}
	return p
}

func (p placer) defaultReplicas() int {
	return min(len(p.active)+len(p.fenced), maxDefaultReplicas)
}

// spread returns count partitions of a topic, from index first on.
//
// Leaders go round the active brokers, from a start that the topic's random id
// picks. Each lap puts the followers one broker further from their leader, so
// that a failed broker's load lands on all of the others. Fenced brokers are
// used only to make up the number.
func (p placer) spread(topic ids.TopicID, first, count int32, replicas int) ([]metadata.Partition, error) {
	n := len(p.active)
	if n == 0 {
		return nil, reject.With(kerr.InvalidReplicationFactor, "no broker is available to hold a new partition")
	}
	if brokers := n + len(p.fenced); replicas > brokers {
		return nil, reject.With(kerr.InvalidReplicationFactor,
			"a replication factor of %d needs as many brokers, and the cluster has %d", replicas, brokers)
	}
	start := int(binary.BigEndian.Uint16(topic[:])) + int(first)
	partitions := make([]metadata.Partition, count)
	nodes := make([]ids.NodeID, 0, replicas)
	for i := range partitions {
		leader, lap := (start+i)%n, (start+i)/n
		nodes = append(nodes[:0], p.active[leader])
		for follower := range min(replicas, n) - 1 {
			nodes = append(nodes, p.active[(leader+1+(lap+follower)%(n-1))%n])
		}
		for spare := range replicas - n {
			nodes = append(nodes, p.fenced[(start+i+spare)%len(p.fenced)])
		}
		partitions[i] = p.partitionOn(nodes)
	}
	return partitions, nil
}

// assign returns a partition on the brokers that a client chose for it.
func (p placer) assign(index int32, brokers []int32, replicas int) (metadata.Partition, error) {
	refuse := func(format string, args ...any) (metadata.Partition, error) {
		return metadata.Partition{}, reject.With(kerr.InvalidReplicaAssignment,
			"the assignment for partition %d "+format, append([]any{index}, args...)...)
	}
	if len(brokers) == 0 {
		return refuse("names no broker")
	}
	var nodes []ids.NodeID
	for _, broker := range brokers {
		node := ids.NodeID(broker)
		if !slices.Contains(p.active, node) && !slices.Contains(p.fenced, node) {
			return refuse("names broker %d, which is not registered", node)
		}
		if slices.Contains(nodes, node) {
			return refuse("names broker %d twice", node)
		}
		nodes = append(nodes, node)
	}
	if len(nodes) != replicas {
		return refuse("has %d replicas where the topic's other partitions have %d", len(nodes), replicas)
	}
	partition := p.partitionOn(nodes)
	if partition.Leader == ids.NoNode {
		return refuse("names only fenced brokers")
	}
	return partition, nil
}

// partitionOn returns an empty partition, so every active replica is in sync.
func (p placer) partitionOn(nodes []ids.NodeID) metadata.Partition {
	partition := metadata.Partition{Replicas: make([]metadata.Replica, len(nodes)), Leader: ids.NoNode}
	for i, node := range nodes {
		partition.Replicas[i].Node = node
		if slices.Contains(p.active, node) {
			partition.ISR = append(partition.ISR, node)
		}
	}
	if len(partition.ISR) > 0 {
		partition.Leader = partition.ISR[0]
	}
	return partition
}

func appendPartitions(records []metadata.Record, topic ids.TopicID, first int32, partitions []metadata.Partition) []metadata.Record {
	for i, partition := range partitions {
		records = append(records, metadata.PartitionRecord{Topic: topic, Index: first + int32(i), Partition: partition})
	}
	return records
}
