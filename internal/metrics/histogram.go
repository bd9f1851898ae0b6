// Package metrics counts what happens on the paths of requests, cheaply enough to be always
// on. Package monitor shows the counts.
//
// It does no I/O. Everything in it is safe for concurrent use, and counting takes no lock but
// for an error.
package metrics

import (
	"sync/atomic"
	"time"
)

// Bounds are the upper ends of a Histogram's buckets, but for the last, which has none.
var Bounds = [...]time.Duration{
	50 * time.Microsecond, 100 * time.Microsecond, 250 * time.Microsecond, 500 * time.Microsecond,
	time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond, 10 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond,
	100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond, time.Second, 2500 * time.Millisecond, 10 * time.Second,
}

// Histogram counts durations. The zero value has none.
type Histogram struct {
	buckets [len(Bounds) + 1]atomic.Uint64
	micros  atomic.Uint64 // in nanoseconds, a few thousand waiting fetches would overflow it in a month
}

// Observe counts one.
func (h *Histogram) Observe(d time.Duration) {
	i := 0
	for i < len(Bounds) && d > Bounds[i] {
		i++
	}
	h.buckets[i].Add(1)
	h.micros.Add(uint64(max(d+time.Microsecond/2, 0) / time.Microsecond))
}

// Distribution is what one or more Histograms have counted.
type Distribution struct {
	Buckets [len(Bounds) + 1]uint64
	Seconds float64
}

// Add takes in what h has counted so far.
func (d *Distribution) Add(h *Histogram) {
	for i := range h.buckets {
		d.Buckets[i] += h.buckets[i].Load()
	}
	d.Seconds += float64(h.micros.Load()) / 1e6
}
