package coordinator

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/chans"
	"github.com/odradek-mq/odradek/internal/reject"
	"github.com/odradek-mq/odradek/internal/replica"
)

// A shard that keeps failing waits before each load, twice as long every time.
const (
	firstRetry   = 100 * time.Millisecond
	maxDoublings = 9 // which makes 51 s
)

// stallReminder is how often a load that waits for followers says so again.
const stallReminder = 10 * time.Minute

func startShard[M Machine](r *Runtime[M], log replica.Tenure) *shard[M] {
	s := &shard[M]{runtime: r, log: log, absence: kerr.CoordinatorLoadInProgress}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	if log.Empty() {
		// So the first clients of a new topic are never told to come back later.
		s.resume(&loaded[M]{machine: r.opts.NewMachine(), lostBefore: log.LostBefore(), written: log.End()})
	} else {
		r.running.Go(func() { s.load(0) })
	}
	return s
}

// stop ends the shard. No operation runs after it returns.
func (s *shard[M]) stop() {
	s.enter()
	defer s.leave()
	s.cancel()
	s.drop(kerr.NotCoordinator)
}

// drop forgets the state, and tells clients absence from now on. The lock is held.
func (s *shard[M]) drop(absence error) {
	if l := s.loaded; l != nil {
		l.cancel()
		if l.alarm != nil {
			l.alarm.Stop()
		}
	}
	s.loaded, s.absence = nil, absence
}

// reload starts again from the log, after a failure to write or read it. The lock
// is held.
func (s *shard[M]) reload(cause error) {
	var delay time.Duration
	absence := error(kerr.CoordinatorLoadInProgress)
	if s.failures > 0 {
		delay = firstRetry << min(s.failures-1, maxDoublings)
		absence = reject.With(kerr.CoordinatorNotAvailable, "the coordinator cannot use its log; the broker's log has the details")
	}
	s.failures++
	s.drop(absence)
	// The end of a tenure is no fault, and the shard is about to be stopped.
	if !errors.Is(cause, kerr.NotLeaderForPartition) && !errors.Is(cause, kerr.FencedLeaderEpoch) {
		s.runtime.opts.Logger.Error("a coordinator cannot use its log, and will load it again",
			"partition", s.log.ID().String(), "error", cause, "after", delay)
	}
	s.runtime.running.Go(func() { s.load(delay) })
}

// load runs without the lock, so that requests are refused and not kept waiting.
func (s *shard[M]) load(delay time.Duration) {
	if !chans.Sleep(s.ctx, delay) {
		return
	}
	s.effects.Wait()
	// Nobody else appends, so this stays the end. What lies above the watermark
	// may yet be lost, and must not be acted on until it cannot.
	l := &loaded[M]{machine: s.runtime.opts.NewMachine(), lostBefore: s.log.LostBefore(), written: s.log.End()}
	err := s.awaitCommit(s.ctx, l.written)
	if err == nil {
		err = s.replay(l.machine)
	}
	if err == nil {
		s.resume(l)
		return
	}
	s.enter()
	defer s.leave()
	if s.ctx.Err() == nil {
		s.reload(err)
	}
}

// awaitCommit waits for as long as the tenure lasts. Followers that are away are no
// fault of the log, and backing off would keep clients waiting after their return.
func (s *shard[M]) awaitCommit(ctx context.Context, end replica.Commit) error {
	for patience := s.runtime.opts.CommitTimeout; ; patience = stallReminder {
		err := end.WaitUntil(ctx, time.Now().Add(patience))
		if !errors.Is(err, kerr.RequestTimedOut) {
			return err
		}
		s.runtime.opts.Logger.Warn("a coordinator cannot go on until the end of its log is committed; check the partition's replicas",
			"partition", s.log.ID().String())
	}
}

func (s *shard[M]) replay(machine M) error {
	if err := s.runtime.loads.Acquire(s.ctx, 1); err != nil {
		return err
	}
	defer s.runtime.loads.Release(1)
	began, records := time.Now(), 0
	err := s.log.Scan(s.ctx, func(b batch.Batch) error {
		records += int(b.Count())
		return s.replayBatch(machine, b)
	})
	if err == nil {
		s.runtime.opts.Logger.Debug("loaded a coordinator", "partition", s.log.ID().String(), "records", records, "took", time.Since(began))
	}
	return err
}

func (s *shard[M]) replayBatch(machine M, b batch.Batch) error {
	role := Plain
	switch {
	case !b.Transactional() && !b.Control():
	case !s.runtime.opts.Transactional:
		return nil
	case b.Control():
		// Compaction empties a marker only once nothing is left for it to decide.
		if marker, ok := b.Marker(); ok {
			return machine.Replay(Record{Role: roleOf(marker), Producer: b.ProducerID()})
		}
		return nil
	default:
		role = Staged
	}
	return b.Each(func(r batch.Record) error {
		if err := machine.Replay(Record{Key: r.Key, Value: r.Value, Role: role, Producer: b.ProducerID()}); err != nil {
			return fmt.Errorf("replay the record at offset %d: %w", r.Offset, err)
		}
		return nil
	})
}

// resume puts to work a machine that has replayed the log up to l.written.
func (s *shard[M]) resume(l *loaded[M]) {
	s.enter()
	defer s.leave()
	if s.ctx.Err() != nil {
		return
	}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	s.loaded = l
	l.machine.Resume(s.begin(l))
	s.end(l)
}
