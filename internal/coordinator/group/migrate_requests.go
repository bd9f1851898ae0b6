package group

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/coordinator/group/classic"
	"github.com/odradek-mq/odradek/internal/coordinator/group/consumer"
	"github.com/odradek-mq/odradek/internal/coordinator/group/kind"
	"github.com/odradek-mq/odradek/internal/coordinator/group/record"
)

// joinConsumerGroup serves a JoinGroup for a consumer group that has members.
func (s *state) joinConsumerGroup(op *coordinator.Op, g *consumer.Group, client kind.Client, req *kmsg.JoinGroupRequest) (*kmsg.JoinGroupResponse, error) {
	if limits := &s.env.Settings.Groups.Consumer; !limits.Upgrade && !limits.Downgrade {
		return nil, kerr.InconsistentGroupProtocol
	}
	_, rebalanceTimeout := classic.Timeouts(req)
	p := &consumer.ClassicProfile{
		Identity:           consumer.Identity{MemberID: req.MemberID, InstanceID: req.InstanceID},
		Classic:            record.Classic{SessionTimeoutMs: req.SessionTimeoutMillis, Protocols: classic.ProtocolsOf(req)},
		Client:             client,
		RebalanceTimeoutMs: int32(rebalanceTimeout.Milliseconds()),
	}
	isNew := req.MemberID == ""
	if isNew {
		p.MemberID = classic.NewMemberID(s.env, client, req.InstanceID)
	}
	if err := g.CheckRoom(p.Identity); err != nil {
		return nil, err
	}
	switch {
	case req.ProtocolType != consumer.ProtocolType || !g.Understands(p.Protocols):
		return nil, kerr.InconsistentGroupProtocol
	case len(p.MemberID) > record.MaxStringBytes:
		return nil, kerr.UnknownMemberID
	case isNew && req.InstanceID == nil && req.Version >= classic.JoinInTwoSteps:
		// The group takes any id, so it need not remember this one.
		return classic.RefusedJoin(kerr.MemberIDRequired, p.MemberID), nil
	}

	predecessor, epoch := g.Static(req.InstanceID), g.Epoch()
	changesProtocol := predecessor != nil && !predecessor.IsClassic()
	m, err := g.JoinClassic(op, p, isNew)
	if err != nil {
		return nil, err
	}
	generation, protocol := m.Current().Epoch, m.FirstProtocol().Name
	if changesProtocol {
		if successor := s.downgrade(op, g, epoch, nil); successor != nil {
			generation = successor.Generation()
			protocol = cmp.Or(successor.Protocol(), protocol)
		}
	}
	return &kmsg.JoinGroupResponse{MemberID: m.ID, Generation: generation, ProtocolType: new(consumer.ProtocolType), Protocol: &protocol}, nil
}

// syncConsumerGroup serves a SyncGroup for a consumer group.
func syncConsumerGroup(op *coordinator.Op, g *consumer.Group, req *kmsg.SyncGroupRequest) *kmsg.SyncGroupResponse {
	assignment, err := g.SyncClassic(op, req)
	if err != nil {
		return classic.RefusedSync(err)
	}
	return &kmsg.SyncGroupResponse{ProtocolType: req.ProtocolType, Protocol: req.Protocol, MemberAssignment: assignment}
}
