package api_test

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/coordinator/group"
)

// makeGroups makes empty groups, each with an offset in the topic "t".
func (r *rig) makeGroups(groups ...string) {
	r.Helper()
	for _, id := range groups {
		r.wantCode(ask[*kmsg.FindCoordinatorResponse](r, &kmsg.FindCoordinatorRequest{CoordinatorKey: id}).ErrorCode, nil)
		resp := ask[*kmsg.OffsetCommitResponse](r, &kmsg.OffsetCommitRequest{
			Version: 8, Group: id, Generation: -1,
			Topics: []kmsg.OffsetCommitRequestTopic{{Topic: "t", Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: 1}}}},
		})
		r.wantCode(resp.Topics[0].Partitions[0].ErrorCode, nil)
	}
}

func (r *rig) wantListed(req kmsg.ListGroupsRequest, want ...string) {
	r.Helper()
	req.Version = 5
	resp := ask[*kmsg.ListGroupsResponse](r, &req)
	r.wantCode(resp.ErrorCode, nil)
	var got []string
	for _, g := range resp.Groups {
		got = append(got, g.Group)
	}
	if !slices.Equal(got, want) {
		r.Errorf("states %q and types %q list %q, want %q", req.StatesFilter, req.TypesFilter, got, want)
	}
}

func TestOnlyAnAllowedGroupKeyCreatesTheOffsetsTopic(t *testing.T) {
	run(t, func(r *rig) {
		r.denied = []auth.Resource{auth.Group.Named("secret")}
		find := func(keyType int8, keys ...string) []kmsg.FindCoordinatorResponseCoordinator {
			return ask[*kmsg.FindCoordinatorResponse](r, &kmsg.FindCoordinatorRequest{Version: 6, CoordinatorType: keyType, CoordinatorKeys: keys}).Coordinators
		}
		r.wantCode(find(0, "secret")[0].ErrorCode, kerr.GroupAuthorizationFailed)
		r.wantCode(find(1, "g")[0].ErrorCode, nil)
		r.wantCode(find(2, "g")[0].ErrorCode, kerr.UnsupportedVersion)
		r.wantCode(find(9, "g")[0].ErrorCode, kerr.InvalidRequest)
		r.wantListed(kmsg.ListGroupsRequest{})
		if r.service.Member.Image().Topic(group.Topic) != nil {
			r.Fatal("the topic exists")
		}

		if found := find(0, "secret", "g")[1]; found.ErrorCode != 0 || found.Host != "localhost" || found.Port != 9092 {
			r.Errorf("found %+v", found)
		}
		if topic := r.service.Member.Image().Topic(group.Topic); topic.NumPartitions() != 3 || topic.Configs["cleanup.policy"] != "compact" {
			r.Errorf("the topic has %d partitions and the settings %v", topic.NumPartitions(), topic.Configs)
		}
	}, "offsets.topic.num.partitions=3", "offsets.topic.replication.factor=3", "auto.create.topics.enable=false")
}

func TestGroupsStartAfreshWhenTheOffsetsTopicIsDeleted(t *testing.T) {
	run(t, func(r *rig) {
		r.createTopic("t", 1)
		r.makeGroups("old")
		r.deleteTopic(r.service.Member.Image().Topic(group.Topic).ID)
		r.makeGroups("new")
		r.wantListed(kmsg.ListGroupsRequest{}, "new")
	})
}

func TestGroupsAreListedAndDeletedAsFarAsTheCallerMay(t *testing.T) {
	run(t, func(r *rig) {
		r.createTopic("t", 1)
		r.makeGroups("b", "secret", "a")
		r.wantListed(kmsg.ListGroupsRequest{StatesFilter: []string{"stable", " EMPTY "}, TypesFilter: []string{"Classic"}}, "a", "b", "secret")
		r.wantListed(kmsg.ListGroupsRequest{StatesFilter: []string{"Stable"}})
		r.wantListed(kmsg.ListGroupsRequest{TypesFilter: []string{"consumer", "nonsense"}})

		r.denied = []auth.Resource{auth.Group.Named("secret")}
		resp := ask[*kmsg.DeleteGroupsResponse](r, &kmsg.DeleteGroupsRequest{Version: 3, Groups: []string{"a", "a", "secret", "none", "\xff"}})
		for i, want := range []*kerr.Error{nil, kerr.GroupIDNotFound, kerr.InvalidGroupID, kerr.GroupAuthorizationFailed} {
			r.wantCode(resp.Groups[i].ErrorCode, want)
		}
		r.wantListed(kmsg.ListGroupsRequest{}, "b", "secret")
		r.denied = append(r.denied, auth.TheCluster())
		r.wantListed(kmsg.ListGroupsRequest{}, "b")
	})
}
