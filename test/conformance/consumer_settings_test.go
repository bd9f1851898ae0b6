package conformance

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	sessionKey  = "consumer.session.timeout.ms"
	beatKey     = "consumer.heartbeat.interval.ms"
	intervalKey = "consumer.assignment.interval.ms"
)

func TestAGroupInheritsTheSettingsThatItDoesNotOverride(t *testing.T) {
	c := begin(t)
	r := groupResource(freshGroup())
	inherited := func(key, value string) synonym { return source(fromDefault, "group."+key, value) }
	want := list(
		entry(intervalKey, "1000", kmsg.ConfigTypeInt, inherited(intervalKey, "1000")),
		entry(beatKey, "5000", kmsg.ConfigTypeInt, inherited(beatKey, "5000")),
		entry(sessionKey, "45000", kmsg.ConfigTypeInt, inherited(sessionKey, "45000")))
	equal(c, "settings", c.configsOf(r, intervalKey, beatKey, sessionKey), want)

	c.expectEdit(newest(kmsg.IncrementalAlterConfigs), editing(r.edited(set(sessionKey+"=60000"))), none)
	c.awaitOverrides(r, settings{sessionKey: "60000"})
	want[2] = entry(sessionKey, "60000", kmsg.ConfigTypeInt, source(kmsg.ConfigSourceGroupConfig, sessionKey, "60000"), inherited(sessionKey, "45000"))
	equal(c, "settings", c.configsOf(r, intervalKey, beatKey, sessionKey), want)
	equal(c, "error for an empty name", only(c, c.describeConfigs(newest(kmsg.DescribeConfigs), groupResource("").keys()).Resources).ErrorCode, invalidRequest)
}

func TestAGroupsSettingsMustBeWithinTheBrokersBounds(t *testing.T) {
	c := begin(t)
	r, v := groupResource(freshGroup()), newest(kmsg.IncrementalAlterConfigs)
	for pair, code := range map[string]int16{
		sessionKey + "=44999": invalidConfig, sessionKey + "=45000": none, sessionKey + "=60000": none, sessionKey + "=60001": invalidConfig,
		beatKey + "=4999": invalidConfig, beatKey + "=5000": none, beatKey + "=15000": none, beatKey + "=15001": invalidConfig,
		intervalKey + "=-1": invalidConfig, intervalKey + "=0": none, intervalKey + "=15000": none, intervalKey + "=15001": invalidConfig,
		sessionKey + "=soon": invalidConfig, "group." + sessionKey + "=50000": invalidConfig, "retention.ms=1": invalidConfig,
	} {
		c.run(pair, func(c *client) {
			req := editing(r.edited(set(pair)))
			req.ValidateOnly = code == none
			c.expectEdit(v, req, code)
		})
	}
	c.expectEdit(v, editing(r.edited(add(sessionKey+"=50000"))), invalidConfig)
	c.expectEdit(v, editing(groupResource("").edited(set(sessionKey+"=50000"))), invalidRequest)
	c.settle()
	equal(c, "overrides", c.overrides(r), settings{})
}

func TestMembersAreToldTheirGroupsHeartbeatInterval(t *testing.T) {
	c := begin(t)
	m, _ := c.soleConsumer(1)
	neighbour := c.newConsumerGroup().consumer().join()
	interval := func() int32 { return m.beat().HeartbeatIntervalMillis }
	m.g.configure(beatKey + "=9000")
	eventually(c, "interval", 9000, interval)
	equal(c, "interval of another group", neighbour.beat().HeartbeatIntervalMillis, defaultBeatMillis)
	c.expectEdit(newest(kmsg.IncrementalAlterConfigs), editing(groupResource(m.g.id).edited(unset(beatKey))), none)
	eventually(c, "interval", defaultBeatMillis, interval)
	m.g.expectState("Stable", firstEpoch)
}

// consumerGroupLimits needs groups of at most three, and bounds that allow any time-out up to longTimeout.
func consumerGroupLimits(c *client) {
	c.run("a silent consumer is removed", aSilentConsumerIsRemoved)
	c.run("a paused consumer that stays away is removed", aPausedConsumerThatStaysAwayIsRemoved)
	c.run("a session must outlast the heartbeat interval", aSessionMustOutlastTheHeartbeatInterval)
	c.run("assignments keep their distance", assignmentsKeepTheirDistance)
	c.run("a full group takes no new member", aFullConsumerGroupTakesNoNewMember)
	c.run("a classic member that falls behind is removed", aClassicMemberThatFallsBehindIsRemoved)
	c.run("a time-out can downgrade a group", aTimeoutCanDowngradeAGroup)
}

