package api_test

import (
	"slices"
	"testing"
	"testing/synctest"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
)

func (r *rig) joinConsumerGroup(pattern string, topics ...string) *kmsg.ConsumerGroupHeartbeatResponse {
	return ask[*kmsg.ConsumerGroupHeartbeatResponse](r, &kmsg.ConsumerGroupHeartbeatRequest{
		Version: 1, Group: "g", MemberID: "m", RebalanceTimeoutMillis: 60_000,
		SubscribedTopicNames: topics, SubscribedTopicRegex: &pattern, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	})
}

func (r *rig) describeConsumerGroups(ids ...string) []kmsg.ConsumerGroupDescribeResponseGroup {
	return ask[*kmsg.ConsumerGroupDescribeResponse](r, &kmsg.ConsumerGroupDescribeRequest{Groups: ids}).Groups
}

func TestAConsumerGroupNeedsRightsOnItAndItsTopics(t *testing.T) {
	runWithCoordinator(t, func(r *rig) {
		r.createTopic("t", 1)
		r.wantCode(r.joinConsumerGroup("", "t").ErrorCode, nil)

		r.denied = []auth.Resource{auth.Topic.Named("t")}
		r.wantCode(r.joinConsumerGroup("", "other", "t").ErrorCode, kerr.TopicAuthorizationFailed)
		described := r.describeConsumerGroups("g")[0]
		r.wantCode(described.ErrorCode, kerr.TopicAuthorizationFailed)
		if len(described.Members) > 0 {
			r.Errorf("the refusal shows the members %+v", described.Members)
		}

		r.denied = append(r.denied, auth.Group.Named("g"))
		r.wantCode(r.joinConsumerGroup("", "t").ErrorCode, kerr.GroupAuthorizationFailed)
		groups := r.describeConsumerGroups("other", "", "g")
		r.wantCode(groups[0].ErrorCode, kerr.GroupAuthorizationFailed)
		r.wantCode(groups[1].ErrorCode, kerr.InvalidGroupID)
		r.wantCode(groups[2].ErrorCode, kerr.GroupIDNotFound)
	})
}

func TestARegularExpressionSkipsTopicsThatTheClientMayNotSee(t *testing.T) {
	runWithCoordinator(t, func(r *rig) {
		open := r.createTopic("t-open", 1)
		r.createTopic("t-secret", 1)
		r.denied = []auth.Resource{auth.Topic.Named("t-secret")}
		r.joinConsumerGroup("t-.*")
		synctest.Wait()
		if topics := r.joinConsumerGroup("t-.*").Assignment.Topics; len(topics) != 1 || topics[0].TopicID != open {
			r.Errorf("the member was given %+v, want t-open alone", topics)
		}
	})
}

func TestALoneMemberOfALargeGroupIsAssignedInItsFirstReply(t *testing.T) {
	runWithCoordinator(t, func(r *rig) {
		r.createTopic("t", 600)
		if topics := r.joinConsumerGroup("", "t").Assignment.Topics; len(topics) != 1 || len(topics[0].Partitions) != 600 {
			r.Errorf("the member was given %+v, want all 600 partitions", topics)
		}
	})
}

func TestAConsumerGroupIsDescribedAgainOnlySoOften(t *testing.T) {
	runWithCoordinator(t, func(r *rig) {
		r.joinConsumerGroup("", "t")
		groups := r.describeConsumerGroups(slices.Repeat([]string{"g"}, 102)...)
		r.wantCode(groups[100].ErrorCode, nil)
		r.wantCode(groups[101].ErrorCode, kerr.InvalidRequest)
	})
}
