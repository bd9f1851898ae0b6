package replica

import (
	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/storage/logdir"
)

// Apply brings the partitions in line with a change of the metadata. The first
// change leads from the empty image to one that has this node's registration.
func (m *Manager) Apply(change metadata.Change) {
	image, changed := change.After, change.Topics
	if change.BrokerConfigs {
		m.live.Store(m.opts.Settings.Live(config.Dynamic{
			PerBroker: image.BrokerConfigs(m.opts.NodeID),
			Cluster:   image.ClusterConfigs(),
		}))
	}

	// What is going has to give up its name before anything new can take it.
	m.opts.Dirs.SetAsideRest(func(id ids.Partition) bool { return m.hosts(image.TopicByID(id.TopicID), id.Index) })
	var removed []*logdir.Log
	for _, id := range changed {
		removed = m.removeFrom(id, image.TopicByID(id), removed)
	}
	m.opts.Dirs.Remove(removed)

	if change.BrokerConfigs {
		for t := range image.Topics() {
			m.update(t)
		}
		return
	}
	for _, id := range changed {
		if t := image.TopicByID(id); t != nil {
			m.update(t)
		}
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
			p.assume(&role{leader: ids.NoNode, epoch: ids.NoLeaderEpoch, rules: p.role.Load().rules})
			removed = append(removed, p.log)
		}
	}
	return removed
}

// update starts or changes this node's partitions of a topic.
func (m *Manager) update(next *metadata.Topic) {
	old := m.topic(next.ID)
	t := &topic{
		name:       next.Name,
		settings:   m.live.Load().Topic(next.Configs),
		partitions: make([]*Partition, next.NumPartitions()),
	}
	if t.settings.Compact && t.settings != old.settings {
		defer signal(m.wakeCleaner)
	}
	rules := newRules(t.settings)
	for index, state := range next.Partitions() {
		if _, hosted := state.Replica(m.opts.NodeID); !hosted {
			continue
		}
		var p *Partition
		if int(index) < len(old.partitions) {
			p = old.partitions[index]
		}
		if p == nil {
			p = m.newPartition(ids.Partition{Topic: next.Name, TopicID: next.ID, Index: index})
		}
		if err := p.log.RequireSync(mustSync(t.settings, len(state.Replicas))); err != nil {
			m.opts.Logger.Error("cannot sync a log whose durability was raised", "partition", p.ID().String(), "error", err)
		}
		p.assume(&role{leads: state.Leader == m.opts.NodeID, leader: state.Leader, epoch: state.LeaderEpoch, rules: rules})
		t.partitions[index] = p
	}
	m.byID.Store(next.ID, t)
	m.byName.Store(next.Name, t)
}
