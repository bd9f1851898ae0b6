package metadata

import "github.com/odradek-mq/odradek/internal/ids"

// Broker is one registration of a node. Every start of the node makes a new one.
type Broker struct {
	ID        ids.NodeID
	Epoch     ids.BrokerEpoch
	Endpoints []Endpoint
	Rack      string // empty if it has none
	Dirs      []ids.DirID
	// Fenced says that the broker is not shown to clients and leads nothing.
	Fenced bool
}

// Endpoint is the address that a broker advertises for one of its listeners.
type Endpoint struct {
	Listener string
	Host     string
	Port     int32
	Protocol string // Kafka's name for it, such as PLAINTEXT
}

// Endpoint returns the broker's address on the named listener.
func (b *Broker) Endpoint(listener string) (Endpoint, bool) {
	for _, endpoint := range b.Endpoints {
		if endpoint.Listener == listener {
			return endpoint, true
		}
	}
	return Endpoint{}, false
}
