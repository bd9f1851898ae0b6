package faults

import (
	"bytes"
	"context"
	"encoding/binary"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/odradek-mq/odradek/test/process"
)

const (
	kills      = 20
	partitions = 4
	topic      = "survivor"
)

// numbered returns the n-th record of the run. A few are large, so that segments
// roll and kills land inside writes.
func numbered(n uint64) *kgo.Record {
	repeat := 1 + int(n%16)
	if n%499 == 0 {
		repeat = 16 << 10
	}
	value := bytes.Repeat(binary.BigEndian.AppendUint64(nil, n), repeat)
	return &kgo.Record{Topic: topic, Partition: int32(n % partitions), Value: value}
}

func TestAnIdempotentProducerLeavesEachRecordOnceThroughKills(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	binary, err := process.BuildOdradek(ctx, t.TempDir())
	must(t, err)
	broker, err := process.New(process.Odradek(binary), t.TempDir(), map[string]string{"log.segment.bytes": "1048576"})
	must(t, err)
	must(t, broker.Start(ctx))
	defer func() {
		broker.Kill()
		if t.Failed() {
			t.Log(broker.Output())
		}
	}()

	client, err := kgo.NewClient(
		kgo.SeedBrokers(broker.Addr),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.ProducerLinger(0),
		kgo.MaxBufferedRecords(500),
		kgo.StopProducerOnDataLossDetected(),
		kgo.RetryBackoffFn(func(int) time.Duration { return 10 * time.Millisecond }),
		kgo.MetadataMinAge(10*time.Millisecond),
	)
	must(t, err)
	defer client.Close()
	_, err = kadm.NewClient(client).CreateTopic(ctx, partitions, 1, nil, topic)
	must(t, err)

	var (
		stop         atomic.Bool
		acknowledged atomic.Int64
		progress     = make(chan struct{}, 1)
		total        = make(chan uint64, 1)
	)
	go func() {
		var n uint64
		for ; !stop.Load() && ctx.Err() == nil; n++ {
			want := int64(n / partitions)
			client.Produce(ctx, numbered(n), func(r *kgo.Record, err error) {
				if ctx.Err() == nil && (err != nil || r.Offset != want) {
					t.Errorf("record %d of partition %d was acknowledged at offset %d: %v", want, r.Partition, r.Offset, err)
					cancel()
				}
				acknowledged.Add(1)
				select {
				case progress <- struct{}{}:
				default:
				}
			})
		}
		total <- n
	}()

	// Each life acknowledges more records than were in flight when it began.
	for range kills {
		for target := acknowledged.Load() + 600 + rand.Int64N(2000); acknowledged.Load() < target; {
			select {
			case <-progress:
			case <-ctx.Done():
				t.Fatalf("the producer stopped after %d records", acknowledged.Load())
			}
		}
		broker.Kill()
		must(t, broker.Start(ctx))
	}
	stop.Store(true)
	sent := <-total
	must(t, client.Flush(ctx))

	readBack(ctx, t, broker.Addr, sent)
	must(t, broker.Stop())
}

// readBack checks that the topic holds the first n records and no others.
func readBack(ctx context.Context, t *testing.T, addr string, n uint64) {
	client, err := kgo.NewClient(kgo.SeedBrokers(addr), kgo.ConsumeTopics(topic))
	must(t, err)
	defer client.Close()

	ends, err := kadm.NewClient(client).ListEndOffsets(ctx, topic)
	must(t, err)
	var stored uint64
	ends.Each(func(end kadm.ListedOffset) { stored += uint64(end.Offset) })
	if stored != n {
		t.Fatalf("the topic holds %d records, want %d", stored, n)
	}

	var next [partitions]int64
	for read := uint64(0); read < n; {
		fetches := client.PollFetches(ctx)
		must(t, fetches.Err())
		for _, r := range fetches.Records() {
			want := numbered(uint64(next[r.Partition])*partitions + uint64(r.Partition))
			if r.Offset != next[r.Partition] || !bytes.Equal(r.Value, want.Value) {
				t.Fatalf("partition %d has %.8x at offset %d, want %.8x at %d", r.Partition, r.Value, r.Offset, want.Value, next[r.Partition])
			}
			next[r.Partition]++
			read++
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
