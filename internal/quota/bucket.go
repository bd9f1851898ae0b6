package quota

import (
	"math"
	"time"
)

// maxThrottle is the most that a reply has room for.
const maxThrottle = math.MaxInt32 * time.Millisecond

// pace is how fast a bucket drains, and how much it holds.
type pace struct {
	rate  float64 // a second
	burst float64
}

func paceOf(rate, burstSeconds float64) pace { return pace{rate, rate * burstSeconds} }

// timeFor returns how long it takes for an amount to drain. It rounds up to what a
// reply can say, so that a client which waits as told has waited enough.
func (p pace) timeFor(amount float64) time.Duration {
	millis := math.Ceil(amount / p.rate * 1000)
	return time.Duration(min(max(millis, 0), float64(maxThrottle.Milliseconds()))) * time.Millisecond
}

// bucket is a leaky bucket: use fills it, and time drains it. What lies above the
// burst is debt. It counts use and not credit, so a new rate takes effect at once.
type bucket struct {
	pace
	level float64   // >= floor, as of at
	floor float64   // 0, or below while credit is saved for one amount above the burst
	at    time.Time // of the last use
}

func (b *bucket) levelAt(now time.Time) float64 {
	return max(b.level-b.rate*max(now.Sub(b.at), 0).Seconds(), b.floor)
}

func (b *bucket) advance(now time.Time, p pace) {
	b.level, b.at, b.pace = b.levelAt(now), now, p
}

// debt returns how long it takes until the bucket no longer overflows.
func (b *bucket) debt() time.Duration { return b.timeFor(b.level - b.burst) }

// spend records use that has happened, and returns the debt.
func (b *bucket) spend(amount float64) time.Duration {
	b.level += amount
	return b.debt()
}

// reserve records use only if it fits, and otherwise returns how long it takes until
// it does. An amount above the burst can be saved up for, or it would never fit.
func (b *bucket) reserve(amount float64) time.Duration {
	if wait := b.timeFor(b.level + amount - b.burst); wait > 0 {
		b.floor = min(b.floor, b.burst-amount)
		return wait
	}
	if b.level += amount; amount > b.burst {
		b.floor = 0
	}
	return 0
}

// pressure is the share of the burst that is in use.
func (b *bucket) pressure(now time.Time) float64 { return b.levelAt(now) / b.burst }

// spent reports whether b has nothing to remember.
func (b *bucket) spent(now time.Time) bool {
	if b.floor < 0 {
		return now.Sub(b.at) >= b.timeFor(b.level-b.floor)+forgetAfter
	}
	return b.levelAt(now) <= 0 || now.Sub(b.at) >= forgetAfter
}
