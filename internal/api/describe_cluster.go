package api

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/reject"
)

// The kinds of node that DescribeCluster can ask for.
const (
	brokerEndpoints     = 1
	controllerEndpoints = 2
)

// describeCluster is open to all, like the list of brokers in Metadata.
func (s *Service) describeCluster(r *Request, req *kmsg.DescribeClusterRequest) *kmsg.DescribeClusterResponse {
	resp := kmsg.NewPtrDescribeClusterResponse()
	if err := checkEndpointType(req.EndpointType); err != nil {
		resp.ErrorCode, resp.ErrorMessage = reject.Code(err), reject.Message(err)
		return resp
	}
	view := s.view(r)
	resp.ClusterID, resp.ControllerID = view.image.ClusterID, view.controllerID()
	for broker, endpoint := range view.brokers(req.IncludeFencedBrokers) {
		resp.Brokers = append(resp.Brokers, kmsg.DescribeClusterResponseBroker{
			NodeID: int32(broker.ID), Host: endpoint.Host, Port: endpoint.Port, Rack: rackOf(broker), IsFenced: broker.Fenced,
		})
	}
	if req.IncludeClusterAuthorizedOperations {
		resp.ClusterAuthorizedOperations = clusterOperations(r)
	}
	return resp
}

func checkEndpointType(endpointType int8) error {
	switch endpointType {
	case brokerEndpoints:
		return nil
	case controllerEndpoints:
		return reject.With(kerr.MismatchedEndpointType,
			"this is a broker's listener, and the request asks for controllers; give the client this address as a broker's")
	default:
		return reject.With(kerr.UnsupportedEndpointType,
			"endpoint type %d is unknown; use 1 for brokers or 2 for controllers", endpointType)
	}
}
