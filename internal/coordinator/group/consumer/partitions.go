package consumer

import (
	"bytes"
	"cmp"
	"iter"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/coordinator/group/assignor"
	"github.com/odradek-mq/odradek/internal/coordinator/group/record"
	"github.com/odradek-mq/odradek/internal/ids"
)

// Partition is one partition in an assignment.
type Partition struct {
	Topic ids.TopicID
	Index int32
	Since int32 // the member epoch at which its owner got it; 0 in a target
}

type partitionKey struct {
	topic ids.TopicID
	index int32
}

func (p Partition) key() partitionKey { return partitionKey{p.Topic, p.Index} }

func comparePartitions(a, b Partition) int {
	return cmp.Or(bytes.Compare(a.Topic[:], b.Topic[:]), cmp.Compare(a.Index, b.Index))
}

// Partitions is a set, sorted by topic and index. It is never changed once made.
type Partitions []Partition

// newPartitions makes a set out of a list, which it takes over.
func newPartitions(list []Partition) Partitions {
	slices.SortFunc(list, comparePartitions)
	return slices.CompactFunc(list, func(a, b Partition) bool { return a.key() == b.key() })
}

func (s Partitions) find(topic ids.TopicID, index int32) (Partition, bool) {
	if at, ok := slices.BinarySearchFunc(s, Partition{Topic: topic, Index: index}, comparePartitions); ok {
		return s[at], true
	}
	return Partition{}, false
}

func (s Partitions) has(p Partition) bool {
	_, ok := s.find(p.Topic, p.Index)
	return ok
}

func (s Partitions) hasTopic(topic ids.TopicID) bool {
	_, ok := slices.BinarySearchFunc(s, topic, func(p Partition, topic ids.TopicID) int { return bytes.Compare(p.Topic[:], topic[:]) })
	return ok
}

// split divides the set by a test, which sees the partitions in order.
func (s Partitions) split(test func(Partition) bool) (passed, failed Partitions) {
	for _, p := range s {
		if test(p) {
			passed = append(passed, p)
		} else {
			failed = append(failed, p)
		}
	}
	return passed, failed
}

func (s Partitions) union(other Partitions) Partitions {
	if len(other) == 0 {
		return s
	}
	return newPartitions(slices.Concat(s, other))
}

// Since returns the same partitions, as assigned at epoch.
func (s Partitions) Since(epoch int32) Partitions {
	stamped := slices.Clone(s)
	for i := range stamped {
		stamped[i].Since = epoch
	}
	return stamped
}

// byTopic yields each topic with a new list of its partitions.
func (s Partitions) byTopic() iter.Seq2[ids.TopicID, []int32] {
	return func(yield func(ids.TopicID, []int32) bool) {
		indexes, start := make([]int32, len(s)), 0
		for i, p := range s {
			indexes[i] = p.Index
			if end := i + 1; end == len(s) || s[end].Topic != p.Topic {
				if !yield(p.Topic, indexes[start:end:end]) {
					return
				}
				start = end
			}
		}
	}
}

// stored returns the set as records hold it.
func (s Partitions) stored() (topics []record.TopicPartitions) {
	for topic, indexes := range s.byTopic() {
		epochs := make([]int32, len(indexes))
		for i := range epochs {
			epochs[i] = s[i].Since
		}
		topics, s = append(topics, record.TopicPartitions{Topic: topic, Partitions: indexes, Epochs: epochs}), s[len(epochs):]
	}
	return topics
}

// fromStored undoes stored. Partitions that come without epochs get since.
func fromStored(topics []record.TopicPartitions, since int32) Partitions {
	var list []Partition
	for _, t := range topics {
		for i, index := range t.Partitions {
			p := Partition{t.Topic, index, since}
			if len(t.Epochs) == len(t.Partitions) {
				p.Since = t.Epochs[i]
			}
			list = append(list, p)
		}
	}
	return newPartitions(list)
}

func fromAssignment(assigned assignor.Assignment) Partitions {
	var list []Partition
	for topic, indexes := range assigned {
		for _, index := range indexes {
			list = append(list, Partition{Topic: topic, Index: index})
		}
	}
	return newPartitions(list)
}

// Owned is the partitions that a member says it has. It is nil if it did not say.
type Owned []kmsg.ConsumerGroupHeartbeatRequestTopic

// mayHold reports whether the member could still be using any partition of s.
func (o Owned) mayHold(s Partitions) bool {
	if o == nil {
		return true
	}
	for _, t := range o {
		for _, index := range t.Partitions {
			if _, ok := s.find(t.TopicID, index); ok {
				return true
			}
		}
	}
	return false
}

// within reports whether the member is known to hold nothing outside s.
func (o Owned) within(s Partitions) bool {
	for _, t := range o {
		if !s.hasTopic(t.TopicID) {
			return false
		}
		for _, index := range t.Partitions {
			if _, ok := s.find(t.TopicID, index); !ok {
				return false
			}
		}
	}
	return o != nil
}
