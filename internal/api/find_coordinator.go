package api

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/reject"
)

// findCoordinator answers that there is none. librdkafka retries that in silence,
// so the log says it too. The API is served because librdkafka takes it as the sign
// that a broker knows lz4, and without it sends such batches uncompressed.
func (s *Service) findCoordinator(r *Request, req *kmsg.FindCoordinatorRequest) *kmsg.FindCoordinatorResponse {
	err := reject.With(kerr.UnsupportedVersion, "this broker has no consumer groups or transactions: assign partitions, and set no transactional.id")
	s.refusals.Warn("refused to name a coordinator", "client", r.ClientID, "reason", err)
	resp := kmsg.NewPtrFindCoordinatorResponse()
	resp.ErrorCode, resp.ErrorMessage = reject.Code(err), reject.Message(err)
	resp.NodeID, resp.Port = int32(ids.NoNode), -1
	// From version 4 these take the place of the fields above.
	for _, key := range req.CoordinatorKeys {
		resp.Coordinators = append(resp.Coordinators, kmsg.FindCoordinatorResponseCoordinator{
			Key: key, ErrorCode: resp.ErrorCode, NodeID: resp.NodeID, Port: resp.Port,
		})
	}
	if len(resp.Coordinators) > 0 {
		resp.Coordinators[0].ErrorMessage = resp.ErrorMessage
	}
	return resp
}
