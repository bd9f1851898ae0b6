package conformance

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestHeartbeatTellsAMemberWhereItStands(t *testing.T) {
	const staticFrom = 3
	begin(t).eachVersion(kmsg.Heartbeat, func(c *client, v int16) {
		beat := func(m *classicMember) int16 {
			return call[*kmsg.HeartbeatResponse](c, v, m.heartbeatRequest()).ErrorCode
		}
		m := c.newWorker(c.newGroup()).as("static")
		check := func(state string, want int16) {
			c.Helper()
			equal(c, "error when "+state, beat(m), want)
			equal(c, "error without the instance when "+state, beat(m.but(func(m *classicMember) { m.instance = nil })), want)
			for name, wrong := range impostorsOf(m, v >= staticFrom) {
				equal(c, "error for "+name+" when "+state, beat(wrong.classicMember), wrong.want)
			}
		}
		equal(c, "error with no group id", beat(m.but(func(m *classicMember) { m.group = "" })), invalidGroupID)
		equal(c, "error in an unknown group", beat(m), unknownMemberID)
		m.join()
		check(classicCompleting, none)
		m.sync()
		check(classicStable, none)
		newcomer := m.disturb()
		check(classicPreparing, rebalanceInProgress)

		m.leave()
		equal(c, "error after leaving", beat(m), unknownMemberID)
		newcomer.finishJoin()
		newcomer.leave()
		equal(c, "error in an empty group", beat(newcomer), unknownMemberID)
	})
}

func TestAMemberOutlivesItsConnection(t *testing.T) {
	c := begin(t)
	leader, follower := c.newStablePair()
	leader.startJoin(newest(kmsg.JoinGroup))
	follower.awaitRebalance()
	require(c, "close the connection", leader.conn.Close(), nil)

	expect(c, follower.join(), follower.joined(3, leader))
	leader.client = c.another()
	expectAnyOrder(c, leader.join(), leader.joined(3, leader, leader, follower))
}
