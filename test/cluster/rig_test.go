//go:build cluster

package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/odradek-mq/odradek/test/history"
	"github.com/odradek-mq/odradek/test/process"
)

const (
	topic      = "history"
	partitions = 6

	// recoveryLimit is how soon clients must make progress after a fault. It is
	// below replica.lag.time.max.ms, so waiting that out is no way to recover.
	recoveryLimit = 20 * time.Second
	// patience bounds every other wait.
	patience = time.Minute
)

// rig is a cluster and the load on it. Its methods fail the test on any error.
type rig struct {
	*process.Cluster
	t    *testing.T
	lock *lock
	// voters is how many there are to be, if not all nodes.
	voters int

	load      *history.Workload
	clusterID string // as it was when the load began
}

func newRig(t *testing.T, program process.Program, nodes int, settings map[string]string, options ...process.Option) *rig {
	t.Helper()
	return newLockedRig(t, lockIfAsked(t), program, nodes, settings, options...)
}

func newLockedRig(t *testing.T, l *lock, program process.Program, nodes int, settings map[string]string, options ...process.Option) *rig {
	t.Helper()
	dir := filepath.Join(t.ArtifactDir(), rand.Text()) // a test may have two clusters
	all := l.settings()
	maps.Copy(all, settings)
	cluster, err := process.NewCluster(program, dir, nodes, all, append(options, process.WithCredentials(l.as("admin"), l.asNode()))...)
	r := &rig{Cluster: cluster, t: t, lock: l}
	r.must(err)
	t.Cleanup(func() {
		r.Kill()
		if t.Failed() {
			t.Log(r.Output())
		}
	})
	return r
}

// startLikeKafka starts nodes with ids, roles, controller listeners and static voters, and loads them.
func startLikeKafka(t *testing.T, nodes int, settings map[string]string, options ...process.Option) *rig {
	t.Helper()
	r := newRig(t, process.Odradek(binary), nodes, settings, options...)
	r.startAll()
	r.startLoad()
	return r
}

// newJoining lays out nodes that have no settings but an address, a directory and
// the --join list that seeds returns for them.
func newJoining(t *testing.T, nodes int, seeds func(r *rig, node *process.Broker) []string) *rig {
	t.Helper()
	var r *rig
	r = newRig(t, func(_ context.Context, _, data string) (*exec.Cmd, error) {
		node := r.Nodes[slices.IndexFunc(r.Nodes, func(n *process.Broker) bool { return n.DataDir == data })]
		args := append([]string{"serve", "--data", data, "--listen", node.Addr}, r.lock.flags()...)
		if list := seeds(r, node); len(list) > 0 {
			args = append(args, "--join", strings.Join(list, ","))
		}
		return exec.Command(binary, args...), nil
	}, nodes, nil)
	return r
}

// newJoiningFirst lays out a node with no seeds, and others that join it. Started
// in order, they get the ids that they have in the rig.
func newJoiningFirst(t *testing.T, nodes int) *rig {
	t.Helper()
	return newJoining(t, nodes, func(r *rig, node *process.Broker) []string {
		if node == r.Nodes[0] {
			return nil
		}
		return r.Addrs()[:1]
	})
}

// startJoiningFirst starts three such nodes and loads them.
func startJoiningFirst(t *testing.T) *rig {
	t.Helper()
	r := newJoiningFirst(t, 3)
	for _, node := range r.Nodes {
		r.start(node)
	}
	r.startLoad()
	return r
}

// startJoiningAll starts three nodes at once, each with all three as its seeds, and loads them.
func startJoiningAll(t *testing.T) *rig {
	t.Helper()
	r := newJoining(t, 3, func(r *rig, _ *process.Broker) []string { return r.Addrs() })
	r.startAll()
	// The cluster gave out the ids in the order in which the nodes reached it.
	for _, broker := range r.metadata().Brokers {
		r.Nodes[slices.Index(r.Addrs(), address(broker))].ID = broker.NodeID
	}
	slices.SortFunc(r.Nodes, func(a, b *process.Broker) int { return cmp.Compare(a.ID, b.ID) })
	r.startLoad()
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) ctx() context.Context { return process.Step(r.t, patience) }

// running returns the brokers that have a process.
func (r *rig) running() []*process.Broker {
	return slices.DeleteFunc(slices.Clone(r.Nodes), func(node *process.Broker) bool { return !node.Running() })
}

// start starts nodes together, since each may need the others for a quorum.
func (r *rig) start(nodes ...*process.Broker) {
	r.t.Helper()
	ctx, errs := r.ctx(), make([]error, len(nodes))
	var starts sync.WaitGroup
	for i, node := range nodes {
		starts.Go(func() { errs[i] = node.Start(ctx) })
	}
	starts.Wait()
	r.must(cmp.Or(errs...))
}

func (r *rig) startAll() {
	r.t.Helper()
	r.must(r.Start(r.ctx()))
}

// admin returns a client that knows of the brokers which run now.
func (r *rig) admin() *kadm.Client {
	r.t.Helper()
	var seeds []string
	for _, node := range r.running() {
		seeds = append(seeds, node.Addr)
	}
	client, err := kgo.NewClient(r.lock.as("admin", kgo.SeedBrokers(seeds...), kgo.MetadataMinAge(pollInterval))...)
	r.must(err)
	r.t.Cleanup(client.Close)
	return kadm.NewClient(client)
}

// startLoad creates the topic, with the default number of replicas, and keeps it busy.
func (r *rig) startLoad() {
	r.t.Helper()
	r.clusterID = *r.metadata().ClusterID
	r.awaitWhole()
	r.admitLoad()
	var err error
	r.load, err = history.Start(r.ctx(), history.Options{Seeds: r.Addrs(), Client: r.lock.as(loadUser), Topic: topic, Partitions: partitions})
	r.must(err)
	r.t.Cleanup(r.load.Close)
	r.awaitWhole()
}

// awaitProgress waits for every client to get new work done after an event.
func (r *rig) awaitProgress(event string) {
	r.t.Helper()
	began := time.Now()
	if err := r.load.AwaitProgress(r.t.Context(), recoveryLimit); err != nil {
		r.t.Fatalf("after %s: %v", event, err)
	}
	r.t.Logf("progress %v after %s", time.Since(began).Round(time.Millisecond), event)
}

// judge ends the load on a whole cluster and checks its history. No fault here is
// an excuse for an error to reach the application: clients retry through them all.
func (r *rig) judge() {
	r.t.Helper()
	r.awaitWhole()
	r.awaitProgress("the last fault healed")
	h, err := r.load.Finish(r.t.Context())
	if err != nil {
		r.t.Error(err)
	}
	if err := history.Check(h); err != nil {
		r.t.Error(err)
	}
	if len(h.ClientErrors) > 0 {
		r.t.Errorf("%d errors reached the application; the first is: %v", len(h.ClientErrors), h.ClientErrors[0])
	}
}
