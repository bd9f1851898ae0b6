package api

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/reject"
)

func (s *Service) consumerGroupHeartbeat(r *Request, req *kmsg.ConsumerGroupHeartbeatRequest) *kmsg.ConsumerGroupHeartbeatResponse {
	resp, err := s.serveConsumerHeartbeat(r, req)
	if err != nil {
		return &kmsg.ConsumerGroupHeartbeatResponse{ErrorCode: reject.Code(err), ErrorMessage: reject.Message(err)}
	}
	return resp
}

func (s *Service) serveConsumerHeartbeat(r *Request, req *kmsg.ConsumerGroupHeartbeatRequest) (*kmsg.ConsumerGroupHeartbeatResponse, error) {
	if !s.Settings.Groups.Consumer.Enabled {
		return nil, reject.With(kerr.UnsupportedVersion,
			"this broker's group.coordinator.rebalance.protocols leaves out consumer: set the client's group.protocol to classic")
	}
	if err := r.Authorize(req.Group); err != nil {
		return nil, err
	}
	for _, topic := range req.SubscribedTopicNames {
		if err := r.Require(auth.Describe, auth.Topic.Named(topic)); err != nil {
			return nil, err
		}
	}
	// Regular expressions are resolved later, when r is gone.
	authorizer, caller := r.authorizer, r.Caller
	visible := func(topic string) bool { return authorizer.Allows(caller, auth.Describe, auth.Topic.Named(topic)) }
	return s.Groups.ConsumerHeartbeat(r.client(), req, visible).Wait(r.Context)
}
