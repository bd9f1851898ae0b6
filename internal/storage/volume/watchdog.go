package volume

import (
	"sync"
	"sync/atomic"
	"time"
)

const (
	// ticksPerTimeout is how finely operations are timed.
	ticksPerTimeout = 20
	// minTick keeps a tiny timeout from spinning.
	minTick = time.Millisecond
)

// watchdog finds operations that take too long, at the cost of two additions each.
//
// It counts the operations that began in each of the last ticks, in a ring. The ring
// turns only into a place that is empty, so one that cannot turn has an operation
// which is a whole timeout old. Time that the process spends suspended is one tick.
type watchdog struct {
	turn    atomic.Uint32
	pending [ticksPerTimeout + 1]atomic.Int32

	stop func()
}

func (w *watchdog) start(timeout time.Duration, onStall func(bool)) {
	if timeout <= 0 {
		w.stop = func() {}
		return
	}
	quit := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() { w.run(quit, max(timeout/ticksPerTimeout, minTick), onStall) })
	w.stop = sync.OnceFunc(func() {
		close(quit)
		running.Wait()
	})
}

func (w *watchdog) run(quit <-chan struct{}, tick time.Duration, onStall func(bool)) {
	ticks := time.NewTicker(tick)
	defer ticks.Stop()
	for stalled := false; ; {
		select {
		case <-quit:
			return
		case <-ticks.C:
		}
		next := (w.turn.Load() + 1) % uint32(len(w.pending))
		overdue := w.pending[next].Load() > 0
		if !overdue {
			w.turn.Store(next)
		}
		if overdue != stalled {
			stalled = overdue
			onStall(stalled)
		}
	}
}

// timing is one operation's place in the ring.
type timing struct{ count *atomic.Int32 }

func (w *watchdog) begin() timing {
	count := &w.pending[w.turn.Load()]
	count.Add(1)
	return timing{count}
}

func (t timing) end() { t.count.Add(-1) }

func (w *watchdog) busy() bool {
	for i := range w.pending {
		if w.pending[i].Load() > 0 {
			return true
		}
	}
	return false
}
