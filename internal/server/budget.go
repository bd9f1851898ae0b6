package server

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// starvedAfter is how long a request waits for memory before slow senders
// are made to give theirs up.
const starvedAfter = time.Second

// budget bounds the memory of requests that are being read or served.
//
// A request takes its memory in steps, so all of them could end up holding some
// and waiting for more. To rule that out, one request at a time may overdraw,
// by as much as it needs. Its turn comes in order of arrival, so none waits for
// ever. The bound is thus the budget plus one request.
//
// All connections share it, so its lock is taken only while memory is short.
type budget struct {
	free   atomic.Int64
	debtor atomic.Pointer[account] // changed under mu

	mu      sync.Mutex
	waiters []*waiter // oldest first; empty unless there is a debtor
}

// account is what one request has taken, not counting an overdraft. While
// the request waits, it is guarded by the budget's mutex.
type account struct {
	held int
}

type waiter struct {
	account *account
	bytes   int
	since   time.Time
	granted chan struct{}
}

// take adds n bytes to an account, waiting for them if need be.
func (b *budget) take(ctx context.Context, a *account, n int) error {
	if b.debtor.Load() == a || b.withdraw(a, n) {
		return nil
	}
	b.mu.Lock()
	if b.grant(a, n) {
		b.mu.Unlock()
		return nil
	}
	w := &waiter{account: a, bytes: n, since: time.Now(), granted: make(chan struct{})}
	b.waiters = append(b.waiters, w)
	b.mu.Unlock()

	select {
	case <-w.granted:
		return nil
	case <-ctx.Done():
		b.mu.Lock()
		defer b.mu.Unlock()
		b.waiters = slices.DeleteFunc(b.waiters, func(other *waiter) bool { return other == w })
		return ctx.Err()
	}
}

func (b *budget) grant(a *account, n int) bool {
	return b.withdraw(a, n) || b.debtor.CompareAndSwap(nil, a)
}

// withdraw takes n bytes if they are free.
func (b *budget) withdraw(a *account, n int) bool {
	for free := b.free.Load(); int64(n) <= free; free = b.free.Load() {
		if b.free.CompareAndSwap(free, free-int64(n)) {
			a.held += n
			return true
		}
	}
	return false
}

// release empties an account.
func (b *budget) release(a *account) {
	b.free.Add(int64(a.held))
	a.held = 0
	// The debtor is nil for a moment while the overdraft changes hands. Those who
	// then miss these bytes get them when the new debtor is released.
	if b.debtor.Load() == nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.debtor.CompareAndSwap(a, nil)
	waiting := b.waiters[:0]
	for _, w := range b.waiters {
		if b.grant(w.account, w.bytes) {
			close(w.granted)
		} else {
			waiting = append(waiting, w)
		}
	}
	clear(b.waiters[len(waiting):])
	b.waiters = waiting
}

// starved reports whether a request has been waiting for too long.
func (b *budget) starved() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.waiters) > 0 && time.Since(b.waiters[0].since) >= starvedAfter
}
