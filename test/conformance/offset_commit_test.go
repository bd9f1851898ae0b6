package conformance

import (
	"math"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// The versions of OffsetCommit at which fields and errors begin.
const (
	commitMemberFrom        = 1
	commitRetentionFrom     = 2
	commitRetentionUntil    = 4
	commitLeaderEpochFrom   = 6
	commitInstanceFrom      = 7
	commitGroupNotFoundFrom = 9
	// offsetsByTopicIDFrom holds for OffsetFetch too.
	offsetsByTopicIDFrom = 10
)

func (o commit) noting(metadata string) commit {
	o.metadata = &metadata
	return o
}

// commitAnswer is a topic in a response. Its arguments are pairs of a partition and its error.
func (t topic) commitAnswer(pairs ...[2]int32) kmsg.OffsetCommitResponseTopic {
	answer := kmsg.OffsetCommitResponseTopic{Topic: t.name, TopicID: t.id}
	for _, pair := range pairs {
		answer.Partitions = append(answer.Partitions, kmsg.OffsetCommitResponseTopicPartition{Partition: pair[0], ErrorCode: int16(pair[1])})
	}
	return answer
}

func (c *client) expectCommit(v int16, req *kmsg.OffsetCommitRequest, want ...kmsg.OffsetCommitResponseTopic) {
	c.Helper()
	expectAnyOrder(c, call[*kmsg.OffsetCommitResponse](c, v, req), &kmsg.OffsetCommitResponse{Topics: want})
}

// noSuchTopic is the error for a topic that is unknown to OffsetCommit.
func noSuchTopic(v int16) int32 {
	if v >= offsetsByTopicIDFrom {
		return unknownTopicID
	}
	return unknownTopicOrPartition
}

func TestOffsetCommitStoresEveryField(t *testing.T) {
	c := begin(t)
	a, b := c.newTopic(3), c.newTopic(2)
	c.eachVersion(kmsg.OffsetCommit, func(c *client, v int16) {
		group := c.newGroup()
		// No offset or epoch is checked against the log.
		commits := list(
			commit{a.partition(0), 42, 7, new("größe \x00")},
			commit{a.partition(1), math.MaxInt64, 0, nil},
			commit{a.partition(2), -5, -1, new("")},
			commit{b.partition(1), -1, math.MaxInt32, new("none")})
		c.expectCommit(v, outsider(group).request(commits...),
			a.commitAnswer([2]int32{0, none}, [2]int32{1, none}, [2]int32{2, none}), b.commitAnswer([2]int32{1, none}))

		commits[1].metadata = new("")
		for i := range commits {
			if v < commitLeaderEpochFrom {
				commits[i].leaderEpoch = -1
			}
		}
		c.expectOffsets(newest(kmsg.OffsetFetch), offsetsOf(group), commits...)
	})
}

func TestTheLastCommitWins(t *testing.T) {
	c := begin(t)
	group, p := c.newGroup(), c.newPartition()
	c.commit(outsider(group), commit{p, 9, 3, new("first")})
	c.expectCommit(newest(kmsg.OffsetCommit), outsider(group).request(p.committedAt(8), p.committedAt(2)), p.commitAnswer([2]int32{0, none}, [2]int32{0, none}))
	c.expectOffsets(newest(kmsg.OffsetFetch), offsetsOf(group), p.committedAt(2))

	const pipelined = 50
	for offset := range int64(pipelined) {
		c.send(newest(kmsg.OffsetCommit), outsider(group).request(p.committedAt(offset)))
	}
	for range pipelined {
		expect(c, receive[*kmsg.OffsetCommitResponse](c), &kmsg.OffsetCommitResponse{Topics: list(p.commitAnswer([2]int32{0, none}))})
	}
	equal(c, "offset", c.committed(group, p), pipelined-1)
}

func TestOffsetCommitRefusesOnlyTheFaultyPartitions(t *testing.T) {
	c := begin(t)
	known, missing := c.newTopic(2), missingTopic()
	tooLong := strings.Repeat("x", 4097)
	c.eachVersion(kmsg.OffsetCommit, func(c *client, v int16) {
		group, good := c.newGroup(), known.partition(0).committedAt(1)
		c.expectCommit(v, outsider(group).request(
			missing.partition(0).committedAt(1).noting(tooLong),
			known.partition(2).committedAt(1).noting(tooLong), good, known.partition(-1).committedAt(1), known.partition(1).committedAt(1).noting(tooLong),
		),
			missing.commitAnswer([2]int32{0, noSuchTopic(v)}),
			known.commitAnswer([2]int32{2, unknownTopicOrPartition}, [2]int32{0, none}, [2]int32{-1, unknownTopicOrPartition}, [2]int32{1, offsetMetadataTooLarge}))
		c.expectOffsets(newest(kmsg.OffsetFetch), offsetsOf(group), good)
	})
	equal(c, "the missing topic exists", c.exists(missing.name), false)
}

func TestACommitOfNoKnownPartitionNeverReachesTheGroup(t *testing.T) {
	c := begin(t)
	known, missing := c.newTopic(1), missingTopic()
	c.eachVersion(kmsg.OffsetCommit, func(c *client, v int16) {
		group := c.newGroup()
		for _, by := range list(outsider(group), committer{group, "stranger", nil, 5}) {
			c.expectCommit(v, by.request())
			c.expectCommit(v, by.request(missing.partition(0).committedAt(1)), missing.commitAnswer([2]int32{0, noSuchTopic(v)}))
			c.expectCommit(v, by.request(topic{}.partition(0).committedAt(1)), topic{}.commitAnswer([2]int32{0, noSuchTopic(v)}))
			req := by.request()
			req.Topics = list(kmsg.OffsetCommitRequestTopic{Topic: known.name, TopicID: known.id})
			c.expectCommit(v, req)
		}
		equal(c, "state of the group", c.describeClassicGroup(group).State, classicDead)
	})
}

func TestTheLimitOnMetadataCountsUTF16Units(t *testing.T) {
	c := begin(t)
	group, p := c.newGroup(), c.newPartition()
	for character, fits := range map[string]int{"x": 4096, "é": 4096, "€": 4096, "😀": 2048} {
		most := p.committedAt(1).noting(strings.Repeat(character, fits))
		equal(c, "error at the limit with "+character, c.tryCommit(newest(kmsg.OffsetCommit), outsider(group), most), none)
		equal(c, "error over the limit with "+character,
			c.tryCommit(newest(kmsg.OffsetCommit), outsider(group), p.committedAt(2).noting(*most.metadata+"x")), offsetMetadataTooLarge)
		c.expectOffsets(newest(kmsg.OffsetFetch), offsetsOf(group), most)
	}
}

func TestACommitTooBigForOneBatchFailsAsAWhole(t *testing.T) {
	const entries = 300
	c := begin(t)
	group, known := c.newGroup(), c.newTopic(2)
	before := known.partition(0).committedAt(1)
	c.commit(outsider(group), before)
	var commits []commit
	var want [][2]int32
	for i := range int32(entries) {
		commits = append(commits, known.partition(i%2).committedAt(2).noting(strings.Repeat("x", 4096)))
		want = append(want, [2]int32{i % 2, unknownServerError})
	}
	c.expectCommit(newest(kmsg.OffsetCommit), outsider(group).request(commits...), known.commitAnswer(want...))
	// Asked for all offsets after such a failure, Kafka lists the surviving one twice.
	c.expectOffsets(newest(kmsg.OffsetFetch), offsetsOf(group, known.partition(0), known.partition(1)), before, known.partition(1).committedAt(-1))
	c.commit(outsider(group), commits[:240]...)
}

func TestOffsetCommitFollowsTheStateOfAClassicGroup(t *testing.T) {
	c := begin(t)
	p := c.newPartition() // Nobody subscribes to it or is assigned it.
	c.eachVersionFrom(kmsg.OffsetCommit, commitMemberFrom, func(c *client, v int16) {
		m := c.newClassicMember(c.newGroup()).as("static")
		next, stored := int64(0), int64(-1)
		try := func(what string, by committer, want int16) {
			c.Helper()
			next++
			equal(c, "error for "+what, c.tryCommit(v, by, p.committedAt(next)), want)
			if want == none {
				stored = next
			}
			equal(c, "offset after "+what, c.committed(m.group, p), stored)
		}
		live := func(state string, want int16) {
			c.Helper()
			try("a member when "+state, m.committer(), want)
			try("an outsider when "+state, outsider(m.group), unknownMemberID)
			for name, wrong := range impostorsOf(m, v >= commitInstanceFrom) {
				try(name+" when "+state, wrong.committer(), wrong.want)
			}
		}
		m.join()
		live(classicCompleting, rebalanceInProgress)
		m.sync()
		live(classicStable, none)
		newcomer := m.disturb()
		live(classicPreparing, none)

		c.expectLeave(newest(kmsg.LeaveGroup), m.group, leaver{MemberID: m.id}, leaver{MemberID: newcomer.id})
		try("a member that left", m.committer(), unknownMemberID)
		try("an outsider of an empty group", outsider(m.group), none)
		try("a stranger with no generation", committer{m.group, "stranger", new("unknown"), -2}, none)
	})
}

func TestACommitWithAGenerationCreatesNoGroup(t *testing.T) {
	c := begin(t)
	p := c.newPartition()
	c.eachVersionFrom(kmsg.OffsetCommit, commitMemberFrom, func(c *client, v int16) {
		group, want := c.newGroup(), int32(illegalGeneration)
		if v >= commitGroupNotFoundFrom {
			want = groupIDNotFound
		}
		// The group's error comes after an unknown partition and before long metadata.
		for _, by := range list(committer{group, "stranger", nil, 3}, committer{group, "", nil, 0}) {
			c.expectCommit(v, by.request(p.committedAt(1).noting(strings.Repeat("x", 4097)), p.topic.partition(1).committedAt(1)),
				p.commitAnswer([2]int32{0, want}, [2]int32{1, unknownTopicOrPartition}))
		}
		equal(c, "state of the group", c.describeClassicGroup(group).State, classicDead)
	})
}

func TestOffsetsOutliveTheMembers(t *testing.T) {
	c := begin(t)
	group, p := c.newGroup(), c.newPartition()
	c.commit(outsider(group), p.committedAt(1))
	m := c.newClassicMember(group, p.topic).lead(classicAssignment(p.topic, 0))
	equal(c, "offset that the first member finds", c.committed(group, p), 1)
	equal(c, "error in the oldest version", c.tryCommit(served()[kmsg.OffsetCommit].oldest, outsider(group), p.committedAt(9)), unknownMemberID)
	c.commit(m.committer(), p.committedAt(2))
	m.leave()
	equal(c, "offset that the last member left", c.committed(group, p), 2)
}

func TestOffsetsGoWithTheirTopic(t *testing.T) {
	c := begin(t)
	doomed, kept := c.newTopic(2), c.newPartition().committedAt(3)
	live, idle := c.newClassicMember(c.newGroup(), doomed).lead(nil).committer(), outsider(c.newGroup())
	for _, by := range list(live, idle) {
		c.commit(by, doomed.partition(0).committedAt(1), doomed.partition(1).committedAt(2), kept)
	}
	c.remove(doomed)
	for _, by := range list(live, idle) {
		eventually(c, "topics with offsets", 1, func() int { return len(only(c, c.fetchOffsets(batchedFetchFrom, offsetsOf(by.group)).Groups).Topics) })
	}
	again := c.newTopicNamed(doomed.name, 1).partition(0)
	for _, by := range list(live, idle) {
		c.expectOffsets(batchedFetchFrom, offsetsOf(by.group, again, kept.partition), again.committedAt(-1), kept)
		equal(c, "error for the old topic id", c.tryCommit(offsetsByTopicIDFrom, by, doomed.partition(0).committedAt(4)), unknownTopicID)
	}
}

// Old clients that assign their own partitions leave the group id empty.
func TestTheEmptyGroupIDHasOffsetsButNoMembers(t *testing.T) {
	c := begin(t)
	c.awaitCoordinator("")
	p := c.newPartition()
	c.commit(outsider(""), p.committedAt(7))
	equal(c, "offset", c.committed("", p), 7)
	c.expectClassicGroup(classicGroup{State: classicEmpty})
	c.expectGroupDeletion(newest(kmsg.DeleteGroups), map[string]int16{"": none})
	equal(c, "offset once the group is deleted", c.committed("", p), -1)
}
