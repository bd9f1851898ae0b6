package brokertest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/batch"
)

// WithTopic creates a topic before Start returns. Zero partitions means num.partitions.
// Unless told otherwise, a partition has a replica on each node, up to three.
func WithTopic(name string, partitions int32, opts ...TopicOption) Option {
	return func(o *options) {
		t := topic{name: name, partitions: partitions, settings: map[string]string{}}
		for _, opt := range opts {
			opt(&t)
		}
		o.topics = append(o.topics, t)
	}
}

// A TopicOption changes how WithTopic makes a topic.
type TopicOption func(*topic)

// TopicReplicas sets the number of replicas of each partition.
func TopicReplicas(n int16) TopicOption {
	return func(t *topic) { t.replicas = n }
}

// TopicSettings sets topic properties by Kafka's names, such as "cleanup.policy".
func TopicSettings(settings map[string]string) TopicOption {
	return func(t *topic) { maps.Copy(t.settings, settings) }
}

// TopicRecords has records in the topic, committed, when Start returns. Those of a
// partition have the offsets from 0 on, in the order given.
func TopicRecords(records ...Record) TopicOption {
	return func(t *topic) { t.records = append(t.records, records...) }
}

// Record is a record for TopicRecords. An empty Key is none.
type Record struct {
	Partition  int32
	Key, Value string
}

type topic struct {
	name       string
	partitions int32
	replicas   int16
	settings   map[string]string
	records    []Record
}

// seedBatchBytes is the size at which a batch of seeded records ends, as a producer's does by default.
const seedBatchBytes = 16 << 10

// seed makes the topics, and returns once every node knows them and their records.
func (c *Cluster) seed(topics []topic) error {
	for _, t := range topics {
		if err := create(c.open, c.running()[0], t); err != nil {
			return fmt.Errorf("create topic %q: %w", t.name, err)
		}
	}
	if err := c.settle(); err != nil {
		return err
	}
	for _, t := range topics {
		byPartition := map[int32][]Record{}
		for _, r := range t.records {
			byPartition[r.Partition] = append(byPartition[r.Partition], r)
		}
		for _, partition := range slices.Sorted(maps.Keys(byPartition)) {
			if err := c.fill(t.name, partition, byPartition[partition]); err != nil {
				return fmt.Errorf("write the records of %s-%d: %w", t.name, partition, err)
			}
		}
	}
	return nil
}

func create(ctx context.Context, l *life, t topic) error {
	const byDefault = -1
	asked := kmsg.CreateTopicsRequestTopic{
		Topic: t.name, NumPartitions: cmp.Or(t.partitions, byDefault), ReplicationFactor: cmp.Or(t.replicas, byDefault),
	}
	for name, value := range t.settings {
		asked.Configs = append(asked.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
	}
	req := kmsg.NewPtrCreateTopicsRequest()
	req.Version, req.Topics = 7, []kmsg.CreateTopicsRequestTopic{asked}
	resp, err := ask[*kmsg.CreateTopicsResponse](ctx, l, req)
	if err != nil {
		return err
	}
	return errorOf(resp.Topics[0].ErrorCode, resp.Topics[0].ErrorMessage)
}

func (c *Cluster) fill(topic string, partition int32, records []Record) error {
	leader, err := c.awaitLeader(topic, partition)
	for err == nil && len(records) > 0 {
		var next batch.Batch
		next, records = nextBatch(records)
		err = c.retry(func(ctx context.Context) error {
			// A new leader may not be ready. After any other error, the batch may be in the log.
			err := produce(ctx, leader, topic, partition, next)
			if err != nil && !errors.Is(err, kerr.NotLeaderForPartition) {
				return final{err}
			}
			return err
		})
	}
	return err
}

// nextBatch returns a batch of the first records, and the others.
func nextBatch(records []Record) (batch.Batch, []Record) {
	const overhead = 8 // of a small record
	var taken []batch.Record
	now := time.Now().UnixMilli()
	for size := 0; len(records) > 0 && size < seedBatchBytes; records = records[1:] {
		r := batch.Record{Timestamp: now, Value: []byte(records[0].Value)}
		if key := records[0].Key; key != "" {
			r.Key = []byte(key)
		}
		taken, size = append(taken, r), size+overhead+len(r.Key)+len(r.Value)
	}
	return batch.Build(batch.Anonymous(batch.None), taken...), records
}

func produce(ctx context.Context, l *life, topic string, partition int32, records batch.Batch) error {
	resp, err := ask[*kmsg.ProduceResponse](ctx, l, &kmsg.ProduceRequest{
		Version: 9, Acks: -1, TimeoutMillis: int32(patience.Milliseconds()),
		Topics: []kmsg.ProduceRequestTopic{{
			Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: records}},
		}},
	})
	if err != nil {
		return err
	}
	outcome := resp.Topics[0].Partitions[0]
	return errorOf(outcome.ErrorCode, outcome.ErrorMessage)
}
