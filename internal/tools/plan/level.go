package plan

import (
	"cmp"
	"math"
	"slices"
)

// A burden is something that partitions put on nodes, and that can pass from one to another.
type burden interface {
	// free says that passing it costs nothing, so that it may go by way of other nodes.
	free() bool
	load(node int32) int
	bearers(p *piece) []int32
	canPass(p *piece, from, to int32) bool
	pass(p *piece, from, to int32)
}

type replicas struct{ *board }

func (replicas) free() bool                      { return false }
func (r replicas) load(node int32) int           { return r.held[node] }
func (replicas) bearers(p *piece) []int32        { return p.now }
func (r replicas) pass(p *piece, from, to int32) { r.replace(p, from, to) }

func (r replicas) canPass(p *piece, from, to int32) bool {
	return slices.Contains(p.now, from) && !slices.Contains(p.now, to) &&
		r.rackmates(without(p.now, from), to) <= r.rackmates(p.now, from)
}

type leaders struct{ *board }

func (leaders) free() bool               { return true }
func (l leaders) load(node int32) int    { return l.led[node] }
func (leaders) bearers(p *piece) []int32 { return p.now[:1] }

func (leaders) canPass(p *piece, from, to int32) bool {
	return p.now[0] == from && slices.Contains(p.now, to)
}

func (l leaders) pass(p *piece, _, to int32) {
	l.set(p, append([]int32{to}, without(p.now, to)...))
}

// level passes a burden from the most loaded open node to the least, until no two that
// differ by more than one can trade. Where racks are not in the way, a node only gives or
// only takes, so no plan has fewer steps.
func (b *board) level(pieces []*piece, what burden) {
	var open []int32
	for _, node := range b.nodes {
		if node.Closed == "" {
			open = append(open, node.ID)
		}
	}
	for again := true; again; {
		again = false
		l := leveller{burden: what, open: open, offers: offers(pieces, what), tried: map[[2]int32]int{}}
		for l.step() {
			again = true
		}
	}
}

// leveller goes through each node's offers once for each other node.
type leveller struct {
	burden
	open   []int32
	offers map[int32][]*piece
	tried  map[[2]int32]int
}

func (l *leveller) step() bool {
	slices.SortFunc(l.open, func(x, y int32) int { return cmp.Or(cmp.Compare(l.load(x), l.load(y)), cmp.Compare(x, y)) })
	for _, from := range slices.Backward(l.open) {
		via := l.reach(from)
		for _, to := range l.open {
			if _, reached := via[to]; reached && l.load(from)-l.load(to) >= 2 {
				for ; to != from; to = via[to] {
					l.pass(l.offer(via[to], to), via[to], to)
				}
				return true
			}
		}
	}
	return false
}

// reach returns the nodes to which one can pass a burden, each with the node that would hand it over.
func (l *leveller) reach(from int32) map[int32]int32 {
	via := map[int32]int32{from: from}
	for givers := []int32{from}; len(givers) > 0; givers = givers[1:] {
		for _, to := range l.open {
			if _, reached := via[to]; reached || l.offer(givers[0], to) == nil {
				continue
			}
			if via[to] = givers[0]; l.free() {
				givers = append(givers, to)
			}
		}
	}
	return via
}

// offer returns what one node would pass to another next, or nil.
func (l *leveller) offer(from, to int32) *piece {
	pair := [2]int32{from, to}
	for _, p := range l.offers[from][l.tried[pair]:] {
		if l.canPass(p, from, to) {
			return p
		}
		l.tried[pair]++
	}
	return nil
}

// offers returns what each node bears, in the order in which to give it away. Any start of
// that order has about the same share of each topic, and that topic's smallest partitions.
func offers(pieces []*piece, what burden) map[int32][]*piece {
	type offer struct {
		*piece
		turn float64
	}
	byNode := map[int32][]offer{}
	for _, p := range pieces {
		for _, node := range what.bearers(p) {
			byNode[node] = append(byNode[node], offer{piece: p})
		}
	}
	ordered := map[int32][]*piece{}
	for node, all := range byNode {
		slices.SortStableFunc(all, func(x, y offer) int { return cmp.Or(cmp.Compare(x.Topic, y.Topic), cmp.Compare(x.Bytes, y.Bytes)) })
		// Steps of the golden ratio stagger the topics evenly, however many there are.
		for rest, stagger := all, 0.0; len(rest) > 0; {
			n := slices.IndexFunc(rest, func(o offer) bool { return o.Topic != rest[0].Topic })
			if n < 0 {
				n = len(rest)
			}
			_, stagger = math.Modf(stagger + math.Phi)
			for rank := range n {
				rest[rank].turn = (float64(rank) + stagger) / float64(n)
			}
			rest = rest[n:]
		}
		slices.SortStableFunc(all, func(x, y offer) int { return cmp.Compare(x.turn, y.turn) })
		for _, o := range all {
			ordered[node] = append(ordered[node], o.piece)
		}
	}
	return ordered
}
