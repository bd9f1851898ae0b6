package queue_test

import (
	"context"
	"crypto/rand"
	"log/slog"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/odradek-mq/odradek/brokertest"
	"github.com/odradek-mq/odradek/queue"
)

// loaded returns a rig whose topic has so many records of a size in all, of 1,024 keys.
func loaded(b *testing.B, partitions int32, records, size int, headers ...queue.Header) *rig {
	c := brokertest.Start(b)
	r := newRig(b, c, c.Addrs(), partitions)
	writer, value := r.dial(kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerBatchMaxBytes(64<<10)), make([]byte, size)
	for partition := range partitions {
		for _, record := range r.numbered(partition, records/int(partitions), 1024) {
			record.Value, record.Headers = value, headers
			writer.Produce(b.Context(), record, nil)
		}
	}
	r.must(writer.Flush(b.Context()))
	return r
}

// pollLoop returns how long bare franz-go takes from the first of so many records to the last.
func (r *rig) pollLoop(records int) time.Duration {
	client, err := kgo.NewClient(kgo.SeedBrokers(r.addrs...), kgo.ConsumerGroup(rand.Text()), kgo.ConsumeTopics(r.full("in")),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	r.must(err)
	defer client.Close()
	var began time.Time
	for seen := 0; seen < records; {
		fetches := client.PollFetches(r.Context())
		if r.must(fetches.Err()); seen == 0 {
			began = time.Now()
		}
		fetches.EachRecord(func(*kgo.Record) { seen++ })
	}
	return time.Since(began)
}

// consume is pollLoop for a consumer with default settings, whose handler also does some work.
// last is the offset at which each partition ends.
func (r *rig) consume(partitions int32, last int64, keys int, work time.Duration) time.Duration {
	var began atomic.Pointer[time.Time]
	ended := make(chan time.Time, partitions)
	c, err := queue.NewConsumer(queue.ConsumerConfig{
		Config: queue.Config{Brokers: r.addrs, Namespace: r.namespace, Logger: slog.New(slog.DiscardHandler)},
		Group:  rand.Text(), Topics: []string{"in"}, KeysAtOnce: keys,
		Handler: func(_ context.Context, record queue.Record) error {
			if record.Offset == 0 {
				began.CompareAndSwap(nil, new(time.Now()))
			}
			if work > 0 {
				time.Sleep(work)
			}
			if record.Offset == last {
				ended <- time.Now()
			}
			return nil
		},
	})
	r.must(err)
	go func() { _ = c.Run(r.Context()) }() // the wait below shows a failure
	var end time.Time
	for range partitions {
		end = <-ended
	}
	r.must(c.Close(r.Context()))
	return end.Sub(*began.Load())
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// compare times two things in turn, and reports their median rates and the median of their ratios.
func compare(b *testing.B, ours, peer func() (rate float64)) {
	var our, their, ratios []float64
	for b.Loop() {
		our, their = append(our, ours()), append(their, peer())
		ratios = append(ratios, our[len(our)-1]/their[len(their)-1])
	}
	b.ReportMetric(median(our), "records/s")
	b.ReportMetric(median(their), "peer-records/s")
	b.ReportMetric(median(ratios), "ratio")
	b.ReportMetric(0, "ns/op")
}

func BenchmarkAnEmptyHandlerAgainstABarePollLoop(b *testing.B) {
	for _, load := range []struct {
		name          string
		partitions    int32
		records, size int
		headers       []queue.Header
	}{
		{"100B", 1, 2_000_000, 100, nil},
		{"100B-8-partitions", 8, 2_000_000, 100, nil},
		{"100B-8-partitions-header", 8, 2_000_000, 100, []queue.Header{{Key: "tenant", Value: []byte("a")}}},
		{"1KiB-8-partitions", 8, 400_000, 1024, nil},
	} {
		b.Run(load.name, func(b *testing.B) {
			r, records := loaded(b, load.partitions, load.records, load.size, load.headers...), float64(load.records)
			compare(b,
				func() float64 {
					return records / r.consume(load.partitions, int64(load.records)/int64(load.partitions)-1, 1, 0).Seconds()
				},
				func() float64 { return records / r.pollLoop(load.records).Seconds() })
		})
	}
}

func BenchmarkSixtyFourKeysAtOnceAgainstOne(b *testing.B) {
	const many, few = 32_000, 500
	r := loaded(b, 1, many, 100)
	compare(b,
		func() float64 { return many / r.consume(1, many-1, 64, time.Millisecond).Seconds() },
		func() float64 { return few / r.consume(1, few-1, 1, time.Millisecond).Seconds() })
}
