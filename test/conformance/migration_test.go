package conformance

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A guest is a classic consumer of one topic, in a group that may use the consumer protocol.
type guest struct {
	*classicMember
	topic    topic
	assigned holding
}

func (g *consumerGroup) guest(t topic) *guest {
	g.c.Helper()
	return &guest{classicMember: g.c.newClassicMember(g.id, t), topic: t}
}

// found makes the guest the leader of a classic group, and the owner of four partitions.
func (m *guest) found() *guest {
	m.Helper()
	m.lead(classicAssignment(m.topic, 0, 1, 2, 3))
	m.assigned = m.topic.first(4)
	return m
}

// rejoin goes through a round as a follower that still owns the given partitions.
func (m *guest) rejoin(owned holding) {
	m.Helper()
	subscription := kmsg.ConsumerMemberMetadata{Version: 3, Topics: namesOf(m.topic), Generation: m.generation}
	if owned != nil {
		subscription.OwnedPartitions = list(kmsg.ConsumerMemberMetadataOwnedPartition{Topic: m.topic.name, Partitions: owned.of(m.topic)})
	}
	m.protocols[0].Metadata = subscription.AppendTo(nil)
	m.expectFollower(m.join())
	m.collect()
}

// expectFollower checks the answer to a JoinGroup in a consumer group, which has no leader.
func (m *guest) expectFollower(resp *kmsg.JoinGroupResponse) {
	m.Helper()
	expect(m.client, resp, &kmsg.JoinGroupResponse{MemberID: m.id, Generation: m.generation, ProtocolType: new("consumer"), Protocol: &m.protocols[0].Name})
}

// collect takes the guest's assignment, which must be in the version of its subscription.
func (m *guest) collect() {
	m.Helper()
	var subscription kmsg.ConsumerMemberMetadata
	var assignment kmsg.ConsumerMemberAssignment
	require(m.client, "error in the subscription", subscription.ReadFrom(m.protocols[0].Metadata), nil)
	require(m.client, "error in the assignment", assignment.ReadFrom(m.sync()), nil)
	equal(m.client, "version of the assignment", assignment.Version, subscription.Version)
	m.assigned = nil
	for _, t := range assignment.Topics {
		equal(m.client, "assigned topic", t.Topic, m.topic.name)
		m.assigned = m.assigned.plus(holdingOf(m.topic.id, t.Partitions))
	}
}

func (m *guest) shown() consumerView {
	return consumerView{
		MemberID: m.id, InstanceID: m.instance, MemberEpoch: m.generation, MemberType: speaksClassic,
		ClientID: "conformance", ClientHost: "/127.0.0.1", SubscribedTopics: namesOf(m.topic), SubscribedTopicRegex: new(""),
		Assignment: m.assigned.named(m.topic), TargetAssignment: m.assigned.named(m.topic),
	}
}

// upgraded is a classic group of one that a consumer has just joined. The classic member has yet to hear of it.
func (c *client) upgraded(prepare ...func(*guest)) (*guest, *consumer) {
	c.Helper()
	orders, g := c.newTopic(4), c.newConsumerGroup()
	old := g.guest(orders)
	for _, p := range prepare {
		p(old)
	}
	old.found()
	newcomer := g.consumer(orders).join()
	newcomer.awaitTarget()
	require(c, "the newcomer's assignment", newcomer.assigned, nil)
	return old, newcomer
}

// mixed is a stable consumer group with a member of each protocol, and two partitions for each.
func (c *client) mixed(prepare ...func(*guest)) (*guest, *consumer) {
	c.Helper()
	old, m := c.upgraded(prepare...)
	old.rejoin(nil)
	m.g.converge(old.topic.first(4).minus(old.assigned))
	require(c, "shares", list(len(old.assigned), len(m.assigned)), list(2, 2))
	return old, m
}

func TestAGroupMigratesAndComesBack(t *testing.T) {
	c := begin(t)
	old, newcomer := c.upgraded()
	g, orders, p := newcomer.g, old.topic, old.topic.partition(0)
	g.expectListed("consumer", "Reconciling")
	equal(c, "generation and epoch", list(old.generation, newcomer.epoch), []int32{1, 2})
	equal(c, "the classic member's Heartbeat error", old.heartbeat(), rebalanceInProgress)
	equal(c, "its SyncGroup error", call[*kmsg.SyncGroupResponse](c, newest(kmsg.SyncGroup), old.syncRequest()).ErrorCode, rebalanceInProgress)
	c.commit(old.committer(), p.committedAt(5))

	old.rejoin(nil)
	equal(c, "the rest", c.assignedBy(newcomer.beat()), orders.first(4).minus(old.assigned))
	equal(c, "Heartbeat error", old.heartbeat(), none)
	g.expectDescription("Stable", 2, old.shown(), newcomer.shown(orders))

	newcomer.leave(leaveEpoch)
	g.expectAbsent()
	g.expectListed("classic", "PreparingRebalance")
	newcomer.expectRefusal(newcomer.bare(newcomer.epoch), groupIDNotFound)
	equal(c, "Heartbeat error after the downgrade", old.heartbeat(), rebalanceInProgress)
	equal(c, "leader", old.join().LeaderID, old.id)
	equal(c, "generation", old.generation, 3)
	old.sync(old.gets(classicAssignment(orders, 0, 1, 2, 3)))
	g.expectListed("classic", "Stable")
	equal(c, "offset", c.committed(g.id, p), 5)
}

