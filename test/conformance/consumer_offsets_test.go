package conformance

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// memberEpochsFrom is the version of OffsetCommit and of OffsetFetch that knows the consumer protocol.
const memberEpochsFrom = 9

func (m *consumer) committerIn(epoch int32) committer {
	return committer{m.g.id, m.id(), m.profile.InstanceID, epoch}
}

func TestAConsumerCommitsWithItsEpoch(t *testing.T) {
	c := begin(t)
	m, orders := c.soleConsumer(1)
	p, unassigned, stranger := orders.partition(0), c.newPartition(), m.g.consumer()
	c.eachVersionFrom(kmsg.OffsetCommit, 1, func(c *client, v int16) {
		before, o := c.committed(m.g.id, p), p.committedAt(int64(v))
		equal(c, "error for a stranger", c.tryCommit(v, stranger.committerIn(m.epoch), o), unknownMemberID)
		equal(c, "error for an outsider", c.tryCommit(v, outsider(m.g.id), o), unknownMemberID)
		if v < memberEpochsFrom {
			equal(c, "error", c.tryCommit(v, m.committerIn(m.epoch), o), unsupportedVersion)
			return
		}
		for _, epoch := range list(-1, 0, m.epoch-1, m.epoch+1) {
			equal(c, "error for another epoch", c.tryCommit(v, m.committerIn(epoch), o), staleMemberEpoch)
		}
		equal(c, "offset after refusals", c.committed(m.g.id, p), before)
		for _, o := range list(o, unassigned.committedAt(o.offset)) {
			equal(c, "error", c.tryCommit(v, m.committerIn(m.epoch), o), none)
			equal(c, "offset", c.committed(m.g.id, o.partition), o.offset)
		}
	})

	m.leave(leaveEpoch)
	equal(c, "error after leaving", c.tryCommit(memberEpochsFrom, m.committerIn(m.epoch), p.committedAt(50)), unknownMemberID)
	c.commit(outsider(m.g.id), p.committedAt(60))
	equal(c, "the outsider's offset", c.committed(m.g.id, p), 60)
	m.g.expectState("Empty", firstEpoch+1)
}

func TestAnOlderEpochCommitsOnlyPartitionsHeldSinceThen(t *testing.T) {
	begin(t).eachVersionFrom(kmsg.OffsetCommit, memberEpochsFrom, func(c *client, v int16) {
		m, orders := c.soleConsumer(4)
		old, refunds := m.committerIn(m.epoch), c.newTopic(1)
		m.subscribe(orders, refunds)
		m.g.converge(orders.first(4), refunds.first(1))
		held, gained := orders.partition(0), refunds.partition(0)
		equal(c, "error for a partition held throughout", c.tryCommit(v, old, held.committedAt(1)), none)
		equal(c, "error for a partition gained since", c.tryCommit(v, old, gained.committedAt(1)), staleMemberEpoch)

		for _, t := range call[*kmsg.OffsetCommitResponse](c, v, old.request(held.committedAt(2), gained.committedAt(2))).Topics {
			equal(c, "error when both are in one request", only(c, t.Partitions).ErrorCode, staleMemberEpoch)
		}
		equal(c, "offsets", list(c.committed(m.g.id, held), c.committed(m.g.id, gained)), []int64{1, -1})

		m.subscribe(refunds)
		equal(c, "error for a partition being revoked", c.tryCommit(v, old, held.committedAt(3)), none)
		m.g.converge(refunds.first(1))
		equal(c, "error for a partition given up", c.tryCommit(v, old, held.committedAt(4)), staleMemberEpoch)
	})
}

