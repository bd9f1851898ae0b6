package consumer

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/coordinator/group/record"
	"github.com/odradek-mq/odradek/internal/reject"
)

// HeartbeatReply is the answer to a Heartbeat.
type HeartbeatReply = coordinator.Reply[*kmsg.ConsumerGroupHeartbeatResponse]

// Heartbeat serves a request and ends the Change, which holds no steps yet unless
// the request joins. The reply waits for a target assignment only if the request
// itself has started one.
func (c *Change) Heartbeat(h *Heartbeat, reply *HeartbeatReply) {
	g, op := c.g, c.op
	if h.epoch < joinEpoch {
		g.leave(op, h, reply)
		return
	}
	m, err := c.identify(h)
	if err == nil {
		err = h.regexErr
	}
	if err != nil {
		c.abort()
		reply.Fail(op, err)
		return
	}

	before := m.Current().Assigned
	resubscribed := c.update(m, h.updated(m.Profile()))
	c.refresh(h.visible)
	waits := c.retarget()
	if !waits {
		c.reconcile(m, h.owned, resubscribed)
	}
	if err := c.commit(); err != nil {
		reply.Fail(op, err)
		return
	}
	g.renewSession(op, m)
	g.heartbeats++
	m.lastHeartbeat = g.heartbeats
	if waits {
		g.assigning.then = g.resumption(m, h, resubscribed, reply)
	} else {
		reply.Send(op, g.response(m, h.isFull() || !same(before, m.Current().Assigned)))
	}
}

// resumption returns the rest of a heartbeat that waits for a target assignment.
func (g *Group) resumption(m *Member, h *Heartbeat, resubscribed bool, reply *HeartbeatReply) func(*coordinator.Op, error) {
	heartbeat, before := m.lastHeartbeat, m.current
	return func(op *coordinator.Op, err error) {
		switch {
		case g.retired || g.Member(m.ID) != m:
			err = reject.With(kerr.UnknownMemberID, "member %q was removed from group %q", m.ID, g.id)
		case m.lastHeartbeat != heartbeat || m.current != before:
			// What this request said of the member's partitions may no longer be so.
			err = reject.With(kerr.CoordinatorLoadInProgress, "a later request of member %q has overtaken this one", m.ID)
		case err == nil:
			c := g.Begin(op)
			c.reconcile(m, h.owned, resubscribed)
			err = c.commit()
		}
		if err != nil {
			reply.Fail(op, err)
			return
		}
		reply.Send(op, g.response(m, h.isFull() || !same(valueOf(before).Assigned, m.Current().Assigned)))
	}
}

// identify returns the member that a heartbeat is from, which may be new.
func (c *Change) identify(h *Heartbeat) (*Member, error) {
	g, who := c.g, h.Identity
	if err := g.CheckRoom(who); err != nil {
		return nil, err
	}
	if !h.Joins() {
		m, err := g.find(who)
		if err != nil {
			return nil, err
		}
		return m, checkEpoch(m.Current(), h)
	}

	if who.MemberID == "" {
		who.MemberID = g.env.NewUUID()
	}
	// A classic member has no way to release its instance id.
	if holder := g.Static(who.InstanceID); holder != nil && holder.Current().Epoch != awayEpoch && !holder.IsClassic() {
		return nil, reject.With(kerr.UnreleasedInstanceID,
			"member %q still holds instance id %q: it has to leave or time out first", holder.ID, *who.InstanceID)
	}
	return c.admit(who), nil
}

// checkEpoch lets a member be one reply behind, if it holds nothing that it has lost since.
func checkEpoch(known Current, h *Heartbeat) error {
	missedReply := h.epoch < known.Epoch && h.epoch == known.PreviousEpoch && h.owned.within(known.Assigned)
	switch {
	case h.epoch != known.Epoch && !missedReply:
		return reject.With(kerr.FencedMemberEpoch,
			"the member's epoch is %d, not %d: it has to give up its partitions and join again", known.Epoch, h.epoch)
	case (known.State < record.Stable || known.State > record.Unreleased) && !h.owned.within(nil):
		return reject.With(kerr.FencedMemberEpoch,
			"a later release left the member in state %d: it has to give up its partitions and join again", known.State)
	}
	return nil
}

func (g *Group) leave(op *coordinator.Op, h *Heartbeat, reply *HeartbeatReply) {
	m, err := g.find(h.Identity)
	switch {
	case err != nil:
	case h.epoch == awayEpoch:
		err = g.stepAway(op, m)
	default:
		err = g.remove(op, "a member left", m)
	}
	if err != nil {
		reply.Fail(op, err)
		return
	}
	reply.Send(op, &kmsg.ConsumerGroupHeartbeatResponse{MemberID: new(m.ID), MemberEpoch: h.epoch})
}

func (g *Group) response(m *Member, withAssignment bool) *kmsg.ConsumerGroupHeartbeatResponse {
	current := m.Current()
	resp := &kmsg.ConsumerGroupHeartbeatResponse{
		MemberID: &m.ID, MemberEpoch: current.Epoch,
		HeartbeatIntervalMillis: int32(g.settings().HeartbeatInterval.Milliseconds()),
	}
	if withAssignment {
		resp.Assignment = new(kmsg.ConsumerGroupHeartbeatResponseAssignment)
		for topic, partitions := range current.Assigned.byTopic() {
			resp.Assignment.Topics = append(resp.Assignment.Topics,
				kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic{TopicID: topic, Partitions: partitions})
		}
	}
	return resp
}
