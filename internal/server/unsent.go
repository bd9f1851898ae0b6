package server

import (
	"container/list"
	"context"
	"errors"
	"sync"
)

// largeReply is the size of a buffer above which it is counted while it is being sent. Every
// connection may hold one that is not. Records stay in the log, and are not part of it.
const largeReply = 16 << 10

var errEvicted = errors.New("the client had not finished reading a large reply when newer ones needed its memory")

// unsent bounds the memory of large replies that clients have not finished reading.
//
// A reply's size is known only once it is built, so making it wait would free
// nothing. The oldest give way instead, which also keeps clients that do not read
// from shutting out those that do. One reply alone may exceed the bound.
type unsent struct {
	limit int

	mu    sync.Mutex
	bytes int
	holds list.List // of *hold, oldest first
}

type hold struct {
	bytes int
	abort context.CancelFunc // ends the connection, and does not block
	place *list.Element      // nil once it is not counted
}

// add counts h, and aborts the oldest holds until it fits.
func (u *unsent) add(h *hold) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.bytes += h.bytes
	for u.bytes > u.limit && u.holds.Len() > 0 {
		oldest := u.holds.Front().Value.(*hold)
		oldest.abort()
		u.drop(oldest)
	}
	h.place = u.holds.PushBack(h)
}

// remove stops counting h, and reports whether it had been aborted.
func (u *unsent) remove(h *hold) (evicted bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if h.place == nil {
		return true
	}
	u.drop(h)
	return false
}

func (u *unsent) drop(h *hold) {
	u.bytes -= h.bytes
	u.holds.Remove(h.place)
	h.place = nil
}
