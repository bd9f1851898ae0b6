package api_test

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
)

// runWithOffsets runs a test in which the group "g" has committed to the topics
// "open" and "secret", with that metadata.
func runWithOffsets(t *testing.T, metadata string, test func(*rig)) {
	run(t, func(r *rig) {
		r.createTopic("open", 1)
		r.createTopic("secret", 1)
		r.serve(&kmsg.FindCoordinatorRequest{CoordinatorKey: "g"})
		synctest.Wait()
		for _, topic := range r.commitToBoth(metadata) {
			r.wantCode(topic.Partitions[0].ErrorCode, nil)
		}
		test(r)
	}, "offsets.topic.num.partitions=1")
}

func (r *rig) commitToBoth(metadata string) []kmsg.OffsetCommitResponseTopic {
	partitions := []kmsg.OffsetCommitRequestTopicPartition{{Offset: 7, Metadata: &metadata}}
	return ask[*kmsg.OffsetCommitResponse](r, &kmsg.OffsetCommitRequest{
		Version: 9, Group: "g", Generation: -1,
		Topics: []kmsg.OffsetCommitRequestTopic{{Topic: "open", Partitions: partitions}, {Topic: "secret", Partitions: partitions}},
	}).Topics
}

func (r *rig) deleteFromBoth() *kmsg.OffsetDeleteResponse {
	partitions := []kmsg.OffsetDeleteRequestTopicPartition{{}}
	return ask[*kmsg.OffsetDeleteResponse](r, &kmsg.OffsetDeleteRequest{
		Group: "g", Topics: []kmsg.OffsetDeleteRequestTopic{{Topic: "open", Partitions: partitions}, {Topic: "secret", Partitions: partitions}},
	})
}

// fetchOffsetsOfG asks so many times in one request. No topics are all topics.
func (r *rig) fetchOffsetsOfG(times int, topics ...kmsg.OffsetFetchRequestGroupTopic) []kmsg.OffsetFetchResponseGroup {
	groups := slices.Repeat([]kmsg.OffsetFetchRequestGroup{{Group: "g", Topics: topics}}, times)
	return ask[*kmsg.OffsetFetchResponse](r, &kmsg.OffsetFetchRequest{Version: 8, Groups: groups}).Groups
}

func TestOffsetsNeedRightsOnTheirGroup(t *testing.T) {
	runWithOffsets(t, "", func(r *rig) {
		r.denied = []auth.Resource{auth.Group.Named("g"), auth.Topic.Named("secret")}
		r.wantCode(r.commitToBoth("")[1].Partitions[0].ErrorCode, kerr.GroupAuthorizationFailed)
		r.wantCode(r.deleteFromBoth().ErrorCode, kerr.GroupAuthorizationFailed)
		r.wantCode(r.fetchOffsetsOfG(1)[0].ErrorCode, kerr.GroupAuthorizationFailed)

		old := &kmsg.OffsetFetchRequest{Version: 1, Group: "g", Topics: []kmsg.OffsetFetchRequestTopic{{Topic: "open", Partitions: []int32{0}}}}
		r.wantCode(ask[*kmsg.OffsetFetchResponse](r, old).Topics[0].Partitions[0].ErrorCode, kerr.GroupAuthorizationFailed)
	})
}

func TestOffsetsNeedRightsOnTheirTopic(t *testing.T) {
	runWithOffsets(t, "", func(r *rig) {
		r.denied = []auth.Resource{auth.Topic.Named("secret")}
		committed := r.commitToBoth("")
		r.wantCode(committed[0].Partitions[0].ErrorCode, nil)
		r.wantCode(committed[1].Partitions[0].ErrorCode, kerr.TopicAuthorizationFailed)

		named := r.fetchOffsetsOfG(1, kmsg.OffsetFetchRequestGroupTopic{Topic: "secret", Partitions: []int32{0}})[0].Topics[0].Partitions[0]
		r.wantCode(named.ErrorCode, kerr.TopicAuthorizationFailed)
		if all := r.fetchOffsetsOfG(1)[0].Topics; named.Offset != -1 || len(all) != 1 || all[0].Topic != "open" {
			r.Errorf("fetched offset %d by name, and in all %+v", named.Offset, all)
		}

		r.wantCode(r.deleteFromBoth().Topics[1].Partitions[0].ErrorCode, kerr.TopicAuthorizationFailed)
		r.denied = nil
		if left := r.fetchOffsetsOfG(1)[0].Topics; len(left) != 1 || left[0].Topic != "secret" {
			r.Errorf("deleting left %+v", left)
		}
	})
}

func TestRepeatsCannotInflateFetchedOffsetsWithoutLimit(t *testing.T) {
	runWithOffsets(t, strings.Repeat("m", 4096), func(r *rig) {
		groups := r.fetchOffsetsOfG(102)
		r.wantCode(groups[100].ErrorCode, nil)
		r.wantCode(groups[101].ErrorCode, kerr.InvalidRequest)

		again := kmsg.OffsetFetchRequestGroupTopic{Topic: "open", Partitions: make([]int32, 70_000)}
		r.wantCode(r.fetchOffsetsOfG(1, again)[0].ErrorCode, kerr.InvalidRequest)
	})
}
