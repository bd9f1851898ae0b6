package brokertest

import "fmt"

// Cut silences the link between two nodes, both ways, until Heal. Nothing crosses it,
// not even a refusal or a close, so neither node can tell whether the other is alive.
func (c *Cluster) Cut(a, b int) {
	c.t.Helper()
	switch {
	case !c.has(a, b):
	case a == b:
		c.report(fmt.Errorf("node %d has no link to itself: name two nodes", a))
	default:
		c.network.cut(between(a, b))
	}
}

// Isolate cuts a node's links to all other nodes. Clients still reach it.
func (c *Cluster) Isolate(node int) {
	c.t.Helper()
	if !c.has(node) {
		return
	}
	var links []link
	for other := range c.hosts {
		if other != node {
			links = append(links, between(node, other))
		}
	}
	c.network.cut(links...)
}

// CutClients silences the link between a node and all clients until Heal. They can
// still connect to it, but no byte crosses. Other nodes still reach it.
func (c *Cluster) CutClients(node int) {
	c.t.Helper()
	if c.has(node) {
		c.network.cut(between(clients, node))
	}
}

// Heal restores every link. As with TCP, what was sent on a cut link then arrives.
func (c *Cluster) Heal() { c.network.heal() }
