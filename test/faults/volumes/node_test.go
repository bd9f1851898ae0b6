//go:build volumes && linux

package volumes

import (
	"context"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/odradek-mq/odradek/test/process"
	"github.com/odradek-mq/odradek/test/sandbox"
)

// brokerUser is any but root, which would ignore permissions.
const brokerUser = 1000

// node is a broker with two log directories. Its methods fail the test on any error.
type node struct {
	*process.Broker
	t *testing.T

	// main holds the metadata too. Neither exists until the test or the broker makes it.
	main, spare string
	logDirs     []string // of the next start
}

// newCluster lays out nodes without starting them.
func newCluster(t *testing.T, size int, settings map[string]string) (*process.Cluster, []*node) {
	t.Helper()
	var nodes []*node
	serve := func(_ context.Context, config, _ string) (*exec.Cmd, error) {
		n := nodes[slices.IndexFunc(nodes, func(n *node) bool { return n.Config == config })]
		cmd := exec.Command(binary, "serve", "--config", config, "--set", "log.dirs="+strings.Join(n.logDirs, ","))
		cmd.SysProcAttr = sandbox.InUserNamespace(brokerUser)
		return cmd, nil
	}
	// Leadership is to move because of a disk, and for no other reason.
	all := map[string]string{"broker.session.timeout.ms": "60000", "auto.leader.rebalance.enable": "false"}
	maps.Copy(all, settings)
	cluster, err := process.NewCluster(serve, t.ArtifactDir(), size, all)
	must(t, err)
	for _, broker := range cluster.Nodes {
		n := &node{Broker: broker, t: t, main: broker.DataDir, spare: filepath.Join(filepath.Dir(broker.DataDir), "spare")}
		n.logDirs = []string{n.main, n.spare}
		nodes = append(nodes, n)
		t.Cleanup(func() {
			if n.Kill(); t.Failed() {
				t.Logf("the output of node %d ends:\n%s", n.ID, n.Output())
			}
		})
	}
	return cluster, nodes
}

func newNode(t *testing.T, settings map[string]string) *node {
	t.Helper()
	_, nodes := newCluster(t, 1, settings)
	return nodes[0]
}

func (n *node) start() {
	n.t.Helper()
	must(n.t, n.Start(step(n.t)))
}

func (n *node) stop() {
	n.t.Helper()
	must(n.t, n.Stop())
}

// refusesToStart requires an exit whose last line has all the given parts.
func (n *node) refusesToStart(parts ...string) {
	n.t.Helper()
	must(n.t, n.Launch(step(n.t)))
	n.awaitExit(parts...)
}

// awaitExit waits for a failure whose last line has all the given parts.
func (n *node) awaitExit(parts ...string) {
	n.t.Helper()
	code, err := n.AwaitExit(step(n.t))
	must(n.t, err)
	lines := slices.Collect(strings.Lines(n.Log()))
	if last := lines[len(lines)-1]; code != 1 || !containsAll(last, parts) {
		n.t.Fatalf("the broker exited with %d after %q, want 1 after a line with %q", code, last, parts)
	}
}

// countLines counts the lines of all the node's runs that have all the given parts.
func (n *node) countLines(parts ...string) (count int) {
	for line := range strings.Lines(n.Log()) {
		if containsAll(line, parts) {
			count++
		}
	}
	return count
}

func (n *node) awaitLine(parts ...string) {
	n.t.Helper()
	await(n.t, "a line in the log", func() error {
		if n.countLines(parts...) == 0 {
			return fmt.Errorf("node %d has none with %q", n.ID, parts)
		}
		return nil
	})
}

func containsAll(text string, parts []string) bool {
	return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
}

// client returns one that lasts to the end of the test.
func (n *node) client(opts ...kgo.Opt) *kgo.Client {
	n.t.Helper()
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(n.Addr), kgo.MetadataMinAge(pollInterval), kgo.DisableClientMetrics())...)
	must(n.t, err)
	n.t.Cleanup(client.Close)
	return client
}

func (n *node) admin() *kadm.Client {
	n.t.Helper()
	return kadm.NewClient(n.client())
}