func TestAStaticConsumersHeirCommitsInItsPlace(t *testing.T) {
	c := begin(t)
	a, _, orders := c.staticPair()
	o := orders.partition(a.assigned[0].index).committedAt(1)
	a.leave(pauseEpoch)
	equal(c, "error while paused", c.tryCommit(memberEpochsFrom, a.committerIn(a.epoch), o), staleMemberEpoch)
	heir := a.g.consumer(orders).static("a").join()
	equal(c, "error once replaced", c.tryCommit(memberEpochsFrom, a.committerIn(a.epoch), o), unknownMemberID)
	for _, epoch := range list(heir.epoch, joinEpoch) {
		equal(c, "the heir's error", c.tryCommit(memberEpochsFrom, heir.committerIn(epoch), o), none)
	}
}

func TestOffsetFetchChecksAConsumerThatNamesItself(t *testing.T) {
	c := begin(t)
	m, orders := c.soleConsumer(1)
	m.g.consumer(missingTopic()).join()
	m.g.converge(orders.first(1))
	c.commit(m.committerIn(m.epoch), orders.partition(0).committedAt(7))
	c.eachVersionFrom(kmsg.OffsetFetch, memberEpochsFrom, func(c *client, v int16) {
		for _, test := range []struct {
			member *string
			epoch  int32
			code   int16
		}{
			{new(m.id()), m.epoch, none},
			{nil, -1, none},
			{new(m.id()), m.epoch - 1, staleMemberEpoch},
			{new(m.id()), m.epoch + 1, staleMemberEpoch},
			{new(m.id()), -1, staleMemberEpoch},
			{new("stranger"), m.epoch, unknownMemberID},
			{new(""), -1, unknownMemberID},
		} {
			want := kmsg.OffsetFetchResponseGroup{Group: m.g.id, ErrorCode: test.code}
			if test.code == none {
				want.Topics = list(kmsg.OffsetFetchResponseGroupTopic{
					Topic: orders.name, TopicID: orders.id, Partitions: list(kmsg.OffsetFetchResponseGroupTopicPartition{Offset: 7, LeaderEpoch: -1, Metadata: new("")}),
				})
			}
			for _, query := range list(offsetsOf(m.g.id), offsetsOf(m.g.id, orders.partition(0))) {
				query.MemberID, query.MemberEpoch = test.member, test.epoch
				expect(c, call[*kmsg.OffsetFetchResponse](c, v, &kmsg.OffsetFetchRequest{Groups: list(query)}), &kmsg.OffsetFetchResponse{Groups: list(want)})
			}
		}
	})
}

func TestOffsetDeleteSparesWhatAConsumerGroupSubscribesTo(t *testing.T) {
	c := begin(t)
	named, matched, other, g := c.newPartition(), c.newPartition(), c.newPartition(), c.newConsumerGroup()
	m := g.consumer(named.topic).matching(matched.name).join()
	g.converge(named.first(1), matched.first(1))
	c.commit(m.committerIn(m.epoch), named.committedAt(1), matched.committedAt(2), other.committedAt(3))
	expectDrops := func(codes []int16, left []int64) {
		c.Helper()
		c.expectOffsetDeletion(g.id, none, map[partition]int16{named: codes[0], matched: codes[1], other: codes[2]})
		equal(c, "offsets", list(c.committed(g.id, named), c.committed(g.id, matched), c.committed(g.id, other)), left)
	}
	expectDrops([]int16{groupSubscribedToTopic, groupSubscribedToTopic, none}, []int64{1, 2, -1})
	m.switchTo("")
	expectDrops([]int16{groupSubscribedToTopic, none, none}, []int64{1, -1, -1})
	m.leave(leaveEpoch)
	expectDrops([]int16{none, none, none}, []int64{-1, -1, -1})
}

// listing returns what ListGroups says of this group alone.
func (g *consumerGroup) listing(v int16, states, types []string) *kmsg.ListGroupsResponse {
	g.c.Helper()
	var resp *kmsg.ListGroupsResponse
	eventually(g.c, "ListGroups error", none, func() int16 { // Other partitions of the offsets topic may still be loading.
		resp = call[*kmsg.ListGroupsResponse](g.c, v, &kmsg.ListGroupsRequest{StatesFilter: states, TypesFilter: types})
		return resp.ErrorCode
	})
	resp.Groups = slices.DeleteFunc(resp.Groups, func(l kmsg.ListGroupsResponseGroup) bool { return l.Group != g.id })
	return resp
}

