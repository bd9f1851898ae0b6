package conformance

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// An aftermath checks what a test has left behind, on nodes that have been restarted since.
type aftermath func(c *client)

func TestTransactionsInCompactedAndExpiringLogs(t *testing.T) {
	c := beginAlone(t, settings{
		"log.cleaner.backoff.ms":               "20",
		"log.cleaner.dedupe.buffer.size":       "2097152",
		"log.initial.task.delay.ms":            "0",
		"log.retention.check.interval.ms":      "50",
		"offsets.topic.num.partitions":         "1",
		"transaction.state.log.num.partitions": "1",
	})
	var afterCrash []func()
	run := func(name string, test func(*client, txnProtocol) aftermath) {
		for _, protocol := range list(txnV1, txnV2) {
			name := name + " in " + protocol.name
			c.run(name, func(running *client) {
				check := test(running, protocol)
				afterCrash = append(afterCrash, func() { c.run("after a crash "+name, check) })
			})
		}
	}
	run("aborted records go and displace nothing", abortedRecordsGo)
	run("compaction stops at the last stable offset", compactionStopsAtTheStableOffset)
	run("a marker outlasts its records", markersOutlastTheirRecords)
	run("a spent marker stays for delete retention", spentMarkersStayForDeleteRetention)
	run("compacted offsets replay to the same state", compactedOffsetsReplay)
	run("an abort outlasts its first segment", abortsOutlastTheirFirstSegment)
	run("a transaction stays open when its records expire", transactionsOutlastTheirRecords)

	c.restartAll(c.kill)
	c.another().awaitAllInSync()
	for _, check := range afterCrash {
		check()
	}
}

// awaitAllInSync waits until every partition has its whole ISR back. After a restart
// one is led, and read, before it has the replicas that a write needs.
func (c *client) awaitAllInSync() {
	c.Helper()
	c.settle() // What the node knew before the others' return may show every ISR whole too.
	eventually(c, "topics with a replica out of sync", nil, func() (names []string) {
		for _, t := range c.metadata(newest(kmsg.Metadata), kmsg.NewPtrMetadataRequest()).Topics {
			if slices.ContainsFunc(t.Partitions, func(p kmsg.MetadataResponseTopicPartition) bool { return len(p.ISR) < len(p.Replicas) }) {
				names = append(names, *t.Topic)
			}
		}
		return names
	})
}

// transacted is a compacted partition whose segments end only where it is told to roll.
// Markers have the broker's time, so the records that begin a segment lie in the future.
type transacted struct {
	*compacted
	rollClock int64
}

// rollKey is the key of the records that begin segments.
const rollKey = "roll"

func (c *client) newTransacted(settings ...string) *transacted {
	c.Helper()
	p := &transacted{c.newCompacted(settings...), ago(-30 * time.Minute)}
	p.roll()
	return p
}

// roll begins a segment, and returns its first offset.
func (p *transacted) roll() int64 {
	p.Helper()
	p.rollClock += 2000
	return only(p.client, p.append(p.partition, batchOf(record{timestamp: p.rollClock, key: []byte(rollKey), value: []byte("1")}))).FirstOffset
}

// awaitPass has another pass run over all that the log holds so far.
func (p *transacted) awaitPass() {
	p.Helper()
	witness := p.roll()
	p.roll()
	p.roll()
	eventually(p.client, "a replaced record is there", false, func() bool {
		return slices.ContainsFunc(p.readAll(p.partition), func(b batch) bool { return b.FirstOffset == witness })
	})
}

// expectCompactedTo is expectSpelled after as many passes as it takes to remove a record, to
// find its marker spent, and to remove that. Until all replicas have synced it, that takes more.
func (p *transacted) expectCompactedTo(whole, committed string) {
	p.Helper()
	p.compact()
	p.awaitPass()
	p.awaitPass()
	eventually(p.client, "the log", whole, func() string {
		p.awaitPass()
		return p.spell(p.readAll(p.partition))
	})
	p.expectSpelled(p.partition, whole, committed)
}

// spell gives a word for each batch that does not begin a segment: its pairs, in
// brackets if it is transactional, or else the kind of marker that it is.
func (c *client) spell(batches []batch) string {
	c.Helper()
	var words []string
	for _, b := range batches {
		var pairs []string
		for _, r := range c.recordsOf(b) {
			pairs = append(pairs, strings.TrimSuffix(fmt.Sprintf("%s=%s", r.Key, r.Value), "="))
		}
		switch word := strings.Join(pairs, ","); {
		case b.Attributes&controlBit != 0 && b.NumRecords == 0:
			words = append(words, "marker")
		case b.Attributes&controlBit != 0:
			words = append(words, map[txnResult]string{withCommit: "commit", withAbort: "abort"}[c.markerIn(b).result])
		case b.Attributes&transactionalBit != 0:
			words = append(words, "["+word+"]")
		case word != rollKey+"=1":
			words = append(words, word)
		}
	}
	return strings.Join(words, " ")
}

// expectSpelled checks all that a partition holds, and what a read_committed consumer gets of it.
func (c *client) expectSpelled(p partition, whole, committed string) {
	c.Helper()
	equal(c, "the log", c.spell(c.readAll(p)), whole)
	equal(c, "what is committed", c.spell(c.readCommitted(p)), committed)
}

// newPatientTransactor has the longest time-out that a broker allows, so that a transaction can outlast other tests.
func (c *client) newPatientTransactor(protocol txnProtocol) *transactor {
	c.Helper()
	x := c.transactorNamed(freshTxnID(), protocol)
	x.timeout = int32((15 * time.Minute).Milliseconds())
	return x.init()
}

