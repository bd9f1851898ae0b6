package conformance

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

type (
	consumerGroupView = kmsg.ConsumerGroupDescribeResponseGroup
	consumerView      = kmsg.ConsumerGroupDescribeResponseGroupMember
)

// groupOperations is the bits of read, delete, describe, describe configs and alter configs.
const groupOperations = 1<<3 | 1<<6 | 1<<8 | 1<<10 | 1<<11

// The protocol that a member of a consumer group speaks.
const (
	speaksClassic  = 0
	speaksConsumer = 1
)

// consumerGroupDescribe sorts the names and numbers in the response, whose order is not promised.
func (c *client) consumerGroupDescribe(v int16, req *kmsg.ConsumerGroupDescribeRequest) *kmsg.ConsumerGroupDescribeResponse {
	c.Helper()
	resp := call[*kmsg.ConsumerGroupDescribeResponse](c, v, req)
	for _, g := range resp.Groups {
		for _, m := range g.Members {
			slices.Sort(m.SubscribedTopics)
			for _, t := range slices.Concat(m.Assignment.TopicPartitions, m.TargetAssignment.TopicPartitions) {
				slices.Sort(t.Partitions)
			}
		}
	}
	return resp
}

func describing(ids ...string) *kmsg.ConsumerGroupDescribeRequest {
	return &kmsg.ConsumerGroupDescribeRequest{Groups: ids}
}

func descriptions(groups ...consumerGroupView) *kmsg.ConsumerGroupDescribeResponse {
	return &kmsg.ConsumerGroupDescribeResponse{Groups: groups}
}

func undescribed(id string, code int16) consumerGroupView {
	return consumerGroupView{Group: id, ErrorCode: code, AuthorizedOperations: notAsked}
}

func (g *consumerGroup) lookUp() *kmsg.ConsumerGroupDescribeResponse {
	g.c.Helper()
	return g.c.consumerGroupDescribe(newest(kmsg.ConsumerGroupDescribe), describing(g.id))
}

func (g *consumerGroup) described() consumerGroupView {
	g.c.Helper()
	d := only(g.c, g.lookUp().Groups)
	require(g.c, "ConsumerGroupDescribe error", d.ErrorCode, none)
	return d
}

// view is the description of a group whose assignment is up to date.
func (g *consumerGroup) view(state string, epoch int32, members ...consumerView) consumerGroupView {
	return consumerGroupView{
		Group: g.id, State: state, Epoch: epoch, AssignmentEpoch: epoch, AssignorName: "uniform", Members: members, AuthorizedOperations: notAsked,
	}
}

func (g *consumerGroup) expectDescription(state string, epoch int32, members ...consumerView) {
	g.c.Helper()
	expectAnyOrder(g.c, g.lookUp(), descriptions(g.view(state, epoch, members...)))
}

func (g *consumerGroup) expectState(state string, epoch int32) {
	g.c.Helper()
	d := g.described()
	equal(g.c, "state", d.State, state)
	equal(g.c, "group and assignment epochs", list(d.Epoch, d.AssignmentEpoch), list(epoch, epoch))
}

// expectAbsent checks that there is no such group, or that it is a classic one.
func (g *consumerGroup) expectAbsent() {
	g.c.Helper()
	expect(g.c, g.lookUp(), descriptions(undescribed(g.id, groupIDNotFound)))
}

// named is the holding as a description shows it, given its topics.
func (h holding) named(topics ...topic) kmsg.Assignment {
	var a kmsg.Assignment
	for _, t := range topics {
		if indexes := h.of(t); indexes != nil {
			a.TopicPartitions = append(a.TopicPartitions, kmsg.AssignmentTopicPartition{TopicID: t.id, Topic: t.name, Partitions: indexes})
		}
	}
	return a
}

