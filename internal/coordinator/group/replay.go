package group

import (
	"fmt"

	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/coordinator/group/classic"
	"github.com/odradek-mq/odradek/internal/coordinator/group/consumer"
	"github.com/odradek-mq/odradek/internal/coordinator/group/record"
)

// Replay implements coordinator.Machine.
//
// Compaction keeps only the last record of each key, so a record may find any of
// those before it missing. Three rules make every such log add up to the same
// state: a value creates the group that it needs, replacing one of the other kind;
// a tombstone for what is not there is ignored; and offsets need no group until
// the end.
func (s *state) Replay(r coordinator.Record) error {
	if r.Role == coordinator.Committed || r.Role == coordinator.Aborted {
		s.offsets.End(r.Producer, r.Role == coordinator.Committed)
		return nil
	}
	key := &s.replayed
	if err := key.Decode(r.Key); err != nil {
		return err
	}
	var err error
	switch key.Kind {
	case record.KindUnknown:
	case record.KindOffset:
		err = s.offsets.Replay(*key, r)
	case record.KindClassicGroup:
		err = s.replayClassic(key.Group, r.Value)
	default:
		err = s.replayConsumer(*key, r.Value)
	}
	if err != nil {
		return fmt.Errorf("group %q: %w", key.Group, err)
	}
	return nil
}

func (s *state) replayClassic(id string, value []byte) error {
	if value == nil {
		if _, ok := s.group(id).(*classic.Group); ok {
			s.groups.Delete(id)
		}
		return nil
	}
	var saved record.ClassicGroup
	if err := saved.Decode(value); err != nil {
		return err
	}
	s.groups.Set(id, classic.Restore(s.env, id, &saved))
	return nil
}

func (s *state) replayConsumer(key record.Key, value []byte) error {
	g, ok := s.group(key.Group).(*consumer.Group)
	switch {
	case value == nil && !ok:
		return nil
	case value == nil && key.Kind == record.KindGroupEpoch: // the last of a group's tombstones
		s.groups.Delete(key.Group)
		return nil
	case !ok:
		g = consumer.New(s.env, key.Group)
		s.groups.Set(key.Group, g)
	}
	return g.Replay(key, value)
}

// Resume implements coordinator.Machine.
func (s *state) Resume(op *coordinator.Op) {
	s.env.Image, s.replayed = s.latestImage(), record.Key{}
	// A group that only ever had commits from outside has no record of its own.
	for id := range s.offsets.Groups() {
		if s.group(id) == nil {
			s.groups.Set(id, classic.New(s.env, id))
		}
	}
	s.offsets.Resume(op)
	for _, g := range s.groups.All() {
		g.Resume(op)
	}
	s.scheduleExpiry(op)
}
