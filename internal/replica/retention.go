package replica

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/reject"
	"github.com/odradek-mq/odradek/internal/storage/log"
)

// DeleteRecords durably deletes the records before an offset, or all committed
// ones if that is -1. It returns the start of the log, which followers then adopt.
func (p *Partition) DeleteRecords(before ids.Offset) (ids.Offset, error) {
	p.reshaping.Lock()
	defer p.reshaping.Unlock()
	r, err := p.leading(ids.NoLeaderEpoch)
	if err != nil {
		return ids.NoOffset, err
	}
	if settings := r.rules.settings; settings.Compact && !settings.Delete {
		return ids.NoOffset, reject.With(kerr.PolicyViolation, "the cleanup.policy of %s does not allow deleting records", p.ID())
	}
	watermark := p.highWatermark()
	if before == ids.NoOffset {
		before = watermark
	}
	if before < 0 || before > watermark {
		return ids.NoOffset, kerr.OffsetOutOfRange
	}
	if err := p.trim(before); err != nil {
		return ids.NoOffset, err
	}
	return p.log.Start(), nil
}

// AwaitStart waits until the log of every live replica starts at or after an
// offset. It returns the lowest of their starts, also when the time is up.
func (p *Partition) AwaitStart(ctx context.Context, offset ids.Offset, deadline time.Time) (lowest ids.Offset, err error) {
	err = p.await(ctx, deadline, onChange, func() (bool, error) {
		if _, err := p.leading(ids.NoLeaderEpoch); err != nil {
			lowest = ids.NoOffset
			return false, err
		}
		lowest = p.lowestStart()
		return lowest >= offset, nil
	})
	return lowest, err
}

func (p *Partition) lowestStart() ids.Offset {
	start := p.log.Start()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lead == nil {
		return start
	}
	return min(start, p.lead.books.LowestStart())
}

// trim raises the start of the log, not past the watermark. p.reshaping is held.
func (p *Partition) trim(offset ids.Offset) error {
	before := p.log.Start()
	err := p.log.Trim(offset)
	if p.log.Start() > before {
		p.notify()
	}
	return err
}

// runTrimmer has followers adopt their leaders' starts. That takes syncs, which
// would hold up every partition of a stream if its fetcher waited for them.
func (m *Manager) runTrimmer(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-m.trims.wake:
		}
		for p := range m.trims.take() {
			if ctx.Err() != nil {
				return
			}
			p.reshaping.Lock()
			err := p.adoptStart()
			p.reshaping.Unlock()
			if err != nil && p.log.Dir().Err() == nil {
				m.opts.Logger.Warn("cannot delete what the leader has deleted", "partition", p.ID().String(), "error", err)
			}
		}
	}
}

// keepUp applies retention and expires producers. Two timers serve all partitions.
func (m *Manager) keepUp(ctx context.Context) {
	settings := m.opts.Settings
	retention := time.NewTimer(settings.InitialTaskDelay)
	defer retention.Stop()
	expiry := time.NewTicker(settings.ProducerIDExpirationCheckInterval)
	defer expiry.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-retention.C:
			m.applyRetention(ctx)
			retention.Reset(settings.RetentionCheckInterval)
		case <-expiry.C:
			idleSince := m.opts.Now().Add(-m.live.Load().ProducerIDExpiration)
			for p := range m.partitions {
				p.log.ExpireProducers(idleSince)
			}
		}
	}
}

func (m *Manager) applyRetention(ctx context.Context) {
	for p := range m.partitions {
		if ctx.Err() != nil {
			return
		}
		if !p.Config().Delete || p.log.Dir().Err() != nil {
			continue
		}
		if err := p.expire(); err != nil && !errors.Is(err, log.ErrClosed) {
			m.opts.Logger.Warn("cannot apply retention", "partition", p.ID().String(), "error", err)
		}
	}
}

// expire deletes the committed records that retention does not keep.
func (p *Partition) expire() error {
	p.reshaping.Lock()
	defer p.reshaping.Unlock()
	before := p.log.Start()
	start, err := p.log.Retained(p.Config(), p.highWatermark())
	if err == nil {
		// Even if the start stays, a full disk may have left a segment behind.
		err = p.trim(start)
	}
	if p.log.Start() > before {
		p.m.opts.Logger.Info("deleted expired records", "partition", p.ID().String(), "new_start", start)
	}
	return err
}
