package brokertest

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/node"
	"github.com/odradek-mq/odradek/internal/server"
	"github.com/odradek-mq/odradek/internal/vfs"
)

// host is the machine of one node: what the node leaves behind for its next life.
// Its methods need Cluster.changing.
type host struct {
	index    int
	settings map[string]string
	faults   *faults
	network  *network
	port     port
	logger   *slog.Logger
	logLevel slog.LevelVar

	diskSeed     uint64
	disk         *vfs.Mem // one file system, in which each of dirs counts as a disk
	dirs, failed []string
	metadataDir  string

	life atomic.Pointer[life] // nil while the node is down
}

func (c *Cluster) newHost(index int, settings map[string]string, diskSeed uint64) *host {
	h := &host{index: index, settings: settings, faults: &c.faults, network: &c.network, diskSeed: diskSeed, disk: vfs.NewMem(diskSeed)}
	h.logger = slog.New(slog.NewTextHandler(c.t.Output(), &slog.HandlerOptions{Level: &h.logLevel})).With("index", index)
	return h
}

func (h *host) start(ctx context.Context, seeds []string) error {
	h.logLevel.Set(slog.LevelWarn)
	settings, err := node.LoadSettings(ctx, config.Sources{Set: node.Pairs(h.settings), Listen: h.port.addr(), Join: seeds}, h.logger)
	if err != nil {
		return err
	}
	h.dirs, h.metadataDir = settings.LogDirs, settings.MetadataLogDir
	h.applyFailures()
	l := newLife(h.index, newSockets(&h.port, h.network, h.index))
	l.node, err = node.Start(ctx, node.Options{
		Settings: settings,
		FS:       h.disk, Listen: l.sockets.listen, Dial: l.sockets.dial, Now: time.Now, Logger: h.logger,
		Intercept: func(ctx context.Context, n *node.Node, next server.Handler) server.Handler {
			return &interceptor{faults: h.faults, node: n, next: next, connected: ctx, running: l.running}
		},
	})
	if err != nil {
		l.end()
		h.port.reserve()
		return err
	}
	h.life.Store(l)
	return nil
}

// failure returns what made the node stop by itself, if it has.
func (h *host) failure() error {
	if l := h.life.Load(); l != nil {
		return l.node.Err()
	}
	return nil
}

func (h *host) stop() error {
	l := h.life.Swap(nil)
	if l == nil {
		return nil
	}
	l.end()
	err := l.node.Close()
	h.port.reserve()
	if err != nil {
		return fmt.Errorf("stop node %d: %w", h.index, err)
	}
	return nil
}

func (h *host) silence() { h.logLevel.Set(slog.LevelError + 1) }

// crash takes the log and the network away before the disk, so that nobody hears
// the errors of a node that is meant to be dead.
func (h *host) crash(die func(*vfs.Mem) *vfs.Mem) {
	l := h.life.Swap(nil)
	if l == nil {
		h.disk = die(h.disk)
		return
	}
	h.silence()
	l.sockets.sever()
	h.port.reserve()
	l.end()
	h.disk = die(h.disk)
	l.node.Abort() // It has nothing left to touch, and only frees the goroutines.
}

func (h *host) wipe() {
	h.crash((*vfs.Mem).Kill)
	h.disk, h.failed = vfs.NewMem(h.diskSeed), nil
}
