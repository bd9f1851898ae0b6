package conformance

import (
	"math"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// The versions of TxnOffsetCommit at which fields and errors begin.
const (
	stageLeaderEpochFrom = 2
	stageMemberFrom      = 3
	stageAbortableFrom   = 4
	// stageByTopicIDFrom also has errors of its own for a missing group and a stale member epoch.
	stageByTopicIDFrom = 6
)

// eachStagingVersion runs a subtest for the versions of TxnOffsetCommit from first
// on, each with a new transactor of the protocol that the version belongs to.
func (c *client) eachStagingVersion(first int16, test func(c *client, x *transactor, v int16)) {
	c.eachVersionFrom(kmsg.TxnOffsetCommit, first, func(c *client, v int16) {
		protocol := txnV1
		if v >= txnV2.offsetCommit {
			protocol = txnV2
		}
		test(c, c.newTransactor(protocol), v)
	})
}

// stagingRequest is what by.request is for OffsetCommit.
func (x *transactor) stagingRequest(by committer, commits ...commit) *kmsg.TxnOffsetCommitRequest {
	req := &kmsg.TxnOffsetCommitRequest{
		TransactionalID: x.txnID, ProducerID: x.id, ProducerEpoch: x.epoch,
		Group: by.group, Generation: by.generation, MemberID: by.memberID, InstanceID: by.instance,
	}
	for _, plain := range by.request(commits...).Topics {
		t := kmsg.TxnOffsetCommitRequestTopic{Topic: plain.Topic, TopicID: plain.TopicID}
		for _, p := range plain.Partitions {
			t.Partitions = append(t.Partitions, kmsg.TxnOffsetCommitRequestTopicPartition{
				Partition: p.Partition, Offset: p.Offset, LeaderEpoch: p.LeaderEpoch, Metadata: p.Metadata,
			})
		}
		req.Topics = append(req.Topics, t)
	}
	return req
}

// expectStaging is expectCommit for TxnOffsetCommit.
func (c *client) expectStaging(v int16, req *kmsg.TxnOffsetCommitRequest, answers ...kmsg.OffsetCommitResponseTopic) {
	c.Helper()
	want := &kmsg.TxnOffsetCommitResponse{}
	for _, answer := range answers {
		t := kmsg.TxnOffsetCommitResponseTopic{Topic: answer.Topic, TopicID: answer.TopicID}
		for _, p := range answer.Partitions {
			t.Partitions = append(t.Partitions, kmsg.TxnOffsetCommitResponseTopicPartition(p))
		}
		want.Topics = append(want.Topics, t)
	}
	expectAnyOrder(c, call[*kmsg.TxnOffsetCommitResponse](c, v, req), want)
}

// tryStage returns the error code for one offset.
func (x *transactor) tryStage(v int16, by committer, o commit) int16 {
	x.c.Helper()
	return only(x.c, only(x.c, call[*kmsg.TxnOffsetCommitResponse](x.c, v, x.stagingRequest(by, o)).Topics).Partitions).ErrorCode
}

// announce does what the transactor's protocol requires before it stages offsets of a group.
func (x *transactor) announce(group string) {
	x.c.Helper()
	if x.protocol == txnV1 {
		x.addOffsets(group)
	}
}

// stage puts offsets into the transaction, which it opens if need be.
func (x *transactor) stage(by committer, commits ...commit) {
	x.c.Helper()
	x.stageAt(x.c, by, commits...)
}

// stageAt is stage for a group that another node coordinates.
func (x *transactor) stageAt(coordinator *client, by committer, commits ...commit) {
	x.c.Helper()
	x.announce(by.group)
	for _, t := range call[*kmsg.TxnOffsetCommitResponse](coordinator, x.protocol.offsetCommit, x.stagingRequest(by, commits...)).Topics {
		for _, p := range t.Partitions {
			require(x.c, "TxnOffsetCommit error", p.ErrorCode, none)
		}
	}
}

// orIllegalGeneration is the error that a version of TxnOffsetCommit has for one of the newest's.
func orIllegalGeneration(v, code int16) int16 {
	if v < stageByTopicIDFrom {
		return illegalGeneration
	}
	return code
}

func TestTxnOffsetCommitStoresEveryField(t *testing.T) {
	c := begin(t)
	a, b := c.newTopic(3), c.newTopic(2)
	c.eachStagingVersion(0, func(c *client, x *transactor, v int16) {
		group := c.newGroup()
		commits := list(
			commit{a.partition(0), 42, 7, new("größe \x00")},
			commit{a.partition(1), math.MaxInt64, 0, nil},
			commit{a.partition(2), -5, -1, new("")},
			commit{b.partition(1), -1, math.MaxInt32, new("none")})
		x.announce(group)
		c.expectStaging(v, x.stagingRequest(outsider(group), commits...),
			a.commitAnswer([2]int32{0, none}, [2]int32{1, none}, [2]int32{2, none}), b.commitAnswer([2]int32{1, none}))
		c.expectOffsets(newest(kmsg.OffsetFetch), offsetsOf(group))
		c.expectClassicGroup(classicGroup{Group: group, State: classicEmpty})

		x.end(withCommit)
		commits[1].metadata = new("")
		for i := range commits {
			if v < stageLeaderEpochFrom {
				commits[i].leaderEpoch = -1
			}
		}
		c.expectOffsets(newest(kmsg.OffsetFetch), offsetsOf(group), commits...)
	})
}

func TestTxnOffsetCommitJudgesEachPartition(t *testing.T) {
	const longest = 4096
	c := begin(t)
	known, missing := c.newTopic(2), missingTopic()
	at := func(index int32) commit { return known.partition(index).committedAt(1) }
	c.eachStagingVersion(0, func(c *client, x *transactor, v int16) {
		group, noTopic := c.newGroup(), int32(unknownTopicOrPartition)
		if v >= stageByTopicIDFrom {
			noTopic = unknownTopicID
		}
		unknown := missing.commitAnswer([2]int32{0, noTopic})

		// With nothing to store, no coordinator is asked.
		c.expectStaging(v, x.stagingRequest(outsider(group)))
		req := x.stagingRequest(outsider(""), missing.partition(0).committedAt(1))
		req.Topics = append(req.Topics, kmsg.TxnOffsetCommitRequestTopic{Topic: known.name, TopicID: known.id})
		c.expectStaging(v, req, unknown)
		equal(c, "the transaction's state", c.describeTxn(x.txnID).State, txnEmpty)

		c.expectStaging(v, x.stagingRequest(outsider(""), missing.partition(0).committedAt(1), at(0)), unknown, known.commitAnswer([2]int32{0, invalidGroupID}))

		fitting := at(0).noting(strings.Repeat("é", longest))
		x.announce(group)
		c.expectStaging(v,
			x.stagingRequest(outsider(group), missing.partition(0).committedAt(1), at(-1), fitting, at(1).noting(strings.Repeat("e", longest+1)), at(2)),
			unknown, known.commitAnswer(
				[2]int32{-1, unknownTopicOrPartition}, [2]int32{0, none}, [2]int32{1, offsetMetadataTooLarge}, [2]int32{2, unknownTopicOrPartition}))
		x.end(withCommit)
		c.expectOffsets(newest(kmsg.OffsetFetch), offsetsOf(group), fitting)
	})
}

func TestTxnOffsetCommitIsVerifiedOrAddsItsPartition(t *testing.T) {
	c := beginVerifying(t)
	o := c.newPartition().committedAt(1)
	c.eachStagingVersion(0, func(c *client, x *transactor, v int16) {
		by := outsider(c.newGroup())
		if x.protocol == txnV2 {
			equal(c, "error", x.tryStage(v, by, o), none)
			described := c.describeTxn(x.txnID)
			equal(c, "the transaction's state", described.State, txnOngoing)
			equal(c, "its partitions", described.Topics,
				list(kmsg.DescribeTransactionsResponseTransactionStateTopic{Topic: offsetsTopic, Partitions: list(c.offsetsPartition(by.group).index)}))
			late := x.as(x.producer)
			x.end(withAbort)
			equal(c, "error after the end", late.tryStage(v, by, o), invalidProducerEpoch)
		} else {
			var notAdded int16 = invalidTxnState
			if v >= stageAbortableFrom {
				notAdded = transactionAbortable
			}
			equal(c, "error with no transaction", x.tryStage(v, by, o), notAdded)
			x.add(o.partition)
			equal(c, "error in a transaction without the group", x.tryStage(v, by, o), notAdded)
			x.addOffsets(by.group)
			equal(c, "error", x.tryStage(v, by, o), none)
			x.end(withAbort)
			equal(c, "error after the end", x.tryStage(v, by, o), notAdded)
		}
		equal(c, "the transaction's state", c.describeTxn(x.txnID).State, txnAborted)
		c.expectStable(by.group, o.committedAt(-1))
	})
}

func TestTxnOffsetCommitNeedsTheCurrentProducer(t *testing.T) {
	c := begin(t)
	o := c.newPartition().committedAt(1)
	c.eachStagingVersion(0, func(c *client, x *transactor, v int16) {
		by := outsider(c.newGroup())
		x.announce(by.group)
		equal(c, "error for a later epoch", x.as(x.raised(1)).tryStage(v, by, o), invalidProducerEpoch)
		equal(c, "error for no epoch", x.as(producer{x.id, -1}).tryStage(v, by, o), invalidProducerEpoch)
		equal(c, "error for another producer id", x.as(producer{math.MaxInt64, x.epoch}).tryStage(v, by, o), invalidProducerIDMapping)
		equal(c, "error for no producer id", x.as(noProducer).tryStage(v, by, o), invalidProducerIDMapping)
		stranger := c.transactorNamed(freshTxnID(), x.protocol).as(x.producer)
		equal(c, "error for an unknown transactional id", stranger.tryStage(v, by, o), invalidProducerIDMapping)
		stranger.txnID = ""
		equal(c, "error for an empty transactional id", stranger.tryStage(v, by, o), invalidRequest)
		equal(c, "state of the group", c.describeClassicGroup(by.group).State, classicDead)

		// The group's partition knows the new epoch from the marker, and any other has to ask.
		x.stage(by, o)
		zombie := x.as(x.producer)
		x.init()
		elsewhere := groupWhere(func(group string) bool { return c.offsetsPartition(group) != c.offsetsPartition(by.group) })
		c.awaitCoordinator(elsewhere)
		for _, group := range list(by.group, elsewhere) {
			equal(c, "error once fenced", zombie.tryStage(v, outsider(group), o), invalidProducerEpoch)
			c.expectStable(group, o.committedAt(-1))
		}
	})
}

func TestTxnOffsetCommitForAMemberNeedsItsGroup(t *testing.T) {
	c := begin(t)
	o := c.newPartition().committedAt(1)
	c.eachStagingVersion(stageMemberFrom, func(c *client, x *transactor, v int16) {
		group := c.newGroup()
		x.announce(group)
		equal(c, "error", x.tryStage(v, committer{group, "member", nil, 0}, o), orIllegalGeneration(v, groupIDNotFound))
		equal(c, "state of the group", c.describeClassicGroup(group).State, classicDead)
		equal(c, "error with no generation", x.tryStage(v, committer{group, "member", new("static"), -1}, o), none)
		equal(c, "error once the group exists", x.tryStage(v, committer{group, "member", nil, 0}, o), unknownMemberID)
	})
}

func TestAClassicGroupFencesTheProducersThatNameAMember(t *testing.T) {
	c := begin(t)
	p := c.newPartition()
	c.eachStagingVersion(0, func(c *client, x *transactor, v int16) {
		m := c.newWorker(c.newGroup()).as("static").lead(nil)
		x.announce(m.group)
		equal(c, "error with no member", x.tryStage(v, outsider(m.group), p.committedAt(1)), none)
		equal(c, "the member's error", x.tryStage(v, m.committer(), p.committedAt(2)), none)
		if v >= stageMemberFrom {
			for name, test := range map[string]struct {
				by   committer
				want int16
			}{
				"a stranger":           {committer{m.group, "stranger", nil, m.generation}, unknownMemberID},
				"only a generation":    {committer{m.group, "", nil, m.generation}, unknownMemberID},
				"an unknown instance":  {committer{m.group, m.id, new("other"), m.generation}, unknownMemberID},
				"another's instance":   {committer{m.group, "stranger", m.instance, m.generation}, fencedInstanceID},
				"only an instance":     {committer{m.group, "", m.instance, -1}, fencedInstanceID},
				"no generation":        {committer{m.group, m.id, m.instance, -1}, illegalGeneration},
				"an older generation":  {committer{m.group, m.id, m.instance, m.generation - 1}, illegalGeneration},
				"a future generation":  {committer{m.group, m.id, m.instance, m.generation + 1}, illegalGeneration},
				"an empty instance id": {committer{m.group, "", new(""), -1}, unknownMemberID},
			} {
				equal(c, "error for "+name, x.tryStage(v, test.by, p.committedAt(3)), test.want)
			}
		}
		x.end(withCommit)
		c.expectStable(m.group, p.committedAt(2))
	})
}

func TestOffsetsAreStagedThroughoutAClassicRebalance(t *testing.T) {
	c := begin(t)
	o := c.newPartition().committedAt(1)
	c.eachStagingVersion(stageMemberFrom, func(c *client, x *transactor, v int16) {
		m := c.newWorker(c.newGroup()).lead(nil)
		before := m.committer()
		x.announce(m.group)
		m.disturb()
		equal(c, "error while members join", x.tryStage(v, before, o), none)
		m.join()
		equal(c, "OffsetCommit error before the SyncGroup", c.tryCommit(newest(kmsg.OffsetCommit), m.committer(), o), rebalanceInProgress)
		equal(c, "error before the SyncGroup", x.tryStage(v, m.committer(), o), none)
		equal(c, "error for the last generation", x.tryStage(v, before, o), illegalGeneration)
	})
}

func TestAConsumerGroupFencesTheProducersThatNameAMember(t *testing.T) {
	begin(t).eachStagingVersion(0, func(c *client, x *transactor, v int16) {
		m, orders := c.soleConsumer(1)
		group, p := m.g.id, orders.partition(0)
		x.announce(group)
		equal(c, "error with no member", x.tryStage(v, outsider(group), p.committedAt(1)), none)
		equal(c, "the member's error", x.tryStage(v, m.committerIn(m.epoch), p.committedAt(2)), none)
		if v >= stageMemberFrom {
			equal(c, "error with any instance id", x.tryStage(v, committer{group, m.id(), new("any"), m.epoch}, p.committedAt(2)), none)
			for _, by := range list(committer{group, "stranger", nil, m.epoch}, committer{group, "", nil, -2}, committer{group, "", new("any"), -1}) {
				equal(c, "error for a stranger", x.tryStage(v, by, p.committedAt(3)), unknownMemberID)
			}
			for _, epoch := range list(-1, m.epoch-1, m.epoch+1) {
				equal(c, "error for another epoch", x.tryStage(v, m.committerIn(epoch), p.committedAt(3)), orIllegalGeneration(v, staleMemberEpoch))
			}
			m.leave(leaveEpoch)
			equal(c, "error after leaving", x.tryStage(v, m.committerIn(m.epoch), p.committedAt(3)), unknownMemberID)
		}
		x.end(withCommit)
		c.expectStable(group, p.committedAt(2))
	})
}

func TestAnOlderEpochStagesOnlyPartitionsHeldSinceThen(t *testing.T) {
	begin(t).eachStagingVersion(stageMemberFrom, func(c *client, x *transactor, v int16) {
		m, orders := c.soleConsumer(1)
		old, refunds := m.committerIn(m.epoch), c.newTopic(1)
		m.subscribe(orders, refunds)
		m.g.converge(orders.first(1), refunds.first(1))
		held, gained := orders.partition(0), refunds.partition(0)
		x.announce(old.group)
		equal(c, "error for a partition held throughout", x.tryStage(v, old, held.committedAt(1)), none)
		stale := [2]int32{0, int32(orIllegalGeneration(v, staleMemberEpoch))}
		c.expectStaging(v, x.stagingRequest(old, held.committedAt(2), gained.committedAt(2)), orders.commitAnswer(stale), refunds.commitAnswer(stale))
		x.end(withCommit)
		c.expectStable(old.group, held.committedAt(1), gained.committedAt(-1))
	})
}

func TestRequestsBehindATxnOffsetCommitWaitForItsVerification(t *testing.T) {
	c := begin(t)
	orders := c.newTopic(2)
	a, b := orders.partition(0), orders.partition(1)
	c.eachTxnProtocol(func(c *client, protocol txnProtocol) {
		x, by := c.newTransactor(protocol), outsider(c.newGroup())
		x.announce(by.group)
		c.send(protocol.offsetCommit, x.stagingRequest(by, a.committedAt(1), b.committedAt(1)))
		c.send(newest(kmsg.OffsetCommit), by.request(a.committedAt(2)))
		c.send(protocol.offsetCommit, x.stagingRequest(by, b.committedAt(3)))
		c.send(protocol.end, &kmsg.EndTxnRequest{TransactionalID: x.txnID, ProducerID: x.id, ProducerEpoch: x.epoch, Commit: true})
		receive[*kmsg.TxnOffsetCommitResponse](c)
		receive[*kmsg.OffsetCommitResponse](c)
		receive[*kmsg.TxnOffsetCommitResponse](c)
		require(c, "EndTxn error", receive[*kmsg.EndTxnResponse](c).ErrorCode, none)
		x.awaitState(txnCommitted)
		c.expectStable(by.group, a.committedAt(2), b.committedAt(3))
	})
}
