package quota

import (
	"hash/maphash"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// A ledger has at most shards × shardSize accounts. Each shard has a lock of its
	// own, so that clients seldom meet.
	shards    = 64
	shardSize = 1024

	// evictionSample is how many accounts of a full shard are looked at, to find one to drop.
	evictionSample = 8

	// sweepInterval is how often accounts that have drained are dropped.
	sweepInterval = 30 * time.Second
	// forgetAfter is how long a debt is held against a client that stays away.
	forgetAfter = time.Hour
)

// account is what one bucket is shared by.
type account struct {
	kind  Kind
	owner Entity // it has no Default
}

// ledger holds the bucket of each account that is in use. An empty one has no timer,
// and one that is left alone empties itself, so it needs no closing.
type ledger struct {
	seed     maphash.Seed
	sweeping atomic.Bool // a sweep is due
	shards   [shards]shard
}

type shard struct {
	mu      sync.Mutex
	buckets map[account]*bucket // nil if there are none
}

func newLedger() *ledger { return &ledger{seed: maphash.MakeSeed()} }

// with calls use on an account's bucket, brought up to date, and returns its result.
func (l *ledger) with(a account, p pace, use func(*bucket) time.Duration) time.Duration {
	s := &l.shards[maphash.Comparable(l.seed, a)%shards]
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	b := s.buckets[a]
	if b == nil {
		b = s.open(a, now)
		l.scheduleSweep()
	}
	b.advance(now, p)
	return use(b)
}

func (s *shard) open(a account, now time.Time) *bucket {
	if s.buckets == nil {
		s.buckets = make(map[account]*bucket)
	}
	if len(s.buckets) >= shardSize {
		s.evict(now)
	}
	b := &bucket{at: now}
	s.buckets[a] = b
	return b
}

// evict drops an account that has little in it. Its owner gains that little; if
// newcomers shared an account instead, one client with many ids could slow them all.
func (s *shard) evict(now time.Time) {
	var (
		victim account
		least  float64
		seen   int
	)
	for a, b := range s.buckets {
		if pressure := b.pressure(now); seen == 0 || pressure < least {
			victim, least = a, pressure
		}
		if seen++; seen == evictionSample {
			break
		}
	}
	delete(s.buckets, victim)
}

func (l *ledger) scheduleSweep() {
	if l.sweeping.CompareAndSwap(false, true) {
		time.AfterFunc(sweepInterval, l.sweep)
	}
}

func (l *ledger) sweep() {
	l.sweeping.Store(false) // first, so that no account opened meanwhile is left without one
	for i := range l.shards {
		if l.shards[i].sweep(time.Now()) > 0 {
			l.scheduleSweep()
		}
	}
}

// sweep returns how many accounts are left.
func (s *shard) sweep(now time.Time) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	for a, b := range s.buckets {
		if b.spent(now) {
			delete(s.buckets, a)
		}
	}
	if len(s.buckets) == 0 {
		s.buckets = nil // a map does not shrink
	}
	return len(s.buckets)
}
