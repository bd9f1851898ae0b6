package api_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/ids"
)

const pollTime = time.Minute

// fetchRequest polls the first partitions of a topic for a byte, from offset 0.
func fetchRequest(version int16, name string, id ids.TopicID, partitions int32) *kmsg.FetchRequest {
	topic := kmsg.FetchRequestTopic{Topic: name, TopicID: id}
	for index := range partitions {
		p := kmsg.NewFetchRequestTopicPartition()
		p.Partition, p.PartitionMaxBytes = index, 1<<20
		topic.Partitions = append(topic.Partitions, p)
	}
	req := kmsg.NewPtrFetchRequest()
	req.Version, req.MinBytes, req.MaxWaitMillis = version, 1, int32(pollTime.Milliseconds())
	req.Topics = append(req.Topics, topic)
	return req
}

// poll starts a fetch. The function that it returns checks how long that took.
func (r *rig) poll(ctx context.Context, req *kmsg.FetchRequest) func(want time.Duration) *kmsg.FetchResponse {
	start, reply := time.Now(), r.serve(req)
	var took time.Duration
	answer := make(chan *kmsg.FetchResponse, 1)
	go func() {
		resp := finish[*kmsg.FetchResponse](ctx, r, req, reply)
		took = time.Since(start)
		answer <- resp
	}()
	synctest.Wait()
	return func(want time.Duration) *kmsg.FetchResponse {
		r.Helper()
		resp := <-answer
		if took != want {
			r.Errorf("answered after %v, want %v", took, want)
		}
		return resp
	}
}

func TestAPollEndsWithTheAppendThatReachesItsMinimum(t *testing.T) {
	run(t, func(r *rig) {
		req := fetchRequest(12, "t", r.createTopic("t", 1), 1)
		req.MinBytes = 1500
		answer := r.poll(r.Context(), req)
		for range 2 {
			time.Sleep(time.Second)
			r.produce(plainBatch(1000))
		}
		if p := answer(2 * time.Second).Topics[0].Partitions[0]; len(p.RecordBatches) != 2*len(plainBatch(1000)) {
			r.Errorf("got %d bytes", len(p.RecordBatches))
		}
	})
}

func TestAPollThatRunsOutOfTimeReturnsWhatThereIs(t *testing.T) {
	run(t, func(r *rig) {
		req := fetchRequest(12, "t", r.createTopic("t", 1), 1)
		req.MinBytes = 1500
		answer := r.poll(r.Context(), req)
		r.produce(plainBatch(1))
		if p := answer(pollTime).Topics[0].Partitions[0]; len(p.RecordBatches) == 0 || p.HighWatermark != 1 {
			r.Errorf("got %+v", p)
		}
	})
}

func TestRecordsThatDoNotFitCountTowardsTheMinimum(t *testing.T) {
	run(t, func(r *rig) {
		req := fetchRequest(12, "t", r.createTopic("t", 2), 2)
		req.MinBytes, req.MaxBytes = 1500, 1500
		r.produce(plainBatch(1000), plainBatch(1000))
		if p := r.poll(r.Context(), req)(0).Topics[0].Partitions; len(p[0].RecordBatches) == 0 || len(p[1].RecordBatches) != 0 {
			r.Errorf("got %d and %d bytes", len(p[0].RecordBatches), len(p[1].RecordBatches))
		}
	})
}

func TestAPollEndsWithItsContextOrTheIdleTimeOut(t *testing.T) {
	run(t, func(r *rig) {
		req := fetchRequest(12, "t", r.createTopic("t", 1), 1)
		ctx, cancel := context.WithTimeout(r.Context(), time.Second)
		defer cancel()
		r.wantCode(r.poll(ctx, req)(time.Second).Topics[0].Partitions[0].ErrorCode, nil)
		r.wantCode(r.poll(r.Context(), req)(5 * time.Second).Topics[0].Partitions[0].ErrorCode, nil)
	}, "connections.max.idle.ms=5000")
}

func TestLargePollsShareABoundAndSmallOnesAreOutsideIt(t *testing.T) {
	run(t, func(r *rig) {
		// Each partition of an unknown topic is charged for the long name.
		small := fetchRequest(12, "t", r.createTopic("t", 1), 1)
		large := fetchRequest(12, strings.Repeat("x", 30_000), ids.TopicID{}, 5000)
		large.Topics = append(large.Topics, small.Topics...)
		first := r.poll(r.Context(), large)
		r.poll(r.Context(), large)(0)
		r.poll(r.Context(), small)(pollTime)
		first(pollTime)
		r.poll(r.Context(), large)(pollTime)
	})
}

func TestASessionLearnsThatItsTopicWasDeletedThenReplaced(t *testing.T) {
	run(t, func(r *rig) {
		id := r.createTopic("t", 1)
		req := fetchRequest(13, "", id, 1)
		req.SessionEpoch = 0
		answer := r.poll(r.Context(), req)
		r.deleteTopic(id)
		resp := answer(0)
		r.wantCode(resp.Topics[0].Partitions[0].ErrorCode, kerr.UnknownTopicOrPartition)

		r.createTopic("t", 1)
		req.SessionID, req.SessionEpoch, req.Topics = resp.SessionID, 1, nil
		r.wantCode(r.poll(r.Context(), req)(0).Topics[0].Partitions[0].ErrorCode, kerr.InconsistentTopicID)
	})
}

func TestAFailedDiskEndsPollsWithTheErrorThatTheirVersionKnows(t *testing.T) {
	run(t, func(r *rig) {
		id := r.createTopic("t", 1)
		v5, v6 := r.poll(r.Context(), fetchRequest(5, "t", id, 1)), r.poll(r.Context(), fetchRequest(6, "t", id, 1))
		r.holdSyncs()(errors.New("disk on fire"))
		ask[*kmsg.ProduceResponse](r, produceRequest("t", plainBatch(1)))
		r.wantCode(v5(0).Topics[0].Partitions[0].ErrorCode, kerr.NotLeaderForPartition)
		r.wantCode(v6(0).Topics[0].Partitions[0].ErrorCode, kerr.KafkaStorageError)
	})
}

func TestAConsumerNeedsTheTopicAndAReplicaTheCluster(t *testing.T) {
	run(t, func(r *rig) {
		consumer := fetchRequest(16, "", r.createTopic("t", 1), 1)
		replica := *consumer
		replica.ReplicaState.ID = 7

		r.denied = []auth.Resource{auth.Topic.Named("t")}
		r.wantCode(r.poll(r.Context(), consumer)(0).Topics[0].Partitions[0].ErrorCode, kerr.TopicAuthorizationFailed)
		resp := r.poll(r.Context(), &replica)(0)
		p := resp.Topics[0].Partitions[0]
		r.wantCode(p.ErrorCode, kerr.NotLeaderForPartition)
		if p.CurrentLeader.LeaderID != int32(r.service.Settings.NodeID) || len(resp.Brokers) != 0 { // a replica is told no addresses
			r.Errorf("leader %+v is at %+v", p.CurrentLeader, resp.Brokers)
		}

		r.denied = []auth.Resource{auth.TheCluster()}
		r.wantCode(r.poll(r.Context(), &replica)(0).Topics[0].Partitions[0].ErrorCode, kerr.TopicAuthorizationFailed)
	})
}
