package replica

import (
	"context"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/odradek-mq/odradek/internal/chans"
)

const (
	// maxMends is how many partitions are verified or repaired at once.
	maxMends = 4
	// The pause between two attempts at a partition doubles from the first to the second.
	minMendPause, maxMendPause = 100 * time.Millisecond, 10 * time.Second
)

// runMender gives each damaged partition a goroutine, for as long as it is damaged.
func (m *Manager) runMender(ctx context.Context) {
	turns := semaphore.NewWeighted(maxMends)
	wakes := make(map[*Partition]chan struct{})
	ended := make(chan *Partition)
	for {
		select {
		case <-ctx.Done():
			return
		case p := <-ended:
			if len(wakes[p]) > 0 {
				m.damaged.add(p)
			}
			delete(wakes, p)
		case <-m.damaged.wake:
			for p := range m.damaged.take() {
				if wake, ok := wakes[p]; ok {
					chans.Signal(wake)
					continue
				}
				wake := make(chan struct{}, 1)
				wakes[p] = wake
				m.running.Go(func() {
					p.keepMending(ctx, turns, wake)
					select {
					case ended <- p:
					case <-ctx.Done():
					}
				})
			}
		}
	}
}

// keepMending returns once the log is sound, gone or offline. wake tells of new damage.
func (p *Partition) keepMending(ctx context.Context, turns *semaphore.Weighted, wake <-chan struct{}) {
	defer p.recopy.Store(nil)
	warned := false
	for pause := minMendPause; turns.Acquire(ctx, 1) == nil; pause = min(2*pause, maxMendPause) {
		err := p.mend(ctx)
		turns.Release(1)
		if !p.log.Damaged() || p.log.Closed() || p.log.Dir().Err() != nil {
			return
		}
		if pause == maxMendPause && err != nil && !warned {
			p.m.opts.Logger.Warn("cannot repair damaged records yet; trying again", "partition", p.ID().String(), "error", err)
			warned = true
		}
		chans.SleepOr(ctx, pause, wake)
	}
}
