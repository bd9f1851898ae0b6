package stored

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/batch"
)

type partition struct {
	topic string
	index int32
}

func (p partition) String() string { return fmt.Sprintf("%s-%d", p.topic, p.index) }

// recordsOf begins the subjects that have a line for each record of a partition.
const recordsOf = "records of "

const (
	earliest, latest = -2, -1
	readCommitted    = 1
	// seekEvery is how many batches lie between those that are also looked up.
	seekEvery = 16
)

func (v viewer) partition(p partition) {
	start, ok := v.offsetAt(p, earliest, 0)
	if !ok {
		return
	}
	end, _ := v.offsetAt(p, latest, 0)
	stable, _ := v.offsetAt(p, latest, readCommitted)
	v.add("bounds", "%v is from %d to %d, and stable up to %d", p, start, end, stable)
	for i, b := range v.read(p, start, end) {
		v.records(p, b, start)
		if i%seekEvery == seekEvery-1 {
			byTime, _ := v.offsetAt(p, b.MaxTimestamp(), 0)
			for _, found := range whole(v.fetch(p, int64(b.LastOffset()), 1, 0).RecordBatches) {
				v.add("searches", "%v has offset %d in the batch at %d, and its time at %d", p, b.LastOffset(), found.BaseOffset(), byTime)
			}
		}
	}
	v.aborts(p, start, stable)
	producers, _ := see[*kmsg.DescribeProducersResponse](v, &kmsg.DescribeProducersRequest{
		Topics: []kmsg.DescribeProducersRequestTopic{{Topic: p.topic, Partitions: []int32{p.index}}},
	})
	for _, topic := range producers.Topics {
		for _, a := range topic.Partitions[0].ActiveProducers {
			v.add("producers", "%v has %d/%d at sequence %d, open from %d", p, a.ProducerID, a.ProducerEpoch, a.LastSequence, a.CurrentTxnStartOffset)
		}
	}
}

func (v viewer) offsetAt(p partition, timestamp int64, isolation int8) (int64, bool) {
	resp, ok := see[*kmsg.ListOffsetsResponse](v, &kmsg.ListOffsetsRequest{
		Version: 7, ReplicaID: -1, IsolationLevel: isolation,
		Topics: []kmsg.ListOffsetsRequestTopic{{
			Topic: p.topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Partition: p.index, CurrentLeaderEpoch: -1, Timestamp: timestamp}},
		}},
	})
	if !ok {
		return 0, false
	}
	return resp.Topics[0].Partitions[0].Offset, true
}

func (v viewer) fetch(p partition, offset int64, maxBytes int32, isolation int8) (got kmsg.FetchResponseTopicPartition) {
	asked, req := kmsg.NewFetchRequestTopicPartition(), kmsg.NewPtrFetchRequest()
	asked.Partition, asked.FetchOffset, asked.PartitionMaxBytes = p.index, offset, maxBytes
	req.Version, req.IsolationLevel = 12, isolation
	req.Topics = []kmsg.FetchRequestTopic{{Topic: p.topic, Partitions: []kmsg.FetchRequestTopicPartition{asked}}}
	if resp, ok := see[*kmsg.FetchResponse](v, req); ok {
		got = resp.Topics[0].Partitions[0]
	}
	return got
}

// whole returns the batches in a reply, which may end inside one.
func whole(records []byte) (batches []batch.Batch) {
	for len(records) >= batch.HeaderSize {
		size := batch.Batch(records).Size()
		if size < batch.HeaderSize || size > len(records) {
			break
		}
		batches, records = append(batches, records[:size]), records[size:]
	}
	return batches
}

// scan fetches up to an offset as a consumer does, or until the replies lead no further.
func (v viewer) scan(p partition, from, to int64, isolation int8, each func(kmsg.FetchResponseTopicPartition)) {
	for from < to {
		got := v.fetch(p, from, 1<<20, isolation)
		each(got)
		batches := whole(got.RecordBatches)
		if len(batches) == 0 || int64(batches[len(batches)-1].NextOffset()) <= from {
			return
		}
		from = int64(batches[len(batches)-1].NextOffset())
	}
}

func (v viewer) read(p partition, from, to int64) (batches []batch.Batch) {
	v.scan(p, from, to, 0, func(got kmsg.FetchResponseTopicPartition) { batches = append(batches, whole(got.RecordBatches)...) })
	return batches
}

func (v viewer) aborts(p partition, from, to int64) {
	v.scan(p, from, to, readCommitted, func(got kmsg.FetchResponseTopicPartition) {
		for _, a := range got.AbortedTransactions {
			if line := fmt.Sprintf("%v has one of producer %d from %d", p, a.ProducerID, a.FirstOffset); !slices.Contains(v.view["aborts"], line) {
				v.add("aborts", "%s", line)
			}
		}
	})
}

func (v viewer) records(p partition, b batch.Batch, start int64) {
	var records []batch.Record
	err := b.Verify()
	if err == nil {
		records, err = b.Records()
	}
	if err != nil {
		v.add(failure, "%v has a bad batch at %d: %v", p, b.BaseOffset(), err)
	}
	for _, r := range records {
		if int64(r.Offset) >= start {
			v.add(recordsOf+p.String(), "%04d at %d by %d, %v: %s=%s %s", r.Offset, r.Timestamp, b.ProducerID(), b.Codec(), nullable(r.Key), nullable(r.Value), r.Headers)
		}
	}
	if n := len(v.view["epochs of "+p.String()]); n == 0 || v.view["epochs of "+p.String()][n-1] != fmt.Sprint(b.LeaderEpoch()) {
		v.add("epochs of "+p.String(), "%d", b.LeaderEpoch())
	}
}

func nullable(b []byte) string {
	if b == nil {
		return "null"
	}
	return fmt.Sprintf("%+q", b)
}
