//go:build volumes && linux

package volumes

import (
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
)

// recordBytes is no multiple of a block, so that a write which finds no room is cut short.
const recordBytes = 3000

// ledger is what a partition has acknowledged. It is to hold that and nothing else.
type ledger struct {
	*node     // its leader
	topic     string
	topicID   [16]byte
	partition int32

	values map[int64]string // by offset
}

// createTopic returns a ledger for each partition. Each has a replica on every node.
func (n *node) createTopic(topic string, partitions int32, configs map[string]*string) (ledgers []*ledger) {
	n.t.Helper()
	created, err := n.admin().CreateTopic(step(n.t), partitions, -1, configs, topic)
	must(n.t, err)
	for partition := range partitions {
		ledgers = append(ledgers, &ledger{node: n, topic: topic, topicID: created.ID, partition: partition, values: map[int64]string{}})
	}
	return ledgers
}

// startWithRecords starts the node, and writes to a partition in each directory.
func (n *node) startWithRecords() (inMain, inSpare *ledger) {
	n.t.Helper()
	n.start()
	ledgers := n.createTopic("spread", 2, nil)
	for _, l := range ledgers {
		l.write(10)
	}
	spare := n.awaitPartitionInSpare("spread")
	return ledgers[1-spare], ledgers[spare]
}

func newValue() string {
	text := rand.Text()
	return text + strings.Repeat(".", recordBytes-len(text))
}

// write has an idempotent producer send records, each in a batch of its own.
func (l *ledger) write(records int) {
	l.t.Helper()
	producer := l.client(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerLinger(0))
	// An idempotent producer heeds no context while a batch is in doubt.
	defer time.AfterFunc(patience, producer.Close).Stop()
	for range records {
		record := &kgo.Record{Topic: l.topic, Partition: l.partition, Value: []byte(newValue())}
		must(l.t, producer.ProduceSync(l.t.Context(), record).FirstErr())
		l.note(record.Offset, string(record.Value))
	}
}

func (l *ledger) note(offset int64, value string) {
	l.t.Helper()
	if _, taken := l.values[offset]; taken {
		l.t.Fatalf("%s[%d] has acknowledged offset %d twice", l.topic, l.partition, offset)
	}
	l.values[offset] = value
}

// offer sends one batch once, and returns the broker's refusal, which a producer would hide by retrying.
func (l *ledger) offer(records int) error {
	l.t.Helper()
	contents := make([]batch.Record, records)
	for i := range contents {
		contents[i] = batch.Record{Offset: ids.Offset(i), Timestamp: time.Now().UnixMilli(), Value: []byte(newValue())}
	}
	req := kmsg.NewPtrProduceRequest()
	req.Acks = -1
	req.Topics = []kmsg.ProduceRequestTopic{{Topic: l.topic, TopicID: l.topicID, Partitions: []kmsg.ProduceRequestTopicPartition{
		{Partition: l.partition, Records: batch.Build(batch.Anonymous(batch.None), contents...)},
	}}}
	resp, err := l.Ask(step(l.t), req)
	must(l.t, err)
	answer := resp.(*kmsg.ProduceResponse).Topics[0].Partitions[0]
	if err := kerr.ErrorForCode(answer.ErrorCode); err != nil {
		if answer.ErrorMessage != nil {
			return fmt.Errorf("%s: %w", *answer.ErrorMessage, err)
		}
		return err
	}
	for i, record := range contents {
		l.note(answer.BaseOffset+int64(i), string(record.Value))
	}
	return nil
}

// check requires that a new consumer reads exactly what was acknowledged.
func (l *ledger) check() {
	l.t.Helper()
	ctx, offsets := step(l.t), slices.Sorted(maps.Keys(l.values))
	consumer := l.client(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{l.topic: {l.partition: kgo.NewOffset().AtStart()}}))
	defer consumer.Close()
	for end := offsets[len(offsets)-1] + 1; len(offsets) > 0; {
		fetches := consumer.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			l.t.Fatalf("reading offset %d of %s[%d]: %v", offsets[0], l.topic, l.partition, err)
		}
		fetches.EachPartition(func(p kgo.FetchTopicPartition) {
			if p.HighWatermark != end {
				l.t.Fatalf("%s[%d] ends at %d, and what it acknowledged at %d", l.topic, l.partition, p.HighWatermark, end)
			}
		})
		for record := range fetches.RecordsAll() {
			if want := l.values[offsets[0]]; record.Offset != offsets[0] || string(record.Value) != want {
				l.t.Fatalf("%s[%d] has %.30q at %d, want %.30q at %d", l.topic, l.partition, record.Value, record.Offset, want, offsets[0])
			}
			offsets = offsets[1:]
		}
	}
}

// checkServed requires that the partition has all that it had, and takes more.
func (l *ledger) checkServed() {
	l.t.Helper()
	l.write(3)
	l.check()
}

// awaitUnavailable waits until Metadata shows the only replica to be offline, and requires
// that no empty one has taken its place.
func (l *ledger) awaitUnavailable() {
	l.t.Helper()
	await(l.t, "an offline replica", func() error {
		if p := l.metadata(l.topic).Partitions[l.partition]; p.Leader != -1 || !slices.Equal(p.OfflineReplicas, []int32{l.ID}) {
			return fmt.Errorf("the partition is %+v", p)
		}
		return nil
	})
	if err := l.offer(1); !errors.Is(err, kerr.KafkaStorageError) {
		l.t.Fatalf("producing to an offline replica gave %v, want KAFKA_STORAGE_ERROR", err)
	}
	if slices.Contains(l.partitionsIn(l.main, l.topic), l.partition) {
		l.t.Fatalf("%s[%d] was created again in %s", l.topic, l.partition, l.main)
	}
}
