package plan

import (
	"cmp"
	"slices"
)

// piece is a partition while a plan is made.
type piece struct {
	Partition
	now []int32
}

// board is the cluster while a plan is made.
type board struct {
	nodes  []Node // by id
	byID   map[int32]Node
	pieces []*piece // by topic and index

	held, led map[int32]int
	ofTopic   map[share]int
}

// share is a topic's replicas on one node.
type share struct {
	topic string
	node  int32
}

func newBoard(nodes []Node, partitions []Partition) *board {
	b := &board{byID: map[int32]Node{}, held: map[int32]int{}, led: map[int32]int{}, ofTopic: map[share]int{}}
	b.nodes = slices.SortedFunc(slices.Values(nodes), func(x, y Node) int { return cmp.Compare(x.ID, y.ID) })
	for _, node := range nodes {
		b.byID[node.ID] = node
	}
	for _, partition := range partitions {
		p := &piece{Partition: partition}
		b.set(p, slices.Clone(partition.Replicas))
		b.pieces = append(b.pieces, p)
	}
	slices.SortFunc(b.pieces, func(x, y *piece) int { return cmp.Or(cmp.Compare(x.Topic, y.Topic), cmp.Compare(x.Index, y.Index)) })
	return b
}

func (b *board) set(p *piece, nodes []int32) {
	b.count(p, -1)
	p.now = nodes
	b.count(p, +1)
}

func (b *board) count(p *piece, delta int) {
	for i, node := range p.now {
		b.held[node] += delta
		b.ofTopic[share{p.Topic, node}] += delta
		if i == 0 {
			b.led[node] += delta
		}
	}
}

func (b *board) add(p *piece, node int32) { b.set(p, append(slices.Clone(p.now), node)) }

func (b *board) remove(p *piece, node int32) { b.set(p, without(p.now, node)) }

func (b *board) replace(p *piece, from, to int32) {
	nodes := slices.Clone(p.now)
	nodes[slices.Index(nodes, from)] = to
	b.set(p, nodes)
}

func without(nodes []int32, node int32) []int32 {
	return slices.DeleteFunc(slices.Clone(nodes), func(other int32) bool { return other == node })
}

func (b *board) isOpen(id int32) bool {
	node, known := b.byID[id]
	return known && node.Closed == ""
}

func (b *board) allOpen(p *piece) bool {
	return !slices.ContainsFunc(p.now, func(node int32) bool { return !b.isOpen(node) })
}

// rackmates counts those of some nodes that are in the rack of another, itself apart.
func (b *board) rackmates(nodes []int32, of int32) (n int) {
	for _, node := range nodes {
		if other, known := b.byID[node]; known && node != of && other.Rack == b.byID[of].Rack {
			n++
		}
	}
	return n
}

// bestFor returns the node that is to join some others in holding p: one in the rack that has
// the fewest of them, and of those the least loaded. It does not settle for a worse rack.
func (b *board) bestFor(p *piece, others []int32) (int32, error) {
	candidates := slices.DeleteFunc(slices.Clone(b.nodes), func(n Node) bool { return slices.Contains(others, n.ID) })
	if len(candidates) == 0 {
		return 0, &NoRoomError{Topic: p.Topic, Replicas: len(others) + 1, Nodes: len(b.nodes)}
	}
	best := slices.MinFunc(candidates, func(x, y Node) int {
		return cmp.Or(
			cmp.Compare(b.rackmates(others, x.ID), b.rackmates(others, y.ID)),
			cmp.Compare(x.Closed, y.Closed),
			cmp.Compare(b.held[x.ID], b.held[y.ID]),
			cmp.Compare(b.ofTopic[share{p.Topic, x.ID}], b.ofTopic[share{p.Topic, y.ID}]),
		)
	})
	if best.Closed != "" {
		return 0, &NoRoomError{Topic: p.Topic, Closed: &best}
	}
	return best.ID, nil
}

// mostDispensable returns the replica that p would miss least.
func (b *board) mostDispensable(p *piece) int32 {
	if i := slices.IndexFunc(p.now, func(node int32) bool { return !b.isOpen(node) }); i >= 0 {
		return p.now[i]
	}
	return slices.MaxFunc(p.now, func(x, y int32) int {
		return cmp.Or(
			cmp.Compare(b.rackmates(p.now, x), b.rackmates(p.now, y)),
			cmp.Compare(b.held[x], b.held[y]),
			cmp.Compare(slices.Index(p.now, x), slices.Index(p.now, y)),
		)
	})
}

// spreadOverRacks moves replicas for as long as that takes one to a rack with fewer.
func (b *board) spreadOverRacks(p *piece) {
	for {
		from := b.mostDispensable(p)
		to, err := b.bestFor(p, without(p.now, from))
		if err != nil || b.rackmates(without(p.now, from), to) >= b.rackmates(p.now, from) {
			return
		}
		b.replace(p, from, to)
	}
}

func (b *board) moves() []Move {
	moves := []Move{}
	for _, p := range b.pieces {
		if !slices.Equal(p.now, p.Replicas) {
			m := Move{Topic: p.Topic, Partition: p.Index, From: p.Replicas, To: p.now}
			m.Bytes = p.Bytes * int64(len(m.Added()))
			moves = append(moves, m)
		}
	}
	return moves
}
