// Package isr is a leader's bookkeeping for one partition during one leader epoch:
// how far its followers are, what is therefore committed, and which change to the
// in-sync replicas it should ask the controller for.
//
// It only computes. It has no clock, and its caller serializes all calls.
package isr

import (
	"slices"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
)

// TicksPerLag is how many calls of Tick make up the time that a follower may lag.
const TicksPerLag = 4

// noEpoch is a broker epoch that no broker has.
const noEpoch ids.BrokerEpoch = -1

// Tracker keeps the books. It upholds one invariant: every replica that the
// controller may count as in sync, or as eligible, has all that is committed.
type Tracker struct {
	leader     ids.NodeID
	epochStart ids.Offset

	partitionEpoch ids.PartitionEpoch
	minISR         int
	sync, lowering bool
	// pending says that a proposal was made at partitionEpoch. The controller
	// may accept it at any time until that epoch is over, and never afterwards.
	pending   bool
	vouches   bool // that proposal lets the minimum be lowered
	followers []follower
}

// Progress is how far a follower's log reaches, all of which agrees with the leader's.
type Progress struct {
	// What lies before Durable would survive a power cut.
	Start, Durable, Stored, End ids.Offset
	// Synced says that Stored is by the sync rule.
	Synced bool
}

var unknown = Progress{Start: ids.NoOffset, Durable: ids.NoOffset, Stored: ids.NoOffset, End: ids.NoOffset}

type follower struct {
	node ids.NodeID
	// inSync is the controller's word. proposed equals it unless a proposal is pending.
	inSync, proposed bool
	leaving          bool // a move is to remove it
	// vouched is epoch as it was when the proposal was made. A repeated proposal
	// must not speak for a later run, which may have come back with less.
	vouched ids.BrokerEpoch
	// live is the epoch of its registration, unless that is fenced or the replica's directory offline.
	live ids.BrokerEpoch

	connected bool
	failed    bool            // its disk has, or is full, so there is no use in waiting for it
	epoch     ids.BrokerEpoch // of the run that reported the progress
	progress  Progress
	synced    ids.Offset // the last that was stored by the sync rule

	// target is the leader's end at the last report. Reaching it by the next is
	// keeping pace.
	target    ids.Offset
	keepsPace bool
	// probe is what the leader's end was, age ticks ago.
	probe ids.Offset
	age   int
}

// New returns the books of a leader whose epoch begins at an offset. Update comes next.
func New(leader ids.NodeID, epochStart ids.Offset) Tracker {
	return Tracker{leader: leader, epochStart: epochStart}
}

// Update takes in the metadata. sync says whether only synced records count, and
// broker returns a node's registration or nil.
func (t *Tracker) Update(p metadata.Partition, sync bool, broker func(ids.NodeID) *metadata.Broker) {
	t.pending = t.pending && p.PartitionEpoch == t.partitionEpoch
	t.partitionEpoch, t.minISR, t.sync, t.lowering = p.PartitionEpoch, int(p.MinISR), sync, p.Lowering

	t.followers = slices.DeleteFunc(t.followers, func(f follower) bool {
		_, assigned := p.Replica(f.node)
		return !assigned
	})
	for _, r := range p.Replicas {
		if r.Node != t.leader && t.follower(r.Node) == nil {
			t.followers = append(t.followers, follower{
				node: r.Node, epoch: noEpoch, progress: unknown, synced: ids.NoOffset, probe: t.epochStart,
			})
		}
	}
	for i := range t.followers {
		f := &t.followers[i]
		inSync := slices.Contains(p.ISR, f.node)
		if f.inSync && !inSync {
			f.keepsPace = false
		}
		f.inSync, f.live = inSync, noEpoch
		f.leaving = p.Move != nil && slices.Contains(p.Move.Removing, f.node)
		if !t.pending {
			f.proposed = inSync
		}
		replica, _ := p.Replica(f.node)
		if b := broker(f.node); b != nil && !b.Fenced && !b.IsOffline(replica.Dir) {
			f.live = b.Epoch
		}
	}
}

func (t *Tracker) follower(node ids.NodeID) *follower {
	for i := range t.followers {
		if t.followers[i].node == node {
			return &t.followers[i]
		}
	}
	return nil
}

// Connect notes that a run of a node has begun to follow, and reports whether the
// node is a replica. What an earlier run had stored may be gone.
func (t *Tracker) Connect(node ids.NodeID, epoch ids.BrokerEpoch) bool {
	f := t.follower(node)
	if f == nil {
		return false
	}
	if f.epoch != epoch {
		f.epoch, f.failed, f.progress, f.synced = epoch, false, unknown, ids.NoOffset
	}
	f.connected, f.target = true, ids.NoOffset
	return true
}

// Disconnect undoes Connect. What the follower has stored still counts.
func (t *Tracker) Disconnect(node ids.NodeID) {
	if f := t.follower(node); f != nil {
		f.connected, f.keepsPace = false, false
	}
}

// Fail notes that the follower can store nothing more, until its next Report.
func (t *Tracker) Fail(node ids.NodeID) {
	if f := t.follower(node); f != nil {
		f.failed, f.keepsPace = true, false
	}
}

// Report takes in a connected follower's progress, and says whether its start moved.
func (t *Tracker) Report(node ids.NodeID, p Progress, leaderEnd ids.Offset) (startMoved bool) {
	f := t.follower(node)
	if f == nil {
		return false
	}
	startMoved = p.Start != f.progress.Start
	f.progress, f.failed = p, false
	if p.Synced || p.Stored < f.synced {
		f.synced = p.Stored
	}
	// To copy is not enough: one whose syncs hang would hold the watermark for good.
	copies := p.End >= leaderEnd || f.target != ids.NoOffset && p.End >= f.target
	f.keepsPace = f.keepsPace || copies && (f.age == 0 || t.stored(f) >= f.probe)
	f.target = leaderEnd
	return startMoved
}

// Tick measures lag. Time that the leader itself spends suspended does not count.
// It reports whether it changed anything. If not, no further Tick will until something else does.
func (t *Tracker) Tick(leaderEnd ids.Offset) (changed bool) {
	for i := range t.followers {
		f, before := &t.followers[i], t.followers[i]
		if t.stored(f) >= f.probe {
			f.probe, f.age = leaderEnd, 0
		} else {
			f.age, f.keepsPace = min(f.age+1, TicksPerLag+1), false
		}
		changed = changed || *f != before
	}
	return changed
}

// stored returns what counts of a follower's log, under the rule in force.
func (t *Tracker) stored(f *follower) ids.Offset {
	if t.sync {
		return f.synced
	}
	return f.progress.Stored
}

func (t *Tracker) lags(f *follower) bool {
	return f.failed || f.age > TicksPerLag && t.stored(f) < f.probe
}

// eligible reports whether the controller would add the follower, as it is known here.
func (f *follower) eligible() bool { return f.connected && f.epoch == f.live }
