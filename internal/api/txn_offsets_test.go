package api_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/coordinator/group"
	"github.com/odradek-mq/odradek/internal/coordinator/txn"
)

// wantStaged stages an offset of the group "g" in the topics "open" and "secret",
// for a producer that no coordinator knows.
func (r *rig) wantStaged(version int16, open, secret *kerr.Error) {
	r.Helper()
	partitions := []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: 8}}
	topics := ask[*kmsg.TxnOffsetCommitResponse](r, &kmsg.TxnOffsetCommitRequest{
		Version: version, TransactionalID: "x", Group: "g", Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: "open", Partitions: partitions}, {Topic: "secret", Partitions: partitions}},
	}).Topics
	r.wantCode(topics[0].Partitions[0].ErrorCode, open)
	r.wantCode(topics[1].Partitions[0].ErrorCode, secret)
}

// leaderOf returns the node that leads the first partition of a topic, and the others.
func leaderOf(nodes []*rig, topic string) (leader *rig, others []*rig) {
	p, _ := nodes[0].service.Member.Image().Topic(topic).Partition(0)
	for _, r := range nodes {
		if r.service.Settings.NodeID == p.Leader {
			leader = r
		} else {
			others = append(others, r)
		}
	}
	return leader, others
}

func TestStagingNeedsRightsOnTheTransactionalIDThenTheGroupThenEachTopic(t *testing.T) {
	runWithOffsets(t, "", func(r *rig) {
		r.denied = []auth.Resource{auth.TransactionalID.Named("x"), auth.Group.Named("g"), auth.Topic.Named("secret")}
		r.wantStaged(5, kerr.TransactionalIDAuthorizationFailed, kerr.TransactionalIDAuthorizationFailed)
		r.denied = r.denied[1:]
		r.wantStaged(5, kerr.GroupAuthorizationFailed, kerr.GroupAuthorizationFailed)
		r.denied = r.denied[1:]
		r.wantStaged(5, kerr.CoordinatorNotAvailable, kerr.TopicAuthorizationFailed)
	})
}

func TestOnlyTheOlderProtocolStagesUnverifiedWhenTheCheckIsOff(t *testing.T) {
	run(t, func(r *rig) {
		r.createTopic("open", 1)
		r.wantStaged(4, kerr.CoordinatorNotAvailable, kerr.UnknownTopicOrPartition)
		r.serve(&kmsg.FindCoordinatorRequest{CoordinatorKey: "g"})
		synctest.Wait()
		r.wantStaged(5, kerr.CoordinatorNotAvailable, kerr.UnknownTopicOrPartition)
		r.wantStaged(4, nil, kerr.UnknownTopicOrPartition)
	}, "offsets.topic.num.partitions=1", "transaction.partition.verification.enable=false")
}

func TestStagingIsRetriedWhileTheProducersCoordinatorIsOutOfReach(t *testing.T) {
	runCluster(t, 2, func(nodes []*rig) {
		nodes[0].createTopic("open", 1)
		for node, topic := range []string{group.Topic, txn.Topic} {
			_, err := nodes[0].service.Member.CreateTopics(nodes[0].Context(), []kmsg.CreateTopicsRequestTopic{{
				Topic: topic, NumPartitions: -1, ReplicationFactor: -1,
				ReplicaAssignment: []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: []int32{int32(node + 1)}}},
			}}, false)
			nodes[0].must(err)
		}
		synctest.Wait()
		r := nodes[0]
		r.wantStaged(2, kerr.InvalidProducerIDMapping, kerr.UnknownTopicOrPartition)
		nodes[1].kill()
		r.wantStaged(2, kerr.CoordinatorLoadInProgress, kerr.UnknownTopicOrPartition)
		r.wantStaged(1, kerr.CoordinatorNotAvailable, kerr.UnknownTopicOrPartition)
	})
}

func TestANodeThatMayHaveBeenReplacedGivesStableOffsetsOnlyIfItCanStillCommit(t *testing.T) {
	for replicas, want := range map[string]*kerr.Error{"3": kerr.NotCoordinator, "1": nil} {
		runCluster(t, 3, func(nodes []*rig) {
			nodes[0].createTopic("t", 1)
			nodes[0].serve(&kmsg.FindCoordinatorRequest{CoordinatorKey: "g"})
			time.Sleep(time.Second)
			r, others := leaderOf(nodes, group.Topic)
			r.makeGroups("g")
			wantFetched := func(stable bool, want *kerr.Error) {
				r.Helper()
				resp := ask[*kmsg.OffsetFetchResponse](r, &kmsg.OffsetFetchRequest{Version: 7, Group: "g", RequireStable: stable})
				if r.wantCode(resp.ErrorCode, want); want == nil && (len(resp.Topics) != 1 || resp.Topics[0].Partitions[0].Offset != 1) {
					r.Errorf("fetched %+v", resp.Topics)
				}
			}
			wantFetched(true, nil)

			// To this node it is the same whether the others are dead or have gone on without it.
			for _, other := range others {
				other.kill()
			}
			time.Sleep(10 * time.Second)
			wantFetched(false, nil)
			wantFetched(true, want)
		}, "offsets.topic.num.partitions=1", "offsets.topic.replication.factor="+replicas)
	}
}
