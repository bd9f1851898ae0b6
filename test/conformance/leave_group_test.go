package conformance

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// batchedLeaveFrom is the version of LeaveGroup that takes many members, and instance ids.
const batchedLeaveFrom = 3

// A leaver is a member in a LeaveGroup request, with the error that it must get.
type leaver = kmsg.LeaveGroupResponseMember

// expectLeave sends all the leavers in a version that batches, and else the first.
func (c *client) expectLeave(v int16, group string, leavers ...leaver) {
	c.Helper()
	req, want := &kmsg.LeaveGroupRequest{Group: group}, &kmsg.LeaveGroupResponse{Members: leavers}
	for _, l := range leavers {
		req.Members = append(req.Members, kmsg.LeaveGroupRequestMember{MemberID: l.MemberID, InstanceID: l.InstanceID, Reason: new("the test is over")})
	}
	if v < batchedLeaveFrom {
		req.MemberID, want.ErrorCode = leavers[0].MemberID, leavers[0].ErrorCode
	}
	expect(c, call[*kmsg.LeaveGroupResponse](c, v, req), want)
}

func TestLeaveGroupStartsARebalanceAndTheLastOneEmptiesTheGroup(t *testing.T) {
	begin(t).eachVersion(kmsg.LeaveGroup, func(c *client, v int16) {
		leader, follower := c.newStablePair()
		c.expectLeave(v, leader.group, leaver{MemberID: leader.id})
		equal(c, "the follower's Heartbeat error", follower.heartbeat(), rebalanceInProgress)
		expect(c, follower.join(), follower.joined(3, follower, follower))

		c.expectLeave(v, leader.group, leaver{MemberID: follower.id})
		c.expectClassicGroup(classicGroup{Group: leader.group, State: classicEmpty, ProtocolType: leader.protocolType})
		c.expectLeave(v, leader.group, leaver{MemberID: follower.id, ErrorCode: unknownMemberID})
	})
}

func TestLeaveGroupRefusesStrangersAndDisturbsNobody(t *testing.T) {
	begin(t).eachVersion(kmsg.LeaveGroup, func(c *client, v int16) {
		m := c.newWorker(c.newGroup())
		strangers := list(leaver{MemberID: "stranger", InstanceID: new("unknown"), ErrorCode: unknownMemberID}, leaver{ErrorCode: unknownMemberID})
		c.expectLeave(v, m.group, strangers...)
		m.lead(nil)
		c.expectLeave(v, m.group, strangers...)
		c.expectLeave(v, m.group, strangers[1])
		equal(c, "the member's Heartbeat error", m.heartbeat(), none)

		req := &kmsg.LeaveGroupRequest{MemberID: m.id, Members: list(kmsg.LeaveGroupRequestMember{MemberID: m.id})}
		expect(c, call[*kmsg.LeaveGroupResponse](c, v, req), &kmsg.LeaveGroupResponse{ErrorCode: invalidGroupID})
	})
}

func TestLeaveGroupAnswersEachMemberOfABatchInOrder(t *testing.T) {
	begin(t).eachVersionFrom(kmsg.LeaveGroup, batchedLeaveFrom, func(c *client, v int16) {
		group := c.newGroup()
		stays, dynamic := c.newWorker(group).as("stays"), c.newWorker(group)
		byBoth, byInstance, byMember := c.newWorker(group).as("both"), c.newWorker(group).as("instance"), c.newWorker(group).as("member")
		stabilize(stays, dynamic, byBoth, byInstance, byMember)
		c.expectLeave(v, group)
		equal(c, "Heartbeat error after an empty batch", stays.heartbeat(), none)

		c.expectLeave(v, group,
			leaver{MemberID: dynamic.id, InstanceID: stays.instance, ErrorCode: fencedInstanceID},
			leaver{MemberID: stays.id, InstanceID: new("unknown"), ErrorCode: unknownMemberID},
			leaver{InstanceID: new("unknown"), ErrorCode: unknownMemberID},
			leaver{MemberID: dynamic.id},
			leaver{MemberID: dynamic.id, ErrorCode: unknownMemberID},
			leaver{MemberID: byBoth.id, InstanceID: byBoth.instance},
			leaver{InstanceID: byInstance.instance},
			leaver{MemberID: byMember.id},
			leaver{InstanceID: byMember.instance, ErrorCode: unknownMemberID})
		expect(c, stays.join(), stays.joined(3, stays, stays))
	})
}

func TestARebalanceCompletesWhenWhoeverItWaitsForLeaves(t *testing.T) {
	c := begin(t)
	leader, follower := c.newStablePair()
	pending := c.newWorker(leader.group)
	pending.takeID()
	leader.startJoin(newest(kmsg.JoinGroup))
	follower.awaitRebalance()
	follower.leave()
	c.awaitClassicGroup(leader.group, classicPreparing, 1)
	pending.leave()
	expect(c, leader.finishJoin(), leader.joined(3, leader, leader))
	expect(c, pending.tryJoin(newest(kmsg.JoinGroup)), notJoined(unknownMemberID, pending.id))
}

func TestLeaveGroupEndsTheMembersWaitingJoin(t *testing.T) {
	c := begin(t)
	m := c.newWorker(c.newGroup()).lead(nil)
	newcomer := m.disturb()
	c.expectLeave(newest(kmsg.LeaveGroup), m.group, leaver{MemberID: newcomer.id})
	expect(c, receive[*kmsg.JoinGroupResponse](newcomer.client), notJoined(unknownMemberID, ""))
	expect(c, m.join(), m.joined(2, m, m))
}
