package controller

import (
	"slices"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
)

// moveTo sets the partition's target, in place of any that it had. It drops no
// replica: only finishMove does. A target of the same nodes just reorders them.
func (p *draft) moveTo(target []ids.NodeID) {
	current := sorted(nodesOf(p.Replicas))
	move := metadata.Move{Original: current, Removing: without(current, among(target))}
	if p.Move != nil {
		move.Original = p.Move.Original
	}
	move.Adding = sorted(without(target, among(move.Original)))

	replicas := make([]metadata.Replica, 0, len(target)+len(move.Removing))
	for _, node := range slices.Concat(target, move.Removing) {
		replica, _ := p.Replica(node)
		replicas = append(replicas, metadata.Replica{Node: node, Dir: replica.Dir})
	}
	p.Replicas, p.Move = replicas, nil
	if len(move.Adding)+len(move.Removing) > 0 {
		p.Move = &move
	}
}

// canFinishMove reports whether the target can take over: all that it adds are in
// sync, and all of it if it is smaller than the original. Beyond Kafka's rule, no
// replica that may hold committed records goes while too few others are in sync.
func (p *draft) canFinishMove() bool {
	target := p.Replicas[:targetSize(p.Partition)]
	shrinks := len(target) < len(p.Move.Original)
	inSync := 0
	for _, replica := range target {
		if slices.Contains(p.ISR, replica.Node) {
			inSync++
		} else if shrinks || slices.Contains(p.Move.Adding, replica.Node) {
			return false
		}
	}
	enough := inSync >= int(p.minISRWith(len(target)))
	return enough || inSync > 0 && !slices.ContainsFunc(p.Move.Removing, p.mayHoldCommitted)
}

func (p *draft) mayHoldCommitted(node ids.NodeID) bool {
	return slices.Contains(p.ISR, node) || slices.Contains(p.ELR, node) || slices.ContainsFunc(p.LastELR, isCandidate(node))
}

// finishMove cuts the partition to its target. Removing a replica raises the leader
// epoch, so that nothing which it said counts if it is ever added again.
func (p *draft) finishMove() {
	for _, node := range p.Move.Removing {
		p.leaveISR(node)
		p.disqualify(node)
		p.newLeaderEpoch = true
	}
	p.Replicas, p.Move = slices.Clip(p.Replicas[:targetSize(p.Partition)]), nil
}

// targetSize returns how many replicas a partition has once any move is over. They
// are the first of its Replicas.
func targetSize(p metadata.Partition) int {
	if p.Move == nil {
		return len(p.Replicas)
	}
	return len(p.Replicas) - len(p.Move.Removing)
}
