package conformance

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// The versions of OffsetFetch that can ask for all offsets, for stable ones, and as a member.
const allOffsetsFrom, stableOffsetsFrom, fetchAsMemberFrom = 2, 7, 9

type groupOffsets = kmsg.OffsetFetchResponseGroup

// offsetFetchRequest has all the queries for a version that batches, and the first for the others.
func offsetFetchRequest(queries ...kmsg.OffsetFetchRequestGroup) *kmsg.OffsetFetchRequest {
	req := &kmsg.OffsetFetchRequest{Groups: queries, Group: queries[0].Group}
	if queries[0].Topics != nil {
		req.Topics = []kmsg.OffsetFetchRequestTopic{}
	}
	for _, t := range queries[0].Topics {
		req.Topics = append(req.Topics, kmsg.OffsetFetchRequestTopic{Topic: t.Topic, Partitions: t.Partitions})
	}
	return req
}

// offsetFetchResponse is to groups what offsetFetchRequest is to queries.
func offsetFetchResponse(groups ...groupOffsets) *kmsg.OffsetFetchResponse {
	resp := &kmsg.OffsetFetchResponse{Groups: groups, ErrorCode: groups[0].ErrorCode}
	for _, t := range groups[0].Topics {
		single := kmsg.OffsetFetchResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			single.Partitions = append(single.Partitions, kmsg.OffsetFetchResponseTopicPartition(p))
		}
		resp.Topics = append(resp.Topics, single)
	}
	return resp
}

func (c *client) fetchOffsets(v int16, queries ...kmsg.OffsetFetchRequestGroup) *kmsg.OffsetFetchResponse {
	c.Helper()
	return call[*kmsg.OffsetFetchResponse](c, v, offsetFetchRequest(queries...))
}

// holdingOffsets gives each run of commits to one topic an entry.
func holdingOffsets(group string, commits ...commit) groupOffsets {
	result := groupOffsets{Group: group}
	for i, o := range commits {
		if i == 0 || o.topic != commits[i-1].topic {
			result.Topics = append(result.Topics, kmsg.OffsetFetchResponseGroupTopic{Topic: o.name, TopicID: o.id})
		}
		last := &result.Topics[len(result.Topics)-1]
		last.Partitions = append(last.Partitions, kmsg.OffsetFetchResponseGroupTopicPartition{
			Partition: o.index, Offset: o.offset, LeaderEpoch: o.leaderEpoch, Metadata: o.metadata,
		})
	}
	return result
}

func (c *client) expectOffsets(v int16, query kmsg.OffsetFetchRequestGroup, want ...commit) {
	c.Helper()
	expectAnyOrder(c, c.fetchOffsets(v, query), offsetFetchResponse(holdingOffsets(query.Group, want...)))
}

func TestOffsetFetchReturnsWhatWasCommitted(t *testing.T) {
	c := begin(t)
	group, a, b := c.newGroup(), c.newTopic(3), c.newTopic(1)
	a0, a2, b0 := commit{a.partition(0), 10, 4, new("note")}, a.partition(2).committedAt(0), b.partition(0).committedAt(30)
	c.commit(outsider(group), a0, a2, b0)
	c.eachVersion(kmsg.OffsetFetch, func(c *client, v int16) {
		// Partitions come back in the order asked, repeats and all, whether they exist or not.
		want := list(b0, a2, a.partition(1).committedAt(-1), a0, a0, a.partition(3).committedAt(-1), a.partition(-1).committedAt(-1), b0)
		var asked []partition
		for _, o := range want {
			asked = append(asked, o.partition)
		}
		req := offsetFetchRequest(offsetsOf(group, asked...))
		for _, req.RequireStable = range list(false, v >= stableOffsetsFrom) {
			expect(c, call[*kmsg.OffsetFetchResponse](c, v, req), offsetFetchResponse(holdingOffsets(group, want...)))
		}

		query := offsetsOf(group)
		if v >= allOffsetsFrom {
			c.expectOffsets(v, query, a0, a2, b0)
		}
		query.Topics = []kmsg.OffsetFetchRequestGroupTopic{}
		c.expectOffsets(v, query)
		query.Topics = list(kmsg.OffsetFetchRequestGroupTopic{Topic: a.name, TopicID: a.id})
		expect(c, c.fetchOffsets(v, query),
			offsetFetchResponse(groupOffsets{Group: group, Topics: list(kmsg.OffsetFetchResponseGroupTopic{Topic: a.name, TopicID: a.id})}))
	})
}

func TestOffsetFetchOfAnUnknownGroupIsNoError(t *testing.T) {
	c := begin(t)
	group, p := c.newGroup(), c.newPartition()
	c.eachVersion(kmsg.OffsetFetch, func(c *client, v int16) {
		c.expectOffsets(v, offsetsOf(group, p), p.committedAt(-1))
		if v >= allOffsetsFrom {
			c.expectOffsets(v, offsetsOf(group))
		}
	})
	equal(c, "state of the group", c.describeClassicGroup(group).State, classicDead)
}

func TestOffsetFetchOfAnUnknownTopicIsAnErrorOnlyByID(t *testing.T) {
	c := begin(t)
	group, known := c.newGroup(), c.newPartition().committedAt(1)
	c.commit(outsider(group), known)
	c.eachVersion(kmsg.OffsetFetch, func(c *client, v int16) {
		for _, missing := range list(missingTopic().partition(0), topic{}.partition(0)) {
			want := holdingOffsets(group, missing.committedAt(-1), known)
			if v >= offsetsByTopicIDFrom {
				want.Topics[0].Partitions[0].ErrorCode = unknownTopicID
			}
			expectAnyOrder(c, c.fetchOffsets(v, offsetsOf(group, missing, known.partition)), offsetFetchResponse(want))
		}
	})
}

func TestOffsetFetchAnswersEachGroupOfABatchInOrder(t *testing.T) {
	c := begin(t)
	a, b, missing, p := c.newGroup(), c.newGroup(), c.newGroup(), c.newPartition()
	c.commit(outsider(a), p.committedAt(1))
	c.commit(outsider(b), p.committedAt(2))
	c.eachVersionFrom(kmsg.OffsetFetch, batchedFetchFrom, func(c *client, v int16) {
		expect(c, c.fetchOffsets(v, offsetsOf(b), offsetsOf(missing, p), offsetsOf(a, p), offsetsOf(b, p)), offsetFetchResponse(
			holdingOffsets(b, p.committedAt(2)), holdingOffsets(missing, p.committedAt(-1)), holdingOffsets(a, p.committedAt(1)), holdingOffsets(b, p.committedAt(2))))
		expect(c, call[*kmsg.OffsetFetchResponse](c, v, &kmsg.OffsetFetchRequest{}), &kmsg.OffsetFetchResponse{})
	})
}

func TestAClassicGroupGivesItsOffsetsToAnyone(t *testing.T) {
	c := begin(t)
	m, o := c.newWorker(c.newGroup()).lead(nil), c.newPartition().committedAt(1)
	c.commit(m.committer(), o)
	m.disturb()
	c.eachVersionFrom(kmsg.OffsetFetch, fetchAsMemberFrom, func(c *client, v int16) {
		query := offsetsOf(m.group, o.partition)
		query.MemberID, query.MemberEpoch = new("stranger"), 99
		c.expectOffsets(v, query, o)
	})
}
