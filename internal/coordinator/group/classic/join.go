package classic

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/coordinator/group/kind"
)

// JoinReply is the answer to a JoinGroup.
type JoinReply = coordinator.Reply[*kmsg.JoinGroupResponse]

// Versions of JoinGroup.
const (
	joinWithRebalanceTimeout = 1
	// JoinInTwoSteps is the first in which a client takes its id before it joins, so
	// that a request that it repeats does not add a second member.
	JoinInTwoSteps = 4
	// joinWithSkipAssignment is the first that can tell a leader not to assign.
	joinWithSkipAssignment = 9
)

const (
	// newcomerTimeout is how long a new member's JoinGroup stays parked. It cannot
	// send heartbeats yet, so there is no other way to learn that it has given up.
	newcomerTimeout = 5 * time.Minute
	// maxPending bounds the ids that a group has handed out and not seen again.
	maxPending = 10_000
)

// RefusedJoin returns the response that carries an error.
func RefusedJoin(err *kerr.Error, memberID string) *kmsg.JoinGroupResponse {
	return &kmsg.JoinGroupResponse{ErrorCode: err.Code, Generation: -1, MemberID: memberID}
}

// Timeouts returns those that a JoinGroup asks for.
func Timeouts(req *kmsg.JoinGroupRequest) (session, rebalance time.Duration) {
	if req.Version < joinWithRebalanceTimeout {
		return kind.Millis(req.SessionTimeoutMillis), kind.Millis(req.SessionTimeoutMillis)
	}
	return kind.Millis(req.SessionTimeoutMillis), kind.Millis(req.RebalanceTimeoutMillis)
}

// Join serves a JoinGroup, whose session time-out the caller has checked. If it
// takes a rebalance, the reply is parked until all members have joined.
func (g *Group) Join(op *coordinator.Op, client kind.Client, req *kmsg.JoinGroupRequest, reply *JoinReply) {
	switch {
	case !g.hasRoomFor(req.MemberID):
		reply.Send(op, RefusedJoin(kerr.GroupMaxSizeReached, ""))
		g.turnAway(op, req.MemberID)
	case !g.understands(req):
		reply.Send(op, RefusedJoin(kerr.InconsistentGroupProtocol, req.MemberID))
	case req.MemberID == "":
		g.joinWithoutID(op, client, req, reply)
	case g.isPending(req.MemberID):
		if req.InstanceID != nil { // static members are never pending; the code is Kafka's
			reply.Send(op, RefusedJoin(kerr.UnknownServerError, ""))
			return
		}
		g.dropPending(op, req.MemberID)
		g.admit(op, Member{ID: req.MemberID, Client: client}, req, reply)
	default:
		g.rejoin(op, req, reply)
	}
}

// hasRoomFor applies the size limit. A rebalance counts only those who have
// joined it, so a group that is over a lowered limit sheds the last to come.
func (g *Group) hasRoomFor(memberID string) bool {
	m, known := g.members.Get(memberID)
	switch g.state {
	case Empty:
		return true
	case Preparing:
		return known && m.join != nil || g.joined < g.settings().MaxSize
	default:
		return known || g.members.Len() < g.settings().MaxSize
	}
}

// turnAway forgets one for whom there is no room, so that no rebalance waits for it.
func (g *Group) turnAway(op *coordinator.Op, memberID string) {
	if m, ok := g.members.Get(memberID); ok {
		g.drop(op, m, kerr.GroupMaxSizeReached)
	}
	g.dropPending(op, memberID)
	g.endJoinIfAllCame(op)
}

