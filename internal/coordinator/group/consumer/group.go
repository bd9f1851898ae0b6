// Package consumer is the state machine of a group that uses the consumer protocol
// (KIP-848), in which the broker assigns the partitions and members only heartbeat.
//
// Three epochs chase each other. The group's rises whenever the members, their
// subscriptions or the subscribed topics change. The target's is the group epoch
// that the target assignment was computed for. A member's follows the target's as
// soon as it has given up what the target takes from it. A partition goes to a new
// owner only after the old one has confirmed that, or has been removed.
//
// The stored state changes only through the setters in this file and in
// subscriptions.go, which both replay and a [Change] use. The package has no disk,
// clock or goroutine, and all of it but [NewHeartbeat] runs under a shard's lock.
package consumer

import (
	"iter"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/coordinator/group/kind"
	"github.com/odradek-mq/odradek/internal/coordinator/group/record"
)

// ProtocolType is the classic protocol's name for what these groups are.
const ProtocolType = "consumer"

// firstEpoch is that of a new group and its empty target. Members say 0 to join.
const firstEpoch = 1

// Group is one consumer group.
type Group struct {
	env *kind.Env
	id  string

	// What the log holds. target.Epoch <= epoch.Epoch.
	epoch       record.GroupEpoch
	epochStored bool
	target      record.TargetEpoch
	members     coordinator.Map[string, *Member]
	regexes     coordinator.Map[string, *regex]

	// Indexes of that. They count, rather than name, wherever the replay of a
	// partly compacted log could show two claims for a while.
	owners   tally[partitionKey] // at most 1 in a loaded group
	votes    tally[string]       // for each assignor
	statics  coordinator.Map[string, *Member]
	topics   topicSet
	classics int // members that speak the classic protocol

	// What a reload forgets.
	revision   uint64 // counts the commits that wrote something
	heartbeats uint64
	assigning  *assignment // the one being computed outside the shard, if any
	scan       scanState
	retired    bool
}

// New returns an empty group, of which the log knows nothing until its first Change.
func New(env *kind.Env, id string) *Group {
	return &Group{
		env: env, id: id,
		epoch:  record.GroupEpoch{Epoch: firstEpoch},
		target: record.TargetEpoch{Epoch: firstEpoch},
	}
}

// ID implements kind.Group.
func (g *Group) ID() string { return g.id }

// Epoch returns the group epoch.
func (g *Group) Epoch() int32 { return g.epoch.Epoch }

// TargetEpoch returns the group epoch that the target assignment was computed for.
func (g *Group) TargetEpoch() int32 { return g.target.Epoch }

// Len returns the number of members.
func (g *Group) Len() int { return g.members.Len() }

// Members yields the members in no order.
func (g *Group) Members() iter.Seq2[string, *Member] { return g.members.All() }

// Member returns the member with that id, or nil.
func (g *Group) Member(id string) *Member {
	m, _ := g.members.Get(id)
	return m
}

// Static returns the member with that instance id, or nil.
func (g *Group) Static(instanceID *string) *Member {
	if instanceID == nil {
		return nil
	}
	m, _ := g.statics.Get(*instanceID)
	return m
}

// Retire ends a group that gives way to one of another kind while it has members.
// Its timers go, and work that is under way for it will come to nothing.
func (g *Group) Retire(op *coordinator.Op) {
	g.retired = true
	op.CancelAll(g.id)
}

func (g *Group) settings() config.Group { return g.env.GroupSettings(g.id) }

func (g *Group) limits() *config.ConsumerGroups { return &g.env.Settings.Groups.Consumer }

// memberOrNew returns a member that is in the group once any of its parts is set.
func (g *Group) memberOrNew(id string) *Member {
	if m := g.Member(id); m != nil {
		return m
	}
	return &Member{ID: id}
}

func (g *Group) setProfile(m *Member, profile *record.Member) {
	old := m.profile
	if old != nil && g.Static(old.InstanceID) == m {
		g.statics.Delete(*old.InstanceID)
	}
	if profile != nil && profile.InstanceID != nil {
		g.statics.Set(*profile.InstanceID, m)
	}
	// Adding first spares the entries that both have from being made again.
	g.countProfile(profile, +1)
	g.countProfile(old, -1)
	m.profile = profile
	g.file(m)
}

func (g *Group) countProfile(profile *record.Member, delta int) {
	if profile == nil {
		return
	}
	if profile.Assignor != nil {
		g.votes.add(*profile.Assignor, delta)
	}
	if profile.Classic != nil {
		g.classics += delta
	}
	g.topics.count(g.env.Image, profile.Topics, delta)
	g.countRegex(regexOf(profile), delta)
}

func (g *Group) setCurrent(m *Member, current *Current) {
	g.countOwned(current, +1)
	g.countOwned(m.current, -1)
	m.current = current
	g.file(m)
}

func (g *Group) countOwned(current *Current, delta int) {
	if current == nil {
		return
	}
	for _, list := range []Partitions{current.Assigned, current.Revoking} {
		for _, p := range list {
			g.owners.add(p.key(), delta)
		}
	}
}

func (g *Group) setTarget(m *Member, target *Partitions) {
	m.target = target
	g.file(m)
}

// file keeps a member in the group for as long as the log has a record of it.
func (g *Group) file(m *Member) {
	if m.profile == nil && m.current == nil && m.target == nil {
		g.members.Delete(m.ID)
	} else {
		g.members.Set(m.ID, m)
	}
}

// tally counts keys, and holds none whose count is 0.
type tally[K comparable] struct{ coordinator.Map[K, int] }

// add returns the new count.
func (t *tally[K]) add(key K, delta int) int {
	n := t.of(key) + delta
	if n == 0 {
		t.Delete(key)
	} else {
		t.Set(key, n)
	}
	return n
}

func (t *tally[K]) of(key K) int {
	n, _ := t.Get(key)
	return n
}