func TestACooperativeMemberRevokesInTwoRounds(t *testing.T) {
	c := begin(t)
	old, newcomer := c.upgraded()
	all := old.assigned
	old.rejoin(all)
	kept := old.assigned
	equal(c, "partitions kept", len(kept), 2)
	equal(c, "generation", old.generation, 1)
	expect(c, newcomer.beat(), newcomer.accepted())
	equal(c, "Heartbeat error", old.heartbeat(), rebalanceInProgress)

	old.rejoin(kept)
	equal(c, "assignment", old.assigned, kept)
	equal(c, "generation", old.generation, 2)
	equal(c, "the newcomer's assignment", c.assignedBy(newcomer.beat()), all.minus(kept))

	old.leave()
	newcomer.g.converge(all)
	newcomer.g.expectDescription("Stable", 3, newcomer.shown(old.topic))
}

func TestAClassicMemberJoinsAConsumerGroup(t *testing.T) {
	begin(t).eachVersion(kmsg.JoinGroup, func(c *client, v int16) {
		owner, orders := c.soleConsumer(4)
		m := owner.g.guest(orders)
		m.protocols = list(
			groupProtocol{Name: "sticky", Metadata: (&kmsg.ConsumerMemberMetadata{Version: v % 4, Topics: namesOf(orders)}).AppendTo(nil)},
			groupProtocol{Name: "range", Metadata: classicSubscription(missingTopic())})
		round := func() {
			m.startJoin(v)
			m.expectFollower(m.finishJoin())
		}
		round()
		owner.awaitTarget()
		round() // The first may have come before the new assignment.
		m.collect()
		equal(c, "assignment while the owner revokes", m.assigned, nil)
		equal(c, "Heartbeat error while the owner revokes", m.heartbeat(), none)

		owner.beat()
		equal(c, "Heartbeat error once partitions are free", m.heartbeat(), rebalanceInProgress)
		round()
		m.collect()
		equal(c, "assignment", m.assigned, orders.first(4).minus(owner.assigned))
		owner.g.expectDescription("Stable", firstEpoch+1, owner.shown(orders), m.shown())
	})
}

func TestClassicRequestsToAConsumerGroupAreChecked(t *testing.T) {
	c := begin(t)
	old, m := c.mixed(func(m *guest) { m.instance = new("old") })
	for name, test := range map[string]struct {
		spoil func(*classicMember)
		code  int16
	}{
		"nothing wrong":                {func(*classicMember) {}, none},
		"no instance id":               {func(x *classicMember) { x.instance = nil }, none},
		"an old generation":            {func(x *classicMember) { x.generation-- }, illegalGeneration},
		"a future generation":          {func(x *classicMember) { x.generation++ }, illegalGeneration},
		"an unknown member":            {func(x *classicMember) { x.id, x.instance = "stranger", nil }, unknownMemberID},
		"an unknown instance":          {func(x *classicMember) { x.instance = new("other") }, unknownMemberID},
		"another member's instance id": {func(x *classicMember) { x.id = "stranger" }, fencedInstanceID},
		"the id of a consumer":         {func(x *classicMember) { x.id, x.instance = m.id(), nil }, unknownMemberID},
	} {
		c.run(name, func(c *client) {
			x := *old.classicMember
			x.client = c
			test.spoil(&x)
			equal(c, "Heartbeat error", x.heartbeat(), test.code)
			equal(c, "SyncGroup error", call[*kmsg.SyncGroupResponse](c, newest(kmsg.SyncGroup), x.syncRequest()).ErrorCode, test.code)
		})
	}
	syncAs := func(protocolType, protocol string) *kmsg.SyncGroupResponse {
		req := old.syncRequest(old.gets([]byte("ignored")))
		req.ProtocolType, req.Protocol = &protocolType, &protocol
		return call[*kmsg.SyncGroupResponse](c, newest(kmsg.SyncGroup), req)
	}
	expect(c, syncAs("consumer", "range"), &kmsg.SyncGroupResponse{ProtocolType: new("consumer"), Protocol: new("range"), MemberAssignment: old.sync()})
	equal(c, "error for another protocol type", syncAs("connect", "range").ErrorCode, inconsistentGroupProtocol)
	equal(c, "error for another protocol", syncAs("consumer", "sticky").ErrorCode, inconsistentGroupProtocol)

	kept, lost := old.topic.partition(old.assigned[0].index).committedAt(1), old.topic.partition(m.assigned[0].index).committedAt(1)
	c.eachVersionFrom(kmsg.OffsetCommit, 1, func(c *client, v int16) {
		by := old.committer()
		equal(c, "error", c.tryCommit(v, by, kept), none)
		by.generation--
		equal(c, "error in the previous generation", c.tryCommit(v, by, kept), none)
		equal(c, "error for a partition lost since then", c.tryCommit(v, by, lost), illegalGeneration)
		by.generation += 2
		equal(c, "error in a future generation", c.tryCommit(v, by, kept), illegalGeneration)
	})
	query := offsetsOf(old.group)
	query.MemberID, query.MemberEpoch = &old.id, old.generation-1
	equal(c, "OffsetFetch error in the previous generation", c.fetchGroup(query).ErrorCode, illegalGeneration)
	m.g.expectDescription("Stable", m.epoch, old.shown(), m.shown(old.topic))
}

