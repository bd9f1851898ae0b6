package controller

import (
	"slices"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
)

// drainedBrokers returns those that are to lead only where no other replica can.
func drainedBrokers(image *metadata.Image) (drained []ids.NodeID) {
	for broker := range image.Brokers() {
		if config.Drained(image.BrokerConfigs(broker.ID)) {
			drained = append(drained, broker.ID)
		}
	}
	return drained
}

// relieve returns who is to lead in place of a drained leader: the first replica that is in
// sync and not drained. If there is none, or the leader is not drained, it stays.
func relieve(p *metadata.Partition, drained []ids.NodeID) ids.NodeID {
	if slices.Contains(drained, p.Leader) {
		for _, replica := range p.Replicas {
			if slices.Contains(p.ISR, replica.Node) && !slices.Contains(drained, replica.Node) {
				return replica.Node
			}
		}
	}
	return p.Leader
}

// mayLead reports whether a node is in sync, and not kept from leading.
func (p *draft) mayLead(node ids.NodeID) bool {
	return slices.Contains(p.ISR, node) && !slices.Contains(p.decision.drained, node)
}
