// Package offsets keeps the committed offsets of one shard's groups, and those that
// open transactions have staged. It decides when they go: on request, when they
// expire, and with their topic.
//
// It knows a group only as a kind.Group. It has no disk, clock or goroutine, and
// a Store is used only inside its shard's operations.
package offsets

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/coordinator/group/kind"
	"github.com/odradek-mq/odradek/internal/coordinator/group/record"
	"github.com/odradek-mq/odradek/internal/ids"
)

// Store holds offsets by group, topic and partition. No level of it is ever
// empty. The lower two are sorted slices, which take half the memory of maps.
type Store struct {
	env     *kind.Env
	groups  coordinator.Map[string, *group]
	staging staging

	replayed record.Offset // the last one, whose metadata the next may share
}

type group struct {
	id     string
	topics []topic // by name
}

// topic is one group's offsets in one topic.
//
// The log's keys name topics, not ids. So before an offset is written for a new
// topic of some name, all those for the old one are given tombstones.
type topic struct {
	name    string
	id      ids.TopicID // zero only during replay, while no record has given it
	entries []entry     // by partition
}

// entry is one offset, in 32 bytes.
type entry struct {
	partition   int32
	leaderEpoch ids.LeaderEpoch
	offset      ids.Offset
	commitMs    int64
	extra       *extra // nil for most
}

// extra is immutable, so replies may point into it.
type extra struct {
	metadata string
	expireMs int64 // or record.NoTime
}

// NewStore returns an empty Store.
func NewStore(env *kind.Env) *Store { return &Store{env: env} }

// Groups yields the ids of the groups that have offsets, committed or staged.
func (s *Store) Groups() iter.Seq[string] {
	return func(yield func(string) bool) {
		for id := range s.groups.All() {
			if !yield(id) {
				return
			}
		}
		for id := range s.staging.groups.All() {
			if s.group(id) == nil && !yield(id) {
				return
			}
		}
	}
}

// Has reports whether a group has any offset, committed or staged.
func (s *Store) Has(groupID string) bool {
	return s.group(groupID) != nil || s.staging.group(groupID) != nil
}

// Replay applies a record, plain or staged, whose key is of record.KindOffset.
func (s *Store) Replay(key record.Key, r coordinator.Record) error {
	if r.Value == nil {
		s.drop(key)
		return nil
	}
	if err := s.replayed.Decode(r.Value); err != nil {
		return err
	}
	if r.Role == coordinator.Staged {
		s.staging.add(r.Producer, key, &s.replayed)
	} else {
		s.putPlain(key, &s.replayed)
	}
	return nil
}

// drop does what a tombstone does, which open transactions do not outlast.
func (s *Store) drop(key record.Key) {
	s.staging.drop(key)
	g := s.group(key.Group)
	if t := g.topic(key.Name); t != nil {
		if at, ok := t.search(key.Partition); ok {
			t.entries = fitted(slices.Delete(t.entries, at, at+1))
		}
		if len(t.entries) == 0 {
			s.prune(g)
		}
	}
}

// putPlain stores an offset that was committed outside any transaction.
func (s *Store) putPlain(key record.Key, v *record.Offset) {
	s.put(key, v)
	overtake(s.staging.at(key))
}

// put is the one way in for an offset, live or replayed.
func (s *Store) put(key record.Key, v *record.Offset) {
	g := s.group(key.Group)
	if g == nil {
		g = &group{id: key.Group}
		s.groups.Set(g.id, g)
	}
	at, ok := g.search(key.Name)
	if !ok {
		g.topics = slices.Insert(g.topics, at, topic{name: key.Name})
	}
	t := &g.topics[at]
	t.id = cmp.Or(v.TopicID, t.id)

	if at, ok = t.search(key.Partition); !ok {
		t.entries = slices.Insert(t.entries, at, entry{partition: key.Partition})
	}
	e := &t.entries[at]
	e.offset, e.leaderEpoch, e.commitMs = v.Offset, v.LeaderEpoch, v.CommitMs
	switch more := (extra{v.Metadata, v.ExpireMs}); {
	case more == extra{expireMs: record.NoTime}:
		e.extra = nil
	case e.extra == nil || *e.extra != more:
		e.extra = new(more)
	}
}

// prune drops the topics of g that have no offset left, and g with the last.
func (s *Store) prune(g *group) {
	g.topics = fitted(slices.DeleteFunc(g.topics, func(t topic) bool { return len(t.entries) == 0 }))
	if len(g.topics) == 0 {
		s.groups.Delete(g.id)
	}
}

// fitted gives back the memory of a list that has become mostly empty.
func fitted[T any](list []T) []T {
	if len(list) < cap(list)/4 {
		return append([]T(nil), list...)
	}
	return list
}

// gone reports whether a topic has been deleted. Its offsets are then hidden,
// even while their tombstones cannot be written.
func (s *Store) gone(id ids.TopicID) bool { return s.env.Image.TopicByID(id) == nil }

// group returns nil for a group with no offsets.
func (s *Store) group(id string) *group {
	g, _ := s.groups.Get(id)
	return g
}

// topic returns nil if g, which may be nil, has no offsets under that name.
func (g *group) topic(name string) *topic {
	if g == nil {
		return nil
	}
	if at, ok := g.search(name); ok {
		return &g.topics[at]
	}
	return nil
}

func (g *group) search(name string) (int, bool) {
	return slices.BinarySearchFunc(g.topics, name, func(t topic, name string) int { return strings.Compare(t.name, name) })
}

func (t *topic) search(partition int32) (int, bool) {
	// Most groups have an offset for every partition, and committed them in order.
	switch n := len(t.entries); {
	case n == 0 || t.entries[n-1].partition < partition:
		return n, false
	case partition >= 0 && int(partition) < n && t.entries[partition].partition == partition:
		return int(partition), true
	}
	return slices.BinarySearchFunc(t.entries, partition, func(e entry, partition int32) int { return cmp.Compare(e.partition, partition) })
}

func keyOf(groupID, topic string, partition int32) record.Key {
	return record.Key{Kind: record.KindOffset, Group: groupID, Name: topic, Partition: partition}
}
