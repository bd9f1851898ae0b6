// Package membership makes a node a member of its cluster. It founds or joins the
// cluster, registers the node at every start, and passes the node's requests to
// the controller. On the node that leads the quorum, it is the controller: it
// turns decisions into committed metadata, and fences the brokers that are dead.
//
// It reaches the disk only through package quorum, and the network only through
// package mesh. One goroutine, the loop, owns the quorum and makes every decision.
// Another tells the node of changes, so that the loop never waits for a partition,
// and a third catches up after each time out of touch.
// A Member's methods may be called from any other.
package membership

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/membership/mesh"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/peer"
	"github.com/odradek-mq/odradek/internal/quorum"
	"github.com/odradek-mq/odradek/internal/vfs"
)

// Options say who the node is.
type Options struct {
	FS       vfs.FS
	Dir      string // the metadata directory, which the caller has locked
	DirID    ids.DirID
	Settings *config.Broker
	Dial     peer.DialFunc
	// Probe connects and no more. It is for an address at which no stream is wanted.
	Probe  peer.DialFunc
	Now    func() time.Time
	Logger *slog.Logger

	// Node is the id that the node must have, or ids.NoNode.
	Node ids.NodeID
	// ClusterID is the cluster that the node must be in. If it is empty, any
	// will do, and a new cluster gets a random id.
	ClusterID string
	// HasData says that the node has been in that cluster, and so may not found it.
	HasData bool
	// Endpoint is where other nodes reach this one.
	Endpoint metadata.Endpoint
	// NewAddress says that no cluster can know that address, since the system
	// has just chosen its port.
	NewAddress bool

	// Reconfigure, unless nil, is called with the settings whenever dynamic ones change.
	Reconfigure func(*config.Live)
	// Fail is called if the metadata log fails, or the cluster gives the node's
	// place to another. The Member then refuses all changes. Fail must not block.
	Fail func(error)
}

// Member is a node's place in the cluster. It is opened, joins and registers, in
// that order, and only then has an Image.
type Member struct {
	opts        Options
	incarnation [16]byte
	quorum      *quorum.Quorum
	mesh        *mesh.Mesh
	feed        *feed

	// These are set while the node starts.
	newcomer bool // its log was of no cluster
	static   *config.Broker
	epoch    ids.BrokerEpoch // 0 if it is no broker
	joinedAt atomic.Uint64   // an index of the log at which it was a member

	image    atomic.Pointer[metadata.Image]
	settings atomic.Pointer[config.Live]
	// caughtUpIn is the last of the mesh's spells in which the node has caught up.
	caughtUpIn atomic.Uint64
	leaving    atomic.Bool
	// These are Raft's.
	leader, lastTerm, lastApplied atomic.Uint64

	// requests is unbuffered: those who wait are parked in their own goroutines.
	requests chan *request

	alive   context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
	close   func() error

	// producerIDs holds the unused part of the node's block. Taking it from
	// the channel is the lock, which is held across a call to the controller.
	producerIDs chan controller.ProducerIDBlock
}

// Open reads the metadata log. From then on the Member can Serve other nodes.
func Open(opts Options) (*Member, error) {
	q, err := quorum.Open(opts.FS, opts.Dir, opts.Logger)
	if err != nil {
		return nil, err
	}
	m := &Member{
		opts: opts, incarnation: ids.NewUUID(), quorum: q, feed: newFeed(),
		newcomer:    q.Image().ClusterID == "",
		requests:    make(chan *request),
		producerIDs: make(chan controller.ProducerIDBlock, 1),
	}
	m.producerIDs <- controller.ProducerIDBlock{}
	m.mesh = mesh.New(mesh.Options{
		RaftID: q.ID(), Incarnation: m.incarnation, Address: opts.Endpoint.Address(),
		Seeds:    slices.DeleteFunc(slices.Clone(opts.Settings.Quorum.Seeds), m.isOwnAddress),
		Interval: opts.Settings.Quorum.HeartbeatInterval, Session: opts.Settings.Quorum.SessionTimeout,
		Dial: opts.Dial, Probe: opts.Probe, Listener: opts.Settings.QuorumListener(), Logger: opts.Logger, Handle: m.handle, Fail: m.fail,
	})
	m.alive, m.stop = context.WithCancel(context.Background())
	m.close = sync.OnceValue(func() error {
		m.stop()
		m.mesh.Close()
		m.running.Wait()
		return q.Close()
	})

	m.feed.add(q.Image().FromEmpty())
	if err = checkID(opts.ClusterID, q.Image().ClusterID, opts.Dir); err == nil {
		err = q.Flush(m.mesh.Send, m.feed.add)
	}
	if err != nil {
		_ = m.Close() // the first error is the one to report
		return nil, err
	}
	m.mesh.SetView(mesh.View{Image: q.Image()})
	return m, nil
}

// Serve answers another node's call for a peer.Quorum stream, until that ends.
func (m *Member) Serve(ctx context.Context, call *peer.Call) { m.mesh.Serve(ctx, call) }

// Image returns the committed metadata, as far as the node has acted on it.
func (m *Member) Image() *metadata.Image { return m.image.Load() }

// Known returns the committed metadata that the node has at hand. Unlike Image it is
// there from the start, when it may be old or blank.
func (m *Member) Known() *metadata.Image { return m.mesh.Image() }

// Settings returns the node's settings, with the committed dynamic ones in force.
func (m *Member) Settings() *config.Live { return m.settings.Load() }

// Controller returns the node that leads the quorum, or ids.NoNode.
func (m *Member) Controller() ids.NodeID {
	if member := m.Image().MemberByRaftID(ids.RaftID(m.leader.Load())); member != nil {
		return member.Node
	}
	return ids.NoNode
}

// Position returns the term of the metadata log, and the last entry that the node has applied.
func (m *Member) Position() (term, applied uint64) { return m.lastTerm.Load(), m.lastApplied.Load() }

// fail ends the Member's part in the cluster.
func (m *Member) fail(err error) {
	m.opts.Fail(err)
	m.stop()
}

// Close refuses all further changes and releases the metadata log. No callback is
// called after it returns. It may be repeated.
func (m *Member) Close() error { return m.close() }
