package conformance

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// The subtests take turns, and the first needs a broker that has had no group.
func TestGroupSettings(t *testing.T) {
	c := beginAlone(t, settings{
		initialDelay:                                "10",
		"group.min.session.timeout.ms":              "50",
		"group.max.session.timeout.ms":              "300000",
		"group.max.size":                            "2",
		"group.consumer.max.size":                   "3",
		"group.consumer.min.session.timeout.ms":     "1",
		"group.consumer.session.timeout.ms":         "300000",
		"group.consumer.max.session.timeout.ms":     "300000",
		"group.consumer.min.heartbeat.interval.ms":  "1",
		"group.consumer.max.assignment.interval.ms": "300000",
		"offset.metadata.max.bytes":                 "3",
		"offsets.topic.num.partitions":              "3",
		"offsets.topic.segment.bytes":               "2000000",
	})
	c.run("nothing is coordinated before the offsets topic exists", nothingIsCoordinatedAtFirst)
	c.run("metadata creates the offsets topic with its settings", metadataCreatesTheOffsetsTopic)
	c.run("sessions and metadata have limits", sessionsAndMetadataHaveLimits)
	c.run("a full group refuses newcomers", aFullGroupRefusesNewcomers)
	c.run("latecomers lose their place in a full group", latecomersLoseTheirPlace)
	c.run("a silent member is dropped", aSilentMemberIsDropped)
	c.run("a member that takes its id and vanishes is dropped", aVanishedMemberIsDropped)
	c.run("a member that waits for its answer is not dropped", aWaitingMemberIsKept)
	c.run("heartbeats and commits renew a session", heartbeatsAndCommitsRenewASession)
	c.run("consumer groups", consumerGroupLimits)
}

func nothingIsCoordinatedAtFirst(c *client) {
	c.expectNotCoordinator(freshGroup(), c.newPartition())
	expect(c, call[*kmsg.ListGroupsResponse](c, newest(kmsg.ListGroups), &kmsg.ListGroupsRequest{}), &kmsg.ListGroupsResponse{})
	c.settle()
	equal(c, "the offsets topic exists", c.exists(offsetsTopic), false)
}

func metadataCreatesTheOffsetsTopic(c *client) {
	c.metadata(newest(kmsg.Metadata), creating(metadataRequest(offsetsTopic)))
	c.awaitPartitions(topic{name: offsetsTopic}, 3)
	equal(c, "partitions", len(c.describe(offsetsTopic).Partitions), 3)
	equal(c, "overrides", c.overrides(topicResource(offsetsTopic)),
		settings{"cleanup.policy": "compact", "compression.type": "producer", "segment.bytes": "2000000"})

	group, p := c.newGroup(), c.newPartition()
	c.commit(outsider(group), p.committedAt(1))
	equal(c, "records in the group's partition", len(c.loggedOffsets(group, p)), 1)
}

func sessionsAndMetadataHaveLimits(c *client) {
	m, p := c.newWorker(c.newGroup()), c.newPartition()
	for session, want := range map[int32]int16{49: invalidSessionTimeout, 50: memberIDRequired, 300_000: memberIDRequired, 300_001: invalidSessionTimeout} {
		m.session = session
		equal(c, "JoinGroup error", m.tryJoin(newest(kmsg.JoinGroup)).ErrorCode, want)
	}
	for metadata, want := range map[string]int16{"abc": none, "abcd": offsetMetadataTooLarge} {
		equal(c, "OffsetCommit error", c.tryCommit(newest(kmsg.OffsetCommit), outsider(m.group), p.committedAt(1).noting(metadata)), want)
	}
}

func aFullGroupRefusesNewcomers(c *client) {
	leader, follower := c.newStablePair()
	c.eachVersion(kmsg.JoinGroup, func(c *client, v int16) {
		expect(c, c.newWorker(leader.group).tryJoin(v), notJoined(groupMaxSizeReached, ""))
		stranger := c.newWorker(leader.group, "foreign").as("static")
		stranger.id = "stranger"
		expect(c, stranger.tryJoin(v), notJoined(groupMaxSizeReached, ""))
	})
	expect(c, follower.join(), follower.joined(2, leader))
}

