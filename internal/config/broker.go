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

	Groups Groups

	static map[string]string // every setting that was given, as it was written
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

	b.Groups = b.newGroups()
}
