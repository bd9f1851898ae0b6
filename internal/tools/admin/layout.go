package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// NoLeader is the Leader of a partition that has none.
const NoLeader = -1

// PartitionID names a partition.
type PartitionID struct {
	Topic string `json:"topic"`
	Index int32  `json:"partition"`
}

func (id PartitionID) String() string { return fmt.Sprintf("%s-%d", id.Topic, id.Index) }

// Compare orders by topic, then by index.
func (id PartitionID) Compare(other PartitionID) int {
	return cmp.Or(cmp.Compare(id.Topic, other.Topic), cmp.Compare(id.Index, other.Index))
}

// Partition says who holds one.
type Partition struct {
	PartitionID
	Leader   int32   `json:"leader"`
	Replicas []int32 `json:"replicas"`
	ISR      []int32 `json:"isr"`
	Offline  []int32 `json:"offline"`
	// Adding and Removing are among the Replicas, while it is being moved.
	Adding   []int32 `json:"adding,omitempty"`
	Removing []int32 `json:"removing,omitempty"`
}

// Moving reports whether it is being reassigned, as far as that was asked.
func (p Partition) Moving() bool { return len(p.Adding)+len(p.Removing) > 0 }

// Target returns its replicas once any move has ended.
func (p Partition) Target() []int32 { return except(p.Replicas, p.Removing) }

// Original returns its replicas from before any move.
func (p Partition) Original() []int32 { return except(p.Replicas, p.Adding) }

// Lagging returns those of the Original replicas that are not in sync.
func (p Partition) Lagging() []int32 { return except(p.Original(), p.ISR) }

func except(nodes, these []int32) []int32 {
	return slices.DeleteFunc(slices.Clone(nodes), func(node int32) bool { return slices.Contains(these, node) })
}

// Topic has its partitions in order.
type Topic struct {
	Name       string
	ID         [16]byte
	Internal   bool
	Partitions []Partition
}

// Topics returns those that are named, or else all, by name. One that does not exist is an error.
func (c *Client) Topics(ctx context.Context, names ...string) ([]Topic, error) {
	return topicsKnownTo(ctx, c.kgo, names)
}

func topicsKnownTo(ctx context.Context, to kmsg.Requestor, names []string) ([]Topic, error) {
	req := kmsg.NewPtrMetadataRequest()
	for _, name := range names {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	resp, err := req.RequestWith(ctx, to)
	if err != nil {
		return nil, err
	}
	var topics []Topic
	var failures []error
	for _, t := range resp.Topics {
		if err := kerr.ErrorForCode(t.ErrorCode); err != nil {
			failures = append(failures, aboutTopic(err, text(t.Topic)))
			continue
		}
		topic := Topic{Name: text(t.Topic), ID: t.TopicID, Internal: t.IsInternal}
		for _, p := range t.Partitions {
			topic.Partitions = append(topic.Partitions, Partition{
				PartitionID: PartitionID{topic.Name, p.Partition},
				Leader:      p.Leader, Replicas: list(p.Replicas), ISR: list(p.ISR), Offline: list(p.OfflineReplicas),
			})
		}
		slices.SortFunc(topic.Partitions, func(a, b Partition) int { return cmp.Compare(a.Index, b.Index) })
		topics = append(topics, topic)
	}
	slices.SortFunc(topics, func(a, b Topic) int { return cmp.Compare(a.Name, b.Name) })
	return topics, errors.Join(failures...)
}

func aboutTopic(err error, name string) error {
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return refusal{err, fmt.Sprintf(`there is no topic %q; "odradek topic list" shows those that there are`, name)}
	}
	return about(err, "topic %q", name)
}

