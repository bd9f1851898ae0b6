package conformance

import (
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// batchedFindFrom and batchedFetchFrom are the versions of FindCoordinator and OffsetFetch that take many groups.
	batchedFindFrom, batchedFetchFrom = 4, 8
	// idRequiredFrom is the version of JoinGroup that sends a new member back for its id.
	idRequiredFrom = 4
	// longTimeout, in milliseconds, is a session or rebalance time-out that no test outlasts.
	longTimeout = 300_000
)

// freshGroup is a group id that no broker has seen.
func freshGroup() string { return "g" + freshName()[1:] }

// newGroup returns the id of a group that does not exist yet, once its coordinator serves.
func (c *client) newGroup() string {
	c.Helper()
	group := freshGroup()
	c.awaitCoordinator(group)
	return group
}

// awaitCoordinator waits until the offsets topic exists and the client's node has loaded each group's partition of it.
func (c *client) awaitCoordinator(groups ...string) {
	c.Helper()
	for _, group := range groups {
		eventually(c, "FindCoordinator error", none, func() int16 { return c.findCoordinator(group).ErrorCode })
		c.takeLead(c.offsetsPartition(group))
		eventually(c, "OffsetFetch error", none, func() int16 { return c.fetchGroup(offsetsOf(group)).ErrorCode })
	}
}

func (c *client) findCoordinator(group string) *kmsg.FindCoordinatorResponse {
	c.Helper()
	return call[*kmsg.FindCoordinatorResponse](c, batchedFindFrom-1, &kmsg.FindCoordinatorRequest{CoordinatorKey: group})
}

// A classicMember speaks the classic protocol. It has a connection of its own,
// since a JoinGroup or SyncGroup that waits holds up the requests behind it.
type classicMember struct {
	*client
	group, id          string
	instance           *string
	generation         int32
	protocolType       string
	protocol           string // the one that the group chose
	protocols          []groupProtocol
	session, rebalance int32 // time-outs in milliseconds
}

type (
	groupProtocol = kmsg.JoinGroupRequestProtocol
	memberShare   = kmsg.SyncGroupRequestGroupAssignment
)

// newClassicMember returns a consumer of the topics that has not joined yet.
func (c *client) newClassicMember(group string, topics ...topic) *classicMember {
	c.Helper()
	return &classicMember{
		client: c.another(), group: group, generation: -1, session: longTimeout, rebalance: longTimeout,
		protocolType: "consumer", protocols: list(groupProtocol{Name: "range", Metadata: classicSubscription(topics...)}),
	}
}

// classicSubscription is the metadata with which a consumer joins.
func classicSubscription(topics ...topic) []byte {
	subscription := kmsg.ConsumerMemberMetadata{Version: 3, Generation: -1}
	for _, t := range topics {
		subscription.Topics = append(subscription.Topics, t.name)
	}
	return subscription.AppendTo(nil)
}

// classicAssignment is what a leader gives to a consumer of some partitions of one topic.
func classicAssignment(t topic, partitions ...int32) []byte {
	assignment := kmsg.ConsumerMemberAssignment{Version: 3, Topics: list(kmsg.ConsumerMemberAssignmentTopic{Topic: t.name, Partitions: partitions})}
	return assignment.AppendTo(nil)
}

func (m *classicMember) joinRequest() *kmsg.JoinGroupRequest {
	return &kmsg.JoinGroupRequest{
		Group: m.group, MemberID: m.id, InstanceID: m.instance, ProtocolType: m.protocolType, Protocols: m.protocols,
		SessionTimeoutMillis: m.session, RebalanceTimeoutMillis: m.rebalance,
	}
}

// startJoin sends a JoinGroup whose answer finishJoin takes. A new member gets its id first, if the version wants that.
func (m *classicMember) startJoin(v int16) {
	m.Helper()
	if m.id == "" && m.instance == nil && v >= idRequiredFrom {
		m.takeID()
	}
	m.send(v, m.joinRequest())
}

// takeID makes the first of a new member's two JoinGroup requests.
func (m *classicMember) takeID() {
	m.Helper()
	resp := call[*kmsg.JoinGroupResponse](m.client, newest(kmsg.JoinGroup), m.joinRequest())
	require(m.client, "JoinGroup error", resp.ErrorCode, memberIDRequired)
	m.id = resp.MemberID
}

// finishJoin takes the answer to a JoinGroup that must succeed, and the member's id and generation from it.
func (m *classicMember) finishJoin() *kmsg.JoinGroupResponse {
	m.Helper()
	resp := receive[*kmsg.JoinGroupResponse](m.client)
	require(m.client, "JoinGroup error", resp.ErrorCode, none)
	require(m.client, "a protocol was chosen", resp.Protocol != nil, true)
	m.id, m.generation, m.protocol = resp.MemberID, resp.Generation, *resp.Protocol
	return resp
}

// join suits a member that need not wait for another.
func (m *classicMember) join() *kmsg.JoinGroupResponse {
	m.Helper()
	m.startJoin(newest(kmsg.JoinGroup))
	return m.finishJoin()
}

// gets is an entry in the leader's SyncGroup.
func (m *classicMember) gets(assignment []byte) memberShare {
	return memberShare{MemberID: m.id, MemberAssignment: assignment}
}

func (m *classicMember) syncRequest(shares ...memberShare) *kmsg.SyncGroupRequest {
	return &kmsg.SyncGroupRequest{
		Group: m.group, Generation: m.generation, MemberID: m.id, InstanceID: m.instance,
		ProtocolType: &m.protocolType, Protocol: &m.protocol, GroupAssignment: shares,
	}
}

