package conformance

import (
	"cmp"
	"crypto/rand"
	"iter"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

type topic struct {
	name string
	id   [16]byte
}

type partition struct {
	topic
	index int32
}

func (t topic) partition(index int32) partition { return partition{t, index} }

func comparePartitions(a, b partition) int {
	return cmp.Or(strings.Compare(a.name, b.name), cmp.Compare(a.index, b.index))
}

// byTopic yields the name and the indexes of each run of partitions of one topic.
func byTopic(partitions []partition) iter.Seq2[string, []int32] {
	return func(yield func(string, []int32) bool) {
		for rest := partitions; len(rest) > 0; {
			name, indexes := rest[0].name, []int32(nil)
			for ; len(rest) > 0 && rest[0].name == name; rest = rest[1:] {
				indexes = append(indexes, rest[0].index)
			}
			if !yield(name, indexes) {
				return
			}
		}
	}
}

// freshName is a topic name that no broker has seen.
func freshName() string { return "t-" + strings.ToLower(rand.Text()[:12]) }

// missingTopic has a name and an id that no broker knows.
func missingTopic() topic { return topic{freshName(), [16]byte([]byte(rand.Text()))} }

// illegalNames are names that no topic may have.
func illegalNames() []string {
	return []string{"", ".", "..", "../escape", "a/b", `a\b`, "a b", "a\x00b", "a\nb", "a*", "a:b", "größe", strings.Repeat("x", 250)}
}

// newTopic creates a topic with the given key=value settings and waits until it
// serves. Every node holds it, and the client's leads.
func (c *client) newTopic(partitions int32, settings ...string) topic {
	c.Helper()
	return c.newTopicNamed(freshName(), partitions, settings...)
}

func (c *client) newTopicNamed(name string, partitions int32, settings ...string) topic {
	c.Helper()
	return c.newTopicOn(c.everyNode(), name, partitions, settings...)
}

// newTopicOn gives each partition the same replicas, of which the first leads.
func (c *client) newTopicOn(replicas []int32, name string, partitions int32, settings ...string) topic {
	c.Helper()
	spec := creation(name, -1, -1, settings...)
	for i := range partitions {
		spec.ReplicaAssignment = append(spec.ReplicaAssignment, on(i, replicas...))
	}
	created := only(c, c.createTopics(newest(kmsg.CreateTopics), spec).Topics)
	require(c, "CreateTopics error", created.ErrorCode, none)
	t := topic{name, created.TopicID}
	c.awaitPartitions(t, partitions)
	return t
}

// newPartition is the partition of a new topic with only one.
func (c *client) newPartition(settings ...string) partition {
	c.Helper()
	return c.newTopic(1, settings...).partition(0)
}

// awaitPartitions waits until the leaders of the topic's first n partitions
// serve them, and the coordinators on the client's node know of them.
func (c *client) awaitPartitions(t topic, n int32) {
	c.Helper()
	for i := range n {
		c.atLeader(t.partition(i))
	}
	c.awaitPublished()
}

// describe returns a topic's metadata without creating it.
func (c *client) describe(name string) kmsg.MetadataResponseTopic {
	c.Helper()
	return only(c, c.metadata(newest(kmsg.Metadata), metadataRequest(name)).Topics)
}

func (c *client) exists(name string) bool {
	c.Helper()
	return c.describe(name).ErrorCode == none
}

// remove deletes a topic and waits until it is gone.
func (c *client) remove(t topic) {
	c.Helper()
	require(c, "DeleteTopics error", only(c, c.deleteTopics(newest(kmsg.DeleteTopics), byName(t.name)).Topics).ErrorCode, none)
	c.awaitGone(t)
}

func (c *client) awaitGone(t topic) {
	c.Helper()
	eventually(c, "ListOffsets error", unknownTopicOrPartition, func() int16 { return c.lookUp(t.partition(0), latest).ErrorCode })
	c.awaitPublished()
}

// append writes batches that must be accepted, and returns them as they are stored.
func (c *client) append(p partition, batches ...batch) []batch {
	c.Helper()
	stored := slices.Clone(batches)
	for i, b := range batches {
		result := c.offer(p, b)
		require(c, "Produce error", result.ErrorCode, none)
		stored[i] = b.storedAt(result.BaseOffset)
	}
	return stored
}

// readAll returns every batch of a partition.
func (c *client) readAll(p partition) []batch {
	c.Helper()
	var all []batch
	for offset, end := c.startOffset(p), c.endOffset(p); offset < end; {
		result := c.fetchOne(newest(kmsg.Fetch), p.at(offset))
		require(c, "Fetch error", result.ErrorCode, none)
		batches := c.decodeBatches(result.RecordBatches)
		if len(batches) == 0 {
			c.Fatalf("no batch at offset %d of a log that ends at %d", offset, end)
		}
		last := batches[len(batches)-1]
		all, offset = append(all, batches...), last.FirstOffset+int64(last.LastOffsetDelta)+1
	}
	return all
}

func (c *client) startOffset(p partition) int64 {
	c.Helper()
	result := c.lookUp(p, earliest)
	require(c, "ListOffsets error", result.ErrorCode, none)
	return result.Offset
}

func (c *client) endOffset(p partition) int64 {
	c.Helper()
	result := c.lookUp(p, latest)
	require(c, "ListOffsets error", result.ErrorCode, none)
	return result.Offset
}
