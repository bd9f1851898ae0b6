// Package membership makes a node a member of its cluster. It founds the
// cluster on a blank disk, registers the node at every start, and runs the
// controller's loop, which turns decisions into committed metadata.
//
// It reaches the disk only through package quorum. One goroutine, the loop,
// owns the quorum and makes every decision; a Member's methods may be called
// from any other.
package membership

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/quorum"
	"github.com/odradek-mq/odradek/internal/vfs"
)

// Options say who the node is and whom to tell about changes.
type Options struct {
	FS       vfs.FS
	Dir      string // the metadata directory, which the caller has locked
	Settings *config.Broker
	Logger   *slog.Logger

	// ClusterID is the cluster that the node must be in. If it is empty, any
	// will do, and a new cluster gets a random id.
	ClusterID string
	Endpoints []metadata.Endpoint
	Dirs      []ids.DirID

	// Apply is called first by Start, with all of the metadata as one change
	// from the empty image, and then by the loop for each entry. It returns
	// before Image shows the change and before the request behind it is
	// answered, so whatever a client learns of is ready to be used.
	Apply func(metadata.Change)
	// Fail is called at most once, after Start, if the metadata log fails.
	// The Member then refuses all changes. Fail must not block.
	Fail func(error)
}

// Member is a node's registered place in the cluster.
type Member struct {
	opts   Options
	quorum *quorum.Quorum

	image    atomic.Pointer[metadata.Image]
	settings atomic.Pointer[config.Live]

	// requests is unbuffered: those who wait are parked in their own goroutines.
	requests chan *request
	stop     chan struct{}
	stopped  chan struct{}
	close    func() error

	// producerIDs holds the unused part of the node's block. Taking it from
	// the channel is the lock, which is held across a write to the log.
	producerIDs chan controller.ProducerIDBlock
}

// Start opens the metadata log and returns once the node's new registration is
// committed and applied.
func Start(ctx context.Context, opts Options) (*Member, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	q, err := quorum.Open(opts.FS, opts.Dir, opts.Logger)
	if err != nil {
		return nil, err
	}
	m := &Member{
		opts:        opts,
		quorum:      q,
		requests:    make(chan *request),
		stop:        make(chan struct{}),
		stopped:     make(chan struct{}),
		producerIDs: make(chan controller.ProducerIDBlock, 1),
	}
	if err := m.register(); err != nil {
		_ = q.Close() // the first error is the one to report
		return nil, err
	}
	m.publish(q.Image().FromEmpty())
	m.producerIDs <- controller.ProducerIDBlock{}
	m.close = sync.OnceValue(func() error {
		close(m.stop)
		<-m.stopped
		return q.Close()
	})
	go m.loop()
	return m, nil
}

// register founds the cluster if need be and registers the node, in one sync.
// Nobody is told of the entries on the way: until its new registration, the
// node must not act on what the log says that it leads.
func (m *Member) register() error {
	if err := m.quorum.Lead(); err != nil {
		return err
	}
	b := m.newBatch()
	if err := b.propose(controller.Found(b.image, cmp.Or(m.opts.ClusterID, ids.FormatUUID(ids.NewUUID())))); err != nil {
		return err
	}
	records, err := controller.Register(b.image, controller.Registration{
		ClusterID: m.opts.ClusterID,
		Node:      m.opts.Settings.NodeID,
		Endpoints: m.opts.Endpoints,
		Rack:      m.opts.Settings.Rack,
		Dirs:      m.opts.Dirs,
	})
	if err != nil {
		return err
	}
	if err := b.propose(records); err != nil {
		return err
	}
	return m.quorum.Commit(func(metadata.Change) {})
}

func (m *Member) publish(change metadata.Change) {
	m.opts.Apply(change)
	if change.BrokerConfigs {
		m.settings.Store(controller.Settings(change.After, m.opts.Settings))
	}
	m.image.Store(change.After)
}

// Image returns the committed metadata.
func (m *Member) Image() *metadata.Image { return m.image.Load() }

// Settings returns the node's settings, with the committed dynamic ones in force.
func (m *Member) Settings() *config.Live { return m.settings.Load() }

// Close finishes the decisions in progress, refuses any others and releases the
// metadata log. Neither Apply nor Fail is called after it returns.
func (m *Member) Close() error { return m.close() }
