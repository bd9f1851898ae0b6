package conformance

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// expectOffsetDeletion checks the group's error and, if it has none, that of each partition.
func (c *client) expectOffsetDeletion(group string, code int16, codes map[partition]int16) {
	c.Helper()
	req, want, at := &kmsg.OffsetDeleteRequest{Group: group}, &kmsg.OffsetDeleteResponse{ErrorCode: code}, map[topic]int{}
	for p, partitionCode := range codes {
		i, ok := at[p.topic]
		if !ok {
			i, at[p.topic] = len(req.Topics), len(req.Topics)
			req.Topics = append(req.Topics, kmsg.OffsetDeleteRequestTopic{Topic: p.name})
			want.Topics = append(want.Topics, kmsg.OffsetDeleteResponseTopic{Topic: p.name})
		}
		req.Topics[i].Partitions = append(req.Topics[i].Partitions, kmsg.OffsetDeleteRequestTopicPartition{Partition: p.index})
		want.Topics[i].Partitions = append(want.Topics[i].Partitions, kmsg.OffsetDeleteResponseTopicPartition{Partition: p.index, ErrorCode: partitionCode})
	}
	if code != none {
		want.Topics = nil
	}
	expectAnyOrder(c, call[*kmsg.OffsetDeleteResponse](c, newest(kmsg.OffsetDelete), req), want)
}

func TestOffsetDeleteDeletesOnlyTheNamedOffsets(t *testing.T) {
	c := begin(t)
	group, known := c.newGroup(), c.newTopic(3)
	kept := known.partition(1).committedAt(2)
	c.commit(outsider(group), known.partition(0).committedAt(1), kept)
	c.expectOffsetDeletion(group, none, nil)
	c.expectOffsetDeletion(group, none, map[partition]int16{
		known.partition(0): none, known.partition(2): none,
		known.partition(3): unknownTopicOrPartition, known.partition(-1): unknownTopicOrPartition, missingTopic().partition(0): unknownTopicOrPartition,
	})
	c.expectOffsets(newest(kmsg.OffsetFetch), offsetsOf(group), kept)

	c.expectOffsetDeletion(group, none, map[partition]int16{kept.partition: none})
	c.expectOffsets(newest(kmsg.OffsetFetch), offsetsOf(group))
}

func TestOffsetDeleteRefusesAGroupBeforeItsPartitions(t *testing.T) {
	c := begin(t)
	p, worker := c.newPartition(), c.newWorker(c.newGroup()).lead(nil)
	c.commit(worker.committer(), p.committedAt(1))
	for group, code := range map[string]int16{"": invalidGroupID, c.newGroup(): groupIDNotFound, worker.group: nonEmptyGroup} {
		c.expectOffsetDeletion(group, code, nil)
		c.expectOffsetDeletion(group, code, map[partition]int16{p: none, missingTopic().partition(0): none})
	}
	equal(c, "offset", c.committed(worker.group, p), 1)
	worker.leave()
	c.expectOffsetDeletion(worker.group, none, map[partition]int16{p: none})
	equal(c, "offset once the group is empty", c.committed(worker.group, p), -1)
}

func TestOffsetDeleteSparesTheTopicsThatAnyConsumerSubscribesTo(t *testing.T) {
	c := begin(t)
	group, a, b, other := c.newGroup(), c.newPartition(), c.newPartition(), c.newPartition()
	leader, follower := c.newClassicMember(group, a.topic), c.newClassicMember(group, b.topic)
	follower.protocols[0].Metadata[1] = 99 // A version from the future starts as the first one does.
	stabilize(leader, follower)
	c.commit(leader.committer(), a.committedAt(1), b.committedAt(2), other.committedAt(3))
	c.expectOffsetDeletion(group, none, map[partition]int16{
		a: groupSubscribedToTopic, b: groupSubscribedToTopic, other: none, a.partition(1): unknownTopicOrPartition,
	})
	c.expectOffsets(newest(kmsg.OffsetFetch), offsetsOf(group), a.committedAt(1), b.committedAt(2))

	// The subscription is that of the generation.
	follower.leave()
	c.expectOffsetDeletion(group, none, map[partition]int16{b: groupSubscribedToTopic})
	leader.join()
	c.expectOffsetDeletion(group, none, map[partition]int16{a: groupSubscribedToTopic, b: none})
	leader.leave()
	c.expectOffsetDeletion(group, none, map[partition]int16{a: none})
	c.expectOffsets(newest(kmsg.OffsetFetch), offsetsOf(group))
}

func TestAConsumerWithAnUnreadableSubscriptionSubscribesToEverything(t *testing.T) {
	c := begin(t)
	m, p := c.newClassicMember(c.newGroup()), c.newPartition()
	m.protocols[0].Metadata = []byte{0, 0, 0, 0, 0, 9}
	m.lead(nil)
	c.expectOffsetDeletion(m.group, none, map[partition]int16{p: groupSubscribedToTopic})
}
