package group

import (
	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/coordinator/group/consumer"
	"github.com/odradek-mq/odradek/internal/coordinator/group/kind"
	"github.com/odradek-mq/odradek/internal/coordinator/group/offsets"
	"github.com/odradek-mq/odradek/internal/coordinator/group/record"
	"github.com/odradek-mq/odradek/internal/metadata"
)

// state is the state machine of one shard. Once it is loaded, every id that has
// offsets, committed or staged, has a group.
type state struct {
	env         *kind.Env
	latestImage func() *metadata.Image

	groups  coordinator.Map[string, kind.Group]
	offsets *offsets.Store

	replayed record.Key // the last one, whose strings the next may share
}

func newState(env *kind.Env, latestImage func() *metadata.Image) *state {
	s := &state{env: env, latestImage: latestImage, offsets: offsets.NewStore(env)}
	env.Downgrade = s.downgradeWithout
	return s
}

// group returns the group with that id, or nil.
func (s *state) group(id string) kind.Group {
	g, _ := s.groups.Get(id)
	return g
}

// put registers a group. It may take the place of one with the same id, whose
// offsets it inherits and whose timers it does not touch.
func (s *state) put(op *coordinator.Op, g kind.Group) {
	s.groups.Set(g.ID(), g)
	s.scheduleExpiry(op)
}

// remove deletes an empty group with its offsets and timers. The offsets go first,
// so that whatever part of this a crash lets through, none is left without a group.
func (s *state) remove(op *coordinator.Op, g kind.Group) error {
	if err := s.offsets.DeleteAll(op, g.ID()); err != nil {
		return err
	}
	if err := op.WriteLoose(g.Tombstones()...); err != nil {
		return err
	}
	s.groups.Delete(g.ID())
	s.env.Rebalances.Forget(g.ID())
	op.CancelAll(g.ID())
	return nil
}

func (s *state) metadataChanged(op *coordinator.Op, change metadata.Change) {
	s.env.Image = change.After
	if len(change.Topics) == 0 {
		return
	}
	s.offsets.MetadataChanged(op, change)
	for _, g := range s.groups.All() {
		if g, ok := g.(*consumer.Group); ok {
			g.MetadataChanged(change)
		}
	}
}
