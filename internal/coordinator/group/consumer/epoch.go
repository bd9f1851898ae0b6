package consumer

import (
	"github.com/odradek-mq/odradek/internal/coordinator/group/kind"
	"github.com/odradek-mq/odradek/internal/coordinator/group/record"
)

// cause is why a rebalance starts.
type cause struct {
	what   string
	member *Member // that it is about, if any
}

// refresh raises the group epoch if the steps so far or the topics call for it. It
// also has the regular expressions resolved if that is due, to the topics that are
// visible to the client at hand.
func (c *Change) refresh(visible func(topic string) bool) {
	scanning := c.scanIfDue(visible)
	if c.cause.what != "" || !scanning || !c.g.scan.owesRebalance {
		c.raiseEpochIfDue()
	}
}

func (c *Change) raiseEpochIfDue() {
	switch g := c.g; {
	case c.cause.what != "":
		c.raiseEpoch(c.cause)
	case g.scan.owesRebalance:
		c.raiseEpoch(cause{what: "a member changed its regular expression"})
	case g.topics.hash(g.env.Image) != g.epoch.MetadataHash:
		c.raiseEpoch(cause{what: "a subscribed topic was created, grown or deleted"})
	case !g.epochStored:
		c.setEpoch(g.epoch.Epoch)
	}
}

func (c *Change) raiseEpoch(why cause) {
	g := c.g
	// Whatever happens before the next target is computed joins the same rebalance.
	if g.target.Epoch == g.epoch.Epoch {
		noted := kind.Rebalance{AtMillis: c.op.Now().UnixMilli(), Epoch: g.epoch.Epoch + 1, Members: int32(g.Len()), Cause: why.what}
		if why.member != nil {
			noted.Member = kind.Clip(why.member.ID)
		}
		if why.member != nil && why.member.profile != nil {
			noted.Host = why.member.profile.ClientHost
		}
		c.OnCommit(func() { g.noteRebalance(noted) })
	}
	c.setEpoch(g.epoch.Epoch + 1)
	c.setScan(func(s *scanState) { s.owesRebalance = false })
	c.cause = cause{}

	// An empty group needs no assignor, and its next member need not wait for one.
	if g.Len() == 0 {
		c.setTargetEpoch(record.TargetEpoch{Epoch: g.epoch.Epoch})
		c.OnCommit(func() { g.assigning = nil })
	}
}

func (g *Group) noteRebalance(noted kind.Rebalance) {
	attrs := []any{"group", kind.Clip(g.id), "epoch", noted.Epoch, "members", noted.Members, "cause", noted.Cause}
	if noted.Member != "" {
		attrs = append(attrs, "member", noted.Member)
	}
	g.env.Rebalances.Add(g.id, noted)
	g.env.Logger.Info("rebalancing a group", attrs...)
}

// logUnstored is for a failed write that no client is told of.
func (g *Group) logUnstored(what string, err error) {
	g.env.Logger.Warn("could not store "+what, "group", kind.Clip(g.id), "reason", err)
}
