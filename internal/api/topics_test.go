package api_test

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/clients"
)

// grant reconnects as a caller who may do only the given operations on one resource.
func (r *rig) grant(resource auth.Resource, ops ...auth.Operation) {
	r.service.Authorizer = func(_ auth.Caller, op auth.Operation, on auth.Resource) bool {
		return on == resource && slices.Contains(ops, op)
	}
	r.client = r.service.Connect(r.Context(), &clients.Conn{Listener: "PLAINTEXT", Caller: auth.Caller{Principal: auth.Anonymous}})
}

func (r *rig) exists(topic string) bool { return r.service.Member.Image().Topic(topic) != nil }

func (r *rig) metadata(version int16, topics ...kmsg.MetadataRequestTopic) *kmsg.MetadataResponse {
	r.Helper()
	return ask[*kmsg.MetadataResponse](r, &kmsg.MetadataRequest{Version: version, Topics: topics, AllowAutoTopicCreation: true})
}

func TestListingsRevealNothingOfTopicsThatTheCallerMayNotDescribe(t *testing.T) {
	run(t, func(r *rig) {
		r.createTopic("open", 1)
		secret := r.createTopic("secret", 1)
		r.grant(auth.Topic.Named("open"), auth.Describe)

		if all := r.metadata(12).Topics; len(all) != 1 || *all[0].Topic != "open" {
			r.Errorf("Metadata lists %+v", all)
		}
		page := ask[*kmsg.DescribeTopicPartitionsResponse](r, &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: 1})
		if len(page.Topics) != 1 || page.NextCursor != nil || page.Topics[0].AuthorizedOperations != 1<<auth.Describe {
			r.Errorf("DescribeTopicPartitions lists %+v, then %+v", page.Topics, page.NextCursor)
		}
		for _, name := range []string{"secret", "absent"} {
			listed := r.metadata(12, kmsg.MetadataRequestTopic{Topic: &name}).Topics[0]
			r.wantCode(listed.ErrorCode, kerr.TopicAuthorizationFailed)
			described := ask[*kmsg.DescribeTopicPartitionsResponse](r, &kmsg.DescribeTopicPartitionsRequest{
				Topics: []kmsg.DescribeTopicPartitionsRequestTopic{{Topic: name}},
			}).Topics[0]
			r.wantCode(described.ErrorCode, kerr.TopicAuthorizationFailed)
			if listed.TopicID == secret || described.TopicID == secret {
				r.Error("the topic's id was given away")
			}
		}
		byID := r.metadata(12, kmsg.MetadataRequestTopic{TopicID: secret}).Topics[0]
		if r.wantCode(byID.ErrorCode, kerr.TopicAuthorizationFailed); byID.Topic != nil {
			r.Error("the topic's name was given away")
		}
	})
}

func TestCreationOnFirstUseNeedsTheRightToCreateAndANameThatIsServed(t *testing.T) {
	run(t, func(r *rig) {
		for _, test := range []struct {
			name    string
			ops     []auth.Operation
			want    *kerr.Error
			created bool
		}{
			{"t", []auth.Operation{auth.Describe}, kerr.TopicAuthorizationFailed, false},
			{"t", []auth.Operation{auth.Describe, auth.Create}, kerr.UnknownTopicOrPartition, true},
			{"__consumer_offsets", []auth.Operation{auth.Describe, auth.Create}, kerr.UnknownTopicOrPartition, true},
			{"__transaction_state", []auth.Operation{auth.Describe, auth.Create}, kerr.UnknownTopicOrPartition, true},
			{"__share_group_state", []auth.Operation{auth.Describe, auth.Create}, kerr.UnknownTopicOrPartition, false},
		} {
			r.grant(auth.Topic.Named(test.name), test.ops...)
			r.wantCode(r.metadata(12, kmsg.MetadataRequestTopic{Topic: &test.name}).Topics[0].ErrorCode, test.want)
			if r.exists(test.name) != test.created {
				r.Errorf("%+v: created: %t", test, !test.created)
			}
		}
	})
}

