package config

import (
	"maps"
	"strconv"
	"time"

	"github.com/odradek-mq/odradek/internal/ids"
)

// Broker holds the settings that are fixed when a node starts.
type Broker struct {
	NodeID    ids.NodeID // 1 unless NodeIDSet, until WithNodeID gives the real one
	NodeIDSet bool       // node.id or broker.id was given
	Roles     Roles
	ClusterID string // "" if not set; any text, not only a UUID
	Rack      string // "" if not set

	LogDirs        []string // never empty
	MetadataLogDir string   // the first of LogDirs unless set
	Disks          Disks

	// Listeners has an entry for clients if and only if the node is a broker,
	// and controller listeners only if it is a controller. It is never empty.
	Listeners []Listener
	// InterBrokerListener names the listener at which followers reach leaders.
	// It is "" on a node that is not a broker.
	InterBrokerListener string
	// ControllerListener is the first of controller.listener.names, or "".
	ControllerListener string
	// ControllerProtocol is its protocol, also on a node that only dials it.
	ControllerProtocol Protocol

	Quorum        Quorum
	Replication   Replication
	TopicDefaults TopicDefaults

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

	Groups        Groups
	Transactions  Transactions
	Authorization Authorization
	Quotas        Quotas
	HTTP          HTTP

	static   map[string]string // every setting that was given, as it was written
	jaasFile jaasFile
}

// TopicDefaults is the shape that a node's own settings give to a topic which
// asks for none. A field is 0 if its setting was not given.
type TopicDefaults struct {
	Partitions int32
	Replicas   int16
}

// WithNodeID returns a copy of b that has this id, and describes it.
func (b *Broker) WithNodeID(id ids.NodeID) *Broker {
	named := *b
	if id != b.NodeID {
		named.NodeID, named.static = id, maps.Clone(b.static)
		named.static["node.id"] = strconv.Itoa(int(id))
		named.static["broker.id"] = named.static["node.id"]
	}
	return &named
}

// value returns the normal form of a broker setting, given or default. It is ""
// for a setting that has neither.
func (b *Broker) value(name string) string {
	k := brokerKey(name)
	if raw, ok := b.static[name]; ok {
		value, _ := k.normalise(raw)
		return value
	}
	if k.def == null {
		return ""
	}
	return k.def
}

// fill sets the fields that are each a plain conversion of one setting.
func (b *Broker) fill() {
	number := func(name string) int { return int(toInt(b.value(name))) }

	b.NodeID = ids.NodeID(number("node.id"))
	_, b.NodeIDSet = b.static["node.id"]
	b.ClusterID = b.value("cluster.id")
	b.Rack = b.value("broker.rack")

	b.SocketRequestMaxBytes = number("socket.request.max.bytes")
	b.SocketSendBufferBytes = number("socket.send.buffer.bytes")
	b.SocketReceiveBufferBytes = number("socket.receive.buffer.bytes")
	b.QueuedMaxRequestBytes = toInt(b.value("queued.max.request.bytes"))
	b.ConnectionsMaxIdle = toDuration(b.value("connections.max.idle.ms"))

	b.FetchMaxBytes = number("fetch.max.bytes")
	b.FetchSessionSlots = number("max.incremental.fetch.session.cache.slots")
	b.MaxRequestPartitionLimit = number("max.request.partition.size.limit")

	b.AutoCreateTopics = b.value("auto.create.topics.enable") == "true"
	b.DeleteTopics = b.value("delete.topic.enable") == "true"

	b.ProducerIDExpirationCheckInterval = toDuration(b.value("producer.id.expiration.check.interval.ms"))
	b.RetentionCheckInterval = toDuration(b.value("log.retention.check.interval.ms"))
	b.InitialTaskDelay = toDuration(b.value("log.initial.task.delay.ms"))
	b.RecoveryThreadsPerDir = number("num.recovery.threads.per.data.dir")

	if _, ok := b.static["num.partitions"]; ok {
		b.TopicDefaults.Partitions = int32(number("num.partitions"))
	}
	if _, ok := b.static["default.replication.factor"]; ok {
		b.TopicDefaults.Replicas = int16(number("default.replication.factor"))
	}

	b.Groups = b.newGroups()
	b.Transactions = b.newTransactions()
}
