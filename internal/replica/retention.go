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
// ones if that is -1. It returns the start of the log.
func (p *Partition) DeleteRecords(before ids.Offset) (ids.Offset, error) {
	r, err := p.leading(ids.NoLeaderEpoch)
	if err != nil {
		return ids.NoOffset, err
	}
	if settings := r.rules.settings; settings.Compact && !settings.Delete {
		return ids.NoOffset, reject.With(kerr.PolicyViolation, "the cleanup.policy of %s does not allow deleting records", p.ID())
	}
	watermark := p.highWatermark().Offset
	if before == ids.NoOffset {
		before = watermark
	}
	if before < 0 || before > watermark {
		return ids.NoOffset, kerr.OffsetOutOfRange
	}
	if err := p.log.Trim(before); err != nil {
		return ids.NoOffset, err
	}
	p.notify()
	return p.log.Start(), nil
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
		before := p.log.Start()
		start, err := p.log.Retained(p.Config(), p.highWatermark().Offset)
		if err == nil {
			// Even if the start stays, a full disk may have left a segment behind.
			err = p.log.Trim(start)
		}
		if p.log.Start() > before {
			m.opts.Logger.Info("deleted expired records", "partition", p.ID().String(), "new_start", start)
			p.notify()
		}
		if err != nil && !errors.Is(err, log.ErrClosed) {
			m.opts.Logger.Warn("cannot apply retention", "partition", p.ID().String(), "error", err)
		}
	}
}