// Partitions returns the given partitions of each of some topics, or all if none is given.
func (c *Client) Partitions(ctx context.Context, names []string, indexes []int32) ([]Partition, error) {
	topics, err := c.Topics(ctx, names...)
	if err != nil {
		return nil, err
	}
	var chosen []Partition
	for _, topic := range topics {
		if len(indexes) > 0 && int(slices.Max(indexes)) >= len(topic.Partitions) {
			return nil, fmt.Errorf("topic %q has no partition %d; its last is %d", topic.Name, slices.Max(indexes), len(topic.Partitions)-1)
		}
		for _, p := range topic.Partitions {
			if len(indexes) == 0 || slices.Contains(indexes, p.Index) {
				chosen = append(chosen, p)
			}
		}
	}
	return chosen, nil
}

// Broker is one that is registered, at the address that it advertises.
type Broker struct {
	ID      int32  `json:"node"`
	Address string `json:"address"`
	Rack    string `json:"rack"`
	// Fenced says that the controller takes it for down.
	Fenced bool `json:"fenced"`
}

func (b Broker) String() string { return fmt.Sprintf("node %d at %s", b.ID, b.Address) }

// Brokers returns the cluster's id and its brokers, by id.
func (c *Client) Brokers(ctx context.Context) (string, []Broker, error) {
	return brokersKnownTo(ctx, c.kgo)
}

func brokersKnownTo(ctx context.Context, to kmsg.Requestor) (cluster string, brokers []Broker, _ error) {
	req := kmsg.NewPtrDescribeClusterRequest()
	req.IncludeFencedBrokers = true
	resp, err := req.RequestWith(ctx, to)
	if err != nil {
		return "", nil, err
	}
	for _, b := range resp.Brokers {
		brokers = append(brokers, Broker{b.NodeID, net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port))), text(b.Rack), b.IsFenced})
	}
	slices.SortFunc(brokers, func(a, b Broker) int { return cmp.Compare(a.ID, b.ID) })
	return resp.ClusterID, brokers, refusedWith(resp.ErrorCode, resp.ErrorMessage)
}

// AnyNode stands for no node in particular.
const AnyNode = -1

// LiveBrokers returns one that is up, or with AnyNode all, of which there is at least one.
func (c *Client) LiveBrokers(ctx context.Context, node int32) ([]Broker, error) {
	_, all, err := c.Brokers(ctx)
	if err != nil {
		return nil, err
	}
	chosen := slices.DeleteFunc(slices.Clone(all), func(b Broker) bool { return b.Fenced || node != AnyNode && b.ID != node })
	switch {
	case len(chosen) > 0:
		return chosen, nil
	case node == AnyNode:
		return nil, errors.New("no broker is up")
	case slices.ContainsFunc(all, func(b Broker) bool { return b.ID == node }):
		return nil, fmt.Errorf("node %d is down; start it first", node)
	}
	return nil, errNoNode(node)
}

func errNoNode(node int32) error {
	return fmt.Errorf(`there is no broker %d; "odradek cluster nodes" shows those that there are`, node)
}

// reassignments returns the partitions that are being moved, with only their lists of replicas.
func (c *Client) reassignments(ctx context.Context, to kmsg.Requestor) (map[PartitionID]Partition, error) {
	req := kmsg.NewPtrListPartitionReassignmentsRequest()
	req.TimeoutMillis = c.timeoutMillis()
	resp, err := req.RequestWith(ctx, to)
	if err != nil {
		return nil, err
	}
	moving := map[PartitionID]Partition{}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			moving[PartitionID{t.Topic, p.Partition}] = Partition{Replicas: p.Replicas, Adding: p.AddingReplicas, Removing: p.RemovingReplicas}
		}
	}
	return moving, refusedWith(resp.ErrorCode, resp.ErrorMessage)
}

// withMoves returns the partitions of topics, in order, with what reassignments said of them.
func withMoves(topics []Topic, moving map[PartitionID]Partition) (partitions []Partition) {
	for _, topic := range topics {
		for _, p := range topic.Partitions {
			if move, ok := moving[p.PartitionID]; ok {
				p.Replicas, p.Adding, p.Removing = move.Replicas, move.Adding, move.Removing
			}
			partitions = append(partitions, p)
		}
	}
	return partitions
}
