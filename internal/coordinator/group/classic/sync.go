package classic

import (
	"bytes"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/reject"
)

// SyncReply is the answer to a SyncGroup.
type SyncReply = coordinator.Reply[*kmsg.SyncGroupResponse]

// RefusedSync returns the response that carries an error.
func RefusedSync(err error) *kmsg.SyncGroupResponse {
	return &kmsg.SyncGroupResponse{ErrorCode: reject.Code(err)}
}

// Sync serves a SyncGroup. A follower's reply is parked until the leader's
// request brings the assignment.
func (g *Group) Sync(op *coordinator.Op, req *kmsg.SyncGroupRequest, reply *SyncReply) {
	m, err := g.identifyIn(req.Generation, req.MemberID, req.InstanceID)
	switch {
	case err != nil:
		reply.Send(op, RefusedSync(err))
	case contradicts(req.ProtocolType, g.protocolType) || contradicts(req.Protocol, g.protocol):
		reply.Send(op, RefusedSync(kerr.InconsistentGroupProtocol))
	case g.state == Preparing:
		reply.Send(op, RefusedSync(kerr.RebalanceInProgress))
	case g.state == Stable:
		g.settleSync(op, m)
		reply.Send(op, g.syncResponse(m))
	default:
		g.settleSync(op, m)
		m.answerSync(op, RefusedSync(kerr.RebalanceInProgress)) // one that it has given up on
		m.sync = reply
		if m == g.leader {
			g.assign(op, req.GroupAssignment)
		}
	}
}

func contradicts(claim *string, fact string) bool {
	return claim != nil && fact != "" && *claim != fact
}

// assign makes the group Stable with the leader's assignment. A member that it
// leaves out gets an empty one.
func (g *Group) assign(op *coordinator.Op, assignments []kmsg.SyncGroupRequestGroupAssignment) {
	members := g.byAge()
	for _, m := range members {
		m.Assignment = nil
	}
	for _, a := range assignments {
		if m, ok := g.members.Get(a.MemberID); ok {
			m.Assignment = bytes.Clone(a.MemberAssignment)
		}
	}
	g.enter(op, Stable)
	if err := g.store(op); err != nil {
		g.abandonSync(op, err)
		g.rebalance(op, cause{what: "the assignment could not be stored"})
		return
	}
	for _, m := range members {
		if m.answerSync(op, g.syncResponse(m)) {
			g.renewSession(op, m)
		}
	}
}

// abandonSync ends a generation that never became Stable.
func (g *Group) abandonSync(op *coordinator.Op, err error) {
	for _, m := range g.byAge() {
		m.Assignment = nil
		if m.answerSync(op, RefusedSync(err)) {
			g.renewSession(op, m)
		}
	}
}

// settleSync notes that m owes no SyncGroup.
func (g *Group) settleSync(op *coordinator.Op, m *member) {
	if !m.owesSync {
		return
	}
	m.owesSync = false
	if g.unsynced--; g.unsynced == 0 {
		op.Cancel(g.timer(syncTimer, ""))
	}
}

// expireSync removes those that have not asked for their assignment. Their
// heartbeats may go on, while nobody reads their partitions.
func (g *Group) expireSync(op *coordinator.Op) {
	why := cause{what: "a member did not ask for its assignment in time"}
	for _, m := range g.byAge() {
		if m.owesSync {
			g.drop(op, m, kerr.UnknownMemberID)
			why.member = m
		}
	}
	g.rebalance(op, why)
}

// answerSync answers m's parked SyncGroup, and reports whether it had one.
func (m *member) answerSync(op *coordinator.Op, resp *kmsg.SyncGroupResponse) bool {
	if m.sync == nil {
		return false
	}
	m.sync.Send(op, resp)
	m.sync = nil
	return true
}

func (g *Group) syncResponse(m *member) *kmsg.SyncGroupResponse {
	return &kmsg.SyncGroupResponse{ProtocolType: new(g.protocolType), Protocol: new(g.protocol), MemberAssignment: m.Assignment}
}
