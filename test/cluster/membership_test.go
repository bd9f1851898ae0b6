//go:build cluster

package cluster

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/odradek-mq/odradek/test/process"
)

// Each node is wiped in turn, so the founder is too, and in the end no copy of the
// early records is on the disk that first took it.
func TestAWipedNodeRejoinsUnderItsIDAndFoundsNoSecondCluster(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) *rig{
		"static voters":          func(t *testing.T) *rig { return startLikeKafka(t, 3, nil) },
		"all join all":           startJoiningAll,
		"the first has no seeds": startJoiningFirst,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := start(t)
			for _, node := range r.Nodes {
				r.must(node.Wipe())
				r.start(node)
				r.awaitProgress(fmt.Sprint("wiping node ", node.ID))
				r.awaitWhole()
			}
			r.judge()
		})
	}
}

func TestOneBusyNodeGrowsIntoThreeThatOutliveIt(t *testing.T) {
	t.Parallel()
	r := newJoiningFirst(t, 3)
	r.start(r.Nodes[0])
	r.startLoad()

	for _, node := range r.Nodes[1:] {
		r.start(node)
		r.awaitProgress(fmt.Sprintf("node %d joined", node.ID))
	}
	r.await("three replicas of the offsets", func(context.Context) error {
		for _, p := range r.partitionsOf(offsetsTopic) {
			if len(p.ISR) != 3 {
				return fmt.Errorf("partition %d has replicas %v and in sync %v", p.Partition, p.Replicas, p.ISR)
			}
		}
		return nil
	})
	targets := map[int32][]int32{}
	for partition := range int32(partitions) {
		targets[partition] = []int32{1, 2, 3}
	}
	r.reassign(targets)
	r.awaitReplicas(targets)
	r.awaitWhole()

	r.killAndRestart(r.Nodes[0])
	r.judge()
}

func TestAStrangerIsRefusedByNameAndDisturbsNothing(t *testing.T) {
	t.Parallel()
	other := newJoiningFirst(t, 1)
	other.startAll()
	otherID := *other.metadata().ClusterID
	other.must(other.Stop())

	r := startJoiningFirst(t)
	r.expectRefusal([]string{"--data", other.Nodes[0].DataDir}, otherID, r.clusterID)
	r.expectRefusal([]string{"--data", t.TempDir(), "--set", "cluster.id=elsewhere"}, "elsewhere", r.clusterID)
	for _, node := range r.Nodes[:2] { // the controller, and another
		r.expectRefusal([]string{"--data", t.TempDir(), "--set", fmt.Sprint("node.id=", node.ID)}, fmt.Sprint("node id ", node.ID), node.Addr)
	}
	r.judge()
}

// expectRefusal has a node join with these arguments, and expects it to exit with an
// error that has these words.
func (r *rig) expectRefusal(args []string, words ...string) {
	r.t.Helper()
	addrs, err := process.FreeAddrs(1)
	r.must(err)
	args = slices.Concat([]string{"serve", "--listen", addrs[0], "--join", r.Nodes[0].Addr}, r.lock.flags(), args)
	out, err := exec.CommandContext(r.ctx(), binary, args...).CombinedOutput()
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != 1 {
		r.t.Fatalf("odradek %v ended with %v, want exit status 1:\n%s", args, err, out)
	}
	lines := strings.Split(strings.TrimSpace(string(out)), "\n")
	for _, word := range words {
		if !strings.Contains(lines[len(lines)-1], word) {
			r.t.Errorf("the last line of odradek %v does not say %q:\n%s", args, word, out)
		}
	}
}
