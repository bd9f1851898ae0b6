package log

import (
	"sort"
	"sync"

	"github.com/odradek-mq/odradek/internal/ids"
)

// recentBatches is how many batches before the newest are found with no read. A
// reader that is further behind shares the cost of its search among as many.
const recentBatches = 32

// recent knows where the last batches of the active segment begin, which is where
// followers and consumers that keep up ask for. No gap lies between them.
type recent struct {
	newest Mark // equal to the log's end if there is no such batch
	// earlier is borrowed by an append and given back by the next checkpoint,
	// so an idle log has none.
	earlier *ring
}

// ring holds the last recentBatches of count places.
type ring struct {
	places [recentBatches]place
	count  int
}

type place struct {
	offset   ids.Offset
	position int64
}

var rings = sync.Pool{New: func() any { return new(ring) }}

// add takes note of a batch that begins at next, in a log that ended at end.
func (r *recent) add(next, end Mark) {
	switch {
	case next != end:
		r.release()
	case r.newest != end:
		if r.earlier == nil {
			r.earlier = rings.Get().(*ring)
		}
		r.earlier.places[r.earlier.count%recentBatches] = place{r.newest.Offset, r.newest.Position}
		r.earlier.count++
	}
	r.newest = next
}

// reset forgets every batch of a log that ends at end.
func (r *recent) reset(end Mark) {
	r.release()
	r.newest = end
}

// release forgets all batches but the newest.
func (r *recent) release() {
	if r.earlier != nil {
		r.earlier.count = 0
		rings.Put(r.earlier)
		r.earlier = nil
	}
}

// find returns the batch that holds offset in a log that ends at end, or the zero
// located if it is not a recent one.
func (r *recent) find(offset ids.Offset, end Mark) located {
	switch {
	case offset >= end.Offset:
		return located{}
	case offset >= r.newest.Offset:
		return located{base: r.newest.Offset, position: r.newest.Position, size: end.Position - r.newest.Position}
	case r.earlier == nil:
		return located{}
	}
	n := min(r.earlier.count, recentBatches)
	at := func(i int) place {
		if i == n {
			return place{r.newest.Offset, r.newest.Position}
		}
		return r.earlier.places[(r.earlier.count-n+i)%recentBatches]
	}
	next := sort.Search(n, func(i int) bool { return at(i).offset > offset })
	if next == 0 {
		return located{}
	}
	found := at(next - 1)
	return located{base: found.offset, position: found.position, size: at(next).position - found.position}
}
