package classic

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/coordinator/group/kind"
	"github.com/odradek-mq/odradek/internal/coordinator/group/record"
)

// storeRetry is the wait before a write that no client will repeat is tried again.
const storeRetry = 5 * time.Second

// Restore returns the group that a record describes. Its timers start with Resume.
func Restore(env *kind.Env, id string, stored *record.ClassicGroup) *Group {
	g := &Group{id: id, env: env, state: Empty, stateMs: stored.StateMs, generation: stored.Generation, protocolType: stored.ProtocolType}
	if stored.Protocol != nil {
		g.protocol = *stored.Protocol
	}
	members := make([]Member, len(stored.Members))
	for i, m := range stored.Members {
		members[i] = Member{
			ID: m.ID, InstanceID: m.InstanceID, Client: kind.Client{ID: m.ClientID, Host: m.ClientHost},
			SessionTimeout: kind.Millis(m.SessionTimeoutMs), RebalanceTimeout: kind.Millis(m.RebalanceTimeoutMs),
			Protocols: []record.Protocol{{Name: g.protocol, Metadata: m.Subscription}}, Assignment: m.Assignment,
		}
	}
	g.seat(members)
	if stored.Leader == nil {
		g.leader = nil
	} else if leader, ok := g.members.Get(*stored.Leader); ok {
		g.leader = leader
	}
	g.topics = g.subscribedTopics()
	return g
}

// Assemble returns a Stable group of consumers that come from the other protocol,
// and have a protocol in common. The caller writes its Record and then calls Resume.
// The first member leads if they are settled. Otherwise none does, which is how the
// log says that a rebalance is owed.
func Assemble(env *kind.Env, id string, now time.Time, generation int32, members []Member, settled bool) *Group {
	g := New(env, id)
	g.stateMs, g.generation, g.protocolType = now.UnixMilli(), generation, ConsumerProtocolType
	g.seat(members)
	if !settled {
		g.leader = nil
	}
	g.protocol = g.chooseProtocol(g.byAge())
	g.topics = g.subscribedTopics()
	return g
}

// seat fills an empty group without a rebalance.
func (g *Group) seat(members []Member) {
	for _, m := range members {
		if seated := g.add(m); g.leader == nil {
			g.state, g.leader = Stable, seated
		}
	}
}

// Resume starts the timers of a group that was restored or assembled. Each member
// gets a whole session in which to find its coordinator.
func (g *Group) Resume(op *coordinator.Op) {
	for _, m := range g.byAge() {
		g.renewSession(op, m)
	}
	switch {
	case g.state == Stable && g.leader == nil:
		g.protocol = "" // each member was told its own, and may still name it in a SyncGroup
		g.Rebalance(op, "the group changed to the classic protocol")
	case g.members.Len() > g.settings().MaxSize:
		g.Rebalance(op, "the group is larger than group.max.size")
	}
}

// Record returns the record that restores a group that is Stable or Empty.
func (g *Group) Record() coordinator.Record {
	stored := record.ClassicGroup{ProtocolType: g.protocolType, Generation: g.generation, StateMs: g.stateMs}
	if g.members.Len() > 0 {
		stored.Protocol = &g.protocol
	}
	if g.leader != nil {
		stored.Leader = &g.leader.ID
	}
	for _, m := range g.byAge() {
		stored.Members = append(stored.Members, record.ClassicMember{
			ID: m.ID, InstanceID: m.InstanceID, ClientID: m.Client.ID, ClientHost: m.Client.Host,
			SessionTimeoutMs: int32(m.SessionTimeout.Milliseconds()), RebalanceTimeoutMs: int32(m.RebalanceTimeout.Milliseconds()),
			Subscription: m.Metadata(g.protocol), Assignment: m.Assignment,
		})
	}
	return kind.Record(g.key(), &stored)
}

// CheckDelete implements kind.Group.
func (g *Group) CheckDelete() error {
	if g.state != Empty {
		return kerr.NonEmptyGroup
	}
	return nil
}

// Tombstones implements kind.Group.
func (g *Group) Tombstones() []coordinator.Record {
	return []coordinator.Record{kind.Tombstone(g.key())}
}

func (g *Group) key() record.Key { return record.Key{Kind: record.KindClassicGroup, Group: g.id} }

func (g *Group) store(op *coordinator.Op) error {
	err := op.Write(g.Record())
	if err != nil {
		g.logUnstored(err)
	}
	return err
}

// storeEmpty insists, since a reload would otherwise bring back the last members
// and put off the expiry of the offsets.
func (g *Group) storeEmpty(op *coordinator.Op) {
	if g.store(op) != nil {
		op.After(g.timer(storeTimer, ""), storeRetry, g.storeEmpty)
	}
}
