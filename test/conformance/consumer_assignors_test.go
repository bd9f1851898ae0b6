package conformance

import (
	"slices"
	"testing"
)

// shares is how many partitions each live member has, in ascending order.
func (g *consumerGroup) shares() []int {
	var counts []int
	for _, m := range g.live {
		counts = append(counts, len(m.assigned))
	}
	slices.Sort(counts)
	return counts
}

// movedBy counts the partitions that a change takes from members which stay.
func (g *consumerGroup) movedBy(change func(), all holding) int {
	g.c.Helper()
	before := map[*consumer]holding{}
	for _, m := range g.live {
		before[m] = m.assigned
	}
	change()
	g.converge(all)
	moved := 0
	for _, m := range g.live {
		moved += len(before[m].minus(m.assigned))
	}
	return moved
}

func TestTheUniformAssignorBalancesAcrossTopicsAndMovesLittle(t *testing.T) {
	c := begin(t)
	x, y, z, g := c.newTopic(7), c.newTopic(4), c.newTopic(1), c.newConsumerGroup()
	all := x.first(7).plus(y.first(4), z.first(1))
	for _, shares := range [][]int{{12}, {6, 6}, {4, 4, 4}, {3, 3, 3, 3}, {2, 2, 2, 3, 3}} {
		var newcomer *consumer
		moved := g.movedBy(func() { newcomer = g.consumer(x, y, z).join() }, all)
		equal(c, "shares", g.shares(), shares)
		if len(shares) > 1 {
			equal(c, "partitions moved by a join", moved, len(newcomer.assigned))
		}
	}
	equal(c, "assignor", g.described().AssignorName, "uniform")
	for _, shares := range [][]int{{3, 3, 3, 3}, {4, 4, 4}, {6, 6}, {12}} {
		equal(c, "partitions moved by a leave", g.movedBy(func() { g.live[0].leave(leaveEpoch) }, all), 0)
		equal(c, "shares", g.shares(), shares)
	}
}

func TestTheUniformAssignorBalancesUnequalSubscriptions(t *testing.T) {
	c := begin(t)
	x, y, g := c.newTopic(5), c.newTopic(4), c.newConsumerGroup()
	both, onlyX, onlyY := g.consumer(x, y).join(), g.consumer(x).join(), g.consumer(y).join()
	g.converge(x.first(5), y.first(4))
	equal(c, "partitions outside a subscription", slices.Concat(onlyX.assigned.of(y), onlyY.assigned.of(x)), nil)
	for t, rival := range map[topic]*consumer{x: onlyX, y: onlyY} {
		for giver, taker := range map[*consumer]*consumer{both: rival, rival: both} {
			helps := giver.assigned.of(t) != nil && len(giver.assigned) > len(taker.assigned)+1
			equal(c, "moving one partition would improve the balance", helps, false)
		}
	}
}

func TestSpareMembersAreAssignedNothing(t *testing.T) {
	c := begin(t)
	for _, assignor := range list("uniform", "range") {
		c.run(assignor, func(c *client) {
			orders, g := c.newTopic(2), c.newConsumerGroup()
			for range 4 {
				g.consumer(orders).preferring(assignor).join()
			}
			g.converge(orders.first(2))
			equal(c, "shares", g.shares(), list(0, 0, 1, 1))
		})
	}
}

// expectRanges checks that the members split a topic into runs of the given lengths.
func (c *client) expectRanges(t topic, members []*consumer, lengths ...int) {
	c.Helper()
	var got []int
	for _, m := range members {
		run := m.assigned.of(t)
		if got = append(got, len(run)); len(run) > 0 {
			equal(c, "the width of a run", int(run[len(run)-1]-run[0])+1, len(run))
		}
	}
	slices.Sort(got)
	equal(c, "lengths of the runs", got, lengths)
}

func TestTheRangeAssignorGivesAMemberTheSameRunOfEqualTopics(t *testing.T) {
	c := begin(t)
	x, y, small, g := c.newTopic(7), c.newTopic(7), c.newTopic(2), c.newConsumerGroup()
	for _, lengths := range [][]int{{7}, {3, 4}, {2, 2, 3}} {
		g.consumer(x, y, small).preferring("range").join()
		g.converge(x.first(7), y.first(7), small.first(2))
		c.expectRanges(x, g.live, lengths...)
		for _, m := range g.live {
			equal(c, "partitions of the second topic", m.assigned.of(y), m.assigned.of(x))
		}
	}
	c.expectRanges(small, g.live, 0, 1, 1)
	equal(c, "assignor", g.described().AssignorName, "range")
}

func TestTheRangeAssignorSplitsEachTopicAmongItsSubscribers(t *testing.T) {
	c := begin(t)
	x, y, g := c.newTopic(6), c.newTopic(5), c.newConsumerGroup()
	for _, topics := range [][]topic{{x, y}, {x, y}, {x}} {
		g.consumer(topics...).preferring("range").join()
	}
	g.converge(x.first(6), y.first(5))
	c.expectRanges(x, g.live, 2, 2, 2)
	c.expectRanges(y, g.live[:2], 2, 3)
}

func TestTheAssignorIsTheOneThatMostMembersName(t *testing.T) {
	c := begin(t)
	undecided, orders := c.soleConsumer(6)
	g := undecided.g
	expectAssignor := func(name string) {
		c.Helper()
		g.converge(orders.first(6))
		equal(c, "assignor", g.described().AssignorName, name)
	}
	g.consumer(orders).join()
	ranger := g.consumer(orders).preferring("range").join()
	expectAssignor("range")
	c.expectRanges(orders, g.live, 2, 2, 2)

	majority := list(g.consumer(orders).preferring("uniform").join(), g.consumer(orders).preferring("uniform").join())
	expectAssignor("uniform")
	for _, m := range majority {
		m.leave(leaveEpoch)
	}
	expectAssignor("range")
	ranger.leave(leaveEpoch)
	expectAssignor("uniform")
}
