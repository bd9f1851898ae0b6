package conformance

import (
	"net"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// groupNotFoundFrom is the version of DescribeGroups in which an unknown group is an error.
const groupNotFoundFrom = 6

type (
	classicGroup       = kmsg.DescribeGroupsResponseGroup
	classicGroupMember = kmsg.DescribeGroupsResponseGroupMember
)

func (c *client) describeClassicGroups(v int16, groups ...string) *kmsg.DescribeGroupsResponse {
	c.Helper()
	return call[*kmsg.DescribeGroupsResponse](c, v, &kmsg.DescribeGroupsRequest{Groups: groups})
}

func (c *client) describeClassicGroup(group string) classicGroup {
	c.Helper()
	return only(c, c.describeClassicGroups(newest(kmsg.DescribeGroups), group).Groups)
}

// expectClassicGroup checks a group's description at every version.
func (c *client) expectClassicGroup(want classicGroup) {
	c.Helper()
	want.AuthorizedOperations = notAsked
	for v := range newest(kmsg.DescribeGroups) + 1 {
		expectAnyOrder(c, c.describeClassicGroups(v, want.Group), &kmsg.DescribeGroupsResponse{Groups: list(want)})
	}
}

// stableGroup is the description of the member's group.
func (m *classicMember) stableGroup(members ...classicGroupMember) classicGroup {
	return classicGroup{Group: m.group, State: classicStable, ProtocolType: m.protocolType, Protocol: m.protocol, Members: members}
}

// described is the member in a stable group.
func (m *classicMember) described(assignment []byte) classicGroupMember {
	return classicGroupMember{
		MemberID: m.id, InstanceID: m.instance, ClientID: "conformance", ClientHost: "/" + m.conn.LocalAddr().(*net.TCPAddr).IP.String(),
		ProtocolMetadata: m.chosenMetadata(), MemberAssignment: assignment,
	}
}

func unknownGroup(v int16, group string) classicGroup {
	described := classicGroup{Group: group, State: classicDead, AuthorizedOperations: notAsked}
	if v >= groupNotFoundFrom {
		described.ErrorCode = groupIDNotFound
	}
	return described
}

func TestDescribeGroupsFollowsAGroupThroughItsStates(t *testing.T) {
	c := begin(t)
	group := c.newGroup()
	leader, follower := c.newWorker(group, "chosen", "other"), c.newWorker(group, "chosen").as("static")
	// Only a stable group shows its protocol and its members' metadata.
	unstable := func(state string, members ...classicGroupMember) classicGroup {
		for i := range members {
			members[i].ProtocolMetadata = nil
		}
		return classicGroup{Group: group, State: state, ProtocolType: leader.protocolType, Members: members}
	}
	leader.takeID()
	c.awaitClassicGroup(group, classicEmpty, 0)
	c.expectClassicGroup(classicGroup{Group: group, State: classicEmpty})

	gather(leader, follower)
	c.expectClassicGroup(unstable(classicCompleting, leader.described(nil), follower.described(nil)))
	leader.sync(leader.gets(shareOf(0)), follower.gets(shareOf(1)))
	c.expectClassicGroup(leader.stableGroup(leader.described(shareOf(0)), follower.described(shareOf(1))))

	// An assignment lasts until the next one, or until a rebalance is cut short.
	follower.leave()
	c.expectClassicGroup(unstable(classicPreparing, leader.described(shareOf(0))))
	leader.join()
	c.expectClassicGroup(unstable(classicCompleting, leader.described(shareOf(0))))
	newcomer := leader.disturb()
	c.expectClassicGroup(unstable(classicPreparing, leader.described(nil), newcomer.described(nil)))

	c.expectLeave(newest(kmsg.LeaveGroup), group, leaver{MemberID: leader.id}, leaver{MemberID: newcomer.id})
	c.expectClassicGroup(unstable(classicEmpty))
}

func TestDescribeGroupsAnswersForEachGroupKnownOrNot(t *testing.T) {
	c := begin(t)
	simple, missing := c.newGroup(), c.newGroup()
	c.commit(outsider(simple), c.newPartition().committedAt(1))
	known := classicGroup{Group: simple, State: classicEmpty, AuthorizedOperations: notAsked}
	c.eachVersion(kmsg.DescribeGroups, func(c *client, v int16) {
		expectAnyOrder(c, c.describeClassicGroups(v, missing, simple, simple),
			&kmsg.DescribeGroupsResponse{Groups: list(unknownGroup(v, missing), known, known)})
		expect(c, c.describeClassicGroups(v), &kmsg.DescribeGroupsResponse{})
	})
	c.explained(c.describeClassicGroup(missing).ErrorMessage)
}

func TestDescribeGroupsListsAuthorizedOperationsOnRequest(t *testing.T) {
	const read, remove, describe, describeConfigs, alterConfigs = 1 << 3, 1 << 6, 1 << 8, 1 << 10, 1 << 11
	c := begin(t)
	m, missing := c.newWorker(c.newGroup()).lead(nil), c.newGroup()
	c.eachVersionFrom(kmsg.DescribeGroups, 3, func(c *client, v int16) {
		want := list(m.stableGroup(m.described(nil)), unknownGroup(v, missing))
		for i := range want {
			if want[i].ErrorCode == none {
				want[i].AuthorizedOperations = read | remove | describe | describeConfigs | alterConfigs
			}
		}
		req := &kmsg.DescribeGroupsRequest{Groups: list(m.group, missing), IncludeAuthorizedOperations: true}
		expectAnyOrder(c, call[*kmsg.DescribeGroupsResponse](c, v, req), &kmsg.DescribeGroupsResponse{Groups: want})
	})
}
