package replica

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/odradek-mq/odradek/internal/chans"
	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/peer"
	"github.com/odradek-mq/odradek/internal/storage/logdir"
	"github.com/odradek-mq/odradek/internal/vfs"
)

var topicID = ids.TopicID{1}

// cluster is some managers on disks in memory, joined by pipes, on fake time. The
// real controller decides, and the test stands in for the quorum.
type cluster struct {
	t        *testing.T
	settings *config.Broker
	serving  sync.WaitGroup

	mu      sync.Mutex
	image   *metadata.Image
	nodes   map[ids.NodeID]*node // those that run
	disks   map[ids.NodeID]*vfs.Mem
	starts  byte
	reports []controller.Report // all that were ever made
	deaf    bool                // the controller ignores them
}

// node is one run of a node.
type node struct {
	*Manager
	c    *cluster
	id   ids.NodeID
	disk *vfs.Mem
	dirs *logdir.Set

	// muted drops what passes between this node and others, without a word.
	muted, outOfTouch atomic.Bool
	streams, frames   atomic.Int64 // that it serves as a leader, and writes to them

	backlog metadata.Backlog // guarded by c.mu, like frozen
	frozen  bool             // it learns nothing new
	wake    chan struct{}
	ctx     context.Context
	stop    context.CancelFunc
	applier sync.WaitGroup
}

// withCluster runs a test on nodes 1 to 3, each in a rack named after it.
func withCluster(t *testing.T, settings []string, test func(*testing.T, *cluster)) {
	synctest.Test(t, func(t *testing.T) {
		c := &cluster{t: t, image: new(metadata.Image), nodes: map[ids.NodeID]*node{}, disks: map[ids.NodeID]*vfs.Mem{}}
		var err error
		c.settings, _, err = config.Load(config.Sources{Set: append([]string{"log.dirs=data"}, settings...)})
		c.must(err)
		defer func() {
			for _, id := range slices.Sorted(maps.Keys(c.nodes)) {
				c.kill(id)
			}
			c.serving.Wait()
		}()
		c.start(1, 2, 3)
		test(t, c)
	})
}

func (c *cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// settle lets everything happen that needs no more than a moment.
func (c *cluster) settle() { c.pass(600 * time.Millisecond) }

func (c *cluster) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

type decision func(*metadata.Image, *config.Live) []metadata.Record

// decide commits a decision, which each node then applies on its own goroutine.
func (c *cluster) decide(d decision) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change, err := c.image.Apply(d(c.image, controller.Settings(c.image, c.settings))...)
	if err != nil {
		c.t.Error(err)
		return
	}
	c.image = change.After
	for _, n := range c.nodes {
		n.backlog.Add(change)
		chans.Signal(n.wake)
	}
}

func (c *cluster) write(records ...metadata.Record) {
	c.decide(func(*metadata.Image, *config.Live) []metadata.Record { return records })
	c.settle()
}

func (c *cluster) locked(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
}

func (c *cluster) node(id ids.NodeID) (n *node) {
	c.locked(func() { n = c.nodes[id] })
	return n
}

func (c *cluster) start(nodes ...ids.NodeID) {
	c.t.Helper()
	for _, id := range nodes {
		if c.disks[id] == nil {
			c.disks[id] = vfs.NewMem(uint64(id))
		}
		n := &node{c: c, id: id, disk: c.disks[id], wake: make(chan struct{}, 1)}
		n.ctx, n.stop = context.WithCancel(context.Background())
		logger := slog.New(slog.DiscardHandler)
		var err error
		n.dirs, err = logdir.Open(logdir.Options{
			FS: n.disk, Paths: c.settings.LogDirs, NodeID: id, IOTimeout: c.settings.Disks.IOTimeout,
			Now: time.Now, Logger: logger, Fatal: func(error) {}, Stalled: func(bool) {},
		})
		c.must(err)
		c.must(n.dirs.Recover(n.ctx))
		c.must(n.dirs.Bind("cluster", id))
		n.Manager = NewManager(Options{NodeID: id, Dirs: n.dirs, Settings: c.settings, Now: time.Now, Logger: logger, Dial: n.dial, Cluster: n})

		c.starts++
		name := strconv.Itoa(int(id))
		c.decide(func(image *metadata.Image, live *config.Live) []metadata.Record {
			records, _ := controller.Register(image, live, controller.Registration{
				Node: id, Incarnation: [16]byte{c.starts}, Rack: name, Dirs: n.dirs.Status().Online, OfflineDirs: n.dirs.Status().Offline,
				Endpoints: []metadata.Endpoint{{Listener: c.settings.InterBrokerListener, Host: name, Port: 9092}},
			})
			return records
		})
		c.locked(func() {
			c.nodes[id] = n
			n.backlog.Add(c.image.FromEmpty())
		})
		chans.Signal(n.wake)
		n.applier.Go(n.applyChanges)
	}
	c.settle()
}

func (n *node) applyChanges() {
	for {
		select {
		case <-n.ctx.Done():
			return
		case <-n.wake:
		}
		var change metadata.Change
		n.c.locked(func() {
			if !n.frozen {
				change, _ = n.backlog.Take()
			}
		})
		if change.After != nil {
			n.Apply(change)
		}
	}
}

// freeze keeps the metadata from a node until the function that it returns is called.
func (c *cluster) freeze(id ids.NodeID) (thaw func()) {
	n := c.node(id)
	c.locked(func() { n.frozen = true })
	return func() {
		c.locked(func() { n.frozen = false })
		chans.Signal(n.wake)
	}
}

// kill ends a node's process. The controller is not told.
func (c *cluster) kill(id ids.NodeID) { c.end(id, (*vfs.Mem).Kill) }

