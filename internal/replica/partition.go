package replica

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/replica/stream"
	"github.com/odradek-mq/odradek/internal/storage/compact"
	"github.com/odradek-mq/odradek/internal/storage/iolock"
	"github.com/odradek-mq/odradek/internal/storage/log"
	"github.com/odradek-mq/odradek/internal/storage/logdir"
	"github.com/odradek-mq/odradek/internal/storage/producer"
)

// Partition is this node's replica of one partition.
type Partition struct {
	m    *Manager
	log  *logdir.Log
	role atomic.Pointer[role] // changed under mu

	uncleanable atomic.Bool    // compaction has met records that it cannot read
	lastPass    time.Time      // when compaction last ended; only the cleaner uses it
	spared      compact.Spared // by that pass

	recopy atomic.Pointer[recopy] // set under reshaping

	// reshaping is held for a change of leader or of the sync rule, for all that a
	// follower does to the log, and for moving its start. A leader's appends do
	// without: the log itself refuses those of an epoch that is over.
	reshaping iolock.Mutex

	mu sync.Mutex
	// stored is how far the log is stored, which means synced if synced is set.
	stored log.Mark
	synced bool // changed under reshaping too
	// withheld is how far the log is stored in a directory that the metadata does not have it in.
	withheld log.Mark
	// watermark is the end of what is known to be committed, and everywhere that
	// of what all replicas have synced, with everywhere <= watermark <= the log's end.
	// Only cutting the log lowers the watermark.
	watermark, everywhere ids.Offset
	// stable is the last stable offset at the watermark, but may lie before the log's start.
	stable ids.Offset
	// lostBefore is an offset past every record that this node gave up as a leader before its
	// commit. It may be read without mu.
	lostBefore atomic.Int64
	// lead is set while this node leads other replicas, and subscription while it
	// follows a leader. The second is changed under reshaping too.
	lead         *leadership
	subscription *subscription
	// measured and unstable say whether it is on the Manager's lists of those names.
	measured, unstable bool
	watchers           []watcher
	sleepers           []Watcher
	changes            atomic.Uint64 // raised under mu, after each
}

func (m *Manager) newPartition(id ids.Partition, recorded ids.DirID, rules *rules) *Partition {
	p := &Partition{m: m}
	p.role.Store(&role{leader: ids.NoNode, epoch: ids.NoLeaderEpoch, rules: rules})
	p.log = m.opts.Dirs.Take(id, logdir.Claim{
		Recorded: recorded, Preferred: m.mover.preferredFor(id), Essential: metadata.IsInternal(id.Topic), Stored: p.onStored,
	})
	p.log.OnCheckpoint(p.onCheckpoint)
	p.log.OnDamage(func() { m.damaged.add(p) })
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stored = p.log.End() // recovery has synced it all
	p.setWatermark(p.log.Committed())
	if _, lost := p.log.FirstLost(); lost {
		// Without its marker, an aborted transaction passes for part of its producer's
		// next. So nothing is stable until the log is cut at the loss, or has to lead.
		p.stable = 0
	}
	return p
}

// ID returns which partition this is.
func (p *Partition) ID() ids.Partition { return p.log.ID() }

func (p *Partition) key() stream.Key {
	id := p.ID()
	return stream.Key{Topic: id.TopicID, Index: id.Index}
}

// Config returns the settings in force for the partition's topic.
func (p *Partition) Config() *config.Topic { return p.role.Load().rules.settings }

// Leader returns the partition's leader as far as this node knows.
func (p *Partition) Leader() (ids.NodeID, ids.LeaderEpoch) {
	r := p.role.Load()
	return r.leader, r.epoch
}

// MayBeDeposed reports whether this node leads a partition that another could take over.
func (p *Partition) MayBeDeposed() bool {
	r := p.role.Load()
	return r.leads && r.replicated()
}

// HasReplica reports whether the partition is assigned to a node.
func (p *Partition) HasReplica(node ids.NodeID) bool {
	for _, replica := range p.role.Load().replicas {
		if replica.Node == node {
			return true
		}
	}
	return false
}

// Producers describes the producers that this replica has state for.
func (p *Partition) Producers() ([]producer.Info, error) {
	if _, err := p.serving(ids.NoLeaderEpoch, true); err != nil {
		return nil, err
	}
	return p.log.Producers(), nil
}

// leading returns the role if this node leads the partition. expected is the
// epoch that the client believes in, if it names one.
func (p *Partition) leading(expected ids.LeaderEpoch) (*role, error) {
	return p.serving(expected, false)
}

// serving is leading for a request that may be content with any replica.
func (p *Partition) serving(expected ids.LeaderEpoch, anyReplica bool) (*role, error) {
	r := p.role.Load()
	if err := p.log.Dir().Err(); err != nil {
		return r, err
	}
	switch checked := expected != ids.NoLeaderEpoch && r.epoch != ids.NoLeaderEpoch; {
	case checked && expected < r.epoch:
		return r, kerr.FencedLeaderEpoch
	case checked && expected > r.epoch:
		return r, kerr.UnknownLeaderEpoch
	case r.leads, anyReplica && len(r.replicas) > 0:
		return r, nil
	}
	return r, kerr.NotLeaderForPartition
}
