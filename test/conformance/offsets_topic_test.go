package conformance

import (
	"slices"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	offsetsTopic      = "__consumer_offsets"
	offsetsPartitions = 50
	// hashesToTheLeastInt is a string whose hash has no absolute value.
	hashesToTheLeastInt = "polygenelubricants"
)

// javaHash is String.hashCode.
func javaHash(s string) (hash int32) {
	for _, unit := range utf16.Encode([]rune(s)) {
		hash = 31*hash + int32(unit)
	}
	return hash
}

// offsetsPartitionOf finds a group's records as lag monitors do.
func offsetsPartitionOf(group string, partitions int32) int32 {
	hash := javaHash(group)
	return max(hash, -hash, 0) % partitions
}

// offsetsPartition is where a group's records go.
func (c *client) offsetsPartition(group string) partition {
	c.Helper()
	return c.partitionFor(offsetsTopic, group)
}

// partitionFor is the partition of a coordinator's topic that a key belongs to.
func (c *client) partitionFor(name, key string) partition {
	c.Helper()
	described := c.describe(name)
	require(c, "Metadata error", described.ErrorCode, none)
	return topic{name, described.TopicID}.partition(offsetsPartitionOf(key, int32(len(described.Partitions))))
}

// groupWhere returns a fresh group id that suits the caller.
func groupWhere(suits func(group string) bool) string {
	for {
		if group := freshGroup(); suits(group) {
			return group
		}
	}
}

func groupOnPartition(index int32) string {
	return groupWhere(func(group string) bool { return offsetsPartitionOf(group, offsetsPartitions) == index })
}

// loggedUnder returns the values that a coordinator has written for a key, outside any transaction. A tombstone's is nil.
func (c *client) loggedUnder(p partition, key []byte) (values [][]byte) {
	c.Helper()
	for _, b := range c.readAll(p) {
		for _, r := range c.recordsOf(b) {
			if slices.Equal(r.Key, key) {
				require(c, "attributes and producer", list(int64(b.Attributes), b.ProducerID), []int64{0, -1})
				values = append(values, r.Value)
			}
		}
	}
	return values
}

func (c *client) loggedOffsets(group string, p partition) [][]byte {
	c.Helper()
	return c.loggedUnder(c.offsetsPartition(group), (&kmsg.OffsetCommitKey{Version: 1, Group: group, Topic: p.name, Partition: p.index}).AppendTo(nil))
}

// lastLoggedGroup returns the latest record of a classic group's members.
func (c *client) lastLoggedGroup(group string) []byte {
	c.Helper()
	values := c.loggedUnder(c.offsetsPartition(group), (&kmsg.GroupMetadataKey{Version: 2, Group: group}).AppendTo(nil))
	require(c, "the group has a record", len(values) > 0, true)
	return values[len(values)-1]
}

// expectRecent checks that a timestamp is from the broker's clock, taken since the tests began.
func (c *client) expectRecent(timestamp int64) {
	c.Helper()
	if now := time.Now().UnixMilli(); timestamp < t0 || timestamp > now {
		c.Errorf("timestamp is %d, want one from %d to %d", timestamp, t0, now)
	}
}

func TestTheOffsetsTopicIsInternalAndCompacted(t *testing.T) {
	c := begin(t)
	c.awaitAllCoordinators()
	described := c.describe(offsetsTopic)
	known := topic{offsetsTopic, described.TopicID}
	equal(c, "the topic is internal", described.IsInternal, true)
	require(c, "partitions", len(described.Partitions), offsetsPartitions)
	equal(c, "replicas", sorted(described.Partitions[0].Replicas), c.node.ids())
	equal(c, "overrides", c.overrides(topicResource(offsetsTopic)),
		settings{"cleanup.policy": "compact", "compression.type": "producer", "segment.bytes": "104857600"})
	c.expectProduce(known.partition(0), counted(1), refused(invalidTopic))
}

func TestAGroupsPartitionIsTheAbsoluteValueOfJavasHash(t *testing.T) {
	c := begin(t)
	p := c.newPartition()
	for _, group := range list(
		groupWhere(func(group string) bool { return javaHash(group) > 0 }),
		groupWhere(func(group string) bool { // A mask would put this one elsewhere.
			return javaHash(group)&0x7fffffff%offsetsPartitions != offsetsPartitionOf(group, offsetsPartitions)
		}),
		"größe 😀 "+freshGroup(),
		hashesToTheLeastInt,
	) {
		c.awaitCoordinator(group)
		c.commit(outsider(group), p.committedAt(1))
		equal(c, "records of "+group, len(c.loggedOffsets(group, p)), 1)
	}
}