func (g *Group) joinWithoutID(op *coordinator.Op, client kind.Client, req *kmsg.JoinGroupRequest, reply *JoinReply) {
	id := NewMemberID(g.env, client, req.InstanceID)
	if req.InstanceID != nil {
		if m, ok := g.instances.Get(*req.InstanceID); ok {
			g.restartInstance(op, m, id, req, reply)
			return
		}
	}
	switch {
	case req.InstanceID != nil || req.Version < JoinInTwoSteps:
		g.admit(op, Member{ID: id, InstanceID: req.InstanceID, Client: client}, req, reply)
	case g.pending.Len() >= maxPending: // the one error after which every client waits and tries again
		reply.Send(op, RefusedJoin(kerr.CoordinatorLoadInProgress, ""))
	default:
		g.pending.Set(id, struct{}{})
		op.After(g.timer(sessionTimer, id), kind.Millis(req.SessionTimeoutMillis), func(op *coordinator.Op) {
			g.pending.Delete(id)
			g.endJoinIfAllCame(op)
		})
		reply.Send(op, RefusedJoin(kerr.MemberIDRequired, id))
	}
}

// admit adds a member.
func (g *Group) admit(op *coordinator.Op, who Member, req *kmsg.JoinGroupRequest, reply *JoinReply) {
	g.protocolType = req.ProtocolType
	m := g.add(who.after(req))
	m.newcomer = true
	op.After(g.timer(sessionTimer, m.ID), newcomerTimeout, m.expire)
	if g.delay != nil {
		g.delay.grew = true
	}
	g.parkJoin(op, m, reply)
	g.rebalance(op, cause{"a member joined", m, req.Reason})
}

// rejoin serves a member that the group knows. One with nothing new to say has
// lost the reply, and gets it again. But a leader may have seen the topics change,
// and this is its only way to ask for a rebalance.
func (g *Group) rejoin(op *coordinator.Op, req *kmsg.JoinGroupRequest, reply *JoinReply) {
	m, err := g.identify(req.MemberID, req.InstanceID)
	if err != nil {
		reply.Send(op, RefusedJoin(err, req.MemberID))
		return
	}
	told := m.after(req)
	why := cause{"a member changed its metadata", m, req.Reason}
	if g.state != Preparing && sameProtocols(m.Protocols, told.Protocols) {
		if g.state == Completing || m != g.leader {
			reply.Send(op, g.joinResponse(m))
			return
		}
		why.what = "the leader joined again"
	}
	g.update(m, told)
	g.parkJoin(op, m, reply)
	g.rebalance(op, why)
}

// after returns m with what a request tells of it.
func (m *Member) after(req *kmsg.JoinGroupRequest) Member {
	told := *m
	told.SessionTimeout, told.RebalanceTimeout = Timeouts(req)
	told.Protocols = ProtocolsOf(req)
	return told
}

// parkJoin counts m as having joined. That holds even if its connection is
// lost, since its client will then ask again or run out of session. A request
// that it has given up on is answered, so that no connection waits for ever.
func (g *Group) parkJoin(op *coordinator.Op, m *member, reply *JoinReply) {
	g.answerJoin(op, m, RefusedJoin(kerr.RebalanceInProgress, m.ID))
	m.join = reply
	g.joined++
}

// answerJoin answers m's parked JoinGroup, if it has one.
func (g *Group) answerJoin(op *coordinator.Op, m *member, resp *kmsg.JoinGroupResponse) {
	if m.join != nil {
		m.join.Send(op, resp)
		m.join = nil
		g.joined--
	}
}

// joinResponse tells m of the generation. Only the leader learns of the others.
func (g *Group) joinResponse(m *member) *kmsg.JoinGroupResponse {
	resp := &kmsg.JoinGroupResponse{
		Generation: g.generation, ProtocolType: new(g.protocolType), Protocol: new(g.protocol), LeaderID: g.leader.ID, MemberID: m.ID,
	}
	if m == g.leader {
		resp.Members = make([]kmsg.JoinGroupResponseMember, 0, g.members.Len())
		for _, peer := range g.byAge() {
			resp.Members = append(resp.Members, kmsg.JoinGroupResponseMember{
				MemberID: peer.ID, InstanceID: peer.InstanceID, ProtocolMetadata: peer.Metadata(g.protocol),
			})
		}
	}
	return resp
}
