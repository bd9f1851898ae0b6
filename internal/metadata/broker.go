package metadata

import (
	"net"
	"slices"
	"strconv"

	"github.com/odradek-mq/odradek/internal/ids"
)

// Broker is one registration of a node. Every start of the node makes a new one.
type Broker struct {
	ID        ids.NodeID
	Epoch     ids.BrokerEpoch
	Endpoints []Endpoint
	Rack      string // empty if it has none
	// Dirs is its log directories that are online, and OfflineDirs those that it
	// has and cannot use.
	Dirs, OfflineDirs []ids.DirID
	// DirsEpoch counts the changes to its directories in this registration.
	DirsEpoch int64
	// Cordoned says that no online directory takes new partitions.
	Cordoned bool
	// Fenced says that the broker is not shown to clients and leads nothing.
	Fenced bool
	// Stopping says that it has handed its work over, and stays fenced until it
	// registers again.
	Stopping bool

	// Incarnation is random for each start, and tells a repeated request to
	// register from a new one.
	Incarnation [16]byte
	// MinISR is the broker's static min.insync.replicas, or 0 if it sets none.
	MinISR int32
	// OffsetsReplicas is its offsets.topic.replication.factor.
	OffsetsReplicas int32
	// TransactionsReplicas is its transaction.state.log.replication.factor.
	TransactionsReplicas int32
}

// Endpoint is the address that a broker advertises for one of its listeners.
type Endpoint struct {
	Listener string
	Host     string
	Port     int32
	Protocol string // Kafka's name for it, such as PLAINTEXT
}

// Address returns the endpoint as host:port.
func (e Endpoint) Address() string { return net.JoinHostPort(e.Host, strconv.Itoa(int(e.Port))) }

// Endpoint returns the broker's address on the named listener.
func (b *Broker) Endpoint(listener string) (Endpoint, bool) {
	for _, endpoint := range b.Endpoints {
		if endpoint.Listener == listener {
			return endpoint, true
		}
	}
	return Endpoint{}, false
}

// IsOffline reports whether dir is among the broker's offline directories. The zero
// id, of a replica that has yet to be placed, never is.
func (b *Broker) IsOffline(dir ids.DirID) bool {
	return slices.Contains(b.OfflineDirs, dir) && dir != ids.DirID{}
}

// AllDirs returns the broker's directories, online or not.
func (b *Broker) AllDirs() []ids.DirID { return slices.Concat(b.Dirs, b.OfflineDirs) }

// HasDir reports whether dir is one of the broker's directories, online or not.
func (b *Broker) HasDir(dir ids.DirID) bool { return slices.Contains(b.Dirs, dir) || b.IsOffline(dir) }
