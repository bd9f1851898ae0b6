package conformance

import "testing"

// Kafka resolves a group's first expression at once, and from then on at most
// every ten seconds. Only one test here pays for that.

func (m *consumer) switchTo(regex string) {
	m.g.c.Helper()
	req := m.matching(regex).bare(m.epoch)
	req.SubscribedTopicRegex = &regex
	m.send(req)
}

func TestARegularExpressionMustMatchAWholeName(t *testing.T) {
	c := begin(t)
	stem := freshName()
	plain, one, two := c.newTopicNamed(stem, 1), c.newTopicNamed(stem+"-1", 2), c.newTopicNamed(stem+"-22", 1)
	prefixed := c.newTopicNamed("x"+stem, 1)
	for name, test := range map[string]struct {
		regex string
		want  holding
	}{
		"a plain name":                {stem, plain.first(1)},
		"anchors":                     {"^" + stem + "$", plain.first(1)},
		"a class":                     {stem + `-\d`, one.first(2)},
		"a wildcard":                  {stem + "-.*", one.first(2).plus(two.first(1))},
		"a short alternative first":   {stem + "|" + stem + "-22", plain.first(1).plus(two.first(1))},
		"a lazy repetition":           {stem + "-.*?", one.first(2).plus(two.first(1))},
		"a flag":                      {"(?i)X" + stem, prefixed.first(1)},
		"a quotation that never ends": {`\Q` + stem + "-1", one.first(2)},
	} {
		c.run(name, func(c *client) {
			m := c.newConsumerGroup().consumer().matching(test.regex)
			m.profile.SubscribedTopicNames = nil
			m.join().g.converge(test.want)
			equal(c, "assignment in a full heartbeat", c.assignedBy(m.try(m.full(m.epoch, m.assigned))), test.want)
		})
	}
}

func TestAnInvalidRegularExpressionIsRefused(t *testing.T) {
	c := begin(t)
	member, orders := c.soleConsumer(1)
	unborn := c.newConsumerGroup()
	for _, regex := range list("[", "*", "a)(b", `(a)\1`, "(?=a)a", "a{1001}") {
		for _, m := range list(unborn.consumer(orders), member.g.consumer(orders)) {
			m.expectRefusal(m.matching(regex).joining(), invalidRegularExpression)
		}
		req := member.bare(member.epoch)
		req.SubscribedTopicRegex, req.SubscribedTopicNames = &regex, namesOf()
		member.expectRefusal(req, invalidRegularExpression)
	}
	unborn.expectAbsent()
	member.g.expectDescription("Stable", firstEpoch, member.shown(orders))
}

func TestNamesAndARegularExpressionAddUp(t *testing.T) {
	c := begin(t)
	named, matched, both, g := c.newTopic(2), c.newTopic(2), c.newTopic(2), c.newConsumerGroup()
	regex := matched.name + "|" + both.name
	m := g.consumer(named, both).matching(regex).join()
	g.converge(named.first(2), matched.first(2), both.first(2))
	g.expectDescription("Stable", m.epoch, m.shown(named, matched, both))

	other := g.consumer().matching(regex).join()
	g.converge(named.first(2), matched.first(2), both.first(2))
	equal(c, "shares", g.shares(), list(3, 3))
	equal(c, "partitions outside the expression", other.assigned.of(named), nil)
	other.leave(leaveEpoch)

	m.subscribe(both)
	g.converge(matched.first(2), both.first(2))
	m.switchTo("")
	g.converge(both.first(2))
	g.expectDescription("Stable", m.epoch, m.shown(both))
}

func TestRegularExpressionsFollowTopicsAndChanges(t *testing.T) {
	c := begin(t)
	stem, g := freshName(), c.newConsumerGroup()
	early, abandoned, adopted := c.newTopicNamed(stem+"-early", 1), c.newTopic(1), c.newTopic(1)
	watcher := g.consumer().matching(stem + "-.*").join()
	g.converge(early.first(1))
	c.grow(early, 2)
	g.converge(early.first(2))
	c.remove(early)
	g.converge()

	late := c.newTopicNamed(stem+"-late", 2)
	fickle := g.consumer().matching(abandoned.name).join()
	fickle.switchTo(adopted.name)
	g.converge(late.first(2), adopted.first(1))
	equal(c, "assignment", watcher.assigned, late.first(2))

	fickle.switchTo(*watcher.profile.SubscribedTopicRegex)
	equal(c, "partitions kept of the old expression", fickle.assigned.of(adopted), nil)
	g.converge(late.first(2))
	equal(c, "shares", g.shares(), list(1, 1))
}
