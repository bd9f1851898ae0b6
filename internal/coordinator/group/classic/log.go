package classic

import (
	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/coordinator/group/kind"
)

// cause is why a rebalance starts.
type cause struct {
	what         string
	member       *member // that it is about, if any
	clientReason *string // what that member's client gave as its own
}

func (g *Group) noteRebalance(op *coordinator.Op, why cause) {
	noted := kind.Rebalance{AtMillis: op.Now().UnixMilli(), Epoch: g.generation + 1, Members: int32(g.members.Len()), Cause: why.what}
	attrs := []any{"group", kind.Clip(g.id), "from_generation", g.generation, "members", g.members.Len(), "cause", why.what}
	if why.member != nil {
		noted.Member, noted.Host = kind.Clip(why.member.ID), why.member.Client.Host
		attrs = append(attrs, why.member.logAttrs()...)
	}
	if why.clientReason != nil && *why.clientReason != "" {
		noted.Reason = kind.Clip(*why.clientReason)
		attrs = append(attrs, "client_reason", noted.Reason)
	}
	g.env.Rebalances.Add(g.id, noted)
	g.env.Logger.Info("rebalancing a group", attrs...)
}

func (g *Group) logAbsent(absent []*member) {
	attrs := []any{"group", kind.Clip(g.id), "removed", len(absent)}
	g.env.Logger.Info("removed members that did not join a rebalance in time", append(attrs, absent[0].logAttrs()...)...)
}

// logUnstored has the reason that JoinGroup and SyncGroup have no field for.
func (g *Group) logUnstored(err error) {
	g.env.Logger.Warn("could not store a group", "group", kind.Clip(g.id), "members", g.members.Len(), "reason", err)
}

func (m *member) logAttrs() []any { return []any{"member", kind.Clip(m.ID), "host", m.Client.Host} }
