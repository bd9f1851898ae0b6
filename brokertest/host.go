package brokertest

import (
	"context"
	"io"
	"log/slog"
	"time"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/node"
	"github.com/odradek-mq/odradek/internal/vfs"
)

// host is the machine of one node: what the node leaves behind for its next life.
type host struct {
	settings map[string]string
	diskSeed uint64
	disk     *vfs.Mem
	port     port
	logger   *slog.Logger
	logLevel slog.LevelVar

	node    *node.Node // nil while it is down
	sockets *sockets   // of the node's latest life
}

func newHost(index int, settings map[string]string, diskSeed uint64, log io.Writer) *host {
	h := &host{settings: settings, diskSeed: diskSeed, disk: vfs.NewMem(diskSeed)}
	h.logger = slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: &h.logLevel})).With("index", index)
	return h
}

func (h *host) start(ctx context.Context, seeds []string, topics []node.Topic) error {
	h.logLevel.Set(slog.LevelWarn)
	h.sockets = newSockets(&h.port)
	settings, err := node.LoadSettings(ctx, config.Sources{Set: node.Pairs(h.settings), Listen: h.port.addr(), Join: seeds}, h.logger)
	if err != nil {
		return err
	}
	h.node, err = node.Start(ctx, node.Options{
		Settings: settings, Topics: topics,
		FS: h.disk, Listen: h.sockets.listen, Dial: h.sockets.dial, Now: time.Now, Logger: h.logger,
	})
	return err
}

// catchUp returns once the node, if it runs, knows all that the controller does.
func (h *host) catchUp(ctx context.Context) error {
	if h.node == nil {
		return nil
	}
	return h.node.CatchUp(ctx)
}

// failure returns what made the node stop by itself, if it has.
func (h *host) failure() error {
	if h.node == nil {
		return nil
	}
	return h.node.Err()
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

func (h *host) silence() { h.logLevel.Set(slog.LevelError + 1) }

// crash takes the log and the network away before the disk, so that nobody hears
// the errors of a node that is meant to be dead.
func (h *host) crash(die func(*vfs.Mem) *vfs.Mem) {
	if h.node == nil {
		h.disk = die(h.disk)
		return
	}
	h.silence()
	h.sockets.sever()
	h.port.reserve()
	h.disk = die(h.disk)
	h.node.Abort() // It has nothing left to touch, and only frees the goroutines.
	h.node = nil
}

func (h *host) wipe() {
	h.crash((*vfs.Mem).Kill)
	h.disk = vfs.NewMem(h.diskSeed)
}
