// Package plan chooses where replicas should be, with as few copies as it can.
//
// No plan leaves a partition on fewer racks than it could have. The package only computes,
// changes no argument, and gives the same plan for the same cluster.
package plan

import (
	"errors"
	"fmt"
	"slices"
)

// Node is a broker.
type Node struct {
	ID   int32
	Rack string // those with none share the one named ""
	// Closed says why it takes no replica, as in "down". It is empty if it does.
	Closed string
}

// Partition is one as it is, or will be when a move that is under way has ended.
type Partition struct {
	Topic    string
	Index    int32
	Replicas []int32 // the preferred leader first
	Bytes    int64
}

// Move gives a partition other replicas, or only another order.
type Move struct {
	Topic     string  `json:"topic"`
	Partition int32   `json:"partition"`
	From      []int32 `json:"from"`
	To        []int32 `json:"to"`
	// Bytes is how much it copies.
	Bytes int64 `json:"bytes"`
}

// Added returns the nodes that get a copy.
func (m Move) Added() []int32 {
	return slices.DeleteFunc(slices.Clone(m.To), func(node int32) bool { return slices.Contains(m.From, node) })
}

// Balance evens out first the replicas of the open nodes, and then the partitions that they
// are preferred to lead. Each topic gives its share, and its smallest partitions first. A
// partition with a replica on any other node stays as it is.
func Balance(nodes []Node, partitions []Partition) []Move {
	b := newBoard(nodes, partitions)
	movable := slices.DeleteFunc(slices.Clone(b.pieces), func(p *piece) bool { return !b.allOpen(p) })
	for _, p := range movable {
		b.spreadOverRacks(p)
	}
	b.level(movable, replicas{b})
	b.level(movable, leaders{b})
	return b.moves()
}

// Vacate moves every replica off one node, and no other replica.
func Vacate(nodes []Node, partitions []Partition, leaving int32) ([]Move, error) {
	b := newBoard(slices.DeleteFunc(slices.Clone(nodes), func(n Node) bool { return n.ID == leaving }), partitions)
	for _, p := range b.pieces {
		at := slices.Index(p.now, leaving)
		if at < 0 {
			continue
		}
		to, err := b.bestFor(p, slices.Delete(slices.Clone(p.now), at, at+1))
		if err != nil {
			return nil, err
		}
		b.replace(p, leaving, to)
	}
	return b.moves(), nil
}

// Resize gives each partition of a topic so many replicas.
func Resize(nodes []Node, partitions []Partition, topic string, count int) ([]Move, error) {
	b := newBoard(nodes, partitions)
	var resized []*piece
	for _, p := range b.pieces {
		if p.Topic != topic || len(p.now) == count {
			continue
		}
		for len(p.now) > count {
			b.remove(p, b.mostDispensable(p))
		}
		for len(p.now) < count {
			to, err := b.bestFor(p, p.now)
			if full, ok := errors.AsType[*NoRoomError](err); ok {
				full.Replicas = count
			}
			if err != nil {
				return nil, err
			}
			b.add(p, to)
		}
		if b.allOpen(p) {
			resized = append(resized, p)
		}
	}
	b.level(resized, leaders{b})
	return b.moves(), nil
}

// NoRoomError says that a partition needs a replica that no node can take.
type NoRoomError struct {
	Topic    string
	Replicas int
	// Nodes is how many there are to choose from.
	Nodes int
	// Closed is the node that should have taken it, if there is one.
	Closed *Node
}

func (e *NoRoomError) Error() string {
	if e.Closed != nil {
		return fmt.Sprintf("topic %s needs a replica on node %d, which is %s; no other would keep it as safe", e.Topic, e.Closed.ID, e.Closed.Closed)
	}
	return fmt.Sprintf("topic %s needs a node for each of %d replicas, and has %d to choose from", e.Topic, e.Replicas, e.Nodes)
}
