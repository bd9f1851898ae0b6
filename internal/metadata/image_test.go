package metadata_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"testing"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
)

func apply(t testing.TB, image *metadata.Image, records ...metadata.Record) metadata.Change {
	t.Helper()
	change, err := image.Apply(records...)
	if err != nil {
		t.Fatal(err)
	}
	return change
}

func topicID(n int) (id ids.TopicID) {
	binary.BigEndian.PutUint32(id[:], uint32(n))
	return id
}

func partition(topic int, index int32, epoch ids.LeaderEpoch) metadata.Record {
	return metadata.PartitionRecord{Topic: topicID(topic), Index: index, Partition: metadata.Partition{
		Replicas: []metadata.Replica{{Node: 1}}, ISR: []ids.NodeID{1}, Leader: 1, LeaderEpoch: epoch,
	}}
}

func topic(n int, name string, partitions int32) []metadata.Record {
	records := []metadata.Record{metadata.TopicRecord{ID: topicID(n), Name: name}}
	for index := range partitions {
		records = append(records, partition(n, index, 0))
	}
	return records
}

func TestAChangeListsWhatItTouchedAndLeavesTheOldImageAlone(t *testing.T) {
	before := apply(t, &metadata.Image{}, slices.Concat(topic(1, "same", 1), topic(2, "changed", 2), topic(3, "gone", 1))...).After
	snapshot := metadata.Encode(before.Records())

	change := apply(t, before, slices.Concat(
		[]metadata.Record{partition(2, 0, 1), partition(2, 2, 0), metadata.RemoveTopicRecord{ID: topicID(3)}},
		topic(4, "gone", 1),
	)...)

	if want := []ids.TopicID{topicID(2), topicID(3), topicID(4)}; !slices.Equal(change.Topics, want) || change.BrokerConfigs {
		t.Errorf("the change lists %v (broker configs: %t), want %v", change.Topics, change.BrokerConfigs, want)
	}
	after := change.After
	if after.Topic("same") != before.Topic("same") {
		t.Error("an untouched topic was copied")
	}
	if got := after.Topic("changed"); got.NumPartitions() != 3 || got != after.TopicByID(topicID(2)) {
		t.Errorf("the changed topic is %+v by name and %+v by id", got, after.TopicByID(topicID(2)))
	}
	if after.TopicByID(topicID(3)) != nil || after.Topic("gone").ID != topicID(4) {
		t.Error("the deleted topic outlived its successor's creation")
	}
	if !bytes.Equal(metadata.Encode(before.Records()), snapshot) {
		t.Error("the earlier image changed")
	}
}

func TestLookalikesAreFoundWhileAnyOfThemExists(t *testing.T) {
	image := apply(t, &metadata.Image{}, slices.Concat(topic(1, "a.b", 1), topic(2, "a_b", 1), topic(3, "a.b.c", 1))...).After
	expect := func(name, want string) {
		t.Helper()
		if got, ok := image.Lookalike(name); got != want || ok != (want != "") {
			t.Errorf("Lookalike(%q) = %q, %t; want %q", name, got, ok, want)
		}
	}
	expect("a_b_c", "a.b.c")
	expect("a.", "")
	expect("ab", "")
	image = apply(t, image, metadata.RemoveTopicRecord{ID: topicID(1)}).After
	expect("a.b", "a_b")
	image = apply(t, image, metadata.RemoveTopicRecord{ID: topicID(2)}).After
	expect("a.b", "")
}

func TestRecordsThatDoNotFitAreRefused(t *testing.T) {
	image := apply(t, &metadata.Image{}, append(topic(1, "t", 1),
		metadata.ClusterRecord{ID: "c"}, metadata.ProducerIDsRecord{Next: 1000})...).After
	for name, record := range map[string]metadata.Record{
		"second founding":         metadata.ClusterRecord{ID: "d"},
		"name taken":              metadata.TopicRecord{ID: topicID(2), Name: "t"},
		"id taken":                metadata.TopicRecord{ID: topicID(1), Name: "u"},
		"gap in partitions":       partition(1, 2, 0),
		"negative partition":      partition(1, -1, 0),
		"partition of no topic":   partition(2, 0, 0),
		"configs of no topic":     metadata.TopicConfigsRecord{Topic: topicID(2)},
		"removal of no topic":     metadata.RemoveTopicRecord{ID: topicID(2)},
		"producer ids going back": metadata.ProducerIDsRecord{Next: 999},
		"newer format level":      metadata.FeatureRecord{Name: metadata.FormatFeature, Level: metadata.FormatLevel + 1},
	} {
		if _, err := image.Apply(record); err == nil {
			t.Errorf("%s: applied", name)
		}
	}
}

func TestTheCostOfAChangeFollowsItsSize(t *testing.T) {
	const partitions = 20_000
	for _, topics := range []int{1, partitions} {
		t.Run(fmt.Sprint(topics, " topics"), func(t *testing.T) {
			var create, touchAll []metadata.Record
			for n := range topics {
				create = append(create, topic(n, fmt.Sprint("t", n), int32(partitions/topics))...)
				for index := range int32(partitions / topics) {
					touchAll = append(touchAll, partition(n, index, 1))
				}
			}
			image := apply(t, &metadata.Image{}, create...).After

			if one := testing.AllocsPerRun(1, func() { apply(t, image, touchAll[partitions/2]) }); one > 50 {
				t.Errorf("changing one partition took %v allocations", one)
			}
			if all := testing.AllocsPerRun(1, func() { apply(t, image, touchAll...) }); all > 6*partitions {
				t.Errorf("changing all %d partitions took %v allocations", partitions, all)
			}
		})
	}
}
