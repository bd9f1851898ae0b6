package api_test

import (
	"errors"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/vfs"
)

// holdSyncs blocks every sync until release is called, which gives their result.
func (r *rig) holdSyncs() (release func(error)) {
	var result error
	released := make(chan struct{})
	r.disk.Intercept(func(op vfs.Op) error {
		if op.Kind != vfs.OpSync {
			return nil
		}
		<-released
		return result
	})
	return func(err error) {
		result = err
		close(released)
	}
}

func TestProduceIsAnsweredOnlyOnceItIsCommitted(t *testing.T) {
	for _, c := range []struct {
		sync error
		want *kerr.Error
	}{{nil, nil}, {errors.New("disk on fire"), kerr.KafkaStorageError}} {
		run(t, func(r *rig) {
			r.createTopic("t", 1)
			r.produce(plainBatch(1))
			release := r.holdSyncs()
			req := produceRequest("t", plainBatch(1))
			reply := r.serve(req)
			time.Sleep(time.Second)
			if reply.Ready() {
				r.Error("the reply is ready before the sync")
			}
			release(c.sync)
			topic := finish[*kmsg.ProduceResponse](r.Context(), r, req, reply).Topics[0]
			r.wantCode(topic.Partitions[0].ErrorCode, c.want)
			if topic.Topic != "t" || topic.Partitions[0].BaseOffset != 1 {
				r.Errorf("got %+v", topic)
			}
		})
	}
}

func TestProduceTimesOutOnceForAllItsPartitions(t *testing.T) {
	run(t, func(r *rig) {
		r.createTopic("t", 3)
		r.produce(plainBatch(1), plainBatch(1), plainBatch(1))
		defer r.holdSyncs()(nil)
		start := time.Now()
		resp := ask[*kmsg.ProduceResponse](r, produceRequest("t", plainBatch(1), plainBatch(1), plainBatch(1)))
		for _, p := range resp.Topics[0].Partitions {
			r.wantCode(p.ErrorCode, kerr.RequestTimedOut)
		}
		if got := time.Since(start); got != 30*time.Second {
			r.Errorf("answered after %v", got)
		}
	})
}

func TestProduceWithoutTheRightDoesNotRevealWhetherATopicExists(t *testing.T) {
	run(t, func(r *rig) {
		r.createTopic("there", 1)
		r.denied = []auth.Resource{auth.Topic.Named("there"), auth.Topic.Named("absent")}
		for _, name := range []string{"there", "absent"} {
			topic := ask[*kmsg.ProduceResponse](r, produceRequest(name, plainBatch(1))).Topics[0]
			r.wantCode(topic.Partitions[0].ErrorCode, kerr.TopicAuthorizationFailed)
			if topic.Topic != name {
				r.Errorf("the reply is about %q, want %q", topic.Topic, name)
			}
		}
	})
}

func TestRecordErrorsAreBoundedOverTheWholeResponse(t *testing.T) {
	run(t, func(r *rig) {
		const partitions, bound = 20, 4096
		r.createTopic("t", partitions)
		fromTheFuture := make([]batch.Record, batch.MaxRecordErrors)
		for i := range fromTheFuture {
			fromTheFuture[i].Timestamp = time.Now().Add(24 * time.Hour).UnixMilli()
		}
		var batches [][]byte
		for range partitions {
			batches = append(batches, batch.Build(batch.Anonymous(batch.None), fromTheFuture...))
		}
		listed := 0
		for _, p := range ask[*kmsg.ProduceResponse](r, produceRequest("t", batches...)).Topics[0].Partitions {
			r.wantCode(p.ErrorCode, kerr.InvalidTimestamp)
			listed += len(p.ErrorRecords)
		}
		if listed != bound {
			r.Errorf("%d records are blamed, want %d", listed, bound)
		}
	})
}

func TestEachOfManyPartitionsGetsItsOwnBatchAndResult(t *testing.T) {
	const partitions = 300
	run(t, func(r *rig) {
		id := r.createTopic("t", partitions)
		var batches [][]byte
		for i := range partitions {
			b := plainBatch(i)
			if i%7 == 0 {
				b[len(b)-1]++ // against its checksum
			}
			batches = append(batches, b)
		}
		results := ask[*kmsg.ProduceResponse](r, produceRequest("t", batches...)).Topics[0].Partitions
		for i, got := range ask[*kmsg.FetchResponse](r, fetchRequest(12, "t", id, partitions)).Topics[0].Partitions {
			want, stored := (*kerr.Error)(nil), len(batches[i])
			if i%7 == 0 {
				want, stored = kerr.CorruptMessage, 0
			}
			r.wantCode(results[i].ErrorCode, want)
			if results[i].Partition != int32(i) || len(got.RecordBatches) != stored {
				r.Errorf("partition %d: the result is for %d, and %d of %d bytes are stored", i, results[i].Partition, len(got.RecordBatches), stored)
			}
		}
	})
}
