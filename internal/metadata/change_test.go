package metadata_test

import (
	"reflect"
	"slices"
	"testing"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
)

func TestABacklogFoldsChangesIntoOne(t *testing.T) {
	start := apply(t, &metadata.Image{}, topic(1, "old", 1)...).After
	var backlog metadata.Backlog
	image := start
	add := func(records ...metadata.Record) {
		change := apply(t, image, records...)
		backlog.Add(change)
		image = change.After
	}
	expect := func(want metadata.Change) {
		t.Helper()
		if got, ok := backlog.Take(); !reflect.DeepEqual(got, want) || ok != (want.After != nil) {
			t.Errorf("got %+v, %t; want %+v", got, ok, want)
		}
	}

	add(metadata.BrokerRecord{Broker: metadata.Broker{ID: 1}}, partition(1, 0, 1))
	add(metadata.BrokerConfigsRecord{Node: 1})
	add(topic(2, "brief", 1)...)
	add(partition(1, 0, 2), metadata.RemoveTopicRecord{ID: topicID(2)})
	expect(metadata.Change{Before: start, After: image, Topics: []ids.TopicID{topicID(1), topicID(2)}, Brokers: true, BrokerConfigs: true})
	expect(metadata.Change{})

	start = image
	add(partition(1, 0, 3))
	expect(metadata.Change{Before: start, After: image, Topics: []ids.TopicID{topicID(1)}})
}

func TestALeapListsTheTopicsOfBothImages(t *testing.T) {
	before := apply(t, &metadata.Image{}, slices.Concat(topic(1, "gone", 1), topic(2, "kept", 1))...).After
	after := apply(t, &metadata.Image{}, slices.Concat(topic(2, "kept", 1), topic(3, "new", 1))...).After
	got := before.LeapTo(after)
	if want := []ids.TopicID{topicID(1), topicID(2), topicID(3)}; !slices.Equal(got.Topics, want) || !got.Brokers || !got.BrokerConfigs {
		t.Errorf("got %+v, want everything changed, and the topics %v", got, want)
	}
}
