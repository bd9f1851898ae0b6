package admin

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

const (
	// probeLimit is how long a survey waits for a node or the controller, before it takes that for down.
	probeLimit = 5 * time.Second
	// voterSilence is how long the controller may not have heard from a voter that counts as up.
	voterSilence = 5 * time.Second
)

// Cluster is the state of all nodes and partitions.
type Cluster struct {
	ID    string `json:"cluster"`
	Nodes []Node `json:"nodes"` // by id
	// Controller is the node that leads the quorum, or NoLeader.
	Controller int32       `json:"controller"`
	Partitions []Partition `json:"-"` // in order

	sizes     map[replica]int64
	minISR    map[string]int // by topic
	throttled bool           // as by a move
}

type replica struct {
	PartitionID
	node int32
}

// Node is a broker, a voter or both.
type Node struct {
	Broker
	IsBroker bool `json:"broker"`
	Voter    bool `json:"voter"`
	Up       bool `json:"up"`
	// Drained keeps leadership off it, and Cordoned new replicas.
	Drained  bool  `json:"drained"`
	Cordoned bool  `json:"cordoned"`
	Replicas int   `json:"replicas"`
	Leaders  int   `json:"leaders"`
	Bytes    int64 `json:"bytes"`

	disks []Disk
	// opaque says that it has replicas of topics that the user may not describe.
	opaque bool
}

// Node returns the one with an id, or nil.
func (c *Cluster) Node(id int32) *Node {
	if i := slices.IndexFunc(c.Nodes, func(n Node) bool { return n.ID == id }); i >= 0 {
		return &c.Nodes[i]
	}
	return nil
}

// Size returns that of a partition's largest replica.
func (c *Cluster) Size(p Partition) (size int64) {
	for _, node := range p.Replicas {
		size = max(size, c.sizes[replica{p.PartitionID, node}])
	}
	return size
}

// MinISR returns how many replicas have to be in sync for a partition to commit anything.
func (c *Cluster) MinISR(p Partition) int { return min(max(c.minISR[p.Topic], 1), len(p.Original())) }

// Survey returns as much as can be learnt. A node or a controller that does not answer is no error.
func (c *Client) Survey(ctx context.Context) (*Cluster, error) {
	// The controller is asked on a connection of its own, since without one that stays blocked.
	side, err := c.NewKgo()
	if err != nil {
		return nil, err
	}
	defer side.Close()
	probe, cancel := context.WithTimeout(ctx, probeLimit)
	defer cancel()
	var moving map[PartitionID]Partition
	quorum, err := describeQuorum(probe, side)
	if IsDenied(err) {
		return nil, err
	} else if err == nil {
		if moving, err = c.reassignments(ctx, c.kgo); err != nil {
			return nil, err
		}
	}
	cluster, err := c.look(ctx, moving, nil)
	if err != nil {
		return nil, err
	}
	cluster.addQuorum(quorum)
	c.markOpaque(ctx, cluster)
	return cluster, c.addSettings(ctx, cluster)
}

// markOpaque goes by the disks, which list all topics. One that the metadata lacks may also be new, or just deleted.
func (c *Client) markOpaque(ctx context.Context, cluster *Cluster) {
	known, others := map[string]bool{}, map[int32][]string{}
	for _, p := range cluster.Partitions {
		known[p.Topic] = true
	}
	for r := range cluster.sizes {
		if !known[r.Topic] {
			others[r.node] = append(others[r.node], r.Topic)
		}
	}
	for node, names := range others {
		_, err := c.Topics(ctx, slices.Compact(slices.Sorted(slices.Values(names)))...)
		cluster.Node(node).opaque = IsDenied(err)
	}
}

// look returns the brokers, and the named topics that exist or else all.
func (c *Client) look(ctx context.Context, moving map[PartitionID]Partition, names []string) (*Cluster, error) {
	id, brokers, err := c.Brokers(ctx)
	if err != nil {
		return nil, err
	}
	topics, err := c.Topics(ctx, names...)
	if err != nil && (IsDenied(err) || !errors.Is(err, kerr.UnknownTopicOrPartition)) {
		return nil, err
	}
	cluster := &Cluster{ID: id, Controller: NoLeader, Partitions: withMoves(topics, moving), sizes: map[replica]int64{}}
	asked := topics
	if names == nil {
		asked = nil
	}
	for _, answer := range askEach(ctx, brokers, func(ctx context.Context, b Broker) (logDirs, error) { return c.logDirs(ctx, b, asked) }) {
		if IsDenied(answer.Err) {
			return nil, answer.Err
		}
		node := Node{Broker: answer.Broker, IsBroker: true, Up: answer.Err == nil, disks: answer.Value.disks}
		node.Cordoned = node.Up && !slices.ContainsFunc(node.disks, func(d Disk) bool { return d.State != offline && !d.Cordoned })
		for id, size := range answer.Value.sizes {
			cluster.sizes[replica{id, node.ID}] = size
			node.Bytes += size
		}
		cluster.Nodes = append(cluster.Nodes, node)
	}
	for _, p := range cluster.Partitions {
		for _, id := range p.Replicas {
			node := cluster.nodeOrNew(id) // it may have been unregistered with its replicas
			if node.IsBroker, node.Replicas = true, node.Replicas+1; id == p.Leader {
				node.Leaders++
			}
		}
	}
	return cluster, ctx.Err()
}

func (c *Cluster) nodeOrNew(id int32) *Node {
	if c.Node(id) == nil {
		c.Nodes = append(c.Nodes, Node{Broker: Broker{ID: id, Fenced: true}})
		slices.SortFunc(c.Nodes, func(a, b Node) int { return cmp.Compare(a.ID, b.ID) })
	}
	return c.Node(id)
}

// addQuorum goes by the controller's clock alone.
func (c *Cluster) addQuorum(q *quorum) {
	if q == nil {
		return
	}
	c.Controller = q.LeaderID
	var now int64
	for _, voter := range q.CurrentVoters {
		now = max(now, voter.LastFetchTimestamp)
	}
	for _, voter := range q.CurrentVoters {
		node := c.nodeOrNew(voter.ReplicaID)
		if node.Voter = true; !node.IsBroker {
			node.Up = node.ID == q.LeaderID || now-voter.LastFetchTimestamp < voterSilence.Milliseconds()
			node.Fenced = false
		}
	}
}

func (c *Client) addSettings(ctx context.Context, cluster *Cluster) error {
	names := map[string]bool{}
	for _, p := range cluster.Partitions {
		names[p.Topic] = true
	}
	settings, err := c.topicSettings(ctx, slices.Sorted(maps.Keys(names)), minISRKey, throttledKey)
	if err != nil {
		return err
	}
	cluster.minISR = map[string]int{}
	for name, all := range settings {
		cluster.minISR[name], _ = strconv.Atoi(all.Value(minISRKey))
		cluster.throttled = cluster.throttled || isMoveThrottle(all.Value(throttledKey))
	}
	for i := range cluster.Nodes {
		if node := &cluster.Nodes[i]; node.IsBroker && node.Up {
			if node.Drained, err = c.isDrained(ctx, node.Broker); IsDenied(err) {
				return err
			}
		}
	}
	return nil
}
