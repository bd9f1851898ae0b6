// Package brokertest runs a real Odradek cluster for the length of a Go test. Any
// Kafka client can connect to it, and the test can stop, kill and restart its
// nodes and cut their power.
//
// A cluster has one node, which listens on a free loopback port and keeps its data
// in memory. Clusters share nothing, so tests may run in parallel. A Cluster's
// methods fail the test on any error, so call them from the test's goroutine.
package brokertest

import (
	"context"
	"hash/crc32"
	"log/slog"
	"maps"
	"testing"
	"time"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/node"
	"github.com/odradek-mq/odradek/internal/vfs"
)

// An Option changes how Start sets up a cluster.
type Option func(*options)

type options struct {
	settings map[string]string
	topics   []node.Topic
}

// WithSettings sets broker properties by Kafka's names, such as "num.partitions".
// The cluster chooses its own address, so "listeners" is not allowed.
func WithSettings(settings map[string]string) Option {
	return func(o *options) { maps.Copy(o.settings, settings) }
}

// WithTopic creates a topic before Start returns.
func WithTopic(name string, partitions int32) Option {
	return func(o *options) { o.topics = append(o.topics, node.Topic{Name: name, Partitions: partitions}) }
}

// Cluster is a running cluster. Its methods name a node by its index in Addrs.
type Cluster struct {
	t     testing.TB
	hosts []*host
}

// host is what a node leaves behind for its next life.
type host struct {
	settings map[string]string
	disk     *vfs.Mem
	port     *port
	logLevel slog.LevelVar
	node     *node.Node // nil while it is down
}

// Start returns a cluster that is ready for clients, and stops it when the test
// ends. The cluster's warnings and errors go to the test's log.
func Start(t testing.TB, opts ...Option) *Cluster {
	t.Helper()
	o := options{settings: map[string]string{}}
	for _, opt := range opts {
		opt(&o)
	}
	if _, ok := o.settings["listeners"]; ok {
		t.Fatal(`brokertest: "listeners" cannot be set: the cluster chooses its own address, which Addrs returns`)
	}

	// The same test gets the same seed, so that a power cut's damage can recur.
	seed := uint64(crc32.ChecksumIEEE([]byte(t.Name())))
	h := &host{settings: o.settings, disk: vfs.NewMem(seed), port: new(port)}
	c := &Cluster{t: t, hosts: []*host{h}}
	t.Cleanup(func() {
		defer h.port.release()
		if err := h.stop(); err != nil {
			t.Errorf("brokertest: stop the node: %v", err)
		}
	})
	c.start(h, o.topics)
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

// Stop stops a node cleanly, as SIGTERM does. It does nothing to one that is down.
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

// Restart starts a node again on its address and disk, and returns once it is
// ready. A node that is still running is stopped cleanly first.
func (c *Cluster) Restart(node int) {
	c.t.Helper()
	c.Stop(node)
	c.start(c.host(node), nil)
}

func (c *Cluster) host(node int) *host {
	c.t.Helper()
	if node < 0 || node >= len(c.hosts) {
		c.t.Fatalf("brokertest: there is no node %d: want an index of Addrs, from 0 to %d", node, len(c.hosts)-1)
	}
	return c.hosts[node]
}

func (c *Cluster) start(h *host, topics []node.Topic) {
	c.t.Helper()
	// Not the test's context, which has ended by the time that cleanups run.
	ctx := context.Background()
	h.logLevel.Set(slog.LevelWarn)
	logger := slog.New(slog.NewTextHandler(c.t.Output(), &slog.HandlerOptions{Level: &h.logLevel}))
	settings, err := node.LoadSettings(ctx, config.Sources{Set: node.Pairs(h.settings), Listen: h.port.addr()}, logger)
	if err == nil {
		h.node, err = node.Start(ctx, node.Options{
			Settings: settings, Topics: topics, FS: h.disk, Listen: h.port.listen, Now: time.Now, Logger: logger,
		})
	}
	if err != nil {
		c.t.Fatalf("brokertest: start the node: %v", err)
	}
}

func (h *host) stop() error {
	if h.node == nil {
		return nil
	}
	err := h.node.Close()
	h.node = nil
	h.port.reserve()
	return err
}

// crash takes the log and the network away before the disk, so that nobody hears
// the errors of a node that is meant to be dead.
func (h *host) crash(die func(*vfs.Mem) *vfs.Mem) {
	h.logLevel.Set(slog.LevelError + 1)
	h.port.sever()
	h.disk = die(h.disk)
	_ = h.stop() // It fails for want of a disk, and only frees the goroutines.
}
