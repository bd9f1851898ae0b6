package offsets

import (
	"iter"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/coordinator/group/kind"
	"github.com/odradek-mq/odradek/internal/coordinator/group/record"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
)

// Partition names a partition whose offset is to be deleted.
type Partition struct {
	Topic string
	Index int32
}

// Delete removes a group's offsets for these partitions, committed or staged. It
// refuses those of topics that the group subscribes to.
func (s *Store) Delete(op *coordinator.Op, owner kind.Group, partitions []Partition) (Refusals, error) {
	var refusals Refusals
	var pending []record.Key
	doomed := make(map[Partition]bool)
	for i, p := range partitions {
		if owner.Subscribed(p.Topic) {
			refusals.set(i, len(partitions), kerr.GroupSubscribedToTopic)
		} else if !doomed[p] {
			doomed[p] = true
			if s.staging.topic(owner.ID(), p.Topic).has(p.Index) {
				pending = append(pending, keyOf(owner.ID(), p.Topic, p.Index))
			}
		}
	}
	if err := s.removeKeys(op, nil, pending); err != nil {
		return nil, err
	}
	_, err := s.remove(op, nil, s.group(owner.ID()), func(t *topic) selection {
		return func(e entry) bool { return doomed[Partition{t.name, e.partition}] }
	})
	return refusals, err
}

// Expire removes those of a group's offsets whose time is up, and any that a
// deleted topic has left behind, as far as the budget goes. It spares partitions
// that have a staged offset, which the tombstone would take along.
func (s *Store) Expire(op *coordinator.Op, budget *Budget, owner kind.Group) error {
	if err := s.removeGone(op, budget, owner.ID()); err != nil {
		return err
	}
	sinceMs, expires := owner.OffsetExpiry()
	if !expires {
		return nil
	}
	nowMs := op.Now().UnixMilli()
	cutoffMs := nowMs - s.env.Settings.Groups.OffsetsRetention.Milliseconds()
	expired := func(e entry) bool {
		switch {
		case e.extra != nil && e.extra.expireMs != record.NoTime:
			return e.extra.expireMs <= nowMs
		case sinceMs != record.NoTime:
			return sinceMs <= cutoffMs
		default:
			return e.commitMs <= cutoffMs
		}
	}
	n, err := s.remove(op, budget, s.group(owner.ID()), func(t *topic) selection {
		if owner.Subscribed(t.name) {
			return nil
		}
		pending := s.staging.topic(owner.ID(), t.name)
		return func(e entry) bool { return expired(e) && !pending.has(e.partition) }
	})
	if n > 0 {
		s.env.Logger.Info("committed offsets expired", "group", kind.Clip(owner.ID()), "partitions", n)
	}
	return err
}

// Resume ends replay. It removes the offsets of topics that were deleted while
// the shard was not loaded.
func (s *Store) Resume(op *coordinator.Op) {
	for _, g := range s.groups.All() {
		for i := range g.topics {
			// Records with a retention of their own have no topic id.
			if t := &g.topics[i]; t.id == (ids.TopicID{}) {
				if current := s.env.Image.Topic(t.name); current != nil {
					t.id = current.ID
				}
			}
		}
	}
	s.removeAllGone(op)
}

// MetadataChanged removes the offsets of the topics that change deletes.
func (s *Store) MetadataChanged(op *coordinator.Op, change metadata.Change) {
	if slices.ContainsFunc(change.Topics, func(id ids.TopicID) bool { return change.After.TopicByID(id) == nil }) {
		s.removeAllGone(op)
	}
}

// removeAllGone leaves what the log will not take to the next Expire.
func (s *Store) removeAllGone(op *coordinator.Op) {
	Sweep(op, coordinator.TimerKey{Owner: kind.ShardTimers, Kind: "deleted topics"}, slices.Collect(s.Groups()),
		func(op *coordinator.Op, id string, budget *Budget) { _ = s.removeGone(op, budget, id) },
		func(*coordinator.Op) {})
}

func (s *Store) removeGone(op *coordinator.Op, budget *Budget, groupID string) error {
	if err := s.removeKeys(op, budget, s.staging.keys(groupID, func(t *stagedTopic) bool { return s.gone(t.id) })); err != nil {
		return err
	}
	_, err := s.remove(op, budget, s.group(groupID), func(t *topic) selection {
		if s.gone(t.id) {
			return everything
		}
		return nil
	})
	return err
}

// DeleteAll removes all of a group's offsets, committed or staged.
func (s *Store) DeleteAll(op *coordinator.Op, groupID string) error {
	if err := s.removeKeys(op, nil, s.staging.keys(groupID, func(*stagedTopic) bool { return true })); err != nil {
		return err
	}
	_, err := s.remove(op, nil, s.group(groupID), func(*topic) selection { return everything })
	return err
}

// removeKeys deletes both the staged and the committed offsets under some keys.
func (s *Store) removeKeys(op *coordinator.Op, budget *Budget, keys []record.Key) error {
	buried, err := budget.bury(op, slices.Values(keys))
	for _, key := range buried {
		s.drop(key)
	}
	return err
}

// A selection picks some offsets of one topic. If it is nil it picks none.
type selection func(entry) bool

func everything(entry) bool { return true }

// remove deletes the offsets of g, which may be nil, that are selected, as far as
// the budget goes, and returns how many there were. After an error it has deleted
// none. Nothing may be staged for their partitions.
func (s *Store) remove(op *coordinator.Op, budget *Budget, g *group, selectIn func(*topic) selection) (int, error) {
	if g == nil {
		return 0, nil
	}
	buried, err := budget.bury(op, g.keys(selectIn))
	if len(buried) == 0 {
		return 0, err
	}
	least := buried[len(buried)-1]
	for i, _ := g.search(least.Name); i < len(g.topics); i++ {
		t := &g.topics[i]
		if selected := selectIn(t); selected != nil {
			t.entries = fitted(slices.DeleteFunc(t.entries, func(e entry) bool {
				return selected(e) && (t.name != least.Name || e.partition >= least.Partition)
			}))
		}
	}
	s.prune(g)
	return len(buried), nil
}

// keys runs backwards, so that replay deletes from the ends of the lists.
func (g *group) keys(selectIn func(*topic) selection) iter.Seq[record.Key] {
	return func(yield func(record.Key) bool) {
		for i := range slices.Backward(g.topics) {
			t := &g.topics[i]
			selected := selectIn(t)
			if selected == nil {
				continue
			}
			for _, e := range slices.Backward(t.entries) {
				if selected(e) && !yield(keyOf(g.id, t.name, e.partition)) {
					return
				}
			}
		}
	}
}
