package conformance

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// fetchStable is fetchOffsets with require_stable.
func (c *client) fetchStable(v int16, queries ...kmsg.OffsetFetchRequestGroup) *kmsg.OffsetFetchResponse {
	c.Helper()
	req := offsetFetchRequest(queries...)
	req.RequireStable = true
	return call[*kmsg.OffsetFetchResponse](c, v, req)
}

// unstableMark stands, in the offset of a commit, for a partition that require_stable refuses.
const unstableMark = -unstableOffsetCommit

func (p partition) unstable() commit { return p.committedAt(unstableMark) }

// holdingStable is holdingOffsets for commits that may be unstable.
func holdingStable(group string, commits ...commit) groupOffsets {
	result := holdingOffsets(group, commits...)
	for _, t := range result.Topics {
		for i := range t.Partitions {
			if p := &t.Partitions[i]; p.Offset == unstableMark {
				p.Offset, p.ErrorCode = -1, unstableOffsetCommit
			}
		}
	}
	return result
}

// expectStable asks with require_stable for the partitions of the commits.
func (c *client) expectStable(group string, want ...commit) {
	c.Helper()
	var asked []partition
	for _, o := range want {
		asked = append(asked, o.partition)
	}
	expect(c, c.fetchStable(newest(kmsg.OffsetFetch), offsetsOf(group, asked...)), offsetFetchResponse(holdingStable(group, want...)))
}

func TestRequireStableRefusesOnlyPartitionsWithAStagedOffset(t *testing.T) {
	c := begin(t)
	group, other, orders := c.newGroup(), c.newGroup(), c.newTopic(4)
	replaced, added, untouched, unused := orders.partition(0), orders.partition(1), orders.partition(2), orders.partition(3)
	old := commit{replaced, 1, 5, new("note")}
	c.commit(outsider(group), old, untouched.committedAt(2))
	c.commit(outsider(other), old)
	c.newTransactor(txnV2).stage(outsider(group), replaced.committedAt(10), added.committedAt(11))

	named := offsetsOf(group, replaced, added, untouched, unused)
	c.eachVersion(kmsg.OffsetFetch, func(c *client, v int16) {
		c.expectOffsets(v, named, old, added.committedAt(-1), untouched.committedAt(2), unused.committedAt(-1))
		if v < stableOffsetsFrom {
			return
		}
		want := holdingStable(group, replaced.unstable(), added.unstable(), untouched.committedAt(2), unused.committedAt(-1))
		expect(c, c.fetchStable(v, named), offsetFetchResponse(want))
		// A listing leaves out a partition that has nothing but a staged offset.
		expectAnyOrder(c, c.fetchStable(v, offsetsOf(group)), offsetFetchResponse(holdingStable(group, replaced.unstable(), untouched.committedAt(2))))
		if v >= batchedFetchFrom {
			expect(c, c.fetchStable(v, offsetsOf(other, replaced), named), offsetFetchResponse(holdingOffsets(other, old), want))
		}
	})
}

func TestStagedOffsetsCountOnlyOnceTheirTransactionCommits(t *testing.T) {
	c := begin(t)
	p := c.newPartition()
	c.eachTxnProtocol(func(c *client, protocol txnProtocol) {
		x, groups := c.newTransactor(protocol), list(c.newGroup(), c.newGroup())
		for i, step := range []struct {
			end  func()
			want int64
		}{
			{func() { x.end(withAbort) }, -1},
			{func() { x.end(withCommit) }, 1},
			{func() { x.end(withAbort) }, 1},
			{func() { x.init() }, 1},
			{func() { x.end(withCommit) }, 4},
		} {
			for _, group := range groups {
				x.stage(outsider(group), p.committedAt(99))
				x.stage(outsider(group), p.committedAt(int64(i)))
				c.expectStable(group, p.unstable())
			}
			step.end()
			for _, group := range groups {
				c.expectStable(group, p.committedAt(step.want))
			}
		}
	})
}

