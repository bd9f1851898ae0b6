package replica

import (
	"math"
	"slices"
	"sync"
	"time"

	"github.com/odradek-mq/odradek/internal/chans"
)

// How soon a feed wants to be looked at.
const (
	atOnce time.Duration = 0
	// linger lets a new watermark ride on the next records, and save a round.
	linger = 5 * time.Millisecond
	// whenever is the wish of an empty agenda.
	whenever time.Duration = math.MaxInt64
)

// agenda is the feeds of a session that may have news, oldest first, and the
// alarm of the poll that waits for them. Partitions add to it, so that a round
// costs nothing for those where nothing happened.
type agenda struct {
	wake  chan struct{} // something is urgent
	timer *time.Timer   // the poll has waited long enough

	mu           sync.Mutex
	queue, spare []*feed       // each feed is in queue at most once
	within       time.Duration // the shortest wish in queue
	armed        time.Duration // what timer was set to; 0 while no poll waits
}

func (a *agenda) init() {
	a.wake, a.timer, a.within = make(chan struct{}, 1), time.NewTimer(whenever), whenever
}

// add asks for a feed to be looked at within a time, once there is a poll to answer.
func (a *agenda) add(f *feed, within time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !f.queued {
		f.queued, a.queue = true, append(a.queue, f)
	}
	a.hasten(within)
}

// hasten is called with a.mu held.
func (a *agenda) hasten(within time.Duration) {
	if within >= a.within {
		return
	}
	switch a.within = within; {
	case within >= a.armed:
	case within == atOnce:
		chans.Signal(a.wake)
	default:
		a.armed = within
		a.timer.Reset(within)
	}
}

// take returns the queue if something is urgent or the poll is due, and putBack
// has to follow. Otherwise it leaves the poll to wait, for at most maxWait in all.
func (a *agenda) take(due bool, maxWait time.Duration) (feeds []*feed, ok bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !due && a.within != atOnce {
		if a.armed == 0 {
			a.armed = min(a.within, maxWait)
			a.timer.Reset(a.armed)
		}
		return nil, false
	}
	feeds, a.queue, a.spare, a.within = a.queue, a.spare, nil, whenever
	for _, f := range feeds {
		f.queued = false
	}
	return feeds, true
}

// putBack returns the feeds that did not get their turn to the head of the queue,
// so that none starves. left begins where the slice from take did.
func (a *agenda) putBack(left []*feed, within time.Duration, answered bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if answered {
		a.armed = 0
	}
	added := a.queue
	for _, f := range added {
		f.queued = false
	}
	for _, f := range left {
		f.queued = true
	}
	a.queue = append(left, slices.DeleteFunc(added, func(f *feed) bool { return f.queued })...) //nolint:gocritic // the two buffers change places
	for _, f := range a.queue[len(left):] {
		f.queued = true
	}
	clear(added)
	a.spare = added[:0]
	a.hasten(within)
}
