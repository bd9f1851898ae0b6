package api

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/reject"
)

// syncNamesProtocol is the first version of SyncGroup that has to name the protocol.
const syncNamesProtocol = 5

func (s *Service) syncGroup(r *Request, req *kmsg.SyncGroupRequest) Reply {
	err := r.Authorize(req.Group)
	if r.Version >= syncNamesProtocol && (req.ProtocolType == nil || req.Protocol == nil) {
		err = kerr.InconsistentGroupProtocol
	}
	if err != nil {
		return park(r, coordinator.Refused[*kmsg.SyncGroupResponse](err), syncShape)
	}
	return park(r, s.Groups.Sync(req), syncShape)
}

func syncShape(resp *kmsg.SyncGroupResponse, err error) kmsg.Response {
	if err != nil {
		return &kmsg.SyncGroupResponse{ErrorCode: reject.Code(err)}
	}
	return resp
}