func (c *cluster) cutPower(id ids.NodeID) { c.end(id, (*vfs.Mem).PowerCut) }

func (c *cluster) end(id ids.NodeID, how func(*vfs.Mem) *vfs.Mem) {
	n := c.node(id)
	n.muted.Store(true)
	c.locked(func() { delete(c.nodes, id) })
	c.disks[id] = how(n.disk)
	n.stop()
	n.applier.Wait()
	n.Close()
	_ = n.dirs.Close() // its disk is gone
}

// fail kills nodes and has them fenced.
func (c *cluster) fail(nodes ...ids.NodeID) {
	for _, id := range nodes {
		c.kill(id)
		c.fence(id)
	}
}

func (c *cluster) fence(id ids.NodeID) {
	c.decide(func(image *metadata.Image, live *config.Live) []metadata.Record {
		return controller.Fence(image, live, id)
	})
	c.settle()
}

func (c *cluster) unfence(id ids.NodeID) {
	c.decide(func(image *metadata.Image, live *config.Live) []metadata.Record {
		return controller.Unfence(image, live, id)
	})
	c.settle()
}

func (c *cluster) reassign(replicas ...ids.NodeID) {
	c.decide(func(image *metadata.Image, live *config.Live) []metadata.Record {
		move := controller.Reassignment{NamedPartition: controller.NamedPartition{Topic: "t"}, Replicas: replicas}
		records, refusals, err := controller.Reassign(image, live, []controller.Reassignment{move}, true)
		if err := errors.Join(append(refusals, err)...); err != nil {
			c.t.Error(err)
		}
		return records
	})
	c.settle()
}

func (n *node) InTouch() bool { return !n.outOfTouch.Load() }

func (n *node) Report(_ context.Context, report controller.Report) error {
	n.c.decide(func(image *metadata.Image, live *config.Live) []metadata.Record {
		if n.c.nodes[n.id] != n {
			return nil
		}
		if n.c.reports = append(n.c.reports, report); n.c.deaf {
			return nil
		}
		return controller.Accept(image, live, report)
	})
	return nil
}

// deafen has the controller ignore reports until the function that it returns is called.
func (c *cluster) deafen() (restore func()) {
	c.locked(func() { c.deaf, c.reports = true, nil })
	return func() {
		c.locked(func() { c.deaf = false })
		c.settle()
	}
}

func (n *node) dial(_ context.Context, _, address string) (net.Conn, error) {
	host, _, _ := net.SplitHostPort(address)
	id, _ := strconv.Atoi(host)
	leader := n.c.node(ids.NodeID(id))
	if leader == nil {
		return nil, syscall.ECONNREFUSED
	}
	near, far := net.Pipe()
	n.c.serving.Go(func() {
		defer far.Close()
		leader.streams.Add(1)
		defer leader.streams.Add(-1)
		_ = peer.Serve(leader.ctx, &link{Conn: far, from: leader, to: n}, leader.ServePeer)
	})
	return &link{Conn: near, from: n, to: leader}, nil
}

// link is one end of a pipe. Once it has dropped anything it drops all the rest.
type link struct {
	net.Conn
	from, to *node
	dead     bool
}

func (l *link) Write(p []byte) (int, error) {
	l.from.frames.Add(1)
	if l.dead = l.dead || l.from.muted.Load() || l.to.muted.Load(); l.dead {
		return len(p), nil
	}
	return l.Conn.Write(p)
}

// create makes the topic "t". Its replicas are all in sync, and the first leads.
func (c *cluster) create(partitions int32, settings string, replicas ...ids.NodeID) {
	records := []metadata.Record{metadata.TopicRecord{ID: topicID, Name: "t"}, topicSettings(settings)}
	state := metadata.Partition{Leader: replicas[0], ISR: replicas, MinISR: 1}
	for _, id := range replicas {
		state.Replicas = append(state.Replicas, metadata.Replica{Node: id})
	}
	for index := range partitions {
		records = append(records, metadata.PartitionRecord{Topic: topicID, Index: index, Partition: state})
	}
	c.configure(records...)
}

// configure writes records, with the minimum ISRs that follow from them.
func (c *cluster) configure(records ...metadata.Record) {
	c.decide(func(image *metadata.Image, _ *config.Live) []metadata.Record {
		change, err := image.Apply(records...)
		if err != nil {
			return records // for decide to report
		}
		return append(records, controller.Reconcile(change.After, controller.Settings(change.After, c.settings))...)
	})
	c.settle()
}

func topicSettings(settings string) metadata.Record {
	configs := make(map[string]string)
	for pair := range strings.FieldsSeq(settings) {
		key, value, _ := strings.Cut(pair, "=")
		configs[key] = value
	}
	return metadata.TopicConfigsRecord{Topic: topicID, Configs: configs}
}

func (c *cluster) state() (state metadata.Partition) {
	c.locked(func() { state, _ = c.image.TopicByID(topicID).Partition(0) })
	return state
}

// appoint makes a node the leader and the only one in sync, whatever it has.
func (c *cluster) appoint(leader ids.NodeID) {
	state := c.state()
	state.Leader, state.ISR, state.ELR, state.LastELR = leader, []ids.NodeID{leader}, nil, nil
	state.LeaderEpoch++
	state.PartitionEpoch++
	c.write(metadata.PartitionRecord{Topic: topicID, Partition: state})
}

func (c *cluster) wantISR(want ...ids.NodeID) {
	c.t.Helper()
	if got := slices.Sorted(slices.Values(c.state().ISR)); !slices.Equal(got, want) {
		c.t.Fatalf("the ISR is %v, want %v", got, want)
	}
}

func (c *cluster) String() string { return fmt.Sprintf("%+v", c.state()) }
