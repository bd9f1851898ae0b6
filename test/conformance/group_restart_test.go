package conformance

import "github.com/twmb/franz-go/pkg/kmsg"

// groupHistory is what the coordinator was told before the broker first stopped.
type groupHistory struct {
	leader, follower *classicMember
	commits          []commit
	simple, deleted  string
}

func (c *client) makeGroupHistory() *groupHistory {
	equal(c, initialDelay, *only(c, c.configsOf(thisBroker, initialDelay)).Value, differs("broker-defaults", "0", "3000"))
	group, known, removed := c.newGroup(), c.newTopic(3), c.newPartition()
	h := &groupHistory{
		leader: c.newClassicMember(group, known), follower: c.newClassicMember(group, known).as("static"),
		commits: list(commit{known.partition(0), 10, 3, new("note")}, known.partition(1).committedAt(20)),
		simple:  c.newGroup(), deleted: c.newGroup(),
	}
	stabilize(h.leader, h.follower)
	h.follower = h.follower.restarted()
	h.follower.join()

	for _, by := range list(h.leader.committer(), outsider(h.simple), outsider(h.deleted)) {
		c.commit(by, known.partition(0).committedAt(99), removed.committedAt(1))
		c.commit(by, h.commits...)
	}
	c.commit(outsider(h.simple), known.partition(2).committedAt(1))
	c.expectOffsetDeletion(h.simple, none, map[partition]int16{known.partition(2): none})
	c.expectGroupDeletion(newest(kmsg.DeleteGroups), map[string]int16{h.deleted: none})
	c.remove(removed.topic)
	for _, g := range list(group, h.simple) {
		eventually(c, "records of the removed topic", 2, func() int { return len(c.loggedOffsets(g, removed)) })
	}

	// A rebalance that has not completed is forgotten.
	h.leader.disturb()
	return h
}

func (h *groupHistory) check(c *client) {
	leader, follower := h.leader, h.follower
	leader.client, follower.client = c.another(), c.another()
	c.awaitCoordinator(leader.group, h.simple, h.deleted)
	c.expectClassicGroup(leader.stableGroup(leader.described(shareOf(0)), follower.described(shareOf(1))))
	equal(c, "Heartbeat errors", list(leader.heartbeat(), follower.heartbeat()), []int16{none, none})
	equal(c, "assignment", follower.sync(), shareOf(1))
	expect(c, follower.join(), follower.joined(2, leader))
	c.expectOffsetDeletion(leader.group, none, map[partition]int16{h.commits[0].partition: groupSubscribedToTopic})

	for _, v := range list(batchedFetchFrom, newest(kmsg.OffsetFetch)) {
		c.expectOffsets(v, offsetsOf(leader.group), h.commits...)
		c.expectOffsets(v, offsetsOf(h.simple), h.commits...)
		c.expectOffsets(v, offsetsOf(h.deleted))
	}
	c.expectClassicGroup(classicGroup{Group: h.simple, State: classicEmpty})
	equal(c, "state of the deleted group", c.describeClassicGroup(h.deleted).State, classicDead)

	// What is written after one restart must survive the next.
	h.commits[1].offset++
	c.commit(follower.committer(), h.commits[1])
	c.commit(outsider(h.simple), h.commits[1])
	h.follower = follower.restarted()
	equal(c, "generation of a static member that restarts", h.follower.join().Generation, 2)
	equal(c, "the old id's Heartbeat error", follower.heartbeat(), fencedInstanceID)
}
