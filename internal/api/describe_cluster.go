package api

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/reject"
)

// The kinds of node that DescribeCluster can ask for.
const (
	brokerEndpoints     = 1
	controllerEndpoints = 2
)

// describeCluster lists the nodes of the listener's own kind.
func (s *Service) describeCluster(r *Request, req *kmsg.DescribeClusterRequest) *kmsg.DescribeClusterResponse {
	resp := kmsg.NewPtrDescribeClusterResponse()
	if err := checkClusterQuery(r, req.EndpointType); err != nil {
		resp.ErrorCode, resp.ErrorMessage = reject.Code(err), reject.Message(err)
		return resp
	}
	view := s.view(r)
	resp.ClusterID, resp.EndpointType = view.image.ClusterID, req.EndpointType
	if r.via == controllers {
		s.listControllers(view, resp)
	} else {
		listBrokers(view, req.IncludeFencedBrokers, resp)
	}
	if req.IncludeClusterAuthorizedOperations {
		resp.ClusterAuthorizedOperations = clusterOperations(r)
	}
	return resp
}

// checkClusterQuery leaves the brokers open to all, as Metadata does. The
// controllers are only for those who may alter the cluster.
func checkClusterQuery(r *Request, endpointType int8) error {
	switch {
	case r.via == controllers && r.Require(auth.Alter, auth.TheCluster()) != nil:
		return auth.Cluster.Denied()
	case endpointType != brokerEndpoints && endpointType != controllerEndpoints:
		return reject.With(kerr.UnsupportedEndpointType,
			"endpoint type %d is unknown; use 1 for brokers or 2 for controllers", endpointType)
	case r.via == brokers && endpointType == controllerEndpoints:
		return reject.With(kerr.MismatchedEndpointType,
			"this is a broker's listener, and the request asks for controllers; give the client this address as a broker's")
	case r.via == controllers && endpointType == brokerEndpoints:
		code := kerr.MismatchedEndpointType
		if r.Version == 0 { // which is older than that code
			code = kerr.InvalidRequest
		}
		return reject.With(code,
			"this is a controller's listener, and the request asks for brokers; give the client this address as a controller's")
	}
	return nil
}

func listBrokers(view *clusterView, includeFenced bool, resp *kmsg.DescribeClusterResponse) {
	resp.ControllerID = view.controllerID()
	for broker, endpoint := range view.brokers(includeFenced) {
		resp.Brokers = append(resp.Brokers, kmsg.DescribeClusterResponseBroker{
			NodeID: int32(broker.ID), Host: endpoint.Host, Port: endpoint.Port, Rack: rackOf(broker), IsFenced: broker.Fenced,
		})
	}
}

// listControllers gives each controller's first controller listener, which is the
// only one that the others know. It names the active one only if that is listed.
func (s *Service) listControllers(view *clusterView, resp *kmsg.DescribeClusterResponse) {
	active := s.Member.Controller()
	for member := range view.image.Members() {
		if !member.Controller || s.kindOf(member.Endpoint.Listener) != controllers {
			continue
		}
		resp.Brokers = append(resp.Brokers, kmsg.DescribeClusterResponseBroker{
			NodeID: int32(member.Node), Host: member.Endpoint.Host, Port: member.Endpoint.Port,
		})
		if member.Node == active {
			resp.ControllerID = int32(active)
		}
	}
}
