package assignor

import "container/heap"

// The estimate looks at one pool at a time, which is already exact when there is only
// one. No member both gains and loses in it. Each therefore loses no more than its
// new load forces it to, which is the state that refine must start from.

// placeOrphans gives each partition without an owner to the lightest subscriber.
func (p *pool) placeOrphans() {
	if p.orphans == 0 {
		return
	}
	takers := p.queue(lightestFirst, func(*share) bool { return true })
	for range p.orphans {
		takers.top().holder.gained = true
		takers.addToTop(1)
	}
}

// level moves partitions from the heaviest subscribers to the lightest.
func (p *pool) level() {
	takers := p.queue(lightestFirst, func(s *share) bool { return !s.holder.lost })
	givers := p.queue(heaviestFirst, func(s *share) bool { return !s.holder.gained && s.count > 0 })
	for takers.Len() > 0 && givers.Len() > 0 {
		switch from, to := givers.top(), takers.top(); {
		case from.holder.gained || from.count == 0:
			heap.Pop(givers)
		case to.holder.lost:
			heap.Pop(takers)
		case from.holder.load-to.holder.load < 2:
			return
		default:
			from.holder.lost, to.holder.gained = true, true
			givers.addToTop(-1)
			takers.addToTop(1)
		}
	}
}

const (
	lightestFirst = 1
	heaviestFirst = -1
)

// queue is a heap of shares by their members' loads. An entry keeps its own copy of
// the load, since a share may be in two queues until one of them drops it.
type queue struct {
	direction int
	entries   []entry
}

type entry struct {
	share *share
	rank  int // direction * load
	place int // in the pool, to break ties
}

func (p *pool) queue(direction int, admit func(*share) bool) *queue {
	q := &queue{direction: direction}
	for place, s := range p.shares {
		if admit(s) {
			q.entries = append(q.entries, entry{s, direction * s.holder.load, place})
		}
	}
	heap.Init(q)
	return q
}

func (q *queue) top() *share { return q.entries[0].share }

func (q *queue) addToTop(n int) {
	q.top().add(n)
	q.entries[0].rank += q.direction * n
	heap.Fix(q, 0)
}

func (q *queue) Len() int      { return len(q.entries) }
func (q *queue) Swap(i, j int) { q.entries[i], q.entries[j] = q.entries[j], q.entries[i] }
func (q *queue) Push(e any)    { q.entries = append(q.entries, e.(entry)) }

func (q *queue) Less(i, j int) bool {
	a, b := &q.entries[i], &q.entries[j]
	return a.rank < b.rank || a.rank == b.rank && a.place < b.place
}

func (q *queue) Pop() any {
	last := q.entries[len(q.entries)-1]
	q.entries = q.entries[:len(q.entries)-1]
	return last
}
