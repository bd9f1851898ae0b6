package conformance

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// history is what a broker was told before it first stopped.
type history struct {
	clusterID    string
	log, trimmed partition
	stored       []batch // offsets 0 to 9 of log, two to a batch
	writer       producer
	removed      topic
	session      *session
	lastProducer producer
}

func TestRestarts(t *testing.T) {
	c := beginAlone(t, settings{"transaction.state.log.num.partitions": "3"})
	h, transactions, groups, consumers := c.makeHistory(), c.makeTxnHistory(), c.makeGroupHistory(), c.makeConsumerHistory()
	staged := c.beginContest()

	c.restartAll(c.stop)
	c.run("after a clean stop", h.check)
	c.run("groups after a clean stop", groups.check)
	c.run("consumers after a clean stop", consumers.check)
	c.run("transactions after a clean stop", transactions.check)
	c.run("staged offsets after a clean stop", staged.decideAfterRestart)
	c.restartAll(c.kill)
	c.run("once staged offsets after a crash", staged.checkAfterRestart)
	c.run("after a crash", h.check)
	c.run("groups after a crash", groups.check)
	c.run("consumers after a crash", consumers.check)
	c.run("consumers carry on", consumers.resume)
	c.run("transactions after a crash", transactions.check)
	c.run("transactions carry on", transactions.resume)
	c.run("leader epochs", h.checkLeaderEpochs)
}

func (c *client) makeHistory() *history {
	known := c.newTopic(2, "retention.ms=-1")
	h := &history{clusterID: c.clusterID(), log: known.partition(0), trimmed: known.partition(1), writer: c.newProducer(), removed: c.newTopic(1)}
	for i := range int32(5) {
		h.stored = append(h.stored, c.append(h.log, counted(2).from(h.writer, 2*i))...)
	}
	c.append(h.trimmed, counted(5))
	c.trim(h.trimmed, 3)
	c.remove(h.removed)
	c.alter(thisBroker, set("log.roll.ms=5000000"))
	h.session = c.openSession(newest(kmsg.Fetch), fetchRequest(h.log.at(10)), h.log.entry(h.log.fetched(10)))
	h.lastProducer = c.newProducer()
	return h
}

func (h *history) check(c *client) {
	c.takeLead(h.log)
	c.takeLead(h.trimmed)
	c.awaitPartitions(h.log.topic, 2)
	equal(c, "cluster id", c.clusterID(), h.clusterID)
	equal(c, "topic id", c.describe(h.log.name).TopicID, h.log.id)
	equal(c, "the deleted topic exists", c.exists(h.removed.name), false)
	equal(c, "the topic's overrides", c.overrides(topicResource(h.log.name)), settings{"retention.ms": "-1"})
	equal(c, "the broker's overrides", c.overrides(thisBroker), settings{"log.roll.ms": "5000000"})

	equal(c, "log", c.readAll(h.log), h.stored)
	equal(c, "lookup by time", c.lookUp(h.log, t0), found(0, t0))
	equal(c, "start and end of the trimmed log", list(c.startOffset(h.trimmed), c.endOffset(h.trimmed)), []int64{3, 5})
	h.session.c = c
	h.session.expectClosed()

	equal(c, "producers", c.producersOf(h.log), list(h.writer.active(9, t0)))
	c.expectProduce(h.log, counted(2).from(h.writer, 8), duplicateOf(8))
	c.expectProduce(h.log, counted(2).from(h.writer, 0), differs("duplicates-after-restart", duplicateOf(0), refusedByLog(outOfOrderSequence)))
	c.expectProduce(h.log, counted(2).from(h.writer, 11), refusedByLog(outOfOrderSequence))

	next := c.newProducer()
	equal(c, "producer ids go on rising", next.id > h.lastProducer.id, true)
	h.lastProducer = next
}

// checkLeaderEpochs leaves epoch 0 on offsets 0 to 9 and the current one on 10 to 19.
// The epochs between them never held a record.
func (h *history) checkLeaderEpochs(c *client) {
	p, current := h.log, c.describe(h.log.name).Partitions[0].LeaderEpoch
	require(c, "a crash raises the leader epoch", current > 0, true)
	equal(c, "epoch in DescribeTopicPartitions", only(c, c.describePage(1, nil, p.name).Topics).Partitions[0].LeaderEpoch, current)
	inCurrent := func(offset, timestamp int64) listed {
		return listed{Offset: offset, Timestamp: timestamp, LeaderEpoch: current}
	}
	equal(c, "latest before the epoch's first record", c.lookUp(p, latest), inCurrent(10, -1))

	recent := counted(10).with(func(b *batch) { b.FirstTimestamp, b.MaxTimestamp = t0+1, t0+1 }).from(h.writer, 10)
	c.expectProduce(p, recent, appendedAt(10))
	recent.FirstOffset, recent.PartitionLeaderEpoch = 10, current
	equal(c, "log", c.readAll(p), append(h.stored, recent))

	c.eachVersion(kmsg.OffsetForLeaderEpoch, func(c *client, v int16) {
		for earlier := range current {
			c.expectEpochEnd(v, p, current, earlier, endsAt(0, 10))
		}
		c.expectEpochEnd(v, p, current, current, endsAt(current, 20))
		c.expectEpochEnd(v, p, current, current+1, noEpochEnd(none))
	})
	c.expectEpochEnd(newest(kmsg.OffsetForLeaderEpoch), p, current-1, 0, noEpochEnd(fencedLeaderEpoch))
	c.expectEpochEnd(newest(kmsg.OffsetForLeaderEpoch), p, current+1, 0, noEpochEnd(unknownLeaderEpoch))

	equal(c, "earliest", c.lookUp(p, earliest), found(0, -1))
	equal(c, "lookup by time", c.lookUp(p, t0+1), inCurrent(10, t0+1))
	equal(c, "lookup of the largest time", c.lookUp(p, maxTimestamp), inCurrent(10, t0+1))
	expect(c, c.listOffsets(4, p.queryInEpoch(latest, current-1)), listOffsetsResponse(p, notFound(fencedLeaderEpoch)))

	c.eachVersionFrom(kmsg.Fetch, 9, func(c *client, v int16) {
		expect(c, c.fetch(v, waiting(forever, 1, fetchRequest(p.at(20).inEpoch(current-1)))), c.fencedFetch(v, p, current))
	})
	equal(c, "fetch at the end of the old epoch", c.fetchOne(12, p.at(10).afterEpoch(0)), p.fetched(20, recent))
	equal(c, "fetch past the end of the old epoch", c.fetchOne(12, p.at(11).afterEpoch(0)), p.diverging(20, 0, 10))

	c.trim(p, 12)
	equal(c, "earliest within the new epoch", c.lookUp(p, earliest), inCurrent(12, -1))
	c.expectEpochEnd(newest(kmsg.OffsetForLeaderEpoch), p, current, 0, endsAt(0, 12))
}