func TestStagedOffsetsAreLoggedInKafkasFormat(t *testing.T) {
	c := begin(t)
	p := c.newPartition()
	c.eachTxnProtocol(func(c *client, protocol txnProtocol) {
		x, group := c.newTransactor(protocol), c.newGroup()
		writer := x.producer
		x.stage(outsider(group), commit{p, 42, 7, new("note")})
		x.end(withCommit)
		logged := slices.DeleteFunc(c.readAll(c.offsetsPartition(group)), func(b batch) bool { return b.ProducerID != x.id })
		require(c, "the producer's batches", len(logged), 2)
		staged, ending := logged[0], logged[1]
		equal(c, "attributes, epoch and sequence",
			list(int32(staged.Attributes), int32(staged.ProducerEpoch), staged.FirstSequence), list(transactionalBit, int32(writer.epoch), 0))
		equal(c, "marker", c.markerIn(ending), marker{ending.FirstOffset, x.producer, withCommit})

		var got kmsg.OffsetCommitValue
		r := only(c, c.recordsOf(staged))
		equal(c, "key", r.Key, (&kmsg.OffsetCommitKey{Version: 1, Group: group, Topic: p.name}).AppendTo(nil))
		require(c, "decode the value", got.ReadFrom(r.Value), nil)
		c.expectRecent(got.CommitTimestamp)
		want := kmsg.OffsetCommitValue{Version: 4, Offset: 42, LeaderEpoch: 7, Metadata: "note", CommitTimestamp: got.CommitTimestamp, TopicID: p.id}
		equal(c, "value", r.Value, want.AppendTo(nil))
	})
}

// A contest is commits to the same partitions, plain and from three transactions, of which one is still open.
type contest struct {
	group  string
	orders topic
	open   *transactor
}

func (c *client) beginContest() contest {
	c.Helper()
	by, orders := outsider(c.newGroup()), c.newTopic(5)
	at := func(index int32, offset int64) commit { return orders.partition(index).committedAt(offset) }
	first, committed, aborted := c.transactorNamed(freshTxnID(), txnV1), c.newTransactor(txnV2), c.newTransactor(txnV2)
	first.timeout = longestTxnTimeout
	first.init().stage(by, at(0, 10), at(1, 10), at(2, 10), at(3, 10))
	c.commit(by, at(0, 20), at(3, 20), at(4, 20))
	committed.stage(by, at(1, 30))
	aborted.stage(by, at(2, 40), at(4, 40))
	first.stage(by, at(3, 50))
	committed.end(withCommit)
	aborted.end(withAbort)
	return contest{by.group, orders, first}
}

// holding has an offset for each partition.
func (k contest) holding(offsets ...int64) (commits []commit) {
	for i, offset := range offsets {
		commits = append(commits, k.orders.partition(int32(i)).committedAt(offset))
	}
	return commits
}

func (k contest) expectUndecided(c *client) {
	c.Helper()
	c.expectStable(k.group, k.holding(unstableMark, unstableMark, unstableMark, unstableMark, 20)...)
	c.expectOffsets(newest(kmsg.OffsetFetch), offsetsOf(k.group), slices.Delete(k.holding(20, 30, -1, 20, 20), 2, 3)...)
}

// expectDecided wants, once the open transaction has committed, the last offset that was written for each partition and not aborted.
func (k contest) expectDecided(c *client) {
	c.Helper()
	c.expectStable(k.group, k.holding(20, 30, 10, 50, 20)...)
}

// decideAfterRestart finds the contest as it was left, and ends it.
func (k contest) decideAfterRestart(c *client) {
	k.open.c = c
	c.awaitCoordinator(k.group)
	c.awaitTxnCoordinator(k.open.txnID)
	k.expectUndecided(c)
	k.open.end(withCommit)
	k.expectDecided(c)
}

func (k contest) checkAfterRestart(c *client) {
	c.awaitCoordinator(k.group)
	k.expectDecided(c)
}

func TestTheLaterRecordWinsBetweenPlainAndTransactionalCommits(t *testing.T) {
	c := begin(t)
	k := c.beginContest()
	k.expectUndecided(c)
	k.open.end(withCommit)
	k.expectDecided(c)
}

func TestDeletionTakesStagedOffsetsAlong(t *testing.T) {
	c := begin(t)
	for name, remove := range map[string]func(c *client, group string, p partition) partition{
		"OffsetDelete": func(c *client, group string, p partition) partition {
			c.expectOffsetDeletion(group, none, map[partition]int16{p: none})
			return p
		},
		"DeleteGroups": func(c *client, group string, p partition) partition {
			c.expectGroupDeletion(newest(kmsg.DeleteGroups), map[string]int16{group: none})
			return p
		},
		"DeleteTopics": func(c *client, group string, p partition) partition {
			c.remove(p.topic)
			eventually(c, "OffsetFetch error by name", none, func() int16 {
				return only(c, only(c, c.fetchStable(stableOffsetsFrom, offsetsOf(group, p)).Topics).Partitions).ErrorCode
			})
			return c.newTopicNamed(p.name, 1).partition(0)
		},
	} {
		c.run(name, func(c *client) {
			x, group, p := c.newTransactor(txnV2), c.newGroup(), c.newPartition()
			x.stage(outsider(group), p.committedAt(1))
			p = remove(c, group, p)
			c.expectStable(group, p.committedAt(-1))
			x.end(withCommit)
			c.expectOffsets(stableOffsetsFrom, offsetsOf(group))

			// What is staged after a deletion counts.
			x.stage(outsider(group), p.committedAt(2))
			p = remove(c, group, p)
			x.stage(outsider(group), p.committedAt(3))
			x.end(withCommit)
			c.expectStable(group, p.committedAt(3))
		})
	}
}

