package conformance

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// expectStableAt checks the last stable offset that ListOffsets and Fetch give.
func (c *client) expectStableAt(p partition, want int64) {
	c.Helper()
	equal(c, "the last stable offset", c.stableOffset(p), want)
	equal(c, "the last stable offset of a fetch", c.fetchCommitted(newest(kmsg.Fetch), p.at(c.startOffset(p))).LastStableOffset, want)
}

// abortsAtStart returns those that a fetch from the start of the log lists.
func (c *client) abortsAtStart(p partition) []abort {
	c.Helper()
	return c.fetchCommitted(newest(kmsg.Fetch), p.at(c.startOffset(p))).AbortedTransactions
}

func TestDeleteRecordsTakesTheStableOffsetAlongAndEndsNoTransaction(t *testing.T) {
	begin(t).eachTxnProtocol(func(c *client, protocol txnProtocol) {
		p, x := c.newPartition(), c.newTransactor(protocol)
		x.write(p, counted(2), counted(2))
		plain := c.append(p, counted(1), counted(1))
		c.expectStableAt(p, 0)
		c.trim(p, 1)
		c.expectStableAt(p, differs[int64]("stable-within-a-batch", 1, 0))
		for _, start := range []int64{2, 5} {
			c.trim(p, start)
			c.expectStableAt(p, start)
			equal(c, "records", c.fetchCommitted(newest(kmsg.Fetch), p.at(start)).RecordBatches, []byte{})
		}
		more := x.write(p, counted(1))
		x.end(withCommit)
		c.expectStableAt(p, 8)
		equal(c, "what is committed", c.readCommitted(p), list(plain[1], more[0]))
	})
}

func TestAnAbortIsListedUntilDeleteRecordsTakesItsMarker(t *testing.T) {
	begin(t).eachTxnProtocol(func(c *client, protocol txnProtocol) {
		p, x := c.newPartition(), c.newTransactor(protocol)
		x.write(p, counted(2), counted(2))
		x.end(withAbort)
		committed := x.write(p, counted(1))
		x.end(withCommit)
		for _, start := range []int64{1, 3, 4} {
			c.trim(p, start)
			equal(c, "aborts", c.abortsAtStart(p), list(x.abortedFrom(0)))
			equal(c, "what is committed", c.readCommitted(p), committed)
		}
		c.trim(p, 5)
		equal(c, "aborts", c.abortsAtStart(p), []abort{})
		equal(c, "what is committed", c.readCommitted(p), committed)
	})
}

// expireBefore has retention remove the segments before an offset, and no others.
func (p *transacted) expireBefore(offset int64) {
	p.Helper()
	var size int
	for _, b := range p.readAll(p.partition) {
		if b.FirstOffset >= offset {
			size += len(b.bytes())
		}
	}
	p.alter(topicResource(p.name), set(fmt.Sprint("retention.bytes=", size)))
	p.awaitStart(p.partition, offset)
	p.alter(topicResource(p.name), set("retention.bytes=-1"))
}

func abortsOutlastTheirFirstSegment(c *client, protocol txnProtocol) aftermath {
	p, x := c.newTransacted(), c.newTransactor(protocol)
	first := only(c, x.write(p.partition, p.pairs("a=1"))).FirstOffset
	start := p.roll()
	x.write(p.partition, p.pairs("b=1"))
	p.roll()
	x.end(withAbort)
	x.write(p.partition, p.pairs("c=1"))
	x.end(withCommit)
	p.expireBefore(start)
	check := func(c *client) {
		c.expectSpelled(p.partition, "[b=1] abort [c=1] commit", "[c=1]")
		equal(c, "aborts", c.abortsAtStart(p.partition), list(x.abortedFrom(first)))
	}
	check(c)

	return func(c *client) {
		x.resumed(c, p.partition)
		check(c)
	}
}

func transactionsOutlastTheirRecords(c *client, protocol txnProtocol) aftermath {
	p, x := c.newTransacted(), c.newPatientTransactor(protocol)
	x.write(p.partition, p.pairs("a=1"))
	start := p.roll()
	c.append(p.partition, p.pairs("b=1"))
	p.expireBefore(start)
	c.expectStableAt(p.partition, start)

	return func(c *client) {
		x := x.resumed(c, p.partition)
		c.expectStableAt(p.partition, start)
		x.write(p.partition, p.pairs("c=1"))
		x.end(withAbort)
		c.expectStableAt(p.partition, c.endOffset(p.partition))
		c.expectSpelled(p.partition, "b=1 [c=1] abort", "b=1")
	}
}
