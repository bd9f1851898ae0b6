package controller

import (
	"cmp"
	"encoding/binary"
	"fmt"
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
	// In both lists the racks take turns, so that neighbours are in different ones.
	active, fenced []ids.NodeID
	cordoned       []ids.NodeID          // in neither of those
	drained        []ids.NodeID          // in any of them
	rack           map[ids.NodeID]string // brokers with no rack share the one named ""
}

func newPlacer(image *metadata.Image) placer {
	p := placer{drained: drainedBrokers(image), rack: make(map[ids.NodeID]string)}
	for broker := range image.Brokers() {
		p.rack[broker.ID] = broker.Rack
		switch {
		case broker.Cordoned:
			p.cordoned = append(p.cordoned, broker.ID)
		case broker.Fenced:
			p.fenced = append(p.fenced, broker.ID)
		default:
			p.active = append(p.active, broker.ID)
		}
	}
	p.interleave(p.active)
	p.interleave(p.fenced)
	return p
}

// interleave puts the first node of every rack first, then the second, and so on.
func (p placer) interleave(nodes []ids.NodeID) {
	turn, seen := make(map[ids.NodeID]int), make(map[string]int)
	for _, node := range nodes {
		turn[node] = seen[p.rack[node]]
		seen[p.rack[node]]++
	}
	slices.SortFunc(nodes, func(a, b ids.NodeID) int {
		return cmp.Or(cmp.Compare(turn[a], turn[b]), cmp.Compare(p.rack[a], p.rack[b]))
	})
}

// usable returns how many brokers may be given a new replica.
func (p placer) usable() int { return len(p.active) + len(p.fenced) }

// upTo returns as many of the replicas as there are brokers for. With none it still
// returns 1, so that a request fails for want of brokers and not for its own number.
func (p placer) upTo(replicas int) int { return max(min(p.usable(), replicas), 1) }

// spread returns count partitions of a topic, from index first on.
//
// Leaders go round the active brokers, from a start that the topic's random id
// picks. Each lap looks for followers one broker further from their leader, so
// that a failed broker's load lands on all of the others. A fenced broker is
// used only to reach another rack or to make up the number.
func (p placer) spread(topic ids.TopicID, first, count int32, replicas int) ([]metadata.Partition, error) {
	n := len(p.active)
	if n == 0 {
		return nil, reject.With(kerr.InvalidReplicationFactor, "no broker can hold a new partition: each is fenced, or has all its directories cordoned")
	}
	if replicas > p.usable() {
		return nil, reject.With(kerr.InvalidReplicationFactor,
			"a replication factor of %d needs as many brokers, and the cluster has %d%s", replicas, p.usable(), p.cordonNote())
	}
	start := int(binary.BigEndian.Uint16(topic[:])) + int(first)
	partitions := make([]metadata.Partition, count)
	var nodes, spares []ids.NodeID
	for i := range partitions {
		leader, lap := (start+i)%n, (start+i)/n
		spares = spares[:0]
		for follower := range n - 1 {
			spares = append(spares, p.active[(leader+1+(lap+follower)%(n-1))%n])
		}
		spares = appendRotated(spares, p.fenced, start+i)
		nodes = p.fill(append(nodes[:0], p.active[leader]), spares, replicas)
		partitions[i] = p.partitionOn(nodes)
	}
	return partitions, nil
}

func (p placer) cordonNote() string {
	if len(p.cordoned) == 0 {
		return ""
	}
	return fmt.Sprintf(" besides %v, whose directories are all cordoned", p.cordoned)
}

// fill appends to nodes until there are size of them, each time the first of the
// spares whose rack has the fewest so far. There must be enough; it uses them up.
func (p placer) fill(nodes, spares []ids.NodeID, size int) []ids.NodeID {
	held := make(map[string]int)
	for _, node := range nodes {
		held[p.rack[node]]++
	}
	for next, fewest := 0, 0; len(nodes) < size; {
		switch {
		case next == len(spares):
			next, fewest = 0, fewest+1
		case held[p.rack[spares[next]]] > fewest:
			next++
		default:
			held[p.rack[spares[next]]]++
			nodes = append(nodes, spares[next])
			spares = slices.Delete(spares, next, next+1)
		}
	}
	return nodes
}

// appendRotated appends all of nodes, beginning at the index by, which wraps round.
func appendRotated(to, nodes []ids.NodeID, by int) []ids.NodeID {
	for i := range nodes {
		to = append(to, nodes[(by+i)%len(nodes)])
	}
	return to
}

// checkAssignment refuses the brokers that a client chose for a partition unless
// they are distinct, registered and not cordoned, which as in Kafka goes for one that
// has a replica already too. It stops at the first fault, so its cost follows the
// size of the cluster and not that of the request.
func (p placer) checkAssignment(index int32, nodes []ids.NodeID) error {
	if len(nodes) == 0 {
		return errAssignment(index, "names no broker")
	}
	for i, node := range nodes {
		if _, registered := p.rack[node]; !registered {
			return errAssignment(index, "names broker %d, which is not registered", node)
		}
		if slices.Contains(p.cordoned, node) {
			return errAssignment(index, "names broker %d, whose directories are all cordoned", node)
		}
		if slices.Contains(nodes[:i], node) {
			return errAssignment(index, "names broker %d twice", node)
		}
	}
	return nil
}

func errAssignment(index int32, format string, args ...any) error {
	return reject.With(kerr.InvalidReplicaAssignment, "the assignment for partition %d %s", index, fmt.Sprintf(format, args...))
}

// assign returns a partition on the brokers that a client chose for it.
func (p placer) assign(index int32, brokers []int32, replicas int) (metadata.Partition, error) {
	nodes := make([]ids.NodeID, len(brokers))
	for i, broker := range brokers {
		nodes[i] = ids.NodeID(broker)
	}
	if err := p.checkAssignment(index, nodes); err != nil {
		return metadata.Partition{}, err
	}
	if len(nodes) != replicas {
		return metadata.Partition{}, errAssignment(index, "has %d replicas where the topic's other partitions have %d", len(nodes), replicas)
	}
	partition := p.partitionOn(nodes)
	if partition.Leader == ids.NoNode {
		return metadata.Partition{}, errAssignment(index, "names only fenced brokers")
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
		partition.Leader = relieve(&partition, p.drained)
	}
	return partition
}

func appendPartitions(
	records []metadata.Record, topic ids.TopicID, first int32, partitions []metadata.Partition, minimum minISR,
) []metadata.Record {
	for i, partition := range partitions {
		partition.MinISR = minimum.of(len(partition.Replicas))
		records = append(records, metadata.PartitionRecord{Topic: topic, Index: first + int32(i), Partition: partition})
	}
	return records
}