// shown is the description of a member that has reached its target.
func (m *consumer) shown(topics ...topic) consumerView {
	regex := m.profile.SubscribedTopicRegex
	if regex == nil {
		regex = new("")
	}
	return consumerView{
		MemberID: m.id(), InstanceID: m.profile.InstanceID, RackID: m.profile.RackID, MemberEpoch: m.epoch, MemberType: speaksConsumer,
		ClientID: "conformance", ClientHost: "/127.0.0.1", SubscribedTopics: m.profile.SubscribedTopicNames, SubscribedTopicRegex: regex,
		Assignment: m.assigned.named(topics...), TargetAssignment: m.assigned.named(topics...),
	}
}

func TestConsumerGroupDescribeShowsEveryField(t *testing.T) {
	c := begin(t)
	orders, refunds, g := c.newTopic(3), c.newTopic(2), c.newConsumerGroup()
	plain, elaborate := g.consumer(orders, refunds, missingTopic()), g.consumer(orders).static("till-1").preferring("range").matching(refunds.name)
	elaborate.profile.RackID = new("attic")
	plain.join()
	elaborate.join()
	eventually(c, "the expression is resolved", 1, func() int {
		g.converge(orders.first(3), refunds.first(2))
		return len(elaborate.assigned.of(refunds))
	})

	c.eachVersion(kmsg.ConsumerGroupDescribe, func(c *client, v int16) {
		req, want := describing(g.id), g.view("Stable", plain.epoch, plain.shown(orders, refunds), elaborate.shown(orders, refunds))
		want.AssignorName = "range"
		expectAnyOrder(c, c.consumerGroupDescribe(v, req), descriptions(want))
		req.IncludeAuthorizedOperations, want.AuthorizedOperations = true, groupOperations
		expectAnyOrder(c, c.consumerGroupDescribe(v, req), descriptions(want))
	})
}

func TestConsumerGroupDescribeAnswersForEachID(t *testing.T) {
	c := begin(t)
	m, orders := c.soleConsumer(1)
	m.leave(leaveEpoch)
	empty, unknown, classic := m.g.view("Empty", firstEpoch+1), c.newGroup(), c.newConsumerGroup()
	c.commit(outsider(classic.id), orders.partition(0).committedAt(1))
	c.awaitCoordinator(" ")
	empty.AuthorizedOperations = groupOperations

	c.eachVersion(kmsg.ConsumerGroupDescribe, func(c *client, v int16) {
		expect(c, c.consumerGroupDescribe(v, describing()), descriptions())
		req := describing(unknown, empty.Group, "", classic.id, empty.Group, " ")
		req.IncludeAuthorizedOperations = true
		expectAnyOrder(c, c.consumerGroupDescribe(v, req), descriptions(empty, empty,
			undescribed(unknown, groupIDNotFound), undescribed("", invalidGroupID), undescribed(classic.id, groupIDNotFound), undescribed(" ", groupIDNotFound)))
		c.explained(only(c, c.consumerGroupDescribe(v, describing(unknown)).Groups).ErrorMessage)
	})
}

func TestConsumerGroupDescribeShowsARebalanceUnderWay(t *testing.T) {
	c := begin(t)
	owner, orders := c.soleConsumer(4)
	newcomer := owner.g.consumer(orders)
	moving := owner.challenge(newcomer)
	giver, taker := owner.shown(orders), newcomer.shown(orders)
	giver.Assignment, taker.TargetAssignment = orders.first(4).named(orders), moving.named(orders)
	owner.g.expectDescription("Reconciling", firstEpoch+1, giver, taker)
	owner.beat()
	owner.g.expectDescription("Reconciling", firstEpoch+1, owner.shown(orders), taker)
}

func TestConsumerGroupDescribeLeavesOutDeletedTopics(t *testing.T) {
	c := begin(t)
	m, orders := c.soleConsumer(1)
	c.remove(orders)
	shown := only(c, m.g.described().Members)
	equal(c, "assignments", slices.Concat(shown.Assignment.TopicPartitions, shown.TargetAssignment.TopicPartitions), nil)
	equal(c, "subscription", shown.SubscribedTopics, namesOf(orders))
}
