package consumer

import (
	"maps"
	"slices"

	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/coordinator/group/assignor"
	"github.com/odradek-mq/odradek/internal/coordinator/group/record"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
)

// maxInlineWork is the most members, subscriptions and partitions that are assigned
// inside the shard. Below it the trip outside would take about as long as the work.
const maxInlineWork = 500

// assignorName returns the assignor that most members ask for. The order of the
// broker's setting settles a tie, and so the case that none asks.
func (g *Group) assignorName() string {
	return slices.MaxFunc(g.limits().Assignors, func(a, b string) int { return g.votes.of(a) - g.votes.of(b) })
}

// retarget computes the target assignment if it is behind the group epoch, but at
// most once in each assignment interval, so that a wave of members shares one. For
// a large group it only starts the work, outside the shard, and reports that.
func (c *Change) retarget() (started bool) {
	g := c.g
	if g.target.Epoch >= g.epoch.Epoch || g.assigning != nil {
		return false
	}
	settings := g.settings()
	age := c.op.Now().UnixMilli() - g.target.AssignedMs // negative if the clock was set back
	if age >= 0 && age < settings.AssignmentInterval.Milliseconds() {
		return false
	}

	a := g.newAssignment()
	if !settings.OffloadAssignor || !g.isLarge(a) {
		a.compute()
		c.adopt(a)
		return false
	}
	c.OnCommit(func() {
		g.assigning = a
		c.op.Go(func() func(*coordinator.Op) {
			a.compute()
			return func(op *coordinator.Op) { g.finish(op, a) }
		})
	})
	return true
}

// assignment is one run of an assignor. What compute reads never changes.
type assignment struct {
	epoch   int32
	assign  assignor.Func
	image   *metadata.Image
	members []assignee

	// then continues the request that started the run, once the result is stored.
	then func(*coordinator.Op, error)
}

type assignee struct {
	Identity
	subscription
	target Partitions // the old one, until compute replaces it
}

func (g *Group) newAssignment() *assignment {
	assign, _ := assignor.ByName(g.assignorName()) // the setting holds no other names
	a := &assignment{epoch: g.epoch.Epoch, assign: assign, image: g.env.Image, members: make([]assignee, 0, g.Len())}
	for _, id := range sortedKeys(&g.members) {
		m := g.Member(id)
		a.members = append(a.members, assignee{Identity{id, m.Profile().InstanceID}, g.subscriptionOf(m), m.Target()})
	}
	return a
}

func (g *Group) isLarge(a *assignment) bool {
	work := 0
	for _, m := range a.members {
		work += 1 + len(m.named) + len(m.matched) + len(m.target)
	}
	for name := range g.topics.uses.All() {
		if work > maxInlineWork {
			break
		}
		if topic := a.image.Topic(name); topic != nil {
			work += int(topic.NumPartitions())
		}
	}
	return work > maxInlineWork
}

func (a *assignment) compute() {
	topics := make(map[string]*metadata.Topic)
	sizes := make(map[ids.TopicID]int32)
	members := make([]assignor.Member, len(a.members))
	for i, m := range a.members {
		members[i] = assignor.Member{ID: m.MemberID, InstanceID: valueOf(m.InstanceID), Current: maps.Collect(m.target.byTopic())}
		for _, name := range slices.Concat(m.named, m.matched) {
			topic, seen := topics[name]
			if !seen {
				topic = a.image.Topic(name)
				topics[name] = topic
			}
			if topic != nil {
				members[i].Topics, sizes[topic.ID] = append(members[i].Topics, topic.ID), topic.NumPartitions()
			}
		}
	}
	for i, assigned := range a.assign(members, sizes) {
		a.members[i].target = fromAssignment(assigned)
	}
}

// adopt makes a's result the target. If the group has moved on meanwhile it is still
// the right one for its own epoch, and to drop it would starve a busy group.
func (c *Change) adopt(a *assignment) {
	for _, result := range a.members {
		m := c.g.Static(result.InstanceID) // which may have a new member id by now
		if m == nil {
			m = c.g.Member(result.MemberID)
		}
		if m != nil && (m.target == nil || !same(*m.target, result.target)) {
			c.setTarget(m, new(result.target))
		}
	}
	c.setTargetEpoch(record.TargetEpoch{Epoch: a.epoch, AssignedMs: c.op.Now().UnixMilli()})
}

// finish takes in a result from outside the shard. It may fill several batches: the
// target's epoch is written last, so after a crash part of the way it is computed
// again, and until then no partition can have two owners, whatever the targets say.
func (g *Group) finish(op *coordinator.Op, a *assignment) {
	var err error
	if g.assigning == a && !g.retired {
		g.assigning = nil
		c := g.Begin(op)
		c.adopt(a)
		if err = c.commitWith(op.WriteLoose); err != nil {
			g.logUnstored("a target assignment", err)
		}
	}
	if a.then != nil {
		a.then(op, err)
	}
}
