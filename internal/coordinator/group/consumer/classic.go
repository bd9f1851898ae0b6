package consumer

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/coordinator/group/kind"
	"github.com/odradek-mq/odradek/internal/coordinator/group/record"
	"github.com/odradek-mq/odradek/internal/reject"
)

// A classic member takes the same steps towards its target as any other, with three
// requests in place of one. Heartbeat tells it that a step is due, JoinGroup says what
// it still owns and takes the step, and SyncGroup fetches the result. Its generation
// is its member epoch, and it is never the leader. Nothing waits for other members.

// ClassicProfile is what a classic member says about itself when it joins.
type ClassicProfile struct {
	Identity
	record.Classic
	Client             kind.Client
	RebalanceTimeoutMs int32
}

// updated returns a member's profile with what p changes.
func (p *ClassicProfile) updated(profile record.Member, s embeddedSubscription) record.Member {
	profile.ClientID, profile.ClientHost, profile.Classic = p.Client.ID, p.Client.Host, new(p.Classic)
	profile.InstanceID = cmp.Or(p.InstanceID, profile.InstanceID)
	profile.RackID = cmp.Or(s.rack, profile.RackID)
	profile.Topics, profile.Regex = s.topics, new("")
	profile.RebalanceTimeoutMs = p.RebalanceTimeoutMs
	return profile
}

// FirstProtocol returns the protocol that a classic member is told to use.
func (m *Member) FirstProtocol() record.Protocol {
	if protocols := m.profile.Classic.Protocols; len(protocols) > 0 {
		return protocols[0]
	}
	return record.Protocol{}
}

// Understands reports whether one of the protocols is offered by all classic members.
// The group has no use for it but to become a classic one again.
func (g *Group) Understands(protocols []record.Protocol) bool {
	supporters := make(map[string]int)
	for _, m := range g.members.All() {
		if m.IsClassic() {
			for _, p := range m.profile.Classic.Protocols {
				supporters[p.Name]++
			}
		}
	}
	return slices.ContainsFunc(protocols, func(p record.Protocol) bool { return supporters[p.Name] == g.classics })
}

// JoinClassic serves a JoinGroup that the group Understands and has room for. isNew
// says that the client came without a member id, and has just been given one.
func (g *Group) JoinClassic(op *coordinator.Op, p *ClassicProfile, isNew bool) (*Member, error) {
	var m *Member
	if p.InstanceID != nil && !isNew {
		var err error
		if m, err = g.find(p.Identity); err != nil {
			return nil, err
		}
	}
	subscribed, ok := readSubscription(g.env.Image, p.Protocols[0].Metadata)
	if !ok {
		return nil, kerr.InconsistentGroupProtocol
	}

	c := g.Begin(op)
	if m == nil {
		m = c.admit(p.Identity)
	}
	resubscribed := c.update(m, p.updated(m.Profile(), subscribed))
	c.raiseEpochIfDue()
	c.retarget() // if that takes a while, the member is called back for the result
	c.reconcile(m, subscribed.owned, resubscribed)
	if err := c.commit(); err != nil {
		return nil, err
	}
	g.renewSession(op, m)
	op.Cancel(g.timer(m, joinDeadline))
	g.setDeadline(op, m, syncDeadline, kind.Millis(p.RebalanceTimeoutMs))
	return m, nil
}

// SyncClassic serves a SyncGroup, and returns the member's assignment.
func (g *Group) SyncClassic(op *coordinator.Op, req *kmsg.SyncGroupRequest) ([]byte, error) {
	m, err := g.findClassic(Identity{req.MemberID, req.InstanceID}, req.Generation)
	if err != nil {
		return nil, err
	}
	contradicts := func(claim *string, fact string) bool { return claim != nil && *claim != fact }
	if contradicts(req.ProtocolType, ProtocolType) || contradicts(req.Protocol, m.FirstProtocol().Name) {
		return nil, kerr.InconsistentGroupProtocol
	}
	// One that has partitions to give up is behind as well, but must first learn which.
	current := m.Current()
	if current.Epoch < g.target.Epoch && current.State != record.Unrevoked {
		return nil, g.callBack(op, m)
	}
	op.Cancel(g.timer(m, syncDeadline))
	g.renewSession(op, m)
	return g.embed(m, current.Assigned), nil
}

// HeartbeatClassic serves a Heartbeat.
func (g *Group) HeartbeatClassic(op *coordinator.Op, req *kmsg.HeartbeatRequest) error {
	m, err := g.findClassic(Identity{req.MemberID, req.InstanceID}, req.Generation)
	if err != nil {
		return err
	}
	g.renewSession(op, m)
	if g.classics == g.Len() { // no other kind of heartbeat will move the group on
		c := g.Begin(op)
		c.raiseEpochIfDue()
		c.retarget()
		if err := c.commit(); err != nil {
			return err
		}
	}
	current := m.Current()
	released := current.State == record.Unreleased && !g.awaitsRelease(m)
	if current.Epoch < g.target.Epoch || current.State == record.Unrevoked || released {
		return g.callBack(op, m)
	}
	return nil
}

// callBack returns the error that has a member join again, which it must do within
// its rebalance time-out of the first time that it is told.
func (g *Group) callBack(op *coordinator.Op, m *Member) error {
	if !op.IsSet(g.timer(m, joinDeadline)) {
		g.setDeadline(op, m, joinDeadline, kind.Millis(m.profile.RebalanceTimeoutMs))
	}
	return kerr.RebalanceInProgress
}

func (g *Group) findClassic(who Identity, generation int32) (*Member, error) {
	m, err := g.find(who)
	switch {
	case err != nil:
		return nil, err
	case !m.IsClassic():
		return nil, kerr.UnknownMemberID
	case m.Current().Epoch != generation:
		return nil, kerr.IllegalGeneration
	}
	return m, nil
}

// LeaveClassic serves a LeaveGroup, with an outcome for each leaver. Operators use it
// too, so it removes members of either protocol, static ones by instance id alone.
func (g *Group) LeaveClassic(op *coordinator.Op, leavers []kmsg.LeaveGroupRequestMember) ([]kmsg.LeaveGroupResponseMember, error) {
	var leaving []*Member
	seen := make(map[*Member]bool)
	outcomes := make([]kmsg.LeaveGroupResponseMember, len(leavers))
	for i, leaver := range leavers {
		outcomes[i] = kmsg.LeaveGroupResponseMember{MemberID: leaver.MemberID, InstanceID: leaver.InstanceID}
		who := Identity{leaver.MemberID, leaver.InstanceID}
		if m := g.Static(who.InstanceID); m != nil && who.MemberID == "" {
			who.MemberID = m.ID
		}
		if m, err := g.find(who); err != nil {
			outcomes[i].ErrorCode = reject.Code(err)
		} else if !seen[m] {
			leaving, seen[m] = append(leaving, m), true
		}
	}
	return outcomes, g.remove(op, "a member left", leaving...)
}
