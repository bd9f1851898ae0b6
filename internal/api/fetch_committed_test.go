package api_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/producer"
)

// openOnPartition opens a transaction on the topic "t" with one batch, past the
// coordinator. The function that it returns ends it.
func (r *rig) openOnPartition(id ids.ProducerID, valueSize int) (end func(batch.Marker)) {
	r.Helper()
	p, err := r.service.Replicas.Partition("t", 0)
	r.must(err)
	guard, _, err := p.Guard(ids.Producer{ID: id}, 0, false)
	r.must(err)
	a, err := p.Append(batchOf(batch.Header{ProducerID: id, Transactional: true}, valueSize), -1, new(batch.Allowance), guard)
	r.must(err)
	r.must(a.Commit.Wait(r.Context(), time.Now()))
	return func(marker batch.Marker) {
		r.Helper()
		commit, err := p.AppendMarker(ids.NoLeaderEpoch, producer.Ending{Producer: ids.Producer{ID: id}, Marker: marker})
		r.must(err)
		r.must(commit.Wait(r.Context(), time.Now()))
	}
}

func TestACommittedPollCountsOnlyStableBytesAndEndsWithTheMarker(t *testing.T) {
	run(t, func(r *rig) {
		req := fetchRequest(12, "t", r.createTopic("t", 1), 1)
		req.IsolationLevel, req.MinBytes = 1, 500
		answer := r.poll(r.Context(), req)
		r.produce(plainBatch(1))
		end := r.openOnPartition(7, 1000)
		r.produce(plainBatch(1000))
		time.Sleep(time.Second)
		end(batch.Marker{})
		p := answer(time.Second).Topics[0].Partitions[0]
		want := []kmsg.FetchResponseTopicPartitionAbortedTransaction{{ProducerID: 7, FirstOffset: 1}}
		if p.LastStableOffset != 4 || !reflect.DeepEqual(p.AbortedTransactions, want) {
			r.Errorf("stable up to %d, with the aborts %+v", p.LastStableOffset, p.AbortedTransactions)
		}
	})
}

func TestACommittedPollWaitsOutAnOpenTransactionAndAnotherDoesNot(t *testing.T) {
	run(t, func(r *rig) {
		req := fetchRequest(12, "t", r.createTopic("t", 1), 1)
		r.openOnPartition(7, 1)
		if p := r.poll(r.Context(), req)(0).Topics[0].Partitions[0]; len(p.RecordBatches) == 0 || p.LastStableOffset != 0 || p.AbortedTransactions != nil {
			r.Errorf("read_uncommitted got %+v", p)
		}
		req.IsolationLevel = 1
		if p := r.poll(r.Context(), req)(pollTime).Topics[0].Partitions[0]; len(p.RecordBatches) > 0 || p.LastStableOffset != 0 || p.HighWatermark != 1 {
			r.Errorf("read_committed got %+v", p)
		}
	})
}
