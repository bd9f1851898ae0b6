package controller

import (
	"cmp"
	"slices"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
)

// elect gives the partition a leader unless it has one in its ISR, trying the
// ways to find one from the safest down.
func (p *draft) elect() {
	if slices.Contains(p.ISR, p.Leader) {
		return
	}
	if p.Leader = p.firstLive(among(p.ISR)); p.Leader != ids.NoNode {
		return
	}
	if node := p.firstLive(among(p.ELR)); node != ids.NoNode {
		p.leadAlone(node)
		return
	}
	if len(p.ELR)+len(p.LastELR) == 0 {
		for _, node := range p.RunnersUp {
			p.LastELR = with(p.LastELR, unreported(node))
		}
		p.RunnersUp = nil
	}
	if len(p.ELR) == 0 && p.electCandidate() {
		return
	}
	if p.allowsUncleanElection() {
		p.electUncleanly()
	}
}

// firstLive returns the first live replica that matches, or ids.NoNode.
func (p *draft) firstLive(match func(ids.NodeID) bool) ids.NodeID {
	for _, replica := range p.Replicas {
		if match(replica.Node) && p.isLive(replica.Node) {
			return replica.Node
		}
	}
	return ids.NoNode
}

// leadAlone elects a node from outside the ISR, which is empty. Logs change under
// a leader, so what the candidates have reported no longer holds.
func (p *draft) leadAlone(node ids.NodeID) {
	p.Leader = node
	p.setISR([]ids.NodeID{node})
	p.LastELR = slices.Clone(p.LastELR)
	for i, candidate := range p.LastELR {
		p.LastELR[i] = unreported(candidate.Node)
	}
}

// electCandidate elects from the LastELR, if it can. Every candidate had all that
// is committed until it stopped, and one power cut shortens only one of them: so
// of any two, the longer still has it all.
//
// The losers may be short, and would count as one of the two next time, so they
// step back. The winner needs no second, because it synced its log when it restarted.
func (p *draft) electCandidate() bool {
	winner, ok := p.longestLiveCandidate()
	if !ok {
		return false
	}
	vouched := len(p.LastELR) == 1 || slices.ContainsFunc(p.LastELR, func(other metadata.Candidate) bool {
		return other.Node != winner.Node && hasReported(other) && compareLogs(other, winner) <= 0
	})
	if !vouched {
		return false
	}
	for _, other := range p.LastELR {
		if compareLogs(other, winner) >= 0 {
			p.ELR = with(p.ELR, other.Node)
		} else {
			p.RunnersUp = with(p.RunnersUp, other.Node)
		}
	}
	p.LastELR = nil
	p.leadAlone(winner.Node)
	return true
}

// electUncleanly elects any live replica: the longest known first, and last one that
// may have an empty disk. Its log is then the truth, which no other is known to hold.
func (p *draft) electUncleanly() {
	node := p.firstLive(p.hasKnownDir)
	if node == ids.NoNode {
		node = p.firstLive(func(ids.NodeID) bool { return true })
	}
	if candidate, ok := p.longestLiveCandidate(); ok {
		node = candidate.Node
	}
	if node != ids.NoNode {
		p.ELR, p.LastELR, p.RunnersUp = nil, nil, nil
		p.leadAlone(node)
	}
}

func (p *draft) hasKnownDir(node ids.NodeID) bool {
	replica, _ := p.Replica(node)
	return replica.Dir != noDir
}

func (p *draft) allowsUncleanElection() bool {
	rules := p.decision.rulesOf(p.topic)
	if rules.all == nil {
		rules.all = p.decision.settings.Topic(p.topic.Configs)
	}
	return rules.all.UncleanElection
}

// longestLiveCandidate breaks ties by the order of the replicas.
func (p *draft) longestLiveCandidate() (longest metadata.Candidate, ok bool) {
	for _, replica := range p.Replicas {
		i := slices.IndexFunc(p.LastELR, isCandidate(replica.Node))
		if i >= 0 && p.isLive(replica.Node) && (!ok || compareLogs(p.LastELR[i], longest) > 0) {
			longest, ok = p.LastELR[i], true
		}
	}
	return longest, ok
}

// updateCandidate replaces what is known of a node's log, if it is a candidate.
func (p *draft) updateCandidate(c metadata.Candidate) {
	if i := slices.IndexFunc(p.LastELR, isCandidate(c.Node)); i >= 0 && p.LastELR[i] != c {
		p.LastELR = slices.Clone(p.LastELR)
		p.LastELR[i] = c
	}
}

func unreported(node ids.NodeID) metadata.Candidate {
	return metadata.Candidate{Node: node, Epoch: ids.NoLeaderEpoch, End: ids.NoOffset}
}

func hasReported(c metadata.Candidate) bool { return c.End != ids.NoOffset }

// compareLogs orders candidates by length. One that has not reported is the shortest.
// A log whose records have all been deleted has no epoch, but its offsets are taken.
func compareLogs(a, b metadata.Candidate) int {
	if a.Epoch == ids.NoLeaderEpoch || b.Epoch == ids.NoLeaderEpoch {
		return cmp.Compare(a.End, b.End)
	}
	return cmp.Or(cmp.Compare(a.Epoch, b.Epoch), cmp.Compare(a.End, b.End))
}
