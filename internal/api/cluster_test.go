package api_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/wire"
)

const forever = 1 << 30 // milliseconds

// clusterRequests has a request to each API that acts on the cluster as a whole,
// and how to ask it for its error code.
func clusterRequests(r *rig) map[kmsg.Key]func() int16 {
	return map[kmsg.Key]func() int16{
		kmsg.ElectLeaders: func() int16 {
			return ask[*kmsg.ElectLeadersResponse](r, &kmsg.ElectLeadersRequest{Version: 2, TimeoutMillis: forever}).ErrorCode
		},
		kmsg.AlterPartitionAssignments: func() int16 {
			return ask[*kmsg.AlterPartitionAssignmentsResponse](r, cancelMoves("t", 1)).ErrorCode
		},
		kmsg.ListPartitionReassignments: func() int16 {
			return ask[*kmsg.ListPartitionReassignmentsResponse](r, &kmsg.ListPartitionReassignmentsRequest{}).ErrorCode
		},
		kmsg.DescribeQuorum: func() int16 {
			return ask[*kmsg.DescribeQuorumResponse](r, &kmsg.DescribeQuorumRequest{Topics: []kmsg.DescribeQuorumRequestTopic{
				{Topic: "__cluster_metadata", Partitions: make([]kmsg.DescribeQuorumRequestTopicPartition, 1)},
			}}).ErrorCode
		},
		kmsg.AddRaftVoter: func() int16 {
			return ask[*kmsg.AddRaftVoterResponse](r, &kmsg.AddRaftVoterRequest{
				VoterID: 9, VoterDirectoryID: [16]byte{9}, Listeners: []kmsg.AddRaftVoterRequestListener{{Name: "controller"}},
			}).ErrorCode
		},
		kmsg.RemoveRaftVoter: func() int16 {
			return ask[*kmsg.RemoveRaftVoterResponse](r, &kmsg.RemoveRaftVoterRequest{VoterID: 9, VoterDirectoryID: [16]byte{9}}).ErrorCode
		},
		kmsg.UnregisterBroker: func() int16 {
			return ask[*kmsg.UnregisterBrokerResponse](r, &kmsg.UnregisterBrokerRequest{BrokerID: 9}).ErrorCode
		},
		kmsg.UnregisterController: func() int16 {
			return ask[*kmsg.UnregisterControllerResponse](r, &kmsg.UnregisterControllerRequest{ControllerID: 9}).ErrorCode
		},
		kmsg.UpdateFeatures: func() int16 {
			return ask[*kmsg.UpdateFeaturesResponse](r, &kmsg.UpdateFeaturesRequest{}).ErrorCode
		},
	}
}

// cancelMoves names partition 0 of a topic that many times.
func cancelMoves(topic string, times int) *kmsg.AlterPartitionAssignmentsRequest {
	return &kmsg.AlterPartitionAssignmentsRequest{TimeoutMillis: forever, Topics: []kmsg.AlterPartitionAssignmentsRequestTopic{
		{Topic: topic, Partitions: make([]kmsg.AlterPartitionAssignmentsRequestTopicPartition, times)},
	}}
}

// createOn creates the topic "t", with one partition on those nodes.
func (r *rig) createOn(nodes ...int32) kmsg.CreateTopicsResponseTopic {
	r.Helper()
	created := ask[*kmsg.CreateTopicsResponse](r, &kmsg.CreateTopicsRequest{
		Version: 7, TimeoutMillis: forever,
		Topics: []kmsg.CreateTopicsRequestTopic{{
			Topic: "t", NumPartitions: -1, ReplicationFactor: -1,
			ReplicaAssignment: []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: nodes}},
		}},
	}).Topics[0]
	r.wantCode(created.ErrorCode, nil)
	return created
}

// wantAfter checks both the code that request returns and how long it takes.
func (r *rig) wantAfter(what string, wait time.Duration, want *kerr.Error, request func() int16) {
	r.Helper()
	began := time.Now()
	if got, took := kerr.TypedErrorForCode(request()), time.Since(began); got != want || took != wait {
		r.Errorf("%s: got %v after %v, want %v after %v", what, got, took, want, wait)
	}
}

