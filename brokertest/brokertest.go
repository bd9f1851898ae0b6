// Package brokertest runs a real Odradek cluster for the length of a Go test. Any
// Kafka client can connect to it, and the test can stop, kill, wipe and restart
// its nodes and cut their power.
//
// Each node listens on a free loopback port and keeps its data in memory. Clusters
// share nothing, so tests may run in parallel. A Cluster's methods fail the test
// on any error, so call them from the test's goroutine.
package brokertest

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/odradek-mq/odradek/internal/node"
	"github.com/odradek-mq/odradek/internal/vfs"
)

// startTimeout ends a start that waits for a quorum which nothing will restore.
const startTimeout = time.Minute

// Cluster is a running cluster. Its methods name a node by its index in Addrs.
type Cluster struct {
	t     testing.TB
	hosts []*host
}

// Start returns a cluster that is ready for clients, and stops it when the test
// ends. The cluster's warnings and errors go to the test's log.
func Start(t testing.TB, opts ...Option) *Cluster {
	t.Helper()
	o, err := newOptions(opts)
	if err != nil {
		t.Fatalf("brokertest: %v", err)
	}
	c := &Cluster{t: t}
	t.Cleanup(c.close)

	// The same test gets the same seed, so that a power cut's damage can recur.
	seed := uint64(crc32.ChecksumIEEE([]byte(t.Name())))
	// Nodes join in turn, so that the same ones vote in every run.
	for i := range o.nodes {
		seeds := c.Addrs()
		c.hosts = append(c.hosts, newHost(i, o.settingsOf(i), seed+uint64(i), t.Output()))
		var topics []node.Topic
		if i == o.nodes-1 {
			topics = o.topics // only now is there every broker to place replicas on
		}
		c.start([]int{i}, seeds, topics)
	}
	return c
}

// Addrs returns each node's host:port, to give to clients as seed brokers. A node
// keeps its address when it restarts.
func (c *Cluster) Addrs() []string {
	addrs := make([]string, len(c.hosts))
	for i, h := range c.hosts {
		addrs[i] = h.port.addr()
	}
	return addrs
}

// Stop stops a node cleanly, as SIGTERM does: other nodes take over its partitions
// first. It does nothing to one that is down.
func (c *Cluster) Stop(node int) {
	c.t.Helper()
	if err := c.host(node).stop(); err != nil {
		c.t.Fatalf("brokertest: stop node %d: %v", node, err)
	}
}

// Kill ends a node as kill -9 does: requests in flight get no answer, and all
// that it wrote is kept, synced or not. It does nothing to one that is down.
func (c *Cluster) Kill(node int) {
	c.t.Helper()
	c.host(node).crash((*vfs.Mem).Kill)
}

// PowerCut is Kill, and then whatever the node had not synced is lost, torn or
// kept. It does that to the disk of a node that is already down, too.
func (c *Cluster) PowerCut(node int) {
	c.t.Helper()
	c.host(node).crash((*vfs.Mem).PowerCut)
}

// Wipe is Kill, and then the node's disk is replaced with an empty one. When the
// node restarts, it copies its partitions from their other replicas.
func (c *Cluster) Wipe(node int) {
	c.t.Helper()
	c.host(node).wipe()
}

// Restart starts nodes again on their addresses and disks, and returns once they
// are ready and every running node knows it. A node that is still running is
// stopped cleanly first.
//
// A node is ready only when most of the voters run, so name in one call all the
// nodes that this takes.
func (c *Cluster) Restart(nodes ...int) {
	c.t.Helper()
	for _, node := range nodes {
		c.Stop(node)
	}
	var seeds []string
	if len(c.hosts) > 1 {
		seeds = c.Addrs()
	}
	c.start(slices.Compact(slices.Sorted(slices.Values(nodes))), seeds, nil)
}

func (c *Cluster) host(node int) *host {
	c.t.Helper()
	if node < 0 || node >= len(c.hosts) {
		c.t.Fatalf("brokertest: %v", noSuchNode(node, len(c.hosts)))
	}
	return c.hosts[node]
}

func noSuchNode(node, nodes int) error {
	return fmt.Errorf("there is no node %d: want an index of Addrs, from 0 to %d", node, nodes-1)
}

// start starts the nodes together, since each may be waiting for the others.
func (c *Cluster) start(nodes []int, seeds []string, topics []node.Topic) {
	c.t.Helper()
	// Not the test's context, which has ended by the time that cleanups run.
	ctx, fail := context.WithCancelCause(context.Background())
	defer fail(nil)
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout, errNoQuorum)
	defer cancel()

	var starts sync.WaitGroup
	for _, i := range nodes {
		starts.Go(func() {
			if err := c.hosts[i].start(ctx, seeds, topics); err != nil {
				fail(fmt.Errorf("start node %d: %w", i, err))
			}
		})
	}
	starts.Wait()
	for i, h := range c.hosts {
		if err := h.catchUp(ctx); err != nil {
			fail(fmt.Errorf("wait for node %d: %w", i, err))
		}
	}
	if err := context.Cause(ctx); err != nil {
		c.t.Fatalf("brokertest: %v", err)
	}
}

var errNoQuorum = errors.New("the nodes were not ready in a minute: if most voters are down, give them to one call of Restart")

// close ends every node without a hand-over, for which nobody would be left.
func (c *Cluster) close() {
	for _, h := range c.hosts {
		h.silence()
	}
	for i, h := range c.hosts {
		if err := h.failure(); err != nil {
			c.t.Errorf("brokertest: node %d failed: %v", i, err)
		}
		h.crash((*vfs.Mem).Kill)
	}
	for _, h := range c.hosts {
		h.port.release()
	}
}
