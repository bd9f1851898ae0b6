package api_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/clients"
)

// dozingSession returns the next request of a session that has read the new topic "t"
// to its end, and names no partition.
func (r *rig) dozingSession(partitions int32) *kmsg.FetchRequest {
	r.Helper()
	req := fetchRequest(12, "t", r.createTopic("t", partitions), partitions)
	req.SessionEpoch, req.MaxWaitMillis = 0, 0
	req.SessionID = ask[*kmsg.FetchResponse](r, req).SessionID
	req.SessionEpoch, req.Topics = 1, nil
	ask[*kmsg.FetchResponse](r, req)
	req.SessionEpoch, req.MaxWaitMillis = 2, int32(pollTime.Milliseconds())
	return req
}

func (r *rig) produceTo(partition int32, b []byte) {
	r.Helper()
	req := produceRequest("t", b)
	req.Topics[0].Partitions[0].Partition = partition
	r.wantCode(ask[*kmsg.ProduceResponse](r, req).Topics[0].Partitions[0].ErrorCode, nil)
}

func TestAPollOnDozingPartitionsGathersItsMinimumInTheSessionsOrder(t *testing.T) {
	run(t, func(r *rig) {
		req := r.dozingSession(5)
		req.MinBytes = 2500
		answer := r.poll(r.Context(), req)
		for _, partition := range []int32{3, 1, 3} {
			time.Sleep(time.Second)
			r.produceTo(partition, plainBatch(1000))
		}
		got := answer(3 * time.Second).Topics[0].Partitions
		if len(got) != 2 || got[0].Partition != 1 || got[1].Partition != 3 || got[1].HighWatermark != 2 {
			r.Errorf("got %+v", got)
		}
	})
}

func TestDozingPartitionsReportWhatBefallsThem(t *testing.T) {
	for name, c := range map[string]struct {
		event func(*rig)
		want  *kerr.Error
	}{
		"a deleted topic": {func(r *rig) { r.deleteTopic(r.service.Member.Image().Topic("t").ID) }, kerr.UnknownTopicOrPartition},
		"a failed disk": {func(r *rig) {
			r.holdSyncs()(errors.New("disk on fire"))
			ask[*kmsg.ProduceResponse](r, produceRequest("t", plainBatch(1)))
		}, kerr.KafkaStorageError},
		"a new ACL": {func(r *rig) {
			r.wantCode(ask[*kmsg.CreateACLsResponse](r, &kmsg.CreateACLsRequest{Version: 3, Creations: []kmsg.CreateACLsRequestCreation{{
				ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: "t", ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
				Principal: "User:*", Host: "*", Operation: kmsg.ACLOperationRead, PermissionType: kmsg.ACLPermissionTypeDeny,
			}}}).Results[0].ErrorCode, nil)
			r.denied = []auth.Resource{auth.Topic.Named("t")}
		}, kerr.TopicAuthorizationFailed},
		"another caller": {func(r *rig) {
			r.client = r.service.Connect(r.Context(), &clients.Conn{Listener: "PLAINTEXT", Caller: auth.Caller{Principal: "User:other"}})
			r.denied = []auth.Resource{auth.Topic.Named("t")}
		}, kerr.TopicAuthorizationFailed},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(r *rig) {
				req := r.dozingSession(2)
				c.event(r)
				time.Sleep(time.Second)
				r.wantCode(r.poll(r.Context(), req)(0).Topics[0].Partitions[1].ErrorCode, c.want)
			}, "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer")
		})
	}
}

func TestAPollOutlivesItsSession(t *testing.T) {
	run(t, func(r *rig) {
		req := r.dozingSession(2)
		answer := r.poll(r.Context(), req)
		closing := *req
		closing.SessionEpoch = -1
		ask[*kmsg.FetchResponse](r, &closing)
		time.Sleep(time.Second)
		r.produceTo(1, plainBatch(1))
		if got := answer(time.Second).Topics[0].Partitions; len(got) != 1 || len(got[0].RecordBatches) == 0 {
			r.Errorf("got %+v", got)
		}
	})
}

// A client that lays each incremental reply over what it knew has to end up with what
// a fetch without a session finds.
func TestASessionTellsAllThatAFullFetchWould(t *testing.T) {
	const partitions = 6
	for seed := range uint64(20) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			run(t, func(r *rig) {
				random := rand.New(rand.NewPCG(seed, 0))
				req, full := r.dozingSession(partitions), fetchRequest(12, "t", [16]byte{}, partitions)
				req.MaxWaitMillis, full.MaxWaitMillis = 0, 0
				wants := full.Topics[0].Partitions
				var known [partitions]kmsg.FetchResponseTopicPartition
				for ; req.SessionEpoch < 100; req.SessionEpoch++ {
					req.Topics = nil
					switch i := random.Int32N(partitions); random.IntN(5) {
					case 0:
						r.produceTo(i, plainBatch(1))
					case 1:
						ask[*kmsg.DeleteRecordsResponse](r, &kmsg.DeleteRecordsRequest{Topics: []kmsg.DeleteRecordsRequestTopic{
							{Topic: "t", Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Partition: i, Offset: -1}}},
						}})
					case 2, 3:
						wants[i].FetchOffset = max(known[i].HighWatermark+random.Int64N(5)/2-1, 0)
						req.Topics = []kmsg.FetchRequestTopic{{Topic: "t", Partitions: wants[i : i+1]}}
					}
					for i := range known {
						known[i].RecordBatches, known[i].ErrorCode = nil, 0
					}
					for _, topic := range ask[*kmsg.FetchResponse](r, req).Topics {
						for _, p := range topic.Partitions {
							known[p.Partition] = p
						}
					}
					for i, want := range ask[*kmsg.FetchResponse](r, full).Topics[0].Partitions {
						if got := known[i]; got.ErrorCode != want.ErrorCode || got.HighWatermark != want.HighWatermark ||
							got.LogStartOffset != want.LogStartOffset || !bytes.Equal(got.RecordBatches, want.RecordBatches) {
							r.Fatalf("epoch %d, partition %d: got %+v, want %+v", req.SessionEpoch, i, got, want)
						}
					}
				}
			})
		})
	}
}
