package replica

import (
	"context"
	"time"

	"github.com/odradek-mq/odradek/internal/replica/isr"
)

// minLagTick keeps a tiny replica.lag.time.max.ms from spinning.
const minLagTick = 10 * time.Millisecond

// watchLag finds the followers that have fallen behind. While none can be, it has no timer.
func (m *Manager) watchLag(ctx context.Context) {
	period := max(m.opts.Settings.Replication.LagTimeMax/isr.TicksPerLag, minLagTick)
	var tick <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-m.measured.wake:
			if tick == nil {
				tick = time.After(period)
			}
		case <-tick:
			for _, p := range m.measured.list() {
				p.measureLag()
			}
			if tick = nil; len(m.measured.list()) > 0 {
				tick = time.After(period)
			}
		}
	}
}

// measureLag takes a partition off the list once time alone can change nothing. The next settle puts it back.
func (p *Partition) measureLag() {
	// If the leader's disk has failed, it is not the followers that are at fault.
	failed := p.log.Dir().Err() != nil
	p.mu.Lock()
	defer p.mu.Unlock()
	if !failed && p.lead != nil && p.lead.books.Tick(p.log.End().Offset) {
		p.settle()
	} else {
		p.m.measured.enrol(p, &p.measured, false)
	}
}