// sync sends a SyncGroup that must succeed, and returns the member's assignment.
func (m *classicMember) sync(shares ...memberShare) []byte {
	m.Helper()
	resp := call[*kmsg.SyncGroupResponse](m.client, newest(kmsg.SyncGroup), m.syncRequest(shares...))
	require(m.client, "SyncGroup error", resp.ErrorCode, none)
	return resp.MemberAssignment
}

// lead makes the member the only one of a stable group, with the given assignment.
func (m *classicMember) lead(assignment []byte) *classicMember {
	m.Helper()
	m.join()
	m.sync(m.gets(assignment))
	return m
}

func (m *classicMember) heartbeatRequest() *kmsg.HeartbeatRequest {
	return &kmsg.HeartbeatRequest{Group: m.group, Generation: m.generation, MemberID: m.id, InstanceID: m.instance}
}

// heartbeat returns the error code of a Heartbeat.
func (m *classicMember) heartbeat() int16 {
	m.Helper()
	return call[*kmsg.HeartbeatResponse](m.client, newest(kmsg.Heartbeat), m.heartbeatRequest()).ErrorCode
}

func (m *classicMember) leave() {
	m.Helper()
	req := &kmsg.LeaveGroupRequest{Group: m.group, Members: list(kmsg.LeaveGroupRequestMember{MemberID: m.id, InstanceID: m.instance})}
	resp := call[*kmsg.LeaveGroupResponse](m.client, newest(kmsg.LeaveGroup), req)
	require(m.client, "LeaveGroup error", resp.ErrorCode, none)
	require(m.client, "the member's LeaveGroup error", only(m.client, resp.Members).ErrorCode, none)
}

func (m *classicMember) committer() committer {
	return committer{m.group, m.id, m.instance, m.generation}
}

// A committer is whoever sends an OffsetCommit. In a group of the consumer protocol, generation is the member's epoch.
type committer struct {
	group, memberID string
	instance        *string
	generation      int32
}

// outsider commits without being a member, as admin tools and consumers that assign their own partitions do.
func outsider(group string) committer { return committer{group: group, generation: -1} }

// A commit is an offset of a partition, as it is sent or as it comes back.
type commit struct {
	partition
	offset      int64
	leaderEpoch int32
	metadata    *string
}

func (p partition) committedAt(offset int64) commit { return commit{p, offset, -1, new("")} }

// request gives each run of commits to one topic an entry.
func (by committer) request(commits ...commit) *kmsg.OffsetCommitRequest {
	req := &kmsg.OffsetCommitRequest{Group: by.group, Generation: by.generation, MemberID: by.memberID, InstanceID: by.instance, RetentionTimeMillis: -1}
	for i, o := range commits {
		if i == 0 || o.topic != commits[i-1].topic {
			req.Topics = append(req.Topics, kmsg.OffsetCommitRequestTopic{Topic: o.name, TopicID: o.id})
		}
		last := &req.Topics[len(req.Topics)-1]
		last.Partitions = append(last.Partitions, kmsg.OffsetCommitRequestTopicPartition{
			Partition: o.index, Offset: o.offset, Timestamp: -1, LeaderEpoch: o.leaderEpoch, Metadata: o.metadata,
		})
	}
	return req
}

// tryCommit returns the error code for one offset.
func (c *client) tryCommit(v int16, by committer, o commit) int16 {
	c.Helper()
	return only(c, only(c, call[*kmsg.OffsetCommitResponse](c, v, by.request(o)).Topics).Partitions).ErrorCode
}

// commit commits offsets that must be accepted.
func (c *client) commit(by committer, commits ...commit) {
	c.Helper()
	for _, t := range call[*kmsg.OffsetCommitResponse](c, newest(kmsg.OffsetCommit), by.request(commits...)).Topics {
		for _, p := range t.Partitions {
			require(c, "OffsetCommit error", p.ErrorCode, none)
		}
	}
}

// offsetsOf asks, as an outsider, for a group's offsets of the partitions. With none it asks for all.
func offsetsOf(group string, partitions ...partition) kmsg.OffsetFetchRequestGroup {
	query := kmsg.OffsetFetchRequestGroup{Group: group, MemberEpoch: -1}
	for i, p := range partitions {
		if i == 0 || p.topic != partitions[i-1].topic {
			query.Topics = append(query.Topics, kmsg.OffsetFetchRequestGroupTopic{Topic: p.name, TopicID: p.id})
		}
		last := &query.Topics[len(query.Topics)-1]
		last.Partitions = append(last.Partitions, p.index)
	}
	return query
}

// fetchGroup answers one query at the newest version of OffsetFetch.
func (c *client) fetchGroup(query kmsg.OffsetFetchRequestGroup) kmsg.OffsetFetchResponseGroup {
	c.Helper()
	return only(c, call[*kmsg.OffsetFetchResponse](c, newest(kmsg.OffsetFetch), &kmsg.OffsetFetchRequest{Groups: list(query)}).Groups)
}

// committed returns a group's offset of a partition, or -1 if it has none.
func (c *client) committed(group string, p partition) int64 {
	c.Helper()
	result := c.fetchGroup(offsetsOf(group, p))
	require(c, "OffsetFetch error", result.ErrorCode, none)
	found := only(c, only(c, result.Topics).Partitions)
	require(c, "the partition's OffsetFetch error", found.ErrorCode, none)
	return found.Offset
}
