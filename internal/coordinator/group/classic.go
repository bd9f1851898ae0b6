package group

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/coordinator/group/classic"
	"github.com/odradek-mq/odradek/internal/coordinator/group/consumer"
	"github.com/odradek-mq/odradek/internal/coordinator/group/kind"
	"github.com/odradek-mq/odradek/internal/coordinator/group/record"
	"github.com/odradek-mq/odradek/internal/reject"
)

// Join serves a JoinGroup. The reply may stay parked for as long as a rebalance
// takes, and a refusal is either its error or the code in its response.
func (s *Service) Join(client kind.Client, req *kmsg.JoinGroupRequest) *classic.JoinReply {
	return call(s, req.Group, func(st *state, op *coordinator.Op, reply *classic.JoinReply) { st.join(op, client, req, reply) })
}

// CheckJoin returns what is wrong with a JoinGroup whatever its group, or nil.
// Join takes only requests that pass.
func (s *Service) CheckJoin(req *kmsg.JoinGroupRequest) error {
	limits := &s.settings.Groups.Classic
	session, _ := classic.Timeouts(req)
	tooLong := func(text string) bool { return len(text) > record.MaxStringBytes }
	switch {
	case tooLong(req.MemberID), tooLong(req.ProtocolType), req.InstanceID != nil && tooLong(*req.InstanceID),
		slices.ContainsFunc(req.Protocols, func(p kmsg.JoinGroupRequestProtocol) bool { return tooLong(p.Name) }):
		return kerr.InvalidRequest
	case req.Group == "":
		return kerr.InvalidGroupID
	case session < limits.MinSessionTimeout || session > limits.MaxSessionTimeout:
		return kerr.InvalidSessionTimeout
	}
	return nil
}

// Sync serves a SyncGroup. Its reply is like Join's.
func (s *Service) Sync(req *kmsg.SyncGroupRequest) *classic.SyncReply {
	if req.Group == "" {
		return coordinator.Refused[*kmsg.SyncGroupResponse](kerr.InvalidGroupID)
	}
	return call(s, req.Group, func(st *state, op *coordinator.Op, reply *classic.SyncReply) { st.sync(op, req, reply) })
}

// Heartbeat serves the request of that name, which is the classic protocol's.
func (s *Service) Heartbeat(req *kmsg.HeartbeatRequest) *coordinator.Reply[struct{}] {
	if req.Group == "" {
		return coordinator.Refused[struct{}](kerr.InvalidGroupID)
	}
	return do(s, req.Group, func(st *state, op *coordinator.Op) (struct{}, error) { return struct{}{}, st.heartbeat(op, req) })
}

// Leave serves a LeaveGroup, with an outcome for each of the leavers.
func (s *Service) Leave(groupID string, leavers []kmsg.LeaveGroupRequestMember) *coordinator.Reply[[]kmsg.LeaveGroupResponseMember] {
	if groupID == "" {
		return coordinator.Refused[[]kmsg.LeaveGroupResponseMember](kerr.InvalidGroupID)
	}
	return do(s, groupID, func(st *state, op *coordinator.Op) ([]kmsg.LeaveGroupResponseMember, error) {
		return st.leave(op, groupID, leavers)
	})
}

// DescribeClassic describes a classic group. Any other id gets GROUP_ID_NOT_FOUND.
func (s *Service) DescribeClassic(groupID string) *coordinator.Reply[kmsg.DescribeGroupsResponseGroup] {
	return do(s, groupID, func(st *state, _ *coordinator.Op) (described kmsg.DescribeGroupsResponseGroup, err error) {
		switch g := st.group(groupID).(type) {
		case *classic.Group:
			return g.Describe(), nil
		case nil:
			return described, reject.With(kerr.GroupIDNotFound, "there is no group %q", groupID)
		default:
			return described, reject.With(kerr.GroupIDNotFound, "the group %q is not a classic group: use ConsumerGroupDescribe", groupID)
		}
	})
}

func (s *state) join(op *coordinator.Op, client kind.Client, req *kmsg.JoinGroupRequest, reply *classic.JoinReply) {
	old := s.group(req.Group)
	switch g := old.(type) {
	case *classic.Group:
		g.Join(op, client, req, reply)
		return
	case *consumer.Group:
		if g.CheckDelete() != nil {
			if resp, err := s.joinConsumerGroup(op, g, client, req); err != nil {
				reply.Fail(op, err)
			} else {
				reply.Send(op, resp)
			}
			return
		}
	}
	if req.MemberID != "" {
		reply.Send(op, classic.RefusedJoin(kerr.UnknownMemberID, req.MemberID))
		return
	}
	// An empty group of the other kind gives way, and leaves its offsets to this one.
	g := classic.New(s.env, req.Group)
	var records []coordinator.Record
	if old != nil {
		records = old.Tombstones()
	}
	if err := op.Write(append(records, g.Record())...); err != nil {
		reply.Fail(op, err)
		return
	}
	op.CancelAll(req.Group)
	s.put(op, g)
	g.Join(op, client, req, reply)
}

func (s *state) sync(op *coordinator.Op, req *kmsg.SyncGroupRequest, reply *classic.SyncReply) {
	switch g := s.group(req.Group).(type) {
	case *classic.Group:
		g.Sync(op, req, reply)
	case *consumer.Group:
		reply.Send(op, syncConsumerGroup(op, g, req))
	default:
		reply.Fail(op, kerr.UnknownMemberID)
	}
}

func (s *state) heartbeat(op *coordinator.Op, req *kmsg.HeartbeatRequest) error {
	switch g := s.group(req.Group).(type) {
	case *classic.Group:
		return g.Heartbeat(op, req)
	case *consumer.Group:
		return g.HeartbeatClassic(op, req)
	default:
		return kerr.UnknownMemberID
	}
}

func (s *state) leave(op *coordinator.Op, groupID string, leavers []kmsg.LeaveGroupRequestMember) ([]kmsg.LeaveGroupResponseMember, error) {
	switch g := s.group(groupID).(type) {
	case *classic.Group:
		return g.Leave(op, leavers), nil
	case *consumer.Group:
		return g.LeaveClassic(op, leavers)
	default: // which is as good as an empty one
		return classic.New(s.env, groupID).Leave(op, leavers), nil
	}
}
