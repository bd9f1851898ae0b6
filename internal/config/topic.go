package config

import "time"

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

	MaxMessageBytes                int
	Compression                    Compression
	GzipLevel, LZ4Level, ZstdLevel int

	LogAppendTime        bool
	TimestampBeforeMaxMs int64 // math.MaxInt64: no limit
	TimestampAfterMaxMs  int64 // math.MaxInt64: no limit

	MinInSyncReplicas int
	Durability        Durability
	FlushMessages     int64 // math.MaxInt64: no limit
	FlushMs           int64 // math.MaxInt64: no limit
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
