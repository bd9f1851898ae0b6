package conformance

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// expectNotCoordinator sends every request about a group to a node that does not coordinate it.
func (c *client) expectNotCoordinator(group string, p partition) {
	c.Helper()
	worker := func(c *client) *classicMember { return c.newWorker(group) }
	c.eachVersion(kmsg.JoinGroup, func(c *client, v int16) { expect(c, worker(c).tryJoin(v), notJoined(notCoordinator, "")) })
	c.eachVersion(kmsg.SyncGroup, func(c *client, v int16) { expect(c, worker(c).trySync(v), notSynced(notCoordinator)) })
	c.eachVersion(kmsg.Heartbeat, func(c *client, v int16) {
		expect(c, call[*kmsg.HeartbeatResponse](c, v, worker(c).heartbeatRequest()), &kmsg.HeartbeatResponse{ErrorCode: notCoordinator})
	})
	c.eachVersion(kmsg.LeaveGroup, func(c *client, v int16) {
		req := &kmsg.LeaveGroupRequest{Group: group, MemberID: "a", Members: list(kmsg.LeaveGroupRequestMember{MemberID: "a"})}
		expect(c, call[*kmsg.LeaveGroupResponse](c, v, req), &kmsg.LeaveGroupResponse{ErrorCode: notCoordinator})
	})
	c.expectClassicGroup(classicGroup{Group: group, ErrorCode: notCoordinator})
	c.eachVersion(kmsg.DeleteGroups, func(c *client, v int16) { c.expectGroupDeletion(v, map[string]int16{group: notCoordinator}) })
	c.eachVersion(kmsg.OffsetCommit, func(c *client, v int16) {
		equal(c, "OffsetCommit error", c.tryCommit(v, outsider(group), p.committedAt(1)), notCoordinator)
	})
	c.expectOffsetDeletion(group, notCoordinator, map[partition]int16{p: none})
	c.eachVersion(kmsg.OffsetFetch, func(c *client, v int16) {
		want := groupOffsets{Group: group, ErrorCode: notCoordinator}
		if v < allOffsetsFrom { // These versions have no error but those of the partitions.
			want = holdingOffsets(group, p.committedAt(-1))
			want.Topics[0].Partitions[0].ErrorCode = notCoordinator
		}
		expect(c, c.fetchOffsets(v, offsetsOf(group, p)), offsetFetchResponse(want))
	})
	c.eachVersion(kmsg.ConsumerGroupHeartbeat, func(c *client, v int16) {
		m := (&consumerGroup{c: c, id: group}).consumer(p.topic)
		m.version = v
		m.expectRefusal(m.joining(), notCoordinator)
	})
	c.eachVersion(kmsg.ConsumerGroupDescribe, func(c *client, v int16) {
		expect(c, c.consumerGroupDescribe(v, describing(group)), descriptions(undescribed(group, notCoordinator)))
	})
}

// listsGroup reports whether ListGroups has the group.
func (c *client) listsGroup(group string) bool {
	c.Helper()
	return len((&consumerGroup{c: c, id: group}).listing(newest(kmsg.ListGroups), nil, nil).Groups) > 0
}

// awaitMove waits until the client's node has given a group up.
func (c *client) awaitMove(group string) {
	c.Helper()
	eventually(c, "OffsetFetch error", notCoordinator, func() int16 { return c.fetchGroup(offsetsOf(group)).ErrorCode })
}

func TestClusterServesAGroupOnlyAtItsCoordinator(t *testing.T) {
	c := beginCluster(t)
	group, p, other := c.newGroup(), c.newPartition(), c.on(2)
	c.commit(outsider(group), p.committedAt(7))
	other.settle()
	other.awaitMove(group)
	other.expectNotCoordinator(group, p)
	equal(c, "the nodes list the group", list(c.listsGroup(group), other.listsGroup(group)), list(true, false))

	coordinator := c.advertised(nodeID)
	found := other.findCoordinator(group)
	equal(c, "the coordinator", kmsg.MetadataResponseBroker{NodeID: found.NodeID, Host: found.Host, Port: found.Port, Rack: coordinator.Rack}, coordinator)
	equal(c, "offset", c.committed(group, p), 7)
}

func TestClusterMovesGroupsWithTheirPartition(t *testing.T) {
	c := beginCluster(t)
	leader, follower := c.newStablePair()
	modern, orders := c.soleConsumer(2)
	p := orders.partition(0)
	carryOnAt := func(next *client, offset int64) {
		c.Helper()
		next.awaitCoordinator(leader.group, modern.g.id)
		leader.client, follower.client, modern.g.c = next, next, next
		next.expectClassicGroup(leader.stableGroup(leader.described(shareOf(0)), follower.described(shareOf(1))))
		equal(c, "Heartbeat errors", list(leader.heartbeat(), follower.heartbeat()), []int16{none, none})
		expect(c, modern.beat(), modern.accepted())
		for _, by := range list(leader.committer(), modern.committerIn(modern.epoch)) {
			equal(c, "offset", next.committed(by.group, p), offset-1)
			next.commit(by, p.committedAt(offset))
		}
	}
	carryOnAt(c, 0)

	// The move ends a JoinGroup that waits, and the rebalance is forgotten.
	newcomer := leader.disturb()
	carryOnAt(c.on(2), 1)
	equal(c, "error of the JoinGroup", receive[*kmsg.JoinGroupResponse](newcomer.client).ErrorCode, notCoordinator)
	c.awaitMove(leader.group)
	equal(c, "the old coordinator lists the group", c.listsGroup(leader.group), false)

	c.kill(2)
	c.awaitBrokers(1, 3)
	carryOnAt(c, 2)

	offsets := topicResource(offsetsTopic)
	c.alter(offsets, set("min.insync.replicas=3"))
	equal(c, "error below the minimum ISR", c.tryCommit(newest(kmsg.OffsetCommit), leader.committer(), p.committedAt(3)), coordinatorNotAvailable)
	c.alter(offsets, unset("min.insync.replicas"))
}
