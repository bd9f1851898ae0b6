package records

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/odradek-mq/odradek/internal/tools/admin"
)

const (
	// MaxBytes bounds one record. It is what a request holds with default settings.
	MaxBytes = 100 << 20
	// maxBuffered bounds the bytes that wait for their acknowledgement.
	maxBuffered = 2 * MaxBytes
)

// ErrNoPartition is in the error of a record whose topic lacks its partition.
var ErrNoPartition = errors.New("no partition")

// Writer sends records to one topic at acks=all, each partition's in order. It is for one goroutine.
type Writer struct {
	client     *kgo.Client
	topic      string
	partitions int32
	batchBytes int

	// stalled ends the records when none has been answered for the client's time-out. kgo's own
	// limit counts from a record's timestamp, which may be any.
	stalled  context.Context
	stall    *time.Timer // runs while pending > 0
	patience time.Duration

	failed         chan struct{}
	mu             sync.Mutex
	pending, count int64
	err            error
}

// NewWriter fails if there is no such topic. The caller closes the Writer.
func NewWriter(ctx context.Context, c *admin.Client, topic string, codec kgo.CompressionCodec) (*Writer, error) {
	topics, err := c.Topics(ctx, topic)
	if err != nil {
		return nil, err
	}
	opts := []kgo.Opt{
		kgo.DefaultProduceTopic(topic), kgo.ProducerBatchCompression(codec), kgo.RecordPartitioner(partitioner{}),
		kgo.MaxBufferedBytes(maxBuffered), kgo.BrokerMaxWriteBytes(MaxBytes),
		kgo.AllowIdempotentProduceCancellation(),
	}
	// A user who may only write gets the usual limit.
	settings, _ := c.Settings(ctx, admin.OfTopic(topic), "max.message.bytes")
	if limit, err := strconv.ParseInt(settings.Value("max.message.bytes"), 10, 32); err == nil {
		const leastLimit, requestOverhead = 512, 64 << 10
		opts = append(opts, kgo.ProducerBatchMaxBytes(min(max(int32(limit), leastLimit), MaxBytes-requestOverhead)))
	}
	client, err := c.NewKgo(opts...)
	if err != nil {
		return nil, err
	}
	w := &Writer{client: client, topic: topic, partitions: int32(len(topics[0].Partitions)), patience: c.Timeout(), failed: make(chan struct{})}
	w.batchBytes = int(client.OptValue(kgo.ProducerBatchMaxBytes).(int32))
	stalled, giveUp := context.WithCancelCause(context.Background())
	w.stalled, w.stall = stalled, time.AfterFunc(w.patience, func() {
		giveUp(fmt.Errorf(`nothing was acknowledged for %v; "odradek cluster health" and "odradek doctor" may say why`, w.patience))
	})
	w.stall.Stop()
	return w, nil
}

// Write takes a record whose Partition may be AnyPartition, and waits only for room, or for one that is large. If the record
// fails, its error starts with what.
func (w *Writer) Write(r *kgo.Record, what fmt.Stringer) {
	w.mu.Lock()
	if w.pending++; w.pending == 1 {
		w.stall.Reset(w.patience)
	}
	w.mu.Unlock()
	done := func(_ *kgo.Record, err error) { w.settle(what, err) }
	if r.Partition < AnyPartition || r.Partition >= w.partitions {
		done(r, fmt.Errorf("topic %q has %w %d; its last is %d", w.topic, ErrNoPartition, r.Partition, w.partitions-1))
		return
	}
	ctx := context.WithValue(w.stalled, chosenPartition{}, int(r.Partition))
	if sizeOf(r) < w.batchBytes/2 {
		w.client.Produce(ctx, r, done)
	} else { // it may be too large, and then no later one is to be written
		done(r, w.client.ProduceSync(ctx, r).FirstErr())
	}
}

func sizeOf(r *kgo.Record) int {
	size := len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += len(h.Key) + len(h.Value) + 2
	}
	return size
}

func (w *Writer) settle(what fmt.Stringer, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.pending--; w.pending == 0 {
		w.stall.Stop()
	} else {
		w.stall.Reset(w.patience)
	}
	if err == nil {
		w.count++
	} else if w.err == nil {
		w.err = fmt.Errorf("%v: %w", what, cmp.Or(context.Cause(w.stalled), err))
		close(w.failed)
	}
}

// Failed is closed once a record has failed.
func (w *Writer) Failed() <-chan struct{} { return w.failed }

// Count returns how many records have been acknowledged.
func (w *Writer) Count() int64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.count
}

// Close waits for the outcome of every record, and returns the first failure.
func (w *Writer) Close() error {
	_ = w.client.Flush(w.stalled) // the cause is all that it would tell
	w.client.Close()
	w.mu.Lock()
	defer w.mu.Unlock()
	return cmp.Or(w.err, context.Cause(w.stalled))
}

// chosenPartition is the key in a record's context. kgo overwrites its Partition.
type chosenPartition struct{}

// partitioner hashes keys as Kafka's Java client does, unless a record has its partition.
type partitioner struct{ kgo.TopicPartitioner }

func (partitioner) ForTopic(topic string) kgo.TopicPartitioner {
	return partitioner{kgo.StickyKeyPartitioner(nil).ForTopic(topic)}
}

func chosen(r *kgo.Record) int { return r.Context.Value(chosenPartition{}).(int) }

func (p partitioner) RequiresConsistency(r *kgo.Record) bool {
	return chosen(r) != AnyPartition || p.TopicPartitioner.RequiresConsistency(r)
}

func (p partitioner) Partition(r *kgo.Record, n int) int {
	if chosen(r) != AnyPartition {
		return chosen(r)
	}
	return p.TopicPartitioner.Partition(r, n)
}

func (p partitioner) OnNewBatch() { p.TopicPartitioner.(kgo.TopicPartitionerOnNewBatch).OnNewBatch() }
