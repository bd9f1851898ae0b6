package quota

import (
	"math"
	"time"
)

// maxThrottle is the most that a reply has room for.
const maxThrottle = math.MaxInt32 * time.Millisecond

// restoreSpeed is how much faster than it was withdrawn a burst comes back while a bucket
// is empty. So a client that stays under 95% of its rate keeps all of it.
const restoreSpeed = 20

// pace is how fast a bucket drains, and how much it holds.
type pace struct {
	rate  float64 // a second
	burst float64
	// lent makes the burst an advance, which is withdrawn as the bucket drains. Use
	// then keeps to the rate over any time that is as long as the burst's worth.
	lent bool
}

// timeFor returns how long it takes for an amount to drain. It rounds up to what a
// reply can say, so that a client which waits as told has waited enough.
func (p pace) timeFor(amount float64) time.Duration {
	millis := math.Ceil(amount / p.rate * 1000)
	return time.Duration(min(max(millis, 0), float64(maxThrottle.Milliseconds()))) * time.Millisecond
}

// bucket is a leaky bucket: use fills it, and time drains it. What lies above the
// limit is debt. It counts use and not credit, so a new rate takes effect at once.
type bucket struct {
	pace
	level     float64   // >= floor, as of at
	floor     float64   // 0, or below while credit is saved for one amount above the burst
	withdrawn float64   // of the burst
	at        time.Time // of the last use
}

// advance drains b at its old pace, and gives it a new one.
func (b *bucket) advance(now time.Time, p pace) {
	drained := b.rate * max(now.Sub(b.at), 0).Seconds()
	if busy := min(max(b.level, 0), drained); b.lent {
		b.withdrawn = max(min(b.withdrawn+busy, b.burst, p.burst)-restoreSpeed*(drained-busy), 0)
	}
	b.level, b.at, b.pace = max(b.level-drained, b.floor), now, p
}

func (b *bucket) limit() float64 { return b.burst - b.withdrawn }

// debt returns how long it takes for what overflows to drain.
func (b *bucket) debt() time.Duration { return b.timeFor(b.level - b.limit()) }

// spend records use that has happened, and returns the debt.
func (b *bucket) spend(amount float64) time.Duration {
	b.level += amount
	return b.debt()
}

// reserve records use only if it fits, and otherwise returns the debt that it would make.
// An empty bucket has room for any amount up to the burst. A larger one can be saved up
// for, or it would never fit.
func (b *bucket) reserve(amount float64) time.Duration {
	if wait := b.timeFor(b.level + amount - max(b.limit(), min(amount, b.burst))); wait > 0 {
		b.floor = min(b.floor, b.burst-amount)
		return wait
	}
	if b.level += amount; amount > b.burst {
		b.floor = 0
	}
	return 0
}

// pressure is the share of the burst that is in use.
func (b bucket) pressure(now time.Time) float64 {
	b.advance(now, b.pace)
	return (b.level + b.withdrawn) / b.burst
}

// spent reports whether b has nothing to remember.
func (b *bucket) spent(now time.Time) bool {
	if b.floor < 0 {
		return now.Sub(b.at) >= b.timeFor(b.level-b.floor)+forgetAfter
	}
	return b.pressure(now) <= 0 || now.Sub(b.at) >= forgetAfter
}
