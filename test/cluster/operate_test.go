//go:build cluster

package cluster

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// operate runs the command against the nodes that are running, and returns its output.
func (r *rig) operate(args ...string) string {
	r.t.Helper()
	var servers []string
	for _, node := range r.running() {
		servers = append(servers, node.Addr)
	}
	var complaints strings.Builder
	cmd := exec.CommandContext(r.ctx(), binary, args...)
	cmd.Env, cmd.Stderr = append(r.lock.variables(), "ODRADEK_BOOTSTRAP_SERVER="+strings.Join(servers, ",")), &complaints
	output, err := cmd.Output()
	if err != nil {
		r.t.Fatalf("odradek %s: %v\n%s%s", strings.Join(args, " "), err, output, &complaints)
	}
	return string(output)
}

// wantEven checks that the nodes hold and lead as many partitions as each other, give or take one.
func (r *rig) wantEven(nodes int) {
	r.t.Helper()
	var cluster struct {
		Nodes []struct{ Replicas, Leaders int }
	}
	r.must(json.Unmarshal([]byte(r.operate("cluster", "nodes", "--json")), &cluster))
	var held, led []int
	for _, node := range cluster.Nodes {
		held, led = append(held, node.Replicas), append(led, node.Leaders)
	}
	if len(held) != nodes || slices.Max(held)-slices.Min(held) > 1 || slices.Max(led)-slices.Min(led) > 1 {
		r.t.Errorf("want %d nodes with equal shares; they hold %v and lead %v", nodes, held, led)
	}
}

// The node that goes is the controller, so the quorum changes too.
func TestABusyClusterGrowsBalancesAndShrinksThroughTheCommand(t *testing.T) {
	t.Parallel()
	r := newJoiningFirst(t, 4)
	r.voters = 3
	for _, node := range r.Nodes[:3] {
		r.start(node)
	}
	r.startLoad()
	r.start(r.Nodes[3])
	r.operate("cluster", "balance", "--throttle", "1MiB", "--yes")
	r.awaitProgress("the balance")
	r.operate("cluster", "health", "--wait", "30s")
	r.operate("cluster", "elect")
	r.awaitProgress("the election")
	r.wantEven(4)

	leaving := r.controller()
	r.operate("cluster", "decommission", fmt.Sprint(leaving.ID), "--yes")
	r.must(leaving.Wipe())
	r.awaitProgress("the decommission")
	r.operate("cluster", "balance", "--yes")
	if health := r.operate("cluster", "health", "--wait", "30s"); strings.Contains(health, "Warning") {
		t.Error(health)
	}
	if settings := r.operate("cluster", "settings") + r.operate("topic", "describe", topic); strings.Contains(settings, "throttled") {
		t.Error(settings)
	}
	r.judge()
}

// The load waits through the outage, and its producers go on with the ids that they had.
func TestWithTwoOfThreeNodesWipedTheSurvivorIsRecoveredWithEveryRecord(t *testing.T) {
	t.Parallel()
	r := startJoiningAll(t)
	r.awaitProgress("the start")
	survivor, lost := r.Nodes[2], r.Nodes[:2]
	// Frozen first, the others cannot go on without it.
	for _, node := range lost {
		r.must(node.Pause())
	}
	survivor.Kill()
	for _, node := range lost {
		r.must(node.Wipe())
	}
	if report := r.operate("cluster", "recover", survivor.DataDir, "--yes"); strings.Contains(report, "These") {
		t.Fatal(report)
	}
	r.start(survivor)
	r.awaitProgress("the recovery")
	r.start(lost...)
	r.judge()
}

func TestANodeWithTheOldLogIsTurnedAwayAfterARecoveryAndRejoinsWithout(t *testing.T) {
	t.Parallel()
	r := startLikeKafka(t, 3, nil)
	r.awaitProgress("the start")
	for _, node := range r.Nodes {
		r.must(node.Pause())
	}
	r.Kill()
	survivor, intact := r.Nodes[0], r.Nodes[1]
	r.must(r.Nodes[2].Wipe())
	r.operate("cluster", "recover", survivor.DataDir, "--intact", "2", "--yes")
	r.start(survivor)
	if err := intact.Start(r.ctx()); err == nil || !strings.Contains(intact.Log(), "remove the directory quorum") {
		t.Fatalf("the start ended with %v", err)
	}
	r.must(os.RemoveAll(filepath.Join(intact.DataDir, "quorum")))
	r.start(r.Nodes[1:]...)
	r.judge()
}
