package api

import (
	"iter"
	"slices"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
)

// clusterView is one image as the clients of one listener see it: a broker that
// lacks the listener is out of their reach.
type clusterView struct {
	image    *metadata.Image
	listener string
	self     ids.NodeID

	// lists backs the node lists of a reply, to spare two allocations a partition.
	lists []int32
}

func (s *Service) view(r *Request) *clusterView {
	return &clusterView{image: s.Member.Image(), listener: r.Listener, self: s.Member.Settings().NodeID}
}

// brokers yields the brokers that have the listener, with their addresses on it.
func (v *clusterView) brokers(includeFenced bool) iter.Seq2[*metadata.Broker, metadata.Endpoint] {
	return func(yield func(*metadata.Broker, metadata.Endpoint) bool) {
		for broker := range v.image.Brokers() {
			endpoint, ok := broker.Endpoint(v.listener)
			if ok && (includeFenced || !broker.Fenced) && !yield(broker, endpoint) {
				return
			}
		}
	}
}

// controllerID is where clients are to send admin requests. Any broker takes
// them, so each names itself, unless it is fenced and so unknown to them.
func (v *clusterView) controllerID() int32 {
	if v.online(v.self) {
		return int32(v.self)
	}
	for other := range v.brokers(false) {
		return int32(other.ID)
	}
	return int32(ids.NoNode)
}

func (v *clusterView) listens(node ids.NodeID) bool {
	broker := v.image.Broker(node)
	if broker == nil {
		return false
	}
	_, ok := broker.Endpoint(v.listener)
	return ok
}

func (v *clusterView) online(node ids.NodeID) bool {
	return v.listens(node) && !v.image.Broker(node).Fenced
}

// partitionNodes is who holds a partition, in the protocol's terms.
type partitionNodes struct {
	leader                 int32 // -1 if there is none within reach
	replicas, isr, offline []int32
}

func (v *clusterView) nodes(partition metadata.Partition) partitionNodes {
	nodes := partitionNodes{leader: int32(ids.NoNode), replicas: v.replicas(partition), isr: v.numbers(partition.ISR)}
	if v.listens(partition.Leader) {
		nodes.leader = int32(partition.Leader)
	}
	for _, replica := range partition.Replicas {
		if !v.online(replica.Node) || v.image.Broker(replica.Node).IsOffline(replica.Dir) {
			nodes.offline = append(nodes.offline, int32(replica.Node))
		}
	}
	return nodes
}

func (v *clusterView) replicas(partition metadata.Partition) []int32 {
	list := v.list(len(partition.Replicas))
	for i, replica := range partition.Replicas {
		list[i] = int32(replica.Node)
	}
	return list
}

func (v *clusterView) numbers(nodes []ids.NodeID) []int32 {
	list := v.list(len(nodes))
	for i, node := range nodes {
		list[i] = int32(node)
	}
	return list
}

func (v *clusterView) candidates(candidates []metadata.Candidate) []int32 {
	list := v.list(len(candidates))
	for i, candidate := range candidates {
		list[i] = int32(candidate.Node)
	}
	return list
}

// list returns n fresh elements. When lists grows, earlier ones keep the old array.
// It never returns nil, which in a reply would say that the broker cannot tell.
func (v *clusterView) list(n int) []int32 {
	if n == 0 {
		return []int32{}
	}
	start := len(v.lists)
	v.lists = slices.Grow(v.lists, n)[:start+n]
	return slices.Clip(v.lists[start:])
}

func rackOf(broker *metadata.Broker) *string {
	if broker.Rack == "" {
		return nil
	}
	return &broker.Rack
}

// clusterOperations is what the caller may do to the cluster, which is itself
// something that only those who may describe it are told.
func clusterOperations(r *Request) int32 {
	if !r.Allowed(auth.Describe, auth.TheCluster()) {
		return 0
	}
	return r.AuthorizedOperations(auth.TheCluster())
}
