package sim

import (
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/test/history"
)

// A consumer that has read from the new leader may come to the old one, by that node's own metadata.
// If it is told that its position does not exist, it resets, and reads records twice or never.
// A producer that is told of a gap in its sequence gives up, or may write its records twice.
func TestADeposedLeaderTellsNoClientThatItHasGoneTooFar(t *testing.T) {
	const laterEpoch, laterOffset, laterSequence = 1, 1 << 20, 9
	for name, heals := range map[string]bool{"cut off": false, "back, and unable to store the news": true} {
		t.Run(name, func(t *testing.T) {
			script{storage: metadataApart}.run(t, func(l *load) {
				produce := func(node, sequence int32) error {
					records := batch.Build(batch.Header{ProducerID: 1 << 40, BaseSequence: sequence}, batch.Record{Timestamp: time.Now().UnixMilli(), Value: []byte("probe")})
					resp, err := ask[*kmsg.ProduceResponse](l.cluster, node, 11, &kmsg.ProduceRequest{
						Acks: acksAll, TimeoutMillis: int32(requestTime.Milliseconds()),
						Topics: []kmsg.ProduceRequestTopic{{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: records}}}},
					})
					l.must(err)
					return kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode)
				}
				l.probes = append(l.probes, history.Record{Producer: history.Outsider, Value: "probe"})
				l.must(produce(1, 0))
				l.split([]int32{1}, l.others(1))
				l.awaitPartition(bystander, session+moment, 2, 2, 3)
				if heals {
					l.hangDisk(1, "/m/data", trouble{symptom: everything, lasts: time.Minute})
					l.healNetwork()
					time.Sleep(session)
				}
				fetch := func(node int32) error {
					resp, err := ask[*kmsg.FetchResponse](l.cluster, node, 11, &kmsg.FetchRequest{ReplicaID: -1, SessionEpoch: -1, Topics: []kmsg.FetchRequestTopic{
						{Topic: topic, Partitions: []kmsg.FetchRequestTopicPartition{{CurrentLeaderEpoch: -1, FetchOffset: laterOffset}}},
					}})
					l.must(err)
					return kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode)
				}
				validate := func(node, epoch int32) error {
					resp, err := ask[*kmsg.OffsetForLeaderEpochResponse](l.cluster, node, 3, &kmsg.OffsetForLeaderEpochRequest{Topics: []kmsg.OffsetForLeaderEpochRequestTopic{
						{Topic: topic, Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{CurrentLeaderEpoch: -1, LeaderEpoch: epoch}}},
					}})
					l.must(err)
					return kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode)
				}
				got := []error{fetch(1), validate(1, laterEpoch), produce(1, laterSequence), fetch(2), validate(2, laterEpoch+1), produce(2, laterSequence)}
				want := append(slices.Repeat([]error{kerr.NotLeaderForPartition}, 3), kerr.OffsetOutOfRange, nil, kerr.OutOfOrderSequenceNumber)
				if !slices.Equal(got, want) {
					l.fatalf("the old leader and the new answer %q, want %q", got, want)
				}
				l.judge()
			})
		})
	}
}
