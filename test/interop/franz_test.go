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

func franzRead(t *testing.T, want []partition) {
	var got strings.Builder
	for _, p := range want {
		for _, r := range franzFetch(t, p) {
			got.WriteString(p.line(r.Offset, record{r.Timestamp.UnixMilli(), r.Key, r.Value, r.Headers}))
		}
	}
	requireSame(t, got.String(), lines(want))
}

// franzFetch reads a partition up to its high watermark.
func franzFetch(t *testing.T, p partition) (records []*kgo.Record) {
	t.Helper()
	client := shared.connect(t, kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{p.topic: {p.index: kgo.NewOffset().AtStart()}}))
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
