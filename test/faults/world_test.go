package faults

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/node"
	"github.com/odradek-mq/odradek/internal/vfs"
	"github.com/odradek-mq/odradek/test/sim"
)

// syncTime is how long a sync takes on the bubble's clock. Since nothing else
// takes any time, a reply that fails to wait for a sync always overtakes it.
const syncTime = time.Millisecond

const nodeAddress = "127.0.0.1:9092"

// world is a node, its disk, and all that its clients know.
type world struct {
	settings *config.Broker
	steps    []step
	strike   func(*vfs.Mem, vfs.Op) error
	trace    transcript

	disk *vfs.Mem
	conn net.Conn
	node *node.Node // nil while it is down

	topics    map[string]*topicLedger
	groups    map[string]*groupLedger
	office    *office // nil in a workload without transactions
	deleted   [][16]byte
	producers []int64 // every id that was given out; the last is in use
	records   int
}

// start starts the node and checks every promise made so far.
func (w *world) start() error {
	disk := w.disk
	disk.Intercept(func(op vfs.Op) error {
		if op.Kind == vfs.OpSync || op.Kind == vfs.OpSyncDir {
			time.Sleep(syncTime)
		}
		if op.Mutates() {
			fmt.Fprintln(&w.trace, "   ", op)
		}
		return w.strike(disk, op)
	})
	// Each life has a network of its own, which takes no time.
	network := sim.NewNetwork(0, 0)
	process, client := network.Boot(netip.MustParseAddrPort(nodeAddress).Addr()), network.Boot(netip.IPv6Loopback())
	var err error
	w.node, err = node.Start(context.Background(), node.Options{
		Settings: w.settings, FS: disk, Listen: process.Listen, Dial: process.Dial, Now: time.Now,
		Logger: slog.New(slog.NewTextHandler(&w.trace, nil)),
	})
	if err != nil {
		return err
	}
	if w.conn, err = client.Dial(context.Background(), "tcp", nodeAddress); err != nil {
		return err
	}
	return w.audit()
}

func (w *world) stop() error {
	if w.node == nil {
		return nil
	}
	err := w.node.Close()
	w.node = nil
	return err
}

func (w *world) restart() error {
	if err := w.stop(); err != nil {
		return err
	}
	w.disk = w.disk.Kill()
	return w.start()
}

func (w *world) crash(die func(*vfs.Mem) *vfs.Mem) {
	w.disk.Intercept(nil) // What a dead process attempts does not count.
	w.disk = die(w.disk)
	if w.node != nil {
		w.node.Abort()
		w.node = nil
	}
}

func (w *world) audit() error {
	listed, err := w.listTopics()
	if err != nil {
		return err
	}
	for name, topic := range listed {
		if slices.Contains(w.deleted, topic.TopicID) {
			return violated("topic %s is back from its deletion", name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(w.topics)) {
		topic := w.topics[name]
		found, ok := listed[name]
		if !ok && topic.doomed {
			w.bury(name)
			continue
		}
		if found.TopicID != topic.id || len(found.Partitions) != len(topic.partitions) {
			return violated("topic %s is lost: the node lists %+v", name, found)
		}
		if err := w.checkConfigs(name); err != nil {
			return err
		}
		for partition := range topic.partitions {
			if err := w.consume(name, int32(partition)); err != nil {
				return fmt.Errorf("read %s[%d]: %w", name, partition, err)
			}
		}
	}
	if err := w.office.consume(); err != nil {
		return err
	}
	return w.auditGroups()
}

// excusable reports whether a fault may cause err.
func excusable(err error) bool {
	_, broken := errors.AsType[violation](err)
	return !broken && !errors.Is(err, errStuck)
}

// transcript gathers the steps, disk operations and log lines of a run, to be
// shown if it fails.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}