func TestAClassicMemberMustFitTheConsumerGroup(t *testing.T) {
	c := begin(t)
	old, m := c.mixed()
	for name, spoil := range map[string]func(*guest){
		"another protocol type":    func(x *guest) { x.protocolType = "connect" },
		"no protocol in common":    func(x *guest) { x.protocols[0].Name = "sticky" },
		"no protocol":              func(x *guest) { x.protocols = nil },
		"a malformed subscription": func(x *guest) { x.protocols[0].Metadata = []byte{0, 1, 0xff} },
	} {
		x := m.g.guest(old.topic)
		x.instance = new("misfit")
		spoil(x)
		equal(c, "error for "+name, x.tryJoin(newest(kmsg.JoinGroup)).ErrorCode, inconsistentGroupProtocol)
	}
	m.g.guest(old.topic).takeID()
	m.g.expectDescription("Stable", m.epoch, old.shown(), m.shown(old.topic))
}

func TestAnUpgradeEndsARebalance(t *testing.T) {
	c := begin(t)
	orders, g := c.newTopic(4), c.newConsumerGroup()
	old, waiting := g.guest(orders).found(), g.guest(orders)
	waiting.startJoin(newest(kmsg.JoinGroup))
	eventually(c, "Heartbeat error", rebalanceInProgress, old.heartbeat)
	m := g.consumer(orders).join()
	equal(c, "error of the JoinGroup that waited", receive[*kmsg.JoinGroupResponse](waiting.client).ErrorCode, rebalanceInProgress)

	m.awaitTarget()
	old.rejoin(nil)
	waiting.rejoin(nil)
	g.converge(orders.first(4).minus(old.assigned).minus(waiting.assigned))
	equal(c, "partitions with two owners", len(old.assigned)+len(waiting.assigned)+len(m.assigned)-4, 0)
	g.expectDescription("Stable", m.epoch, old.shown(), waiting.shown(), m.shown(orders))
}

func TestSomeGroupsCannotBeUpgraded(t *testing.T) {
	c := begin(t)
	orders := c.newTopic(4)
	plain := classicAssignment(orders, 0)
	for name, form := range map[string]func(*guest){
		"another protocol type":    func(m *guest) { m.protocolType = "connect"; m.lead(plain) },
		"a malformed subscription": func(m *guest) { m.protocols[0].Metadata = []byte{0, 1, 0xff}; m.lead(plain) },
		"a malformed assignment":   func(m *guest) { m.lead(plain[:len(plain)-6]) },
		"an assignor's own data":   func(m *guest) { m.lead((&kmsg.ConsumerMemberAssignment{UserData: []byte("state")}).AppendTo(nil)) },
	} {
		c.run(name, func(c *client) {
			g := c.newConsumerGroup()
			old, m := g.guest(orders), g.consumer(orders)
			form(old)
			m.expectRefusal(m.joining(), groupIDNotFound)
			g.expectAbsent()
			equal(c, "Heartbeat error", old.heartbeat(), none)
		})
	}
	c.run("by a request that is refused or does not join", func(c *client) {
		g := c.newConsumerGroup()
		old, m := g.guest(orders).found(), g.consumer(orders)
		m.expectRefusal(m.bare(old.generation), groupIDNotFound)
		m.expectRefusal(m.bare(leaveEpoch), groupIDNotFound)
		m.expectRefusal(m.matching("[").joining(), invalidRegularExpression)
		g.expectListed("classic", "Stable")
		equal(c, "Heartbeat error", old.heartbeat(), none)
	})
}

