package conformance

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// isolatedLookUpsFrom is the version of ListOffsets that has an isolation level.
const isolatedLookUpsFrom = 2

// stableUpTo is the result of a fetch from a log that has an open transaction.
func stableUpTo(offset int64, result fetched) fetched {
	result.LastStableOffset = offset
	return result
}

// listingAborts is the result of a fetch under read_committed, whose list is never null.
func listingAborts(result fetched, aborts ...abort) fetched {
	result.AbortedTransactions = append([]abort{}, aborts...)
	return result
}

func (c *client) expectCommittedFetch(v int16, p position, want fetched) {
	c.Helper()
	expectAnyOrder(c, c.fetch(v, committedOnly(fetchRequest(p))), fetchResponse(p.entry(want)))
}

func TestReadCommittedStopsAtTheFirstOpenTransaction(t *testing.T) {
	c := begin(t)
	p, early, late := c.newPartition(), c.newTransactor(txnV1), c.newTransactor(txnV2)
	c.append(p, counted(2))
	early.write(p, counted(1))
	c.append(p, counted(1))
	late.write(p, counted(1))
	expectStable := func(stable int64) {
		c.Helper()
		log, end := c.readAll(p), c.endOffset(p)
		between := func(from, to int64) fetched {
			outside := func(b batch) bool { return b.FirstOffset+int64(b.LastOffsetDelta) < from || b.FirstOffset >= to }
			return stableUpTo(stable, p.fetched(end, slices.DeleteFunc(slices.Clone(log), outside)...))
		}
		c.eachVersion(kmsg.Fetch, func(c *client, v int16) {
			for offset := range end + 1 {
				c.expectCommittedFetch(v, p.at(offset), listingAborts(between(offset, stable)))
				expect(c, c.fetch(v, fetchRequest(p.at(offset))), fetchResponse(p.entry(between(offset, end))))
			}
			c.expectCommittedFetch(v, p.at(end+1), p.notFetched(offsetOutOfRange))
		})
		equal(c, "stable offset", c.stableOffset(p), stable)
	}
	expectStable(2)
	early.end(withCommit)
	expectStable(4)
	early.write(p, counted(1))
	early.end(withCommit)
	expectStable(4)
	late.end(withCommit)
	expectStable(9)
}

func TestReadCommittedListsEachAbortThatOverlapsTheReply(t *testing.T) {
	begin(t).eachTxnProtocol(func(c *client, protocol txnProtocol) {
		p, long, brief := c.newPartition(), c.newTransactor(protocol), c.newTransactor(protocol)
		long.write(p, counted(1))          // 0
		brief.write(p, counted(1))         // 1
		brief.end(withAbort)               // 2
		kept := brief.write(p, counted(1)) // 3
		brief.end(withCommit)              // 4
		long.write(p, counted(1))          // 5
		long.end(withAbort)                // 6
		brief.add(p)
		brief.end(withAbort)       // 7, which aborts no record.
		brief.write(p, counted(1)) // 8
		brief.end(withAbort)       // 9
		kept = append(kept, c.append(p, counted(1))...)

		log := c.readAll(p)
		byMarker := map[int64]abort{2: brief.abortedFrom(1), 6: long.abortedFrom(0), 9: brief.abortedFrom(8)}
		c.eachVersion(kmsg.Fetch, func(c *client, v int16) {
			for offset := range int64(len(log)) + 1 {
				var aborts []abort
				for last, a := range byMarker {
					if last >= offset {
						aborts = append(aborts, a)
					}
				}
				c.expectCommittedFetch(v, p.at(offset), listingAborts(p.fetched(11, log[offset:]...), aborts...))
			}
			equal(c, "aborts under read_uncommitted", c.fetchOne(v, p.at(0)).AbortedTransactions, nil)
		})
		equal(c, "committed batches", c.readCommitted(p), kept)

		// A broker may list more than a short reply needs.
		aborts := c.fetchCommitted(newest(kmsg.Fetch), p.at(1).limit(1)).AbortedTransactions
		for _, needed := range list(long.abortedFrom(0), brief.abortedFrom(1)) {
			equal(c, fmt.Sprintf("the abort from %d is listed", needed.FirstOffset), slices.ContainsFunc(aborts, func(a abort) bool {
				return a.ProducerID == needed.ProducerID && a.FirstOffset == needed.FirstOffset
			}), true)
		}
	})
}

