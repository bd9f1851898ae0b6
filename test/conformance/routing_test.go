package conformance

import (
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A test has one connection, and many of its requests name several partitions or
// groups. So on a cluster the helpers bring leaders and coordinators to the test's
// node, and the other nodes follow. Only what the broker placed is sought elsewhere.

// on opens a connection to one of the nodes for the same test.
func (c *client) on(id int32) *client {
	c.Helper()
	return c.node.node(id).connect(c.T)
}

// everyNode is the ids of all the nodes, the client's own first.
func (c *client) everyNode() []int32 {
	return append(list(c.node.id), slices.DeleteFunc(c.node.ids(), func(id int32) bool { return id == c.node.id })...)
}

// advertised is a node as clients must be told of it.
func (c *client) advertised(id int32) kmsg.MetadataResponseBroker {
	c.Helper()
	host, digits, err := net.SplitHostPort(c.node.node(id).addr())
	require(c, "split the address", err, nil)
	port, err := strconv.ParseInt(digits, 10, 32)
	require(c, "parse the port", err, nil)
	described := kmsg.MetadataResponseBroker{NodeID: id, Host: host, Port: int32(port)}
	if c.node.racks != nil {
		described.Rack = &c.node.racks[id-1]
	}
	return described
}

// awaitBrokers waits until the client's node lists exactly these.
func (c *client) awaitBrokers(ids ...int32) {
	c.Helper()
	eventually(c, "brokers", ids, func() (listed []int32) {
		for _, b := range c.metadata(newest(kmsg.Metadata), metadataRequest()).Brokers {
			listed = append(listed, b.NodeID)
		}
		return listed
	})
}

// A state is who leads and holds a partition. Its ISR is sorted.
type state struct {
	leader, epoch int32
	replicas, isr []int32
}

const noLeader = -1

// stateOf is what the client's node knows of a partition: nothing, if it has yet to hear of it.
func (c *client) stateOf(p partition) state {
	c.Helper()
	for _, described := range c.describe(p.name).Partitions {
		if described.Partition == p.index {
			return state{described.Leader, described.LeaderEpoch, described.Replicas, sorted(described.ISR)}
		}
	}
	return state{leader: noLeader}
}

func sorted(ids []int32) []int32 { return slices.Sorted(slices.Values(ids)) }

// atLeader returns a client of the node that leads a partition, once it serves.
func (c *client) atLeader(p partition) *client {
	c.Helper()
	leader := c
	eventually(c, "ListOffsets error", none, func() int16 {
		if id := c.stateOf(p).leader; id != noLeader && id != leader.node.id {
			leader = c.on(id)
		}
		return leader.lookUp(p, latest).ErrorCode
	})
	return leader
}

// takeLead makes the client's node lead a partition that every node holds.
func (c *client) takeLead(p partition) {
	c.Helper()
	eventually(c, fmt.Sprintf("the leader of %s-%d", p.name, p.index), c.node.id, func() int32 {
		now := c.stateOf(p)
		if now.leader != c.node.id && slices.Contains(now.isr, c.node.id) {
			c.reassign(p, c.everyNode()...)
			c.tryElection(preferredElection, p)
		}
		return now.leader
	})
}

// restartAll ends every node in the given way, and returns once all are back on their addresses.
func (c *client) restartAll(end func(id int32)) {
	c.Helper()
	for _, id := range c.node.ids() {
		end(id)
	}
	c.start(c.node.ids()...)
	c.another().awaitBrokers(c.node.ids()...)
}

func (c *client) stop(id int32) {
	c.Helper()
	c.node.stop(c.T, id)
}

func (c *client) kill(id int32) {
	c.Helper()
	c.node.kill(c.T, id)
}

func (c *client) start(ids ...int32) {
	c.Helper()
	c.node.start(c.T, ids...)
}
