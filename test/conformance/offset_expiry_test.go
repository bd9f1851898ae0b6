package conformance

import "github.com/twmb/franz-go/pkg/kmsg"

// The least offsets.retention.minutes is too long to wait for, so these tests use
// the retention time that old versions of OffsetCommit give to each commit. Their
// members are static, since a sweep may take a group between a member's two joins.

// commitFor commits offsets that last the given milliseconds.
func (c *client) commitFor(retention int64, by committer, commits ...commit) {
	c.Helper()
	for _, o := range commits {
		req := by.request(o)
		req.RetentionTimeMillis = retention
		c.expectCommit(commitRetentionUntil, req, o.commitAnswer([2]int32{o.index, none}))
	}
}

// awaitOffsetSweep waits until expiry has visited every group, on a broker whose offsets topic has one partition.
func (c *client) awaitOffsetSweep(p partition) {
	c.Helper()
	witness := c.newGroup()
	for range 2 {
		c.commitFor(0, outsider(witness), p.committedAt(1))
		eventually(c, "the witness's offset", -1, func() int64 { return c.committed(witness, p) })
	}
}

func offsetsExpireOneByOne(c *client) {
	group, known := c.newGroup(), c.newTopic(4)
	at := func(index int32) commit { return known.partition(index).committedAt(1) }
	c.commit(outsider(group), at(0))
	c.commitFor(longTimeout, outsider(group), at(1), at(2))
	c.commitFor(1, outsider(group), at(2), at(3))
	c.commit(outsider(group), at(3))
	eventually(c, "offset", -1, func() int64 { return c.committed(group, at(2).partition) })
	c.awaitOffsetSweep(known.partition(0))
	c.expectOffsets(newest(kmsg.OffsetFetch), offsetsOf(group), at(0), at(1), at(3))
	equal(c, "last record of the expired offset", c.loggedOffsets(group, at(2).partition)[2], nil)
}

func subscribedOffsetsNeverExpire(c *client) {
	subscribed, other := c.newPartition(), c.newPartition()
	m := c.newClassicMember(c.newGroup(), subscribed.topic).as("static").lead(nil)
	c.commitFor(0, m.committer(), subscribed.committedAt(1), other.committedAt(2))
	eventually(c, "offset of the other topic", -1, func() int64 { return c.committed(m.group, other) })
	c.awaitOffsetSweep(other)
	equal(c, "offset of the subscribed topic", c.committed(m.group, subscribed), 1)

	m.leave()
	c.awaitClassicGroup(m.group, classicDead, 0)
	equal(c, "offset once the group is gone", c.committed(m.group, subscribed), -1)
}

func offsetsStayWhileTheSubscriptionIsUnknown(c *client) {
	p := c.newPartition()
	worker, rebalancing := c.newWorker(c.newGroup()).as("static").lead(nil), c.newClassicMember(c.newGroup()).as("static").lead(nil)
	rebalancing.disturb()
	for _, m := range list(worker, rebalancing) {
		c.commitFor(0, m.committer(), p.committedAt(1))
	}
	c.awaitOffsetSweep(p)
	equal(c, "offset of a group that is not of consumers", c.committed(worker.group, p), 1)
	equal(c, "offset of a group that is rebalancing", c.committed(rebalancing.group, p), 1)
}

func emptyGroupsGoUnlessTheyHaveOffsets(c *client) {
	p := c.newPartition()
	bare, holding, live := c.newWorker(c.newGroup()).as("static").lead(nil), c.newWorker(c.newGroup()).as("static").lead(nil), c.newWorker(c.newGroup()).as("static").lead(nil)
	c.commit(holding.committer(), p.committedAt(1))
	holding.leave()
	bare.leave()
	c.awaitClassicGroup(bare.group, classicDead, 0)
	equal(c, "last record of the group", c.lastLoggedGroup(bare.group), nil)
	c.awaitOffsetSweep(p)
	equal(c, "state of the group with offsets", c.describeClassicGroup(holding.group).State, classicEmpty)
	equal(c, "Heartbeat error in the group with a member", live.heartbeat(), none)
}