func TestActingOnTheClusterNeedsRightsOnIt(t *testing.T) {
	run(t, func(r *rig) {
		r.denied = []auth.Resource{auth.TheCluster()}
		for key, request := range clusterRequests(r) {
			r.wantAfter(key.Name(), 0, kerr.ClusterAuthorizationFailed, request)
		}
	})
}

func TestWithNoQuorumEveryWaitEndsAndMetadataIsStillServed(t *testing.T) {
	runCluster(t, 2, func(nodes []*rig) {
		r := nodes[0]
		r.createOn(1)
		nodes[1].kill()
		time.Sleep(10 * time.Second)

		for key, request := range clusterRequests(r) {
			wait := time.Minute
			if key == kmsg.AddRaftVoter || key == kmsg.RemoveRaftVoter {
				wait = 10 * time.Second
			}
			r.wantAfter(key.Name(), wait, kerr.RequestTimedOut, request)
		}
		r.wantAfter("settings", time.Minute, kerr.RequestTimedOut, func() int16 {
			return r.setSetting(kmsg.ConfigResourceTypeTopic, "t", "flush.ms")
		})
		r.wantAfter("deletion", time.Second, kerr.RequestTimedOut, func() int16 {
			return ask[*kmsg.DeleteTopicsResponse](r, &kmsg.DeleteTopicsRequest{TimeoutMillis: 1000, TopicNames: []string{"t"}}).Topics[0].ErrorCode
		})
		r.wantAfter("producer id", 5*time.Second, kerr.CoordinatorLoadInProgress, func() int16 {
			return ask[*kmsg.InitProducerIDResponse](r, kmsg.NewPtrInitProducerIDRequest()).ErrorCode
		})
		r.wantAfter("coordinator", 0, kerr.CoordinatorNotAvailable, func() int16 {
			return ask[*kmsg.FindCoordinatorResponse](r, &kmsg.FindCoordinatorRequest{CoordinatorKey: "g"}).ErrorCode
		})
		for name, want := range map[string]*kerr.Error{"t": nil, "new": kerr.UnknownTopicOrPartition} {
			r.wantAfter("metadata", 0, want, func() int16 {
				return ask[*kmsg.MetadataResponse](r, &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &name}}}).Topics[0].ErrorCode
			})
		}
	})
}

func TestNamingPartitionsCannotInflateACallToTheController(t *testing.T) {
	run(t, func(r *rig) {
		longest := strings.Repeat("x", 249)
		r.createTopic(longest, 1)
		for name, want := range map[string]*kerr.Error{
			longest: kerr.NoReassignmentInProgress, longest + strings.Repeat("x", 30_000): kerr.UnknownTopicOrPartition,
		} {
			resp := ask[*kmsg.AlterPartitionAssignmentsResponse](r, cancelMoves(name, 1000))
			r.wantCode(resp.Topics[0].Partitions[999].ErrorCode, want)
		}
		const tooMany = controller.MaxNamedPartitions + 1
		r.wantCode(ask[*kmsg.AlterPartitionAssignmentsResponse](r, cancelMoves("t", tooMany)).ErrorCode, kerr.PolicyViolation)
		r.wantCode(ask[*kmsg.ElectLeadersResponse](r, &kmsg.ElectLeadersRequest{
			Version: 1, TimeoutMillis: forever, Topics: []kmsg.ElectLeadersRequestTopic{{Topic: "t", Partitions: make([]int32, tooMany)}},
		}).ErrorCode, kerr.PolicyViolation)
	})
}

func TestAControllerListenerAdmitsOnlyTheAdminAPIsThatItAdvertises(t *testing.T) {
	runCluster(t, 1, func(nodes []*rig) {
		r := nodes[0]
		r.connect("CONTROLLER")
		var advertised []int16
		for _, served := range ask[*kmsg.ApiVersionsResponse](r, &kmsg.ApiVersionsRequest{}).ApiKeys {
			advertised = append(advertised, served.ApiKey)
		}
		want := []int16{17, 18, 19, 20, 29, 30, 31, 32, 33, 36, 37, 43, 44, 45, 46, 49, 50, 51, 55, 57, 60, 64, 80, 81, 94}
		if !slices.Equal(advertised, want) {
			r.Errorf("advertised %v, want %v", advertised, want)
		}
		for key := range int16(kmsg.MaxKey + 1) {
			if req := kmsg.RequestForKey(key); req != nil {
				if _, err := r.client.Admit(wire.Kind{Key: key, Version: req.MaxVersion()}, 100); (err == nil) != slices.Contains(advertised, key) {
					r.Errorf("API %d: %v", key, err)
				}
			}
		}
	})
}