func TestAnEmptyGroupTakesEitherProtocol(t *testing.T) {
	c := begin(t)
	orders, g := c.newTopic(4), c.newConsumerGroup()
	p := orders.partition(0)
	c.commit(outsider(g.id), p.committedAt(9))
	for range 2 {
		m := g.consumer(orders).join()
		g.converge(orders.first(4))
		equal(c, "epoch", m.epoch, firstEpoch)
		m.leave(leaveEpoch)
		g.expectListed("consumer", "Empty")

		old := g.guest(orders)
		old.protocolType = "connect"
		equal(c, "generation", old.found().generation, 1)
		g.expectAbsent()
		old.leave()
		equal(c, "offset", c.committed(g.id, p), 9)
	}
}

func TestAStaticMemberChangesProtocolInPlace(t *testing.T) {
	c := begin(t)
	orders, g := c.newTopic(4), c.newConsumerGroup()
	old := g.guest(orders)
	old.instance = new("a")
	old.found()
	m := g.consumer(orders).static("a").join()
	equal(c, "assignment after the upgrade", m.assigned, orders.first(4))
	equal(c, "the replaced member's Heartbeat error", old.heartbeat(), fencedInstanceID)
	g.expectDescription("Stable", old.generation, m.shown(orders))

	back := g.guest(orders)
	back.instance = old.instance
	back.rejoin(nil)
	equal(c, "assignment after the downgrade", back.assigned, orders.first(4))
	equal(c, "generation", back.generation, old.generation)
	equal(c, "Heartbeat error", back.heartbeat(), none)
	g.expectListed("classic", "Stable")
	m.expectRefusal(m.bare(m.epoch), groupIDNotFound)
}

func aClassicMemberThatFallsBehindIsRemoved(c *client) {
	for name, fallBehind := range map[string]func(*guest){
		"it goes silent":   func(m *guest) { m.session = 50; m.join() },
		"it does not sync": func(m *guest) { m.rebalance = 50; m.join() },
	} {
		c.run(name, func(c *client) {
			old, m := c.mixed()
			fallBehind(old)
			m.g.converge(old.topic.first(4))
			equal(c, "Heartbeat error", old.heartbeat(), unknownMemberID)
		})
	}
}

func aTimeoutCanDowngradeAGroup(c *client) {
	old, m := c.mixed()
	m.shortenSession(func() { m.beat() })
	eventually(c, "Heartbeat error", rebalanceInProgress, old.heartbeat)
	m.g.expectListed("classic", "PreparingRebalance")
	equal(c, "leader", old.join().LeaderID, old.id)
}

func TestLeaveGroupRemovesMembersOfEitherProtocol(t *testing.T) {
	c := begin(t)
	old, m := c.mixed()
	g := m.g
	static := g.consumer(old.topic).static("a").join()
	req, want := &kmsg.LeaveGroupRequest{Group: g.id}, &kmsg.LeaveGroupResponse{}
	for _, answer := range []kmsg.LeaveGroupResponseMember{
		{MemberID: "stranger", ErrorCode: unknownMemberID},
		{InstanceID: new("other"), ErrorCode: unknownMemberID},
		{MemberID: m.id(), InstanceID: new("a"), ErrorCode: fencedInstanceID},
		{InstanceID: new("a")},
		{MemberID: old.id},
	} {
		req.Members = append(req.Members, kmsg.LeaveGroupRequestMember{MemberID: answer.MemberID, InstanceID: answer.InstanceID})
		want.Members = append(want.Members, answer)
	}
	epoch := g.described().Epoch
	expect(c, call[*kmsg.LeaveGroupResponse](c, newest(kmsg.LeaveGroup), req), want)
	static.expectRefusal(static.bare(static.epoch), unknownMemberID)
	g.forget(static)
	g.converge(old.topic.first(4))
	g.expectDescription("Stable", epoch+1, m.shown(old.topic))
}

// liveGroupsDoNotMigrate needs group.consumer.migration.policy=disabled.
func liveGroupsDoNotMigrate(c *client) {
	m, orders := c.soleConsumer(4)
	old := m.g.guest(orders)
	equal(c, "JoinGroup error", old.tryJoin(newest(kmsg.JoinGroup)).ErrorCode, inconsistentGroupProtocol)
	m.leave(leaveEpoch)
	old.startJoin(newest(kmsg.JoinGroup))
	c.awaitClassicGroup(m.g.id, classicPreparing, 1)
	m.expectRefusal(m.joining(), groupIDNotFound)
}
