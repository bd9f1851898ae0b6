package conformance

import (
	"encoding/base64"
	"net"
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	brokerEndpoints     = 1
	controllerEndpoints = 2
)

func (c *client) describeCluster(v int16, req *kmsg.DescribeClusterRequest) *kmsg.DescribeClusterResponse {
	c.Helper()
	return call[*kmsg.DescribeClusterResponse](c, v, req)
}

func (c *client) clusterID() string {
	c.Helper()
	return c.describeCluster(0, kmsg.NewPtrDescribeClusterRequest()).ClusterID
}

// endpoint is the host and port that the broker must advertise.
func (c *client) endpoint() (string, int32) {
	c.Helper()
	host, digits, err := net.SplitHostPort(c.node.addr)
	require(c, "split the address", err, nil)
	port, err := strconv.ParseInt(digits, 10, 32)
	require(c, "parse the port", err, nil)
	return host, int32(port)
}

func TestDescribeClusterDescribesTheNode(t *testing.T) {
	c := begin(t)
	id, err := base64.RawURLEncoding.DecodeString(c.clusterID())
	equal(c, "the cluster id is a UUID", err == nil && len(id) == 16, true)

	host, port := c.endpoint()
	c.eachVersion(kmsg.DescribeCluster, func(c *client, v int16) {
		req := kmsg.NewPtrDescribeClusterRequest()
		want := &kmsg.DescribeClusterResponse{
			EndpointType: brokerEndpoints, ClusterID: c.clusterID(), ControllerID: nodeID, ClusterAuthorizedOperations: notAsked,
			Brokers: list(kmsg.DescribeClusterResponseBroker{NodeID: nodeID, Host: host, Port: port}),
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
