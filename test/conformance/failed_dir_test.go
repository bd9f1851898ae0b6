package conformance

import (
	"errors"
	"os"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// storageErrorFetchedFrom is the first version of Fetch whose clients know that error.
const storageErrorFetchedFrom = 6

// breakDir puts a file in the place of a directory, and has the broker find out by
// moving a replica there.
func (c *client) breakDir(dir string, probe partition) {
	c.Helper()
	require(c, "break the directory", errors.Join(os.Rename(dir, dir+".gone"), os.WriteFile(dir, nil, 0o644)), nil)
	c.expectDirMove(probe, dir, storageError)
}

// aDirectoryFails needs a broker that has had no group and no transactional id.
func aDirectoryFails(c *client, d disks) {
	bad := d[2]
	for _, name := range list(offsetsTopic, transactionsTopic) {
		c.expectDirMove(topic{name: name}.partition(0), bad, unknownTopicOrPartition)
	}
	lost, kept := c.newPartitionIn(bad), c.newPartitionIn(d[1])
	c.append(lost, counted(2))
	stored := c.append(kept, counted(2))
	group, x := c.newGroup(), c.newTransactor(txnV2)
	c.commit(outsider(group), kept.committedAt(1))
	coordinated := list(c.offsetsPartition(group), c.statePartition(x.txnID))

	c.breakDir(bad, kept)
	for _, p := range append(coordinated, lost) {
		eventually(c, "the leader of "+p.name, noLeader, func() int32 { return c.stateOf(p).leader })
	}
	c.settle()

	c.run("it is described", func(c *client) { describesTheFailedDirectory(c, d, kept) })
	c.run("its replicas are offline", func(c *client) { showsTheReplicaOffline(c, lost) })
	c.run("its partitions refuse", func(c *client) { refusesInTheFailedDirectory(c, lost) })
	c.run("its coordinators resign", func(c *client) {
		equal(c, "FindCoordinator error for a group", c.findCoordinator(group).ErrorCode, coordinatorNotAvailable)
		equal(c, "FindCoordinator error for a transaction", c.findTxnCoordinator(x.txnID).ErrorCode, coordinatorNotAvailable)
		c.expectNotCoordinator(group, kept)
		x.on(c).expectNotTxnCoordinator(kept)
	})
	c.run("nothing moves in or out", func(c *client) {
		missing := missingTopic().partition(0)
		c.eachVersion(kmsg.AlterReplicaLogDirs, func(c *client, v int16) {
			c.expectDirMoves(v, codes{kept: storageError, missing: storageError, lost: storageError}, into(bad, kept, missing), into(d[0], lost))
		})
	})
	c.run("the other directories serve", func(c *client) {
		stored = append(stored, c.append(kept, counted(1))...)
		c.expectDirMove(kept, d[0], differs[int16]("moves-beside-a-failure", none, storageError))
		c.awaitIn(kept, differs("moves-beside-a-failure", d[0], d[1]))
		equal(c, "batches", c.readAll(kept), stored)
		spread := c.spreadOf(c.newTopic(6), 6)
		equal(c, "new partitions in them", spread[d[0]]+spread[d[1]], 6)
	})
	c.run("its topics can be deleted", func(c *client) {
		require(c, "DeleteTopics error", only(c, c.deleteTopics(newest(kmsg.DeleteTopics), byName(lost.name)).Topics).ErrorCode, none)
		c.settle()
		equal(c, "the topic exists", c.exists(lost.name), false)
		equal(c, "ListOffsets error", c.lookUp(lost, latest).ErrorCode, differs[int16]("deleted-while-offline", unknownTopicOrPartition, storageError))
	})
}

func describesTheFailedDirectory(c *client, d disks, kept partition) {
	c.eachVersion(kmsg.DescribeLogDirs, func(c *client, v int16) {
		dirs := c.describeLogDirs(v, nil).Dirs
		require(c, "directories", len(dirs), len(d))
		equal(c, "the failed one", dirs[2], kmsg.DescribeLogDirsResponseDir{Dir: d[2], ErrorCode: storageError, TotalBytes: -1, UsableBytes: -1})
		for _, dir := range dirs[:2] {
			equal(c, "another's error", dir.ErrorCode, none)
			equal(c, "another's capacity is given", dir.TotalBytes > 0, v >= 4)
		}
	})
	equal(c, "the directories of the replica that was to move in", c.whereIs(kept), whereabouts{current: d[1]})
}

func showsTheReplicaOffline(c *client, p partition) {
	equal(c, "offline replicas on a page", c.paged(p).OfflineReplicas, ids(nodeID))
	c.eachVersion(kmsg.Metadata, func(c *client, v int16) {
		want := p.metadata(1)
		want.Partitions = list(kmsg.MetadataResponseTopicPartition{
			ErrorCode: leaderNotAvailable, Leader: noLeader, LeaderEpoch: 1, Replicas: ids(nodeID), OfflineReplicas: ids(nodeID),
		})
		expect(c, c.metadata(v, metadataRequest(p.name)), c.metadataResponse(want))
	})
}

func refusesInTheFailedDirectory(c *client, p partition) {
	c.eachVersion(kmsg.Produce, func(c *client, v int16) {
		expect(c, c.produce(v, produceRequest(p.holding(counted(1).bytes()))), produceResponse(p, refused(storageError)))
	})
	c.eachVersion(kmsg.Fetch, func(c *client, v int16) {
		var code int16 = storageError
		if v < storageErrorFetchedFrom {
			code = notLeaderOrFollower
		}
		equal(c, "Fetch error", c.fetchOne(v, p.at(0)).ErrorCode, code)
	})
	c.eachVersion(kmsg.ListOffsets, func(c *client, v int16) {
		expect(c, c.listOffsets(v, p.query(latest)), listOffsetsResponse(p, notFound(storageError)))
	})
	c.eachVersion(kmsg.OffsetForLeaderEpoch, func(c *client, v int16) { c.expectEpochEnd(v, p, -1, 0, noEpochEnd(storageError)) })
	c.eachVersion(kmsg.DeleteRecords, func(c *client, v int16) { c.expectTrim(v, p, 1, storageError, -1) })
	described := c.describeProducers(kmsg.DescribeProducersRequestTopic{Topic: p.name, Partitions: list(p.index)})
	equal(c, "DescribeProducers error", only(c, only(c, described.Topics).Partitions).ErrorCode, storageError)
}
