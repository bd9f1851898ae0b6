//go:build cluster

package cluster

import (
	"fmt"
	"testing"

	"github.com/odradek-mq/odradek/test/process"
)

// forEachVictim runs a test against a partition's leader and against the
// controller, which leads partitions too.
func forEachVictim(t *testing.T, test func(t *testing.T, victim func(*rig) *process.Broker)) {
	t.Helper()
	for name, victim := range map[string]func(*rig) *process.Broker{"leader": (*rig).leader, "controller": (*rig).controller} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, victim)
		})
	}
}

// killAndRestart has the cluster work without a node, and then with it again.
func (r *rig) killAndRestart(node *process.Broker) {
	r.t.Helper()
	node.Kill()
	r.awaitProgress(fmt.Sprint("killing node ", node.ID))
	r.start(node)
	r.awaitWhole()
}

// roll restarts every node cleanly, each once the cluster is whole again.
func (r *rig) roll() {
	r.t.Helper()
	for _, node := range r.All() {
		r.must(node.Stop())
		r.awaitProgress(fmt.Sprint("stopping node ", node.ID))
		r.start(node)
		r.awaitWhole()
	}
}

func TestAKilledNodeLosesNothing(t *testing.T) {
	t.Parallel()
	forEachVictim(t, func(t *testing.T, victim func(*rig) *process.Broker) {
		r := startLikeKafka(t, 3, nil)
		r.killAndRestart(victim(r))
		// Whoever took over must be as safe to lose, and whoever came back as fit to lead.
		r.killAndRestart(r.controller())
		r.judge()
	})
}

func TestAFrozenNodeIsReplacedAndDoesNoHarmWhenItWakes(t *testing.T) {
	t.Parallel()
	forEachVictim(t, func(t *testing.T, victim func(*rig) *process.Broker) {
		r := startLikeKafka(t, 3, nil)
		node := victim(r)
		r.must(node.Pause())
		r.awaitProgress(fmt.Sprint("freezing node ", node.ID))
		r.must(node.Resume())
		r.awaitProgress("it woke")
		r.judge()
	})
}

func TestKillingEveryNodeLosesNothing(t *testing.T) {
	t.Parallel()
	// Under the first, records are synced before they count; under the second they are not.
	for _, minISR := range []string{"1", "2"} {
		t.Run("minimum ISR "+minISR, func(t *testing.T) {
			t.Parallel()
			r := startLikeKafka(t, 3, map[string]string{"min.insync.replicas": minISR})
			for range 2 {
				r.Kill()
				r.startAll()
				r.awaitProgress("all came back")
			}
			r.judge()
		})
	}
}

func TestTwoNodesCarryOnAfterAllThreeWereKilled(t *testing.T) {
	t.Parallel()
	r := startJoiningFirst(t)
	r.Kill()
	// The one that stays away is the only seed of the others.
	r.start(r.Nodes[1:]...)
	r.awaitProgress("two came back")
	r.start(r.Nodes[0])
	r.judge()
}

func TestStoppingEveryNodeAtOnceLosesNothing(t *testing.T) {
	t.Parallel()
	r := startLikeKafka(t, 3, nil)
	r.must(r.Stop())
	r.startAll()
	r.judge()
}

func TestNoErrorReachesTheApplicationInARollingRestart(t *testing.T) {
	t.Parallel()
	r := startJoiningFirst(t)
	r.roll()
	r.judge()
}

func TestSeparateControllersFailOverAndAreNotNeededForRecords(t *testing.T) {
	t.Parallel()
	r := startLikeKafka(t, 3, nil, process.WithControllers(3))

	// The leader's successor has to be chosen by the controller's.
	controller, leader := r.controller(), r.leader()
	controller.Kill()
	r.killAndRestart(leader)
	r.start(controller)

	for _, node := range r.Controllers {
		node.Kill()
	}
	r.awaitProgress("killing every controller")
	r.start(r.Controllers...)
	r.awaitWhole()

	r.roll()
	r.judge()
}