func (g *consumerGroup) listedAs(kind, state string) *kmsg.ListGroupsResponse {
	return &kmsg.ListGroupsResponse{Groups: list(kmsg.ListGroupsResponseGroup{Group: g.id, ProtocolType: "consumer", GroupState: state, GroupType: kind})}
}

func (g *consumerGroup) expectListed(kind, state string) {
	g.c.Helper()
	expect(g.c, g.listing(newest(kmsg.ListGroups), nil, nil), g.listedAs(kind, state))
}

func TestListGroupsShowsAndFiltersConsumerGroups(t *testing.T) {
	c := begin(t)
	m, orders := c.soleConsumer(4)
	g, newcomer, v := m.g, m.g.consumer(orders), newest(kmsg.ListGroups)
	for v := range v + 1 {
		expect(c, g.listing(v, nil, nil), g.listedAs("consumer", "Stable"))
	}
	m.challenge(newcomer)
	expect(c, g.listing(v, list("empty", "RECONCILING"), list("Consumer")), g.listedAs("consumer", "Reconciling"))
	expect(c, g.listing(v, list("Stable", "PreparingRebalance", "CompletingRebalance"), nil), &kmsg.ListGroupsResponse{})
	expect(c, g.listing(v, nil, list("classic", "share")), &kmsg.ListGroupsResponse{})
	m.leave(leaveEpoch)
	newcomer.leave(leaveEpoch)
	g.expectListed("consumer", "Empty")
}

func TestDescribeGroupsDoesNotKnowConsumerGroups(t *testing.T) {
	const notFoundFrom = 6
	c := begin(t)
	m, _ := c.soleConsumer(1)
	c.eachVersion(kmsg.DescribeGroups, func(c *client, v int16) {
		want := kmsg.DescribeGroupsResponseGroup{Group: m.g.id, State: "Dead", AuthorizedOperations: notAsked}
		if v >= notFoundFrom {
			want.ErrorCode = groupIDNotFound
		}
		expect(c, call[*kmsg.DescribeGroupsResponse](c, v, &kmsg.DescribeGroupsRequest{Groups: list(m.g.id)}), &kmsg.DescribeGroupsResponse{Groups: list(want)})
	})
}

// expectDeletion sends DeleteGroups, which must answer with the code.
func (g *consumerGroup) expectDeletion(code int16) {
	g.c.Helper()
	g.c.expectGroupDeletion(newest(kmsg.DeleteGroups), map[string]int16{g.id: code})
}

func TestAConsumerGroupIsDeletedOnlyOnceItIsEmpty(t *testing.T) {
	c := begin(t)
	p, g := c.newPartition(), c.newConsumerGroup()
	m := g.consumer(p.topic).static("a").join()
	g.converge(p.first(1))
	c.commit(m.committerIn(m.epoch), p.committedAt(5))
	g.expectDeletion(nonEmptyGroup)
	m.leave(pauseEpoch)
	g.expectDeletion(nonEmptyGroup)
	m.leave(leaveEpoch)
	g.expectDeletion(none)

	g.expectDeletion(groupIDNotFound)
	g.expectAbsent()
	expect(c, g.listing(newest(kmsg.ListGroups), nil, nil), &kmsg.ListGroupsResponse{})
	equal(c, "offset", c.committed(g.id, p), -1)
	equal(c, "settings", c.overrides(groupResource(g.id)), settings{"consumer.assignment.interval.ms": "0"})
	m.expectRefusal(m.bare(m.epoch), groupIDNotFound)
	m.join().g.converge(p.first(1))
	equal(c, "epoch in the new group", m.epoch, firstEpoch)
}
