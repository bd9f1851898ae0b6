package conformance

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// staticPair is a stable group of the instances "a" and "b", with two partitions each.
func (c *client) staticPair() (a, b *consumer, t topic) {
	c.Helper()
	t, g := c.newTopic(4), c.newConsumerGroup()
	a, b = g.consumer(t).static("a").join(), g.consumer(t).static("b").join()
	g.converge(t.first(4))
	return a, b, t
}

func TestAStaticConsumerComesBackToItsPartitionsWithoutARebalance(t *testing.T) {
	begin(t).eachVersion(kmsg.ConsumerGroupHeartbeat, func(c *client, v int16) {
		a, b, orders := c.staticPair()
		g, epoch := a.g, a.epoch
		a.version = v
		a.leave(pauseEpoch)
		a.leave(pauseEpoch)
		a.expectRefusal(a.bare(epoch), fencedMemberEpoch)
		expect(c, b.beat(), b.accepted())
		a.epoch = pauseEpoch
		g.expectDescription("Reconciling", epoch, a.shown(orders), b.shown(orders))

		heir := g.consumer(orders).static("a")
		if heir.version = v; v == 0 {
			heir.profile.MemberID = ""
		}
		heir.join()
		equal(c, "assignment", heir.assigned, a.assigned)
		expect(c, b.beat(), b.accepted())
		g.expectDescription("Stable", epoch, heir.shown(orders), b.shown(orders))

		for _, epoch := range list(epoch, leaveEpoch, pauseEpoch) {
			a.expectRefusal(a.bare(epoch), fencedInstanceID)
		}
		a.profile.InstanceID = nil
		a.expectRefusal(a.bare(epoch), unknownMemberID)
	})
}

func TestAStaticConsumerMayComeBackUnderItsOldID(t *testing.T) {
	c := begin(t)
	a, b, orders := c.staticPair()
	epoch, before := a.epoch, a.assigned
	a.leave(pauseEpoch)
	equal(c, "assignment", a.join().assigned, before)
	a.g.expectDescription("Stable", epoch, a.shown(orders), b.shown(orders))
}

func TestAnInstanceIDBelongsToOneConsumer(t *testing.T) {
	begin(t).eachVersion(kmsg.ConsumerGroupHeartbeat, func(c *client, v int16) {
		a, b, orders := c.staticPair()
		rival, unknown := a.g.consumer(orders).static("a"), a.g.consumer(orders).static("c")
		rival.version, unknown.version = v, v
		unknown.profile.MemberID = a.id()
		rival.expectRefusal(rival.joining(), unreleasedInstanceID)
		a.expectRefusal(a.joining(), unreleasedInstanceID)
		for _, epoch := range list(a.epoch, leaveEpoch, pauseEpoch) {
			rival.expectRefusal(rival.bare(epoch), fencedInstanceID)
			unknown.expectRefusal(unknown.bare(epoch), unknownMemberID)
		}
		a.expectRefusal(a.bare(a.epoch+1), fencedMemberEpoch)

		unchanged := a.bare(a.epoch)
		unchanged.InstanceID = nil
		expect(c, a.try(unchanged), a.accepted())
		a.g.expectDescription("Stable", a.epoch, a.shown(orders), b.shown(orders))
	})
}

func TestAStaticConsumerMayLeaveForGood(t *testing.T) {
	c := begin(t)
	for name, epochs := range map[string][]int32{"at once": {leaveEpoch}, "after a pause": {pauseEpoch, leaveEpoch}} {
		c.run(name, func(c *client) {
			a, b, orders := c.staticPair()
			for _, epoch := range epochs {
				a.leave(epoch)
			}
			b.g.converge(orders.first(4))
			b.g.consumer(orders).static("a").join()
			b.g.converge(orders.first(4))
			equal(c, "epoch", b.epoch, a.epoch+2)
		})
	}
}

func TestAStaticConsumerThatComesBackWithOtherTopicsStartsARebalance(t *testing.T) {
	c := begin(t)
	a, b, orders := c.staticPair()
	refunds := c.newTopic(1)
	a.leave(pauseEpoch)
	heir := a.g.consumer(refunds).static("a").join()
	equal(c, "partitions of the old topic", heir.assigned.of(orders), nil)
	a.g.converge(orders.first(4), refunds.first(1))
	equal(c, "epoch", b.epoch, a.epoch+1)
}

func TestAPauseReleasesOnlyWhatWasBeingRevoked(t *testing.T) {
	c := begin(t)
	orders, g := c.newTopic(4), c.newConsumerGroup()
	owner, newcomer := g.consumer(orders).static("a").join(), g.consumer(orders)
	g.converge(orders.first(4))
	moving := owner.challenge(newcomer)
	owner.leave(pauseEpoch)
	equal(c, "the newcomer's assignment", c.assignedBy(newcomer.beat()), moving)
	equal(c, "the heir's assignment", g.consumer(orders).static("a").join().assigned, owner.assigned)
	g.expectState("Stable", firstEpoch+1)
}

func TestAPausedConsumersPartitionsWaitForIt(t *testing.T) {
	c := begin(t)
	orders, g := c.newTopic(4), c.newConsumerGroup()
	owner := g.consumer(orders).static("a").join()
	g.converge(orders.first(4))
	owner.leave(pauseEpoch)
	newcomer := g.consumer(orders).join()
	newcomer.awaitTarget()
	equal(c, "the newcomer's assignment", newcomer.assigned, nil)
	g.consumer(orders).static("a").join()
	g.converge(orders.first(4))
	equal(c, "shares", g.shares(), list(2, 2))
}
