package replica

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/sync/errgroup"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/compact"
	"github.com/odradek-mq/odradek/internal/storage/log"
	"github.com/odradek-mq/odradek/internal/storage/logdir"
)

// minCleanerPause keeps a log.cleaner.backoff.ms of 0 from spinning.
const minCleanerPause = 10 * time.Millisecond

// syncPatience bounds awaitsSyncs, so that one slow disk does not fill the others.
const syncPatience = 2 * logdir.CheckpointDelay

// runCleaner compacts the partitions that are due for it. While no topic is
// compacted it has no timer.
func (m *Manager) runCleaner(ctx context.Context) {
	for ctx.Err() == nil {
		var pause <-chan time.Time
		switch compacted, unfinished := m.cleanRound(ctx); {
		case unfinished:
			continue
		case compacted:
			pause = time.After(max(m.live.Load().Cleaner.Backoff, minCleanerPause))
		}
		select {
		case <-ctx.Done():
		case <-pause:
		case <-m.wakeCleaner:
		}
	}
}

// cleanRound runs a pass over each partition that is due, dirtiest first. It
// reports whether any partition is compacted at all, and whether a pass left work
// that did not fit its map.
func (m *Manager) cleanRound(ctx context.Context) (compacted, unfinished bool) {
	settings := m.live.Load().Cleaner
	if settings.Threads == 0 {
		return false, false
	}
	type job struct {
		*Partition
		plan *compact.Plan
	}
	var jobs []job
	for p := range m.partitionsWhere(func(t *config.Topic) bool { return t.Compact }) {
		if p.uncleanable.Load() || p.log.Dir().Err() != nil {
			continue
		}
		compacted = true
		// Each pass would have a move copy its segments again.
		if p.log.Damaged() || m.mover.isMoving(p) {
			continue
		}
		stable, everywhere := p.cleanable()
		if p.awaitsSyncs(everywhere) {
			continue
		}
		plan, err := compact.Assess(p.log, p.Config(), p.spared, stable, everywhere, m.opts.Now().UnixMilli())
		if m.judgePass(p, err) && plan != nil {
			plan.Copied = p.role.Load().replicated()
			jobs = append(jobs, job{p, plan})
		}
	}
	slices.SortFunc(jobs, func(a, b job) int { return cmp.Compare(b.plan.DirtyRatio, a.plan.DirtyRatio) })

	limits := compact.Limits{
		MapBytes:       settings.MapBytes / int64(settings.Threads),
		BytesPerSecond: settings.BytesPerSecond / float64(settings.Threads),
	}
	var passes errgroup.Group
	var partial atomic.Bool
	passes.SetLimit(settings.Threads)
	for _, j := range jobs {
		passes.Go(func() error {
			if !j.Config().Compact {
				return nil
			}
			outcome, err := j.plan.Run(ctx, limits, m.opts.Now().UnixMilli())
			if m.judgePass(j.Partition, err) {
				j.lastPass, j.spared = m.opts.Now(), outcome.Spared
				partial.CompareAndSwap(false, outcome.Partial)
				m.opts.Logger.Info("compacted", "partition", j.ID().String(),
					"up_to", outcome.Cleaned, "bytes_before", outcome.Before, "bytes_after", outcome.After)
			}
			return nil
		})
	}
	_ = passes.Wait()
	return compacted, partial.Load()
}

// awaitsSyncs reports whether the replicas are about to sync what the last pass saw.
// A pass before then would have to spare the tombstones and markers there, and on a
// partition that falls idle another comes only if they are many.
func (p *Partition) awaitsSyncs(everywhere ids.Offset) bool {
	r := p.role.Load()
	return everywhere < p.log.Cleaned() && len(r.isr) == len(r.replicas) && p.m.opts.Now().Sub(p.lastPass) < syncPatience
}

// judgePass reports whether err is nil, and deals with it if not.
func (m *Manager) judgePass(p *Partition, err error) bool {
	switch {
	case err == nil:
		return true
	case errors.Is(err, log.ErrClosed), errors.Is(err, log.ErrDamaged), errors.Is(err, context.Canceled):
	case errors.Is(err, kerr.KafkaStorageError):
		m.opts.Logger.Warn("cannot compact a partition; trying again", "partition", p.ID().String(), "error", err)
	default:
		p.uncleanable.Store(true)
		m.opts.Logger.Error("giving up compacting a partition until the next start", "partition", p.ID().String(), "error", err)
	}
	return false
}