// shortenSession gives the member a session that is about to end. Other members keep
// theirs, since a session's length is fixed by the heartbeat that begins it.
func (m *consumer) shortenSession(heartbeat func()) {
	c, r := m.g.c, groupResource(m.g.id)
	c.Helper()
	c.alter(r, set(sessionKey+"=50"), set(beatKey+"=10"))
	heartbeat()
	c.alter(r, unset(sessionKey), unset(beatKey))
	m.g.forget(m)
}

func (g *consumerGroup) awaitSize(members int) {
	g.c.Helper()
	eventually(g.c, "members", members, func() int { return len(g.described().Members) })
}

func aSilentConsumerIsRemoved(c *client) {
	survivor, orders := c.soleConsumer(4)
	g := survivor.g
	silent := g.consumer(orders).join()
	g.converge(orders.first(4))
	silent.shortenSession(func() { equal(c, "interval", silent.beat().HeartbeatIntervalMillis, 10) })
	g.converge(orders.first(4))
	g.expectDescription("Stable", firstEpoch+2, survivor.shown(orders))
	silent.expectRefusal(silent.bare(silent.epoch), unknownMemberID)

	survivor.shortenSession(func() { survivor.beat() })
	g.awaitSize(0)
	g.expectState("Empty", firstEpoch+3)
}

func aPausedConsumerThatStaysAwayIsRemoved(c *client) {
	a, b, orders := c.staticPair()
	a.shortenSession(func() {
		// On a busy machine the session may end before the pause, to the same effect.
		a.beat()
		code := a.try(a.bare(pauseEpoch)).ErrorCode
		equal(c, "the pause is accepted or too late", code == none || code == unknownMemberID, true)
	})
	b.g.converge(orders.first(4))
	b.g.expectDescription("Stable", a.epoch+1, b.shown(orders))
}

func aSessionMustOutlastTheHeartbeatInterval(c *client) {
	r, v := groupResource(freshGroup()), newest(kmsg.IncrementalAlterConfigs)
	c.expectEdit(v, editing(r.edited(set(sessionKey+"=5000"))), invalidConfig)
	c.expectEdit(v, editing(r.edited(set(sessionKey+"=5001"))), none)
	c.expectEdit(v, editing(r.edited(set(beatKey+"=5001"))), invalidConfig)
}

func assignmentsKeepTheirDistance(c *client) {
	owner, orders := c.soleConsumer(4)
	g := owner.g
	c.alter(groupResource(g.id), set(intervalKey+"=300000"))
	newcomer := g.consumer(orders).join()
	equal(c, "the newcomer's epoch", newcomer.epoch, firstEpoch)
	expect(c, owner.beat(), owner.accepted())
	want := g.view("Assigning", firstEpoch+1, owner.shown(orders), newcomer.shown(orders))
	want.AssignmentEpoch = firstEpoch
	expectAnyOrder(c, g.lookUp(), descriptions(want))
	g.expectListed("consumer", "Assigning")

	g.configure(intervalKey + "=0")
	g.converge(orders.first(4))
	equal(c, "shares", g.shares(), list(2, 2))
}

func aFullConsumerGroupTakesNoNewMember(c *client) {
	a, _, orders := c.staticPair()
	g := a.g
	third, fourth := g.consumer(orders).join(), g.consumer(orders)
	fourth.expectRefusal(fourth.joining(), groupMaxSizeReached)
	fourth.expectRefusal(fourth.bare(a.epoch), groupMaxSizeReached)
	equal(c, "error for a classic member", g.guest(orders).tryJoin(newest(kmsg.JoinGroup)).ErrorCode, groupMaxSizeReached)

	third.join()
	a.leave(pauseEpoch)
	fourth.expectRefusal(fourth.joining(), groupMaxSizeReached)
	g.consumer(orders).static("a").join()
	third.leave(leaveEpoch)
	fourth.join()
	g.converge(orders.first(4))
}

// onlyTheConfiguredAssignorsServe needs group.consumer.assignors=range.
func onlyTheConfiguredAssignorsServe(c *client) {
	m, orders := c.soleConsumer(1)
	equal(c, "the default assignor", m.g.described().AssignorName, "range")
	m.expectRefusal(m.g.consumer(orders).preferring("uniform").joining(), unsupportedAssignor)
}
