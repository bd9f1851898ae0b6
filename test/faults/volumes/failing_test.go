//go:build volumes && linux

package volumes

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/odradek-mq/odradek/test/history"
)

const (
	loadTopic        = "history"
	loadSegmentBytes = 24 << 10 // room for the workload's largest batch

	hungReason = "has not finished an operation within log.dir.io.timeout.ms"
)

var shortIOTimeout = map[string]string{"log.dir.io.timeout.ms": "2000"}

// The victim is node 1. It leads more than half, and so some in each of its directories.
var assignment = [][]int32{{1, 2, 3}, {1, 3, 2}, {1, 2, 3}, {1, 3, 2}, {2, 1, 3}, {3, 2, 1}}

// loadedCluster is three nodes under producers at acks=all, a consumer and offset commits.
type loadedCluster struct {
	t      *testing.T
	nodes  []*node
	victim *node
	faulty *faultyVolume // the victim's spare directory
	doomed []int32       // the partitions on it
	load   *history.Workload
}

func startLoadedCluster(t *testing.T, settings map[string]string) *loadedCluster {
	t.Helper()
	cluster, nodes := newCluster(t, 3, settings)
	c := &loadedCluster{t: t, nodes: nodes, victim: nodes[0], faulty: mountFaulty(t, nodes[0].spare)}
	mountTmpfs(t, c.victim.main)
	// A busy machine's own disk could outlast a short time-out too.
	for _, n := range nodes[1:] {
		mountTmpfs(t, n.main)
		mountTmpfs(t, n.spare)
	}
	must(t, cluster.Start(step(t)))
	var err error
	c.load, err = history.Start(step(t), history.Options{
		Seeds: cluster.Addrs(), Topic: loadTopic, Assignment: assignment,
		TopicConfigs: map[string]string{"internal.segment.bytes": fmt.Sprint(loadSegmentBytes)},
	})
	must(t, err)
	t.Cleanup(c.load.Close)
	c.awaitWhole()
	if c.doomed = c.victim.partitionsIn(c.victim.spare, loadTopic); len(c.doomed) != len(assignment)/2 {
		t.Fatalf("the faulty volume has the partitions %v, want half", c.doomed)
	}
	c.awaitSegments()
	return c
}

// awaitSegments waits until the logs of another node have grown by a segment each.
// A fault then meets closed segments, and a replica that returns has something to catch up on.
func (c *loadedCluster) awaitSegments() {
	c.t.Helper()
	witness := c.nodes[1]
	size := func() int64 { return witness.bytesOf(loadTopic) / int64(len(assignment)) }
	goal := size() + loadSegmentBytes
	await(c.t, "the logs to grow", func() error {
		if size := size(); size < goal {
			return fmt.Errorf("they have %d bytes each, want %d", size, goal)
		}
		return nil
	})
}

// awaitFailover waits until every node shows the victim's replicas on the faulty volume as
// offline and led by others, with the rest as they were, and until clients go on.
func (c *loadedCluster) awaitFailover() {
	c.t.Helper()
	for _, n := range c.nodes {
		await(c.t, "leadership to move", func() error {
			for _, p := range n.metadata(loadTopic).Partitions {
				offline, inSync := slices.Contains(p.OfflineReplicas, c.victim.ID), slices.Contains(p.ISR, c.victim.ID)
				settled := !offline && inSync && p.Leader == p.Replicas[0]
				if slices.Contains(c.doomed, p.Partition) {
					settled = offline && !inSync && p.Leader > 0 && p.Leader != c.victim.ID
				}
				if !settled {
					return fmt.Errorf("node %d has %+v, and the faulty volume has %v", n.ID, p, c.doomed)
				}
			}
			return nil
		})
	}
	must(c.t, c.load.AwaitProgress(c.t.Context(), patience))
	c.awaitSegments()
}

func (c *loadedCluster) awaitWhole() {
	c.t.Helper()
	for _, n := range c.nodes {
		await(c.t, "all replicas to be in sync", func() error {
			for _, p := range slices.Concat(n.metadata(loadTopic).Partitions, n.metadata("__consumer_offsets").Partitions) {
				if len(p.ISR) != len(c.nodes) || len(p.OfflineReplicas) > 0 {
					return fmt.Errorf("node %d has %+v", n.ID, p)
				}
			}
			return nil
		})
	}
}

// judge requires equal replicas that have all which was committed, and that no error reached the application.
func (c *loadedCluster) judge() {
	c.t.Helper()
	c.awaitWhole()
	must(c.t, c.load.AwaitProgress(c.t.Context(), patience))
	h, err := c.load.Finish(c.t.Context())
	must(c.t, errors.Join(err, history.Check(h), errors.Join(h.ClientErrors...)))
	c.victim.checkOnline(c.victim.spare)
	if len(c.victim.partitionsIn(c.victim.spare, loadTopic)) == 0 {
		c.t.Fatalf("%s holds no partition", c.victim.spare)
	}
}

func TestAVolumeThatFailsUnderLoadIsReplacedAndRefilled(t *testing.T) {
	t.Parallel()
	c := startLoadedCluster(t, nil)
	c.faulty.fail(unix.EIO)
	c.victim.awaitOffline("input/output error")
	c.awaitFailover()

	c.faulty.unmount()
	mountTmpfs(t, c.victim.spare)
	c.victim.refusesToReadmit("readmit it as replaced")
	c.victim.readmit("--replaced")
	c.judge()
}

func TestAVolumeThatHangsUnderLoadIsLeftOutUntilItAnswers(t *testing.T) {
	t.Parallel()
	c := startLoadedCluster(t, shortIOTimeout)
	resume := c.faulty.hang()
	c.victim.awaitOffline(hungReason)
	c.awaitFailover()

	resume()
	c.victim.awaitLine("readmitted a log directory", c.victim.spare)
	c.judge()
}
