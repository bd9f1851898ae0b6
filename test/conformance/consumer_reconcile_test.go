package conformance

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestAPartitionIsRevokedBeforeItIsAssignedAgain(t *testing.T) {
	begin(t).eachVersion(kmsg.ConsumerGroupHeartbeat, func(c *client, v int16) {
		owner, orders := c.soleConsumer(4)
		g, newcomer := owner.g, owner.g.consumer(orders)
		owner.version, newcomer.version = v, v
		moving := owner.challenge(newcomer)
		kept := owner.assigned
		equal(c, "epochs", list(owner.epoch, newcomer.epoch), []int32{firstEpoch, firstEpoch + 1})

		for _, unfinished := range list(owner.bare(firstEpoch), owner.owning(firstEpoch, orders.first(4)), owner.owning(firstEpoch, kept.plus(moving[:1]))) {
			expect(c, owner.try(unfinished), owner.accepted())
			expect(c, newcomer.beat(), newcomer.accepted())
			g.expectState("Reconciling", firstEpoch+1)
		}
		equal(c, "assignment in a full heartbeat", c.assignedBy(owner.try(owner.full(firstEpoch, orders.first(4)))), kept)

		equal(c, "the acknowledgement repeats the assignment", owner.beat().Assignment != nil, false)
		equal(c, "the owner's epoch", owner.epoch, firstEpoch+1)
		g.expectState("Reconciling", firstEpoch+1)
		equal(c, "the newcomer's assignment", c.assignedBy(newcomer.idle()), moving)
		g.expectState("Stable", firstEpoch+1)
	})
}

func TestAMemberThatAlreadyLetGoSkipsRevocation(t *testing.T) {
	c := begin(t)
	owner, orders := c.soleConsumer(4)
	newcomer := owner.g.consumer(orders).join()
	newcomer.awaitTarget()
	owner.send(owner.owning(firstEpoch, nil))
	equal(c, "the owner's epoch", owner.epoch, firstEpoch+1)
	equal(c, "the newcomer's assignment", c.assignedBy(newcomer.idle()), orders.first(4).minus(owner.assigned))
}

func TestLeavingOrRejoiningEndsARevocation(t *testing.T) {
	c := begin(t)
	for name, end := range map[string]func(*consumer){
		"leaving":   func(m *consumer) { m.leave(leaveEpoch) },
		"rejoining": func(m *consumer) { m.join() },
	} {
		c.run(name, func(c *client) {
			owner, orders := c.soleConsumer(4)
			newcomer := owner.g.consumer(orders)
			moving := owner.challenge(newcomer)
			end(owner)
			newcomer.awaitTarget()
			equal(c, "what the newcomer still lacks", moving.minus(newcomer.assigned), nil)
			owner.g.converge(orders.first(4))
		})
	}
}

func TestARevocationIsFinishedEvenIfItsReasonHasGone(t *testing.T) {
	c := begin(t)
	owner, orders := c.soleConsumer(4)
	newcomer := owner.g.consumer(orders)
	moving := owner.challenge(newcomer)
	newcomer.leave(leaveEpoch)
	owner.awaitTarget()
	equal(c, "epoch", owner.epoch, firstEpoch)
	equal(c, "assignment", owner.assigned, orders.first(4).minus(moving))

	equal(c, "assignment once acknowledged", c.assignedBy(owner.beat()), orders.first(4))
	owner.g.expectState("Stable", firstEpoch+2)
}

func TestFreePartitionsAreAssignedWhileOthersAreAwaited(t *testing.T) {
	c := begin(t)
	owner, orders := c.soleConsumer(4)
	refunds := c.newTopic(1)
	newcomer := owner.g.consumer(orders, refunds).join()
	newcomer.awaitTarget()
	equal(c, "assignment", newcomer.assigned, refunds.first(1))
	owner.g.converge(orders.first(4), refunds.first(1))
	equal(c, "the newcomer gets some of the awaited topic", len(newcomer.assigned.of(orders)) > 0, true)
}

func TestAMemberGivesUpItsOldTopicsBeforeItGetsNewOnes(t *testing.T) {
	c := begin(t)
	m, orders := c.soleConsumer(2)
	refunds := c.newTopic(3)
	m.subscribe(refunds)
	equal(c, "assignment at once", m.assigned, nil)
	m.awaitTarget()
	equal(c, "assignment before the acknowledgement", m.assigned, nil)
	equal(c, "epoch", m.epoch, firstEpoch)
	equal(c, "assignment after it", c.assignedBy(m.beat()), refunds.first(3))

	m.subscribe(orders, refunds)
	m.g.converge(orders.first(2), refunds.first(3))
	m.subscribe()
	m.g.converge()
	equal(c, "epoch", m.epoch, firstEpoch+3)
}

func TestAssignmentsFollowTheirTopic(t *testing.T) {
	c := begin(t)
	name, g := freshName(), c.newConsumerGroup()
	a, b := g.consumer(topic{name: name}).join(), g.consumer(topic{name: name}).join()
	g.converge()
	equal(c, "subscribing creates the topic", c.exists(name), false)

	created := c.newTopicNamed(name, 2)
	g.converge(created.first(2))
	c.grow(created, 6)
	g.converge(created.first(6))
	equal(c, "shares", list(len(a.assigned), len(b.assigned)), list(3, 3))
	c.remove(created)
	g.converge()

	again := c.newTopicNamed(name, 2)
	g.converge(again.first(2))
	c.remove(again)
	g.converge(c.newTopicNamed(name, 2).first(2)) // Only the id differs, and no heartbeat saw the gap.
}

func (c *client) grow(t topic, partitions int32) {
	c.Helper()
	req := &kmsg.CreatePartitionsRequest{TimeoutMillis: int32(patience.Milliseconds()), Topics: list(kmsg.CreatePartitionsRequestTopic{Topic: t.name, Count: partitions})}
	resp := call[*kmsg.CreatePartitionsResponse](c, newest(kmsg.CreatePartitions), req)
	require(c, "CreatePartitions error", only(c, resp.Topics).ErrorCode, none)
}

func TestAMemberThatDoesNotRevokeInTimeIsRemoved(t *testing.T) {
	c := begin(t)
	orders, g := c.newTopic(4), c.newConsumerGroup()
	slow := g.consumer(orders)
	slow.profile.RebalanceTimeoutMillis = 50
	slow.join()
	g.converge(orders.first(4))

	g.consumer(orders).join().awaitTarget()
	eventually(c, "the error of a member that still sends heartbeats", unknownMemberID, func() int16 {
		return slow.try(slow.owning(firstEpoch, orders.first(4))).ErrorCode
	})
	g.forget(slow)
	g.converge(orders.first(4))
	g.expectState("Stable", firstEpoch+2)
}
