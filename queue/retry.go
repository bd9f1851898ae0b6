package queue

import (
	"math/rand/v2"
	"time"
)

// Forever is the Retry.Attempts that go on until a record succeeds or its error is [Permanent].
const Forever = -1

// Retry says how a failed record is tried again. Its partition waits meanwhile, or with
// KeysAtOnce, its key.
type Retry struct {
	// Attempts counts the first too. It is 5 by default, and 1 under AtMostOnce.
	Attempts int
	// The pause between two attempts doubles from Backoff, 100 ms by default, to
	// MaxBackoff, 10 s or Backoff by default. Up to a fifth is taken off at random.
	Backoff, MaxBackoff time.Duration
}

func (r *Retry) complete(f *faults, delivery Delivery) {
	f.addIf(r.Attempts < Forever, "Retry.Attempts is %d: want a number, or Forever", r.Attempts)
	switch {
	case delivery == AtMostOnce:
		f.addIf(r.Attempts > 1 || r.Attempts == Forever, "AtMostOnce cannot be kept with Retry.Attempts, which handles a record again")
		r.Attempts = 1
	case r.Attempts == 0:
		r.Attempts = 5
	}
	orDefault(f, "Retry.Backoff", &r.Backoff, 100*time.Millisecond)
	orDefault(f, "Retry.MaxBackoff", &r.MaxBackoff, max(10*time.Second, r.Backoff))
	f.addIf(r.MaxBackoff < r.Backoff, "Retry.MaxBackoff, %v, is below Retry.Backoff, %v", r.MaxBackoff, r.Backoff)
}

// pauseAfter returns the pause that follows so many failures.
func (r *Retry) pauseAfter(failures int) time.Duration {
	d := r.Backoff
	for i := 1; i < failures && d < r.MaxBackoff; i++ {
		d += min(d, r.MaxBackoff-d)
	}
	return d - rand.N(d/5+1)
}
