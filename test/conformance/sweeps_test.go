package conformance

import (
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func ago(d time.Duration) int64 { return time.Now().Add(-d).UnixMilli() }

// The tests fill a log first and limit its retention afterwards, so that no sweep sees it half written.
func TestSweeps(t *testing.T) {
	c := beginAlone(t, settings{
		"log.initial.task.delay.ms":                "0",
		"log.retention.check.interval.ms":          "50",
		"log.retention.ms":                         "-1",
		"producer.id.expiration.check.interval.ms": "50",
		"offsets.retention.check.interval.ms":      "50",
		"offsets.topic.num.partitions":             "1",
		"transaction.state.log.num.partitions":     "1",
		initialDelay:                               "0",
	})
	c.run("retention by size drops whole segments down to the limit", retentionBySize)
	c.run("retention by age goes by a segment's newest record", retentionByAge)
	c.run("retention can empty a log", retentionEmptiesALog)
	c.run("retention spares what it must", retentionSpares)
	c.run("segments below the log start are dropped", segmentsBelowTheStartAreDropped)
	c.run("idle producers are forgotten", idleProducersAreForgotten)
	c.run("a producer with a transaction open is not forgotten", openTransactionsKeepTheirProducer)
	c.run("offsets expire one by one", offsetsExpireOneByOne)
	c.run("offsets of a subscribed topic never expire", subscribedOffsetsNeverExpire)
	c.run("offsets stay while the subscription is unknown", offsetsStayWhileTheSubscriptionIsUnknown)
	c.run("empty groups go unless they have offsets", emptyGroupsGoUnlessTheyHaveOffsets)
	c.run("staged offsets hold off expiry", stagedOffsetsHoldOffExpiry)
}

func (c *client) awaitStart(p partition, offset int64) {
	c.Helper()
	eventually(c, "start offset", offset, func() int64 { return c.startOffset(p) })
}

// awaitSweep waits until retention has visited every log. One that it empties
// shows that a round has begun, and the next but one that a round has ended.
func (c *client) awaitSweep() {
	c.Helper()
	witness := c.newPartition("retention.ms=1")
	for i := range int64(3) {
		c.append(witness, counted(1))
		c.awaitStart(witness, i+1)
	}
}

// inSegmentsOfTwo fills a new log with batches of 400,000 bytes.
func (c *client) inSegmentsOfTwo(batches int) (partition, []batch) {
	c.Helper()
	p := c.newPartition("segment.bytes=1048576")
	return p, c.append(p, slices.Repeat(list(sized(400_000, t0)), batches)...)
}

func retentionBySize(c *client) {
	p, stored := c.inSegmentsOfTwo(7)
	equal(c, "log", c.readAll(p), stored)
	equal(c, "a fetch stays in its segment", c.fetchOne(newest(kmsg.Fetch), p.at(1)), p.fetched(7, stored[1]))
	c.fetch(newest(kmsg.Fetch), waiting(forever, 1_000_000, fetchRequest(p.at(1)))) // Nor does it wait for that segment to grow.

	c.alter(topicResource(p.name), set("retention.bytes=1200001"))
	c.awaitSweep()
	equal(c, "log", c.readAll(p), stored[2:])
	c.alter(topicResource(p.name), set("retention.bytes=1200000"))
	c.awaitSweep()
	equal(c, "log", c.readAll(p), stored[4:])
	equal(c, "size", c.sizeOf(p), 1_200_000)
	equal(c, "fetch before the start", c.fetchOne(newest(kmsg.Fetch), p.at(3)), p.notFetched(offsetOutOfRange))
}

func retentionByAge(c *client) {
	// A segment rolls for a batch more than segment.ms after its first, by the records' own times.
	p := c.newPartition("segment.ms=3600000")
	stored := c.append(p,
		stamped(ago(9*time.Hour)), stamped(ago(510*time.Minute)),
		stamped(ago(320*time.Minute)), stamped(ago(280*time.Minute)), stamped(ago(20*time.Hour)),
		stamped(t0))
	c.alter(topicResource(p.name), set("retention.ms=18000000")) // 300 minutes
	c.awaitSweep()
	equal(c, "log", c.readAll(p), stored[2:])
	equal(c, "lookup by time", c.lookUp(p, 0), found(2, stored[2].MaxTimestamp))
}

func retentionEmptiesALog(c *client) {
	for _, limit := range list("retention.ms=1000", "retention.bytes=0") {
		p := c.newPartition("cleanup.policy=compact,delete")
		c.append(p, counted(3))
		c.alter(topicResource(p.name), set(limit))
		c.awaitStart(p, 3)
		equal(c, "end offset", c.endOffset(p), 3)
		eventually(c, "size", 0, func() int64 { return c.sizeOf(p) })
		equal(c, "lookup by time", c.lookUp(p, 0), notFound(none))
		equal(c, "offset of the next batch", c.offer(p, counted(1)).BaseOffset, 3)
	}
}

func retentionSpares(c *client) {
	spared := map[string]partition{
		"no limit":          c.newPartition("retention.ms=-1"),
		"only compaction":   c.newPartition("retention.ms=1", "retention.bytes=0", "cleanup.policy=compact"),
		"an empty policy":   c.newPartition("retention.ms=1", "retention.bytes=0", "cleanup.policy="),
		"a new append time": c.newPartition("retention.ms=3600000", "message.timestamp.type=LogAppendTime"),
	}
	for _, p := range spared {
		c.append(p, stamped(1))
	}
	spared["no timestamp"] = c.newPartition("retention.ms=3600000")
	c.append(spared["no timestamp"], stamped(-1))
	c.awaitSweep()
	for name, p := range spared {
		equal(c, "start offset with "+name, c.startOffset(p), 0)
	}
}

func segmentsBelowTheStartAreDropped(c *client) {
	p, stored := c.inSegmentsOfTwo(5)
	c.trim(p, 3)
	eventually(c, "size", 1_200_000, func() int64 { return c.sizeOf(p) })
	equal(c, "log", c.readAll(p), stored[3:])
}

// hastenProducerExpiry has idle producers forgotten soon. Meanwhile Kafka may refuse a write
// that begins a transaction, since its verification expires with them.
func (c *client) hastenProducerExpiry() (undo func()) {
	c.Helper()
	const key = "producer.id.expiration.ms"
	c.alter(allBrokers, set(key+"=200"))
	return func() { c.alter(allBrokers, unset(key)) }
}

func idleProducersAreForgotten(c *client) {
	p, ahead, idle := c.newPartition(), c.newProducer(), c.newProducer()
	future := ago(-50 * time.Minute)
	c.append(p, stamped(future).from(ahead, 0), counted(1).from(idle, 0))
	defer c.hastenProducerExpiry()()
	eventually(c, "producers", differs("producer-expiry", nil, list(ahead.active(0, future))), func() []activeProducer { return c.producersOf(p) })
	c.expectProduce(p, counted(1).from(idle, 77), appendedAt(2))
}

func openTransactionsKeepTheirProducer(c *client) {
	p, x := c.newPartition(), c.newTransactor(txnV2)
	producers := func() []activeProducer { return c.producersOf(p) }
	kept := x.write(p, counted(1))
	kept = append(kept, c.append(p, counted(1).from(c.newProducer(), 0))...)
	defer c.hastenProducerExpiry()()
	open := x.active(0, t0)
	open.CurrentTxnStartOffset = 0
	eventually(c, "producers", list(open), producers)

	x.end(withCommit)
	eventually(c, "producers once it has ended", nil, producers)
	equal(c, "committed batches", c.readCommitted(p), kept)
}