func TestAControllerListenerDescribesControllersToThoseWhoMayAlterTheCluster(t *testing.T) {
	runCluster(t, 3, func(nodes []*rig) {
		r := nodes[2]
		r.connect("CONTROLLER")
		describe := func(version int16, endpointType int8) *kmsg.DescribeClusterResponse {
			return ask[*kmsg.DescribeClusterResponse](r, &kmsg.DescribeClusterRequest{Version: version, EndpointType: endpointType})
		}
		resp := describe(2, 2)
		var listed []string
		for _, node := range resp.Brokers {
			listed = append(listed, fmt.Sprintf("%d@%s:%d", node.NodeID, node.Host, node.Port))
		}
		if want := []string{"1@node1:9093", "2@node2:9093", "3@node3:9093"}; !slices.Equal(listed, want) ||
			resp.EndpointType != 2 || resp.ControllerID != int32(nodes[0].service.Member.Controller()) {
			r.Errorf("got %+v", resp)
		}
		r.wantCode(describe(0, 1).ErrorCode, kerr.InvalidRequest)
		r.wantCode(describe(1, 1).ErrorCode, kerr.MismatchedEndpointType)
		r.denied = []auth.Resource{auth.TheCluster()}
		r.wantCode(describe(2, 2).ErrorCode, kerr.ClusterAuthorizationFailed)
	})
}

func TestOnlyAControllerListenerTakesAnotherBrokersSettings(t *testing.T) {
	runCluster(t, 2, func(nodes []*rig) {
		const rate = "leader.replication.throttled.rate"
		r := nodes[1]
		r.wantCode(r.setSetting(kmsg.ConfigResourceTypeBroker, "2", rate), nil)
		r.wantCode(r.setSetting(kmsg.ConfigResourceTypeBroker, "1", rate), kerr.InvalidRequest)
		r.connect("CONTROLLER")
		r.wantCode(r.setSetting(kmsg.ConfigResourceTypeBroker, "1", rate), nil)
		r.wantCode(r.setSetting(kmsg.ConfigResourceTypeBroker, "9", rate), kerr.BrokerIDNotRegistered)
		r.wantCode(r.setSetting(99, "1", rate), kerr.UnsupportedVersion)
	})
}

func TestTheMinimumISRIsDescribedAsItIsInForce(t *testing.T) {
	runCluster(t, 3, func(nodes []*rig) {
		const key = "min.insync.replicas"
		r := nodes[0]
		want := func(typ kmsg.ConfigResourceType, name, value string) {
			r.Helper()
			resource := kmsg.DescribeConfigsRequestResource{ResourceType: typ, ResourceName: name, ConfigNames: []string{key}}
			if got := *r.describeSettings(resource)[0].Configs[0].Value; got != value {
				r.Errorf("%v %q has %s, want %s", typ, name, got, value)
			}
		}
		if !slices.ContainsFunc(r.createOn(1, 2, 3).Configs, func(c kmsg.CreateTopicsResponseTopicConfig) bool {
			return c.Name == key && *c.Value == "2"
		}) {
			r.Error("the new topic is not said to need two replicas")
		}
		r.createTopic("single", 1)
		want(kmsg.ConfigResourceTypeTopic, "t", "2")
		want(kmsg.ConfigResourceTypeTopic, "single", "1")
		want(kmsg.ConfigResourceTypeBroker, "1", "2")
		want(kmsg.ConfigResourceTypeBroker, "", "2")
		r.wantCode(r.setSetting(kmsg.ConfigResourceTypeTopic, "t", key), nil)
		want(kmsg.ConfigResourceTypeTopic, "t", "1")
	})
}
