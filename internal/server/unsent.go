package server

import (
	"context"
	"errors"
	"slices"
	"sync"
)

const (
	// largeReply is the size above which replies that are being sent are counted.
	// Records are not part of it: they stay in the log until they are read.
	largeReply = 128 << 10
	// maxUnsentBytes bounds the large replies of all connections together.
	maxUnsentBytes = 256 << 20
)

var errEvicted = errors.New("the client had not finished reading a large reply when newer ones needed its memory")

// unsent bounds the memory of large replies that clients have not finished reading.
//
// A reply's size is known only once it is built, so making it wait would free
// nothing. The oldest give way instead, which also keeps clients that do not read
// from shutting out those that do. One reply alone may exceed the bound.
type unsent struct {
	mu    sync.Mutex
	bytes int
	holds []*hold // oldest first
}

type hold struct {
	bytes int
	abort context.CancelFunc // ends the connection, and does not block
}

// add counts h, and aborts the oldest holds until it fits.
func (u *unsent) add(h *hold) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.bytes += h.bytes
	for u.bytes > maxUnsentBytes && len(u.holds) > 0 {
		u.holds[0].abort()
		u.drop(0)
	}
	u.holds = append(u.holds, h)
}

// remove stops counting h, and reports whether it had been aborted.
func (u *unsent) remove(h *hold) (evicted bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	i := slices.Index(u.holds, h)
	if i >= 0 {
		u.drop(i)
	}
	return i < 0
}

func (u *unsent) drop(i int) {
	u.bytes -= u.holds[i].bytes
	u.holds = slices.Delete(u.holds, i, i+1)
}
