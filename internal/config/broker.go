package config

import (
	"time"

	"github.com/odradek-mq/odradek/internal/ids"
)

// Broker holds the settings that are fixed when a node starts.
type Broker struct {
	NodeID    ids.NodeID
	ClusterID string // "" if not set; any text, not only a UUID
	Rack      string // "" if not set

	LogDirs        []string // never empty
	MetadataLogDir string   // the first of LogDirs unless set

	// Listeners has at least one entry that is not a controller listener.
	Listeners []Listener

	SocketRequestMaxBytes    int
	SocketSendBufferBytes    int           // -1: leave it to the kernel
	SocketReceiveBufferBytes int           // -1: leave it to the kernel
	QueuedMaxRequestBytes    int64         // 0 or less: not set, so the server's own budget
	ConnectionsMaxIdle       time.Duration // 0 or less: idle connections stay open

	FetchMaxBytes            int
	FetchSessionSlots        int
	MaxRequestPartitionLimit int // partitions in one DescribeTopicPartitions reply

	AutoCreateTopics bool
	DeleteTopics     bool

	ProducerIDExpirationCheckInterval time.Duration
	RetentionCheckInterval            time.Duration
	InitialTaskDelay                  time.Duration
	RecoveryThreadsPerDir             int
}

// Listener is one address on which the node accepts connections.
type Listener struct {
	Name     string // upper case
	Protocol string // the security protocol: "PLAINTEXT"

	// Host is "" for every interface. An IPv6 address has no brackets.
	// "localhost" stands for both loopback addresses, IPv4 and IPv6.
	Host string
	Port int // 0: any free port

	// AdvertisedHost and AdvertisedPort are what clients are told to dial.
	AdvertisedHost string // "": this machine's host name
	AdvertisedPort int    // 0: the port that was bound

	// Controller marks a listener named in controller.listener.names, which
	// is not for clients and is not part of the broker's registration.
	Controller bool
}