func TestAnAbortIsListedInEverySegmentOfItsTransaction(t *testing.T) {
	c := begin(t)
	p, x := c.newPartition("segment.ms=1000"), c.newTransactor(txnV2)
	var kept []batch
	for i := range int64(3) {
		x.write(p, stamped(t0+2000*i))
		kept = append(kept, c.append(p, stamped(t0+2000*i))...)
	}
	x.end(withAbort)
	for offset := range int64(7) {
		equal(c, "aborts", c.fetchCommitted(newest(kmsg.Fetch), p.at(offset)).AbortedTransactions, list(x.abortedFrom(0)))
		equal(c, "committed batches", len(c.readCommittedFrom(p, offset)), len(kept[offset/2:]))
	}
	equal(c, "committed batches", c.readCommitted(p), kept)
}

func TestAWaitingReadCommittedFetchIsWokenByTheEndOfATransaction(t *testing.T) {
	c := begin(t)
	for _, r := range list(withCommit, withAbort) {
		p, x := c.newPartition(), c.newTransactor(txnV2)
		answer := c.park(1, committedOnly(fetchRequest(p.at(0))))
		x.write(p, counted(1))
		c.append(p, counted(1))
		expect(c, c.fetchAfterItsWait(1, committedOnly(fetchRequest(p.at(0)))), fetchResponse(p.entry(listingAborts(stableUpTo(0, p.fetched(2))))))

		x.end(r)
		want := listingAborts(p.fetched(3, c.readAll(p)...))
		if r == withAbort {
			want = listingAborts(want, x.abortedFrom(0))
		}
		expect(c, answer(), fetchResponse(p.entry(want)))
	}
}

func TestASessionFollowsTheStableOffset(t *testing.T) {
	c := begin(t)
	p, x := c.newPartition(), c.newTransactor(txnV2)
	s := c.openSession(newest(kmsg.Fetch), committedOnly(fetchRequest(p.at(0))), p.entry(listingAborts(p.fetched(0))))
	x.write(p, counted(2))
	s.expect(committedOnly(fetchRequest()), p.entry(listingAborts(stableUpTo(0, p.fetched(2)))))
	s.expect(committedOnly(fetchRequest()))
	x.end(withAbort)
	s.expect(committedOnly(fetchRequest()), p.entry(listingAborts(p.fetched(3, c.readAll(p)...), x.abortedFrom(0))))
	s.expect(committedOnly(fetchRequest(p.at(3))))
}

func TestListOffsetsUnderReadCommittedSeesOnlyWhatIsStable(t *testing.T) {
	c := begin(t)
	p, x := c.newPartition(), c.newTransactor(txnV2)
	c.append(p, stamped(t0+1, t0+2))
	x.write(p, stamped(t0+3))
	c.append(p, stamped(t0+4))
	type answers struct{ committed, uncommitted listed }
	expectAnswers := func(all map[int64]answers) {
		c.Helper()
		c.eachVersionFrom(kmsg.ListOffsets, isolatedLookUpsFrom, func(c *client, v int16) {
			for timestamp, want := range all {
				req := listOffsetsRequest(p.query(timestamp))
				expect(c, call[*kmsg.ListOffsetsResponse](c, v, req), listOffsetsResponse(p, want.uncommitted))
				req.IsolationLevel = readCommitted
				expect(c, call[*kmsg.ListOffsetsResponse](c, v, req), listOffsetsResponse(p, want.committed))
			}
		})
	}
	expectAnswers(map[int64]answers{
		latest:   {found(2, -1), found(4, -1)},
		earliest: {found(0, -1), found(0, -1)},
		t0 + 2:   {found(1, t0+2), found(1, t0+2)},
		t0 + 3:   {notFound(none), found(2, t0+3)},
		t0 + 4:   {notFound(none), found(3, t0+4)},
	})
	equal(c, "lookup of the largest time", c.lookUpCommitted(newest(kmsg.ListOffsets), p, maxTimestamp), notFound(none))

	// A lookup finds aborted records and markers like any others.
	x.end(withAbort)
	theMarker := found(4, c.readAll(p)[3].MaxTimestamp)
	expectAnswers(map[int64]answers{
		latest: {found(5, -1), found(5, -1)},
		t0 + 3: {found(2, t0+3), found(2, t0+3)},
		t0 + 5: {theMarker, theMarker},
	})
	equal(c, "lookup of the largest time", c.lookUpCommitted(newest(kmsg.ListOffsets), p, maxTimestamp), theMarker)
}
