package replica

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/reject"
	"github.com/odradek-mq/odradek/internal/replica/stream"
	"github.com/odradek-mq/odradek/internal/storage/log"
)

// follow brings the log in line with a leader's news. p.reshaping is held, here
// and throughout this file.
func (p *Partition) follow(news *stream.News, records []byte) error {
	if err := p.setSyncRule(news.Sync); err != nil {
		return err
	}
	switch news.Verdict {
	case stream.Restart:
		return p.restart(news.Start)
	case stream.Truncate:
		return p.reconcile(news.Agreed, news.Start)
	case stream.Continue:
	}

	if cut, err := p.heedPurge(news); cut {
		p.subscription.moved()
		return err
	}
	if len(records) > 0 {
		if err := p.copy(records); err != nil {
			return err
		}
	}
	committed := min(news.Watermark, p.log.End().Offset)
	p.mu.Lock()
	vouched := p.watermark
	p.commit(committed)
	p.everywhere = min(news.Everywhere, committed)
	p.mu.Unlock()

	p.subscription.leaderStart = news.Start
	if news.Start > vouched {
		// The leader could not compare what lies before its start, and the
		// watermark now covers it.
		return p.adoptStart()
	}
	if news.Start > p.log.Start() {
		p.m.trims.add(p)
	}
	return nil
}

// adoptStart deletes what the leader has deleted.
func (p *Partition) adoptStart() error {
	if p.subscription == nil {
		return nil
	}
	if start := min(p.subscription.leaderStart, p.highWatermark()); start > p.log.Start() {
		return p.trim(start)
	}
	return nil
}

// copy appends the batches that a leader sent.
func (p *Partition) copy(records []byte) error {
	first := batch.Batch(records)
	if err := first.CheckHeader(); err != nil {
		return reject.With(kerr.CorruptMessage, "the leader sent a damaged batch: %v", err)
	}
	// A log that was restarted at the leader's start may end inside a batch.
	if end := p.log.End().Offset; first.BaseOffset() < end && end < first.NextOffset() {
		if err := p.cut(first.BaseOffset(), p.log.Truncate); err != nil {
			return err
		}
	}
	return p.log.AppendCopied(records, p.Config(), p.m.opts.Now().UnixMilli())
}

// cutAtLoss cuts a repaired log where it stops being whole, so that the rest is
// copied again. Epochs alone would let it pass for a prefix of the leader's.
func (p *Partition) cutAtLoss() error {
	offset, lost := p.log.FirstLost()
	if !lost {
		return nil
	}
	p.m.opts.Logger.Warn("copying lost records from the leader", "partition", p.ID().String(), "from", offset)
	if err := p.cut(offset, p.log.Truncate); err != nil {
		return err
	}
	return p.log.ForgetLoss()
}

// reconcile cuts off what the leader cannot have, given the end of one of its
// epochs. If this log lacks that epoch, the next position leads to a deeper cut.
func (p *Partition) reconcile(agreed log.EpochEnd, leaderStart ids.Offset) error {
	offset := agreed.End
	if own := p.log.EndOfEpoch(agreed.Epoch); own != log.UnknownEpochEnd {
		offset = min(offset, own.End)
	}
	end := p.log.End().Offset
	if offset < p.log.Start() || offset >= end {
		return p.restart(leaderStart)
	}
	p.m.opts.Logger.Info("cutting off records that the leader does not have", "partition", p.ID().String(), "from", offset, "to", end)
	return p.cut(offset, p.log.Truncate)
}

// restart empties the log, and has it begin at an offset.
func (p *Partition) restart(offset ids.Offset) error {
	p.m.opts.Logger.Info("copying a partition anew", "partition", p.ID().String(), "from", offset)
	return p.cut(offset, p.log.Restart)
}

// cut has the log end at or before an offset, by a means that leaves it synced
// and after which nothing that it removed is reported as stored.
func (p *Partition) cut(offset ids.Offset, means func(ids.Offset) error) error {
	// Readers are held back first.
	p.mu.Lock()
	committed := p.watermark
	p.watermark, p.stable, p.everywhere = min(committed, offset), min(p.stable, offset), min(p.everywhere, offset)
	p.mu.Unlock()
	// A leader that copied a compacted log may not know the epoch of a gap, and has
	// its followers cut records there that later ones have replaced.
	_, repaired := p.log.FirstLost()
	if max(offset, p.log.Start()) < committed && !p.Config().Compact && !repaired && !p.log.InHole(offset) {
		p.m.opts.Logger.Warn("dropping committed records that the leader does not have, as happens after an unclean election",
			"partition", p.ID().String(), "from", offset, "to", committed)
	}

	err := means(offset)

	start, end := p.log.Start(), p.log.End()
	p.mu.Lock()
	defer p.mu.Unlock()
	if err == nil || end.Offset < p.withheld.Offset {
		p.withheld = end
	}
	if err == nil && !p.misplaced() || end.Offset < p.stored.Offset {
		p.stored = end
	}
	p.setWatermark(max(start, min(committed, end.Offset)))
	if repaired && err != nil {
		p.stable = 0 // it may still lack a marker
	}
	p.everywhere = min(p.everywhere, p.watermark)
	p.log.SetCommitted(p.watermark)
	p.wake(onChange)
	return err
}
