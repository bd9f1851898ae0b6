package replica

import (
	"slices"

	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/ids"
)

// recopy is the wish to cut a log at a hole and copy the rest again. That takes
// committed records, so no election may rely on the replica: it is neither eligible
// nor a candidate, and no leader has a position of it that could bring it back into the ISR.
type recopy struct {
	from ids.Offset
	// heard is the last leader epoch in which a leader may have had a position.
	heard ids.LeaderEpoch
}

// mayCut reports whether no election can rely on a node's replica in a leader epoch.
func (wish *recopy) mayCut(epoch ids.LeaderEpoch, r *role, self ids.NodeID) bool {
	return epoch > wish.heard && !r.eligible(self) && !r.candidate
}

// wantRecopy has the replica resign until it can cut its log at an offset.
func (p *Partition) wantRecopy(from ids.Offset) {
	p.reshaping.Lock()
	defer p.reshaping.Unlock()
	wish := recopy{from: from, heard: p.role.Load().epoch}
	if earlier := p.recopy.Load(); earlier != nil {
		wish.heard = earlier.heard
	}
	p.recopy.Store(&wish)
	p.m.reports.add(p)
}

// addResignation asks for a new leader epoch without this replica, if it needs one
// and another can lead. It reports whether it has added anything.
func (p *Partition) addResignation(report *controller.Report, id controller.PartitionID) bool {
	wish, r := p.recopy.Load(), p.role.Load()
	self := p.m.opts.NodeID
	if wish == nil || wish.mayCut(r.epoch, r, self) || !slices.ContainsFunc(r.isr, func(node ids.NodeID) bool { return node != self }) {
		return false
	}
	report.Resignations = append(report.Resignations, controller.Resignation{PartitionID: id, LeaderEpoch: r.epoch})
	return true
}

// cutAtHole precedes each position that a follower sends in an epoch, and grants the
// wish to copy again if that is safe. p.reshaping is held.
func (p *Partition) cutAtHole(epoch ids.LeaderEpoch) error {
	wish := p.recopy.Load()
	if wish == nil {
		return nil
	}
	if !wish.mayCut(epoch, p.role.Load(), p.m.opts.NodeID) {
		p.recopy.CompareAndSwap(wish, &recopy{from: wish.from, heard: epoch})
		return nil
	}
	if h, pending := p.log.PendingHole(wish.from); pending {
		p.m.opts.Logger.Warn("copying damaged records and all later ones from the leader", "partition", p.ID().String(), "offsets", h)
		if err := p.cut(h.From, p.log.Truncate); err != nil {
			return err
		}
	}
	p.recopy.Store(nil)
	return nil
}
