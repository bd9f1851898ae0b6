// Package assignor decides which member of a consumer group should own which
// partition. It only computes: its functions change none of their arguments, share
// no memory with them, and may run on any goroutine. Their results do not depend on
// the order of the members, of their topics or of their partitions.
package assignor

import (
	"bytes"
	"slices"

	"github.com/odradek-mq/odradek/internal/ids"
)

// The names by which members and settings choose an assignor.
const (
	UniformName = "uniform"
	RangeName   = "range"
)

// Assignment is the partitions of one member. In a result it is never nil, its
// lists ascend, and none of them is empty.
type Assignment = map[ids.TopicID][]int32

// Member is what an assignor knows of a member.
type Member struct {
	ID         string        // unique in the group
	InstanceID string        // empty unless the member is static
	Topics     []ids.TopicID // its subscription; repeats and unknown topics are ignored
	Current    Assignment    // its last target, which may name partitions that are gone
}

// Func gives each partition of each subscribed topic to one of the topic's
// subscribers. It takes the number of partitions of the topics that exist, and
// returns the assignment of members[i] at index i.
type Func func(members []Member, partitions map[ids.TopicID]int32) []Assignment

// ByName returns the assignor of that name, if there is one.
func ByName(name string) (Func, bool) {
	switch name {
	case UniformName:
		return Uniform, true
	case RangeName:
		return Range, true
	}
	return nil, false
}

// topic is a topic that exists and has a subscriber.
type topic struct {
	id          ids.TopicID
	partitions  int
	subscribers []int // indexes of members, in the order that the assignor asked for
}

// ordered returns the indexes of members, sorted by compare.
func ordered(members []Member, compare func(a, b *Member) int) []int {
	order := make([]int, len(members))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return compare(&members[a], &members[b]) })
	return order
}

// subscribed returns the topics to assign, sorted by id.
func subscribed(members []Member, order []int, partitions map[ids.TopicID]int32) []*topic {
	var topics []*topic
	byID := make(map[ids.TopicID]*topic)
	for _, m := range order {
		for _, id := range members[m].Topics {
			switch t := byID[id]; {
			case t == nil && partitions[id] > 0:
				t = &topic{id: id, partitions: int(partitions[id]), subscribers: []int{m}}
				byID[id] = t
				topics = append(topics, t)
			case t != nil && t.subscribers[len(t.subscribers)-1] != m:
				t.subscribers = append(t.subscribers, m)
			}
		}
	}
	slices.SortFunc(topics, func(a, b *topic) int { return bytes.Compare(a.id[:], b.id[:]) })
	return topics
}

// blank returns n empty assignments.
func blank(n int) []Assignment {
	result := make([]Assignment, n)
	for i := range result {
		result[i] = Assignment{}
	}
	return result
}