// stagedOffsetsHoldOffExpiry is for a broker that sweeps often.
func stagedOffsetsHoldOffExpiry(c *client) {
	x, p := c.newTransactor(txnV2), c.newPartition()
	replaced, fresh := c.newGroup(), c.newGroup()
	for _, group := range list(replaced, fresh) {
		x.stage(outsider(group), p.committedAt(1))
	}
	c.commitFor(0, outsider(replaced), p.committedAt(2))
	c.awaitOffsetSweep(p)
	equal(c, "the overdue offset", c.committed(replaced, p), 2)
	equal(c, "state of the group that has only a staged offset", c.describeClassicGroup(fresh).State, classicEmpty)

	x.end(withAbort)
	c.awaitClassicGroup(replaced, classicDead, 0)
	c.awaitClassicGroup(fresh, classicDead, 0)
}

func TestAMarkerForStagedOffsetsIsFencedByBothEpochs(t *testing.T) {
	const coordinatorEpoch = 1 << 20 // above any that a real coordinator has used
	c := begin(t)
	x, group, p := c.newTransactor(txnV1).init(), c.newGroup(), c.newPartition()
	shard := c.offsetsPartition(group)
	mark := func(by producer, epoch int32, r txnResult) int16 {
		req := &kmsg.WriteTxnMarkersRequest{Markers: list(kmsg.WriteTxnMarkersRequestMarker{
			ProducerID: by.id, ProducerEpoch: by.epoch, Committed: bool(r), CoordinatorEpoch: epoch,
			Topics: list(kmsg.WriteTxnMarkersRequestMarkerTopic{Topic: shard.name, Partitions: list(shard.index)}),
		})}
		resp := call[*kmsg.WriteTxnMarkersResponse](c, newest(kmsg.WriteTxnMarkers), req)
		return only(c, only(c, only(c, resp.Markers).Topics).Partitions).ErrorCode
	}
	x.stage(outsider(group), p.committedAt(1))
	equal(c, "error", mark(x.producer, coordinatorEpoch, withCommit), none)
	c.expectStable(group, p.committedAt(1))

	x.stage(outsider(group), p.committedAt(2))
	equal(c, "error for an older coordinator", mark(x.producer, coordinatorEpoch-1, withCommit), coordinatorFenced)
	equal(c, "error for an older producer", mark(x.raised(-1), coordinatorEpoch, withCommit), invalidProducerEpoch)
	c.expectStable(group, p.unstable())
	equal(c, "error", mark(x.producer, coordinatorEpoch, withAbort), none)
	c.expectStable(group, p.committedAt(1))
}

func TestClusterMovesStagedOffsetsWithTheirGroup(t *testing.T) {
	c := beginCluster(t)
	k, next := c.beginContest(), c.on(2)
	// A node that has heard of the move knows of these too.
	p, committing, aborting := c.newPartition(), c.newTransactor(txnV1), c.newTransactor(txnV2)
	next.awaitCoordinator(k.group)
	k.expectUndecided(next)
	c.awaitMove(k.group)
	c.eachVersion(kmsg.TxnOffsetCommit, func(c *client, v int16) {
		c.expectStaging(v, k.open.stagingRequest(outsider(k.group), k.holding(99)...), k.orders.commitAnswer([2]int32{0, notCoordinator}))
	})

	// Verification and markers go from one node to another, and then the group's coordinator dies.
	committing.stageAt(next, outsider(k.group), p.committedAt(1))
	aborting.stageAt(next, outsider(k.group), p.committedAt(2))
	aborting.end(withAbort)
	c.kill(2)
	committing.decide(withCommit)
	c.awaitBrokers(1, 3)
	c.awaitCoordinator(k.group)
	committing.awaitState(txnCommitted)
	c.expectStable(k.group, p.committedAt(1))
	c.expectOffsetDeletion(k.group, none, map[partition]int16{p: none})

	k.expectUndecided(c)
	k.open.end(withCommit)
	k.expectDecided(c)
	last := c.on(3)
	last.awaitCoordinator(k.group)
	k.expectDecided(last)
}
