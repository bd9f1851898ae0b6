package classic

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/coordinator"
)

// restartInstance gives the place of the static member m to a new run of its
// instance, under a new id. The old run may be alive, and is fenced.
func (g *Group) restartInstance(op *coordinator.Op, m *member, id string, req *kmsg.JoinGroupRequest, reply *JoinReply) {
	old := m.Member
	g.answerJoin(op, m, RefusedJoin(kerr.FencedInstanceID, old.ID))
	m.answerSync(op, RefusedSync(kerr.FencedInstanceID))
	told := m.after(req)
	told.ID = id
	g.update(m, told)

	// While Completing, the leader is assigning to the old id, so that takes a rebalance too.
	unnoticed := g.state == Stable && g.chooseProtocol(g.byAge()) == g.protocol
	if unnoticed {
		if err := g.store(op); err != nil {
			g.update(m, old)
			reply.Fail(op, err)
			return
		}
	}
	op.Cancel(g.timer(sessionTimer, old.ID))
	m.newcomer = false
	g.renewSession(op, m)
	if !unnoticed {
		g.parkJoin(op, m, reply)
		g.rebalance(op, cause{"a static member restarted", m, req.Reason})
		return
	}

	g.topics = g.subscribedTopics()
	resp := g.joinResponse(m)
	// A leader must not assign, since a Stable group would not pass the result on.
	// One that cannot be told so is made to believe that it follows.
	switch {
	case m != g.leader:
	case req.Version >= joinWithSkipAssignment:
		resp.SkipAssignment = true
	default:
		resp.LeaderID, resp.Members = old.ID, nil
	}
	reply.Send(op, resp)
}
