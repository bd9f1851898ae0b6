package consumer

import "github.com/odradek-mq/odradek/internal/coordinator/group/record"

// reconcile moves a member as far towards its target as is safe, given what it says
// that it owns. resubscribed is what update reported.
func (c *Change) reconcile(m *Member, owned Owned, resubscribed bool) {
	g, now := c.g, m.Current()
	var next Current
	switch {
	case m.hasReached(g.target.Epoch), now.State == record.Unrevoked && owned.mayHold(now.Revoking):
		if !resubscribed {
			return
		}
		next = g.trimmed(m, owned)
	case len(c.records) == 0 && m.stuckAt == g.revision+1:
		return
	default:
		next = g.advanced(m, owned)
	}
	if m.current != nil && next.equal(m.current) {
		if len(c.records) == 0 && next.State == record.Unreleased {
			m.stuckAt = g.revision + 1
		}
		return
	}
	c.setCurrent(m, new(next))
	c.OnCommit(func() { g.watchRevocation(c.op, m) })
}

// advanced returns the next step of a member that has given up all that it was told
// to. It first loses partitions, at its old epoch. Only then does it reach the
// target's epoch and gain those that nobody else still owns.
func (g *Group) advanced(m *Member, owned Owned) Current {
	now := m.Current()
	target, _ := m.Target().split(g.wantedBy(m))
	kept, lost := now.Assigned.split(target.has)
	if len(lost) > 0 && owned.mayHold(lost) {
		return Current{Epoch: now.Epoch, PreviousEpoch: now.Epoch, State: record.Unrevoked, Assigned: kept, Revoking: lost}
	}

	_, missing := target.split(kept.has)
	gained, awaited := missing.split(func(p Partition) bool { return g.owners.of(p.key()) == 0 || now.Revoking.has(p) })
	next := Current{Epoch: g.target.Epoch, PreviousEpoch: now.Epoch, Assigned: kept.union(gained.Since(g.target.Epoch))}
	if len(awaited) > 0 {
		next.State = record.Unreleased
	}
	return next
}

// trimmed takes from a member the topics that it no longer subscribes to, without
// waiting for a new target.
func (g *Group) trimmed(m *Member, owned Owned) Current {
	next := m.Current()
	kept, lost := next.Assigned.split(g.wantedBy(m))
	if len(lost) == 0 {
		return next
	}
	next.PreviousEpoch, next.Assigned = next.Epoch, kept
	if revoking := next.Revoking.union(lost); owned.mayHold(revoking) {
		next.State, next.Revoking = record.Unrevoked, revoking
	}
	return next
}

// awaitsRelease reports whether another member still owns a partition that m waits for.
func (g *Group) awaitsRelease(m *Member) bool {
	now := m.Current()
	if now.State != record.Unreleased {
		return false
	}
	for _, p := range m.Target() {
		if !now.Assigned.has(p) && g.owners.of(p.key()) > 0 {
			return true
		}
	}
	return false
}
