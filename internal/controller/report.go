package controller

import (
	"slices"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
)

// Report is what a broker tells the controller of its replicas. It has no reply:
// the broker repeats each item until the image shows its effect.
type Report struct {
	Sender
	Disks        *DisksReport // nil if the image has the latest
	ISRs         []ISRChange
	Dirs         []DirReport
	Ends         []EndReport
	Resignations []Resignation
}

// ISRChange is a leader's proposal of an ISR. It is pending exactly until the
// partition's epoch is above PartitionEpoch.
type ISRChange struct {
	PartitionID
	PartitionEpoch ids.PartitionEpoch
	// ISR names each follower by the registration under which it caught up.
	ISR []Sender
	// Synced answers metadata.Partition.Lowering: all of ISR have every committed record by the new rule.
	Synced bool `json:",omitempty"`
}

// DirReport says in which directory the sender keeps a replica. It may be offline.
type DirReport struct {
	PartitionID
	Dir ids.DirID
}

// EndReport says how long a candidate's log is.
type EndReport struct {
	PartitionID
	// LeaderEpoch is that of the state without a leader in which it was measured.
	LeaderEpoch ids.LeaderEpoch
	// Epoch is that of the last record, or ids.NoLeaderEpoch if there is none.
	Epoch ids.LeaderEpoch
	End   ids.Offset
}

// Resignation says that the sender's replica has damage which it can only mend by
// copying from a leader. It is pending until the leader epoch has passed LeaderEpoch.
type Resignation struct {
	PartitionID
	LeaderEpoch ids.LeaderEpoch
}

// Accept acts on a report, and skips whatever in it is stale.
func Accept(image *metadata.Image, settings *config.Live, r Report) []metadata.Record {
	if !isCurrent(image, r.Sender) {
		return nil
	}
	d := acceptDisks(image, settings, image.Broker(r.Node), r.Disks)
	for _, change := range r.ISRs {
		if p, ok := d.latest(change.PartitionID); ok && p.Leader == r.Node && p.PartitionEpoch == change.PartitionEpoch {
			p.acceptISR(change.ISR)
			p.synced = change.Synced
			p.commit()
		}
	}
	broker := d.image.Broker(r.Node)
	for _, report := range r.Dirs {
		if p, ok := d.latest(report.PartitionID); ok {
			p.acceptDir(broker, report.Dir)
			p.commit()
		}
	}
	for _, report := range r.Ends {
		if p, ok := d.latest(report.PartitionID); ok && p.Leader == ids.NoNode && p.LeaderEpoch == report.LeaderEpoch {
			p.updateCandidate(metadata.Candidate{Node: r.Node, Epoch: report.Epoch, End: report.End})
			p.commit()
		}
	}
	for _, resignation := range r.Resignations {
		if p, ok := d.latest(resignation.PartitionID); ok && p.LeaderEpoch == resignation.LeaderEpoch {
			p.acceptResignation(r.Node)
			p.commit()
		}
	}
	return d.records
}

// acceptResignation lets a replica go only if another is in sync: a damaged copy is
// better than none. The new leader epoch voids what the leader knew of its log.
func (p *draft) acceptResignation(node ids.NodeID) {
	if _, ok := p.Replica(node); ok && len(without(p.ISR, is(node))) > 0 {
		p.leaveISR(node)
		p.disqualify(node)
		p.newLeaderEpoch = true
	}
}

// acceptISR takes a proposal less the additions that cannot be trusted. The epoch
// rises even if that leaves the ISR as it was, so that the leader can stop waiting
// for them: no delayed copy of the proposal can apply later.
func (p *draft) acceptISR(proposal []Sender) {
	var isr []ids.NodeID
	for _, member := range proposal {
		mayJoin := p.isLive(member.Node) && isCurrent(p.decision.image, member)
		if (mayJoin || slices.Contains(p.ISR, member.Node)) && !slices.Contains(isr, member.Node) {
			isr = append(isr, member.Node)
		}
	}
	p.setISR(isr)
	p.newPartitionEpoch = true
}
