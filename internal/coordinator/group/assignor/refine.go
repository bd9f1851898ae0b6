package assignor

import (
	"cmp"
	"math"
	"slices"
)

// Members and pools are the vertices of a flow network. A partition flows from a
// member into a pool, and from there to another subscriber, which may pass a different
// one on through another pool. A step costs 1 if it takes a partition from its
// current owner, -1 if it hands one back, and nothing otherwise.
//
// A chain of steps is worth taking if its first member has at least two partitions
// more than its last, or has one more and the chain's cost is negative. Taking only
// the cheapest chain between two members keeps the network free of negative cycles, so
// the counts are always the stickiest for their loads, and they are the best there
// are once no chain is worth taking.

// loadWeight makes one partition of imbalance outweigh the cost of any chain.
const loadWeight = 1 << 32

// vertex is what members and pools have in common.
type vertex struct {
	shares []*share
	// price is the least, over all chains that end here, of the chain's cost minus
	// loadWeight times the load of its first member.
	price   int64
	queued  bool
	visited bool
}

// give returns the cost of passing a partition into the pool, and for how many
// partitions that cost holds.
func (s *share) give() (cost int64, room int) {
	if s.count > s.held {
		return 0, s.count - s.held
	}
	return 1, s.count
}

// take is give's counterpart, for receiving from the pool.
func (s *share) take() (cost int64, room int) {
	if s.count < s.held {
		return -1, s.held - s.count
	}
	return 0, math.MaxInt
}

// ownPrice is the price of the chain that starts and ends at h.
func (h *holder) ownPrice() int64 { return -loadWeight * int64(h.load) }

// wants reports whether the best chain that ends at h is worth taking.
func (h *holder) wants() bool { return h.price < h.ownPrice()-loadWeight }

// refine takes chains until none is worth it. Each makes the loads more even, or
// leaves them as even and the result stickier, so it ends.
func refine(holders []*holder, pools []*pool) {
	for moved := true; moved; {
		moved = false
		slices.SortStableFunc(holders, func(a, b *holder) int { return cmp.Compare(a.load, b.load) })
		setPrices(holders, pools)
		for _, h := range holders {
			if h.wants() && h.pull(h, math.MaxInt) > 0 {
				moved = true
			}
		}
	}
}

// setPrices is Bellman and Ford's algorithm, from all members at once.
func setPrices(holders []*holder, pools []*pool) {
	for _, p := range pools {
		p.price, p.visited = math.MaxInt64, false
	}
	for _, h := range holders {
		h.price, h.visited = h.ownPrice(), false
	}
	cheaper := slices.Clone(holders)
	var reached []*pool
	for len(cheaper) > 0 {
		for _, h := range cheaper {
			h.queued = false
			for _, s := range h.shares {
				if cost, room := s.give(); room > 0 && s.pool.lower(h.price+cost) {
					reached = append(reached, s.pool)
				}
			}
		}
		cheaper = cheaper[:0]
		for _, p := range reached {
			p.queued = false
			for _, s := range p.shares {
				if cost, _ := s.take(); s.holder.lower(p.price + cost) {
					cheaper = append(cheaper, s.holder)
				}
			}
		}
		reached = reached[:0]
	}
}

// lower offers v a price, and reports whether the caller must queue v.
func (v *vertex) lower(price int64) bool {
	if price >= v.price {
		return false
	}
	wasQueued := v.queued
	v.price, v.queued = price, true
	return !wasQueued
}

// pull looks backwards from h for the start of a cheapest chain to last, moves up to
// limit partitions along it, and returns how many. A vertex that led nowhere stays
// visited until the prices are set again.
func (h *holder) pull(last *holder, limit int) int {
	if h.price == h.ownPrice() {
		return min(limit, max(1, (h.load-last.load)/2))
	}
	if h.visited {
		return 0
	}
	h.visited = true
	for _, s := range h.shares {
		if cost, room := s.take(); !s.pool.visited && s.pool.price == h.price-cost {
			if n := s.pool.pull(last, min(limit, room)); n > 0 {
				s.add(n)
				h.visited = false
				return n
			}
		}
	}
	return 0
}

func (p *pool) pull(last *holder, limit int) int {
	p.visited = true
	for _, s := range p.shares {
		if cost, room := s.give(); room > 0 && s.holder.price == p.price-cost {
			if n := s.holder.pull(last, min(limit, room)); n > 0 {
				s.add(-n)
				p.visited = false
				return n
			}
		}
	}
	return 0
}
