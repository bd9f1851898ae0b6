//go:build interop

package interop

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func franzProduce(t *testing.T, want []partition) {
	for _, p := range want {
		shared.franzWrite(t, p, codecs[p.index])
	}
}

// franzWrite sends a partition's records as one batch.
func (c cluster) franzWrite(t *testing.T, p partition, with codec) {
	t.Helper()
	client := c.connect(t, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(with.franz), kgo.ManualFlushing())
	ctx := bounded(t)
	var outcome kgo.FirstErrPromise
	for _, r := range p.records {
		client.Produce(ctx, &kgo.Record{
			Topic: p.topic, Partition: p.index,
			Timestamp: time.UnixMilli(r.timestamp), Key: r.key, Value: r.value, Headers: r.headers,
		}, outcome.Promise())
	}
	if err := client.Flush(ctx); err != nil {
		t.Fatalf("flush %v: %v", p, err)
	}
	if err := outcome.Err(); err != nil {
		t.Fatalf("produce to %v: %v", p, err)
	}
}

func franzRead(t *testing.T, level isolation, want []partition) {
	var got strings.Builder
	for _, p := range want {
		for _, r := range franzFetch(t, level, p) {
			got.WriteString(p.line(r.Offset, franzRecord(r)))
		}
	}
	requireSame(t, got.String(), lines(want))
}

func franzRecord(r *kgo.Record) record {
	return record{r.Timestamp.UnixMilli(), r.Key, r.Value, r.Headers}
}

// franzFetch reads a partition up to its high watermark, just below which there must be no marker.
func franzFetch(t *testing.T, level isolation, p partition) (records []*kgo.Record) {
	t.Helper()
	opts := []kgo.Opt{kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{p.topic: {p.index: kgo.NewOffset().AtStart()}})}
	if level == readCommitted {
		opts = append(opts, kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	}
	client := shared.connect(t, opts...)
	defer client.Close()
	ctx := bounded(t)
	for done := false; !done; {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			t.Fatalf("fetch from %v: %v", p, err)
		}
		fetches.EachPartition(func(fetched kgo.FetchTopicPartition) {
			for _, r := range fetched.Records {
				records = append(records, r)
				done = r.Offset+1 >= fetched.HighWatermark
			}
		})
	}
	return records
}

// add appends a record that franz-go has read.
func (p *partition) add(r *kgo.Record) {
	p.records, p.offsets = append(p.records, franzRecord(r)), append(p.offsets, r.Offset)
}
