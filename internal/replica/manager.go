// Package replica runs the partitions that the metadata places on this node. It
// decides who may write and read them, copies them from their leaders and to their
// followers, keeps each one's high watermark, and wakes the requests that wait on it.
//
// A leader serves each follower in one session, with a feed for each partition. A
// follower runs one fetcher for each leader, with a subscription for each partition.
// docs/replication.md has the rules.
//
// It reaches the disk only through package logdir, and other nodes only through
// package peer and the Cluster. Everything is safe for concurrent use, except that
// Apply and Close are called from one goroutine. Finding a partition takes no lock.
// Locks are taken in this order: a session's or fetcher's turn, Partition.reshaping,
// the log's writer, Partition.mu, and then any one of the rest.
package replica

import (
	"context"
	"iter"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/peer"
	"github.com/odradek-mq/odradek/internal/storage/logdir"
)

// Options is what a Manager works with.
type Options struct {
	NodeID   ids.NodeID
	Dirs     *logdir.Set // recovered
	Settings *config.Broker
	Now      func() time.Time
	Logger   *slog.Logger
	Dial     peer.DialFunc
	Cluster  Cluster
}

// Cluster is the node's link to the controller.
type Cluster interface {
	// Report tells the controller of this node's replicas. What comes of it is
	// seen in the metadata.
	Report(context.Context, controller.Report) error
	// InTouch is false while the node has reason to think that it was fenced without knowing.
	InTouch() bool
}

// Manager holds the node's partitions.
type Manager struct {
	opts Options
	live atomic.Pointer[config.Live]

	// Both hold every topic in the metadata, as a *topic that Apply replaces.
	byName sync.Map
	byID   sync.Map

	// image is the last one that every partition has been brought in line with.
	image atomic.Pointer[metadata.Image]
	// epoch is that of this node's registration. The first Apply sets it.
	epoch ids.BrokerEpoch

	sessions sessions
	fetchers map[ids.NodeID]*fetcher // by leader; only Apply uses the map

	reports *worklist // partitions that may have something to tell the controller
	damaged *worklist // partitions whose logs have new suspects or holes
	trims   *worklist // followers whose leader's log starts later than their own
	// These spare the periodic tasks a visit to every idle partition. A partition enrols
	// itself, and the task takes it off when it finds nothing more to do.
	measured *worklist // leaders whose followers may be falling behind
	unstable *worklist // partitions that may have a transaction open

	leaderThrottle, followerThrottle throttle

	scrubber *logdir.Scrubber
	mover    *mover
	// deleted has the topics that went while a directory was offline. Only Apply uses it.
	deleted map[ids.TopicID]bool

	wakeCleaner, wakeReporter chan struct{}

	closing context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
}

// topic is immutable.
type topic struct {
	name       string
	settings   *config.Topic
	partitions []*Partition // nil where this node has no replica
}

// NewManager returns a manager with no partitions. It must be closed.
func NewManager(opts Options) *Manager {
	ctx, stop := context.WithCancel(context.Background())
	m := &Manager{
		opts: opts, closing: ctx, stop: stop,
		fetchers: make(map[ids.NodeID]*fetcher),
		reports:  newWorklist(), trims: newWorklist(), damaged: newWorklist(), measured: newWorklist(), unstable: newWorklist(),
		wakeCleaner: make(chan struct{}, 1), wakeReporter: make(chan struct{}, 1),
		deleted: make(map[ids.TopicID]bool),
	}
	m.mover = newMover(m)
	m.live.Store(opts.Settings.Live(config.Dynamic{}))
	m.running.Go(func() { m.runReporter(ctx) })
	m.running.Go(func() { m.runTrimmer(ctx) })
	m.running.Go(func() { m.watchLag(ctx) })
	m.running.Go(func() { m.keepUp(ctx) })
	m.running.Go(func() { m.runCleaner(ctx) })
	m.running.Go(func() { m.runMender(ctx) })
	m.scrubber = opts.Dirs.NewScrubber(m.live.Load().Scrub)
	m.running.Go(func() { m.scrubber.Run(ctx, opts.Settings.InitialTaskDelay) })
	m.running.Go(func() { m.watchDirs(ctx) })
	return m
}

// Close stops the background work and ends the streams. The logs are closed with
// their directories.
func (m *Manager) Close() {
	m.stop()
	m.sessions.close()
	m.mover.close()
	m.running.Wait()
}

// Partition returns this node's replica of a partition.
func (m *Manager) Partition(topicName string, index int32) (*Partition, error) {
	t, ok := m.byName.Load(topicName)
	if !ok {
		return nil, kerr.UnknownTopicOrPartition
	}
	return t.(*topic).partition(index)
}

// PartitionByID is Partition for a topic that is named by its id.
func (m *Manager) PartitionByID(id ids.TopicID, index int32) (*Partition, error) {
	t, ok := m.byID.Load(id)
	if !ok {
		return nil, kerr.UnknownTopicID
	}
	return t.(*topic).partition(index)
}

func (t *topic) partition(index int32) (*Partition, error) {
	if index < 0 || int(index) >= len(t.partitions) {
		return nil, kerr.UnknownTopicOrPartition
	}
	p := t.partitions[index]
	if p == nil {
		return nil, kerr.NotLeaderForPartition
	}
	if err := p.log.Dir().Err(); err != nil {
		return nil, err
	}
	return p, nil
}

// partitions yields every partition on this node.
func (m *Manager) partitions(yield func(*Partition) bool) {
	m.partitionsWhere(func(*config.Topic) bool { return true })(yield)
}

// partitionsWhere yields those of the topics whose settings match, and touches no other.
func (m *Manager) partitionsWhere(match func(*config.Topic) bool) iter.Seq[*Partition] {
	return func(yield func(*Partition) bool) {
		for _, value := range m.byID.Range {
			t := value.(*topic)
			if !match(t.settings) {
				continue
			}
			for _, p := range t.partitions {
				if p != nil && !yield(p) {
					return
				}
			}
		}
	}
}
