package consumer

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/coordinator/group/kind"
	"github.com/odradek-mq/odradek/internal/coordinator/group/record"
	"github.com/odradek-mq/odradek/internal/reject"
)

// Identity is who a request says that it is from.
type Identity struct {
	MemberID   string
	InstanceID *string // nil unless the member is static
}

// CheckRoom refuses whoever would take the group beyond its greatest size.
func (g *Group) CheckRoom(who Identity) error {
	if most := g.limits().MaxSize; g.Len() >= most && g.Member(who.MemberID) == nil && g.Static(who.InstanceID) == nil {
		return reject.With(kerr.GroupMaxSizeReached, "the group is full: group.consumer.max.size is %d", most)
	}
	return nil
}

// find returns the member that a request is from, or the error for its client.
func (g *Group) find(who Identity) (*Member, error) {
	if who.InstanceID == nil {
		if m := g.Member(who.MemberID); m != nil {
			return m, nil
		}
		return nil, reject.With(kerr.UnknownMemberID, "group %q has no member %q", g.id, who.MemberID)
	}
	switch m := g.Static(who.InstanceID); {
	case m == nil:
		return nil, reject.With(kerr.UnknownMemberID, "group %q has no instance %q", g.id, *who.InstanceID)
	case m.ID != who.MemberID:
		return nil, reject.With(kerr.FencedInstanceID, "instance %q belongs to member %q, not to %q", *who.InstanceID, m.ID, who.MemberID)
	default:
		return m, nil
	}
}

// admit returns the member for a client that joins, which update has to follow. A
// static one takes over from the last with its instance id, partitions included,
// and that alone starts no rebalance.
func (c *Change) admit(who Identity) *Member {
	old := c.g.Static(who.InstanceID)
	if old == nil {
		return c.g.memberOrNew(who.MemberID)
	}
	if namesake := c.g.Member(who.MemberID); namesake != nil && namesake != old {
		c.dismiss(namesake)
		c.cause = cause{"a member took over an instance id", namesake}
	}
	profile, current, target := old.Profile(), old.Current(), old.Target()
	current.Epoch, current.PreviousEpoch = joinEpoch, joinEpoch
	c.drop(old)
	return c.put(who.MemberID, profile, current, target)
}

// remove takes members out of the group, which frees their partitions and starts a
// rebalance. The log gives why as its cause.
func (g *Group) remove(op *coordinator.Op, why string, members ...*Member) error {
	if len(members) == 0 || g.downgradeWithout(op, members) {
		return nil
	}
	c := g.Begin(op)
	for _, m := range members {
		c.dismiss(m)
	}
	c.raiseEpoch(cause{why, members[0]})
	return c.commit()
}

func (c *Change) dismiss(m *Member) {
	pattern := regexOf(new(m.Profile()))
	c.drop(m)
	c.forgetIfUnused(pattern)
}

// stepAway keeps a static member's partitions for whoever next joins with its
// instance id, until its session ends.
func (g *Group) stepAway(op *coordinator.Op, m *Member) error {
	away := m.Current()
	// Its successor starts at epoch 0, and may commit for them from then on.
	away.Epoch, away.Assigned, away.Revoking = awayEpoch, away.Assigned.Since(joinEpoch), nil
	c := g.Begin(op)
	c.setCurrent(m, &away)
	c.OnCommit(func() { g.watchRevocation(op, m) })
	return c.commit()
}

// deadline is something that a member has to do in time. Its text is the cause of
// the rebalance that follows if it does not.
type deadline string

// The deadlines. The last two are for members that speak the classic protocol.
const (
	sessionDeadline    deadline = "a member's session timed out"
	revocationDeadline deadline = "a member did not give up partitions in time"
	joinDeadline       deadline = "a member did not join a rebalance in time"
	syncDeadline       deadline = "a member did not fetch its assignment in time"
)

// removalRetry is the wait before another try at a removal that the log refused.
const removalRetry = time.Second

// timer returns the key of a member's deadline.
func (g *Group) timer(m *Member, d deadline) coordinator.TimerKey {
	return coordinator.TimerKey{Owner: g.id, Kind: string(d), Name: m.ID}
}

// setDeadline has m removed after wait, unless its timer is cancelled or set again.
func (g *Group) setDeadline(op *coordinator.Op, m *Member, d deadline, wait time.Duration) {
	op.After(g.timer(m, d), wait, func(op *coordinator.Op) {
		if err := g.remove(op, string(d), m); err != nil {
			g.logUnstored("the removal of a member", err)
			g.setDeadline(op, m, d, removalRetry)
		}
	})
}

func (g *Group) cancelDeadlines(op *coordinator.Op, m *Member) {
	for _, d := range []deadline{sessionDeadline, revocationDeadline, joinDeadline, syncDeadline} {
		op.Cancel(g.timer(m, d))
	}
}

// renewSession gives a member its whole session time-out again.
func (g *Group) renewSession(op *coordinator.Op, m *Member) {
	if m.IsClassic() {
		g.setDeadline(op, m, sessionDeadline, kind.Millis(m.profile.Classic.SessionTimeoutMs))
	} else {
		g.setDeadline(op, m, sessionDeadline, g.settings().SessionTimeout)
	}
}

// watchRevocation starts or ends the wait for a member to give up partitions.
func (g *Group) watchRevocation(op *coordinator.Op, m *Member) {
	if current := m.Current(); current.State == record.Unrevoked && len(current.Revoking) > 0 && !m.IsClassic() {
		g.setDeadline(op, m, revocationDeadline, kind.Millis(m.Profile().RebalanceTimeoutMs))
	} else {
		op.Cancel(g.timer(m, revocationDeadline))
	}
}
