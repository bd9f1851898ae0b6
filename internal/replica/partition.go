package replica

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/log"
	"github.com/odradek-mq/odradek/internal/storage/logdir"
	"github.com/odradek-mq/odradek/internal/storage/producer"
)

// Partition is this node's replica of one partition.
type Partition struct {
	log  *logdir.Log
	now  func() time.Time
	role atomic.Pointer[role]

	uncleanable atomic.Bool // compaction has met damage

	mu sync.Mutex
	// watermark is the end of what is committed. With one replica, that is
	// what the log has stored as durably as the topic demands.
	watermark log.Mark
	watchers  []chan<- struct{}
}

// role is what the metadata says of a partition. It is immutable.
type role struct {
	leads  bool
	leader ids.NodeID
	epoch  ids.LeaderEpoch
	rules  *rules
}

func (m *Manager) newPartition(id ids.Partition) *Partition {
	p := &Partition{now: m.opts.Now}
	p.log = m.opts.Dirs.Take(id, p.stored)
	p.watermark = p.log.End() // recovery has synced it all
	return p
}

// ID returns which partition this is.
func (p *Partition) ID() ids.Partition { return p.log.ID() }

// Config returns the settings in force for the partition's topic.
func (p *Partition) Config() *config.Topic { return p.role.Load().rules.settings }

// Leader returns the partition's leader as far as this node knows.
func (p *Partition) Leader() (ids.NodeID, ids.LeaderEpoch) {
	r := p.role.Load()
	return r.leader, r.epoch
}

// Producers describes the producers that the leader has state for.
func (p *Partition) Producers() ([]producer.Info, error) {
	if _, err := p.leading(ids.NoLeaderEpoch); err != nil {
		return nil, err
	}
	return p.log.Producers(), nil
}

// assume takes on a new role.
func (p *Partition) assume(next *role) {
	old := p.role.Load()
	if old != nil && old.leads == next.leads && old.epoch == next.epoch {
		p.role.Store(next)
		return
	}
	if next.leads {
		p.log.Lead(next.epoch)
	} else {
		p.log.Lead(ids.NoLeaderEpoch)
	}
	p.role.Store(next)
	p.notify()
}

// leading returns the role if this node leads the partition. expected is the
// epoch that the client believes in, if it names one.
func (p *Partition) leading(expected ids.LeaderEpoch) (*role, error) {
	r := p.role.Load()
	if err := p.log.Dir().Err(); err != nil {
		return r, err
	}
	switch checked := expected != ids.NoLeaderEpoch && r.epoch != ids.NoLeaderEpoch; {
	case checked && expected < r.epoch:
		return r, kerr.FencedLeaderEpoch
	case checked && expected > r.epoch:
		return r, kerr.UnknownLeaderEpoch
	case !r.leads:
		return r, kerr.NotLeaderForPartition
	}
	return r, nil
}

func (p *Partition) highWatermark() log.Mark {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.watermark
}

// stored is told how far the log is stored.
func (p *Partition) stored(upTo log.Mark) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if upTo.Offset > p.watermark.Offset {
		p.watermark = upTo
		p.wakeWatchers()
	}
}

// Watch has wake signalled, without blocking, whenever the watermark, the start
// of the log or the leadership changes. To miss nothing, give wake room for one
// signal, and watch before looking.
func (p *Partition) Watch(wake chan<- struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.watchers = append(p.watchers, wake)
}

// Unwatch undoes one Watch.
func (p *Partition) Unwatch(wake chan<- struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.Index(p.watchers, wake); i >= 0 {
		p.watchers = slices.Delete(p.watchers, i, i+1)
	}
}

func (p *Partition) notify() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.wakeWatchers()
}

// wakeWatchers is called with p.mu held.
func (p *Partition) wakeWatchers() {
	for _, wake := range p.watchers {
		signal(wake)
	}
}

// signal wakes whoever waits on c, a channel with room for one, and never blocks.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
