package replica

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/chans"
)

// event is a reason to wake a watcher, who hears of the one that it asked for
// and of those listed before it.
type event byte

const (
	onChange event = iota // of the watermark, the role, or the start of a replica's log
	onStored              // this node has stored more
)

type watcher struct {
	wake chan<- struct{}
	upTo event
}

// Watch has wake signalled, without blocking, whenever the watermark, the start
// of the log or the leadership changes. To miss nothing, give wake room for one
// signal, and watch before looking.
func (p *Partition) Watch(wake chan<- struct{}) { p.watch(watcher{wake, onChange}) }

func (p *Partition) watch(w watcher) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.watchers = append(p.watchers, w)
}

// Unwatch undoes one Watch.
func (p *Partition) Unwatch(wake chan<- struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.IndexFunc(p.watchers, func(w watcher) bool { return w.wake == wake }); i >= 0 {
		p.watchers = slices.Delete(p.watchers, i, i+1)
	}
}

// Watcher is told of a partition's next change, by a call that must not block.
type Watcher = interface{ Changed() }

// WatchOnce tells w of the first change that Watch would signal after a read's Lull,
// even if that change has come already.
func (p *Partition) WatchOnce(lull uint64, w Watcher) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.moment() == lull {
		p.sleepers = append(p.sleepers, w)
	} else {
		w.Changed()
	}
}

// UnwatchOnce undoes a WatchOnce, unless that has been served.
func (p *Partition) UnwatchOnce(w Watcher) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.Index(p.sleepers, w); i >= 0 {
		p.sleepers = slices.Delete(p.sleepers, i, i+1)
	}
}

// moment is never 0, and is another after each change.
func (p *Partition) moment() uint64 { return p.changes.Load() + 1 }

// await calls check at every event, until it is done or fails.
func (p *Partition) await(ctx context.Context, deadline time.Time, upTo event, check func() (done bool, err error)) error {
	if done, err := check(); done || err != nil {
		return err
	}
	wake := make(chan struct{}, 1)
	p.watch(watcher{wake, upTo})
	defer p.Unwatch(wake)
	timeout := time.NewTimer(time.Until(deadline))
	defer timeout.Stop()
	for {
		if done, err := check(); done || err != nil {
			return err
		}
		select {
		case <-wake:
		case <-timeout.C:
			return kerr.RequestTimedOut
		case <-ctx.Done():
			return kerr.NotLeaderForPartition
		}
	}
}

// notify tells watchers and other replicas that the log has changed otherwise
// than by growing.
func (p *Partition) notify() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.wake(onChange)
	if p.lead != nil {
		p.lead.announce(atOnce)
	}
	if p.subscription != nil {
		p.subscription.moved()
	}
}

// wake is called with p.mu held.
func (p *Partition) wake(e event) {
	for _, w := range p.watchers {
		if e <= w.upTo {
			chans.Signal(w.wake)
		}
	}
	if e == onChange {
		p.changes.Add(1)
		for _, w := range p.sleepers {
			w.Changed()
		}
		clear(p.sleepers)
		p.sleepers = p.sleepers[:0]
	}
}
