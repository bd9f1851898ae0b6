package traffic

import (
	"errors"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
)

// headerBytes is what precedes the body in a request's frame.
const headerBytes = 4 + 2 + 2 + 4 + 2 + len("bench") + 1

func twoPartitions() Topic { return Topic{Name: "t", Partitions: []int32{0, 1}} }

func TestRestampedRequestHoldsSoundBatches(t *testing.T) {
	for _, codec := range []batch.Codec{batch.None, batch.LZ4, batch.Zstd} {
		p := NewProducer(nil, 7, twoPartitions(), Shape{Records: 150, ValueBytes: 100, Codec: codec})
		p.sequence = 300

		req := kmsg.ProduceRequest{Version: produceVersion}
		if err := req.ReadFrom(p.stamped()[headerBytes:]); err != nil {
			t.Fatal(err)
		}
		if req.Acks != acksAll || len(req.Topics[0].Partitions) != 2 {
			t.Fatalf("%v: request is %+v", codec, req)
		}
		for _, partition := range req.Topics[0].Partitions {
			b := batch.Batch(partition.Records)
			if err := b.Verify(); err != nil {
				t.Errorf("%v: %v", codec, err)
			}
			if b.ProducerID() != 7 || b.BaseSequence() != 300 || b.Count() != 150 || b.Codec() != codec {
				t.Errorf("%v: producer %d, sequence %d, %d records, codec %v", codec, b.ProducerID(), b.BaseSequence(), b.Count(), b.Codec())
			}
		}
	}
}

func TestOnlyNewlyWrittenBatchesAreCounted(t *testing.T) {
	type result = kmsg.ProduceResponseTopicPartition
	reply := func(results ...result) *kmsg.ProduceResponse {
		return &kmsg.ProduceResponse{Topics: []kmsg.ProduceResponseTopic{{Partitions: results}}}
	}
	for name, second := range map[string]*kmsg.ProduceResponse{
		"an error":            reply(result{Partition: 0, BaseOffset: 3}, result{Partition: 1, BaseOffset: 3, ErrorCode: kerr.CorruptMessage.Code}),
		"a duplicate":         reply(result{Partition: 0, BaseOffset: 3}, result{Partition: 1, BaseOffset: 0}),
		"a missing partition": reply(result{Partition: 0, BaseOffset: 3}),
		"a partition twice":   reply(result{Partition: 0, BaseOffset: 3}, result{Partition: 0, BaseOffset: 3}),
		"another partition":   reply(result{Partition: 0, BaseOffset: 3}, result{Partition: 9, BaseOffset: 3}),
	} {
		p := NewProducer(nil, 7, twoPartitions(), Shape{Records: 3, ValueBytes: 10})
		if err := p.accept(reply(result{Partition: 1}, result{Partition: 0})); err != nil {
			t.Fatal(err)
		}
		if err := p.accept(second); err == nil || p.Requests() != 1 || p.Records() != 6 {
			t.Errorf("after %s: error %v, %d requests, %d records; want an error, 1 and 6", name, err, p.Requests(), p.Records())
		}
	}
}

func TestConsumerTakesOnlyWholeSoundBatchesInOrder(t *testing.T) {
	at := func(offset ids.Offset) []byte {
		b := Shape{Records: 2, ValueBytes: 100}.build(7, 0, 0)
		b.SetBaseOffset(offset)
		return b
	}
	accept := func(batches ...[]byte) (int64, error) {
		return NewConsumer(nil, twoPartitions()).accept(&kmsg.FetchResponseTopicPartition{RecordBatches: slices.Concat(batches...)})
	}
	if got, err := accept(at(0), at(2), at(4)[:100]); got != 4 || err != nil {
		t.Errorf("two batches and a part gave %d records and %v, want 4", got, err)
	}
	if _, err := accept(at(0), at(4)); err == nil {
		t.Error("a gap passed")
	}
	damaged := at(0)
	damaged[100]++
	if _, err := accept(damaged); err == nil {
		t.Error("a damaged batch passed")
	}
}

func TestOnlyPassingTroubleIsTransient(t *testing.T) {
	for err, want := range map[error]bool{
		errConnection: true, kerr.NotLeaderForPartition: true,
		kerr.OutOfOrderSequenceNumber: false, errors.New("a failed check"): false, nil: false,
	} {
		if got := Transient(err); got != want {
			t.Errorf("Transient(%v) = %v", err, got)
		}
	}
}

func TestRestampedCommitHoldsTheNewOffset(t *testing.T) {
	c := NewCommitter(nil, "g", twoPartitions())
	c.stamped(1)
	req := kmsg.OffsetCommitRequest{Version: offsetsVersion}
	if err := req.ReadFrom(c.stamped(42)[headerBytes:]); err != nil {
		t.Fatal(err)
	}
	if got := req.Topics[0].Partitions; len(got) != 2 || got[0].Offset != 42 || got[1].Offset != 42 || got[1].Partition != 1 {
		t.Errorf("the request is %+v", req)
	}
}

func TestOnlyWhollyAcceptedCommitsCount(t *testing.T) {
	type results = []kmsg.OffsetCommitResponseTopicPartition
	for name, partitions := range map[string]results{
		"an error":            {{Partition: 0}, {Partition: 1, ErrorCode: kerr.StaleMemberEpoch.Code}},
		"a missing partition": {{Partition: 0}},
	} {
		reply := kmsg.OffsetCommitResponse{Topics: []kmsg.OffsetCommitResponseTopic{{Partitions: partitions}}}
		if NewCommitter(nil, "g", twoPartitions()).accept(&reply) == nil {
			t.Errorf("%s passed", name)
		}
	}
}

func TestOnlyEachCommitOnceAndInOrderPasses(t *testing.T) {
	p := Transactor{text: []byte("some text"), commits: 3}
	read := func(transactions ...int64) error {
		var values [][]byte
		for _, transaction := range transactions {
			values = append(values, p.value(transaction))
		}
		return p.accept(values)
	}
	if err := read(0, 1, 2); err != nil {
		t.Error(err)
	}
	for _, wrong := range [][]int64{{0, 1}, {0, 1, 2, 3}, {0, 1, 1}, {0, 2, 1}} {
		if read(wrong...) == nil {
			t.Errorf("the transactions %v passed", wrong)
		}
	}
}
