package history

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// classicMembership is eager: it gives up all that it has before it joins again.
type classicMembership struct {
	*member
	synced bool
}

func (m *classicMembership) beat(ctx context.Context) error {
	if !m.synced {
		return m.heed(m.join(ctx))
	}
	req := kmsg.HeartbeatRequest{Group: m.group.name, Generation: m.epoch, MemberID: m.id, InstanceID: m.instance}
	resp, err := req.RequestWith(ctx, m)
	if err != nil {
		return err
	}
	return m.heed(kerr.ErrorForCode(resp.ErrorCode))
}

// heed draws the consequences of a refusal.
func (m *classicMembership) heed(err error) error {
	switch code, _ := errors.AsType[*kerr.Error](err); code {
	case kerr.UnknownMemberID, kerr.FencedInstanceID:
		m.id = ""
		fallthrough
	case kerr.RebalanceInProgress, kerr.IllegalGeneration:
		m.synced = false
		m.own()
	}
	return err
}

func (m *classicMembership) join(ctx context.Context) error {
	const protocolType, assignor = "consumer", "roundrobin"
	subscription := kmsg.NewConsumerMemberMetadata()
	subscription.Topics = []string{m.opts.Topic}
	patience := int32(m.Session.Milliseconds())
	join := kmsg.JoinGroupRequest{
		Group: m.group.name, SessionTimeoutMillis: patience, RebalanceTimeoutMillis: patience, MemberID: m.id, InstanceID: m.instance,
		ProtocolType: protocolType, Protocols: []kmsg.JoinGroupRequestProtocol{{Name: assignor, Metadata: subscription.AppendTo(nil)}},
	}
	joined, err := join.RequestWith(ctx, m)
	if err != nil {
		return err
	}
	if err = kerr.ErrorForCode(joined.ErrorCode); err == nil || errors.Is(err, kerr.MemberIDRequired) {
		m.id, m.epoch = joined.MemberID, joined.Generation
	}
	if err != nil {
		return err
	}

	sync := kmsg.SyncGroupRequest{
		Group: m.group.name, Generation: m.epoch, MemberID: m.id, InstanceID: m.instance, ProtocolType: new(protocolType), Protocol: new(assignor),
	}
	if !joined.SkipAssignment {
		sync.GroupAssignment = m.assign(joined.Members)
	}
	synced, err := sync.RequestWith(ctx, m)
	if err == nil {
		err = kerr.ErrorForCode(synced.ErrorCode)
	}
	var assigned kmsg.ConsumerMemberAssignment
	if err == nil && len(synced.MemberAssignment) > 0 {
		err = assigned.ReadFrom(synced.MemberAssignment)
	}
	if m.synced = err == nil; m.synced && len(assigned.Topics) > 0 {
		m.own(assigned.Topics[0].Partitions...)
	}
	return err
}

// assign begins elsewhere in each generation, so that every rebalance moves partitions.
func (m *classicMembership) assign(members []kmsg.JoinGroupResponseMember) (shares []kmsg.SyncGroupRequestGroupAssignment) {
	for i, to := range members {
		share := kmsg.ConsumerMemberAssignmentTopic{Topic: m.opts.Topic}
		for partition := range m.opts.Partitions {
			if int(partition+m.epoch)%len(members) == i {
				share.Partitions = append(share.Partitions, partition)
			}
		}
		assignment := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{share}}
		shares = append(shares, kmsg.SyncGroupRequestGroupAssignment{MemberID: to.MemberID, MemberAssignment: assignment.AppendTo(nil)})
	}
	return shares
}

func (m *classicMembership) leave(ctx context.Context) error {
	req := kmsg.LeaveGroupRequest{Group: m.group.name, Members: []kmsg.LeaveGroupRequestMember{{MemberID: m.id, InstanceID: m.instance}}}
	resp, err := req.RequestWith(ctx, m)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(resp.ErrorCode)
}

// consumerMembership says everything in each heartbeat, as a client has to after an error.
type consumerMembership struct{ *member }

func (m *consumerMembership) beat(ctx context.Context) error {
	req := m.heartbeat(m.epoch)
	req.RebalanceTimeoutMillis, req.SubscribedTopicNames = int32(m.Session.Milliseconds()), []string{m.opts.Topic}
	req.Topics = []kmsg.ConsumerGroupHeartbeatRequestTopic{}
	if len(m.owned) > 0 {
		req.Topics = append(req.Topics, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: m.topics[0].id, Partitions: slices.Sorted(maps.Keys(m.owned))})
	}
	resp, err := req.RequestWith(ctx, m)
	if err != nil {
		return err
	}
	switch code := kerr.TypedErrorForCode(resp.ErrorCode); {
	case code == kerr.UnknownMemberID, code == kerr.FencedMemberEpoch, code == kerr.FencedInstanceID, code == kerr.GroupIDNotFound:
		m.epoch = 0
		m.own()
	case code != nil:
	case resp.Assignment == nil:
		m.epoch = resp.MemberEpoch
	default:
		var partitions []int32
		for _, t := range resp.Assignment.Topics {
			partitions = append(partitions, t.Partitions...)
		}
		// As a consumer does, it commits before it lets go. Until it says that it has, nobody else may own them.
		if slices.ContainsFunc(slices.Collect(maps.Keys(m.owned)), func(p int32) bool { return !slices.Contains(partitions, p) }) {
			m.note(m.commit(ctx))
		}
		m.epoch = resp.MemberEpoch
		m.own(partitions...)
	}
	return kerr.ErrorForCode(resp.ErrorCode)
}

func (m *consumerMembership) leave(ctx context.Context) error {
	const forGood, forNow = -1, -2
	req := m.heartbeat(forGood)
	if m.instance != nil {
		req.MemberEpoch = forNow
	}
	resp, err := req.RequestWith(ctx, m)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(resp.ErrorCode)
}

func (m *consumerMembership) heartbeat(epoch int32) *kmsg.ConsumerGroupHeartbeatRequest {
	req := kmsg.NewPtrConsumerGroupHeartbeatRequest()
	req.Group, req.MemberID, req.InstanceID, req.MemberEpoch = m.group.name, m.id, m.instance, epoch
	return req
}
