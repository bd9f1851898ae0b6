package conformance

import (
	"bytes"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// The versions of SyncGroup that have instance ids, and that name the protocol.
const staticSyncFrom, namedProtocolFrom = 3, 5

func (m *classicMember) trySync(v int16, shares ...memberShare) *kmsg.SyncGroupResponse {
	m.Helper()
	return call[*kmsg.SyncGroupResponse](m.client, v, m.syncRequest(shares...))
}

func (m *classicMember) synced(assignment []byte) *kmsg.SyncGroupResponse {
	return &kmsg.SyncGroupResponse{ProtocolType: &m.protocolType, Protocol: &m.protocol, MemberAssignment: assignment}
}

func notSynced(code int16) *kmsg.SyncGroupResponse { return &kmsg.SyncGroupResponse{ErrorCode: code} }

func TestSyncGroupHandsOutTheLeadersAssignment(t *testing.T) {
	begin(t).eachVersion(kmsg.SyncGroup, func(c *client, v int16) {
		group := c.newGroup()
		leader, early, late, forgotten := c.newWorker(group), c.newWorker(group), c.newWorker(group).as("late"), c.newWorker(group)
		gather(leader, early, late, forgotten)
		early.send(v, early.syncRequest(early.gets([]byte("a follower's wish"))))

		expect(c, leader.trySync(v,
			leader.gets([]byte("overruled")), early.gets(shareOf(1)), late.gets(shareOf(2)), leader.gets(shareOf(0)),
			memberShare{MemberID: "stranger", MemberAssignment: shareOf(3)},
		), leader.synced(shareOf(0)))
		expect(c, receive[*kmsg.SyncGroupResponse](early.client), early.synced(shareOf(1)))
		expect(c, late.trySync(v), late.synced(shareOf(2)))
		expect(c, forgotten.trySync(v), forgotten.synced(nil))

		// A generation is assigned once.
		expect(c, leader.trySync(v, leader.gets(shareOf(4)), late.gets(shareOf(5))), leader.synced(shareOf(0)))
		expect(c, late.trySync(v), late.synced(shareOf(2)))
	})
}

func TestAFollowersSyncGroupWaitsForTheLeadersOrForARebalance(t *testing.T) {
	c := begin(t)
	group := c.newGroup()
	leader, follower := c.newWorker(group), c.newWorker(group)
	gather(leader, follower)
	follower.send(newest(kmsg.SyncGroup), follower.syncRequest())
	follower.expectSilence()
	leader.disturb()
	expect(c, receive[*kmsg.SyncGroupResponse](follower.client), notSynced(rebalanceInProgress))
}

func TestSyncGroupRefusesWhoeverIsWrongAboutTheGroup(t *testing.T) {
	begin(t).eachVersion(kmsg.SyncGroup, func(c *client, v int16) {
		m := c.newWorker(c.newGroup()).as("static")
		refusals := func() {
			for name, wrong := range impostorsOf(m, v >= staticSyncFrom) {
				equal(c, "answer to "+name, normalized(c, wrong.trySync(v), v, false), normalized(c, notSynced(wrong.want), v, false))
			}
		}
		expect(c, m.but(func(m *classicMember) { m.group = "" }).trySync(v), notSynced(invalidGroupID))
		expect(c, m.trySync(v), notSynced(unknownMemberID))
		m.join()
		refusals()
		m.sync()
		refusals()
		newcomer := m.disturb()
		refusals()
		expect(c, m.trySync(v), notSynced(rebalanceInProgress))

		m.leave()
		newcomer.finishJoin()
		newcomer.leave()
		expect(c, newcomer.trySync(v), notSynced(unknownMemberID))
	})
}

func TestSyncGroupChecksTheProtocolThatItNames(t *testing.T) {
	begin(t).eachVersionFrom(kmsg.SyncGroup, namedProtocolFrom, func(c *client, v int16) {
		m := c.newWorker(c.newGroup(), "chosen", "other")
		m.join()
		for name, test := range map[string]struct {
			change func(*kmsg.SyncGroupRequest)
			want   int16
		}{
			"another type":                       {func(r *kmsg.SyncGroupRequest) { r.ProtocolType = new("consumer") }, inconsistentGroupProtocol},
			"another protocol":                   {func(r *kmsg.SyncGroupRequest) { r.Protocol = new("other") }, inconsistentGroupProtocol},
			"no type":                            {func(r *kmsg.SyncGroupRequest) { r.ProtocolType = nil }, inconsistentGroupProtocol},
			"no protocol, before the group id":   {func(r *kmsg.SyncGroupRequest) { r.Protocol, r.Group = nil, "" }, inconsistentGroupProtocol},
			"another protocol, after generation": {func(r *kmsg.SyncGroupRequest) { r.Protocol, r.Generation = new("other"), 9 }, illegalGeneration},
		} {
			c.run(name, func(c *client) {
				req := m.syncRequest()
				test.change(req)
				expect(c, call[*kmsg.SyncGroupResponse](c, v, req), notSynced(test.want))
			})
		}
		equal(c, "state", c.describeClassicGroup(m.group).State, classicCompleting)
	})
}

func TestAnAssignmentTooBigToStoreStartsARebalance(t *testing.T) {
	c := begin(t)
	m := c.newWorker(c.newGroup())
	m.join()
	expect(c, m.trySync(newest(kmsg.SyncGroup), m.gets(bytes.Repeat([]byte{1}, 1_100_000))), notSynced(unknownServerError))
	equal(c, "Heartbeat error", m.heartbeat(), rebalanceInProgress)
	m.join()
	equal(c, "generation", m.generation, 2)
	large := bytes.Repeat([]byte{1}, 1_000_000)
	equal(c, "an assignment that fits", m.sync(m.gets(large)), large)
}

func TestAMemberThatHeartbeatsButNeverSyncsIsDropped(t *testing.T) {
	c := begin(t)
	c.run("leader", func(c *client) {
		m := c.newWorker(c.newGroup())
		m.rebalance = short
		m.join()
		eventually(c, "Heartbeat error", unknownMemberID, m.heartbeat)
		c.awaitClassicGroup(m.group, classicEmpty, 0)
	})
	c.run("follower", func(c *client) {
		leader := c.newWorker(c.newGroup()).lead(nil)
		leader.rebalance = short // From its next JoinGroup, so the rebalance itself is in no hurry.
		follower := leader.disturb()
		leader.join()
		follower.finishJoin()
		leader.trySync(newest(kmsg.SyncGroup))
		eventually(c, "Heartbeat error", unknownMemberID, follower.heartbeat)
	})
}
