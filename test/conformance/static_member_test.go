package conformance

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// The versions of JoinGroup that have instance ids, and that can tell a leader not to assign.
const staticJoinFrom, skipAssignmentFrom = 5, 9

// newStaticPair is newStablePair for static members.
func (c *client) newStaticPair() (leader, follower *classicMember) {
	c.Helper()
	group := c.newGroup()
	leader, follower = c.newWorker(group).as("first"), c.newWorker(group).as("second")
	stabilize(leader, follower)
	return leader, follower
}

func TestAStaticMemberJoinsWithoutAskingForAnID(t *testing.T) {
	begin(t).eachVersionFrom(kmsg.JoinGroup, staticJoinFrom, func(c *client, v int16) {
		m := c.newWorker(c.newGroup()).as("pod-0")
		resp := m.joinAt(v)
		expect(c, resp, m.joined(1, m, m))
		c.expectMemberID(m.id, "pod-0")
	})
}

func TestAStaticFollowerRestartsWithoutARebalance(t *testing.T) {
	begin(t).eachVersionFrom(kmsg.JoinGroup, staticJoinFrom, func(c *client, v int16) {
		leader, old := c.newStaticPair()
		next := old.restarted().supporting(old.protocol) // Even with other metadata.
		resp := next.joinAt(v)
		expect(c, resp, next.joined(2, leader))
		equal(c, "the member id is the old one", next.id == old.id, false)
		equal(c, "assignment", next.sync(), shareOf(1))
		equal(c, "the leader's Heartbeat error", leader.heartbeat(), none)
		c.expectClassicGroup(leader.stableGroup(leader.described(shareOf(0)), next.described(shareOf(1))))

		expect(c, old.tryJoin(v), notJoined(fencedInstanceID, old.id))
		equal(c, "the old id's Heartbeat error", old.heartbeat(), fencedInstanceID)
	})
}

func TestAStaticLeaderThatRestartsIsKeptFromAssigning(t *testing.T) {
	begin(t).eachVersionFrom(kmsg.JoinGroup, staticJoinFrom, func(c *client, v int16) {
		old, follower := c.newStaticPair()
		next := old.restarted()
		resp := next.joinAt(v)
		want := next.joined(2, old)
		if v >= skipAssignmentFrom {
			want = next.joined(2, next, next, follower)
			want.SkipAssignment = true
		}
		expectAnyOrder(c, resp, want)
		equal(c, "assignment", next.sync(), shareOf(0))
		expect(c, follower.tryJoin(v), follower.joined(2, next))
	})
}

func TestAStaticMemberThatRestartsWithAnotherProtocolStartsARebalance(t *testing.T) {
	c := begin(t)
	group := c.newGroup()
	leader, old := c.newWorker(group, "new", "old"), c.newWorker(group, "old").as("upgraded")
	stabilize(leader, old)
	next := old.restarted().supporting("new", "old")
	next.startJoin(newest(kmsg.JoinGroup))
	leader.awaitRebalance()
	toLeader, toNext := leader.join(), next.finishJoin()
	equal(c, "protocol", leader.protocol, "new")
	expectAnyOrder(c, toLeader, leader.joined(3, leader, leader, next))
	expect(c, toNext, next.joined(3, leader))
}

func TestAStaticMemberThatRestartsDuringARebalanceFencesItsWaitingJoin(t *testing.T) {
	c := begin(t)
	old, follower := c.newStaticPair()
	old.startJoin(newest(kmsg.JoinGroup))
	follower.awaitRebalance()
	next := old.restarted()
	next.startJoin(newest(kmsg.JoinGroup))
	expect(c, receive[*kmsg.JoinGroupResponse](old.client), notJoined(fencedInstanceID, old.id))
	follower.join()
	resp := next.finishJoin()
	expectAnyOrder(c, resp, next.joined(3, next, next, follower))
}

// The leader is assigning to the old id, so the generation is of no use.
func TestAStaticMemberThatRestartsBeforeTheAssignmentStartsARebalance(t *testing.T) {
	c := begin(t)
	group := c.newGroup()
	leader, old := c.newWorker(group), c.newWorker(group).as("second")
	gather(leader, old)
	old.send(newest(kmsg.SyncGroup), old.syncRequest())
	next := old.restarted()
	next.startJoin(newest(kmsg.JoinGroup))
	expect(c, receive[*kmsg.SyncGroupResponse](old.client), notSynced(fencedInstanceID))
	leader.awaitRebalance()
	toLeader := leader.join()
	next.finishJoin()
	expectAnyOrder(c, toLeader, leader.joined(3, leader, leader, next))
}

func TestJoinGroupChecksTheInstanceOfAKnownMember(t *testing.T) {
	begin(t).eachVersionFrom(kmsg.JoinGroup, staticJoinFrom, func(c *client, v int16) {
		leader, follower := c.newStaticPair()
		claiming := func(instance *string) *classicMember {
			return follower.but(func(m *classicMember) { m.instance = instance })
		}
		expect(c, claiming(leader.instance).tryJoin(v), notJoined(fencedInstanceID, follower.id))
		expect(c, claiming(new("stranger")).tryJoin(v), notJoined(unknownMemberID, follower.id))
		expect(c, claiming(nil).tryJoin(v), follower.joined(2, leader))
	})
}

func TestAStaticMemberThatDoesNotRejoinInTimeStaysButDoesNotLead(t *testing.T) {
	c := begin(t)
	group := c.newGroup()
	// A restart shortens the time-out without a SyncGroup that would have to beat it.
	idle, newcomer := c.newWorker(group).as("idle").lead(nil).restarted(), c.newWorker(group)
	idle.rebalance, newcomer.rebalance = short, short
	idle.join()
	resp := newcomer.join()
	expectAnyOrder(c, resp, newcomer.joined(2, newcomer, newcomer, idle))
}