func TestCreatingAndGrowingATopicNeedTheirRights(t *testing.T) {
	run(t, func(r *rig) {
		create := func(name string) kmsg.CreateTopicsResponseTopic {
			return ask[*kmsg.CreateTopicsResponse](r, &kmsg.CreateTopicsRequest{
				Version: 7, TimeoutMillis: 1000,
				Topics: []kmsg.CreateTopicsRequestTopic{{Topic: name, NumPartitions: 1, ReplicationFactor: 1}},
			}).Topics[0]
		}
		grow := func() int16 {
			return ask[*kmsg.CreatePartitionsResponse](r, &kmsg.CreatePartitionsRequest{
				TimeoutMillis: 1000, Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: "t", Count: 2}},
			}).Topics[0].ErrorCode
		}

		r.grant(auth.Topic.Named("t"), auth.Create)
		r.wantCode(create("u").ErrorCode, kerr.TopicAuthorizationFailed)
		created := create("t")
		r.wantCode(created.ErrorCode, nil)
		if r.wantCode(created.ConfigErrorCode, kerr.TopicAuthorizationFailed); len(created.Configs) > 0 {
			r.Error("the settings were shown without the right to describe them")
		}
		r.wantCode(grow(), kerr.TopicAuthorizationFailed)

		r.grant(auth.Topic.Named("t"), auth.Alter)
		r.wantCode(grow(), nil)
		r.grant(auth.TheCluster(), auth.Create)
		r.wantCode(create("u").ErrorCode, nil)
	})
}

func TestDeletingATopicNeedsItsRightsAndRevealsNoMoreThanTheyAllow(t *testing.T) {
	topic, denied := auth.Topic.Named("t"), kerr.TopicAuthorizationFailed
	for name, test := range map[string]struct {
		on           auth.Resource
		ops          []auth.Operation
		exists, byID bool
		want         *kerr.Error
		named        bool
	}{
		"no right":            {topic, nil, true, false, denied, true},
		"no right, no topic":  {topic, nil, false, false, denied, true},
		"no right, by id":     {topic, nil, true, true, denied, false},
		"describe":            {topic, []auth.Operation{auth.Describe}, true, false, denied, true},
		"describe, no topic":  {topic, []auth.Operation{auth.Describe}, false, false, kerr.UnknownTopicOrPartition, true},
		"describe, by id":     {topic, []auth.Operation{auth.Describe}, true, true, denied, true},
		"describe and delete": {topic, []auth.Operation{auth.Describe, auth.Delete}, true, false, nil, true},
		"delete on cluster":   {auth.TheCluster(), []auth.Operation{auth.Delete}, true, false, nil, true},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(r *rig) {
				target := kmsg.DeleteTopicsRequestTopic{Topic: new("t")}
				if test.exists {
					if id := r.createTopic("t", 1); test.byID {
						target = kmsg.DeleteTopicsRequestTopic{TopicID: id}
					}
				}
				r.grant(test.on, test.ops...)
				got := ask[*kmsg.DeleteTopicsResponse](r, &kmsg.DeleteTopicsRequest{
					Version: 6, TimeoutMillis: 1000, Topics: []kmsg.DeleteTopicsRequestTopic{target},
				}).Topics[0]
				r.wantCode(got.ErrorCode, test.want)
				if (got.Topic != nil) != test.named || r.exists("t") != (test.exists && test.want != nil) {
					r.Errorf("the answer is %+v; the topic exists: %t", got, r.exists("t"))
				}
			})
		})
	}
}

func TestAProducerIDNeedsARightToWrite(t *testing.T) {
	run(t, func(r *rig) {
		for _, test := range []struct {
			on            auth.Resource
			op            auth.Operation
			transactional *string
			want          *kerr.Error
		}{
			{auth.Topic.Any(), auth.Read, nil, kerr.ClusterAuthorizationFailed},
			{auth.Topic.Any(), auth.Write, nil, nil},
			{auth.TheCluster(), auth.IdempotentWrite, nil, nil},
			{auth.Topic.Any(), auth.Write, new("x"), kerr.TransactionalIDAuthorizationFailed},
			{auth.TransactionalID.Named("x"), auth.Write, new("x"), kerr.InvalidTransactionTimeout},
		} {
			r.grant(test.on, test.op)
			req := &kmsg.InitProducerIDRequest{TransactionalID: test.transactional}
			r.wantCode(ask[*kmsg.InitProducerIDResponse](r, req).ErrorCode, test.want)
		}
	})
}

func TestCreationOnFirstUseMakesTheTopicsThatFitInOneRequest(t *testing.T) {
	run(t, func(r *rig) {
		r.metadata(3, kmsg.MetadataRequestTopic{Topic: new("a")}, kmsg.MetadataRequestTopic{Topic: new("b")})
		if !r.exists("a") || r.exists("b") {
			r.Errorf("created a: %t, b: %t; want only a", r.exists("a"), r.exists("b"))
		}
	}, "num.partitions=5001")
}
