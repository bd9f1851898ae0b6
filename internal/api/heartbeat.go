package api

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/reject"
)

func (s *Service) heartbeat(r *Request, req *kmsg.HeartbeatRequest) *kmsg.HeartbeatResponse {
	err := r.Authorize(req.Group)
	if err == nil {
		_, err = s.Groups.Heartbeat(req).Wait(r.Context)
	}
	// No session runs while the group is loading, and clients do not expect this error here.
	if errors.Is(err, kerr.CoordinatorLoadInProgress) {
		err = nil
	}
	return &kmsg.HeartbeatResponse{ErrorCode: reject.Code(err)}
}
