package replica

import (
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/log"
)

func (p *Partition) highWatermark() ids.Offset {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.watermark
}

// setWatermark moves the last stable offset too. Nothing else does but the log's start,
// since a transaction begins at the log's end. p.mu is held.
func (p *Partition) setWatermark(offset ids.Offset) {
	p.watermark, p.stable = offset, p.log.LastStable(offset)
	if p.stable < offset {
		p.m.unstable.enrol(p, &p.unstable, true)
	}
}

// horizon is how far readers may see at one moment, with
// start <= stable <= watermark unless the log is being cut.
type horizon struct {
	start, stable, watermark ids.Offset
	stored                   log.Mark
}

func (p *Partition) horizon() horizon {
	start := p.log.Start()
	p.mu.Lock()
	defer p.mu.Unlock()
	return horizon{start: start, stable: min(max(p.stable, start), p.watermark), watermark: p.watermark, stored: p.stored}
}

// committedFrom returns the watermark as the limit of a read from an offset.
// Commits deal in offsets only, so its place on disk is looked up here, if at all.
func (p *Partition) committedFrom(offset ids.Offset, h horizon) (log.Mark, error) {
	watermark, stored := h.watermark, h.stored
	switch {
	case watermark == stored.Offset:
		return stored, nil
	case offset >= watermark:
		return log.Mark{Offset: watermark}, nil
	}
	limit, err := p.log.MarkAt(watermark)
	limit.Offset = watermark // it may lie in a gap
	return limit, err
}

// cleanable returns how far the log may be compacted, and how far its tombstones and markers may go.
func (p *Partition) cleanable() (stable, everywhere ids.Offset) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.role.Load().replicated() {
		return p.stable, p.stable
	}
	return p.stable, min(p.stable, p.everywhere)
}

// onStored is told how far the log is stored.
func (p *Partition) onStored(upTo log.Mark) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.store(upTo)
}

// store is onStored with p.mu held.
func (p *Partition) store(upTo log.Mark) {
	if upTo.Offset <= p.stored.Offset || upTo.Offset < p.withheld.Offset {
		return
	}
	if p.misplaced() {
		p.withheld = upTo
		return
	}
	p.stored = upTo
	if p.subscription != nil {
		p.subscription.moved()
		return
	}
	p.settle()
	if p.lead != nil {
		p.wake(onStored)
	}
}

// onCheckpoint passes on how far the log is durable, which tombstones and markers wait for.
func (p *Partition) onCheckpoint() {
	if !p.Config().Compact {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.subscription != nil {
		p.subscription.moved()
	} else if p.lead != nil {
		p.settle()
	}
}

// durable returns the end of what would survive a power cut. p.mu is held.
func (p *Partition) durable() ids.Offset {
	if p.synced {
		return p.stored.Offset
	}
	return min(p.stored.Offset, p.log.SyncPoint())
}

// settle draws a leader's conclusions from whatever has changed. p.mu is held.
func (p *Partition) settle() {
	l := p.lead
	if l == nil {
		if p.role.Load().leads {
			p.commit(p.stored.Offset)
		}
		return
	}
	p.m.measured.enrol(p, &p.measured, true)
	rose := p.commit(l.books.Committed(p.stored.Offset))
	if everywhere := l.books.Everywhere(min(p.watermark, p.durable())); rose || everywhere != p.everywhere {
		p.everywhere = everywhere
		l.announce(linger)
	}
	if l.books.Propose(p.watermark, p.stored.Offset) {
		p.m.reports.add(p)
	}
}

// commit raises the watermark to an offset, and reports whether it rose. p.mu is held.
func (p *Partition) commit(offset ids.Offset) bool {
	if offset <= p.watermark {
		return false
	}
	p.setWatermark(offset)
	if p.role.Load().replicated() {
		p.log.SetCommitted(offset)
	}
	p.wake(onChange)
	return true
}
