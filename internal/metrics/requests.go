package metrics

import (
	"maps"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// maxLanes bounds the memory that is spent on keeping cores off each other's counters.
const maxLanes = 16

// Requests counts the requests of a node. A nil one counts nothing.
type Requests struct {
	apis  []kmsg.Key
	lanes []Lane
	next  atomic.Uint32
	epoch time.Time
}

// NewRequests takes the APIs, which are from then on known by their places in that list.
func NewRequests(apis []kmsg.Key) *Requests {
	r := &Requests{apis: apis, lanes: make([]Lane, min(runtime.GOMAXPROCS(0), maxLanes)), epoch: time.Now()}
	for i := range r.lanes {
		r.lanes[i] = Lane{epoch: r.epoch, times: make([]Histogram, len(apis)), errors: map[Failure]uint64{}}
	}
	return r
}

// Lane is the counters that some connections share. A nil one counts nothing.
type Lane struct {
	epoch time.Time
	times []Histogram

	mu     sync.Mutex
	errors map[Failure]uint64
}

// Failure is an error code in the reply to an API.
type Failure struct {
	API  kmsg.Key
	Code int16
}

// Lane returns the one for a new connection.
func (r *Requests) Lane() *Lane {
	if r == nil {
		return nil
	}
	return &r.lanes[int(r.next.Add(1))%len(r.lanes)]
}

// A Stamp is a time, at half the cost of time.Now.
type Stamp time.Duration

// Now returns what to give to Answered.
func (l *Lane) Now() Stamp {
	if l == nil {
		return 0
	}
	return Stamp(time.Since(l.epoch))
}

// Answered counts a request to the API at some place, with the first error code of its reply.
func (l *Lane) Answered(place int, began Stamp, outcome Failure) {
	if l == nil {
		return
	}
	l.times[place].Observe(time.Duration(l.Now() - began))
	if outcome.Code != 0 {
		l.mu.Lock()
		l.errors[outcome]++
		l.mu.Unlock()
	}
}

// Totals returns the counts so far, without the APIs that have had no request.
func (r *Requests) Totals() (times map[kmsg.Key]Distribution, errors map[Failure]uint64) {
	times, errors = map[kmsg.Key]Distribution{}, map[Failure]uint64{}
	for i := range r.lanes {
		l := &r.lanes[i]
		for place, api := range r.apis {
			d := times[api]
			d.Add(&l.times[place])
			times[api] = d
		}
		l.mu.Lock()
		for failure, n := range l.errors {
			errors[failure] += n
		}
		l.mu.Unlock()
	}
	maps.DeleteFunc(times, func(_ kmsg.Key, d Distribution) bool { return d == Distribution{} })
	return times, errors
}