func TestCommitsAreLoggedInKafkasFormat(t *testing.T) {
	const retention = 3_600_000
	c := begin(t)
	p := c.newPartition()
	c.eachVersion(kmsg.OffsetCommit, func(c *client, v int16) {
		group := c.newGroup()
		req := outsider(group).request(commit{p, 42, 7, new("note")})
		req.RetentionTimeMillis = retention
		c.expectCommit(v, req, p.commitAnswer([2]int32{0, none}))

		logged := only(c, c.loggedOffsets(group, p))
		var got kmsg.OffsetCommitValue
		require(c, "decode the value", got.ReadFrom(logged), nil)
		c.expectRecent(got.CommitTimestamp)
		want := kmsg.OffsetCommitValue{Version: 4, Offset: 42, LeaderEpoch: -1, Metadata: "note", CommitTimestamp: got.CommitTimestamp, TopicID: p.id}
		switch {
		case v >= commitLeaderEpochFrom:
			want.LeaderEpoch = 7
		case v >= commitRetentionFrom && v <= commitRetentionUntil:
			want.Version, want.ExpireTimestamp = 1, got.CommitTimestamp+retention
		}
		equal(c, "value", logged, want.AppendTo(nil))
	})
}

func TestDeletedOffsetsAreLoggedAsTombstones(t *testing.T) {
	c := begin(t)
	for name, remove := range map[string]func(group string, p partition){
		"OffsetDelete": func(group string, p partition) { c.expectOffsetDeletion(group, none, map[partition]int16{p: none}) },
		"DeleteGroups": func(group string, _ partition) {
			c.expectGroupDeletion(newest(kmsg.DeleteGroups), map[string]int16{group: none})
		},
		"DeleteTopics": func(_ string, p partition) { c.remove(p.topic) },
	} {
		group, p := c.newGroup(), c.newPartition()
		c.commit(outsider(group), p.committedAt(1))
		remove(group, p)
		eventually(c, "records after "+name, 2, func() int { return len(c.loggedOffsets(group, p)) })
		equal(c, "value after "+name, c.loggedOffsets(group, p)[1], nil)
	}
}

func TestAClassicGroupIsLoggedInKafkasFormat(t *testing.T) {
	c := begin(t)
	m := c.newWorker(c.newGroup(), "chosen", "other").as("static")
	m.session, m.rebalance = longTimeout+1, longTimeout+2
	expectLogged := func(want kmsg.GroupMetadataValue) {
		c.Helper()
		var got kmsg.GroupMetadataValue
		logged := c.lastLoggedGroup(m.group)
		require(c, "decode the value", got.ReadFrom(logged), nil)
		c.expectRecent(got.CurrentStateTimestamp)
		want.Version, want.ProtocolType, want.CurrentStateTimestamp = 3, m.protocolType, got.CurrentStateTimestamp
		equal(c, "value", logged, want.AppendTo(nil))
	}
	expectAlone := func(generation, rebalance int32) {
		c.Helper()
		described := m.described(nil)
		expectLogged(kmsg.GroupMetadataValue{Generation: generation, Protocol: &m.protocol, Leader: &m.id, Members: list(kmsg.GroupMetadataValueMember{
			MemberID: m.id, InstanceID: m.instance, ClientID: described.ClientID, ClientHost: described.ClientHost,
			RebalanceTimeoutMillis: rebalance, SessionTimeoutMillis: m.session, Subscription: m.chosenMetadata(), Assignment: shareOf(0),
		})})
	}
	m.lead(shareOf(0))
	expectAlone(1, m.rebalance)

	m = m.restarted()
	m.join()
	expectAlone(1, m.rebalance)

	m.joinAt(0) // This version has one time-out for both purposes.
	m.sync(m.gets(shareOf(0)))
	expectAlone(2, m.session)

	m.leave()
	expectLogged(kmsg.GroupMetadataValue{Generation: 3})
	c.expectGroupDeletion(newest(kmsg.DeleteGroups), map[string]int16{m.group: none})
	equal(c, "value once the group is deleted", c.lastLoggedGroup(m.group), nil)
}
