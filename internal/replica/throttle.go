package replica

import (
	"math"
	"sync"
	"time"
)

const (
	// unthrottled is the rate that means no limit.
	unthrottled = math.MaxInt64
	// throttlePause is how long a throttled replica is left before it is looked at again.
	throttlePause = 100 * time.Millisecond
	// throttleBurst is how much unused time a throttle saves up.
	throttleBurst = time.Second
	// maxInSyncDebt is how much of the future replicas in sync can spend. They count
	// but are never held back, and would otherwise run up a debt without end.
	maxInSyncDebt = 10 * time.Second
)

// throttle is a token bucket that may be overdrawn, because a batch is sent whole.
// The rate, in bytes a second, comes with each call so that a change acts at once.
type throttle struct {
	mu      sync.Mutex
	balance float64 // bytes
	updated time.Time
}

// allow returns how many of the bytes wanted may be sent now.
func (t *throttle) allow(rate int64, wanted int) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.refill(rate)
	return int(max(0, min(t.balance, float64(wanted))))
}

// spend counts bytes that were sent, to a replica in sync or not.
func (t *throttle) spend(rate int64, bytes int, inSync bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.refill(rate)
	if !inSync || t.balance > -float64(rate)*maxInSyncDebt.Seconds() {
		t.balance -= float64(bytes)
	}
}

func (t *throttle) refill(rate int64) {
	now := time.Now()
	earned := float64(rate) * now.Sub(t.updated).Seconds()
	t.balance, t.updated = min(t.balance+earned, float64(rate)*throttleBurst.Seconds()), now
}
