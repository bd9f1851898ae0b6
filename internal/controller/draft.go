package controller

import (
	"slices"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
)

// draft is one partition while a decision changes it. Its slices are shared with
// the image, so they are replaced and never written to.
//
// Once it is committed:
//
//   - ISR, ELR, LastELR and RunnersUp are disjoint, and hold only replicas.
//   - Every member of the ISR is live. There is a leader if and only if the ISR
//     is not empty, and it is a member.
//   - The leader is drained only if the whole ISR is.
//   - A replica in an offline directory is at most a candidate that has not reported.
//   - ELR, LastELR and RunnersUp are empty if len(ISR) >= MinISR, because the watermark then
//     moves on without them.
type draft struct {
	metadata.Partition
	was metadata.Partition

	decision *decision
	topic    *metadata.Topic
	index    int32

	// These raise an epoch even if nothing else changes.
	newLeaderEpoch, newPartitionEpoch bool
	// synced says that each member of the ISR can be relied on alone.
	synced bool
}

func (d *decision) draft(topic *metadata.Topic, index int32, partition metadata.Partition) draft {
	return draft{Partition: partition, was: partition, decision: d, topic: topic, index: index}
}

// commit settles the draft and, if anything changed, writes it with its new epochs.
func (p *draft) commit() {
	p.settle()
	if p.newLeaderEpoch || p.Leader != p.was.Leader {
		p.LeaderEpoch++
		p.newPartitionEpoch = true
	}
	if p.newPartitionEpoch || !sameState(p.Partition, p.was) {
		p.PartitionEpoch++
	} else if slices.Equal(p.Replicas, p.was.Replicas) {
		return
	}
	p.decision.write(PartitionID{Topic: p.topic.ID, Index: p.index}, p.Partition)
}

// settle applies every rule that is due, whatever made it so.
func (p *draft) settle() {
	p.doubtOffline()
	p.setISR(without(p.ISR, func(node ids.NodeID) bool { return !p.isLive(node) }))
	p.elect()
	p.Lowering = false
	p.applyMinISR()
	if p.Move != nil && p.canFinishMove() && p.mayAdopt(p.minISRWith(targetSize(p.Partition))) {
		p.finishMove()
		p.elect()
		p.applyMinISR()
	}
	p.Leader = relieve(&p.Partition, p.decision.drained)
}

// isLive reports whether a node has a replica that may lead and be in sync. A broker
// that is stopping is fenced.
func (p *draft) isLive(node ids.NodeID) bool {
	replica, ok := p.Replica(node)
	broker := p.decision.image.Broker(node)
	return ok && broker != nil && !broker.Fenced && !broker.IsOffline(replica.Dir)
}

// setISR makes those who leave the ISR eligible: they have every committed record,
// and keep that status for as long as applyMinISR lets them.
func (p *draft) setISR(isr []ids.NodeID) {
	for _, node := range p.ISR {
		if !slices.Contains(isr, node) {
			p.ELR = with(p.ELR, node)
		}
	}
	p.ISR = isr
	for _, node := range isr {
		p.disqualify(node)
	}
}

// leaveISR takes a node out of the ISR, if it is there.
func (p *draft) leaveISR(node ids.NodeID) { p.setISR(without(p.ISR, is(node))) }

// disqualify takes a node out of the ELR, the LastELR and the RunnersUp.
func (p *draft) disqualify(node ids.NodeID) {
	p.ELR = without(p.ELR, is(node))
	p.LastELR = without(p.LastELR, isCandidate(node))
	p.RunnersUp = without(p.RunnersUp, is(node))
}

// doubt is for a replica that may have lost the end of its log. If it had every
// committed record, it is now a candidate of unknown length.
func (p *draft) doubt(node ids.NodeID) {
	p.leaveISR(node)
	if slices.Contains(p.ELR, node) {
		p.ELR, p.LastELR = without(p.ELR, is(node)), with(p.LastELR, unreported(node))
	}
	p.updateCandidate(unreported(node))
}

func (p *draft) applyMinISR() {
	replicas := len(p.Replicas)
	if p.Move != nil {
		replicas = len(p.Move.Original)
	}
	if p.MinISR = p.minISRWith(replicas); !p.mayAdopt(p.MinISR) {
		p.MinISR = 2
	}
	if len(p.ISR) >= int(p.MinISR) {
		p.ELR, p.LastELR, p.RunnersUp = nil, nil, nil
	}
}

// mayAdopt reports whether a minimum ISR can take effect now, and otherwise asks the leader
// to see to that. Records that were committed under a higher one may be synced nowhere.
func (p *draft) mayAdopt(minISR int32) bool {
	waits := minISR == 1 && p.was.MinISR > 1 && !p.synced
	p.Lowering = p.Lowering || waits
	return !waits
}

func (p *draft) minISRWith(replicas int) int32 {
	return p.decision.rulesOf(p.topic).minISR.of(replicas)
}

// setDir records where a node keeps its replica, if it has one.
func (p *draft) setDir(node ids.NodeID, dir ids.DirID) {
	for i, replica := range p.Replicas {
		if replica.Node == node && replica.Dir != dir {
			p.Replicas = slices.Clone(p.Replicas)
			p.Replicas[i].Dir = dir
		}
	}
}

// sameState compares all but the leader, the epochs and the directories. Those
// last are left out so that reporting one does not void a proposal of an ISR.
func sameState(a, b metadata.Partition) bool {
	return slices.EqualFunc(a.Replicas, b.Replicas, func(x, y metadata.Replica) bool { return x.Node == y.Node }) &&
		slices.Equal(a.ISR, b.ISR) && slices.Equal(a.ELR, b.ELR) && slices.Equal(a.LastELR, b.LastELR) &&
		slices.Equal(a.RunnersUp, b.RunnersUp) && a.MinISR == b.MinISR && a.Lowering == b.Lowering && sameMove(a.Move, b.Move)
}

func sameMove(a, b *metadata.Move) bool {
	if a == nil || b == nil {
		return a == b
	}
	return slices.Equal(a.Adding, b.Adding) && slices.Equal(a.Removing, b.Removing)
}
