package conformance

import (
	"cmp"
	"encoding/base64"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	brokerEndpoints     = 1
	controllerEndpoints = 2
)

type clusterBroker = kmsg.DescribeClusterResponseBroker

// describeCluster sorts the brokers, and treats the controller as metadata does.
func (c *client) describeCluster(v int16, req *kmsg.DescribeClusterRequest) *kmsg.DescribeClusterResponse {
	c.Helper()
	resp := call[*kmsg.DescribeClusterResponse](c, v, req)
	slices.SortFunc(resp.Brokers, func(a, b clusterBroker) int { return cmp.Compare(a.NodeID, b.NodeID) })
	if resp.EndpointType == brokerEndpoints && slices.ContainsFunc(resp.Brokers, func(b clusterBroker) bool { return b.NodeID == resp.ControllerID && !b.IsFenced }) {
		resp.ControllerID = c.node.id
	}
	return resp
}

// clusterBrokers is the nodes as DescribeCluster lists them.
func (c *client) clusterBrokers(ids ...int32) (brokers []clusterBroker) {
	c.Helper()
	for _, id := range ids {
		b := c.advertised(id)
		brokers = append(brokers, clusterBroker{NodeID: id, Host: b.Host, Port: b.Port, Rack: b.Rack})
	}
	return brokers
}

func (c *client) clusterID() string {
	c.Helper()
	return c.describeCluster(0, kmsg.NewPtrDescribeClusterRequest()).ClusterID
}

func TestDescribeClusterDescribesTheNodes(t *testing.T) {
	c := begin(t)
	id, err := base64.RawURLEncoding.DecodeString(c.clusterID())
	equal(c, "the cluster id is a UUID", err == nil && len(id) == 16, true)

	c.eachVersion(kmsg.DescribeCluster, func(c *client, v int16) {
		req := kmsg.NewPtrDescribeClusterRequest()
		want := &kmsg.DescribeClusterResponse{
			EndpointType: brokerEndpoints, ClusterID: c.clusterID(), ControllerID: nodeID, ClusterAuthorizedOperations: notAsked,
			Brokers: c.clusterBrokers(c.node.ids()...),
		}
		expect(c, c.describeCluster(v, req), want)

		req.IncludeClusterAuthorizedOperations, req.IncludeFencedBrokers = true, true
		want.ClusterAuthorizedOperations = clusterOperations
		expect(c, c.describeCluster(v, req), want)
	})
}

func TestDescribeClusterRefusesOtherEndpointTypes(t *testing.T) {
	begin(t).eachVersionFrom(kmsg.DescribeCluster, 1, func(c *client, v int16) {
		for endpoints, code := range map[int8]int16{
			controllerEndpoints: mismatchedEndpointType, 0: unsupportedEndpointType, 3: unsupportedEndpointType, -1: unsupportedEndpointType,
		} {
			resp := c.describeCluster(v, &kmsg.DescribeClusterRequest{EndpointType: endpoints})
			c.explained(resp.ErrorMessage)
			expect(c, resp, &kmsg.DescribeClusterResponse{
				ErrorCode: code, EndpointType: brokerEndpoints, ControllerID: -1, ClusterAuthorizedOperations: notAsked,
			})
		}
	})
}
