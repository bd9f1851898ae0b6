package conformance

import (
	"math"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// accepted is the response to a heartbeat that changes nothing.
func (m *consumer) accepted() *beatResponse {
	return &beatResponse{MemberID: new(m.id()), MemberEpoch: m.epoch, HeartbeatIntervalMillis: defaultBeatMillis}
}

func TestAConsumerJoinsIsAssignedAndLeaves(t *testing.T) {
	begin(t).eachVersion(kmsg.ConsumerGroupHeartbeat, func(c *client, v int16) {
		orders, refunds, g := c.newTopic(3), c.newTopic(1), c.newConsumerGroup()
		m := g.consumer(orders, refunds)
		m.version = v
		m.join()
		g.converge(orders.first(3), refunds.first(1))
		equal(c, "member epoch", m.epoch, firstEpoch)
		expect(c, m.idle(), m.accepted())

		m.leave(leaveEpoch)
		g.expectState("Empty", firstEpoch+1)
		m.expectRefusal(m.bare(m.epoch), unknownMemberID)
		m.expectRefusal(m.bare(leaveEpoch), unknownMemberID)

		m.join()
		g.converge(orders.first(3), refunds.first(1))
		equal(c, "member epoch on return", m.epoch, firstEpoch+2)
	})
}

func TestOnlyVersion0OfTheHeartbeatMakesUpMemberIDs(t *testing.T) {
	c := begin(t)
	orders, g := c.newTopic(2), c.newConsumerGroup()
	a, b := g.consumer(orders), g.consumer(orders)
	for _, m := range list(a, b) {
		m.profile.MemberID = ""
		m.expectRefusal(m.joining(), invalidRequest)
		m.version = 0
		m.expectRefusal(m.bare(firstEpoch), invalidRequest)
		m.expectRefusal(m.bare(leaveEpoch), invalidRequest)
		m.join()
	}
	equal(c, "the ids are set and differ", a.id() != "" && b.id() != "" && a.id() != b.id(), true)
	g.converge(orders.first(2))
}

func TestTheAssignmentIsRepeatedOnlyForAFullHeartbeat(t *testing.T) {
	begin(t).eachVersion(kmsg.ConsumerGroupHeartbeat, func(c *client, v int16) {
		m, orders := c.soleConsumer(2)
		m.version = v
		equal(c, "assignment", c.assignedBy(m.try(m.full(m.epoch, m.assigned))), orders.first(2))
		equal(c, "assignment of a member that owns nothing", c.assignedBy(m.try(m.full(m.epoch, nil))), orders.first(2))
		for _, omit := range []func(*beatRequest){
			func(r *beatRequest) { r.RebalanceTimeoutMillis = -1 },
			func(r *beatRequest) { r.SubscribedTopicNames = nil },
			func(r *beatRequest) { r.Topics = nil },
		} {
			req := m.full(m.epoch, m.assigned)
			omit(req)
			expect(c, m.try(req), m.accepted())
		}
		m.g.expectState("Stable", firstEpoch)
	})
}

func TestMalformedHeartbeatsAreRefusedAndCreateNoGroup(t *testing.T) {
	begin(t).eachVersion(kmsg.ConsumerGroupHeartbeat, func(c *client, v int16) {
		orders, g := c.newTopic(1), c.newConsumerGroup()
		for name, test := range map[string]struct {
			spoil func(*beatRequest)
			code  int16
		}{
			"an empty group id":                 {func(r *beatRequest) { r.Group = "" }, invalidRequest},
			"a blank group id":                  {func(r *beatRequest) { r.Group = " \t" }, invalidRequest},
			"a blank member id":                 {func(r *beatRequest) { r.MemberID, r.MemberEpoch = " ", 1 }, invalidRequest},
			"an empty instance id":              {func(r *beatRequest) { r.InstanceID = new("") }, invalidRequest},
			"a blank instance id":               {func(r *beatRequest) { r.InstanceID = new(" ") }, invalidRequest},
			"an empty rack":                     {func(r *beatRequest) { r.RackID = new("") }, invalidRequest},
			"no rebalance time-out":             {func(r *beatRequest) { r.RebalanceTimeoutMillis = -1 }, invalidRequest},
			"no subscription":                   {func(r *beatRequest) { r.SubscribedTopicNames = nil }, invalidRequest},
			"null partitions":                   {func(r *beatRequest) { r.Topics = nil }, invalidRequest},
			"partitions owned before joining":   {func(r *beatRequest) { r.Topics = orders.first(1).reported() }, invalidRequest},
			"a pause without an instance id":    {func(r *beatRequest) { r.MemberEpoch = pauseEpoch }, invalidRequest},
			"an epoch below -2":                 {func(r *beatRequest) { r.MemberEpoch = -3 }, invalidRequest},
			"an unknown assignor":               {func(r *beatRequest) { r.ServerAssignor = new("roundrobin") }, unsupportedAssignor},
			"an assignor in capitals":           {func(r *beatRequest) { r.ServerAssignor = new("RANGE") }, unsupportedAssignor},
			"an empty assignor":                 {func(r *beatRequest) { r.ServerAssignor = new("") }, unsupportedAssignor},
			"an unknown assignor while leaving": {func(r *beatRequest) { r.ServerAssignor, r.MemberEpoch = new("x"), leaveEpoch }, unsupportedAssignor},
			"two faults":                        {func(r *beatRequest) { r.ServerAssignor, r.Topics = new("x"), nil }, invalidRequest},
			"an epoch in an unknown group":      {func(r *beatRequest) { r.MemberEpoch = firstEpoch }, groupIDNotFound},
			"leaving an unknown group":          {func(r *beatRequest) { r.MemberEpoch = leaveEpoch }, groupIDNotFound},
			"pausing in an unknown group":       {func(r *beatRequest) { r.MemberEpoch, r.InstanceID = pauseEpoch, new("i") }, groupIDNotFound},
		} {
			c.run(name, func(c *client) {
				req := g.consumer(orders).joining()
				test.spoil(req)
				resp := call[*beatResponse](c, v, req)
				c.explained(resp.ErrorMessage)
				expect(c, resp, &beatResponse{ErrorCode: test.code})
			})
		}
		g.expectAbsent()
	})
}

func TestAHeartbeatWithAnotherEpochIsFencedAndChangesNothing(t *testing.T) {
	begin(t).eachVersion(kmsg.ConsumerGroupHeartbeat, func(c *client, v int16) {
		m, orders := c.soleConsumer(2)
		m.version = v
		for range 2 {
			m.g.consumer(missingTopic()).join()
			m.g.converge(orders.first(2))
		}
		require(c, "member epoch", m.epoch, firstEpoch+2)
		for _, epoch := range list(firstEpoch, m.epoch+1, math.MaxInt32) {
			req := m.full(epoch, m.assigned)
			req.SubscribedTopicNames = namesOf()
			m.expectRefusal(req, fencedMemberEpoch)
		}
		stranger := m.g.consumer(orders)
		stranger.expectRefusal(stranger.full(m.epoch, nil), unknownMemberID)
		expect(c, m.beat(), m.accepted())
		m.g.expectState("Stable", firstEpoch+2)
	})
}

func TestAMemberThatMissedAResponseMayRepeatItsPreviousEpoch(t *testing.T) {
	begin(t).eachVersion(kmsg.ConsumerGroupHeartbeat, func(c *client, v int16) {
		m, orders := c.soleConsumer(4)
		m.version = v
		moving := m.challenge(m.g.consumer(orders))
		previous, kept := m.epoch, m.assigned
		equal(c, "epoch in the lost response", m.try(m.owning(previous, kept)).MemberEpoch, previous+1)

		m.expectRefusal(m.owning(previous, kept.plus(moving[:1])), fencedMemberEpoch)
		m.expectRefusal(m.bare(previous), fencedMemberEpoch)
		m.epoch++
		expect(c, m.try(m.owning(previous, kept[:1])), m.accepted())
		equal(c, "assignment", c.assignedBy(m.send(m.full(previous, kept))), kept)
		equal(c, "member epoch", m.epoch, previous+1)
		m.g.converge(orders.first(4))
	})
}

func TestAFencedMemberRejoinsWithoutARebalance(t *testing.T) {
	c := begin(t)
	m, orders := c.soleConsumer(2)
	m.expectRefusal(m.bare(m.epoch+1), fencedMemberEpoch)
	m.join()
	equal(c, "epoch", m.epoch, firstEpoch)
	equal(c, "assignment", m.assigned, orders.first(2))
	m.g.expectState("Stable", firstEpoch)
}

func TestAMemberMaySubscribeToNothing(t *testing.T) {
	c := begin(t)
	for name, topics := range map[string][]string{"no names": {}, "unknown and illegal names": append(illegalNames(), freshName())} {
		c.run(name, func(c *client) {
			m := c.newConsumerGroup().consumer()
			m.profile.SubscribedTopicNames = topics
			m.join().g.converge()
			equal(c, "the epoch is positive", m.epoch > 0, true)
			equal(c, "assignment", c.assignedBy(m.try(m.full(m.epoch, nil))), nil)
		})
	}
}

func TestOnlySomeChangesToAMemberStartARebalance(t *testing.T) {
	c := begin(t)
	m, orders := c.soleConsumer(2)
	epoch := m.epoch
	for _, step := range []struct {
		what   string
		change func(*beatRequest)
		raises int32
	}{
		{"a rack", func(r *beatRequest) { r.RackID = new("attic") }, 0},
		{"a time-out", func(r *beatRequest) { r.RebalanceTimeoutMillis = 200_000 }, 0},
		{"a repeated topic", func(r *beatRequest) { r.SubscribedTopicNames = namesOf(orders, orders) }, 0},
		{"partitions that were never assigned", func(r *beatRequest) { r.Topics = orders.first(9).plus(missingTopic().first(1)).reported() }, 0},
		{"naming the default assignor", func(r *beatRequest) { r.ServerAssignor = new("uniform") }, 0},
		{"another assignor", func(r *beatRequest) { r.ServerAssignor = new("range") }, 1},
		{"a topic that does not exist", func(r *beatRequest) { r.SubscribedTopicNames = namesOf(orders, missingTopic()) }, 1},
	} {
		req := m.bare(m.epoch)
		step.change(req)
		m.send(req)
		m.g.converge(orders.first(2))
		epoch += step.raises
		require(c, "epoch after "+step.what, m.epoch, epoch)
	}
	m.g.consumer().join()
	m.g.expectState("Stable", epoch) // Nor does a new member with no topics start one.
}
