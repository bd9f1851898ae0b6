package conformance

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func (c *client) unregister(id int32) *kmsg.UnregisterBrokerResponse {
	c.Helper()
	return call[*kmsg.UnregisterBrokerResponse](c, 0, &kmsg.UnregisterBrokerRequest{BrokerID: id})
}

func TestUnregisterBrokerRefusesAnUnknownID(t *testing.T) {
	c := begin(t)
	for _, id := range ids(7, -1) {
		resp := c.unregister(id)
		c.explained(resp.ErrorMessage)
		expect(c, resp, &kmsg.UnregisterBrokerResponse{ErrorCode: brokerIDNotRegistered})
	}
}

func TestUnregisterControllerRefusesAnUnknownIDAndTheActiveOne(t *testing.T) {
	c := begin(t)
	for id, code := range map[int32]int16{7: controllerIDNotRegistered, -1: controllerIDNotRegistered, c.quorum(0).LeaderID: invalidRequest} {
		resp := call[*kmsg.UnregisterControllerResponse](c, 0, &kmsg.UnregisterControllerRequest{ControllerID: id})
		c.explained(resp.ErrorMessage)
		expect(c, resp, &kmsg.UnregisterControllerResponse{ErrorCode: code})
	}
}

func TestClusterForgetsAnUnregisteredNodeUntilItReturns(t *testing.T) {
	c := beginCluster(t)
	p := c.newPartition("min.insync.replicas=3")
	stored := c.append(p, counted(1))
	c.stop(3)
	c.awaitEligible(p, 3)

	expect(c, c.unregister(3), &kmsg.UnregisterBrokerResponse{})
	equal(c, "error of a second request", c.unregister(3).ErrorCode, brokerIDNotRegistered)
	eventually(c, "brokers with the fenced", c.clusterBrokers(1, 2), func() []clusterBroker {
		return c.describeCluster(newest(kmsg.DescribeCluster), &kmsg.DescribeClusterRequest{EndpointType: brokerEndpoints, IncludeFencedBrokers: true}).Brokers
	})
	equal(c, "the partition", c.stateOf(p), state{1, 0, ids(1, 2, 3), ids(1, 2)})
	equal(c, "error for three replicas", c.validateTopic(newest(kmsg.CreateTopics), creation(freshName(), 1, 3)).ErrorCode, invalidReplicationFactor)
	c.expectReassign(0, reassignment(p.to(3, 2, 1)), invalidReplicaAssignment)

	c.start(3)
	c.awaitState(p, state{1, 0, ids(1, 2, 3), ids(1, 2, 3)})
	c.on(3).awaitCopy(p, stored...)
}

// shown checks what the client's node shows of a change that it has just acknowledged.
func shown[T any](c *client, what string, want T, look func() T) {
	c.Helper()
	differs("visible-at-once", func() { equal(c, what, look(), want) }, func() { eventually(c, what, want, look) })()
}

func TestClusterShowsAChangeOnTheNodeThatAcknowledgedIt(t *testing.T) {
	c := beginCluster(t)
	for _, id := range c.node.ids() {
		c := c.on(id)
		p, next := topic{name: freshName()}.partition(1), id%clusterSize+1
		r := topicResource(p.name)
		partitions := func() int { return len(c.describe(p.name).Partitions) }
		standing := func() state { return c.stateOf(p) }

		c.createTopics(newest(kmsg.CreateTopics), placed(creation(p.name, -1, -1), on(0, id, next)))
		shown(c, "partitions", 1, partitions)
		shown(c, "ListOffsets error", none, func() int16 { return c.lookUp(p.partition(0), latest).ErrorCode })
		c.createPartitions(newest(kmsg.CreatePartitions), false, p.growTo(2, ids(next, id)))
		shown(c, "partitions", 2, partitions)
		c.expectEdit(newest(kmsg.IncrementalAlterConfigs), editing(r.edited(set("retention.ms=-1"))), none)
		shown(c, "overrides", settings{"retention.ms": "-1"}, func() settings { return c.overrides(r) })
		c.expectReplace(newest(kmsg.AlterConfigs), replacing(r.replacedBy()), none)
		shown(c, "overrides", settings{}, func() settings { return c.overrides(r) })
		c.reassign(p, id, next)
		shown(c, "the partition", state{next, 0, ids(id, next), sorted(ids(id, next))}, standing)
		c.tryElection(preferredElection, p)
		shown(c, "the partition", state{id, 1, ids(id, next), sorted(ids(id, next))}, standing)
		c.deleteTopics(newest(kmsg.DeleteTopics), byName(p.name))
		shown(c, "partitions", 0, partitions)
	}
}

func TestClusterKeepsANodesOwnSettingsToThatNode(t *testing.T) {
	const key = "log.retention.bytes"
	c := beginCluster(t)
	for _, id := range c.node.ids() {
		own, at := nodeResource(id), c.on(id)
		other, v := c.on(id%clusterSize+1), newest(kmsg.IncrementalAlterConfigs)
		other.expectEdit(v, editing(own.edited(set(key+"=1000000"))), invalidRequest)
		equal(c, "DescribeConfigs error", only(c, other.describeConfigs(newest(kmsg.DescribeConfigs), own.keys(key)).Resources).ErrorCode, invalidRequest)

		at.alter(own, set(key+"=1000000"))
		other.settle()
		equal(c, "the node's value", *only(c, at.configsOf(own, key)).Value, "1000000")
		equal(c, "another's value", *only(c, other.configsOf(nodeResource(other.node.id), key)).Value, "-1")
		at.alter(own, unset(key))
	}
}

func TestClusterNeverGivesOutAProducerIDTwice(t *testing.T) {
	c := beginCluster(t)
	seen := map[int64]bool{}
	for _, id := range ids(1, 2, 3, 1, 2, 3) {
		seen[c.on(id).newProducer().id] = true
	}
	equal(c, "distinct ids", len(seen), 6)
}

func TestClusterHasDefaultsForReplicas(t *testing.T) {
	c := beginCluster(t)
	p := c.newPartition()
	equal(c, "replicas by default", int(c.validateTopic(newest(kmsg.CreateTopics), creation(freshName(), 1, -1)).ReplicationFactor), c.defaultReplicas())
	equal(c, "the minimum ISR", *only(c, c.configsOf(topicResource(p.name), "min.insync.replicas")).Value, defaultMinISR(clusterSize))
}
