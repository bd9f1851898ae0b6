package metadata

import (
	"fmt"

	"github.com/odradek-mq/odradek/internal/ids"
)

// BrokerAddress returns where other brokers reach a node, given the name of the
// listener that they use among themselves.
func (im *Image) BrokerAddress(node ids.NodeID, listener string) (string, error) {
	broker := im.Broker(node)
	if broker == nil {
		return "", fmt.Errorf("node %d is not registered", node)
	}
	endpoint, ok := broker.Endpoint(listener)
	if !ok {
		return "", fmt.Errorf("node %d has no listener %q; give every broker the same inter.broker.listener.name", node, listener)
	}
	return endpoint.Address(), nil
}
