//go:build torture && linux

package torture

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/odradek-mq/odradek/test/process"
	"github.com/odradek-mq/odradek/test/sandbox"
)

const (
	// keptIn has a directory for each cluster that is running or has failed.
	keptIn = "../../bin/torture"

	// patience bounds each wait that is not for the clients' progress.
	patience = time.Minute
	// askTime bounds one look at the cluster.
	askTime      = 10 * time.Second
	pollInterval = 100 * time.Millisecond
)

// cluster is the nodes, and the network between them and the clients. Its methods fail the
// test on any error. All but note are for the test's goroutine.
type cluster struct {
	plan
	t     *testing.T
	dir   string
	nodes []*node // nodes[i] has the id i+1
	seeds []string
	cuts  []*cut

	transcript *log.Logger
}

func startCluster(t *testing.T, p plan) *cluster {
	c := &cluster{plan: p, t: t}
	c.makeDir()
	c.note("seed %d: %v; the clients are host %d", p.seed, p, clients)

	var hosts []string
	for i := range p.size {
		host, err := sandbox.NewHost(fmt.Sprint("node", i+1), i+1)
		c.must(err)
		t.Cleanup(func() { c.must(host.Remove()) })
		c.nodes, hosts = append(c.nodes, &node{cluster: c, host: host}), append(hosts, host.IP)
	}
	processes, err := process.NewCluster(c.serve, c.dir, p.size, nil, process.WithHosts(hosts...))
	c.must(err)
	c.seeds = processes.Addrs()
	for i, n := range c.nodes {
		n.Broker = processes.Nodes[i]
	}
	t.Cleanup(func() {
		// Whatever has failed the test, these may be its cause.
		for _, n := range c.nodes {
			if err := errors.Join(n.checkExit(), n.checkLog()); err != nil {
				t.Error(err)
			}
		}
		processes.Kill()
	})
	for _, n := range c.nodes {
		n.start()
	}
	c.awaitHealth()
	return c
}

// makeDir makes the place for the transcript and for all logs and data. It is no temporary
// directory, so that a test which panics or times out leaves it too.
func (c *cluster) makeDir() {
	root, err := filepath.Abs(keptIn)
	c.must(err)
	c.must(os.MkdirAll(root, 0o755))
	c.dir, err = os.MkdirTemp(root, fmt.Sprintf("seed-%d-", c.seed))
	c.must(err)
	file, err := os.Create(filepath.Join(c.dir, "transcript"))
	c.must(err)
	c.transcript = log.New(file, "", log.Lmicroseconds) // the nodes' logs have the time of day too

	c.t.Cleanup(func() {
		c.must(file.Close())
		if c.t.Failed() {
			text, err := os.ReadFile(file.Name())
			c.must(err)
			c.t.Logf("what was done:\n%s\nThe logs and data are in %s. For the same faults again: -seed %d -rounds %d", text, c.dir, c.seed, *rounds)
		} else if !*keep {
			c.must(os.RemoveAll(c.dir))
		}
	})
}

// serve is the cluster's process.Program.
func (c *cluster) serve(_ context.Context, config, data string) (*exec.Cmd, error) {
	n := c.nodes[slices.IndexFunc(c.nodes, func(n *node) bool { return n.Config == config })]
	args := []string{sandbox.Binary(), "serve"}
	if c.joined {
		args = append(args, "--data", data, "--listen", n.Addr, "--join", strings.Join(c.seeds, ","))
	} else {
		args = append(args, "--config", config)
	}
	for _, setting := range c.nodeSettings(n.ID) {
		args = append(args, "--set", setting)
	}
	return n.host.Command(args...), nil
}

func (c *cluster) node(id int32) *node { return c.nodes[id-1] }

func (c *cluster) note(format string, args ...any) { c.transcript.Printf(format, args...) }

func (c *cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// await demands that the cluster gets into some state, which check returns nil for.
func (c *cluster) await(what string, within time.Duration, check func(context.Context) error) {
	c.t.Helper()
	if err := c.poll(within, check); err != nil {
		c.t.Fatalf("waited in vain until %s: %v", what, err)
	}
	c.note("ok: %s", what)
}

// poll calls check until it succeeds or the time is up, and returns what it gave last.
func (c *cluster) poll(within time.Duration, check func(context.Context) error) error {
	for deadline := time.Now().Add(within); ; time.Sleep(pollInterval) {
		c.watchNodes()
		ctx, cancel := context.WithTimeout(c.t.Context(), askTime)
		err := check(ctx)
		cancel()
		if err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

// watchNodes ends the test if a node has exited as it should not.
func (c *cluster) watchNodes() {
	for _, n := range c.nodes {
		c.must(n.checkExit())
	}
}
