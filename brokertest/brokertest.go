// Package brokertest runs a real Odradek cluster for the length of a Go test. Any
// Kafka client can connect to it, and the test can break its nodes, disks, links
// and requests.
//
// Each node listens on a free loopback port and keeps its data in memory. Clusters
// share nothing, so tests may run in parallel.
//
// Whatever goes wrong fails the test. [Start], [Cluster.WaitForCommit] and
// [Fault.Wait] also end it, as t.Fatal does, so they are for the test's goroutine.
// Every other method reports as t.Error does, and any goroutine may call it, even
// one that outlives the test.
package brokertest

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"sync"
	"testing"
	"time"

	"github.com/odradek-mq/odradek/internal/auth/certs/mint"
	"github.com/odradek-mq/odradek/internal/vfs"
)

// Cluster is a running cluster. Its methods name a node by its index in Addrs.
type Cluster struct {
	t         testing.TB
	authority *mint.Authority // nil without TLS
	hosts     []*host         // fixed once Start returns
	faults    faults
	network   network
	patience  time.Duration // of retry

	// open ends with the cluster. The test's own context ends before its cleanups,
	// which may still need the cluster.
	open context.Context
	end  context.CancelFunc

	changing  sync.Mutex // held while nodes start or stop, or their disks change
	reporting sync.Mutex // keeps a report from coming after the test's end
}

// Start returns a cluster that is ready for clients, and stops it when the test
// ends. The cluster's warnings and errors go to the test's log.
func Start(t testing.TB, opts ...Option) *Cluster {
	t.Helper()
	c := &Cluster{t: t, patience: patience}
	c.open, c.end = context.WithCancel(context.Background())
	t.Cleanup(c.close)
	if err := c.form(opts); err != nil {
		t.Fatalf("brokertest: %v", err)
	}
	return c
}

func (c *Cluster) form(opts []Option) error {
	o, err := newOptions(opts)
	if err != nil {
		return err
	}
	c.authority = o.security.authority
	// The same test gets the same seed, so that a power cut's damage can recur.
	seed := uint64(crc32.ChecksumIEEE([]byte(c.t.Name())))
	// Nodes join in turn, so that the same ones vote in every run.
	for i := range o.nodes {
		seeds := c.Addrs()
		c.hosts = append(c.hosts, c.newHost(i, o.settingsOf(i), seed+uint64(i)))
		if err := c.start([]int{i}, seeds); err != nil {
			return err
		}
	}
	if err := c.enrol(o.security.users); err != nil {
		return err
	}
	return c.seed(o.topics)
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

// report fails the test if there is an error, unless the test is over.
func (c *Cluster) report(err error) {
	c.t.Helper()
	c.reporting.Lock()
	defer c.reporting.Unlock()
	if err != nil && c.open.Err() == nil {
		c.t.Errorf("brokertest: %v", err)
	}
}

// has reports whether all these nodes exist, and fails the test if not.
func (c *Cluster) has(nodes ...int) bool {
	c.t.Helper()
	var err error
	for _, node := range nodes {
		if node < 0 || node >= len(c.hosts) {
			err = errors.Join(err, noSuchNode(node, len(c.hosts)))
		}
	}
	c.report(err)
	return err == nil
}

func noSuchNode(node, nodes int) error {
	return fmt.Errorf("there is no node %d: want an index of Addrs, from 0 to %d", node, nodes-1)
}

// close ends every node without a hand-over, for which nobody would be left.
func (c *Cluster) close() {
	c.reporting.Lock()
	c.end()
	c.reporting.Unlock()

	c.changing.Lock()
	defer c.changing.Unlock()
	for _, h := range c.hosts {
		h.silence()
	}
	for i, h := range c.hosts {
		if err := h.failure(); err != nil {
			c.t.Errorf("brokertest: node %d failed: %v", i, err)
		}
		h.crash((*vfs.Mem).Kill)
	}
	c.network.heal() // which closes the sockets that a cut has kept open
	for _, h := range c.hosts {
		h.port.release()
	}
}
