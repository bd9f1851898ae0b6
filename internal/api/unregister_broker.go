package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/reject"
)

func (s *Service) unregisterBroker(r *Request, req *kmsg.UnregisterBrokerRequest) *kmsg.UnregisterBrokerResponse {
	err := r.Authorize(auth.ClusterName)
	if err == nil {
		ctx, cancel := adminContext(r)
		defer cancel()
		err = s.Member.UnregisterBroker(ctx, ids.NodeID(req.BrokerID))
	}
	if err != nil {
		return &kmsg.UnregisterBrokerResponse{ErrorCode: reject.Code(err), ErrorMessage: reject.Message(err)}
	}
	return &kmsg.UnregisterBrokerResponse{ErrorMessage: new("")} // Kafka's is empty here, not null
}
