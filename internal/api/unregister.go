package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/reject"
)

func (s *Service) unregisterBroker(r *Request, req *kmsg.UnregisterBrokerRequest) *kmsg.UnregisterBrokerResponse {
	code, message := s.unregister(r, ids.NodeID(req.BrokerID), s.Member.UnregisterBroker)
	return &kmsg.UnregisterBrokerResponse{ErrorCode: code, ErrorMessage: message}
}

func (s *Service) unregisterController(r *Request, req *kmsg.UnregisterControllerRequest) *kmsg.UnregisterControllerResponse {
	code, message := s.unregister(r, ids.NodeID(req.ControllerID), s.Member.UnregisterController)
	return &kmsg.UnregisterControllerResponse{ErrorCode: code, ErrorMessage: message}
}

func (s *Service) unregister(r *Request, node ids.NodeID, call func(context.Context, ids.NodeID) error) (code int16, message *string) {
	err := r.Authorize(auth.ClusterName)
	if err == nil {
		ctx, cancel := adminContext(r)
		defer cancel()
		err = call(ctx, node)
		s.auditCluster(r, err, "node", node)
	}
	if err != nil {
		return reject.Code(err), reject.Message(err)
	}
	return 0, new("") // Kafka's is empty here, not null
}
