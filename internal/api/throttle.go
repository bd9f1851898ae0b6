package api

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/odradek-mq/odradek/internal/quota"
)

// mute is when a connection may be read again. A throttled client is answered at
// once, and told to hold back; this is for the client that does not. A Reply may set
// it, from another goroutine.
type mute struct {
	until atomic.Pointer[time.Time] // nil for now
}

// extend makes the connection wait for at least d from now.
func (m *mute) extend(d time.Duration) {
	if d > 0 && d > m.left() {
		m.until.Store(new(time.Now().Add(d)))
	}
}

func (m *mute) left() time.Duration {
	until := m.until.Load()
	if until == nil {
		return 0
	}
	left := time.Until(*until)
	if left <= 0 {
		m.until.CompareAndSwap(until, nil) // so that later requests read no clock
	}
	return max(left, 0)
}

// holdBack tells the client to send nothing for d, and sees that it does not.
func (r *Request) holdBack(d time.Duration) {
	r.Throttle = max(r.Throttle, d)
	r.mute.extend(d)
}

func (r *Request) quotaClient() quota.Client {
	return quota.Client{Principal: r.Caller.Principal, ID: r.ClientID}
}

// stopwatch measures the work on a request, for request_percentage. Time spent waiting
// for a disk, a coordinator or another node is no work. Every such wait watches the
// request's Context, so the stopwatch stands in for that, and stops when it is watched.
type stopwatch struct {
	context.Context
	began  time.Time
	worked atomic.Int64 // until the first wait; 0 before that
}

func (w *stopwatch) Done() <-chan struct{} {
	w.worked.CompareAndSwap(0, max(int64(time.Since(w.began)), 1))
	return w.Context.Done()
}

// lap returns the work since the last lap.
func (w *stopwatch) lap() time.Duration {
	now := time.Now()
	worked := time.Duration(w.worked.Swap(0))
	if worked == 0 {
		worked = now.Sub(w.began)
	}
	w.began = now
	return worked
}

// startMeter finds the quotas of a request whose ClientID is set.
func (c *Client) startMeter() {
	r := &c.request
	r.meter = c.service.Quotas.Meter(r.meter, r.quotaClient())
	if r.meter.Limits(quota.RequestTime) {
		r.watch = &stopwatch{Context: r.Context, began: time.Now()}
		r.Context = r.watch
	}
}

// chargeTime charges for the work so far. It comes before the reply is shaped.
func (r *Request) chargeTime() {
	if r.watch != nil {
		r.holdBack(r.meter.Worked(r.watch.lap()))
	}
}

// stopMeter charges for the rest of the work, which slows the next request.
func (r *Request) stopMeter() {
	if r.watch != nil {
		r.meter.Worked(r.watch.lap())
		r.waiveTime()
	}
}

// waiveTime exempts the request from request_percentage.
func (r *Request) waiveTime() {
	if r.watch != nil {
		r.Context, r.watch = r.watch.Context, nil
	}
}
