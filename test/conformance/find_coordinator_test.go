package conformance

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// The kinds of key that have a coordinator.
const (
	groupKey       = 0
	transactionKey = 1
	shareKey       = 2
)

// expectCoordinator checks the answer for some keys: all of them in a version that batches, and else the first.
func (c *client) expectCoordinator(v int16, kind int8, code int16, keys ...string) {
	c.Helper()
	want := &kmsg.FindCoordinatorResponse{ErrorCode: code, NodeID: -1, Port: -1}
	if code == none {
		coordinator := c.advertised(c.node.id)
		want.NodeID, want.Host, want.Port = coordinator.NodeID, coordinator.Host, coordinator.Port
	}
	for _, key := range keys {
		want.Coordinators = append(want.Coordinators, kmsg.FindCoordinatorResponseCoordinator{
			Key: key, ErrorCode: code, NodeID: want.NodeID, Host: want.Host, Port: want.Port,
		})
	}
	got := call[*kmsg.FindCoordinatorResponse](c, v, &kmsg.FindCoordinatorRequest{CoordinatorType: kind, CoordinatorKey: keys[0], CoordinatorKeys: keys})
	got.ErrorMessage = nil // Kafka has words even for a success.
	expect(c, got, want)
}

func TestFindCoordinatorNamesTheNodeForAnyGroup(t *testing.T) {
	c := begin(t)
	group := freshGroup()
	keys := list(group, "", "größe / \x00", hashesToTheLeastInt)
	c.awaitCoordinator(keys...)
	c.eachVersion(kmsg.FindCoordinator, func(c *client, v int16) {
		for _, key := range keys {
			c.expectCoordinator(v, groupKey, none, key)
		}
	})
	equal(c, "state of the group", c.describeClassicGroup(group).State, classicDead)
}

func TestFindCoordinatorAnswersEachKeyOfABatchInOrder(t *testing.T) {
	c := begin(t)
	group := c.newGroup()
	c.awaitCoordinator("z", "", "a")
	c.eachVersionFrom(kmsg.FindCoordinator, batchedFindFrom, func(c *client, v int16) {
		c.expectCoordinator(v, groupKey, none, "z", group, "", "a", group)
		expect(c, call[*kmsg.FindCoordinatorResponse](c, v, &kmsg.FindCoordinatorRequest{}), &kmsg.FindCoordinatorResponse{})
	})
}

func TestFindCoordinatorRefusesUnknownKindsOfKey(t *testing.T) {
	const shareKeysFrom = 6
	begin(t).eachVersionFrom(kmsg.FindCoordinator, 1, func(c *client, v int16) {
		c.expectCoordinator(v, 3, invalidRequest, "a", "b")
		c.expectCoordinator(v, -1, invalidRequest, "a", "b")
		malformedShareKey := int16(invalidRequest)
		if v >= shareKeysFrom {
			malformedShareKey = differs[int16]("unserved-apis", unsupportedVersion, invalidRequest)
		}
		c.expectCoordinator(v, shareKey, malformedShareKey, "a", "b")
	})
}
