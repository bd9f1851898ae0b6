package replica

import (
	"slices"

	"github.com/odradek-mq/odradek/internal/chans"
	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/storage/logdir"
)

// maxDeletedTopics bounds those that are remembered for an offline directory's return.
const maxDeletedTopics = 100_000

// Apply brings the partitions in line with a change of the metadata. The first
// change leads from the empty image to one that has this node's registration.
func (m *Manager) Apply(change metadata.Change) {
	image := change.After
	if change.BrokerConfigs {
		m.live.Store(m.opts.Settings.Live(config.Dynamic{
			PerBroker: image.BrokerConfigs(m.opts.NodeID),
			Cluster:   image.ClusterConfigs(),
		}))
		m.scrubber.Configure(m.live.Load().Scrub)
	}

	if m.image.Load() == nil {
		m.epoch = image.Broker(m.opts.NodeID).Epoch
	}
	if self := m.registration(image); self != nil {
		m.opts.Dirs.Follow(logdir.View{Epoch: self.DirsEpoch, Cordoned: self.Cordoned, CordonedPaths: m.live.Load().Cordoned})
	}

	// What is going has to give up its name before anything new can take it.
	m.disposeOfStrays(change)
	var removed []*logdir.Log
	for _, id := range change.Topics {
		removed = m.removeFrom(id, image.TopicByID(id), removed)
	}
	m.opts.Dirs.Remove(removed)

	if change.BrokerConfigs || change.Brokers {
		for t := range image.Topics() {
			m.update(image, t)
		}
	} else {
		for _, id := range change.Topics {
			if t := image.TopicByID(id); t != nil {
				m.update(image, t)
			}
		}
	}

	// Only now may a follower's new run be heard: until every partition knows
	// that the old one left the ISR, the new one could pass for it.
	m.image.Store(image)
	m.sessions.review(m.vetFollower)
	m.reviewFetchers()
	m.mover.resumeInterrupted()
	if change.Brokers {
		chans.Signal(m.wakeReporter) // of a failure from before there was an image
	}
}

// registration returns this node's in an image, or nil if that is another process's.
func (m *Manager) registration(image *metadata.Image) *metadata.Broker {
	if self := image.Broker(m.opts.NodeID); self != nil && self.Epoch == m.epoch {
		return self
	}
	return nil
}

// disposeOfStrays deals with the recovered logs that the metadata does not place
// here. One whose topic it never knew is kept aside, in case it is the metadata that is wrong.
func (m *Manager) disposeOfStrays(change metadata.Change) {
	for _, id := range change.Topics {
		if change.After.TopicByID(id) == nil {
			m.deleted[id] = true
		}
	}
	m.opts.Dirs.DisposeRest(func(id ids.Partition) logdir.Fate {
		switch t := change.After.TopicByID(id.TopicID); {
		case m.hosts(t, id.Index):
			return logdir.Keep
		case t != nil || m.deleted[id.TopicID]:
			return logdir.Delete
		default:
			return logdir.SetAside
		}
	})
	if len(m.deleted) > maxDeletedTopics || !slices.ContainsFunc(m.opts.Dirs.Dirs(), func(d *logdir.Dir) bool { return d.Err() != nil }) {
		clear(m.deleted)
	}
}

// hosts reports whether this node has a replica of a partition of t, which may be nil.
func (m *Manager) hosts(t *metadata.Topic, index int32) bool {
	if t == nil {
		return false
	}
	p, _ := t.Partition(index)
	_, ok := p.Replica(m.opts.NodeID)
	return ok
}

func (m *Manager) topic(id ids.TopicID) *topic {
	if t, ok := m.byID.Load(id); ok {
		return t.(*topic)
	}
	return &topic{}
}

// removeFrom stops the partitions of a topic that are not to be here any longer,
// and adds their logs to removed. next is nil if the topic was deleted.
func (m *Manager) removeFrom(id ids.TopicID, next *metadata.Topic, removed []*logdir.Log) []*logdir.Log {
	t := m.topic(id)
	if next == nil {
		m.byID.Delete(id)
		m.byName.CompareAndDelete(t.name, t)
	}
	for index, p := range t.partitions {
		if p != nil && !m.hosts(next, int32(index)) {
			p.retire()
			removed = append(removed, p.log)
		}
	}
	return removed
}

// update starts or changes this node's partitions of a topic.
func (m *Manager) update(image *metadata.Image, next *metadata.Topic) {
	old := m.topic(next.ID)
	t := &topic{
		name:       next.Name,
		settings:   m.live.Load().Topic(next.Configs),
		partitions: make([]*Partition, next.NumPartitions()),
	}
	if t.settings.Compact && t.settings != old.settings {
		defer chans.Signal(m.wakeCleaner)
	}
	rules := newRules(t.settings)
	superseded := m.registration(image) == nil
	for index, state := range next.Partitions() {
		replica, hosted := state.Replica(m.opts.NodeID)
		if !hosted {
			continue
		}
		var p *Partition
		if int(index) < len(old.partitions) {
			p = old.partitions[index]
		}
		if p != nil && m.opts.Dirs.Outlived(p.log) {
			p.retire()
			p = nil
		}
		if p == nil {
			p = m.newPartition(ids.Partition{Topic: next.Name, TopicID: next.ID, Index: index}, replica.Dir, rules)
		}
		if superseded {
			// What the metadata says of this node's id is meant for another process.
			state = unassigned
		}
		p.assume(image, state, rules)
		t.partitions[index] = p
	}
	m.byID.Store(next.ID, t)
	m.byName.Store(next.Name, t)
}
