package brokertest

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/odradek-mq/odradek/internal/vfs"
)

// Stop stops a node cleanly, as SIGTERM does: other nodes take over its partitions
// first. It does nothing to one that is down.
func (c *Cluster) Stop(node int) {
	c.t.Helper()
	c.change(func() error { return c.hosts[node].stop() }, node)
}

// Kill ends a node as kill -9 does: requests in flight get no answer, and all
// that it wrote is kept, synced or not. It does nothing to one that is down.
func (c *Cluster) Kill(node int) {
	c.t.Helper()
	c.crash(node, (*vfs.Mem).Kill)
}

// PowerCut is Kill, and then whatever the node had not synced is lost, torn or
// kept. It does that to the disk of a node that is already down, too.
func (c *Cluster) PowerCut(node int) {
	c.t.Helper()
	c.crash(node, (*vfs.Mem).PowerCut)
}

// Wipe is Kill, and then the node's disks are replaced with empty ones. When the
// node restarts, it copies its partitions from their other replicas.
func (c *Cluster) Wipe(node int) {
	c.t.Helper()
	c.change(func() error {
		c.hosts[node].wipe()
		return nil
	}, node)
}

// Restart starts nodes again on their addresses and disks, and returns once they
// are ready and every running node that is not cut off knows it. A node that is still
// running is stopped cleanly first.
//
// A node is ready only when it reaches most of the voters, so name in one call all
// the nodes that this takes.
func (c *Cluster) Restart(nodes ...int) {
	c.t.Helper()
	c.change(func() error {
		for _, node := range nodes {
			if err := c.hosts[node].stop(); err != nil {
				return err
			}
		}
		var seeds []string
		if len(c.hosts) > 1 {
			seeds = c.Addrs()
		}
		if err := c.start(slices.Compact(slices.Sorted(slices.Values(nodes))), seeds); err != nil {
			return err
		}
		return c.settle()
	}, nodes...)
}

func (c *Cluster) crash(node int, die func(*vfs.Mem) *vfs.Mem) {
	c.t.Helper()
	c.change(func() error {
		c.hosts[node].crash(die)
		return nil
	}, node)
}

// change runs f by itself, provided that the nodes exist and the cluster is open.
func (c *Cluster) change(f func() error, nodes ...int) {
	c.t.Helper()
	c.changing.Lock()
	defer c.changing.Unlock()
	if c.open.Err() == nil && c.has(nodes...) {
		c.report(f())
	}
}

// start starts the nodes together, since each may be waiting for the others.
func (c *Cluster) start(nodes []int, seeds []string) error {
	ctx, fail := context.WithCancelCause(c.open)
	defer fail(nil)
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errNoQuorum)
	defer cancel()

	var starts sync.WaitGroup
	for _, i := range nodes {
		starts.Go(func() {
			if err := c.hosts[i].start(ctx, seeds); err != nil {
				fail(fmt.Errorf("start node %d: %w", i, err))
			}
		})
	}
	starts.Wait()
	return context.Cause(ctx)
}

var errNoQuorum = fmt.Errorf("the nodes were not ready in %v: if most voters are down, give them to one call of Restart, and heal their links first", patience)
