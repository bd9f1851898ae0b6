package replica

import (
	"slices"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/replica/isr"
	"github.com/odradek-mq/odradek/internal/storage/log"
)

// role is what the metadata says of a partition. It is immutable.
type role struct {
	rules    *rules
	replicas []metadata.Replica // empty once the partition is no longer here
	isr, elr []ids.NodeID
	leader   ids.NodeID
	epoch    ids.LeaderEpoch

	// If this node leads: where the epoch begins in the log, and the first of the
	// epochs that it has led without following anyone in between.
	epochStart ids.Offset
	since      ids.LeaderEpoch
	leads      bool

	belowMinISR bool
	sync        bool // by this node's settings; a follower goes by its leader's
	candidate   bool // an election may take its log for one that had every committed record
	owesEnd     bool // the controller has yet to hear how long the log is

	dir ids.DirID // that the metadata has this replica in
}

// unassigned is the state of a partition that this node has no part in.
var unassigned = metadata.Partition{Leader: ids.NoNode, LeaderEpoch: ids.NoLeaderEpoch}

// replicated reports whether the partition has replicas on other nodes.
func (r *role) replicated() bool { return len(r.replicas) > 1 }

func (r *role) inSync(node ids.NodeID) bool { return slices.Contains(r.isr, node) }

// eligible reports whether a node may be elected, and so has every committed record.
func (r *role) eligible(node ids.NodeID) bool { return r.inSync(node) || slices.Contains(r.elr, node) }

func (p *Partition) newRole(state metadata.Partition, rules *rules) *role {
	self := p.m.opts.NodeID
	replica, _ := state.Replica(self)
	candidacy := slices.IndexFunc(state.LastELR, func(c metadata.Candidate) bool { return c.Node == self })
	return &role{
		rules: rules, replicas: state.Replicas, isr: state.ISR, elr: state.ELR,
		leader: state.Leader, epoch: state.LeaderEpoch, leads: state.Leader == self,
		belowMinISR: len(state.ISR) < int(state.MinISR),
		sync:        mustSync(rules.settings, state.MinISR == 1 || state.Lowering),
		dir:         replica.Dir,
		candidate:   candidacy >= 0,
		owesEnd:     state.Leader == ids.NoNode && candidacy >= 0 && state.LastELR[candidacy].End == ids.NoOffset,
	}
}

// assume takes on the role that a state gives this node. Once it returns, nothing
// more is written to the log under an earlier epoch. image is not used unless
// this node leads.
func (p *Partition) assume(image *metadata.Image, state metadata.Partition, rules *rules) {
	old, next := p.role.Load(), p.newRole(state, rules)
	if next.leads {
		next.epochStart, next.since = old.epochStart, old.since
	}
	newEpoch := next.epoch != old.epoch || next.leader != old.leader
	reassigned := !slices.EqualFunc(old.replicas, next.replicas, func(a, b metadata.Replica) bool { return a.Node == b.Node })
	// Everything else is taken in without waiting for the disk.
	reshapes := newEpoch || reassigned || next.leads && next.sync != old.sync
	if reshapes {
		p.reshaping.Lock()
		defer p.reshaping.Unlock()
		p.unsubscribe()
	}

	// The sync rule begins before the role that relies on it, and ends after.
	setsRule := reshapes && (next.leads || newEpoch) && len(next.replicas) > 0
	if setsRule && next.sync {
		p.adoptSyncRule(true)
	}
	// So does the log's epoch: as long as a role leads, the log answers as a leader's.
	if newEpoch && next.leads {
		p.beginEpoch(old, next)
	}
	p.install(image, state, next, newEpoch, reassigned)
	if newEpoch && !next.leads {
		p.log.Lead(ids.NoLeaderEpoch)
	}
	if setsRule && !next.sync {
		p.adoptSyncRule(false)
	}

	if reshapes && !next.leads && next.leader != ids.NoNode {
		p.subscribe(next.leader, next.epoch)
	}
	if slices.ContainsFunc(old.isr, func(node ids.NodeID) bool { return !next.inSync(node) }) {
		p.log.SyncSoon() // there are fewer copies to fall back on
	}
	if p.owesDir(next) || next.owesEnd {
		p.m.reports.add(p)
	}
	p.dropFormerCopy()
}

// retire ends the replica's part in its partition.
func (p *Partition) retire() {
	p.m.mover.cancel(p)
	p.assume(nil, unassigned, p.role.Load().rules)
}

// beginEpoch tells the log of next's epoch, and completes next.
func (p *Partition) beginEpoch(old, next *role) {
	// A leader's log is the truth, gaps and all, and must not be cut at them later.
	if err := p.log.ForgetLoss(); err != nil {
		p.m.opts.Logger.Error("cannot remove the mark of lost records from a log", "partition", p.ID().String(), "error", err)
	}
	p.log.Lead(next.epoch)
	next.epochStart = p.log.End().Offset
	if !old.leads {
		next.since = next.epoch
	}
}

// install makes a role the present one, in one step with the books that go with it.
func (p *Partition) install(image *metadata.Image, state metadata.Partition, next *role, newEpoch, reassigned bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	old := p.role.Swap(next)
	if newEpoch || !next.replicated() {
		p.lead = nil
	}
	if newEpoch && next.leads {
		p.setWatermark(p.watermark) // a repaired log had nothing stable so far
	}
	if reassigned {
		p.everywhere = 0
		if next.replicated() {
			p.log.SetCommitted(p.watermark)
		}
	}
	if next.leads && next.replicated() {
		if p.lead == nil {
			p.lead = &leadership{epoch: next.epoch, books: isr.New(next.leader, next.epochStart)}
		}
		p.lead.books.Update(state, next.sync, image.Broker)
		if next.sync != old.sync || reassigned {
			p.lead.announce(atOnce)
		}
	}
	p.store(p.withheld)
	p.settle()
	if newEpoch || p.lead != nil {
		p.wake(onChange)
	}
}

// adoptSyncRule is setSyncRule where there is nobody to return an error to.
func (p *Partition) adoptSyncRule(required bool) {
	if err := p.setSyncRule(required); err != nil {
		p.m.opts.Logger.Error("cannot sync a log whose durability was raised", "partition", p.ID().String(), "error", err)
	}
}

// setSyncRule says whether records count as stored only once they are synced.
// p.reshaping is held.
func (p *Partition) setSyncRule(required bool) error {
	if p.synced == required {
		return nil
	}
	// p.synced must never vouch for a record that was stored by the weaker rule.
	var err error
	if required {
		err = p.log.RequireSync(true)
	}
	p.mu.Lock()
	p.synced = required
	if err != nil {
		// The log tries again by itself, and will say when it has succeeded.
		p.withheld = log.Mark{}
		if synced := p.log.State().Synced; synced.Offset < p.stored.Offset {
			p.stored = synced
		}
	}
	if p.subscription != nil {
		p.subscription.moved()
	}
	p.mu.Unlock()
	if !required {
		err = p.log.RequireSync(false)
	}
	return err
}
