package conformance

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// joined is the answer to a member's JoinGroup. Only a leader's lists the members.
func (m *classicMember) joined(generation int32, leader *classicMember, members ...*classicMember) *kmsg.JoinGroupResponse {
	resp := &kmsg.JoinGroupResponse{Generation: generation, ProtocolType: &m.protocolType, Protocol: &m.protocol, LeaderID: leader.id, MemberID: m.id}
	for _, member := range members {
		resp.Members = append(resp.Members, kmsg.JoinGroupResponseMember{
			MemberID: member.id, InstanceID: member.instance, ProtocolMetadata: member.chosenMetadata(),
		})
	}
	return resp
}

func notJoined(code int16, memberID string) *kmsg.JoinGroupResponse {
	return &kmsg.JoinGroupResponse{ErrorCode: code, Generation: -1, MemberID: memberID}
}

func (m *classicMember) tryJoin(v int16) *kmsg.JoinGroupResponse {
	m.Helper()
	return call[*kmsg.JoinGroupResponse](m.client, v, m.joinRequest())
}

func (m *classicMember) joinAt(v int16) *kmsg.JoinGroupResponse {
	m.Helper()
	m.startJoin(v)
	return m.finishJoin()
}

func TestTheFirstMemberLeadsTheFirstGeneration(t *testing.T) {
	begin(t).eachVersion(kmsg.JoinGroup, func(c *client, v int16) {
		m := c.newWorker(c.newGroup(), "preferred", "other")
		if v >= idRequiredFrom {
			resp := m.tryJoin(v)
			m.id = resp.MemberID
			expect(c, resp, notJoined(memberIDRequired, m.id))
		}
		req, given := m.joinRequest(), m.id
		req.Reason = new("the test began")
		m.send(v, req)
		resp := m.finishJoin()
		expect(c, resp, m.joined(1, m, m))
		equal(c, "protocol", m.protocol, "preferred")
		equal(c, "the member keeps the id that it was given", given == m.id, v >= idRequiredFrom)
		c.expectMemberID(m.id, "conformance")
	})
}

func TestOnlyTheLeaderLearnsOfTheMembers(t *testing.T) {
	begin(t).eachVersion(kmsg.JoinGroup, func(c *client, v int16) {
		group := c.newGroup()
		leader, follower := c.newWorker(group).lead(nil), c.newWorker(group)
		follower.startJoin(v)
		leader.awaitRebalance()
		toLeader, toFollower := leader.joinAt(v), follower.finishJoin()
		expectAnyOrder(c, toLeader, leader.joined(2, leader, leader, follower))
		expect(c, toFollower, follower.joined(2, leader))
		equal(c, "equal client ids give equal member ids", leader.id == follower.id, false)
	})
}

func TestAnUnchangedJoinRebalancesAStableGroupOnlyIfItIsTheLeaders(t *testing.T) {
	begin(t).eachVersion(kmsg.JoinGroup, func(c *client, v int16) {
		leader, follower := c.newStablePair()
		expect(c, follower.tryJoin(v), follower.joined(2, leader))
		equal(c, "the leader's Heartbeat error", leader.heartbeat(), none)
		equal(c, "the follower's assignment", follower.sync(), shareOf(1))

		leader.startJoin(v)
		follower.awaitRebalance()
		expect(c, follower.joinAt(v), follower.joined(3, leader))
		expectAnyOrder(c, leader.finishJoin(), leader.joined(3, leader, leader, follower))
	})
}

func TestAnUnchangedJoinIsAnsweredAgainWhileARebalanceCompletes(t *testing.T) {
	c := begin(t)
	group := c.newGroup()
	leader, follower := c.newWorker(group), c.newWorker(group)
	gather(leader, follower)
	for v := range newest(kmsg.JoinGroup) + 1 {
		expectAnyOrder(c, leader.tryJoin(v), leader.joined(2, leader, leader, follower))
		expect(c, follower.tryJoin(v), follower.joined(2, leader))
	}
}

// A cooperative consumer starts its second rebalance in this way, once it has given up partitions.
func TestAFollowerThatJoinsWithOtherProtocolsStartsARebalance(t *testing.T) {
	c := begin(t)
	for state, form := range map[string]func(leader, follower *classicMember){
		classicStable:     func(leader, follower *classicMember) { stabilize(leader, follower) },
		classicCompleting: func(leader, follower *classicMember) { gather(leader, follower) },
	} {
		for name, change := range map[string]func(m *classicMember){
			"metadata":     func(m *classicMember) { m.supporting("a", "b") },
			"order":        func(m *classicMember) { slices.Reverse(m.protocols) },
			"one protocol": func(m *classicMember) { m.protocols = m.protocols[:1] },
		} {
			c.run(state+" "+name, func(c *client) {
				group := c.newGroup()
				leader, follower := c.newWorker(group, "a"), c.newWorker(group, "a", "b")
				form(leader, follower)
				change(follower)
				follower.startJoin(newest(kmsg.JoinGroup))
				leader.awaitRebalance()
				expectAnyOrder(c, leader.join(), leader.joined(3, leader, leader, follower))
				expect(c, follower.finishJoin(), follower.joined(3, leader))
			})
		}
	}
}

