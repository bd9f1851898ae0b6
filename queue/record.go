package queue

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Record is one message.
//
// The bytes of a consumed record are shared with others. A handler must not change them,
// and should copy what it keeps for long.
type Record struct {
	// Topic is without the namespace.
	Topic string
	// Partition and Offset are ignored when a record is produced.
	Partition int32
	Offset    int64
	// Timestamp is the present time for a record that is produced without one.
	Timestamp time.Time
	// Key picks the partition, so records with one key stay in order.
	Key     []byte
	Value   []byte
	Headers []Header
}

// Header is a named value that travels with a record.
type Header = kgo.RecordHeader

func recordOf(r *kgo.Record, topic string) Record {
	return Record{
		Topic: topic, Partition: r.Partition, Offset: r.Offset, Timestamp: r.Timestamp,
		Key: r.Key, Value: r.Value, Headers: r.Headers,
	}
}

// recordOverhead is about what a record takes in memory besides its bytes.
const recordOverhead = 200

// sizeOf returns the memory that some records take.
func sizeOf(records []*kgo.Record) (size int64) {
	for _, r := range records {
		size += int64(recordOverhead + len(r.Key) + len(r.Value))
		for _, h := range r.Headers {
			size += int64(len(h.Key) + len(h.Value))
		}
	}
	return size
}

// detach returns copies of fetched records, which do not keep their whole response in memory.
func detach(records []*kgo.Record) []*kgo.Record {
	copies := make([]*kgo.Record, len(records))
	for i, r := range records {
		c := *r
		c.Key, c.Value, c.Headers = bytes.Clone(r.Key), bytes.Clone(r.Value), slices.Clone(r.Headers)
		for j, h := range c.Headers {
			c.Headers[j] = Header{Key: strings.Clone(h.Key), Value: bytes.Clone(h.Value)}
		}
		copies[i] = &c
	}
	return copies
}

// after returns the place in a partition that follows a record.
func after(r *kgo.Record) kgo.EpochOffset {
	return kgo.EpochOffset{Epoch: r.LeaderEpoch, Offset: r.Offset + 1}
}
