package compact

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/log"
	"github.com/odradek-mq/odradek/internal/storage/producer"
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
}

// Run learns the last offset of each key in the dirty part of the log, then
// rewrites the log from its start up to there, oldest segments first. That order
// is what lets a tombstone go: by then, all that it deletes is gone for good.
func (p *Plan) Run(ctx context.Context, limits Limits, nowMs int64) (Outcome, error) {
	pace := newThrottle(limits.BytesPerSecond)
	s := &sieve{
		latest: make(map[string]ids.Offset), end: p.dirty, stable: p.stable, replicated: p.replicated, nowMs: nowMs,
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
			kept, err := s.filter(b)
			p.log.RaisePurged(s.purged)
			outcome.Before, outcome.After = outcome.Before+int64(len(b)), outcome.After+int64(len(kept))
			return kept, errors.Join(err, pace.spend(ctx, len(b)+len(kept)))
		})
		if err != nil {
			return Outcome{}, err
		}
	}
	p.log.SetCleaned(s.end, p.segments[0])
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
			return errors.Join(s.learn(b), pace.spend(ctx, len(b)))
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

// sieve decides which records stay. It does no I/O.
type sieve struct {
	// latest has whole keys, not digests, so it cannot take one for another.
	latest map[string]ids.Offset
	bytes  int64      // that latest holds
	end    ids.Offset // of what latest covers

	stable     ids.Offset
	replicated ids.Offset
	copied     bool
	producers  map[ids.ProducerID]producer.Info
	nowMs      int64
	horizonMs  int64 // for the tombstones that this pass is the first to see

	purged ids.Offset // after the last tombstone that has expired
}

// entryOverhead is roughly what the map takes for a key, besides its bytes.
const entryOverhead = 64

func (s *sieve) learn(b batch.Batch) error {
	s.end = b.NextOffset()
	if b.Control() {
		return nil
	}
	return b.EachKey(func(r batch.Keyed) {
		if r.Key == nil {
			return
		}
		known := len(s.latest)
		if s.latest[string(r.Key)] = r.Offset; len(s.latest) > known {
			s.bytes += int64(len(r.Key)) + entryOverhead
		}
	})
}

func (s *sieve) noteProducers(live []producer.Info) {
	s.producers = make(map[ids.ProducerID]producer.Info, len(live))
	for _, p := range live {
		s.producers[p.ID] = p
	}
}

// filter returns what is left of b, or nil.
func (s *sieve) filter(b batch.Batch) (batch.Batch, error) {
	if b.NextOffset() > s.end || b.Control() {
		return b, nil
	}
	horizon, stamped := b.DeleteHorizon()
	expired := stamped && s.nowMs >= horizon
	kept, err := b.Filter(func(r batch.Keyed) bool {
		// A record with no key dates from before the topic was compacted.
		if r.Key == nil || r.Offset < s.latest[string(r.Key)] {
			return false
		}
		purge := r.Tombstone && expired && r.Offset < s.replicated
		if purge {
			s.purged = r.Offset + 1
		}
		return !purge
	}, s.horizonMs)
	if err != nil || kept.Count() == 0 && !s.neededEmpty(b) {
		return nil, err
	}
	return kept, nil
}

// retryWindowMs is how long a producer is expected to repeat a batch. Clients give up
// after two to five minutes by default.
const retryWindowMs = 5 * 60 * 1000

// neededEmpty reports whether a batch's header has to stay without its records.
// The log's last batch lets a consumer reach the end, and a producer's last one
// lets a replay find its sequence. If none of its last few is committed, a failover
// may take them all, and the one before them has to. Those few also let a replica
// that copies the log recognise their retries.
func (s *sieve) neededEmpty(b batch.Batch) bool {
	if b.NextOffset() == s.stable {
		return true
	}
	p, live := s.producers[b.ProducerID()]
	if !live || p.Epoch != b.ProducerEpoch() {
		return false
	}
	return b.LastSequence() == p.LastSequence ||
		p.RetriesFrom >= s.stable && batch.AddSequence(b.LastSequence(), 1) == p.RetriesFromSequence ||
		s.copied && b.BaseOffset() >= p.RetriesFrom && b.MaxTimestamp() > s.nowMs-retryWindowMs
}
