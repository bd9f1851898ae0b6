package replica

import (
	"errors"
	"fmt"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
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

	if len(records) > 0 {
		if err := p.copy(records, news.Epoch); err != nil {
			return err
		}
	}
	committed := min(news.Watermark, p.log.End().Offset)
	p.mu.Lock()
	p.commit(committed)
	p.everywhere = min(news.Everywhere, committed)
	p.mu.Unlock()
	if start := min(news.Start, committed); start > p.log.Start() {
		return p.trim(start)
	}
	return nil
}

// copy appends the batches that a leader sent in an epoch.
func (p *Partition) copy(records []byte, epoch ids.LeaderEpoch) error {
	if err := checkEpochs(records, epoch); err != nil {
		return err
	}
	before := p.log.End().Offset
	// An empty log cannot be compared with the leader's, and after an unclean
	// election it may begin inside one of the leader's batches.
	if base := batch.Batch(records).BaseOffset(); base >= 0 && base < before && p.log.LastEpoch() == ids.NoLeaderEpoch {
		if err := p.restart(base); err != nil {
			return err
		}
		before = base
	}
	end, err := p.log.AppendCopied(records, p.Config(), p.m.opts.Now().UnixMilli())
	if err == nil && end == before {
		return errors.New("the leader sent less than one batch")
	}
	return err
}

// checkEpochs refuses batches from after an epoch. They were not in the log of its
// leader, who was deposed and overwrote that log while it was being sent.
func checkEpochs(records []byte, epoch ids.LeaderEpoch) error {
	for first := true; first || len(records) >= batch.HeaderSize; first = false {
		b := batch.Batch(records)
		if err := b.CheckHeader(); err != nil {
			return fmt.Errorf("the leader sent a damaged batch: %w", err)
		}
		if b.LeaderEpoch() > epoch {
			return fmt.Errorf("the leader of epoch %d sent a batch of epoch %d", epoch, b.LeaderEpoch())
		}
		records = records[min(b.Size(), len(records)):]
	}
	return nil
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
	p.watermark, p.everywhere = min(committed, offset), min(p.everywhere, offset)
	p.mu.Unlock()
	if offset < committed {
		p.m.opts.Logger.Warn("dropping committed records that the leader does not have, as happens after an unclean election",
			"partition", p.ID().String(), "from", offset, "to", committed)
	}

	err := means(offset)

	start, end := p.log.Start(), p.log.End()
	p.mu.Lock()
	defer p.mu.Unlock()
	if err == nil || end.Offset < p.stored.Offset {
		p.stored = end
	}
	p.watermark = max(start, min(p.watermark, end.Offset))
	p.everywhere = min(p.everywhere, p.watermark)
	p.log.SetCommitted(p.watermark)
	p.wake(onChange)
	return err
}
