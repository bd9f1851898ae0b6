package offsets

import (
	"cmp"
	"slices"

	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/coordinator/group/record"
	"github.com/odradek-mq/odradek/internal/ids"
)

// staging holds the offsets of open transactions. No level of it is ever empty.
//
// Of the commits to one partition the latest in the log wins, whichever is decided
// first, since that is the one that compaction keeps. Committed offsets do not
// remember where they are in the log. Instead, one that takes effect marks those
// staged before it as overtaken.
type staging struct {
	groups coordinator.Map[string, stagedGroup]
	// written has the keys of each transaction. A tombstone may since have removed some.
	written coordinator.Map[ids.ProducerID, []record.Key]
}

// stagedGroup is by topic name.
type stagedGroup map[string]*stagedTopic

// stagedTopic has the same id as the topic of that name among the committed offsets.
type stagedTopic struct {
	id         ids.TopicID
	partitions map[int32][]staged // in the order of the log, and one for each producer
}

type staged struct {
	by    ids.ProducerID
	value record.Offset
	// An offset that is overtaken will never count, but as in Kafka its partition
	// is unstable until the transaction ends.
	overtaken bool
}

// End applies a producer's marker, live or replayed.
func (s *Store) End(by ids.ProducerID, commit bool) {
	keys, _ := s.staging.written.Get(by)
	s.staging.written.Delete(by)
	for _, key := range keys {
		list := s.staging.at(key)
		i := indexOf(list, by)
		if i < 0 {
			continue
		}
		if commit && !list[i].overtaken {
			s.put(key, &list[i].value)
			overtake(list[:i])
		}
		if len(list) == 1 {
			s.staging.drop(key)
		} else {
			s.staging.topic(key.Group, key.Name).partitions[key.Partition] = slices.Delete(list, i, i+1)
		}
	}
}

// add stages an offset, in place of one that its transaction has staged before.
func (s *staging) add(by ids.ProducerID, key record.Key, v *record.Offset) {
	g := s.group(key.Group)
	if g == nil {
		g = make(stagedGroup)
		s.groups.Set(key.Group, g)
	}
	t := g[key.Name]
	if t == nil {
		t = &stagedTopic{partitions: make(map[int32][]staged)}
		g[key.Name] = t
	}
	t.id = v.TopicID

	list := t.partitions[key.Partition]
	if i := indexOf(list, by); i >= 0 {
		list = slices.Delete(list, i, i+1)
	} else {
		keys, _ := s.written.Get(by)
		s.written.Set(by, append(keys, key))
	}
	t.partitions[key.Partition] = append(list, staged{by: by, value: *v})
}

// drop forgets what any transaction has staged under a key.
func (s *staging) drop(key record.Key) {
	g := s.group(key.Group)
	t := g[key.Name]
	if t == nil {
		return
	}
	if delete(t.partitions, key.Partition); len(t.partitions) == 0 {
		delete(g, key.Name)
	}
	if len(g) == 0 {
		s.groups.Delete(key.Group)
	}
}

// keys returns, in order, those of a group's keys whose topics are selected.
func (s *staging) keys(groupID string, selected func(*stagedTopic) bool) (keys []record.Key) {
	for name, t := range s.group(groupID) {
		if selected(t) {
			for partition := range t.partitions {
				keys = append(keys, keyOf(groupID, name, partition))
			}
		}
	}
	slices.SortFunc(keys, func(a, b record.Key) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Partition, b.Partition))
	})
	return keys
}

// group returns nil for a group with nothing staged.
func (s *staging) group(id string) stagedGroup {
	g, _ := s.groups.Get(id)
	return g
}

// topic returns nil if the group has nothing staged under that name.
func (s *staging) topic(groupID, name string) *stagedTopic { return s.group(groupID)[name] }

func (s *staging) at(key record.Key) []staged {
	if t := s.topic(key.Group, key.Name); t != nil {
		return t.partitions[key.Partition]
	}
	return nil
}

// has reports whether t, which may be nil, has an offset for the partition.
func (t *stagedTopic) has(partition int32) bool { return t != nil && t.partitions[partition] != nil }

func indexOf(list []staged, by ids.ProducerID) int {
	return slices.IndexFunc(list, func(o staged) bool { return o.by == by })
}

func overtake(list []staged) {
	for i := range list {
		list[i].overtaken = true
	}
}