// resumed returns the transactor on a client of nodes that have been restarted, once that leads the partition.
func (x *transactor) resumed(c *client, p partition) *transactor {
	c.Helper()
	c.awaitTxnCoordinator(x.txnID)
	c.takeLead(p)
	eventually(c, "ListOffsets error", none, func() int16 { return c.lookUp(p, latest).ErrorCode })
	again := *x
	again.c = c
	return &again
}

func abortedRecordsGo(c *client, protocol txnProtocol) aftermath {
	p, x := c.newTransacted("delete.retention.ms=0"), c.newTransactor(protocol)
	c.append(p.partition, p.pairs("a=1", "b=1"))
	first := only(c, x.write(p.partition, p.pairs("a=2"))).FirstOffset
	p.roll()
	x.write(p.partition, p.pairs("b", "c=2"))
	p.roll()
	x.end(withAbort)

	// What stays is the producer's last batch, with its sequence, or else the marker that has its new epoch.
	left := "a=1,b=1 " + differs("spent-marker", "abort", "marker")
	if protocol == txnV1 {
		left = "a=1,b=1 [] abort"
	}
	p.expectCompactedTo(left, "a=1,b=1")
	if protocol == txnV1 {
		equal(c, "aborts", c.fetchCommitted(newest(kmsg.Fetch), p.at(first)).AbortedTransactions, list(x.abortedFrom(first)))
	}

	return func(c *client) {
		x := x.resumed(c, p.partition)
		c.expectSpelled(p.partition, left, "a=1,b=1")
		x.write(p.partition, p.pairs("c=3"))
		x.end(withCommit)
		equal(c, "what is committed", c.spell(c.readCommitted(p.partition)), "a=1,b=1 [c=3]")
	}
}

func compactionStopsAtTheStableOffset(c *client, protocol txnProtocol) aftermath {
	p, x := c.newTransacted(), c.newPatientTransactor(protocol)
	c.append(p.partition, p.pairs("a=1"), p.pairs("a=2"), p.pairs("b=1"))
	p.roll()
	x.write(p.partition, p.pairs("b=2"))
	c.append(p.partition, p.pairs("c=1"), p.pairs("c=2"))
	p.roll()
	p.compact()
	const left = "a=2 b=1 [b=2] c=1 c=2"
	eventually(c, "the log", left, func() string { return c.spell(c.readAll(p.partition)) })

	return func(c *client) {
		x, p.client = x.resumed(c, p.partition), c
		c.expectSpelled(p.partition, left, "a=2 b=1")
		x.end(withCommit)
		p.expectCompactedTo("a=2 [b=2] c=2 commit", "a=2 [b=2] c=2")
	}
}

func markersOutlastTheirRecords(c *client, protocol txnProtocol) aftermath {
	p, x := c.newTransacted("delete.retention.ms=0"), c.newTransactor(protocol)
	for i, pair := range list("a=1", "b=1", "c=1") {
		x.write(p.partition, p.pairs(pair))
		p.roll()
		x.end(i != 1)
	}
	p.expectCompactedTo("[a=1] commit [c=1] commit", "[a=1] [c=1]")
	c.append(p.partition, p.pairs("a=2"))
	p.expectCompactedTo("[c=1] commit a=2", "[c=1] a=2")

	return func(c *client) {
		x.resumed(c, p.partition)
		c.expectSpelled(p.partition, "[c=1] commit a=2", "[c=1] a=2")
	}
}

func spentMarkersStayForDeleteRetention(c *client, protocol txnProtocol) aftermath {
	p, x := c.newTransacted(), c.newTransactor(protocol)
	for _, result := range list(withAbort, withCommit, withCommit) {
		x.write(p.partition, p.pairs("a=1"))
		x.end(result)
	}
	const left = "abort commit [a=1] commit"
	p.expectCompactedTo(left, "[a=1]")
	check := func(c *client) {
		c.expectSpelled(p.partition, left, "[a=1]")
		var stamped []bool
		for _, b := range c.readAll(p.partition) {
			if b.Attributes&controlBit != 0 {
				stamped = append(stamped, b.Attributes&hasDeleteHorizon != 0)
			}
		}
		equal(c, "the markers have a delete horizon", stamped, list(true, true, false))
	}
	check(c)

	return func(c *client) {
		x.resumed(c, p.partition)
		check(c)
	}
}

func compactedOffsetsReplay(c *client, protocol txnProtocol) aftermath {
	group, consumed, x := c.newGroup(), c.newTopic(4), c.newTransactor(protocol)
	by, log := outsider(group), c.offsetsPartition(group)
	aborted, overtaken, replaced, busy := consumed.partition(0), consumed.partition(1), consumed.partition(2), consumed.partition(3)
	c.alter(topicResource(offsetsTopic), set("segment.ms=1"), set("min.cleanable.dirty.ratio=0"), set("delete.retention.ms=0"))

	c.commit(by, aborted.committedAt(1), replaced.committedAt(1))
	x.stage(by, overtaken.committedAt(2), replaced.committedAt(2))
	c.commit(by, overtaken.committedAt(3))
	x.end(withCommit)
	x.stage(by, aborted.committedAt(4))
	x.end(withAbort)
	want := list(aborted.committedAt(1), overtaken.committedAt(3), replaced.committedAt(2))
	c.expectStable(group, want...)

	eventually(c, "records of those offsets", len(want), func() (count int) {
		c.commit(by, busy.committedAt(1))
		for _, b := range c.readAll(log) {
			for _, r := range c.recordsOf(b) {
				var key kmsg.OffsetCommitKey
				if key.ReadFrom(r.Key) == nil && key.Group == group && key.Partition != busy.index {
					count++
				}
			}
		}
		return count
	})

	return func(c *client) {
		c.awaitCoordinator(group)
		c.expectStable(group, want...)
	}
}
