package api_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestAConsumerIsSentAtOnceToTheFollowerInItsRackIfItCanReachIt(t *testing.T) {
	runCluster(t, 2, func(nodes []*rig) {
		r := nodes[0]
		req := fetchRequest(12, "t", r.createOn(1, 2).TopicID, 1)
		r.produce(plainBatch(10))
		req.Rack, req.SessionEpoch = "rack2", 0
		for range 2 { // the second time in a session, with no other news
			resp := r.poll(r.Context(), req)(0)
			if p := resp.Topics[0].Partitions[0]; p.PreferredReadReplica != 2 || len(p.RecordBatches) != 0 {
				r.Errorf("at session epoch %d: %+v", req.SessionEpoch, p)
			}
			req.SessionID, req.SessionEpoch = resp.SessionID, 1
		}

		r.connect("UNSHARED")
		req.SessionID, req.SessionEpoch = 0, -1
		if p := r.poll(r.Context(), req)(0).Topics[0].Partitions[0]; p.PreferredReadReplica != -1 || len(p.RecordBatches) == 0 {
			r.Errorf("on a listener that the follower lacks: %+v", p)
		}
	}, "replica.selector.class=org.apache.kafka.common.replica.RackAwareReplicaSelector")
}

// stallFollower returns the leader of "t", whose follower is in sync but has died.
// With no quorum left, the ISR cannot shrink.
func stallFollower(nodes []*rig) *rig {
	r := nodes[0]
	r.createOn(1, 2)
	r.produce(plainBatch(10))
	nodes[1].kill()
	return r
}

func TestOnlyAFetchInAFollowersNameSeesWhatIsUncommittedAndItCommitsNothing(t *testing.T) {
	runCluster(t, 2, func(nodes []*rig) {
		r, write := stallFollower(nodes), produceRequest("t", plainBatch(10))
		write.TimeoutMillis = 100
		r.wantAfter("produce", 100*time.Millisecond, kerr.RequestTimedOut, func() int16 {
			return ask[*kmsg.ProduceResponse](r, write).Topics[0].Partitions[0].ErrorCode
		})
		fetch := func(replicaID int32, offset int64) kmsg.FetchResponseTopicPartition {
			req := fetchRequest(12, "t", [16]byte{}, 1)
			req.ReplicaID, req.MaxWaitMillis, req.Topics[0].Partitions[0].FetchOffset = replicaID, 0, offset
			return ask[*kmsg.FetchResponse](r, req).Topics[0].Partitions[0]
		}
		r.wantCode(fetch(2, 2).ErrorCode, nil)
		for replicaID, seesIt := range map[int32]bool{-1: false, -2: false, -3: true, 2: true} {
			if p := fetch(replicaID, 1); p.ErrorCode != 0 || p.HighWatermark != 1 || (len(p.RecordBatches) > 0) != seesIt {
				r.Errorf("as replica %d: %+v", replicaID, p)
			}
		}
		r.wantCode(fetch(1, 1).ErrorCode, kerr.NotLeaderForPartition)
		r.wantCode(fetch(3, 1).ErrorCode, kerr.NotLeaderForPartition)
	})
}

func TestDeleteRecordsWaitsForFollowersOnlyUntilItsTimeOut(t *testing.T) {
	runCluster(t, 2, func(nodes []*rig) {
		r := stallFollower(nodes)
		r.wantAfter("deletion", time.Second, kerr.RequestTimedOut, func() int16 {
			p := ask[*kmsg.DeleteRecordsResponse](r, &kmsg.DeleteRecordsRequest{TimeoutMillis: 1000, Topics: []kmsg.DeleteRecordsRequestTopic{
				{Topic: "t", Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: 1}}},
			}}).Topics[0].Partitions[0]
			if p.LowWatermark != 0 {
				r.Errorf("the low watermark is %d, past the follower's start", p.LowWatermark)
			}
			return p.ErrorCode
		})
	})
}
