package traffic

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Transactor is a franz-go producer that commits transactions of one record.
type Transactor struct {
	client    *kgo.Client
	addr      string
	topic     string
	partition int32
	text      []byte
	commits   int64
}

// NewTransactor returns a producer for the first partition of a topic, which must be empty.
func NewTransactor(addr, id string, topic Topic, valueBytes int) (*Transactor, error) {
	t := &Transactor{addr: addr, topic: topic.Name, partition: topic.Partitions[0]}
	t.text = jsonLike(rand.New(rand.NewPCG(uint64(t.partition), 0)), valueBytes)
	var err error
	t.client, err = kgo.NewClient(kgo.SeedBrokers(addr), kgo.TransactionalID(id),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()))
	return t, err
}

// Close drops the producer's connections.
func (t *Transactor) Close() { t.client.Close() }

// Commits returns how many transactions have been acknowledged.
func (t *Transactor) Commits() int64 { return t.commits }

// Commit runs one transaction from its beginning to its end. Any error is final.
func (t *Transactor) Commit(ctx context.Context) error {
	err := t.client.BeginTransaction()
	if err == nil {
		err = t.client.ProduceSync(ctx, &kgo.Record{Topic: t.topic, Partition: t.partition, Value: t.value(t.commits)}).FirstErr()
	}
	if err == nil {
		err = t.client.EndTransaction(ctx, kgo.TryCommit)
	}
	if err != nil {
		return fmt.Errorf("commit transaction %d to %s-%d: %w", t.commits, t.topic, t.partition, err)
	}
	t.commits++
	return nil
}

// value starts with the number of its transaction, so that a loss and a duplicate cannot cancel out.
func (t *Transactor) value(transaction int64) []byte {
	value := bytes.Clone(t.text)
	strconv.AppendInt(value[:0], transaction, 10)
	return value
}

// Verify fails unless a read_committed reader finds the record of each commit, in order, and no other.
func (t *Transactor) Verify(ctx context.Context) error {
	reader, err := kgo.NewClient(kgo.SeedBrokers(t.addr), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{t.topic: {t.partition: kgo.NewOffset().AtStart()}}))
	if err != nil {
		return err
	}
	defer reader.Close()
	ctx, cancel := context.WithTimeout(ctx, ReplyTimeout)
	defer cancel()
	var values [][]byte
	for ended := false; !ended; {
		fetches := reader.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("read %s-%d after %d of %d records: %w", t.topic, t.partition, len(values), t.commits, err)
		}
		fetches.EachPartition(func(p kgo.FetchTopicPartition) {
			for _, r := range p.Records {
				if !r.Attrs.IsControl() {
					values = append(values, r.Value)
				}
				// The last marker may be written after its commit was acknowledged.
				ended = r.Attrs.IsControl() && r.Offset+1 == p.HighWatermark
			}
		})
	}
	return t.accept(values)
}

func (t *Transactor) accept(values [][]byte) error {
	if int64(len(values)) != t.commits {
		return fmt.Errorf("%s-%d holds %d committed records, but %d were acknowledged", t.topic, t.partition, len(values), t.commits)
	}
	for i, got := range values {
		if !bytes.Equal(got, t.value(int64(i))) {
			return fmt.Errorf("%s-%d holds %q in the place of transaction %d", t.topic, t.partition, got, i)
		}
	}
	return nil
}
