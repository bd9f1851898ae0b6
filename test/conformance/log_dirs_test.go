package conformance

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/broker"
)

// disks is the paths of a node's log directories. The first also holds the metadata.
type disks [3]string

// The subtests take turns, since they change the broker, and the last one for good.
func TestLogDirs(t *testing.T) {
	c, d := beginOnDisks(t)
	run := func(name string, test func(*client, disks)) { c.run(name, func(c *client) { test(c, d) }) }
	run("new partitions are spread", newPartitionsAreSpread)
	run("each move is judged alone", eachMoveIsJudgedAlone)
	run("the last mention of a partition counts", theLastMentionCounts)
	run("a directory can be chosen before the replica exists", aDirectoryIsChosenInAdvance)
	run("a topic with the longest name moves", theLongestNameMoves)
	run("moves under traffic keep every batch", movesUnderTrafficKeepEveryBatch)
	run("a throttled move is shown, redirected and cancelled", aThrottledMoveIsAFutureReplica)
	run("a cordon names only the broker's directories", cordonsAreValidated)
	run("a cordoned directory takes nothing new", aCordonedDirectoryTakesNothingNew)
	run("a wholly cordoned broker takes nothing new", aCordonedBrokerTakesNothingNew)
	run("a directory fails", aDirectoryFails)
}

// beginOnDisks starts a parallel test on one node of its own, whatever -nodes says,
// whose directories are real ones that the test can break.
func beginOnDisks(t *testing.T) (*client, disks) {
	t.Helper()
	inParallel(t)
	home := t.TempDir()
	d := disks{filepath.Join(home, "a"), filepath.Join(home, "b"), filepath.Join(home, "c")}
	with := settings{
		"log.dirs":                             strings.Join(d[:], ","),
		initialDelay:                           "0",
		"offsets.topic.num.partitions":         "1",
		"transaction.state.log.num.partitions": "1",
	}
	start := startOneOnDisk
	if onKafka() {
		start = func(with settings) (*cluster, error) {
			// By default it takes two seconds to tell the controller of a directory, and one to resume a move.
			with["broker.heartbeat.interval.ms"], with["replica.fetch.backoff.ms"] = "100", "20"
			with["broker.session.timeout.ms"] = fmt.Sprint(forever.Milliseconds())
			with["replica.fetch.max.bytes"] = fmt.Sprint(followerFetchBytes)
			return startKafka(home, layout{nodes: 1, settings: with})
		}
	}
	own, err := start(with)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = own.close() })
	return own.node(nodeID).connect(t), d
}

func startOneOnDisk(with settings) (*cluster, error) {
	ctx, cancel := context.WithTimeout(context.Background(), startLimit)
	defer cancel()
	n, err := broker.Start(ctx, broker.Config{Listen: "127.0.0.1:0", Settings: with, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return nil, err
	}
	return &cluster{addrs: list(n.Addr()), close: n.Close}, nil
}

// whereabouts is the directory of a replica, and the one that it is moving to.
type whereabouts struct{ current, future string }

// logsOf describes every directory, with only the logs of one partition.
func (c *client) logsOf(v int16, p partition) []kmsg.DescribeLogDirsResponseDir {
	c.Helper()
	return c.describeLogDirs(v, list(logsAsked{Topic: p.name, Partitions: list(p.index)})).Dirs
}

func (c *client) whereIs(p partition) (at whereabouts) {
	c.Helper()
	for _, dir := range c.logsOf(newest(kmsg.DescribeLogDirs), p) {
		for _, t := range dir.Topics {
			for _, l := range t.Partitions {
				if l.IsFuture {
					at.future += dir.Dir
				} else {
					at.current += dir.Dir // A second one would spoil the path.
				}
			}
		}
	}
	return at
}

func (c *client) awaitIn(p partition, dir string) {
	c.Helper()
	eventually(c, "the replica's directories", whereabouts{current: dir}, func() whereabouts { return c.whereIs(p) })
}

// newPartitionIn is newPartition in a chosen directory.
func (c *client) newPartitionIn(dir string) partition {
	c.Helper()
	name := freshName()
	c.expectDirMove(topic{name: name}.partition(0), dir, unknownTopicOrPartition)
	p := c.newTopicNamed(name, 1).partition(0)
	require(c, "the replica's directories", c.whereIs(p), whereabouts{current: dir})
	return p
}

// spreadOf counts a topic's first n partitions by directory.
func (c *client) spreadOf(t topic, n int32) map[string]int {
	c.Helper()
	counts := map[string]int{}
	for i := range n {
		counts[c.whereIs(t.partition(i)).current]++
	}
	return counts
}

// newPartitionsAreSpread needs a broker that has no partitions yet.
func newPartitionsAreSpread(c *client, d disks) {
	spread := c.newTopic(6)
	equal(c, "partitions by directory", c.spreadOf(spread, 6), map[string]int{d[0]: 2, d[1]: 2, d[2]: 2})
	c.eachVersion(kmsg.DescribeLogDirs, func(c *client, v int16) {
		var paths []string
		for _, dir := range c.describeLogDirs(v, nil).Dirs {
			paths = append(paths, dir.Dir)
			equal(c, "error", dir.ErrorCode, none)
			equal(c, "logs", len(only(c, dir.Topics).Partitions), 2)
		}
		equal(c, "directories", paths, d[:])
	})
}
