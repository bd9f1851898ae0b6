package compact

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/log"
)

// Limits bound what one pass takes.
type Limits struct {
	// MapBytes bounds the memory for keys, give or take those of one batch. A
	// log with more new keys than fit takes several passes.
	MapBytes int64
	// BytesPerSecond bounds reads and writes together.
	BytesPerSecond float64
}

// Outcome is what a pass did.
type Outcome struct {
	Cleaned       ids.Offset // the log is compacted below it
	Partial       bool       // the map filled up before the plan's end
	Before, After int64      // bytes of the segments that were rewritten
	Spared        Spared     // for the next Assess of the log
}

// Run learns the last offset of each key in the dirty part of the log, then
// rewrites the log from its start up to there, oldest segments first. That order
// is what lets a tombstone or a marker go: by then, all that it deletes or decides
// is gone for good.
func (p *Plan) Run(ctx context.Context, limits Limits, nowMs int64) (Outcome, error) {
	pace := newThrottle(limits.BytesPerSecond)
	s := &sieve{
		latest: make(map[string]ids.Offset), undecided: make(map[ids.ProducerID]bool),
		dirty: p.dirty, end: p.dirty, stable: p.stable, replicated: p.replicated, nowMs: nowMs,
		copied: p.Copied, horizonMs: nowMs + min(p.settings.DeleteRetentionMs, math.MaxInt64-nowMs),
	}
	if err := p.mapKeys(ctx, s, limits.MapBytes, pace); err != nil {
		return Outcome{}, err
	}
	s.noteProducers(p.log.Producers())

	outcome := Outcome{Cleaned: s.end, Partial: s.end < p.segments[len(p.segments)-1].Next}
	mapped := slices.DeleteFunc(p.segments, func(e log.Extent) bool { return e.Base >= s.end })
	for _, run := range runs(mapped, p.settings.SegmentBytes) {
		err := p.log.Rewrite(run, func(b batch.Batch) (batch.Batch, error) {
			aborted, err := p.aborts.has(b)
			if err != nil {
				return nil, err
			}
			kept, err := s.filter(b, aborted)
			p.log.RaisePurged(s.purged)
			outcome.Before, outcome.After = outcome.Before+int64(len(b)), outcome.After+int64(len(kept))
			return kept, errors.Join(err, pace.spend(ctx, len(b)+len(kept)))
		})
		if err != nil {
			return Outcome{}, err
		}
	}
	p.log.SetCleaned(s.end, p.segments[0])
	outcome.Spared = s.spared
	return outcome, nil
}

var errMapFull = errors.New("the map of keys is full")

func (p *Plan) mapKeys(ctx context.Context, s *sieve, maxBytes int64, pace *throttle) error {
	for _, e := range p.segments {
		if e.Next <= p.dirty {
			continue
		}
		err := p.log.Walk(e, func(b batch.Batch) error {
			if b.NextOffset() <= p.dirty {
				return pace.spend(ctx, len(b))
			}
			if s.bytes > maxBytes {
				return errMapFull
			}
			aborted, err := p.aborts.has(b)
			if err != nil {
				return err
			}
			return errors.Join(s.learn(b, aborted), pace.spend(ctx, len(b)))
		})
		if errors.Is(err, errMapFull) {
			return nil
		} else if err != nil {
			return err
		}
		s.end = e.Next
	}
	return nil
}
