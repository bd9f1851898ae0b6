package group

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/coordinator/group/classic"
	"github.com/odradek-mq/odradek/internal/coordinator/group/consumer"
	"github.com/odradek-mq/odradek/internal/coordinator/group/kind"
	"github.com/odradek-mq/odradek/internal/coordinator/group/record"
	"github.com/odradek-mq/odradek/internal/reject"
)

// A group with members changes protocol under them: up when the first member of the
// consumer protocol joins, and down when the last one goes. Either change is one
// batch, which buries the old group and writes the new, and leaves the offsets alone.

// upgrade starts the Change that turns a classic group with members into a consumer
// group. Until that is committed, the classic group notices nothing.
func (s *state) upgrade(op *coordinator.Op, old *classic.Group) (*consumer.Change, error) {
	// This is Kafka's code for every reason, and clients show the text with it.
	refuse := func(format string, args ...any) (*consumer.Change, error) {
		return nil, reject.With(kerr.GroupIDNotFound,
			"the classic group %q cannot change to the consumer protocol: "+format, append([]any{old.ID()}, args...)...)
	}
	switch limits := &s.env.Settings.Groups.Consumer; {
	case !limits.Upgrade:
		return refuse("group.consumer.migration.policy forbids it while the group has members")
	case old.ProtocolType() != classic.ConsumerProtocolType:
		return refuse("its members are of type %q, not consumers", old.ProtocolType())
	case old.Len() > limits.MaxSize:
		return refuse("it has %d members, and group.consumer.max.size is %d", old.Len(), limits.MaxSize)
	}

	var migrants []consumer.Migrant
	for _, m := range old.Members() {
		migrants = append(migrants, migrantOf(m, old.Protocol()))
	}
	g := consumer.New(s.env, old.ID())
	c := g.Begin(op)
	c.Write(old.Tombstones()...)
	if err := c.Import(old.Generation(), migrants, old.State() == classic.Stable); err != nil {
		return refuse("%v", err)
	}
	c.OnCommit(func() {
		old.Dissolve(op)
		s.put(op, g)
		g.Resume(op)
		s.env.Logger.Info("a group changed to the consumer protocol", "group", kind.Clip(g.ID()), "classic_members", len(migrants))
	})
	return c, nil
}

// migrantOf puts the group's protocol first, since a SyncGroup that names it may be on its way.
func migrantOf(m classic.Member, protocol string) consumer.Migrant {
	protocols := m.Protocols
	if i := slices.IndexFunc(protocols, func(p record.Protocol) bool { return p.Name == protocol }); i > 0 {
		protocols = slices.Concat(protocols[i:i+1], protocols[:i], protocols[i+1:])
	}
	return consumer.Migrant{
		ClassicProfile: consumer.ClassicProfile{
			Identity:           consumer.Identity{MemberID: m.ID, InstanceID: m.InstanceID},
			Classic:            record.Classic{SessionTimeoutMs: int32(m.SessionTimeout.Milliseconds()), Protocols: protocols},
			Client:             m.Client,
			RebalanceTimeoutMs: int32(m.RebalanceTimeout.Milliseconds()),
		},
		Assignment: m.Assignment,
	}
}

// downgradeWithout is kind.Env's Downgrade.
func (s *state) downgradeWithout(op *coordinator.Op, groupID string, leaving []string) bool {
	old, ok := s.group(groupID).(*consumer.Group)
	return ok && s.downgrade(op, old, old.Epoch(), leaving) != nil
}

// downgrade puts a classic group in the place of old, if only classic members stay.
// It returns nil if it has not, and old then goes on serving them. generation is the
// group epoch that the members can have heard of.
func (s *state) downgrade(op *coordinator.Op, old *consumer.Group, generation int32, leaving []string) *classic.Group {
	limits := &s.env.Settings.Groups
	if !limits.Consumer.Downgrade {
		return nil
	}
	migrants, settled := old.Export(leaving)
	if len(migrants) == 0 || len(migrants) > limits.Classic.MaxSize {
		return nil
	}
	members := make([]classic.Member, len(migrants))
	for i, m := range migrants {
		members[i] = classic.Member{
			ID: m.MemberID, InstanceID: m.InstanceID, Client: m.Client, Protocols: m.Protocols, Assignment: m.Assignment,
			SessionTimeout:   kind.Millis(m.SessionTimeoutMs),
			RebalanceTimeout: kind.Millis(m.RebalanceTimeoutMs),
		}
	}
	g := classic.Assemble(s.env, old.ID(), op.Now(), generation, members, settled && generation == old.Epoch())
	if err := op.Write(append(old.Tombstones(), g.Record())...); err != nil {
		s.env.Logger.Warn("could not change a group to the classic protocol", "group", kind.Clip(g.ID()), "reason", err)
		return nil
	}
	s.env.Logger.Info("a group changed to the classic protocol", "group", kind.Clip(g.ID()), "members", len(members))
	old.Retire(op)
	s.put(op, g)
	g.Resume(op)
	return g
}