// During a rebalance the limit is on the members that have joined it.
func latecomersLoseTheirPlace(c *client) {
	group := c.newGroup()
	leader, late, newcomer := c.newWorker(group), c.newWorker(group), c.newWorker(group)
	stabilize(leader, late)
	leader.startJoin(newest(kmsg.JoinGroup))
	late.awaitRebalance()
	newcomer.startJoin(newest(kmsg.JoinGroup))
	c.awaitClassicGroup(group, classicPreparing, 3)
	expect(c, late.tryJoin(newest(kmsg.JoinGroup)), notJoined(groupMaxSizeReached, ""))
	equal(c, "the late member's Heartbeat error", late.heartbeat(), unknownMemberID)
}

func aSilentMemberIsDropped(c *client) {
	for _, instance := range list(nil, new("static")) {
		group := c.newGroup()
		leader, silent := c.newWorker(group), c.newWorker(group)
		if silent.instance = instance; instance == nil {
			silent.takeID() // With a long session, so that the id lasts until it is used.
		}
		silent.session = short
		gather(leader, silent)
		leader.trySync(newest(kmsg.SyncGroup))
		leader.awaitRebalance()
		expect(c, leader.join(), leader.joined(3, leader, leader))
		equal(c, "the silent member's Heartbeat error", silent.heartbeat(), unknownMemberID)
	}
}

func aVanishedMemberIsDropped(c *client) {
	group := c.newGroup()
	leader, vanished := c.newWorker(group).lead(nil), c.newWorker(group)
	vanished.session = short
	vanished.takeID()
	expect(c, leader.join(), leader.joined(2, leader, leader))
	expect(c, vanished.tryJoin(newest(kmsg.JoinGroup)), notJoined(unknownMemberID, vanished.id))
}

func aWaitingMemberIsKept(c *client) {
	group := c.newGroup()
	leader, waiter := c.newWorker(group).lead(nil), c.newWorker(group).as("needs no id")
	waiter.session = short
	waiter.startJoin(newest(kmsg.JoinGroup))
	leader.awaitRebalance()

	// A session twice as long, begun later, shows that the time has passed.
	witness := c.newWorker(c.newGroup()).as("witness")
	witness.session = 2 * short
	witness.join()
	c.awaitClassicGroup(witness.group, classicEmpty, 0)
	leader.join()
	equal(c, "the waiting member's generation", waiter.finishJoin().Generation, 2)
}

func heartbeatsAndCommitsRenewASession(c *client) {
	const session = 250 * time.Millisecond
	p := c.newPartition()
	for name, renew := range map[string]func(m *classicMember) int16{
		"Heartbeat": (*classicMember).heartbeat,
		"OffsetCommit": func(m *classicMember) int16 {
			return m.tryCommit(newest(kmsg.OffsetCommit), m.committer(), p.committedAt(1))
		},
	} {
		m := c.newWorker(c.newGroup()).as("needs no id")
		m.session = int32(session.Milliseconds())
		renewed := time.Now()
		m.join()
		m.trySync(newest(kmsg.SyncGroup))
		end := time.Now().Add(2 * session)
		eventually(c, "two sessions have passed", true, func() bool {
			sent := time.Now()
			if code := renew(m); code != none {
				// A busy machine may stall the test for a session, and then the broker is right.
				if silence := time.Since(renewed); silence < session-pollInterval {
					c.Errorf("%s got error %d only %v after the last one", name, code, silence)
				}
				return true
			}
			renewed = sent
			return sent.After(end)
		})
		c.awaitClassicGroup(m.group, classicEmpty, 0)
	}
}

// theFirstRebalanceWaits needs a broker that has had no group, and whose initial delay outlasts the test.
func theFirstRebalanceWaits(c *client) {
	equal(c, "FindCoordinator error", c.findCoordinator(freshGroup()).ErrorCode, differs[int16]("first-coordinator", none, coordinatorNotAvailable))
	group := c.newGroup()
	first, second := c.newWorker(group), c.newWorker(group)
	first.startJoin(newest(kmsg.JoinGroup))
	second.startJoin(newest(kmsg.JoinGroup))
	c.awaitClassicGroup(group, classicPreparing, 2)
	first.expectSilence()
}
