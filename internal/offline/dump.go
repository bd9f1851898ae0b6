package offline

import (
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
)

// Batch is a batch's header.
type Batch struct {
	Topic       string          `json:"topic"`
	Partition   int32           `json:"partition"`
	Offset      ids.Offset      `json:"offset"`
	LastOffset  ids.Offset      `json:"last_offset"`
	Records     int32           `json:"records"`
	Bytes       int             `json:"bytes"`
	Timestamp   int64           `json:"max_timestamp"`
	Compression string          `json:"compression"`
	LeaderEpoch ids.LeaderEpoch `json:"leader_epoch"`

	ProducerID    ids.ProducerID    `json:"producer_id"`
	ProducerEpoch ids.ProducerEpoch `json:"producer_epoch"`
	Sequence      int32             `json:"sequence"`
	// Kind is "data", "transactional", "commit", "abort" or "control".
	Kind string `json:"kind"`
}

// A Dump is told what a partition holds, in order. An error from it ends the reading.
type Dump struct {
	From  ids.Offset
	Batch func(Batch) error // may be nil
	// Record, unless nil, is lent each record but those of control batches. It sees them
	// whatever became of their transactions.
	Record func(*kgo.Record) error
	Flaw   func(Flaw)
}

// Dump reads one of the directory's partitions.
func (d *Dir) Dump(id ids.Partition, dump Dump) error {
	from := max(dump.From, d.states[id].Start)
	_, err := d.inspect(id, from, func(b batch.Batch, _ int64) (err error) {
		if b.LastOffset() < from {
			return nil
		}
		if dump.Batch != nil {
			err = dump.Batch(headerOf(id, b))
		}
		if err != nil || dump.Record == nil || b.Control() {
			return err
		}
		unreadable := b.Each(func(r batch.Record) error {
			if r.Offset >= from {
				err = dump.Record(recordOf(id, r))
			}
			return err
		})
		if err == nil && unreadable != nil {
			dump.Flaw(d.unreadable(id, b, unreadable))
		}
		return err
	}, dump.Flaw)
	return err
}

func headerOf(id ids.Partition, b batch.Batch) Batch {
	return Batch{
		Topic: id.Topic, Partition: id.Index, Offset: b.BaseOffset(), LastOffset: b.LastOffset(), Records: b.Count(), Bytes: b.Size(),
		Timestamp: b.MaxTimestamp(), Compression: b.Codec().String(), LeaderEpoch: b.LeaderEpoch(),
		ProducerID: b.ProducerID(), ProducerEpoch: b.ProducerEpoch(), Sequence: b.BaseSequence(), Kind: kindOf(b),
	}
}

func kindOf(b batch.Batch) string {
	switch marker, ok := b.Marker(); {
	case ok && marker.Commit:
		return "commit"
	case ok:
		return "abort"
	case b.Control():
		return "control"
	case b.Transactional():
		return "transactional"
	}
	return "data"
}

func recordOf(id ids.Partition, r batch.Record) *kgo.Record {
	record := &kgo.Record{
		Topic: id.Topic, Partition: id.Index, Offset: int64(r.Offset), Timestamp: time.UnixMilli(r.Timestamp), Key: r.Key, Value: r.Value,
	}
	for _, header := range r.Headers {
		record.Headers = append(record.Headers, kgo.RecordHeader(header))
	}
	return record
}