func TestMembersVoteAmongTheProtocolsThatAllSupport(t *testing.T) {
	c := begin(t)
	for want, supported := range map[string][3][]string{
		"majority": {{"leaders", "majority"}, {"majority", "leaders"}, {"majority", "leaders"}},
		"common":   {{"popular", "common"}, {"popular", "common"}, {"common"}},
		"second":   {{"other", "second"}, {"own", "second", "other"}, {"rare", "second", "other"}},
	} {
		group := c.newGroup()
		a, b, d := c.newWorker(group, supported[0]...), c.newWorker(group, supported[1]...), c.newWorker(group, supported[2]...)
		answers := gather(a, b, d)
		equal(c, "protocols", list(a.protocol, b.protocol, d.protocol), list(want, want, want))
		expectAnyOrder(c, answers[0], a.joined(2, a, a, b, d))
	}
}

func TestAMemberThatHasOnlyItsIDHoldsUpARebalanceButStartsNone(t *testing.T) {
	c := begin(t)
	group := c.newGroup()
	leader, pending := c.newWorker(group).lead(nil), c.newWorker(group)
	pending.takeID()
	equal(c, "the leader's Heartbeat error", leader.heartbeat(), none)
	pending.generation = leader.generation
	equal(c, "the pending member's Heartbeat error", pending.heartbeat(), unknownMemberID)

	leader.startJoin(newest(kmsg.JoinGroup))
	c.awaitClassicGroup(group, classicPreparing, 1)
	resp := pending.join()
	expect(c, resp, pending.joined(2, leader))
	expectAnyOrder(c, leader.finishJoin(), leader.joined(2, leader, leader, pending))
}

func TestAnEmptyGroupTakesAnyKindOfMemberAndGoesOnCounting(t *testing.T) {
	c := begin(t)
	group := c.newGroup()
	c.newClassicMember(group).lead(nil).leave()
	m := c.newWorker(group)
	resp := m.join()
	expect(c, resp, m.joined(3, m, m))
}

func TestJoinGroupRefusesBadRequestsInOrder(t *testing.T) {
	const leastSession, mostSession = 6000, 1_800_000
	c := begin(t)
	live := c.newWorker(c.newGroup()).lead(nil)
	c.eachVersion(kmsg.JoinGroup, func(c *client, v int16) {
		// Each step mends the fault that the last one was refused for.
		m := c.newWorker("", "foreign")
		m.id, m.session = "stranger", 0
		expect(c, m.tryJoin(v), notJoined(invalidGroupID, m.id))
		m.group = c.newGroup()
		for _, m.session = range []int32{-1, 0, leastSession - 1, mostSession + 1} {
			expect(c, m.tryJoin(v), notJoined(invalidSessionTimeout, m.id))
		}
		for _, m.session = range []int32{leastSession, mostSession} {
			expect(c, m.tryJoin(v), notJoined(unknownMemberID, m.id))
		}
		equal(c, "state of the group", c.describeClassicGroup(m.group).State, classicDead)
		m.group = live.group
		expect(c, m.tryJoin(v), notJoined(inconsistentGroupProtocol, m.id))
		m.protocols = live.protocols
		expect(c, m.tryJoin(v), notJoined(unknownMemberID, m.id))
	})
	equal(c, "the live member's Heartbeat error", live.heartbeat(), none)
}

func TestJoinGroupRefusesProtocolsThatDoNotFit(t *testing.T) {
	begin(t).eachVersion(kmsg.JoinGroup, func(c *client, v int16) {
		group := c.newGroup()
		unfit := []func(*classicMember){
			func(m *classicMember) { m.protocolType = "" },
			func(m *classicMember) { m.protocols = nil },
		}
		newcomer := c.newWorker(group, "shared")
		for _, change := range unfit {
			expect(c, newcomer.but(change).tryJoin(v), notJoined(inconsistentGroupProtocol, ""))
		}

		leader, follower := c.newWorker(group, "shared", "leaders"), c.newWorker(group, "shared")
		stabilize(leader, follower)
		for _, change := range append(unfit,
			func(m *classicMember) { m.protocolType = "consumer" },
			func(m *classicMember) { m.supporting("foreign", "Shared") },
			func(m *classicMember) { m.supporting("leaders") },
		) {
			expect(c, newcomer.but(change).tryJoin(v), notJoined(inconsistentGroupProtocol, ""))
			expect(c, follower.but(change).tryJoin(v), notJoined(inconsistentGroupProtocol, follower.id))
		}
		equal(c, "the follower's Heartbeat error", follower.heartbeat(), none)
	})
}

// short, in milliseconds, is a time-out that a test waits for. Load may make it strike
// sooner in the test than planned, so no assertion depends on being ahead of it.
const short = 100

func TestAMemberThatDoesNotRejoinInTimeIsDropped(t *testing.T) {
	c := begin(t)
	group := c.newGroup()
	idle, newcomer := c.newWorker(group), c.newWorker(group)
	idle.rebalance, newcomer.rebalance = short, short
	idle.join()
	idle.trySync(newest(kmsg.SyncGroup))
	resp := newcomer.join()
	expect(c, resp, newcomer.joined(newcomer.generation, newcomer, newcomer))
	equal(c, "the idle member's Heartbeat error", idle.heartbeat(), unknownMemberID)
}
