package group

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/coordinator/group/classic"
	"github.com/odradek-mq/odradek/internal/coordinator/group/consumer"
	"github.com/odradek-mq/odradek/internal/coordinator/group/kind"
	"github.com/odradek-mq/odradek/internal/reject"
)

// ConsumerHeartbeat serves a ConsumerGroupHeartbeat. visible says whether the client
// may learn of a topic. It is called on any goroutine, also after the reply.
func (s *Service) ConsumerHeartbeat(client kind.Client, req *kmsg.ConsumerGroupHeartbeatRequest, visible func(topic string) bool) *consumer.HeartbeatReply {
	h, err := consumer.NewHeartbeat(req, client, visible, &s.settings.Groups.Consumer)
	if err != nil {
		return coordinator.Refused[*kmsg.ConsumerGroupHeartbeatResponse](err)
	}
	return call(s, req.Group, func(st *state, op *coordinator.Op, reply *consumer.HeartbeatReply) {
		st.consumerHeartbeat(op, req.Group, h, reply)
	})
}

// DescribeConsumer describes a consumer group. Any other id gets GROUP_ID_NOT_FOUND.
func (s *Service) DescribeConsumer(groupID string) *coordinator.Reply[kmsg.ConsumerGroupDescribeResponseGroup] {
	return do(s, groupID, func(st *state, _ *coordinator.Op) (described kmsg.ConsumerGroupDescribeResponseGroup, err error) {
		g, ok := st.group(groupID).(*consumer.Group)
		if !ok {
			return described, st.noConsumerGroup(groupID)
		}
		return g.Describe(), nil
	})
}

func (s *state) consumerHeartbeat(op *coordinator.Op, groupID string, h *consumer.Heartbeat, reply *consumer.HeartbeatReply) {
	if g, ok := s.group(groupID).(*consumer.Group); ok {
		g.Begin(op).Heartbeat(h, reply)
		return
	}
	if !h.Joins() {
		reply.Fail(op, s.noConsumerGroup(groupID))
		return
	}
	c, err := s.beginConsumerGroup(op, groupID)
	if err != nil {
		reply.Fail(op, err)
		return
	}
	c.Heartbeat(h, reply)
}

// beginConsumerGroup starts the Change that makes a group, so that a first member
// that is refused leaves nothing behind.
func (s *state) beginConsumerGroup(op *coordinator.Op, groupID string) (*consumer.Change, error) {
	old, _ := s.group(groupID).(*classic.Group)
	if old != nil && old.CheckDelete() != nil {
		return s.upgrade(op, old)
	}
	c := consumer.New(s.env, groupID).Begin(op)
	if old != nil { // an empty one gives way, and leaves its offsets to this one
		c.Write(old.Tombstones()...)
	}
	c.OnCommit(func() {
		op.CancelAll(groupID)
		s.put(op, c.Group())
	})
	return c, nil
}

func (s *state) noConsumerGroup(groupID string) error {
	if s.group(groupID) == nil {
		return reject.With(kerr.GroupIDNotFound, "the group %q was not found", groupID)
	}
	return reject.With(kerr.GroupIDNotFound, "the group %q is not a consumer group: it uses the classic protocol", groupID)
}
