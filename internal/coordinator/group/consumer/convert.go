package consumer

import (
	"errors"
	"slices"

	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/coordinator/group/kind"
	"github.com/odradek-mq/odradek/internal/coordinator/group/record"
)

// Migrant is a classic member on its way from one kind of group to the other.
type Migrant struct {
	ClassicProfile
	Assignment []byte // as SyncGroup carries it
}

// Why a classic group cannot become a consumer group.
var (
	errUnreadable = errors.New("a member's subscription or assignment is not in the consumer format")
	errUserData   = errors.New("its assignor sends user data, which the broker's assignors would lose: switch to a standard assignor first")
)

// Import fills a new group with the members of a classic one, at its generation.
// Each one's first protocol is the one that it uses. settled says that the classic
// group was not rebalancing. After an error the Change and its group are of no use.
func (c *Change) Import(generation int32, migrants []Migrant, settled bool) error {
	g, epoch := c.g, max(generation, firstEpoch)
	claims := make([]Owned, len(migrants))
	for i, migrant := range migrants {
		subscribed, readable := readSubscription(g.env.Image, migrant.Protocols[0].Metadata)
		assigned, userData, ok := readAssignment(g.env.Image, migrant.Assignment)
		switch {
		case !readable || !ok:
			return errUnreadable
		case len(userData) > 0:
			return errUserData
		}
		target := g.unowned(assigned)
		c.put(migrant.MemberID, migrant.updated(record.Member{}, subscribed),
			Current{Epoch: epoch, PreviousEpoch: epoch, Assigned: target.Since(epoch)}, target)
		claims[i] = subscribed.owned
	}

	// A cooperative leader gives a partition that is to move to nobody, and its owner
	// may not have let go yet. It stays with whoever owned it when it last joined.
	for i, migrant := range migrants {
		if held := g.unowned(claims[i]); len(held) > 0 {
			m := g.Member(migrant.MemberID)
			current := m.Current()
			current.State, current.Revoking = record.Unrevoked, held.Since(epoch)
			c.setCurrent(m, &current)
		}
	}
	c.startAt(epoch)
	if !settled || !g.targetIsComplete() {
		c.cause = cause{what: "the group changed protocol before it was settled"}
	}
	return nil
}

// unowned returns those of the partitions that exist and that no member has.
func (g *Group) unowned(partitions Owned) Partitions {
	var list []Partition
	for _, t := range partitions {
		size := g.env.Image.TopicByID(t.TopicID).NumPartitions()
		for _, index := range t.Partitions {
			if p := (Partition{Topic: t.TopicID, Index: index}); index >= 0 && index < size && g.owners.of(p.key()) == 0 {
				list = append(list, p)
			}
		}
	}
	return newPartitions(list)
}

// targetIsComplete reports whether every subscribed partition is in the target of a
// subscriber. The targets must not overlap.
func (g *Group) targetIsComplete() bool {
	missing := 0
	for name := range g.topics.uses.All() {
		if topic := g.env.Image.Topic(name); topic != nil {
			missing += int(topic.NumPartitions())
		}
	}
	for _, m := range g.members.All() {
		wanted, _ := m.Target().split(g.wantedBy(m))
		missing -= len(wanted)
	}
	return missing == 0
}

// Export returns, in order of id, the members that are not leaving, or nothing unless
// all of them are classic. settled says that they need no rebalance.
//
// Each is assigned what it may still own, not its target, so that no two overlap with
// what is in use, whatever becomes of the group before its next rebalance.
func (g *Group) Export(leaving []string) (migrants []Migrant, settled bool) {
	if g.Len()-g.classics > len(leaving) {
		return nil, false
	}
	leaving = distinct(leaving)
	for _, id := range sortedKeys(&g.members) {
		if _, leaves := slices.BinarySearch(leaving, id); leaves {
			continue
		}
		m := g.Member(id)
		if !m.IsClassic() {
			return nil, false
		}
		p, current := m.profile, m.Current()
		migrants = append(migrants, Migrant{
			ClassicProfile{Identity{id, p.InstanceID}, *p.Classic, kind.Client{ID: p.ClientID, Host: p.ClientHost}, p.RebalanceTimeoutMs},
			g.embed(m, current.Assigned.union(current.Revoking)),
		})
	}
	return migrants, len(leaving) == 0 && g.state() == "Stable"
}

// downgradeWithout reports whether the group has given way to a classic one that
// lacks the members that are leaving.
func (g *Group) downgradeWithout(op *coordinator.Op, members []*Member) bool {
	if g.classics == 0 || g.env.Downgrade == nil {
		return false
	}
	leaving := make([]string, len(members))
	for i, m := range members {
		leaving[i] = m.ID
	}
	return g.env.Downgrade(op, g.id, leaving)
}
