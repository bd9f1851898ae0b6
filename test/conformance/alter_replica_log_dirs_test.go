package conformance

import (
	"path/filepath"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const moveThrottle = "replica.alter.log.dirs.io.max.bytes.per.second"

type dirMove = kmsg.AlterReplicaLogDirsRequestDir

// into asks for partitions to go to a directory.
func into(dir string, partitions ...partition) dirMove {
	m := dirMove{Dir: dir}
	for name, indexes := range byTopic(partitions) {
		m.Topics = append(m.Topics, kmsg.AlterReplicaLogDirsRequestDirTopic{Topic: name, Partitions: indexes})
	}
	return m
}

// expectDirMoves checks that the response names each topic and each partition once.
func (c *client) expectDirMoves(v int16, want codes, moves ...dirMove) {
	c.Helper()
	resp, rest := new(kmsg.AlterReplicaLogDirsResponse), inOrder(want)
	for name, indexes := range byTopic(rest) {
		answer := kmsg.AlterReplicaLogDirsResponseTopic{Topic: name}
		for i, index := range indexes {
			answer.Partitions = append(answer.Partitions, kmsg.AlterReplicaLogDirsResponseTopicPartition{Partition: index, ErrorCode: want[rest[i]]})
		}
		resp.Topics, rest = append(resp.Topics, answer), rest[len(indexes):]
	}
	expectAnyOrder(c, call[*kmsg.AlterReplicaLogDirsResponse](c, v, &kmsg.AlterReplicaLogDirsRequest{Dirs: moves}), resp)
}

func (c *client) expectDirMove(p partition, dir string, code int16) {
	c.Helper()
	c.expectDirMoves(newest(kmsg.AlterReplicaLogDirs), codes{p: code}, into(dir, p))
}

// moveTo returns once a replica is in a directory, and no other.
func (c *client) moveTo(p partition, dir string) {
	c.Helper()
	c.expectDirMove(p, dir, none)
	c.awaitIn(p, dir)
}

func eachMoveIsJudgedAlone(c *client, d disks) {
	c.eachVersion(kmsg.AlterReplicaLogDirs, func(c *client, v int16) {
		p, stays, missing := c.newPartitionIn(d[0]), c.newPartitionIn(d[1]), missingTopic().partition(0)
		beyond, negative, illegal := p.partition(1), p.partition(-1), topic{name: "a b"}.partition(0)

		// A path is compared as it is spelt, and before the partition is looked for.
		for _, dir := range list("", filepath.Base(d[1]), d[1]+"/", d[1]+"/.", filepath.Dir(d[1]), d[1]+"x") {
			c.expectDirMoves(v, codes{p: logDirNotFound, missing: logDirNotFound}, into(dir, p, missing))
		}
		c.expectDirMoves(v, codes{})
		c.expectDirMoves(v, codes{}, into(d[1]), dirMove{Dir: "nowhere", Topics: list(kmsg.AlterReplicaLogDirsRequestDirTopic{Topic: p.name})})
		equal(c, "the replica's directories", c.whereIs(p), whereabouts{current: d[0]})

		c.expectDirMoves(v, codes{
			p: none, stays: none,
			beyond: unknownTopicOrPartition, negative: unknownTopicOrPartition, missing: unknownTopicOrPartition, illegal: unknownTopicOrPartition,
		}, into(d[1], beyond, stays, missing, illegal), into(d[2], p, negative))
		equal(c, "the directories of the replica that was there", c.whereIs(stays), whereabouts{current: d[1]})
		c.awaitIn(p, d[2])
	})
}

func theLastMentionCounts(c *client, d disks) {
	c.eachVersion(kmsg.AlterReplicaLogDirs, func(c *client, v int16) {
		p := c.newPartitionIn(d[0])
		c.expectDirMoves(v, codes{p: logDirNotFound}, into(d[1], p), into("nowhere", p))
		equal(c, "the replica's directories", c.whereIs(p), whereabouts{current: d[0]})
		c.expectDirMoves(v, codes{p: none}, into("nowhere", p), into(d[1], p), into(d[2], p, p))
		c.awaitIn(p, d[2])
	})
}

func aDirectoryIsChosenInAdvance(c *client, d disks) {
	future := topic{name: freshName()}
	for i := range int32(4) {
		c.expectDirMove(future.partition(i), d[0], unknownTopicOrPartition)
		c.expectDirMove(future.partition(i), d[1], unknownTopicOrPartition)
	}
	made := c.newTopicNamed(future.name, 3)
	c.grow(made, 4)
	c.awaitPartitions(made, 4)
	equal(c, "partitions by directory", c.spreadOf(made, 4), map[string]int{d[1]: 4})
}

func theLongestNameMoves(c *client, d disks) {
	const longest = 249
	name := freshName()
	p := c.newTopicNamed(name+strings.Repeat("x", longest-len(name)), 1).partition(0)
	stored := c.append(p, counted(2))
	from, to := c.whereIs(p).current, d[0]
	if from == to {
		to = d[1]
	}
	c.expectDirMove(p, to, differs[int16]("long-name-moves", none, invalidTopic))
	c.awaitIn(p, differs("long-name-moves", to, from))
	equal(c, "batches", c.readAll(p), stored)
}

func movesUnderTrafficKeepEveryBatch(c *client, d disks) {
	p, writer := c.newPartitionIn(d[0]), c.newProducer()
	var stored []batch
	write := func() { stored = append(stored, c.append(p, sized(5000, t0).from(writer, int32(len(stored))))...) }
	for range 100 {
		write()
	}
	for _, dir := range list(d[1], d[2], d[0]) {
		c.expectDirMove(p, dir, none)
		eventually(c, "the replica's directories", whereabouts{current: dir}, func() whereabouts {
			write()
			return c.whereIs(p)
		})
		last := int32(len(stored) - 1)
		c.expectProduce(p, sized(5000, t0).from(writer, last), duplicateOf(int64(last)))
		write()
		equal(c, "batches", c.readAll(p), stored)
	}
}

func aThrottledMoveIsAFutureReplica(c *client, d disks) {
	// A throttle lets a part through before it acts, so the log has many.
	const batches, batchSize = 16, 512 << 10
	p := c.newPartitionIn(d[0])
	var stored []batch
	for range batches {
		stored = append(stored, c.append(p, sized(batchSize, t0))...)
	}
	c.alter(thisBroker, set(moveThrottle+"=1"))

	c.expectDirMove(p, d[1], none)
	c.expectDirMove(p, d[1], none)
	c.eachVersion(kmsg.DescribeLogDirs, func(c *client, v int16) {
		dirs := c.logsOf(v, p)
		equal(c, "the current log", only(c, dirs[0].Topics).Partitions, list(logSize{Size: batches * batchSize}))
		future := only(c, only(c, dirs[1].Topics).Partitions)
		if !future.IsFuture || future.Size >= batches*batchSize || future.OffsetLag <= 0 || future.OffsetLag > batches {
			c.Errorf("the log that has just begun to move is %+v", future)
		}
	})

	c.expectDirMove(p, d[2], none)
	equal(c, "the directories of a redirected replica", c.whereIs(p), whereabouts{d[0], d[2]})
	c.expectDirMove(p, d[0], none)
	equal(c, "the directories after a cancellation", c.whereIs(p), whereabouts{current: d[0]})

	c.expectDirMove(p, d[1], none)
	stored = append(stored, c.append(p, counted(3))...)
	equal(c, "the directories of a replica that moves again", c.whereIs(p), whereabouts{d[0], d[1]})
	c.alter(thisBroker, unset(moveThrottle))
	c.awaitIn(p, d[1])
	equal(c, "batches", c.readAll(p), stored)
}
