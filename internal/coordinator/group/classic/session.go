package classic

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/coordinator"
)

// Heartbeat renews a member's session. Its error is how members learn of a rebalance.
func (g *Group) Heartbeat(op *coordinator.Op, req *kmsg.HeartbeatRequest) error {
	m, err := g.identifyIn(req.Generation, req.MemberID, req.InstanceID)
	if err != nil {
		return err
	}
	g.renewSession(op, m)
	if g.state == Preparing {
		return kerr.RebalanceInProgress
	}
	return nil
}

// Leave removes members, with one rebalance for all, and returns an outcome for each.
func (g *Group) Leave(op *coordinator.Op, leavers []kmsg.LeaveGroupRequestMember) []kmsg.LeaveGroupResponseMember {
	outcomes := make([]kmsg.LeaveGroupResponseMember, len(leavers))
	why := cause{what: "a member left"}
	for i, who := range leavers {
		outcomes[i] = kmsg.LeaveGroupResponseMember{MemberID: who.MemberID, InstanceID: who.InstanceID}
		if g.isPending(who.MemberID) {
			g.dropPending(op, who.MemberID)
			continue
		}
		m, err := g.identifyLeaver(who)
		if err != nil {
			outcomes[i].ErrorCode = err.Code
			continue
		}
		g.drop(op, m, kerr.UnknownMemberID)
		why.member, why.clientReason = m, who.Reason
	}
	if why.member != nil {
		g.rebalance(op, why)
	} else {
		g.endJoinIfAllCame(op)
	}
	return outcomes
}

// identifyLeaver lets an operator remove a static member by its instance id alone.
func (g *Group) identifyLeaver(who kmsg.LeaveGroupRequestMember) (*member, *kerr.Error) {
	if who.MemberID == "" && who.InstanceID != nil {
		if m, ok := g.instances.Get(*who.InstanceID); ok {
			return m, nil
		}
	}
	return g.identify(who.MemberID, who.InstanceID)
}

func (g *Group) renewSession(op *coordinator.Op, m *member) {
	op.After(g.timer(sessionTimer, m.ID), m.SessionTimeout, m.expire)
}

// expireSession removes a silent member, unless it is silent because the group
// keeps it waiting. Its session then begins again with the answer.
func (g *Group) expireSession(op *coordinator.Op, m *member) {
	if m.newcomer || m.join == nil && m.sync == nil {
		g.drop(op, m, kerr.UnknownMemberID)
		g.rebalance(op, cause{what: "a member's session timed out", member: m})
	}
}
