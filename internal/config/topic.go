package config

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Topic holds the settings in force for one topic.
type Topic struct {
	SegmentBytes       int64
	SegmentAge         time.Duration // saturates at the longest Duration
	SegmentJitter      time.Duration // saturates at the longest Duration
	IndexIntervalBytes int

	// Delete and Compact are the members of cleanup.policy. Both may be false.
	Delete, Compact bool
	RetentionBytes  int64 // -1: no limit
	RetentionMs     int64 // -1: no limit

	MinDirtyRatio      float64
	MinCompactionLagMs int64
	MaxCompactionLagMs int64 // math.MaxInt64: no limit
	DeleteRetentionMs  int64

	MaxMessageBytes                int
	MaxDecompressedRecordBytes     int
	Compression                    Compression
	GzipLevel, LZ4Level, ZstdLevel int

	LogAppendTime        bool
	TimestampBeforeMaxMs int64 // math.MaxInt64: no limit
	TimestampAfterMaxMs  int64 // math.MaxInt64: no limit

	UncleanElection                    bool
	LeaderThrottled, FollowerThrottled ReplicaList

	Durability    Durability
	FlushMessages int64 // math.MaxInt64: no limit
	FlushMs       int64 // math.MaxInt64: no limit
}

// Compression is a value of compression.type. The codecs have the numbers that
// they have in a record batch.
type Compression int8

// The values of compression.type.
const (
	ProducerCompression Compression = iota - 1 // store batches as they were sent
	Uncompressed
	Gzip
	Snappy
	LZ4
	Zstd
)

// Durability says when a record counts as committed.
type Durability int8

// The values of durability.
const (
	Auto     Durability = iota // Sync where the minimum ISR is 1, else Buffered
	Sync                       // once every in-sync replica has synced it
	Buffered                   // once every in-sync replica has written it
)

// Topic returns the settings in force for a topic with these overrides.
func (l *Live) Topic(overrides map[string]string) *Topic {
	if len(overrides) == 0 {
		return l.plainTopic
	}
	return l.newTopic(overrides)
}

// resolveTopic returns the value in force for a topic setting.
func (l *Live) resolveTopic(k *key, overrides map[string]string) sourced {
	if value, ok := k.given(overrides); ok {
		return sourced{value, kmsg.ConfigSourceDynamicTopicConfig}
	}
	return l.topicDefaults[k.name]
}

func (l *Live) newTopic(overrides map[string]string) *Topic {
	value := func(name string) string { return l.resolveTopic(topicKey(name), overrides).value }
	number := func(name string) int64 { return toInt(value(name)) }
	policy := splitList(value("cleanup.policy"))
	codecs := []string{"producer", "uncompressed", "gzip", "snappy", "lz4", "zstd"}

	t := &Topic{
		SegmentBytes:       number("segment.bytes"),
		SegmentAge:         toDuration(value("segment.ms")),
		SegmentJitter:      toDuration(value("segment.jitter.ms")),
		IndexIntervalBytes: int(number("index.interval.bytes")),

		Delete:         slices.Contains(policy, "delete"),
		Compact:        slices.Contains(policy, "compact"),
		RetentionBytes: max(number("retention.bytes"), -1),
		RetentionMs:    number("retention.ms"),

		MinDirtyRatio:      toFloat(value("min.cleanable.dirty.ratio")),
		MinCompactionLagMs: number("min.compaction.lag.ms"),
		MaxCompactionLagMs: number("max.compaction.lag.ms"),
		DeleteRetentionMs:  number("delete.retention.ms"),

		MaxMessageBytes:            int(number("max.message.bytes")),
		MaxDecompressedRecordBytes: int(number("max.decompressed.message.bytes")),
		Compression:                ProducerCompression + Compression(slices.Index(codecs, value("compression.type"))),
		GzipLevel:                  int(number("compression.gzip.level")),
		LZ4Level:                   int(number("compression.lz4.level")),
		ZstdLevel:                  int(number("compression.zstd.level")),

		LogAppendTime:        value("message.timestamp.type") == "LogAppendTime",
		TimestampBeforeMaxMs: number("message.timestamp.before.max.ms"),
		TimestampAfterMaxMs:  number("message.timestamp.after.max.ms"),

		UncleanElection:   value("unclean.leader.election.enable") == "true",
		LeaderThrottled:   toReplicaList(value("leader.replication.throttled.replicas")),
		FollowerThrottled: toReplicaList(value("follower.replication.throttled.replicas")),

		Durability:    Durability(slices.Index([]string{"auto", "sync", "buffered"}, value("durability"))),
		FlushMessages: number("flush.messages"),
		FlushMs:       number("flush.ms"),
	}
	if t.Compact {
		t.SegmentAge = min(t.SegmentAge, toDuration(value("max.compaction.lag.ms")))
	}
	if small := value("internal.segment.bytes"); small != null {
		t.SegmentBytes = toInt(small)
	}
	return t
}
