package group

import (
	"slices"
	"testing"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
)

func TestGroupsHearOnlyOfTopicsThatAreCreatedGrownOrDeleted(t *testing.T) {
	created, grown, deleted, failedOver := ids.TopicID{1}, ids.TopicID{2}, ids.TopicID{3}, ids.TopicID{4}
	partition := func(topic ids.TopicID, index int32, leader ids.NodeID) metadata.Record {
		return metadata.PartitionRecord{Topic: topic, Index: index, Partition: metadata.Partition{Leader: leader}}
	}
	first, err := new(metadata.Image).Apply(
		metadata.TopicRecord{ID: grown, Name: "grown"}, partition(grown, 0, 1),
		metadata.TopicRecord{ID: deleted, Name: "deleted"}, partition(deleted, 0, 1),
		metadata.TopicRecord{ID: failedOver, Name: "failed-over"}, partition(failedOver, 0, 1),
	)
	if err != nil {
		t.Fatal(err)
	}
	second, err := first.After.Apply(
		metadata.TopicRecord{ID: created, Name: "created"}, partition(created, 0, 1),
		partition(grown, 1, 1), metadata.RemoveTopicRecord{ID: deleted}, partition(failedOver, 0, 2),
	)
	if err != nil {
		t.Fatal(err)
	}
	for name, change := range map[string]metadata.Change{"entry": second, "snapshot": first.After.LeapTo(second.After)} {
		if got := reshapedTopics(change); len(got) != 3 || slices.Contains(got, failedOver) {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
